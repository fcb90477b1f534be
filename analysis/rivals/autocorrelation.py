"""Summary autocorrelation, and its running, weighted and low-pass forms (2.9-2.13)."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import fft
from scipy.special import exprel

from ...models.arrays import Array
from ...models.fields import Positive, Section, number
from .lags import at_periods
from .nerve import NERVE_RATE_HZ, MeddisNerve, Nerve
from .rival import Rival

TimeConstant = Annotated[float, number(0.0005, 1000)]


class LagWeights(Section):
    """Weights that keep high channels from long lags (2.12).

    A channel has the weight (CF/1500 Hz)^`exponent` up to a lag of `cycles`/CF. Over the next
    `fade_cycles`/CF that gives way to a line that all channels share, which is `tail` at lag 0 and
    zero at `longest_s`.
    """

    exponent: Annotated[float, number(0, 4)] = 2.0
    cycles: Positive = 10.8
    fade_cycles: Positive = 2.0
    tail: Annotated[float, number(0, 1)] = 0.13
    longest_s: Positive = 0.033

    def at(self, centre_hz: Array, lag_s: Array) -> Array:
        """The weight of each (channel, lag)."""
        faded = np.clip((np.outer(centre_hz, lag_s) - self.cycles) / self.fade_cycles, 0, 1)
        height = (centre_hz[:, None] / 1500) ** self.exponent
        return height + faded * (self.tail * np.maximum(1 - lag_s / self.longest_s, 0) - height)


class SummaryAutocorrelation(Rival):
    """The channels' autocorrelations at the sound's end T, summed.

        s(τ) = Σ_i w_i(τ) Σ_t v_i(T - t)·a_i(t)·a_i(t - τ)

    Attributes
    ----------
    window_s
        The time constant λ of the running window v(u) = exp(-u/λ)/λ. None is the whole sound.
    window_cycles
        Lengthens a channel's time constant to this many periods of its CF, if that is longer.
    smoothing_s
        The time constant of a second leaky integration, of the summary over time (2.13). The two
        integrations in a row are one window, the convolution of their exponentials.
    remove_mean
        Whether each channel's mean rate is taken away first.
    """

    nerve: Nerve | MeddisNerve = Field(default=Nerve(), discriminator="kind")
    window_s: TimeConstant | None = None
    window_cycles: Annotated[float, number(0, 1000)] = 0.0
    smoothing_s: TimeConstant | None = None
    remove_mean: bool = True
    weights: LagWeights | None = None

    @model_validator(mode="after")
    def _has_a_window(self) -> Self:
        if self.window_s is None and (self.window_cycles or self.smoothing_s):
            raise ValueError("window_cycles and smoothing_s need a running window: set window_s")
        return self

    def summary(self, rates: Array) -> Array:
        """s at every lag from 0, for the nerve's (time, channel) rates."""
        samples, time_s = len(rates), np.arange(len(rates)) / NERVE_RATE_HZ
        channels = (rates - self.remove_mean * rates.mean(axis=0)).T
        size = fft.next_fast_len(2 * samples, real=True)
        spectra = fft.rfft(channels, size)
        window = self._window(time_s[::-1])
        cross = (spectra if window is None else fft.rfft(channels * window, size)) * spectra.conj()
        if self.weights is None:
            return fft.irfft(cross.sum(axis=0), size)[:samples]
        weights = self.weights.at(self.nerve.centre_hz, time_s)
        return np.einsum("cl,cl->l", weights, fft.irfft(cross, size)[:, :samples])

    def _window(self, age_s: Array) -> Array | None:
        """v for each (channel, age), or None if it is flat."""
        if self.window_s is None:
            return None
        first = np.full((1, 1), 1 / self.window_s)
        if self.window_cycles:
            first = np.minimum(first, self.nerve.centre_hz[:, None] / self.window_cycles)
        if self.smoothing_s is None:
            return first * np.exp(-first * age_s)
        second = 1 / self.smoothing_s
        slower, gap = np.minimum(first, second), np.abs(first - second)
        return first * second * age_s * np.exp(-slower * age_s) * exprel(-gap * age_s)

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        return at_periods(self.summary(self.nerve.respond(waveform)), NERVE_RATE_HZ, f0_hz)
