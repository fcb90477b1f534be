"""Chords and cadences as sound, from which the models learn and on which they are tried."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from ... import stimuli
from ...models.arrays import Array
from ...models.keys import SCALES, TRIADS
from .profiles import HOP, RATE_HZ

Chord = tuple[int, ...]
"""Semitones above C, the root first."""

HARMONICS, OCTAVES = (1, 2, 3, 4, 5, 6), (1, 2, 4)
"""With octaves alone, two chords that share no tone share no partial."""
_DEGREES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 11)
"""The major scale, and the harmonic minor."""
_MEAN_STEP = 3.0
"""Of a tune, in semitones."""
CHORD_HOPS = 2
CHORD_S = CHORD_HOPS * HOP / RATE_HZ
CADENCES = (3, 4, 0), (5, 4, 0), (1, 4, 0)
"""IV-V-I, VI-V-I and II-V-I, which Krumhansl & Kessler played: as degrees, counted from 0."""


def hertz(midi: Array | float) -> Array:
    """With A4 at 440 Hz."""
    return 440 * 2 ** ((np.asarray(midi) - 69) / 12)


def triad(number: int) -> Chord:
    """The tonic chord of one of the 24 keys."""
    return tuple((number + step) % 12 for step in TRIADS[number // 12])


def chords_on(degrees: Iterable[int], key: int) -> list[Chord]:
    """The triads on some degrees of a key."""
    scale = _DEGREES[key // 12]
    return [tuple((key + scale[(d + third) % 7]) % 12 for third in (0, 2, 4)) for d in degrees]


@lru_cache(maxsize=256)
def _note(midi: float, harmonics: tuple[int, ...]) -> Array:
    ranks = np.array(harmonics)
    sound = stimuli.partials(hertz(midi) * ranks, CHORD_S, RATE_HZ, amplitudes=1 / ranks)
    return stimuli.add_ramps(sound, RATE_HZ, 0.02)


def voiced(chord: Sequence[float]) -> list[float]:
    """Midi numbers: the root in the bass, and every tone in the octave above middle C."""
    return [48 + chord[0] % 12, *(60 + tone % 12 for tone in chord)]


def played(chords: Iterable[Sequence[float]], harmonics: tuple[int, ...] = HARMONICS) -> Array:
    """Chords in turn, of harmonic tones, at `RATE_HZ`."""
    notes = ([_note(midi, harmonics) for midi in voiced(chord)] for chord in chords)
    return np.concatenate([np.sum(own, axis=0) for own in notes])


def melody(midi: Iterable[float]) -> Array:
    """Single notes in turn, as `played` has them."""
    return np.concatenate([_note(float(note), HARMONICS) for note in midi])


def tune(mode: int, count: int, rng: np.random.Generator, chromatic: float = 0.0) -> Array:
    """Semitones from a tonic, between -5 and 7: a walk over its scale, mostly by small steps.

    A share of the notes, `chromatic`, is out of the key.
    """
    notes, steps = [0], np.arange(-5, 8)
    inside, outside = (
        steps[np.isin(steps % 12, _DEGREES[mode])],
        steps[~np.isin(steps % 12, SCALES[mode])],
    )
    while len(notes) < count:
        pool = outside if rng.random() < chromatic else inside
        chances = np.exp(-np.abs(pool - notes[-1]) / _MEAN_STEP)
        notes.append(int(rng.choice(pool, p=chances / chances.sum())))
    return np.array(notes)
