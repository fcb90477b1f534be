"""The coloured backgrounds of many frames at once, by Whittle's likelihood on bands of bins."""

import numpy as np

from ...models.arrays import Array
from ...models.background import Colours

_STEPS = 8
_LEVEL_SD = 3.0
"""Of the series' constant term. It is loose, since the prior on the power is applied after the fit."""


class Backgrounds:
    """Fits the family's cosine series to spectra. Arrays are (bin, frame), in single precision.

    Unlike `refit_colour`, it leaves out the band's edges and the posterior's volume.

    Parameters
    ----------
    weights
        How many independent observations each bin is worth.
    """

    def __init__(self, family: Colours, frequency_hz: Array, weights: Array) -> None:
        self.family, self.floor = family, np.float32(family.floor)
        terms = [np.interp(frequency_hz, family.frequency_hz, term) for term in family.basis.T]
        basis = np.column_stack([np.full(frequency_hz.size, _LEVEL_SD), *terms])
        # Overlapping triangles, about two to each cycle of the last term.
        count = len(terms) + 8
        place = (count - 1) * family.position(frequency_hz)
        bands = np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 0) * weights
        bands = bands[bands.any(axis=1)]
        sizes = bands.sum(axis=1, keepdims=True)
        coarse = bands @ basis / sizes
        # Every step uses the Fisher information with no floor, which is the most that it can be.
        fisher = coarse.T @ (sizes * coarse)
        spread = np.linalg.inv(np.eye(len(fisher)) + fisher)
        of_colour = fisher[1:, 1:] - np.outer(fisher[0, 1:], fisher[0, 1:]) / fisher[0, 0]
        information, self._axes = np.linalg.eigh(of_colour)
        self._information = np.maximum(information, 0)[:, None]
        self._basis, self._bands, self._sizes, self._coarse, self._spread, self._shares = (
            array.astype(np.float32)
            for array in (basis, bands, sizes, coarse, spread, weights / weights.sum())
        )

    def fit(self, spectra: Array, free: Array | None = None) -> tuple[Array, Array, Array]:
        """Each background's spectrum, its log power above the floor, and its colour's log prior.

        `free` is the share of each bin's degrees of freedom that harmonics have left.
        """
        counts = self._sizes if free is None else np.maximum(self._bands @ free, 0.1 * self._sizes)
        levels = np.maximum(self._bands @ spectra, 0) / counts
        excess = np.log(np.maximum(levels - self.floor, 0.3 * self.floor))
        values = self._spread @ (self._coarse.T @ (self._sizes * excess))
        for _ in range(_STEPS):
            varying = np.exp(self._coarse @ values)
            total = varying + self.floor
            slopes = counts * varying / total * (levels / total - 1)
            step = self._spread @ (self._coarse.T @ slopes - values)
            values += step / np.maximum(np.abs(self._coarse @ step).max(axis=0), 1)
        varying = np.exp(self._basis @ values)
        total = varying + self.floor
        # White's Bayes factor, as in `ColourFit.log_weights`.
        precisions = 1 + self._information * (self._shares @ (varying / total) ** 2)
        squares = (self._axes.T @ values[1:]) ** 2
        white = self.family.log_or_white(0.5 * np.sum(np.log(precisions) - precisions * squares, 0))
        log_prior = (white - 0.5 * squares.sum(axis=0)).astype(np.float32)
        return total, np.log(self._shares @ varying), log_prior
