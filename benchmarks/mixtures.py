"""Mixtures of notes and voices, by the rules of ../shared/scripts/mixtures.py, and their score."""

from functools import cache
from itertools import combinations

import numpy as np
import rendering
import soundfile
import soxr
from common import DATA, backgrounds, note_labels, with_background
from rendering import FITTED_FONT, HELD_OUT_FONT, RATE

from bayespitch.stimuli import noise

RANGE_HZ = (62.0, 1480.0)
WINDOW = slice(round(0.1 * RATE), round(0.3 * RATE))
LAST_FITTED = "harmonium"
"""The recorded instruments are split here, in alphabetical order."""
QUARTET = (40, 71, 66, 70)
"""Violin, clarinet, saxophone and bassoon, as General MIDI programs."""


@cache
def notes(name):
    """(instrument, f0, sound) of a set: recorded, fitted, held-out, or a sound font's."""
    if name in (FITTED_FONT, HELD_OUT_FONT):
        return rendering.notes(name)
    rows = sorted(note_labels(), key=lambda row: row["file"])
    return [
        (row["instrument"], float(row["f0_hz"]), soundfile.read(DATA / "notes" / row["file"])[0])
        for row in rows
        if (name == "fitted" or 65 <= float(row["f0_hz"]) <= 1400)
        and name in ("recorded", "fitted" if row["instrument"] <= LAST_FITTED else "held-out")
    ]


def cents(first_hz, second_hz):
    return 1200 * np.abs(np.log2(np.divide(first_hz, second_hz)))


def unit(sound):
    return sound / np.sqrt(np.mean(sound**2))


def chosen(pool, voices, rng):
    """Notes of different instruments and pitches, the lowest first."""
    while True:
        some = [pool[i] for i in rng.choice(len(pool), voices, replace=False)]
        if all(a[0] != b[0] and cents(a[1], b[1]) > 50 for a, b in combinations(some, 2)):
            return sorted(some, key=lambda note: note[1])


def mixtures(name, voices, snr_db=None, count=150, seed=0):
    """(sound, f0s, each note as it is in the sound). The noise is white."""
    rng = np.random.default_rng([seed, voices])
    for index in range(count):
        _, f0_hz, sounds = zip(*chosen(notes(name), voices, rng), strict=True)
        parts = np.array([unit(x[: min(map(len, sounds))]) for x in sounds])
        sound = parts.sum(axis=0)
        if snr_db is not None:
            added = np.random.default_rng([seed, voices, index, 1]).standard_normal(sound.size)
            sound = sound + unit(added) * np.sqrt(np.mean(sound**2)) * 10 ** (-snr_db / 20)
        gain = 0.1 / np.sqrt(np.mean(sound**2))
        yield gain * sound, np.array(f0_hz), gain * parts


def has_octave(f0_hz):
    return any(abs((cents(a, b) + 600) % 1200 - 600) < 50 for a, b in combinations(f0_hz, 2))


def counts(true_hz, found_hz):
    """(hits, found, true), within 50 cents."""
    hits = sum(np.any(cents(f0, found_hz) < 50) for f0 in true_hz)
    return np.array([hits, len(found_hz), len(true_hz)])


def scores(rows):
    """Precision, recall and F1 of summed counts."""
    hits, found, true = np.sum(rows, axis=0)
    return hits / max(found, 1), hits / true, 2 * hits / (found + true)


def _made_up(rng):
    """A laboratory's tone: some harmonics on a slope, perhaps only one, perhaps not the lowest."""
    f0_hz, first = np.exp(rng.uniform(np.log(50), np.log(4000))), rng.choice([1, 1, 1, 2, 3, 4, 6])
    count = rng.choice([1, 3, 5, 8, 12, 40] if first == 1 else [3, 5, 8, 12, 40])
    f0_hz = min(f0_hz, 4000 if first == 1 else 5000 / (first + 2))
    ranks = np.arange(first, min(first + count, 15000 / f0_hz))[:, None]
    phases = 2 * np.pi * (f0_hz * ranks * np.arange(RATE // 2) / RATE + rng.random(ranks.shape))
    return f"tone{f0_hz}", f0_hz, np.sum(ranks ** -rng.choice([0, 0, 1, 2.0]) * np.cos(phases), 0)


@cache
def _vowels():
    """Half a second of speech or song, from the fitted speakers, around a voiced stretch."""
    from tracks import FITTED, recorded, voices

    clips = [c for c in voices() if c.speaker in FITTED]
    clips, found = clips + [c for c in recorded() if c.group == "singing"][::2], []
    for clip in clips:
        sound = soxr.resample(clip.sound, clip.rate, RATE)
        for start_s in np.arange(0, sound.size / RATE - 0.5, 0.1):
            f0_hz = clip.f0_hz[np.abs(clip.time_s - start_s - 0.2) < 0.08]
            if f0_hz.size and f0_hz.min() > 65 and cents(f0_hz.max(), f0_hz.min()) < 150:
                found.append(
                    ("voice", np.median(f0_hz), sound[round(start_s * RATE) :][: RATE // 2])
                )
    return found


def _in_noise(sound, rng):
    kind = rng.choice(["clean", "white", "pink", "real"], p=[0.5, 0.3, 0.1, 0.1])
    if not sound.any():
        kind = rng.choice(["white", "pink", "real"])
    added = rng.standard_normal(sound.size)
    if kind == "pink":
        added = noise(0.5, RATE, slope=rng.choice([1, 2]), band_hz=(20, np.inf), seed=rng)
    if kind == "real":
        clips = backgrounds("[bds]*", RATE)
        added = with_background(1e-3 * added, clips, rng.integers(10**6)) - 1e-3 * added
    snr_db = 80 if kind == "clean" else rng.choice([0, 0, 10])
    return sound + unit(added) * (sound.std() or 1) * 10 ** (-snr_db / 20)


def fitting_windows(count, seed=1):
    """(window, f0s, whether of a chorale), from no instrument, speaker, noise or piece that is scored."""
    rng = np.random.default_rng(seed)
    pools = [notes("fitted"), notes(FITTED_FONT), [_made_up(rng) for _ in range(200)], _vowels()]
    for _ in range(count):
        kind = rng.choice(6, p=[0.33, 0.29, 0.06, 0.04, 0.04, 0.24])
        sound, f0_hz = np.zeros(RATE // 2), np.zeros(0)
        if kind < 4:
            voices = rng.choice([1, 2, 3, 4], p=[0.25, 0.35, 0.3, 0.1]) if kind < 3 else 1
            _, f0_hz, sounds = zip(*chosen(pools[kind], voices, rng), strict=True)
            levels_db = rng.normal(0, rng.choice([0, 0, 0, 3, 6]), voices)
            sound = 10 ** (levels_db / 20) @ [unit(x) for x in sounds]
        elif kind == 5:
            sound, f0_hz = _held_chord(rng)
        half = rng.choice([0.04, 0.064, 0.064, 0.1, 0.1, 0.1])
        window = slice(round((0.2 - half) * RATE), round((0.2 + half) * RATE))
        yield _in_noise(sound, rng)[window], np.array(f0_hz), kind == 5


def fitted_chorale(number):
    """One of twenty, each with its own instruments."""
    rng = np.random.default_rng(number)
    choices = [40, 40, 73, 68, 56, 0], [71, 71, 41, 65, 69], [66, 66, 60, 41, 57], [70, 70, 42, 57]
    programs = tuple(int(rng.choice(one)) for one in choices)
    return rendering.chorale(FITTED_FONT, 20 + number, programs)


_fitted_chorale = cache(fitted_chorale)


def _held_chord(rng):
    """Half a second of some of a chorale's parts, in which nothing changes from 0.13 to 0.27 s."""
    while True:
        sounds, lines = _fitted_chorale(int(rng.integers(20)))
        parts = rng.choice(4, rng.choice([2, 3, 4, 4, 4]), replace=False)
        start_s = rng.uniform(0, 14.4)
        before, after = rendering.sounding(
            [lines[p] for p in parts], start_s + np.array([0.13, 0.27])
        )
        if np.array_equal(before, after):
            return sounds[parts, round(start_s * RATE) :][:, : RATE // 2].sum(axis=0), before
