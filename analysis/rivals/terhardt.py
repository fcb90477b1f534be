"""Terhardt's virtual pitch, as section 2.4.1.2 runs it: no pitch shifts, and a smoothed profile."""

from typing import Annotated

import numpy as np

from ...models.arrays import Array
from ...models.fields import Positive, number
from .rival import Rival
from .tonal import Partials, TonalAnalysis

_SUBHARMONICS = 12
_HIGHEST_RANK = 20
_TOLERANCE = 0.08


def spectral_weights(partials: Partials) -> Array:
    """W = (1 - exp(-X/15))/sqrt(1 + 0.07·(f/700 - 700/f)²), for an excess of X dB."""
    relative = partials.frequency_hz / 700
    return -np.expm1(-partials.excess_db / 15) / np.sqrt(1 + 0.07 * (relative - 1 / relative) ** 2)


def virtual_pitches(frequency_hz: Array, weight: Array) -> tuple[Array, Array]:
    """The frequency f_i/m and the weight of each (partial i, subharmonic m).

    Every other partial j that is within γ ≤ 8% of harmonic n ≤ 20 of the candidate adds
    sqrt(W_i·W_j/(m·n))·(1 - γ/0.08). The sum is divided by 1 + (f_i/(m·800 Hz))⁴.
    """
    m = np.arange(1, _SUBHARMONICS + 1)
    pitch_hz = frequency_hz[:, None] / m
    exact = frequency_hz / pitch_hz[..., None]
    n = np.maximum(np.round(exact), 1)
    closeness = np.maximum(1 - np.abs(n / exact - 1) / _TOLERANCE, 0) * (n <= _HIGHEST_RANK)
    pairs = np.outer(weight, weight) * (1 - np.eye(weight.size))
    coincidence = np.sum(np.sqrt(pairs[:, None] / (m[:, None] * n)) * closeness, axis=2)
    return pitch_hz, coincidence / (1 + (pitch_hz / 800) ** 4)


class Terhardt(Rival):
    """Subharmonic coincidence of the audible partials.

    Attributes
    ----------
    dominance
        Only partials with this fraction of the greatest weight propose subharmonics.
    spectral_weight
        How much the partials' own pitches count beside the virtual ones. At 0, as in the thesis, a
        pure tone has no pitch; Terhardt's program has 0.5.
    smoothing_hz
        The SD of the Gaussian that each pitch is spread by.
    """

    analysis: TonalAnalysis = TonalAnalysis()
    dominance: Annotated[float, number(0, 1)] = 0.0
    spectral_weight: Annotated[float, number(0, 10)] = 0.0
    smoothing_hz: Positive = 2.0

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        partials = self.analysis.partials(waveform)
        spectral = spectral_weights(partials)
        virtual_hz, virtual = virtual_pitches(partials.frequency_hz, spectral)
        proposing = spectral >= self.dominance * spectral.max(initial=0)
        pitch_hz = np.append(virtual_hz[proposing], partials.frequency_hz)
        weight = np.append(virtual[proposing], self.spectral_weight * spectral)
        distance = np.abs(f0_hz[:, None] - pitch_hz) / self.smoothing_hz
        near = distance < 10
        spread = np.zeros(distance.shape)
        spread[near] = np.exp(-0.5 * distance[near] ** 2)
        return spread @ weight
