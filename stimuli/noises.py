"""Noises whose spectrum gives them a pitch: rippled noise and edge noise."""

from typing import Literal, get_args

import numpy as np

from .sampling import Array, Seed, check_choice, check_frequency, check_positive, check_range
from .synthesis import noise

Network = Literal["add-same", "add-original"]
Side = Literal["low-pass", "high-pass"]

_LONGEST_ECHO_S = 0.5
"""Well within the stretch of its circular noise that `noise` leaves unused."""


def rippled_noise(
    delay_s: float,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    gain: float = 1.0,
    iterations: int = 1,
    network: Network = "add-same",
    low_pass_hz: float = np.inf,
    order: int | None = 6,
    seed: Seed = 0,
) -> Array:
    """Iterated rippled noise: white noise, delayed and added to itself.

    With z = g·exp(-2πi·f·d), the noise is filtered by (1 + z)ⁿ in the add-same network, and by
    1 + z + … + zⁿ in the add-original one (section 4.3).

    Parameters
    ----------
    delay_s
        The delay in seconds, which need not be a whole number of samples.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    gain
        The delayed copy's gain, from -1 to 1.
    iterations
        How many times to delay and add.
    network
        Whether the delayed copy is added to the last sum or to the original noise.
    low_pass_hz
        The cut-off of a low-pass filter, in Hz.
    order
        Of that Butterworth filter; none gives a sheer edge.
    seed
        Seed of the noise.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.rippled_noise(0.004, iterations=8).shape  # it has a pitch of 250 Hz
    (2560,)
    """
    check_positive("delay_s", delay_s)
    check_range("gain", gain, -1, 1)
    check_range("iterations", iterations, 0, 512)
    check_choice("network", network, get_args(Network))
    if delay_s * iterations > _LONGEST_ECHO_S:
        raise ValueError(
            f"{iterations} delays of {delay_s:g} s are past the limit of {_LONGEST_ECHO_S:g} s in all"
        )

    def ripple(frequency_hz: Array) -> Array:
        z = gain * np.exp(-2j * np.pi * frequency_hz * delay_s)
        if network == "add-same":
            return (1 + z) ** iterations
        return np.polyval(np.ones(iterations + 1), z)

    band_hz = (0, low_pass_hz)
    return noise(duration_s, rate_hz, band_hz=band_hz, order=order, gain=ripple, seed=seed)


def edge_noise(
    edge_hz: float,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    side: Side = "low-pass",
    order: int | None = None,
    seed: Seed = 0,
) -> Array:
    """White noise with a steep spectral edge, near which listeners hear a pitch.

    Parameters
    ----------
    edge_hz
        The edge's frequency, in Hz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    side
        Whether the noise lies below the edge or above it.
    order
        Of a Butterworth slope; none gives a sheer edge.
    seed
        Seed of the noise.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.edge_noise(600, side="high-pass").shape
    (2560,)
    """
    check_frequency("edge_hz", edge_hz, rate_hz)
    check_choice("side", side, get_args(Side))
    band_hz = (0, edge_hz) if side == "low-pass" else (edge_hz, np.inf)
    return noise(duration_s, rate_hz, band_hz=band_hz, order=order, seed=seed)
