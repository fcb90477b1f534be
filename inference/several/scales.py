"""The numbers of the likelihood of peaks, as ``benchmarks/fit_peaks.py`` prints them."""

from typing import NamedTuple

PIVOT_F0, PIVOT_PARTIAL = 5.7, 6.5
"""In log hertz: the pitch and the frequency at which numbers that go by either make no difference."""


class Scales(NamedTuple):
    """Levels are logs of shares of the power. Rates, variances and SDs are given by their logs.

    A name that ends in `_by_…` is a slope: on the log of that, unless it is a log already.
    """

    # Peaks that belong to no source: those of the noise, stray partials, and sidebands of strong ones.
    noise_rate: float = -1.026
    noise_fall: float = 0.345
    stray_rate: float = -4.247
    stray_by_level: float = -0.966
    stray_by_hz: float = 1.497
    stray_by_snr: float = -0.895
    sideband_rate: float = -1.576
    sideband_fall: float = 1.094
    sideband_by_blur: float = 1.941
    sideband_by_level: float = 0.228
    # How far a peak lies from its partial: as a share of its frequency, and the next three in bins.
    mistuning_sd: float = -6.068
    bin_sd: float = -2.594
    noisy_sd: float = -0.556
    blurred_sd: float = -0.26
    stiffness_sd: float = -7.208
    stiffness_in_sds: float = 0.053
    # How a timbre departs from the spec's, along its partials.
    level_mean: float = -3.565
    level_variance: float = 2.106
    level_walk: float = -0.439
    level_step: float = -4.099
    slope_mean: float = 0.109
    slope_by_f0: float = -1.194
    slope_variance: float = 0.493
    slope_walk: float = -0.367
    odd_mean: float = 0.127
    odd_variance: float = 0.076
    scatter: float = 3.834
    scatter_by_rank: float = -0.86
    low_fall: float = 6.194
    high_fall: float = 0.264
    absent_odds: float = -6.452
    # What hides a partial, beside the spectrum itself, and how far each place is trusted.
    floor_margin: float = -1.402
    pull: float = 1.073
    trust: float = 2.495
    trust_by_level: float = 0.008
    trust_by_hz: float = -1.351
    trust_by_floor: float = 0.43
    # For each source, in nats.
    source_nats: float = -1.612
    nats_by_f0: float = 0.4
    nats_by_duration: float = -0.192
    nats_by_precision: float = 1.911
    nats_by_share: float = 1.019
    nats_by_share_squared: float = -0.077
    nats_by_low_partial: float = -0.026
    nats_by_partials: float = 3.254
    unison_nats: float = 1.453
