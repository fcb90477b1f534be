"""The Gaussian nerve's likelihood from every few samples, which is near enough to find a mode by.

The low-pass filter leaves the mean response so smooth that its distance from the data is a sum over a
coarser grid. That holds over all time, so what rings on past the window's end is then taken off again.
Only the filter's stop band, 80 dB down, is lost.
"""

import numpy as np
from scipy import fft, linalg

from ...models.arrays import Array
from ...models.ears.periphery import Periphery, weigh_residuals


class Sketch:
    """A function of the waveform, as `Likelihood` is, in single precision."""

    def __init__(self, ear: Periphery, response: Array) -> None:
        self.ear, self.samples, step, taps = (
            ear,
            len(response),
            ear.low_pass.step,
            ear.low_pass.taps,
        )
        rows = fft.next_fast_len((self.samples + taps.size) // step + 1, real=True)
        coarse = fft.irfft(fft.rfft(response, rows * step, axis=0), rows, axis=0) / step
        self._coarse, precision = np.ascontiguousarray(coarse, np.float32), ear.noise_sd**-2
        self._precision = precision.astype(np.float32)
        unfitted = np.sum(response**2, axis=0) - step * np.sum(coarse**2, axis=0)
        self._constant = ear.log_normaliser(self.samples) - 0.5 * unfitted @ precision
        self._beyond = linalg.hankel(taps[1:])[:, ::-1].astype(np.float32)

    def __call__(self, waveform: Array) -> tuple[float, Array]:
        return self.ear.pulled_back(waveform.astype(np.float32), self._of_rates)

    def _of_rates(self, rates: Array) -> tuple[float, Array]:
        low_pass, last = self.ear.low_pass, slice(-len(self._beyond), None)
        residuals, precision = low_pass.decimated(rates, len(self._coarse)), self._precision
        squares = weigh_residuals(self._coarse, residuals, low_pass.step * precision)
        gradient, beyond = (
            low_pass.interpolated(residuals, self.samples),
            self._beyond @ rates[last],
        )
        gradient[last] += self._beyond.T @ beyond * precision
        squares = low_pass.step * squares - np.square(beyond, dtype=float).sum(axis=0)
        return self._constant - 0.5 * squares @ self.ear.noise_sd**-2, gradient
