"""The ear's two linear filters, each with its adjoint.

Arrays are (time, channel), so that the kernels vectorise across channels. The work is done in the
precision of the input.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import fft

from ..arrays import Array, kernel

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
        return _spread(np.ascontiguousarray(waveform), self.coefficients.astype(waveform.dtype))

    def adjoint(self, channels: Array) -> Array:
        """The transpose of `forward`: the same recursion backwards, summed over channels."""
        return _gather(np.ascontiguousarray(channels), self.coefficients.astype(channels.dtype))


@kernel
def advance(state: Array, coefficients: Array, drive: Array, out: Array) -> None:
    """Take every channel's cascade one sample on.

    `state` is (8, channel): the real and imaginary parts of the four stages in turn.
    """
    for c in range(drive.size):
        a, b = coefficients[0, c], coefficients[1, c]
        r1 = a * state[0, c] - b * state[1, c] + drive[c]
        i1 = a * state[1, c] + b * state[0, c]
        r2 = a * state[2, c] - b * state[3, c] + r1
        i2 = a * state[3, c] + b * state[2, c] + i1
        r3 = a * state[4, c] - b * state[5, c] + r2
        i3 = a * state[5, c] + b * state[4, c] + i2
        r4 = a * state[6, c] - b * state[7, c] + r3
        i4 = a * state[7, c] + b * state[6, c] + i3
        state[0, c], state[1, c], state[2, c], state[3, c] = r1, i1, r2, i2
        state[4, c], state[5, c], state[6, c], state[7, c] = r3, i3, r4, i4
        # n³pⁿ is this sum of the impulse responses of one to four one-pole filters in a row.
        mixed = np.float32(6) * r4 - np.float32(12) * r3 + np.float32(7) * r2 - r1
        out[c] = coefficients[2, c] * mixed


@kernel
def _spread(waveform: Array, coefficients: Array) -> Array:
    channels = coefficients.shape[1]
    out = np.empty((waveform.size, channels), waveform.dtype)
    state = np.zeros((8, channels), waveform.dtype)
    drive = np.empty(channels, waveform.dtype)
    for t in range(waveform.size):
        # The offset keeps the state out of the slow subnormal numbers during silence.
        drive[:] = waveform[t] + np.float32(1e-25)
        advance(state, coefficients, drive, out[t])
    return out


@kernel
def _gather(channels: Array, coefficients: Array) -> Array:
    out = np.empty(len(channels), channels.dtype)
    state = np.zeros((8, channels.shape[1]), channels.dtype)
    row = np.empty(channels.shape[1], channels.dtype)
    for t in range(len(channels) - 1, -1, -1):
        advance(state, coefficients, channels[t], row)
        total = np.float32(0)
        for c in range(row.size):
            total += row[c]
        out[t] = total
    return out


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

    @cached_property
    def _block(self) -> Array:
        """Sixteen rows of the convolution matrix, so that filtering is a run of matrix products."""
        return np.array([np.pad(self.taps[::-1], (row, 15 - row)) for row in range(16)])

    def forward(self, channels: Array) -> Array:
        """Filter each column, and keep as many samples as there were."""
        return self._filtered(channels, self.taps.size - 1)

    def adjoint(self, channels: Array) -> Array:
        """The transpose of `forward`: the taps are symmetric, so only the alignment differs."""
        return self._filtered(channels, 0)

    def _filtered(self, channels: Array, delay: int) -> Array:
        if self.taps.size < _LONG:
            return _slide(np.ascontiguousarray(channels), self._block.astype(channels.dtype), delay)
        size = fft.next_fast_len(len(channels) + self.taps.size, real=True)
        spectra = fft.rfft(channels.T, size) * fft.rfft(self.taps.astype(channels.dtype), size)
        first = self.taps.size - 1 - delay
        return fft.irfft(spectra, size)[:, first : first + len(channels)].T.copy()


@kernel
def _slide(channels: Array, block: Array, delay: int) -> Array:
    rows, span = block.shape
    samples = len(channels)
    out = np.empty((samples + rows, channels.shape[1]), channels.dtype)
    for start in range(0, samples, rows):
        first = start - delay
        low, high = max(first, 0), min(first + span, samples)
        inside = np.ascontiguousarray(block[:, low - first : high - first])
        np.dot(inside, channels[low:high], out[start : start + rows])
    return out[:samples]
