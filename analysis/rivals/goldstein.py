"""Goldstein's (1973) optimum processor: the likeliest run of successive harmonics (2.6-2.8)."""

from typing import Annotated

import numpy as np

from ...models.arrays import Array
from ...models.fields import Count, number
from .rival import Rival
from .tonal import TonalAnalysis


class Goldstein(Rival):
    """The log-likelihood of noisy measurements of the audible partials' frequencies.

    K partials are taken for K successive harmonics, from an unknown rank n₁. Goldstein's processor
    is handed the true partials. Here they are found in a sound, so each may be spurious:

        L(f0) = max over n₁ of Σ_i log[(1 - ε)·N(f_i; n_i·f0, σ(n_i·f0)) + ε/max_hz]

    n_i is the nearest rank, and only the second term is left if that is outside the run. With no
    spurious partial, the peaks tend to those of (2.8) as ε goes to 0.

    Attributes
    ----------
    precision
        σ/f at 1 kHz.
    spurious
        ε, the probability that a partial is no harmonic.
    max_lowest_rank
        The highest n₁.
    noisy
        Whether errors of SD σ are drawn and added to the frequencies, as (2.6) has it.
    """

    analysis: TonalAnalysis = TonalAnalysis()
    precision: Annotated[float, number(1e-5, 0.1)] = 0.01
    spurious: Annotated[float, number(1e-100, 0.5)] = 0.05
    max_lowest_rank: Count = 15
    noisy: bool = True

    def sd_hz(self, frequency_hz: Array) -> Array:
        """σ: σ/f falls as 1/sqrt(f) up to 2.5 kHz, and then rises as f^1.5."""
        steeper = np.maximum(frequency_hz / 2500, 1) ** 2
        return self.precision * np.sqrt(1000 * frequency_hz) * steeper

    def log_likelihood(self, measured_hz: Array, f0_hz: Array) -> Array:
        """L at each f0, less its value when every partial is spurious."""
        f0 = np.clip(f0_hz, 1e-3, 1e9)[:, None]
        rank = np.maximum(np.round(measured_hz / f0), 1)
        sd = self.sd_hz(rank * f0)
        density = np.exp(-0.5 * ((measured_hz - rank * f0) / sd) ** 2) / (np.sqrt(2 * np.pi) * sd)
        gain = np.log1p((1 / self.spurious - 1) * self.analysis.max_hz * density)
        runs = [
            np.sum(gain, axis=1, where=(lowest <= rank) & (rank < lowest + measured_hz.size))
            for lowest in range(1, self.max_lowest_rank + 1)
        ]
        return np.max(runs, axis=0)

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        true_hz = self.analysis.partials(waveform).frequency_hz
        errors_hz = np.random.default_rng(seed).normal(0, self.sd_hz(true_hz))
        return self.log_likelihood(true_hz + self.noisy * errors_hz, f0_hz)
