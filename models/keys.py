"""The 24 keys: their names, and what listeners expect of each. Majors come first, from C."""

import re

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array

_TONICS = {
    "major": ("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"),
    "minor": ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "G#", "A", "Bb", "B"),
}
MODES = tuple(_TONICS)
KEYS = tuple(f"{tonic} {mode}" for mode, tonics in _TONICS.items() for tonic in tonics)

PROBE_TONES = np.array(
    [
        [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
        [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    ]
)
"""(mode, semitones above the tonic): how well a tone fits a key, by Krumhansl & Kessler (1982)."""

SCALES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10, 11)
"""In semitones above the tonic. The minor has both its sevenths."""
TRIADS = (0, 4, 7), (0, 3, 7)

_NAME = re.compile(r"\s*([a-g])([#♯b♭]?)\s+(major|minor)\s*")
_ALTERED = {"": 0, "#": 1, "♯": 1, "b": -1, "♭": -1}


def key_number(name: str) -> int:
    """A key's place in `KEYS`, however its tonic is spelt."""
    if not (found := _NAME.fullmatch(name.lower())):
        raise ValueError(f"'{name}' is not a key, such as 'F# minor' or 'Bb major'")
    letter, accidental, mode = found.groups()
    return 12 * MODES.index(mode) + ("c.d.ef.g.a.b".index(letter) + _ALTERED[accidental]) % 12


def indicator(classes: ArrayLike) -> Array:
    """Twelve numbers, which are 1 at these pitch classes."""
    return np.isin(np.arange(12), np.asarray(classes) % 12).astype(float)


def transposed(patterns: ArrayLike) -> Array:
    """(…, shift, class): each pattern over pitch classes, moved up by every step."""
    own = np.asarray(patterns)
    steps = np.arange(own.shape[-1])
    return own[..., steps - steps[:, None]]
