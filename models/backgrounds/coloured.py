"""A background with a smooth spectrum of unknown colour and level."""

from functools import lru_cache
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ..arrays import Array
from ..part import POWER, Window
from ..symbolic.interpreter import Tensor
from .background import declare_stationary, spectrum_grid
from .colour_fit import Colour
from .white import White
from .whittle import CORNER_HZ, EDGE_MEANS, EDGE_SD, EDGE_WIDTH_HZ, Shapes

NEPERS_PER_DB = np.log(10) / 10


def _span(rate_hz: int) -> float:
    return float(np.arcsinh(rate_hz / 2 / CORNER_HZ))


class Coloured(White):
    """Smooth spectra that may end sheerly, as those of a telephone or a resampled file do.

    A spectrum is set by its log power and by its *colour*, a vector of standard normals. The first
    two place the band's edges, which by default lie beyond 0 Hz and the Nyquist frequency. The rest
    weight a cosine series for the log spectrum, on an axis that is logarithmic above 200 Hz. Under
    it all lies a white floor. With probability `p_white` the colour is all zeros, which is white.
    """

    is_fitted = True

    @property
    def level_sd(self) -> Any:
        """Prior SD of the log power."""
        return NEPERS_PER_DB * self.level_sd_db

    @property
    def floor(self) -> Any:
        """Variance of the white floor."""
        return POWER * 10 ** (self.floor_db / 10)

    def faintest(self, rate_hz: int, powers: Array) -> float:
        return self.floor

    def _series(self, rate_hz: int) -> Any:
        """(term, frequency): the change in log spectrum for one prior SD of each coefficient."""
        term = np.arange(1, self.terms + 1)[:, None]
        position = np.arcsinh(spectrum_grid(rate_hz)[0] / CORNER_HZ) / _span(rate_hz)
        return self.colour_sd_db * (NEPERS_PER_DB / term**1.5 * np.cos(np.pi * term * position))

    def coloured_spectrum(self, rate_hz: int, log_power: Tensor, colour: Tensor) -> Tensor:
        """The power spectrum on the grid, as a PyTensor expression."""
        frequency_hz, weights = spectrum_grid(rate_hz)
        edges_hz = CORNER_HZ * pt.sinh(
            _span(rate_hz) * (np.array(EDGE_MEANS) + EDGE_SD * colour[:2])
        )
        beyond = np.array([[1], [-1]]) * (edges_hz[:, None] - frequency_hz) / EDGE_WIDTH_HZ
        log_shape = pt.dot(colour[2:], self._series(rate_hz)) - pt.softplus(beyond).sum(axis=0)
        shape = pt.exp(log_shape - log_shape.max())
        return pt.exp(log_power) * shape / pt.dot(weights, shape) + self.floor

    def declare(
        self, window: Window, mean: Tensor, power: Tensor, name: str, **options: Any
    ) -> Tensor:
        import pymc as pm

        pm.modelcontext(None).add_coord("colour_term", np.arange(2 + self.terms))
        log_power = pm.Normal("background_log_power", pt.log(power), self.level_sd)
        colour = pm.Normal("background_colour", dims="colour_term")
        if self.numeric.p_white:
            colour = colour * (1 - pm.Bernoulli("background_is_white", self.p_white))
        spectrum = self.coloured_spectrum(window.rate_hz, log_power, colour)
        return declare_stationary(window, mean, spectrum, name, **options)

    def unfitted(self, window: Window, power: float) -> Colour:
        return Colour.of_prior(window, _shapes(self, window.rate_hz), self.p_white, np.log(power))

    def given(self, window: Window, colour: Array | None) -> Colour:
        if colour is None or np.shape(colour) != (3 + self.terms,):
            raise ValueError(
                "the fixed-period view of a coloured background needs its `colour`: "
                f"a log power, and {2 + self.terms} standard normals"
            )
        return self.unfitted(window, POWER).pinned(np.asarray(colour, float))


@lru_cache(maxsize=8)
def _shapes(background: Coloured, rate_hz: int) -> Shapes:
    basis, scales = (
        background._series(rate_hz),
        (background.floor, _span(rate_hz), background.level_sd),
    )
    return Shapes(basis, *spectrum_grid(rate_hz), *map(float, scales))
