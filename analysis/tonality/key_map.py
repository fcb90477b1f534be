"""A self-organising map on a torus, on which keys find their places (Purwins et al., figure 6)."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.seeds import Seed
from .cadences import CADENCES, chords_on, played
from .profiles import RATE_HZ, constant_q_profiles, standardised

SHAPE = np.array([21, 12])
_PLACES = np.indices(tuple(SHAPE)).reshape(2, -1).T
_RADII = np.geomspace(10.0, 1.0, 60)
"""Of the neighbourhood in each round, in units: first the whole order, then the detail."""
_STARTS, _BROAD = 8, 2.5
"""A map may set with a twist in it. The units within this radius of each winner then fit it less well."""


def steps_between(first: Array, second: Array) -> Array:
    """The shortest way round the torus from some places to others."""
    return (second - first + SHAPE / 2) % SHAPE - SHAPE / 2


def distances(places: Array) -> Array:
    """Between each pair of places, in units."""
    return np.linalg.norm(steps_between(places[:, None], places), axis=-1)


@dataclass(frozen=True, eq=False)
class KeyMap:
    """A self-organising map of keys (Kohonen's), on a torus. It is learnt with no key's name.

    Attributes
    ----------
    units
        (unit, pitch class): the profile that each unit prefers.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis
    >>> scales = [np.roll([3, 0, 1, 0, 2, 1, 0, 2, 0, 1, 0, 1], tonic) for tonic in range(12)]
    >>> analysis.KeyMap.trained(scales).places(scales).shape
    (12, 2)
    """

    units: Array

    @classmethod
    def trained(cls, profiles: ArrayLike, seed: Seed = 0) -> Self:
        """By the batch rule, on (example, pitch class). The smoothest of a few random starts is kept."""
        examples, rng = standardised(profiles), np.random.default_rng(seed)
        units = standardised(rng.normal(size=(_STARTS, len(_PLACES), 12)))
        squares = distances(_PLACES) ** 2
        for radius in _RADII:
            winners = (examples @ units.mT).argmax(axis=2)
            units = standardised(np.exp(-0.5 * squares / radius**2)[winners].mT @ examples)
        near = np.exp(-0.5 * squares / _BROAD**2)
        return cls(units[(examples @ units.mT @ near).max(axis=2).sum(axis=1).argmax()])

    def places(self, profiles: ArrayLike) -> Array:
        """(profile, 2): the column and row of the unit that is most like each."""
        return _PLACES[(standardised(profiles) @ self.units.T).argmax(axis=-1)]


@cache
def cadence_profiles() -> Array:
    """(key, cadence, pitch class): of synthesised cadences, each of which opens with its tonic chord."""
    chords = [c for key in range(24) for own in CADENCES for c in chords_on((0, *own), key)]
    profiles = constant_q_profiles(played(chords), RATE_HZ)
    return profiles.reshape(24, len(CADENCES), -1, 12).mean(axis=2)
