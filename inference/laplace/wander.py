"""The spectral evidence for a wandering source: Whittle's likelihood, and the pulses in each octave.

Frequencies are in half bins. Bins are taken to be independent, which a taper on the window makes nearly
so. Pulses are a swing in the precision of each octave's envelope, and a glide is undone by resampling.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from ...models.arrays import Array, filler, inline, quick_log
from ...models.lanes import load, total, zeros
from ...models.part import Window
from ...models.sources.spectra import Wander, glided
from .gaussian import Marginal, spectrum_axis
from .periodogram import comb, cubic_at, unexplained
from .wander_spectra import RUN, Expected, axis_of, spans_of, tukey

_LOWEST_OCTAVE_HZ = 250.0
"""Below this, no period has harmonics enough to pulse."""
_OVERSAMPLING = 4
"""Of the envelopes' spectra beyond half bins, and of a waveform that is resampled."""
_BURST_RATES_HZ, _BURSTY = (20.0, 250.0), 2.0
"""Over these rates the lower quartile of the swings is 0.3 of chance for noise, mostly below `_BURSTY`
for creak, and ten times that for a click."""
_BURST_RATES = 40
"""In half bins: a short window needs higher rates too, for a quartile to mean anything."""


def masking(marginal: Marginal) -> Array:
    """The spectrum of the background and the ear's error together, at every half bin."""
    cycles = fft.rfftfreq(2 * (samples := marginal.mode.size))
    error = np.interp(cycles, spectrum_axis(samples), marginal.observation.error)
    return marginal.noise.spectrum(cycles) + error


@dataclass(frozen=True, eq=False)
class _Octaves:
    """Overlapping bands of a window's half bins.

    Attributes
    ----------
    nearest
        The octave of each half bin.
    filters, passed
        The bands, and how much of a modulation each keeps, by its rate.
    centring
        What moves a spectrum of modulations to the window's middle.
    """

    nearest: Array
    filters: Array
    passed: Array
    centring: Array


@lru_cache(maxsize=16)
def _octaves(window: Window) -> _Octaves:
    samples, count = window.samples, max(int(np.log2(window.rate_hz / 2 / _LOWEST_OCTAVE_HZ)), 1)
    hz = np.arange(samples) * window.rate_hz / (2 * samples)
    place = np.clip(np.log2(np.maximum(hz / _LOWEST_OCTAVE_HZ, 1)), 0, count - 1)
    filters = np.sqrt(np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 0))
    overlaps = fft.irfft(np.abs(fft.rfft(filters, 2 * samples)) ** 2)[:, :samples]
    passed = (overlaps / (overlaps[:, :1] + 1e-300)).astype(np.float32)
    centring = np.exp(0.5j * np.pi * (samples - 1) * fft.rfftfreq(_OVERSAMPLING * samples))
    return _Octaves(np.rint(place), filters, passed, centring)


def _whitened(marginal: Marginal, window: Window) -> tuple[Array, ...]:
    """The `masking`, the spectrum over that, its `Heard.modulations`, and their `_burstiness`."""
    if _whitened not in marginal.kept:
        samples, octaves = window.samples, _octaves(window)
        noise, taper = masking(marginal), tukey(samples)
        white = fft.irfft(fft.rfft(marginal.gradient, 2 * samples) * np.sqrt(noise))[:samples]
        spectrum = fft.rfft(taper * white, 2 * samples)
        analytic = fft.ifft(octaves.filters * spectrum[:samples])
        envelopes = np.abs(analytic[:, : (samples + 1) // 2]) ** 2
        envelopes /= envelopes.sum(axis=1, keepdims=True) + 1e-300
        envelopes -= taper[::2] ** 2 / np.sum(taper[::2] ** 2)
        modulations = fft.rfft(envelopes, _OVERSAMPLING * samples) * octaves.centring
        modulations /= (burstiness := _burstiness(modulations, octaves, window))[:, None]
        marginal.kept[_whitened] = noise, spectrum, modulations, burstiness
    return marginal.kept[_whitened]


@dataclass(frozen=True, eq=False)
class Heard:
    """A response, whitened by a background.

    Attributes
    ----------
    counts, precisions
        Each point's worth in bins, and the precision there of the background and the ear together.
    powers
        (glide, point): the periodogram, first with no glide. By chance it is the `counts`.
    by_octave, octave_spans
        (first of the `powers` or the `counts`, octave, point): zero outside the octave's runs of points.
    modulations
        (octave, rate): the spectrum of each squared envelope, over its mean, from the window's middle.
    """

    window: Window
    counts: Array
    precisions: Array
    powers: Array
    by_octave: Array
    octave_spans: Array
    modulations: Array

    @classmethod
    def of(cls, marginal: Marginal, like: Wander) -> Heard:
        """For any source with this one's width and glides. It is kept with the marginal."""
        key = like.width, like.glides
        if key not in marginal.kept:
            marginal.kept[key] = cls._made(marginal, like.window, *key)
        return marginal.kept[key]

    @classmethod
    def _made(
        cls, marginal: Marginal, window: Window, width: float, glides: tuple[float, ...]
    ) -> Heard:
        samples, axis, octaves = window.samples, axis_of(window, width), _octaves(window)
        noise, spectrum, modulations, burstiness = _whitened(marginal, window)
        spectra = [spectrum]
        if glides:
            fine = fft.irfft(spectrum, 2 * _OVERSAMPLING * samples).astype(np.float32)
            spectra += [fft.rfft(comb(fine, _steadied(window, g))[0], 2 * samples) for g in glides]
        powers = np.add.reduceat(np.abs(spectra)[:, :samples] ** 2, axis.firsts, axis=1)
        powers *= unexplained(marginal) / 2 / (powers.sum(axis=1, keepdims=True) + 1e-300)
        precisions = np.add.reduceat(1 / noise[:samples], axis.firsts) / (2 * axis.counts)
        holds = octaves.nearest[axis.firsts] == np.arange(burstiness.size)[:, None]
        smooth = (powers @ holds.T) / (holds @ axis.counts + 1e-30) @ holds * axis.counts
        powers = smooth + (powers - smooth) / (burstiness @ holds)
        rows = axis.counts, precisions, powers, np.array([holds * powers[0], holds * axis.counts])
        more = -axis.counts.size % RUN
        padded = (np.pad(a.astype(np.float32), [(0, 0)] * (a.ndim - 1) + [(0, more)]) for a in rows)
        counts, precisions, powers, by_octave = padded
        spans = spans_of(by_octave[1].reshape(len(holds), -1, RUN).any(axis=2))
        return cls(window, counts, precisions, powers, by_octave, spans, modulations)

    def gains(self, expected: Expected, powers: Array) -> Array:
        """(shape, power, timbre, period)."""
        (periods, _, timbres, points), pulses = expected.spectra.shape, expected.pulses
        levels = (self.window.samples * powers).astype(np.float32)
        steady, sums = (
            np.empty((*first, levels.size, timbres, periods), np.float32)
            for first in (self.powers.shape[:1], self.by_octave.shape[:2])
        )
        peaks = np.hypot(pulses[:, 0], pulses[:, 1]).sum(axis=2).max(axis=1)
        heard = self.counts, self.precisions, self.powers, self.by_octave, self.octave_spans
        scratch = np.zeros((4, points), np.float32)
        _weigh(expected.spectra, expected.spans, levels, peaks, *heard, scratch, steady, sums)
        if not pulses.size:
            return steady
        # Each order of the pulses meets the envelopes' swing at its own rate.
        rates = 2 * self.window.samples * np.outer(expected.cycles, range(1, pulses.shape[3] + 1))
        inside = _OVERSAMPLING * rates < self.modulations.shape[1] - 2
        first = np.maximum(_OVERSAMPLING * rates * inside, 1).astype(int)
        a, b, c, d = (self.modulations[:, first + step] for step in range(-1, 3))
        swings = inside * cubic_at(a, b, c, d, _OVERSAMPLING * rates * inside - first)
        kept = inside * _octaves(self.window).passed[:, (rates * inside).astype(int)]
        seen = np.dstack([swings.real, -swings.imag]).astype(np.float32).swapaxes(0, 1)
        weights = [
            seen @ pulses.swapaxes(2, 3).reshape(periods, seen.shape[2], -1),
            kept.swapaxes(0, 1) @ np.sum(pulses**2, axis=1).swapaxes(1, 2) / -4,
        ]
        by_period = sums.reshape(-1, levels.size * timbres, periods).T.copy()
        pulsed = (by_period @ np.hstack(weights)).T.reshape(-1, *steady.shape[1:]) + steady[0]
        return np.ascontiguousarray(np.concatenate([pulsed, steady[1:]]))


def _burstiness(modulations: Array, octaves: _Octaves, window: Window) -> Array:
    """By how much each octave's envelope swings beyond chance at nearly every rate, as a click's does.

    Its samples are then so many times fewer independent events, so neither its swings nor the ripples of
    its spectrum say as much. Without this, any knock would be a pulse of some period.
    """
    low, high = np.multiply(_BURST_RATES_HZ, 2 * window.samples / window.rate_hz)
    rates = np.arange(int(low), min(max(int(high), _BURST_RATES), window.samples // 2) + 1)
    chance = 2 * octaves.passed[:, rates] / np.sum(octaves.filters**2, axis=1, keepdims=True)
    excess = np.abs(modulations[:, _OVERSAMPLING * rates]) ** 2 / np.maximum(chance, 1e-6)
    return np.maximum(np.quantile(excess, 0.25, axis=1) / _BURSTY, 1)


@lru_cache(maxsize=64)
def _steadied(window: Window, octaves_per_s: float) -> Array:
    """The places in an oversampled glide that make it steady."""
    places = glided(window, octaves_per_s)
    return np.interp(np.arange(*places[[0, -1]]), places, _OVERSAMPLING * np.arange(window.samples))


@filler
def _weigh(
    spectra: Array,
    spans: Array,
    levels: Array,
    peaks: Array,
    counts: Array,
    precisions: Array,
    powers: Array,
    by_octave: Array,
    octave_spans: Array,
    scratch: Array,
    steady: Array,
    sums: Array,
) -> None:
    """Fill in Whittle's gain by glide, and each octave's weight for a swing and for its square.

    The precision swings by less than the noise's share of the variance, so that it stays positive.
    """
    one, has_noise = np.float32(1), spectra.shape[1] > 1
    for i in range(len(spectra)):
        for timbre in range(spectra.shape[2]):
            first, last, peak = spans[i, timbre, 0], spans[i, timbre, 1], peaks[i]
            bands, worth, known = (
                spectra[i, 0, timbre, first:last],
                counts[first:],
                precisions[first:],
            )
            noises = spectra[i, 1, timbre, first:] if has_noise else scratch[3]
            explained, seen, expected = scratch[0], scratch[1], scratch[2]
            for row, level in enumerate(levels):
                cost = np.float32(0)
                for j in range(bands.size):
                    noise = level * known[j] * noises[j]
                    ratio = noise + level * known[j] * bands[j]
                    inverse, swing = one / (one + ratio), noise / (one + ratio + peak * noise)
                    explained[j], seen[j], expected[j] = (
                        ratio * inverse,
                        swing * inverse,
                        swing * swing,
                    )
                    cost += worth[j] * quick_log(one + ratio)
                for g in range(len(powers)):
                    steady[g, row, timbre, i] = (
                        _dot(explained, first, powers, g, first, last) - cost
                    )
                for o in range(by_octave.shape[1] * has_noise):
                    low, high = max(first, octave_spans[o, 0]), min(last, octave_spans[o, 1])
                    sums[0, o, row, timbre, i] = _dot(seen, first, by_octave[0], o, low, high)
                    sums[1, o, row, timbre, i] = _dot(expected, first, by_octave[1], o, low, high)


@inline
def _dot(part: Array, first: int, rows: Array, row: int, low: int, high: int) -> float:
    """Over some runs of points, of which `part` holds those from the `first` on."""
    sums = zeros(part, 4)
    for j in range(low, high, RUN):
        sums = sums + load(part, j - first, RUN) * load(rows, (row, j), RUN)
    return total(sums)
