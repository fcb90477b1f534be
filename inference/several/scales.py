"""The numbers of the likelihood of peaks, as ``benchmarks/fit_peaks.py`` prints them."""

from typing import NamedTuple

PIVOT_F0, PIVOT_PARTIAL = 5.7, 6.5
"""In log hertz: the pitch and the frequency at which numbers that go by either make no difference."""


class Scales(NamedTuple):
    """Levels are logs of shares of the power. Rates, variances and SDs are given by their logs.

    A name that ends in `_by_…` is a slope: on the log of that, unless it is a log already.
    """

    # Peaks that belong to no source: those of the noise, stray partials, and sidebands of strong ones.
    noise_rate: float = -1.138
    noise_fall: float = 0.322
    stray_rate: float = -3.941
    stray_by_level: float = -0.92
    stray_by_hz: float = 1.294
    stray_by_snr: float = -0.685
    sideband_rate: float = -1.551
    sideband_fall: float = 0.933
    sideband_by_blur: float = 1.697
    sideband_by_level: float = 0.282
    # How far a peak lies from its partial: as a share of its frequency, and the next three in bins.
    mistuning_sd: float = -6.321
    bin_sd: float = -2.674
    noisy_sd: float = -0.556
    blurred_sd: float = -0.103
    stiffness_sd: float = -6.885
    stiffness_in_sds: float = 0.032
    # How a timbre departs from the spec's, along its partials.
    level_mean: float = -3.457
    level_variance: float = 2.038
    level_walk: float = -0.364
    level_step: float = -4.013
    slope_mean: float = 0.005
    slope_by_f0: float = -0.972
    slope_variance: float = 0.648
    slope_walk: float = -0.464
    odd_mean: float = 0.032
    odd_variance: float = -0.004
    scatter: float = 3.869
    scatter_by_rank: float = -0.834
    low_fall: float = 5.237
    high_fall: float = 0.466
    absent_odds: float = -5.748
    # What hides a partial, beside the spectrum itself, and how far each place is trusted.
    floor_margin: float = -1.203
    pull: float = 1.121
    trust: float = 2.07
    trust_by_level: float = 0.048
    trust_by_hz: float = -1.296
    trust_by_floor: float = 0.353
    # For each source, in nats.
    source_nats: float = -1.471
    nats_by_f0: float = 0.459
    nats_by_duration: float = -0.072
    nats_by_precision: float = 1.45
    nats_by_share: float = 1.308
    nats_by_share_squared: float = -0.021
    nats_by_low_partial: float = 0.121
    nats_by_partials: float = 2.997
    unison_nats: float = 0.563
