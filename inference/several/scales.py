"""The numbers of the likelihood of peaks, as ``benchmarks/fit_peaks.py`` prints them."""

from typing import NamedTuple

PIVOT_F0, PIVOT_PARTIAL = 5.7, 6.5
"""In log hertz: the pitch and the frequency at which numbers that go by either make no difference."""


class Scales(NamedTuple):
    """Levels are logs of shares of the power. Rates, variances and SDs are given by their logs.

    A name that ends in `_by_…` is a slope: on the log of that, unless it is a log already.
    """

    # Peaks that belong to no source: those of the noise, stray partials, and sidebands of strong ones.
    noise_rate: float = -1.049
    noise_fall: float = 0.345
    stray_rate: float = -4.075
    stray_by_level: float = -0.951
    stray_by_hz: float = 1.342
    stray_by_snr: float = -0.876
    sideband_rate: float = -1.563
    sideband_fall: float = 1.065
    sideband_by_blur: float = 1.832
    sideband_by_level: float = 0.241
    # How far a peak lies from its partial: as a share of its frequency, and the next three in bins.
    mistuning_sd: float = -6.102
    bin_sd: float = -2.609
    noisy_sd: float = -0.503
    blurred_sd: float = -0.191
    stiffness_sd: float = -7.198
    stiffness_in_sds: float = 0.098
    # How a timbre departs from the spec's, along its partials.
    level_mean: float = -3.594
    level_variance: float = 2.019
    level_walk: float = -0.4
    level_step: float = -4.062
    slope_mean: float = 0.051
    slope_by_f0: float = -1.072
    slope_variance: float = 0.555
    slope_walk: float = -0.402
    odd_mean: float = 0.108
    odd_variance: float = 0.063
    scatter: float = 3.79
    scatter_by_rank: float = -0.838
    low_fall: float = 5.816
    high_fall: float = 0.356
    absent_odds: float = -6.179
    # What hides a partial, beside the spectrum itself, and how far each place is trusted.
    floor_margin: float = -1.254
    pull: float = 1.086
    trust: float = 2.348
    trust_by_level: float = 0.013
    trust_by_hz: float = -1.274
    trust_by_floor: float = 0.399
    # For each source, in nats.
    source_nats: float = -1.524
    nats_by_f0: float = 0.407
    nats_by_duration: float = -0.178
    nats_by_precision: float = 1.704
    nats_by_share: float = 1.133
    nats_by_share_squared: float = -0.061
    nats_by_low_partial: float = 0.018
    nats_by_partials: float = 3.12
    unison_nats: float = 0.999
