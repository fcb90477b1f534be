"""A hidden Markov model of keys and their chords, and the home key that its course implies.

Every number is relative to a tonic, so no key is favoured. `benchmarks/fit_keys.py` fits them.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...models.arrays import Array
from ...models.keys import transposed
from .tones import FRAME_S, Tones

FILE = Path(__file__).with_name("harmony.toml")
CHORDS = (
    ((0, "maj"), (2, "min"), (4, "min"), (5, "maj"), (7, "maj"), (9, "min"), (11, "dim"), (2, "maj")),
    ((0, "min"), (2, "dim"), (3, "maj"), (5, "min"), (7, "maj"), (8, "maj"), (11, "dim"), (10, "maj")),
)  # fmt: skip
"""For each mode, each chord's root in semitones above the tonic, and its quality."""
WEIGHT = 0.7
"""Of a frame's log likelihood, since a held note is not new evidence in each frame."""
_OPENINGS_S, _ENDING_S = (1.5, 6.0), 1.5
"""The time constants with which the first and the last moments are weighed."""


class Course(NamedTuple):
    """Over (frame, key, chord): the forward messages, and the backward ones times the likelihoods."""

    ahead: Array
    behind: Array
    posterior: Array


class Harmony(NamedTuple):
    """The model's numbers, each first by mode.

    Attributes
    ----------
    tones, bass
        (mode, chord, degree): where a chord's notes lie, and its lowest one.
    moves
        (mode, chord, next chord), within a key.
    entries
        (mode, chord): with which a key begins.
    modulations
        (mode, next mode, interval): the chance of each change of key, in one frame.
    home
        (mode, row, interval): the weights of `summary`'s rows for a home key.
    """

    tones: Array
    bass: Array
    moves: Array
    entries: Array
    modulations: Array
    home: Array

    @classmethod
    @cache
    def fitted(cls) -> Self:
        """As it was fitted to scores."""
        return cls(**{k: np.array(v) for k, v in tomllib.loads(FILE.read_text()).items()})

    @property
    def changes(self) -> Array:
        """(key, next key)."""
        return transposed(self.modulations).swapaxes(1, 2).reshape(24, 24)

    def course(self, heard: Tones, bias: Array | float = 0.0) -> Course:
        """Forward and backward over the frames. `bias` adds to each key's log likelihood."""
        log_chances = np.log([self.tones, self.bass])
        terms = np.einsum("ptc,pmhkc->tmkh", heard, transposed(log_chances), optimize=True)
        terms = WEIGHT * terms.reshape(len(terms), 24, -1) + np.reshape(bias, (-1, 1))
        likely = np.exp(terms - terms.max(axis=(1, 2), keepdims=True))
        changes, entries = self.changes, self.entries.repeat(12, axis=0)
        stays = self.moves.repeat(12, axis=0) * (1 - changes.sum(axis=1))[:, None, None]
        ahead, behind, now, later = likely.copy(), likely.copy(), entries, np.ones_like(entries)
        for forth, back in zip(ahead, behind[::-1], strict=True):
            for message, sent in (forth, now), (back, later):
                message *= sent
                message /= message.sum()
            now = np.vecmat(forth, stays) + (forth.sum(axis=1) @ changes)[:, None] * entries
            later = np.matvec(stays, back) + (changes @ np.vecdot(back, entries))[:, None]
        posterior = ahead * behind / likely
        return Course(ahead, behind, posterior / posterior.sum(axis=(1, 2), keepdims=True))

    def home_key(self, heard: Tones, keys: Array) -> Array:
        """The probability of each home key, from the probability of each key in each frame."""
        scores = np.einsum("mrkc,rc->mk", transposed(self.home), summary(heard, keys))
        return special.softmax(scores.ravel())


def summary(heard: Tones, keys: Array) -> Array:
    """(row, pitch class): the major and minor tonics, the tones and the bass, over four spans.

    The spans are the whole, two of the opening, and the close. An excerpt that is cut off has no close.
    """
    sounding = heard.classes.any(axis=1)
    rows = np.stack([keys[:, :12], keys[:, 12:], *heard], axis=1)[sounding]
    time_s = FRAME_S * np.arange(len(rows))
    spans = [time_s * 0, *(time_s / span_s for span_s in _OPENINGS_S), time_s[::-1] / _ENDING_S]
    sums = np.einsum("st,trc->src", np.exp(-np.array(spans)), rows)
    totals = sums.sum(axis=2, keepdims=True) + 1e-9
    totals[:, :2] = totals[:, :2].sum(axis=1, keepdims=True)
    shares = np.sqrt(sums / totals)
    shares[-1] *= not sounding[-1]
    return shares.reshape(-1, 12)
