"""A harder look for modes than the Laplace evidence can afford: basin hopping.

Poor modes have the wrong phase in patches of time and frequency above the limit of phase locking.
So each hop turns the phase of one such patch, and climbs again.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ...models.arrays import Array
from ...models.covariances.gaussians import GaussianMixture
from ..laplace.likelihood import Likelihood, Mode

_KEPT_WITHIN = 6.0


@dataclass(frozen=True, eq=False)
class Modes:
    """The best distinct modes found, and how many gradients that took."""

    waveforms: list[Array]
    gradients: int


def hop(
    likelihood: Likelihood,
    prior: GaussianMixture,
    start: Array,
    gradients: int,
    rng: np.random.Generator,
) -> Modes:
    """Search from `start` until about this many gradients are spent."""
    found, unlocked = [likelihood.climb(prior, start)], likelihood.unlocked
    spent, samples = found[0].gradients, start.size
    while unlocked and spent < gradients:
        cutoff_hz, time_s = unlocked.cutoff_hz, np.arange(samples) / unlocked.rate_hz
        frequency_hz = fft.rfftfreq(2 * samples, 1 / unlocked.rate_hz)
        best = max(found, key=lambda mode: mode.height)
        low_hz = rng.uniform(cutoff_hz, cutoff_hz + 0.85 * (frequency_hz[-1] - cutoff_hz))
        band = (frequency_hz > low_hz) & (frequency_hz < low_hz + rng.uniform(0.5, 4) * cutoff_hz)
        analytic = fft.ifft(2 * band * fft.rfft(best.waveform, 2 * samples), 2 * samples)[:samples]
        inside = rng.uniform(2, 12) - cutoff_hz * np.abs(time_s - rng.uniform(0, time_s[-1]))
        turn = np.exp(1j * rng.uniform(0.5, 1.5) * np.pi) - 1
        moved = best.waveform + np.clip(inside / 1.5, 0, 1) * (turn * analytic).real
        found.append(likelihood.climb(prior, moved, steps=40, tolerance=0.3))
        spent += found[-1].gradients
    distinct: list[Mode] = []
    for mode in sorted(found, key=lambda mode: -mode.height)[:12]:
        if distinct and mode.height < distinct[0].height - _KEPT_WITHIN:
            break
        mode = likelihood.climb(prior, mode.waveform)
        spent += mode.gradients
        apart = [np.sum((mode.waveform - other.waveform) ** 2) for other in distinct]
        if min(apart, default=np.inf) > 0.01 * np.sum(mode.waveform**2):
            distinct.append(mode)
    return Modes([mode.waveform for mode in distinct], spent)
