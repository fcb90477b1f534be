"""A start for the waveform above the limit of phase locking, where the nerve keeps only envelopes.

Finding it there is phase retrieval, in which gradients stall hundreds of nats short. Relaxed
averaged alternating reflections (Luke, 2005) get most of the way, on the channels' decimated
analytic signals: they reflect in turn about "has these envelopes" and "comes from one waveform".
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from ...models.arrays import Array, kernel
from ...models.covariances.partials import Harmonics
from ...models.ears.periphery import Periphery
from .likelihood import Likelihood, Mode, ascend

_REFLECTIONS, _PERIOD_REFLECTIONS, _RANDOM_STARTS = 800, 200, 7
"""A whole window converges slowly from one start; a single period quickly, but from only some."""
_RELAXATION = (0.88, 0.78)
"""From the first reflection to the last: high leaves poor basins, and lower settles."""
_MARCH, _MARCHING_RELAXATION = 0.7, 0.8
"""From no start, channels join from the cut-off upwards over this share of the reflections. Each takes
its phase from those below, so the phases do not drift in time as they do if all begin together."""
_PERIODIC_STEPS = 30
"""Of L-BFGS on the harmonics and f0, which starts near their mode."""
_LOST_FROM, _SCRAMBLED_BAND = 1.15, 0.5
"""In cut-offs: where the nerve stops giving the phase, and the width of a band that turns as one."""
_GUARD = 8
"""Decimated samples at either end of the window whose envelope is too blurred to trust."""


class Unlocked:
    """The channels of one response that keep only envelopes, and the starts that those suggest."""

    def __init__(self, likelihood: Likelihood, ear: Periphery) -> None:
        self.likelihood, self.ear, self.samples = likelihood, ear, likelihood.samples
        self.cutoff_hz, self.rate_hz = ear.low_pass.cutoff_hz, ear.low_pass.rate_hz

    def share(self, waveform: Array, cutoffs: float) -> float:
        """How much of a waveform's power lies above so many times the cut-off."""
        power = np.abs(fft.rfft(waveform)) ** 2
        above = fft.rfftfreq(self.samples, 1 / self.rate_hz) > cutoffs * self.cutoff_hz
        return float(power[above].sum() / (power.sum() + 1e-300))

    def channels(self, cutoffs: float) -> Array:
        """The responses of the channels above so many times the cut-off."""
        return self.likelihood.response[
            :, np.array(self.ear.gammatone.centre_hz) > cutoffs * self.cutoff_hz
        ]

    def scrambled(self, waveform: Array, rng: np.random.Generator) -> Array:
        """The waveform with its phase turned at random, in each band above the cut-off."""
        size = 2 * self.samples
        cutoffs = fft.rfftfreq(size, 1 / self.rate_hz) / self.cutoff_hz
        bands = np.maximum(np.ceil((cutoffs - _LOST_FROM) / _SCRAMBLED_BAND), 0).astype(int)
        turns = np.exp(2j * np.pi * np.append(0, rng.random(bands[-1])))
        return fft.irfft(fft.rfft(waveform, size) * turns[bands])[: self.samples]

    def phases(self, waveform: Array, afresh: bool = False) -> Array:
        """Keep `waveform` where the nerve is phase-locked, and fit the rest to the envelopes.

        The rest starts as it is, or if `afresh`, from nothing.
        """
        return _retrieve_phases(self.ear, self.likelihood.response, waveform, afresh)

    def periodic(self, waveform: Array, basis: Harmonics) -> tuple[Mode, float]:
        """The same for an exactly periodic waveform, with the factor by which f0 moved."""
        start = _retrieve_period(self.ear, self.likelihood.response, waveform, basis)
        return self._climb_periodic(basis, start)

    def _climb_periodic(self, basis: Harmonics, start: Array) -> tuple[Mode, float]:
        """The likeliest exactly periodic waveform near `start`, and the factor by which f0 moved.

        Above the limit of phase locking, this ties the unknown phases of all periods together.
        """
        ranks, time = np.arange(1, basis.count + 1), np.arange(self.samples) - self.samples / 2
        error = self.likelihood.error_spectrum(start, ranks * basis.step / (2 * np.pi))
        scale = np.sqrt(2 / self.samples / (1 / error + 0.1))
        first = 2 / self.samples * basis.transposed(start).view(complex) / scale
        step_scale = 3 / (np.linalg.norm(ranks * first) * time.std() + 1e-9)

        def unpack(point: Array) -> tuple[Harmonics, Array, Array]:
            """The step moves about the window's middle, where the phases stay as they are."""
            shift = step_scale * point[-1]
            turn = scale * np.exp(0.5j * self.samples * ranks * shift)
            moved = Harmonics.of(self.samples, basis.step + shift, basis.count)
            return moved, turn, turn * np.ascontiguousarray(point[:-1]).view(complex)

        def log_likelihood(point: Array) -> tuple[float, Array]:
            moved, turn, weights = unpack(point)
            value, gradient = self.likelihood.sketch(moved.times(weights.view(float)))
            by_weight = (turn.conj() * moved.transposed(gradient).view(complex)).view(float)
            by_step = (gradient * time) @ moved.times((-1j * ranks * weights).view(float))
            return value, np.append(by_weight, step_scale * by_step)

        point, height, _ = ascend(
            log_likelihood, np.append(first.view(float), 0), _PERIODIC_STEPS, tolerance=1.0
        )
        moved, _, weights = unpack(point)
        return Mode(moved.times(weights.view(float)), height), moved.step / basis.step


def _retrieve_phases(ear: Periphery, response: Array, waveform: Array, afresh: bool) -> Array:
    rate_hz, samples = ear.low_pass.rate_hz, waveform.size
    size = fft.next_fast_len(samples + int(48 * rate_hz / ear.low_pass.cutoff_hz), real=True)
    loop = _Loop(ear, fft.rfftfreq(size, 1 / rate_hz))
    envelopes = loop.envelopes(fft.rfft(response[:, loop.channels].T, size, norm="forward"))
    # Negative stands for unknown. The end of the loop is the silence before the sound.
    heard = samples - ear.low_pass.taps.size / 2 - _GUARD
    envelopes[:, np.arange(loop.width) * size / loop.width > heard] = -1
    envelopes[:, -_GUARD:] = 0
    start = fft.rfft(waveform, size, norm="forward")
    spectrum, _ = loop.solve(envelopes, start, _REFLECTIONS, afresh)
    return loop.best_turn(
        spectrum, lambda s: fft.irfft(s, size, norm="forward")[:samples], response
    )


def _retrieve_period(ear: Periphery, response: Array, waveform: Array, basis: Harmonics) -> Array:
    """One period is small enough for several starts."""
    ranks, window = np.arange(basis.count + 1), np.hanning(basis.samples)
    loop = _Loop(ear, ranks * basis.step * ear.low_pass.rate_hz / (2 * np.pi))

    def series(signal: Array) -> Array:
        weighted = window * signal / window.sum()
        return np.append(weighted.sum(), basis.transposed(weighted).view(complex).conj())

    envelopes = loop.envelopes(np.array([series(rates) for rates in response.T[loop.channels]]))
    rng, first = np.random.default_rng(0), series(waveform)
    noises = (
        rng.standard_normal((_RANDOM_STARTS, 2 * first.size)).view(complex) * np.abs(first).mean()
    )
    starts = [first, *np.where(loop.unknown, noises, first)]
    best, _ = min(
        (loop.solve(envelopes, start, _PERIOD_REFLECTIONS) for start in starts),
        key=lambda fit: fit[1],
    )
    return loop.best_turn(best, lambda s: basis.times(2 * s[1:].conj().view(float)), response)


class _Loop:
    """The channels above the cut-off, for a waveform that is a Fourier series at these frequencies.

    Each channel keeps a band of `width` terms around its centre.
    """

    def __init__(self, ear: Periphery, frequency_hz: Array) -> None:
        self.ear, self.frequency_hz, cutoff_hz = ear, frequency_hz, ear.low_pass.cutoff_hz
        self.channels = slice(int(np.searchsorted(ear.gammatone.centre_hz, cutoff_hz)), None)
        self.bank, count = ear.gammatone.part(self.channels), frequency_hz.size
        self.width = min(fft.next_fast_len(int(1.7 * cutoff_hz / frequency_hz[1]) + 2), count)
        centres = np.rint(np.array(self.bank.centre_hz) / frequency_hz[1]).astype(int)
        self.firsts = np.clip(centres - self.width // 2, 0, count - self.width)
        self.bins = self.firsts[:, None] + np.arange(self.width)
        transfer = np.take_along_axis(self.bank.transfer(frequency_hz).T, self.bins, axis=1)
        power = np.bincount(self.bins.ravel(), np.abs(transfer.ravel()) ** 2, count)
        self.unknown = frequency_hz > _LOST_FROM * cutoff_hz
        inverse = transfer.conj() * (self.unknown / (power + 1e-3))[self.bins]
        self.matrices = inverse.astype(np.complex64), transfer.astype(np.complex64), self.firsts

    def envelopes(self, rates: Array) -> Array:
        """(channel, width): the analytic signals' magnitudes, from the responses' Fourier series."""
        low_pass = self.ear.low_pass
        delay_s = (low_pass.taps.size - 1) / 2 / low_pass.rate_hz
        reach_hz = np.minimum(1.8 * np.array(self.bank.bandwidth_hz), 0.8 * low_pass.cutoff_hz)
        smoothing = 1 / (1 + (self.frequency_hz / reach_hz[:, None]) ** 8)
        undelayed = rates * smoothing * np.exp(2j * np.pi * self.frequency_hz * delay_s)
        amplitudes = _amplitudes(self.ear, fft.irfft(undelayed, self.width, norm="forward"))
        return (amplitudes / 2).astype(np.float32)

    def solve(
        self, envelopes: Array, start: Array, steps: int, afresh: bool = False
    ) -> tuple[Array, float]:
        """A Fourier series, and how badly it fits the envelopes."""
        known = np.where(self.unknown, 0, start).astype(np.complex64)
        start = known if afresh else start.astype(np.complex64)
        signals = fft.ifft(self.matrices[1] * start[self.bins], norm="forward")
        fitted, consistent = signals.copy(), signals.copy()
        first = _MARCHING_RELAXATION if afresh else _RELAXATION[0]
        for step, relaxation in enumerate(np.linspace(first, _RELAXATION[1], steps, dtype="f4")):
            joined = 2 + int(len(envelopes) * step / (_MARCH * steps)) if afresh else len(envelopes)
            reflected = _reflect(signals, fitted, consistent, envelopes, joined, relaxation)
            spectra = fft.fft(reflected, norm="forward", overwrite_x=True)
            _project(spectra, known, *self.matrices)
            consistent = fft.ifft(spectra, norm="forward", overwrite_x=True)
        spectra = fft.fft(fitted, norm="forward")
        series = _project(spectra, known, *self.matrices)
        return series, float(np.sum(np.abs(fft.ifft(spectra, norm="forward") - fitted) ** 2))

    def best_turn(
        self, series: Array, synthesise: Callable[[Array], Array], response: Array
    ) -> Array:
        """Envelopes leave the carriers' common phase free, but splatter and noise below them do not."""
        turns = np.where(self.unknown, np.exp(2j * np.pi * np.arange(12) / 12)[:, None], 1)
        single = response.astype(np.float32)
        return max(
            map(synthesise, series * turns),
            key=lambda waveform: self.ear.log_likelihood(waveform, single)[0],
        )


def _amplitudes(ear: Periphery, rates: Array) -> Array:
    """The amplitudes of the sinusoids whose rectified means are these rates."""
    amplitudes = np.append(0, np.geomspace(1e-3, 1e4, 400))
    cycle = np.cos(np.pi * (np.arange(32) + 0.5) / 32)
    means = ear.rectifier(np.outer(amplitudes, cycle))[0].mean(axis=1)
    return np.interp(rates, np.maximum.accumulate(means), amplitudes)


@kernel
def _reflect(
    signals: Array,
    fitted: Array,
    consistent: Array,
    envelopes: Array,
    joined: int,
    relaxation: float,
) -> Array:
    """Finish the last step, then give the `joined` their envelopes, and reflect about the result."""
    reflected, rest = np.empty_like(signals), np.float32(1) - relaxation - relaxation
    for c in range(len(signals)):
        for t in range(signals.shape[1]):
            z = relaxation * (signals[c, t] + consistent[c, t]) + rest * fitted[c, t]
            size = np.sqrt(z.real * z.real + z.imag * z.imag) + np.float32(1e-12)
            is_known = c < joined and envelopes[c, t] >= 0
            near = z * (envelopes[c, t] / size if is_known else np.float32(1))
            signals[c, t], fitted[c, t], reflected[c, t] = z, near, near + near - z
    return reflected


@kernel
def _project(spectra: Array, known: Array, inverse: Array, transfer: Array, firsts: Array) -> Array:
    """The one spectrum that best explains the channels', which are then replaced by its own."""
    whole, width = known.copy(), spectra.shape[1]
    for c in range(firsts.size):
        band = whole[firsts[c] : firsts[c] + width]
        for k in range(width):
            band[k] += inverse[c, k] * spectra[c, k]
    for c in range(firsts.size):
        band = whole[firsts[c] : firsts[c] + width]
        for k in range(width):
            spectra[c, k] = transfer[c, k] * band[k]
    return whole
