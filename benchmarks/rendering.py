"""Notes and chorales played by FluidSynth, from Debian's fluid-soundfont-gm and timgm6mb-soundfont.

The scores are those of music21's corpus. Nothing that is rendered is kept in the repository.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import mido
import numpy as np
import soundfile
from joblib import Memory
from platformdirs import user_cache_path

from bayespitch.analysis.tonality.cadences import hertz as hz

RATE = 32000
FONTS = Path("/usr/share/sounds/sf2")
FITTED_FONT, HELD_OUT_FONT = "FluidR3_GM", "TimGM6mb"

RANGES = {
    **dict.fromkeys([0, 4, 6, 21, 46], (36, 88)),  # keyboards, accordion and harp
    **dict.fromkeys([11, 12, 22, 56, 59, 68, 71], (55, 86)),  # mallets and high winds
    **dict.fromkeys([24, 25, 26, 27, 105], (40, 79)),  # plucked strings
    **dict.fromkeys([32, 33, 35, 43, 58, 67], (36, 58)),  # basses
    **dict.fromkeys([40, 41, 64, 65, 69], (53, 84)),  # high strings and reeds
    **dict.fromkeys([42, 57, 60, 66, 70], (40, 72)),  # cello and low winds
    **dict.fromkeys([48, 52, 53], (43, 79)),  # ensembles and voices
    **dict.fromkeys([73, 74, 75, 79], (60, 88)),  # flutes
}
"""General MIDI programs, and the keys that each is played at."""

kept = Memory(user_cache_path("bayespitch") / "benchmarks", verbose=0).cache


def play(parts, span_s, font, room):
    """(part, time): each (program, [(start_s, end_s, midi)]) alone. A midi number need not be whole."""
    if not (shutil.which("fluidsynth") and (FONTS / f"{font}.sf2").is_file()):
        sys.exit(f"skipped: this needs fluidsynth and {font}.sf2")
    events = []
    for number, (program, notes) in enumerate(parts):
        for turn, (start_s, end_s, midi) in enumerate(notes):
            key, first = round(midi), round(1000 * (number * span_s + start_s))
            own = {"channel": turn % 8}  # so that a new note does not bend the last one's tail
            events += [
                (first, mido.Message("program_change", program=program, **own)),
                (first, mido.Message("pitchwheel", pitch=round(4096 * (midi - key)), **own)),
                (first, mido.Message("note_on", note=key, velocity=90, **own)),
                (
                    first + round(1000 * (end_s - start_s)),
                    mido.Message("note_off", note=key, **own),
                ),
            ]
        end = round(1000 * (number + 1) * span_s) - 20
        events += [(end, mido.Message("control_change", control=120, channel=c)) for c in range(8)]
    events.sort(key=lambda event: event[0])
    waits = np.diff([0, *(time for time, _ in events)]).tolist()
    track = mido.MidiTrack(
        one.copy(time=wait) for wait, (_, one) in zip(waits, events, strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        mido.MidiFile(ticks_per_beat=500, tracks=[track]).save(score := f"{folder}/score.mid")
        options = f"-niq -C 0 -R {int(room)} -r {RATE} -O float -F".split()
        command = ["fluidsynth", *options, f"{folder}/a.wav", FONTS / f"{font}.sf2", score]
        subprocess.run(command, check=True, capture_output=True)
        sound = soundfile.read(f"{folder}/a.wav", dtype="float32")[0].mean(axis=1)
    size = len(parts) * round(span_s * RATE)
    return np.pad(sound, (0, RATE))[:size].reshape(len(parts), -1)


@kept
def notes(font):
    """(instrument, f0, 0.5 s from 50 ms after the onset), for every third key of each program."""
    rng = np.random.default_rng(0)
    keys = [
        (program, key + rng.normal(0, 0.03))
        for program, (low, high) in RANGES.items()
        for key in range(low + program % 3, high + 1, 3)
    ]
    sounds = play([(program, [(0, 0.7, key)]) for program, key in keys], 0.8, font, room=False)
    excerpts = sounds[:, round(0.05 * RATE) :][:, : RATE // 2]
    pairs = zip(keys, excerpts, strict=True)
    return [
        (f"gm{p}", hz(key), x) for (p, key), x in pairs if x.std() > 1e-5
    ]  # a font may lack a key


@kept
def chorale(font, number, programs, duration_s=15.0):
    """The start of a four-part chorale: (part, time), and each part's (start_s, end_s, midi).

    The players are some cents out of tune, some milliseconds apart, and a few decibels from equal.
    """
    from music21 import corpus

    names, rng = corpus.chorales.Iterator(returnType="filename"), np.random.default_rng(number)
    score, beat_s = corpus.parse(list(names)[number]), rng.uniform(0.6, 0.9)
    lines = []
    for part in list(score.parts)[:4]:
        tuning, line = rng.normal(0, 0.06), []
        for note in part.stripTies().flatten().getElementsByClass("Note"):
            start_s = max(beat_s * note.offset + rng.normal(0, 0.015), 0)
            end_s = min(beat_s * (note.offset + note.quarterLength) - 0.02, duration_s)
            if end_s > start_s:
                line.append((start_s, end_s, note.pitch.midi + tuning + rng.normal(0, 0.05)))
        lines.append(np.array(line))
    sounds = play(list(zip(programs, lines, strict=True)), duration_s + 3, font, room=True)
    sounds = sounds[:, : round(duration_s * RATE)]
    gains = 10 ** (rng.normal(0, 2, (4, 1)) / 20) / sounds.std(axis=1, keepdims=True)
    return 0.03 * gains * sounds, lines


def sounding(lines, time_s):
    """At each time, the pitches of those parts. Parts in unison each count."""
    every = np.vstack(lines)
    return [hz(every[(every[:, 0] <= t) & (t < every[:, 1]), 2]) for t in time_s]
