"""Wightman's (1973) pattern transformation, by the four steps of section 2.4.1.1."""

from typing import Annotated

import numpy as np
from scipy.interpolate import PchipInterpolator

from ...models.arrays import Array
from ...models.fields import number
from .lags import at_periods
from .nerve import Nerve
from .rival import Rival

_STEP_HZ = 5.0
_LAG_RATE_HZ = 96000


class Wightman(Rival):
    """The Fourier transform of the mean firing rates, read as an autocorrelation.

        R(τ) = ∫ a(f)·cos(2πfτ) df

    where a is a cubic Hermite interpolation between the channels. It fades out over the top quarter
    of their range, since a sheer end would ripple across every peak.
    """

    nerve: Nerve = Nerve()
    min_lag_s: Annotated[float, number(0, 0.05)] = 0.001

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        centre_hz, rates = self.nerve.centre_hz, self.nerve.respond(waveform).mean(axis=0)
        frequency_hz = np.arange(0, centre_hz[-1], _STEP_HZ)
        profile = PchipInterpolator(centre_hz, rates)(np.maximum(frequency_hz, centre_hz[0]))
        profile *= np.sin(np.pi / 2 * np.minimum(4 * (1 - frequency_hz / centre_hz[-1]), 1)) ** 2
        size = round(_LAG_RATE_HZ / _STEP_HZ)
        transform = np.fft.irfft(profile, size)[: size // 2]
        return at_periods(transform, _LAG_RATE_HZ, f0_hz, self.min_lag_s)
