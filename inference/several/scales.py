"""The numbers of the likelihood of peaks, as ``benchmarks/several.py fit`` prints them."""

from typing import NamedTuple

PIVOT_F0, PIVOT_PARTIAL = 5.7, 6.5
"""In log hertz: the pitch and the frequency at which numbers that go by either make no difference."""


class Scales(NamedTuple):
    """Levels are logs of shares of the power. Rates, variances and SDs are given by their logs.

    A name that ends in `_by_…` is a slope: on the log of that, unless it is a log already.
    """

    # Peaks that belong to no source: those of the noise, stray partials, and sidebands of strong ones.
    noise_rate: float = -0.828
    noise_fall: float = 0.335
    stray_rate: float = -4.307
    stray_by_level: float = -0.922
    stray_by_hz: float = 1.412
    stray_by_snr: float = -0.686
    sideband_rate: float = -1.566
    sideband_fall: float = 0.859
    sideband_by_blur: float = 1.432
    sideband_by_level: float = 0.213
    # How far a peak lies from its partial: as a share of its frequency, and the next three in bins.
    mistuning_sd: float = -6.365
    bin_sd: float = -2.592
    noisy_sd: float = -0.721
    blurred_sd: float = 0.161
    stiffness_sd: float = -6.793
    stiffness_in_sds: float = 0.063
    # How a timbre departs from the spec's, along its partials.
    level_mean: float = -2.6
    level_variance: float = 0.32
    level_walk: float = 0.356
    level_step: float = -3.231
    slope_mean: float = 0.591
    slope_by_f0: float = -1.35
    slope_variance: float = -0.098
    slope_walk: float = 0.909
    odd_mean: float = 0.025
    odd_variance: float = -0.277
    scatter: float = 3.114
    scatter_by_rank: float = -0.579
    low_fall: float = 3.964
    high_fall: float = 0.93
    absent_odds: float = -3.801
    # What hides a partial, beside the spectrum itself, and how far each place is trusted.
    floor_margin: float = -0.486
    pull: float = 1.059
    trust: float = 1.494
    trust_by_level: float = 0.075
    trust_by_hz: float = -0.896
    trust_by_floor: float = 0.349
    # For each source, in nats.
    source_nats: float = -1.601
    nats_by_f0: float = 0.21
    nats_by_duration: float = -0.16
    nats_by_precision: float = 0.693
    nats_by_share: float = 0.957
    nats_by_share_squared: float = -0.11
    nats_by_low_partial: float = 0.096
    nats_by_partials: float = 2.257
