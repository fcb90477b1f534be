"""The numbers of the likelihood of peaks, as ``benchmarks/several.py fit`` prints them."""

from typing import NamedTuple

PIVOT_F0, PIVOT_PARTIAL = 5.7, 6.5
"""In log hertz: the pitch and the frequency at which numbers that go by either make no difference."""


class Scales(NamedTuple):
    """Levels are logs of shares of the power. Rates, variances and SDs are given by their logs.

    A name that ends in `_by_…` is a slope: on the log of that, unless it is a log already.
    """

    # Peaks that belong to no source: those of the noise, stray partials, and sidebands of strong ones.
    noise_rate: float = -1.174
    noise_fall: float = 0.275
    stray_rate: float = -4.145
    stray_by_level: float = -0.905
    stray_by_hz: float = 1.015
    stray_by_snr: float = -0.582
    sideband_rate: float = -1.801
    sideband_fall: float = 0.874
    sideband_by_blur: float = 1.497
    sideband_by_level: float = 0.213
    # How far a peak lies from its partial: as a share of its frequency, and the next three in bins.
    mistuning_sd: float = -6.575
    bin_sd: float = -2.784
    noisy_sd: float = -0.623
    blurred_sd: float = 0.291
    stiffness_sd: float = -6.776
    stiffness_in_sds: float = 0.173
    # How a timbre departs from the spec's, along its partials.
    level_mean: float = -3.005
    level_variance: float = 1.127
    level_walk: float = -0.073
    level_step: float = -3.685
    slope_mean: float = -0.008
    slope_by_f0: float = -1.51
    slope_variance: float = 0.153
    slope_walk: float = 0.368
    odd_mean: float = 0.059
    odd_variance: float = -0.073
    scatter: float = 3.527
    scatter_by_rank: float = -0.651
    low_fall: float = 4.119
    high_fall: float = 0.804
    absent_odds: float = -4.785
    # What hides a partial, beside the spectrum itself, and how far each place is trusted.
    floor_margin: float = -0.961
    pull: float = 1.216
    trust: float = 1.753
    trust_by_level: float = 0.057
    trust_by_hz: float = -1.064
    trust_by_floor: float = 0.389
    # For each source, in nats.
    source_nats: float = -1.581
    nats_by_f0: float = 0.386
    nats_by_duration: float = -0.17
    nats_by_precision: float = 1.262
    nats_by_share: float = 1.322
    nats_by_share_squared: float = -0.035
    nats_by_low_partial: float = 0.155
    nats_by_partials: float = 2.641
    unison_nats: float = 0.0
