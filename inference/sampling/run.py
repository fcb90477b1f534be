"""One sampler's estimate of the evidence, with its diagnostics and its verdict."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from ...models.arrays import Array, log_sum_exp
from .diagnostics import pareto_k, r_hat

MARKOV_MARGIN = 3.0
"""An unbiased estimate of the evidence is this many nats too high less than one time in twenty."""

_MOST_SPREAD, _MOST_ERROR = 1.6, 0.8
"""In nats. Beyond the first, rare large weights that a few chains will not see carry the mean."""
_PRECISE = 0.65
"""The error at which a run with a default budget stops."""
_STRETCHES = 8
"""A schedule is cut into so many, whose gains in weight are taken to be independent."""
_MORE = "raise `gradients`"


def log_mean(log_weights: Array) -> float:
    """The log of the mean weight."""
    return float(log_sum_exp(log_weights) - np.log(log_weights.size))


def pitch_name(f0_hz: float | None) -> str:
    """As a report gives it."""
    return "no pitch" if f0_hz is None else f"{f0_hz:g} Hz"


def effective_size(log_weights: Array) -> float:
    """How many equal weights these are worth."""
    return float(np.exp(2 * log_sum_exp(log_weights) - log_sum_exp(2 * log_weights)))


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Independent annealing chains, or independent SMC populations, at one period.

    Attributes
    ----------
    laplace
        The default Laplace evidence at the same period.
    gradients
        All that were taken, the tuning included.
    annealing
        Along (chain, step): `beta`, the `log_weight` so far, `acceptance_rate` and `diverging`.
    draws
        Along (chain, draw), at β = 1: `waveform` if it is hidden, the background's `colour` if it has
        one, their `weight` as a logarithm, and HMC's statistics.
    bounds
        Lower bounds on the log-evidence from other runs, each already less its own margin of error.
    doubts
        Reasons, known before the run, for which it may have missed mass.
    """

    method: str
    start: str
    f0_hz: float | None
    laplace: float
    gradients: int
    annealing: xr.Dataset
    draws: xr.Dataset
    bounds: dict[str, float] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()

    @property
    def log_weights(self) -> Array:
        """Each chain's own estimate."""
        return self.annealing["log_weight"].values[:, -1]

    @property
    def log_evidence(self) -> float:
        """The estimate of log P(A|Ω) (3.46). It is unbiased before the logarithm, so tends low."""
        return log_mean(self.log_weights)

    @property
    def se(self) -> float:
        """The Monte Carlo error: by the jackknife over chains, or from their `spread` if that is more."""
        count = self.log_weights.size
        without = np.where(np.eye(count, dtype=bool), -np.inf, self.log_weights)
        jackknife = np.sqrt((count - 1) * log_sum_exp(without, axis=1).var())
        return float(max(jackknife, self.spread / np.sqrt(count)))

    @cached_property
    def spread(self) -> float:
        """The log weights' SD. A few chains can agree by luck, but not along the whole schedule."""
        if "waveform" not in self.draws:  # a colour's chains each join many short runs
            return float(self.log_weights.std(ddof=1))
        paths = self.annealing["log_weight"].values
        ends = np.unique(np.linspace(0, paths.shape[1] - 1, _STRETCHES + 1).astype(int))
        along = np.diff(paths[:, ends], prepend=0).var(axis=0, ddof=1).sum()
        return float(np.sqrt(max(along, self.log_weights.var(ddof=1))))

    @property
    def is_precise(self) -> bool:
        """Whether there is no need to go on."""
        return self.se < _PRECISE and not self._own_problems

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval, by Student's t. It holds only if the run has converged."""
        half = self.se * float(special.stdtrit(max(self.ess - 1, 1), 0.975))
        return self.log_evidence - half, self.log_evidence + half

    @property
    def ess(self) -> float:
        """The effective number of chains."""
        return effective_size(self.log_weights)

    @cached_property
    def pareto_k(self) -> float:
        """The shape of the weights' tail: of HAIS's chains, or of SMC's last particles."""
        return pareto_k(self.draws["weight"].values if self.method == "smc" else self.log_weights)

    @cached_property
    def r_hat(self) -> float:
        """Of the log joint density at β = 1, across the chains."""
        return r_hat(self.draws["lp"].values)

    @property
    def acceptance(self) -> float:
        """The mean acceptance rate along the schedule."""
        return float(self.annealing["acceptance_rate"].mean())

    @property
    def divergences(self) -> int:
        """How many moves diverged."""
        return int(self.annealing["diverging"].sum())

    @property
    def gap(self) -> float:
        """The estimate less Laplace's."""
        return self.log_evidence - self.laplace

    @property
    def lower_bound(self) -> float:
        """What the truth exceeds with 95% confidence, converged or not."""
        sound = not self._own_problems
        return max(self.log_evidence - MARKOV_MARGIN, self.interval[0] if sound else -np.inf)

    @cached_property
    def _own_problems(self) -> list[str]:
        chains, found = self.log_weights.size, []
        if self.se > _MOST_ERROR:
            found.append(f"the Monte Carlo error is {self.se:.1f} nats: {_MORE}")
        if self.spread > _MOST_SPREAD:
            found.append(f"the chains' log weights have an SD of {self.spread:.1f} nats: {_MORE}")
        elif self.ess < chains / 5:
            found.append(f"the weights of {chains} chains are worth only {self.ess:.1f}: {_MORE}")
        # With so few weights k is noisy, and it matters only if they are uneven.
        elif self.pareto_k > 0.7 and self.ess < chains / 3:
            found.append(f"the weights have a heavy tail (Pareto k {self.pareto_k:.1f}): {_MORE}")
        if not self.r_hat < 1.3:
            found.append(f"the chains end in different places (R-hat {self.r_hat:.2f}): {_MORE}")
        if self.acceptance < 0.3 or self.divergences > 0.05 * self.annealing["diverging"].size:
            found.append(
                f"the moves fail (acceptance {self.acceptance:.0%}, {self.divergences} divergences): "
                f"{_MORE}, for a longer pilot"
            )
        return found

    @property
    def problems(self) -> tuple[str, ...]:
        """Why the estimate cannot be trusted, each with what to do."""
        below = [
            f"it lies {bound - self.log_evidence:.1f} nats below a lower bound from {name}, so it has "
            f"missed mass: {_MORE}, or choose another `start`"
            for name, bound in self.bounds.items()
            if bound > self.log_evidence + max(3 * self.se, 0.3)
        ]
        return (*self._own_problems, *below, *self.doubts)

    @property
    def converged(self) -> bool:
        """Whether no diagnostic objects."""
        return not self.problems

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values for JSON."""
        names = ["log_evidence", "se", "ess", "pareto_k", "r_hat", "acceptance", "gap"]
        figures = {n: value if np.isfinite(value := getattr(self, n)) else None for n in names}
        counts = {"divergences": self.divergences, "gradients": self.gradients}
        verdict = {"converged": self.converged, "problems": list(self.problems)}
        return {"method": self.method, "start": self.start} | figures | counts | verdict

    def groups(self) -> dict[str, xr.Dataset]:
        """The groups of `idata`."""
        attrs = {
            name: value if type(value) in (str, int, float) else str(value)
            for name, value in (
                self.summary() | {"f0_hz": self.f0_hz or np.nan, "laplace": self.laplace}
            ).items()
        }
        draws = self.draws.assign_coords(
            {d: np.arange(self.draws.sizes[d]) for d in ("chain", "draw")}
        )
        variables = [name for name in ("waveform", "colour") if name in draws]
        return {
            "posterior": draws[variables].assign(log_joint=draws["lp"]).assign_attrs(attrs),
            "sample_stats": draws.drop_vars([*variables, "time"], errors="ignore"),
            "annealing": self.annealing.assign_coords(chain=draws["chain"]),
        }

    @property
    def idata(self) -> xr.DataTree:
        """The run as ArviZ's object, for `summary`, `plot_trace`, `plot_energy` and `to_netcdf`."""
        return xr.DataTree.from_dict(self.groups())

    def __repr__(self) -> str:
        head = (
            f"{self.method} from the {self.start} start, for {pitch_name(self.f0_hz)}: "
            f"{self.log_evidence:.2f} ± {self.se:.2f} (Laplace {self.laplace:.2f}), "
            f"{'converged' if self.converged else 'not converged'}"
        )
        return "\n  ".join([head, *self.problems])
