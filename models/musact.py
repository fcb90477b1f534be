"""MUSACT: Bharucha's network of tones, chords and keys, through which activation spreads.

His chapter gives the structure and no numbers. The constants here are from memory of Bharucha (1987) and
of Tillmann, Bharucha & Bigand (2000), and were not checked against either.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .keys import TRIADS, indicator, transposed

TONES, CHORDS, KEY_UNITS = slice(0, 12), slice(12, 36), slice(36, 48)
"""The layers among the units: pitch classes, major and then minor triads, and major keys, each from C."""
UNITS = 48
KEPT = 1 - 0.04
"""The share of an activation that is left after one event."""
_TONE_LINK, _MAJOR_LINK, _MINOR_LINK = 0.0122, 0.244, 0.22
_SETTLED = 0.005
"""Spreading stops once no unit changes by this share of the strongest tone."""


@dataclass(frozen=True, eq=False)
class Musact:
    """The network. `links` is symmetric, over all the units."""

    links: Array

    @classmethod
    def linked(cls, chords: Array, key: Array) -> Self:
        """From the two chords on C's links to tones, and one key's links to (mode, root)."""
        links = np.zeros((UNITS, UNITS))
        links[CHORDS, TONES] = transposed(chords).reshape(24, 12)
        links[KEY_UNITS, CHORDS] = np.hstack([*transposed(key)])
        return cls(links + links.T)

    @classmethod
    def wired(cls) -> Self:
        """Each chord has its three tones, and each key has I, IV, V, ii, iii and vi."""
        key = np.array([_MAJOR_LINK * indicator([0, 5, 7]), _MINOR_LINK * indicator([2, 4, 9])])
        return cls.linked(_TONE_LINK * np.array(list(map(indicator, TRIADS))), key)

    def spread(self, events: ArrayLike) -> Array:
        """(event, unit): what each (event, pitch class) adds. A cycle passes on only the last change."""
        change = np.pad(np.atleast_2d(np.asarray(events, float)), ((0, 0), (0, UNITS - 12)))
        total, least = change.copy(), _SETTLED * change.max(axis=1, keepdims=True)
        while (moving := change.max(axis=1, keepdims=True) > least).any():
            change = moving * change @ self.links
            total += change
        return total

    def hear(self, events: ArrayLike, kept: float = KEPT) -> Array:
        """(event, unit): the activations after each event, in which earlier ones have decayed."""
        return leaky(self.spread(events), kept)

    def expected(self, activations: Array) -> Array:
        """What comes down to each tone from the keys, by way of their chords."""
        return (
            activations[..., KEY_UNITS] @ self.links[KEY_UNITS, CHORDS] @ self.links[CHORDS, TONES]
        )


def leaky(events: ArrayLike, kept: float = KEPT) -> Array:
    """A running sum over the first axis, of which a share is kept from one event to the next."""
    sums = np.array(events, float)
    for last, row in pairwise(sums):
        row += kept * last
    return sums


WIRED = Musact.wired()
