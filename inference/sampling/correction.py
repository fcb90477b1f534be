"""What sampling adds to several models' Laplace evidences for one response."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...models.arrays import Array
from ..posterior import Posterior
from ..solver import Laplace
from ..threads import Progress
from .budget import Budget
from .problem import Problem
from .ratio import End, Ratio, ratio_of
from .sampler import SamplerName, sample_problem

_SHARE_SAMPLED, _MOST_PEAKS = 0.02, 3
"""A peak is sampled if it has this share of its model's mass. Its gap holds for the whole peak."""


@dataclass(frozen=True, eq=False)
class Correction:
    """Arrays are (model, hypothesis), the two hypotheses being a pitch and none.

    Attributes
    ----------
    gaps, errors, converged
        Sampled less Laplace's. The errors are those of ratios to one reference, the leading period.
    level_error
        That of the reference's own evidence, which moves every figure alike. NaN if it is unknown.
    """

    gaps: Array
    errors: Array
    converged: Array
    level_error: float


def sampled_correction(
    fits: list[Laplace],
    posteriors: list[Posterior],
    method: SamplerName,
    gradients: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Correction:
    """Anneal from the leading period of the leading model to everything else that matters."""
    best = int(np.argmax([posterior.cells.total for posterior in posteriors]))
    problem = Problem(fits[best], posteriors[best].hills[0].f0_hz)
    reference = End(problem, "smc" if method == "smc" else "hais", rng)

    def ratio(fit: Laplace, f0_hz: float | None) -> Ratio:
        if fit is fits[best] and f0_hz == problem.f0_hz:
            return Ratio(0.0, 0.0, (0.0, 0.0), 0.0)
        other = End(Problem(fit, f0_hz), reference.method, rng.spawn(1)[0])
        return ratio_of(reference, other, Budget.of_ratio(gradients, fit.likelihood), progress)

    table = []
    for fit, posterior in zip(fits, posteriors, strict=True):
        hills = posterior.hills[:_MOST_PEAKS]
        shares = np.exp([hill.cells.total - posterior.cells.total for hill in hills])
        shares = shares[: max(np.sum(shares > _SHARE_SAMPLED), 1)]
        peaks = [ratio(fit, hill.f0_hz) for hill in hills[: shares.size]]
        table.append([_mixed(peaks, shares / shares.sum()), _mixed([ratio(fit, None)], np.ones(1))])
    gaps, errors, converged = np.moveaxis(np.array(table), 2, 0)
    level, level_error = 0.0, 0.0
    if not problem.likelihood.hides:  # the very run that the ratios took, so that its error cancels
        level, level_error, runs = reference.colour()
        level -= problem.laplace * len(runs)
    else:
        run = sample_problem(problem, method, gradients, "auto", rng, progress)
        level, level_error = run.gap, run.se if run.converged else np.nan
    return Correction(gaps + level, errors, converged > 0, level_error)


def _mixed(ratios: list[Ratio], shares: Array) -> tuple[float, float, bool]:
    """The gap of a sum of peaks, from the reference's ratio to each; its error; and the verdict."""
    gaps = np.log(shares) - [ratio.gap for ratio in ratios]
    errors = [ratio.se if ratio.converged else np.ptp(ratio.bounds) / 2 for ratio in ratios]
    error = float(np.linalg.norm(special.softmax(gaps) * errors))
    return float(special.logsumexp(gaps)), error, all(ratio.converged for ratio in ratios)
