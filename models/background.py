"""The background's prior: white as in the thesis, or with a smooth spectrum of unknown colour."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pytensor.tensor as pt
from scipy import fft

from .arrays import Array
from .interpreter import compile_graph
from .noise import Noise
from .pieces import Tensor
from .spec import POWER, Background

NEPERS_PER_DB = np.log(10) / 10
_CORNER_HZ = 200.0
_MEMORY_S = 0.024
_EDGE_WIDTH_HZ = 12.0
_EDGE_MEANS, _EDGE_SD = np.array([-0.15, 1.15]), 0.5  # on the axis from 0 Hz (0) to Nyquist (1)


def noise_power(snr_db: Tensor) -> Tensor:
    """σ² = P/(1 + ρ); the periodic part has the rest of P."""
    return POWER / (1 + 10 ** (snr_db / 10))


@dataclass(frozen=True)
class Colours:
    """Smooth spectra that may end sheerly, as those of a telephone or a resampled file do.

    A spectrum is set by its log power and by its *colour*, a vector of standard normals. The first
    two place the band's edges, which by default lie beyond 0 Hz and the Nyquist frequency. The rest
    weight a cosine series for the log spectrum, on an axis that is logarithmic above 200 Hz. Under
    it all lies a white floor. With probability `p_white` the colour is all zeros, which is white.
    """

    background: Background
    rate_hz: int

    @cached_property
    def frequency_hz(self) -> Array:
        """Where spectra are evaluated: every 8 Hz or so, up to the Nyquist frequency."""
        return fft.rfftfreq(2 * fft.next_fast_len(self.rate_hz // 16), 1 / self.rate_hz)

    @cached_property
    def weights(self) -> Array:
        """Trapezoid weights that turn a spectrum into its power."""
        weights = np.pad(np.ones(self.frequency_hz.size - 2), 1, constant_values=0.5)
        return weights / weights.sum()

    @cached_property
    def basis(self) -> Array:
        """(frequency, term): the change in log spectrum for one prior SD of each coefficient."""
        term = np.arange(1, self.background.terms + 1)
        sd = NEPERS_PER_DB * self.background.colour_sd_db / term**1.5
        return sd * np.cos(np.pi * np.outer(self.position(self.frequency_hz), term))

    @property
    def size(self) -> int:
        """The length of a colour."""
        return 2 + self.background.terms

    @property
    def _span(self) -> float:
        return float(np.arcsinh(self.rate_hz / 2 / _CORNER_HZ))

    def position(self, frequency_hz: Array) -> Array:
        """Where frequencies lie on the series' axis, from 0 Hz (0) to the Nyquist frequency (1)."""
        return np.arcsinh(frequency_hz / _CORNER_HZ) / self._span

    def edges_at(self, frequency_hz: Array) -> Array:
        """The first two entries of a colour whose band has these edges."""
        return (self.position(frequency_hz) - _EDGE_MEANS) / _EDGE_SD

    @property
    def level_sd(self) -> float:
        """Prior SD of the log power."""
        return NEPERS_PER_DB * self.background.level_sd_db

    @property
    def floor(self) -> float:
        """Variance of the white floor."""
        return POWER * 10 ** (self.background.floor_db / 10)

    @property
    def lags(self) -> int:
        """How many lags define the process: later partial correlations are negligible."""
        return round(_MEMORY_S * self.rate_hz)

    def log_or_white(self, log_ratio: Array) -> Array:
        """What allowing white adds to a log-evidence, given white's log Bayes factor over coloured."""
        p_white = self.background.p_white
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log(p_white) + log_ratio, np.log1p(-p_white))

    def _log_passband(self, edges: Tensor) -> Tensor:
        """(edge, frequency): the log of a logistic step up at one edge and down at the other."""
        edges_hz = _CORNER_HZ * pt.sinh(self._span * (_EDGE_MEANS[:, None] + _EDGE_SD * edges))
        beyond = np.array([[1], [-1]]) * (edges_hz - self.frequency_hz) / _EDGE_WIDTH_HZ
        return -0.5 * (beyond + pt.abs(beyond)) - pt.log1p(pt.exp(-pt.abs(beyond)))

    def spectrum(self, log_power: Tensor, colour: Tensor) -> Tensor:
        """The power spectrum, as a PyTensor expression."""
        log_shape = pt.dot(self.basis, colour[2:]) + self._log_passband(colour[:2, None]).sum(
            axis=0
        )
        shape = pt.exp(log_shape - log_shape.max())
        return pt.exp(log_power) * shape / pt.dot(self.weights, shape) + self.floor

    @cached_property
    def compiled_spectrum(self) -> Callable[[Array], Array]:
        """`spectrum` as a function of one vector, the log power and then the colour."""
        values = pt.dvector()
        return compile_graph([values], self.spectrum(values[0], values[1:]))

    def slopes(self, values: Array, spectrum: Array) -> Array:
        """(value, frequency): the derivatives of `compiled_spectrum`, given what it returned."""
        varying, nudges = spectrum - self.floor, 1e-8 * np.eye(values.size)[1:3]
        edges = [(self.compiled_spectrum(values + nudge) - spectrum) / 1e-8 for nudge in nudges]
        mean = (self.weights * varying) @ self.basis / (self.weights @ varying + 1e-300)
        return np.vstack([varying, *edges, (self.basis - mean).T * varying])

    def noise(self, values: Array, samples: int) -> Noise:
        """The noise with this log power and colour."""
        autocovariance = fft.irfft(self.compiled_spectrum(values))
        return Noise.from_autocovariance(autocovariance[: self.lags], samples)


colours = lru_cache(maxsize=8)(Colours)
