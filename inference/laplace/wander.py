"""The spectral evidence for a wandering source: Whittle's likelihood, and the pulses in each octave.

Frequencies are in half bins. Bins are taken to be independent, which a taper on the window makes nearly
so. Pulses are a swing in the precision of each octave's envelope, and a glide is undone by resampling.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy import fft

from ...models.arrays import Array, kernel
from ...models.part import Window
from ...models.sources.spectra import Wander, glided
from .gaussian import Marginal, spectrum_axis
from .periodogram import interpolate, unexplained

_TAPERED = 0.25
"""Of the window. It costs 0.4 dB, and a line's leakage is then 55 dB down at the end of its reach."""
_LOBE, _REACH = 5.0, 6.0
"""A band is followed to `_REACH` times its spread: the root sum of squares of its SD and `_LOBE`."""
_ROWS, _COLUMNS = 128, 512
"""Of the table of bands' shapes, which is then good to 0.1%."""
_POOL = 0.7
"""In a band's SDs: neighbouring frequencies this close are scored together."""
_LOWEST_OCTAVE_HZ = 250.0
"""Below this, no period has harmonics enough to pulse."""
_OVERSAMPLING = 4
"""Of the envelopes' spectra beyond half bins, and of a waveform that is resampled."""
_BURST_RATES_HZ, _BURSTY = (20.0, 250.0), 2.0
"""Over these rates the lower quartile of the swings is 0.3 of chance for noise, mostly below `_BURSTY`
for creak, and ten times that for a click."""
_BURST_RATES = 40
"""In half bins: a short window needs higher rates too, for a quartile to mean anything."""
_NOTHING = 1e-8
"""A partial with this share of the power is below any background."""


def masking(marginal: Marginal) -> Array:
    """The spectrum of the background and the ear's error together, at every half bin."""
    cycles = fft.rfftfreq(2 * (samples := marginal.mode.size))
    error = np.interp(cycles, spectrum_axis(samples), marginal.observation.error)
    return marginal.noise.spectrum(cycles) + error


def _taper(samples: int) -> Array:
    """Tukey's, without its zeros. SciPy's would add a second to every command's start."""
    places = np.linspace(0, 1, samples + 2)[1:-1]
    return np.sin(np.pi * np.minimum(np.minimum(places, 1 - places) / _TAPERED, 0.5)) ** 2


@cache
def _band_shapes() -> Array:
    """(SD over spread, offset over spread): a band's expected periodogram, times its spread."""
    taper = _taper(1024)
    overlap = np.correlate(taper, taper, "full")[taper.size - 1 :] / (taper @ taper)
    shares, step = np.linspace(0, 1, _ROWS)[:, None], _LOBE / 512
    lags = (np.arange(512) + 0.5) * step  # in windows, times the spread in bins
    windows = 2 * lags / _LOBE * np.sqrt(1 - shares**2)
    seen = np.interp(windows * taper.size, np.arange(taper.size), overlap, right=0)
    waves = np.cos(2 * np.pi * np.outer(lags, np.linspace(0, _REACH, _COLUMNS)))
    shapes = 2 * step * (seen * np.exp(-2 * (np.pi * shares * lags) ** 2)) @ waves
    return np.pad(np.maximum(shapes, 0), ((0, 1), (0, 1))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Axis:
    """Points that each pool some half bins, and octaves that each hold some points.

    Attributes
    ----------
    firsts, centres, counts
        Each point's first half bin, its middle, and its worth in independent bins.
    points
        The point of each half bin.
    octaves
        (octave, point): one where it holds the point.
    filters, passed
        Overlapping bands around the octaves, and how much of a modulation each keeps, by its rate.
    """

    firsts: Array
    centres: Array
    counts: Array
    points: Array
    octaves: Array
    filters: Array
    passed: Array


@lru_cache(maxsize=16)
def _axis(window: Window, width: float) -> _Axis:
    samples, bounds = window.samples, [0]
    while bounds[-1] < samples:
        bounds.append(min(bounds[-1] + max(int(_POOL * width * bounds[-1]), 1), samples))
    firsts, sizes = np.array(bounds[:-1]), np.diff(bounds)
    count = max(int(np.log2(window.rate_hz / 2 / _LOWEST_OCTAVE_HZ)), 1)
    hz = np.arange(samples) * window.rate_hz / (2 * samples)
    place = np.clip(np.log2(np.maximum(hz / _LOWEST_OCTAVE_HZ, 1)), 0, count - 1)
    filters = np.sqrt(np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 0))
    overlaps = fft.irfft(np.abs(fft.rfft(filters, 2 * samples)) ** 2)[:, :samples]
    return _Axis(
        firsts,
        (firsts + (sizes - 1) / 2).astype(np.float32),
        (sizes / 2).astype(np.float32),
        np.repeat(np.arange(sizes.size), sizes),
        (np.rint(place[firsts]) == np.arange(count)[:, None]).astype(np.float32),
        filters,
        (overlaps / (overlaps[:, :1] + 1e-300)).astype(np.float32),
    )


@dataclass(frozen=True, eq=False)
class Heard:
    """A response, whitened by a background.

    Attributes
    ----------
    powers
        (glide, point): the periodogram, first with no glide. By chance it is the axis's `counts`.
    precisions
        Of the background and the ear together, at each point.
    modulations
        (octave, rate): the spectrum of each squared envelope, over its mean, from the window's middle.
    """

    axis: _Axis
    powers: Array
    precisions: Array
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
        samples, axis = window.samples, _axis(window, width)
        noise, taper = masking(marginal), _taper(samples)
        white = fft.irfft(fft.rfft(marginal.gradient, 2 * samples) * np.sqrt(noise))[:samples]
        spectra = [spectrum := fft.rfft(taper * white, 2 * samples)]
        if glides:
            fine = fft.irfft(spectrum, 2 * _OVERSAMPLING * samples)
            spectra += [
                fft.rfft(_resampled(fine, _steadied(window, g)), 2 * samples) for g in glides
            ]
        powers = np.add.reduceat(np.abs(spectra)[:, :samples] ** 2, axis.firsts, axis=1)
        powers *= unexplained(marginal) / 2 / (powers.sum(axis=1, keepdims=True) + 1e-300)
        precisions = np.add.reduceat(1 / noise[:samples], axis.firsts) / (2 * axis.counts)
        envelopes = (
            np.abs(fft.ifft(axis.filters * spectrum[:samples])[:, : (samples + 1) // 2]) ** 2
        )
        envelopes /= envelopes.sum(axis=1, keepdims=True) + 1e-300
        envelopes -= taper[::2] ** 2 / np.sum(taper[::2] ** 2)
        modulations = fft.rfft(envelopes, _OVERSAMPLING * samples)
        rates = np.arange(modulations.shape[1]) / (2 * _OVERSAMPLING * samples)
        modulations *= np.exp(1j * np.pi * (samples - 1) * rates)
        modulations /= (burstiness := _burstiness(modulations, axis, window))[:, None]
        level = (powers @ axis.octaves.T) / (axis.octaves @ axis.counts + 1e-30)
        smooth = level @ axis.octaves * axis.counts
        powers = smooth + (powers - smooth) / (burstiness @ axis.octaves)
        return cls(axis, powers.astype(np.float32), precisions.astype(np.float32), modulations)

    def gains(
        self, cycles: Array, lower: Wander, upper: Wander, blend: Array, powers: Array
    ) -> Array:
        """(period, power, timbre, shape), for spectra that are each a blend of two."""
        shares, pulses, axis = (
            np.zeros((2, 2, *lower.coherence.shape), np.float32),
            lower.pulses,
            self.axis,
        )
        for both, own in zip(shares, (lower, upper), strict=True):
            kept = own.lines.shares * own.coherence
            both[..., : kept.shape[1]] = np.array([kept, own.lines.shares - kept])
        shares[shares < _NOTHING] = 0
        steady, terms = _gains(
            2 * lower.window.samples * cycles,
            shares,
            blend.astype(np.float32),
            lower.lines.ratios,
            (lower.window.samples * powers).astype(np.float32),
            lower.width,
            np.float32(np.hypot(*pulses).sum(axis=1).max()),
            pulses.shape[2],
            _band_shapes(),
            (axis.centres, axis.counts, axis.points, axis.octaves, axis.passed),
            (self.powers, self.precisions, self.modulations),
        )
        steady = steady.reshape(cycles.size, powers.size, shares.shape[2], -1)
        weights = np.hstack([*pulses, -np.sum(pulses**2, axis=0) / 4]).T.astype(np.float32)
        swings = terms.reshape(steady[..., 0].size, len(weights)) @ weights
        swings = swings.reshape(*steady.shape[:-1], -1) + steady[..., :1]
        return np.concatenate([swings, steady[..., 1:]], axis=-1)


def _burstiness(modulations: Array, axis: _Axis, window: Window) -> Array:
    """By how much each octave's envelope swings beyond chance at nearly every rate, as a click's does.

    Its samples are then so many times fewer independent events, so neither its swings nor the ripples of
    its spectrum say as much. Without this, any knock would be a pulse of some period.
    """
    low, high = np.multiply(_BURST_RATES_HZ, 2 * window.samples / window.rate_hz)
    rates = np.arange(int(low), min(max(int(high), _BURST_RATES), window.samples // 2) + 1)
    chance = 2 * axis.passed[:, rates] / np.sum(axis.filters**2, axis=1, keepdims=True)
    excess = np.abs(modulations[:, _OVERSAMPLING * rates]) ** 2 / np.maximum(chance, 1e-6)
    return np.maximum(np.quantile(excess, 0.25, axis=1) / _BURSTY, 1)


@lru_cache(maxsize=64)
def _steadied(window: Window, octaves_per_s: float) -> Array:
    """The places in an oversampled glide that make it steady."""
    places = glided(window, octaves_per_s)
    return np.interp(np.arange(*places[[0, -1]]), places, _OVERSAMPLING * np.arange(window.samples))


@kernel
def _resampled(values: Array, places: Array) -> Array:
    return np.array([interpolate(values, place) for place in places])


@kernel
def _gains(
    spacings: Array,
    shares: Array,
    blend: Array,
    ratios: Array,
    levels: Array,
    width: float,
    peak: float,
    orders: int,
    shapes: Array,
    axis: tuple[Array, ...],
    heard: tuple[Array, ...],
) -> tuple[Array, Array]:
    """For each (period, class): Whittle's gain by glide, and what the pulses' series multiplies."""
    (centres, counts, points, octaves, passed), (powers, precisions, modulations) = axis, heard
    timbres, size = shares.shape[2] // len(ratios), centres.size
    classes = levels.size * shares.shape[2]
    steady = np.empty((spacings.size, classes, len(powers)), np.float32)
    terms = np.zeros((spacings.size, classes, 3 * orders), np.float32)
    spectra, band = np.empty((2, shares.shape[2], size), np.float32), np.empty(size, np.float32)
    weights, costs = np.empty((3, classes, size), np.float32), np.empty((classes, 1), np.float32)
    swings, kept = (
        np.zeros((len(passed), 2 * orders), np.float32),
        np.zeros((len(passed), orders), np.float32),
    )
    by_power, by_count = octaves * powers[0], octaves * counts
    for i, spacing in enumerate(spacings):
        own = shares[0] + blend[i] * (shares[1] - shares[0])
        for series in range(len(ratios)):
            some, lines = slice(series * timbres, (series + 1) * timbres), spacing * ratios[series]
            _bands(lines, own[0, some], width, shapes, centres, points, band, spectra[0, some])
            _noises(lines, own[1, some], centres, spectra[1, some])
        _weigh(spectra, levels, peak, precisions, counts, weights, costs)
        steady[i] = weights[0] @ powers.T - costs
        for order in range(orders):
            rate = (order + 1) * spacing
            inside = _OVERSAMPLING * rate < modulations.shape[1] - 2
            for octave in range(len(passed)):
                swing = interpolate(modulations[octave], _OVERSAMPLING * rate) if inside else 0j
                swings[octave, order], swings[octave, orders + order] = swing.real, -swing.imag
                kept[octave, order] = passed[octave, int(rate)] if inside else 0
        if orders:
            terms[i, :, : 2 * orders] = weights[1] @ by_power.T @ swings
            terms[i, :, 2 * orders :] = weights[2] @ by_count.T @ kept
    return steady, terms


@kernel
def _bands(
    lines: Array,
    shares: Array,
    width: float,
    shapes: Array,
    centres: Array,
    points: Array,
    band: Array,
    out: Array,
) -> None:
    """Fill in each timbre's bands, as a density over half bins."""
    out[:] = 0
    for k, line in enumerate(lines):
        most = np.float32(0)
        for timbre in range(len(out)):
            most = max(most, shares[timbre, k])
        if line >= points.size or most == 0:
            continue
        spread = np.sqrt((width * line) ** 2 + _LOBE**2)
        first = np.uint32(points[max(int(line - _REACH * spread), 0)])
        last = np.uint32(points[min(int(line + _REACH * spread), points.size - 1)] + 1)
        depth = width * line / spread * (_ROWS - 1)
        above, below, down = shapes[int(depth)], shapes[int(depth) + 1], np.float32(depth % 1)
        scale = np.float32((_COLUMNS - 1) / _REACH / spread)
        for j in range(first, last):
            place = min(abs(centres[j] - np.float32(line)) * scale, np.float32(_COLUMNS - 1))
            column = int(place)
            left = above[column] + down * (below[column] - above[column])
            right = above[column + 1] + down * (below[column + 1] - above[column + 1])
            band[j] = left + (place - np.float32(column)) * (right - left)
        for timbre in range(len(out)):
            share = shares[timbre, k] / np.float32(spread)
            for j in range(first, last):
                out[timbre, j] += share * band[j]


@kernel
def _noises(lines: Array, shares: Array, centres: Array, out: Array) -> None:
    """The same for the noise, which runs straight from nothing, through each line, to nothing."""
    out[:], first, low = 0, np.uint32(0), 0.0
    for k in range(lines.size + 1):
        high, last = lines[k] if k < lines.size else low + lines[0], first
        while last < centres.size and centres[last] < high:
            last = np.uint32(last + 1)
        for timbre in range(len(out) if last > first else 0):
            left = np.float32(shares[timbre, k - 1] / (high - low) if k else 0.0)
            right = shares[timbre, k] / (high - low) if k < lines.size else 0.0
            slope = np.float32((right - left) / (high - low))
            for j in range(first, last):
                out[timbre, j] = left + slope * (centres[j] - np.float32(low))
        first, low = last, high


@kernel
def _weigh(
    spectra: Array,
    levels: Array,
    peak: float,
    precisions: Array,
    counts: Array,
    out: Array,
    costs: Array,
) -> None:
    """Fill in the weights of the periodogram, of a swing and of its square, and the log determinants.

    The precision swings by less than the noise's share of the variance, so that it stays positive.
    """
    one = np.float32(1)
    for row in range(len(costs)):
        level, timbre, cost = levels[row // spectra.shape[1]], row % spectra.shape[1], np.float32(0)
        bands, noises = spectra[0, timbre], spectra[1, timbre]
        explained, seen, expected = out[0, row], out[1, row], out[2, row]
        for j in range(counts.size):
            noise = level * precisions[j] * noises[j]
            ratio = noise + level * precisions[j] * bands[j]
            inverse, swing = one / (one + ratio), noise / (one + ratio + peak * noise)
            explained[j], seen[j], expected[j] = ratio * inverse, swing * inverse, swing * swing
            cost += counts[j] * _log(one + ratio)
        costs[row] = cost


@kernel
def _log(value: float) -> np.float32:
    """In single precision, and unlike the library's, in a form that the compiler can vectorise."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32((bits - 0x3F3504F3) >> 23)  # which leaves the rest within √2 of one
    rest = np.int32(bits - (exponent << 23)).view(np.float32)
    z = (rest - np.float32(1)) / (rest + np.float32(1))
    series = np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(0.4087))
    return np.float32(exponent) * np.float32(0.6931471805599453) + z * series
