"""Periods worth trying, and for each, the peak or the gap at which every partial would lie."""

from typing import NamedTuple

import numpy as np

from ...models.arrays import Array, kernel
from .peaks import Peaks, skirt_hz
from .scales import PIVOT_F0, PIVOT_PARTIAL, Scales

RANKS = 30
LOG_RANKS = np.log(np.arange(1.0, RANKS + 2))
SAME = 0.004
"""In log f0: candidates nearer than this are one, and a first guess is good to about this much."""
_VOTES, _VOTE_STEP = np.arange(1.0, 21) ** -0.6, 0.005
"""A peak's vote as each harmonic, and the cells of log f0 that the votes are counted in."""
_BY_VOTES, _BY_PEAKS = 36, 12
"""A tone with few partials gets few votes, so the strongest peaks are tried as pitches too."""
_BINS_A_PEAK = 2.3
"""Between the maxima of a noise's periodogram."""
_LOW_HZ, _HIGH_HZ = 200.0, 2400.0
"""Where instruments start to radiate less: below the one, and above the other."""
_FURTHEST = 0.03
"""In log frequency, besides one bin: a peak further than this from a partial cannot be it."""

PARTIAL = np.dtype(
    [(name, float) for name in ("log_hz", "expected", "mask", "trust", "level", "power", "fit")]
)
"""`log_hz` is its peak's, if it has one, so that partials which share a peak have the same. `expected` is
its level by the timbre alone, and `mask` the level below which it would not show. `level` and `power` are
the peak's, and `fit` is the density of that peak's frequency over the rate of others like it."""


class Candidates(NamedTuple):
    """`partials` is (candidate, rank), as far as `counts`. `sd` is the error of `log_f0`."""

    log_f0: Array
    sd: Array
    nats: Array
    partials: Array
    counts: Array

    def only(self, chosen: Array) -> Candidates:
        """Some of them."""
        return Candidates(*(values[chosen] for values in self))


@kernel
def _softplus(value: float) -> float:
    return np.log(1 + np.exp(min(value, 40.0)))


@kernel
def _votes(peaks: Array, weights: Array, low: float, votes: Array) -> None:
    for i, peak in enumerate(peaks):
        for rank in range(_VOTES.size):
            place = (peak.log_hz - LOG_RANKS[rank] - low) / _VOTE_STEP
            for cell in range(max(int(place) - 1, 0), min(int(place) + 3, votes.size)):
                votes[cell] += weights[i] * _VOTES[rank] * max(1 - abs(cell - place) / 2, 0.0)


def voted(peaks: Array, low_hz: float, high_hz: float) -> Array:
    """First guesses at log f0. Each peak votes for the periods that it could be a harmonic of."""
    low = np.log(low_hz) - _VOTE_STEP
    clearness = (peaks["snr"] - 1.2).clip(0.05, 3) / (1 + np.exp(peaks["skirt"] + 1))
    weights = clearness * peaks["power"] ** 0.25
    _votes(peaks, weights, low, votes := np.zeros(int((np.log(high_hz) - low) / _VOTE_STEP) + 3))
    left, right = votes[1:-1] - votes[:-2], votes[1:-1] - votes[2:]
    (tops,) = np.nonzero((left > 0) & (right >= 0))
    tops = tops[np.argsort(-votes[tops + 1])[:_BY_VOTES]]
    places = tops + 0.5 + left[tops] / (left[tops] + right[tops])
    strongest = peaks["hz"][np.argsort(-weights)[:_BY_PEAKS]]
    strongest = strongest[(strongest > low_hz) & (strongest < high_hz)]
    return np.concatenate([low + _VOTE_STEP * places, np.log(strongest)])


@kernel
def _chances(heard: Peaks, s: Scales, rates: Array, variances: Array) -> None:
    """For each peak: the rate of ones like it that belong to no source, and its variance in log Hz."""
    for i, peak in enumerate(heard.peaks):
        snr, cycles = np.exp(peak.snr), peak.hz * heard.duration_s
        noise = max(s.noise_rate - s.noise_fall * peak.bins * (snr - 1 - peak.snr), -50)
        stray = s.stray_rate + s.stray_by_level * peak.level + s.stray_by_snr * min(peak.snr, 8)
        sideband = s.sideband_rate - s.sideband_fall * _softplus(-peak.skirt)
        sideband += s.sideband_by_blur * peak.blur + s.sideband_by_level * peak.level
        rates[i] = (
            np.exp(noise) * cycles / _BINS_A_PEAK / peak.bins
            + np.exp(stray + s.stray_by_hz * (peak.log_hz - PIVOT_PARTIAL))
            + np.exp(sideband) * peak.hz / skirt_hz(peak.hz, heard.duration_s)
        )
        blurred = np.exp(s.blurred_sd) * peak.bins * _softplus(4 * peak.blur - 1) / 4
        in_bins = np.exp(2 * s.bin_sd) + np.exp(2 * s.noisy_sd) / snr + blurred**2
        variances[i] = np.exp(2 * s.mistuning_sd) + in_bins / cycles**2


@kernel
def _density(miss: float, variance: float) -> float:
    """Student's, with three degrees of freedom."""
    return 0.3676 / np.sqrt(variance) / (1 + miss**2 / variance / 3) ** 2


@kernel
def _nearest(peaks: Array, at: int, log_hz: float, rank: int, cycles: float) -> tuple[int, bool]:
    """From one peak on: the nearest to a partial, and whether it is near enough to be that."""
    while at < peaks.size - 1 and peaks[at].log_hz + peaks[at + 1].log_hz < 2 * log_hz:
        at += 1
    return at, abs(peaks[at].log_hz - log_hz) < min(_FURTHEST + 1 / cycles, 0.4 / (rank + 1))


@kernel
def _tuned(
    heard: Peaks, rates: Array, variances: Array, log_f0: float, s: Scales
) -> tuple[float, float, float]:
    """log f0, its variance and the stiffness, by a Kalman filter up the partials."""
    peaks, sd, at = heard.peaks, np.exp(s.stiffness_sd), 0
    stiffness, of_f0, of_both, of_stiffness = s.stiffness_in_sds * sd, SAME**2, 0.0, sd**2
    for rank in range(RANKS):
        stretch = (rank + 1) ** 2 / 2
        hz = np.exp(log_f0 + LOG_RANKS[rank] + stiffness * stretch)
        if hz >= (heard.spectrum.size - 2) * heard.step_hz:
            break
        log_hz, cycles = log_f0 + LOG_RANKS[rank] + stiffness * stretch, hz * heard.duration_s
        at, is_near = _nearest(peaks, at, log_hz, rank, cycles)
        if is_near:
            to_f0, to_stiffness = of_f0 + of_both * stretch, of_both + of_stiffness * stretch
            miss, variance = (
                peaks[at].log_hz - log_hz,
                to_f0 + to_stiffness * stretch + variances[at],
            )
            # A peak pulls as far as it is likely to be this partial, and not chance or another source's.
            own = _density(miss, variance)
            gain = own / (own + 3 * rates[at] + 0.02 * cycles) / (variance + miss**2 / 3)
            log_f0 += gain * to_f0 * miss
            stiffness += gain * to_stiffness * miss
            of_f0 -= gain * to_f0**2
            of_both -= gain * to_f0 * to_stiffness
            of_stiffness -= gain * to_stiffness**2
    return log_f0, of_f0, stiffness


def followed(heard: Peaks, starts: Array, timbres: Array, s: Scales) -> Candidates:
    """From first guesses at log f0, and (guess, rank) levels that the spec expects."""
    (rates, variances), count = np.empty((2, heard.peaks.size)), starts.size
    _chances(heard, s, rates, variances)
    log_f0, sd, nats = np.empty((3, count))
    found = Candidates(log_f0, sd, nats, np.zeros((count, RANKS), PARTIAL), np.zeros(count, int))
    _follow(heard, rates, variances, starts, timbres, s, found)
    return found


@kernel
def _follow(
    heard: Peaks,
    rates: Array,
    variances: Array,
    starts: Array,
    timbres: Array,
    s: Scales,
    out: Candidates,
) -> None:
    peaks, spectrum, margin = heard.peaks, heard.spectrum, np.exp(s.floor_margin)
    log_f0, sd, nats, partials, counts = out
    for c, start in enumerate(starts):
        log_f0[c], variance, stiffness = _tuned(heard, rates, variances, start, s)
        sd[c], at = np.sqrt(variance), 0
        nats[c] = s.source_nats + s.nats_by_f0 * (log_f0[c] - PIVOT_F0)
        nats[c] += s.nats_by_precision * np.log(sd[c] / SAME)
        nats[c] += s.nats_by_duration * np.log(heard.duration_s / 0.2)
        for rank in range(RANKS):
            log_hz = log_f0[c] + LOG_RANKS[rank] + stiffness * (rank + 1) ** 2 / 2
            hz, partial = np.exp(log_hz), partials[c, rank]
            point, along = int(hz / heard.step_hz), hz / heard.step_hz % 1
            if point >= spectrum.size - 2:
                break
            counts[c], floor = rank + 1, heard.floor[point]
            here = spectrum[point] + along * (spectrum[point + 1] - spectrum[point])
            partial.log_hz, partial.mask = log_hz, np.log(here + margin * floor)
            partial.expected = timbres[c, rank] + s.odd_mean * (1 - rank % 2)
            partial.expected -= s.low_fall * np.log(1 + (_LOW_HZ / hz) ** 2)
            partial.expected -= s.high_fall * np.log(1 + (hz / _HIGH_HZ) ** 2)
            odds = s.trust + s.trust_by_level * (partial.mask + 5)
            odds += s.trust_by_hz * (log_hz - PIVOT_PARTIAL) + s.trust_by_floor * (
                np.log(floor) + 10
            )
            partial.trust = 1 / (1 + np.exp(-odds))
            at, is_near = _nearest(peaks, at, log_hz, rank, hz * heard.duration_s)
            if is_near:
                peak = peaks[at]
                partial.log_hz, partial.level, partial.power = peak.log_hz, peak.level, peak.power
                partial.fit = _density(peak.log_hz - log_hz, variances[at]) / rates[at]
