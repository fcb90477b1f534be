"""The ear's two linear filters, each with its adjoint.

Arrays are (time, channel), so that the kernels vectorise across channels. The work is done in the
precision of the input.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import fft

from ..arrays import Array, filler, inline
from ..lanes import BYTES, item, load, store, zeros

STAGES = (-1.0, 7.0, -12.0, 6.0)
"""n³pⁿ is this sum of the impulse responses of one to four one-pole filters in a row."""
GROUP, _STRETCH, _RUN = 8, 64, 16
"""The channels whose state fits the registers, the samples that fit the cache, and the channels of
which four rows of sums fit the registers."""

_LONG = 600
"""From so many taps, a filter is quicker by FFT."""


def erb_hz(frequency_hz: Array) -> Array:
    """Equivalent rectangular bandwidth of the auditory filter (3.21)."""
    return 24.7 * (1 + 0.00437 * frequency_hz)


def erb_spaced_hz(low_hz: float, high_hz: float, count: int) -> Array:
    """Frequencies an equal number of bandwidths apart, both ends included."""
    return (np.geomspace(1 + 0.00437 * low_hz, 1 + 0.00437 * high_hz, count) - 1) / 0.00437


def threshold_db(frequency_hz: Array) -> Array:
    """The threshold of hearing in quiet, by the formula of Terhardt, Stoll and Seewann (1982)."""
    khz = frequency_hz / 1000
    return 3.64 * khz**-0.8 - 6.5 * np.exp(-0.6 * (khz - 3.3) ** 2) + 0.001 * khz**4


@dataclass(frozen=True)
class Gammatone:
    """A bank of fourth-order gammatone filters (3.20), each with a given gain at its centre."""

    centre_hz: tuple[float, ...]
    bandwidth_hz: tuple[float, ...]
    peak_gain: tuple[float, ...]
    rate_hz: float
    ndims: ClassVar[tuple[int, int]] = (1, 2)

    @cached_property
    def poles(self) -> Array:
        """p, so that channel i has the impulse response Re(gain·n³pⁿ)."""
        exponent = 1j * np.array(self.centre_hz) - np.array(self.bandwidth_hz)
        return np.exp(2 * np.pi * exponent / self.rate_hz)

    @cached_property
    def coefficients(self) -> Array:
        """Rows Re p, Im p and gain, as the kernels take them."""
        gain = self.peak_gain / np.abs(self._unscaled(np.array(self.centre_hz)))
        return np.array([self.poles.real, self.poles.imag, gain])

    def _unscaled(self, frequency_hz: Array) -> Array:
        delay = np.exp(-2j * np.pi * frequency_hz / self.rate_hz)
        w = np.array([self.poles * delay, self.poles.conj() * delay])
        return np.mean(w * (1 + 4 * w + w * w) / np.square(np.square(1 - w)), axis=0)

    def part(self, channels: slice) -> Gammatone:
        """Some of the channels."""
        kept = (self.centre_hz[channels], self.bandwidth_hz[channels], self.peak_gain[channels])
        return Gammatone(*kept, self.rate_hz)

    def transfer(self, frequency_hz: Array) -> Array:
        """Complex gain at each (frequency, channel)."""
        return self.coefficients[2] * self._unscaled(frequency_hz[:, None])

    def forward(self, waveform: Array) -> Array:
        """Filter (time,) into (time, channel)."""
        coefficients = whole_groups(self.coefficients, waveform.dtype)
        out = np.empty((waveform.size, coefficients.shape[1]), waveform.dtype)
        # The offset keeps the state out of the slow subnormal numbers during silence.
        _spread(waveform + 1e-25, coefficients, np.zeros((8, out.shape[1]), out.dtype), out)
        return np.ascontiguousarray(out[:, : self.poles.size])

    def adjoint(self, channels: Array) -> Array:
        """The transpose of `forward`: the same recursion backwards, summed over channels."""
        channels = whole_groups(channels, dtype := channels.dtype)
        state, sums = (
            np.zeros((8, channels.shape[1]), dtype),
            np.zeros((len(channels), GROUP), dtype),
        )
        _gather(channels, whole_groups(self.coefficients, dtype), state, sums)
        return sums @ np.ones(GROUP, dtype)


def whole_groups(values: Array, dtype: Any = float, group: int = GROUP) -> Array:
    """(row, channel), with silent channels added to fill the last group."""
    more = -values.shape[1] % group
    return np.ascontiguousarray(np.pad(values, ((0, 0), (0, more))) if more else values, dtype)


@inline
def stepped(state: Any, a: Any, b: Any, drive: Any) -> Any:
    """Cascades with the poles a + ib, one sample on.

    `state` has the real and imaginary parts of the four stages in turn.
    """
    r1, i1, r2, i2, r3, i3, r4, i4 = state
    r1, i1 = a * r1 - b * i1 + drive, a * i1 + b * r1
    r2, i2 = a * r2 - b * i2 + r1, a * i2 + b * r2 + i1
    r3, i3 = a * r3 - b * i3 + r2, a * i3 + b * r3 + i2
    r4, i4 = a * r4 - b * i4 + r3, a * i4 + b * r4 + i3
    return r1, i1, r2, i2, r3, i3, r4, i4


@inline
def output(state: Any) -> Any:
    """What a cascade gives, but for its gain."""
    return STAGES[3] * state[6] + STAGES[2] * state[4] + STAGES[1] * state[2] + STAGES[0] * state[0]


@inline
def loaded(states: Array, c: int, like: Any) -> Any:
    """The state of the channels from `c` on, out of (8, channel)."""
    return (
        load(states, (0, c), like),
        load(states, (1, c), like),
        load(states, (2, c), like),
        load(states, (3, c), like),
        load(states, (4, c), like),
        load(states, (5, c), like),
        load(states, (6, c), like),
        load(states, (7, c), like),
    )


@inline
def keep(states: Array, c: int, state: Any) -> None:
    """The reverse of `loaded`."""
    for i in range(8):
        store(states, (i, c), state[i])


@filler
def _spread(waveform: Array, coefficients: Array, states: Array, out: Array) -> None:
    like = zeros(states, 1)
    for first in range(0, waveform.size, _STRETCH):
        for c in range(0, out.shape[1], BYTES // out.itemsize):
            a, b = load(coefficients, (0, c), like), load(coefficients, (1, c), like)
            state = loaded(states, c, a)
            for t in range(first, min(first + _STRETCH, waveform.size)):
                state = stepped(state, a, b, item(waveform, t))
                store(out, (t, c), load(coefficients, (2, c), a) * output(state))
            keep(states, c, state)


@filler
def _gather(channels: Array, coefficients: Array, states: Array, sums: Array) -> None:
    like = zeros(states, 1)
    for last in range(len(channels) - 1, -1, -_STRETCH):
        for c in range(0, channels.shape[1], BYTES // sums.itemsize):
            a, b = load(coefficients, (0, c), like), load(coefficients, (1, c), like)
            state = loaded(states, c, a)
            for t in range(last, max(last - _STRETCH, -1), -1):
                state = stepped(state, a, b, load(channels, (t, c), a))
                given = load(coefficients, (2, c), a) * output(state)
                store(sums, (t, 0), load(sums, (t, 0), a) + given)
            keep(states, c, state)


@dataclass(frozen=True)
class LowPass:
    """The loss of phase locking: a causal Kaiser FIR filter, 80 dB down at 1.5 × the cut-off."""

    cutoff_hz: float
    rate_hz: float
    ndims: ClassVar[tuple[int, int]] = (2, 2)

    @cached_property
    def taps(self) -> Array:
        """The impulse response: a single tap if the cut-off is past the Nyquist frequency."""
        # Kaiser's formulas, as in scipy.signal, whose import would add a second to every command.
        cutoff = 2 * self.cutoff_hz / self.rate_hz
        if cutoff >= 1:
            return np.ones(1)
        count = int(np.ceil((80 - 7.95) / (2.285 * np.pi * cutoff) + 1)) | 1
        ideal = np.sinc(cutoff * (np.arange(count) - count // 2))
        taps = ideal * np.kaiser(count, 0.1102 * (80 - 8.7))
        return taps / taps.sum()

    @property
    def delay(self) -> int:
        """In samples: about 2.5 periods of the cut-off."""
        return self.taps.size // 2

    @property
    def step(self) -> int:
        """The most samples that can be passed over in its output, with nothing lost but the stop band."""
        return int(self.rate_hz / (3 * self.cutoff_hz))

    def decimated(self, channels: Array, rows: int) -> Array:
        """Every `step`th row of the whole convolution, for so many rows."""
        return _filtered(channels, [(self.taps, self.taps.size - 1)], rows, self.step)

    def interpolated(self, channels: Array, samples: int) -> Array:
        """The transpose of `decimated`: each of `step` phases has its own share of the taps."""
        step = self.step
        phases = [(self.taps[-phase % step :: step], -bool(phase)) for phase in range(step)]
        return _filtered(channels, phases, samples)

    def forward(self, channels: Array) -> Array:
        """Filter each column, and keep as many samples as there were."""
        return self._aligned(channels, self.taps.size - 1)

    def adjoint(self, channels: Array) -> Array:
        """The transpose of `forward`: the taps are symmetric, so only the alignment differs."""
        return self._aligned(channels, 0)

    def _aligned(self, channels: Array, delay: int) -> Array:
        if self.taps.size < _LONG:
            return _filtered(channels, [(self.taps, delay)], len(channels))
        size = fft.next_fast_len(len(channels) + self.taps.size, real=True)
        spectra = fft.rfft(channels.T, size) * fft.rfft(self.taps.astype(channels.dtype), size)
        first = self.taps.size - 1 - delay
        return fft.irfft(spectra, size)[:, first : first + len(channels)].T.copy()


def _filtered(channels: Array, phases: list[tuple[Array, int]], rows: int, step: int = 1) -> Array:
    """Row t of each phase in turn is Σₖ taps[k]·channels[step·t + k − delay], for its (taps, delay)."""
    wide, count = whole_groups(channels, channels.dtype, _RUN), len(phases)
    out = np.empty((-(-rows // (4 * count)) * 4, count, wide.shape[1]), wide.dtype)
    for phase, (taps, delay) in enumerate(phases):
        padded = np.zeros(taps.size + 6 * step, wide.dtype)
        padded[3 * step : -3 * step] = taps
        _slide(wide, padded, delay, step, phase, out)
    return np.ascontiguousarray(out.reshape(-1, wide.shape[1])[:rows, : channels.shape[1]])


@filler
def _slide(channels: Array, taps: Array, delay: int, step: int, phase: int, out: Array) -> None:
    """Four rows at a time, for which the taps have three steps of zeros at either end."""
    for t in range(0, len(out), 4):
        first = step * t - delay
        for i in range(0, channels.shape[1], 2 * BYTES // out.itemsize):
            a = b = c = d = zeros(out, 2)
            for k in range(max(-first, 0), min(taps.size - 3 * step, len(channels) - first)):
                row = load(channels, (first + k, i), a)
                a, b = a + item(taps, k + 3 * step) * row, b + item(taps, k + 2 * step) * row
                c, d = c + item(taps, k + step) * row, d + item(taps, k) * row
            for later, sums in enumerate((a, b, c, d)):
                store(out, (t + later, phase, i), sums)
