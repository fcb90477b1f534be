"""What the two sources claim, each measured from sound."""

from typing import NamedTuple

import numpy as np

from ....models.arrays import Array
from ....models.keys import PROBE_TONES, SCALES, indicator, transposed
from ....models.musact import KEY_UNITS, WIRED, leaky
from ...tonality.cadences import (
    CADENCES,
    CHORD_HOPS,
    HARMONICS,
    OCTAVES,
    chords_on,
    melody,
    played,
    triad,
    tune,
)
from ...tonality.key_map import distances
from ...tonality.profiles import standardised
from ...tonality.sequences import SequenceMemory, gate
from .listeners import BASELINE, Fit, Listener, Passage, target_profiles

FIFTHS = 7 * np.arange(12) % 12
_PASSAGES, _CHORDS_EACH = 24, 16
_NOTES = 12


def lessons(rng: np.random.Generator) -> list[list[Array]]:
    """The pitches inferred in passages of a major key's six triads, in any order, key and tuning."""
    passages = [
        np.add(chords_on(rng.integers(6, size=_CHORDS_EACH), 0), rng.uniform(0, 12)).tolist()
        for _ in range(_PASSAGES)
    ]
    return [Passage(played(chords)).pitches for chords in passages]


def _from_tonic(fit: Fit, tonic: int) -> Fit:
    return Fit(np.roll(fit.tones, -tonic), np.roll(fit.chords.reshape(2, 12), -tonic, 1).ravel())


class Responses(NamedTuple):
    """One model's fits from each tonic: after its major chord, after that chord in octave partials
    alone, and after the cadences of its major and its minor key."""

    chord: list[Fit]
    unshared: list[Fit]
    major: list[Fit]
    minor: list[Fit]


def responses(models: dict[str, Listener], tonics: range) -> dict[str, Responses]:
    """Every model hears the same sounds."""
    found = {name: Responses([], [], [], []) for name in models}
    targets = {own: target_profiles(own) for own in (HARMONICS, OCTAVES)}
    for tonic in tonics:
        cases = [([Passage(played([triad(tonic)], own))], targets[own]) for own in targets]
        for key in tonic, 12 + tonic:
            contexts = [Passage(played(chords_on(own, key))) for own in CADENCES]
            cases.append((contexts, targets[HARMONICS]))
        for name, model in models.items():
            for fits, (contexts, own) in zip(found[name], cases, strict=True):
                each = zip(*(model(context, own) for context in contexts), strict=True)
                fits.append(_from_tonic(Fit(*(np.mean(part, axis=0) for part in each)), tonic))
    return found


def falling_steps(fit: Fit) -> int:
    """Of the 12 steps from a chord to its tritone, on both sides of the circle of fifths."""
    circle = fit.chords[[*FIFTHS, 0]]
    return int(np.sum(np.diff(circle) * np.repeat([-1, 1], 6) > 0))


def priming(fit: Fit) -> float:
    """Of the major chords a tone away over those a semitone away. Neither shares a tone with the prime.

    It is in SDs of the fits of all the major chords but the prime itself.
    """
    return float((fit.chords[[2, 10]].mean() - fit.chords[[1, 11]].mean()) / fit.chords[1:12].std())


def diatonic_lead(fit: Fit) -> float:
    """The share of pairs of an unsounded diatonic tone and a chromatic one in which the first leads."""
    diatonic, chromatic = fit.tones[[2, 5, 9, 11]], fit.tones[indicator(SCALES[0]) == 0]
    return float(np.mean(diatonic[:, None] > chromatic))


def recognitions(count: int, rng: np.random.Generator) -> dict[str, Array]:
    """For each memory, over (tune, transposition): whether it is taken for the tune that was learnt.

    A tune follows a cadence. Each has its own network, and the one that is least surprised claims a sound.
    """

    def heard(notes: Array, key: int) -> dict[str, Array]:
        cadence = played(chords_on((0, *CADENCES[0]), key))
        passage = Passage(np.append(cadence, melody(60 + key + notes)))
        events, own = passage.events, slice(-notes.size, None)
        echoes = leaky(passage.profiles.reshape(-1, CHORD_HOPS, 12).mean(axis=1), 0.5)
        return {
            "with the gate": gate(events, WIRED.hear(events)[:, KEY_UNITS])[own],
            "without the gate": events[own],
            BASELINE: standardised(echoes[own]),
        }

    tunes = [tune(0, _NOTES, rng) for _ in range(count)]
    learnt = [heard(notes, 0) for notes in tunes]
    tried = [
        (i, heard(tunes[i], key)) for i in range(count) for key in rng.choice(11, 2, False) + 1
    ]
    right = {}
    for name in learnt[0]:
        memories = [SequenceMemory.trained([one[name]], rng) for one in learnt]
        claims = [np.argmin([m.surprise(one[name]).sum() for m in memories]) for _, one in tried]
        right[name] = np.equal(claims, [number for number, _ in tried]).reshape(count, -1)
    return right


def map_scores(places: Array) -> dict[str, float]:
    """From the 24 keys' places: how many have their dominant, relative and parallel keys all nearer than
    their tritone key; and how the distances correlate with those between listeners' profiles."""
    apart, keys = distances(places), np.arange(24)
    mode = keys // 12
    dominant, tritone = (12 * mode + (keys + step) % 12 for step in (7, 6))
    relative, parallel = (12 * (1 - mode) + (keys + step) % 12 for step in (9 - 6 * mode, 0))
    furthest = apart[keys, [dominant, relative, parallel]].max(axis=0)
    pairs, rated = np.triu_indices(24, 1), np.corrcoef(transposed(PROBE_TONES).reshape(24, 12))
    return {
        "keys": int(np.sum(furthest < apart[keys, tritone])),
        "correlation": float(np.corrcoef(apart[pairs], 1 - rated[pairs])[0, 1]),
    }
