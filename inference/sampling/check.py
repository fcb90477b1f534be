"""`check_evidence`: have the samplers converged, and does Laplace agree with them?"""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ...models.loading import SpecLike, load_spec
from ...models.response import checked_f0
from ...models.seeds import Seed
from ...models.spec import Spec
from ..display import Drawn
from ..limits import check_budget
from ..saving import file_attributes, write_netcdf
from ..solver import Laplace
from ..threads import Progress, quietly
from .budget import Budget
from .problem import Problem, check_samplable
from .ratio import End, Ratio, ratio_of
from .run import Run
from .sampler import Sampler, StartName, seed_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOLERANCE = 1.0
"""Laplace agrees with a sampler if it is within this many nats, beyond Monte Carlo error."""


@dataclass(frozen=True, eq=False)
class PeriodCheck:
    """The two samplers at one period, each held to the other's lower bound."""

    hais: Run
    smc: Run

    @classmethod
    def of(cls, hais: Run, smc: Run) -> PeriodCheck:
        """Give each run the other's bound."""
        return cls(
            replace(hais, bounds=hais.bounds | {"SMC": smc.lower_bound}),
            replace(smc, bounds=smc.bounds | {"HAIS": hais.lower_bound}),
        )

    @property
    def converged(self) -> bool:
        """Whether HAIS can be trusted. SMC may be noisy, but must not be above it."""
        return self.hais.converged

    @property
    def shortfall(self) -> float:
        """How far Laplace is below the best lower bound, which holds converged or not."""
        return max(self.hais.lower_bound, *self.hais.bounds.values()) - self.hais.laplace

    @property
    def laplace_agrees(self) -> bool | None:
        """None if the samplers cannot say."""
        if self.converged:
            return abs(self.hais.gap) < TOLERANCE + 2 * self.hais.se
        return False if self.shortfall > TOLERANCE else None

    def verdict(self) -> Iterator[str]:
        """The two answers, in plain words."""
        for name, run in [("HAIS", self.hais), ("SMC", self.smc)]:
            yield f"{name} has converged." if run.converged else f"{name} has not converged:"
            yield from (f"  - {problem}" for problem in run.problems)
        gap = f"{abs(self.hais.gap):.1f} ± {self.hais.se:.1f} nats"
        if self.laplace_agrees is None:
            yield "Whether Laplace agrees is unknown until HAIS converges."
        elif self.laplace_agrees:
            yield f"Laplace agrees: it differs by {gap}."
        elif self.converged:
            yield f"Laplace does not agree: it is {gap} too {'low' if self.hais.gap > 0 else 'high'}."
        else:
            yield f"Laplace does not agree: it is at least {self.shortfall:.1f} nats too low."

    def summary(self) -> dict[str, Any]:
        """The figures and the verdict, as plain values for JSON."""
        return {
            "f0_hz": self.hais.f0_hz,
            "laplace": self.hais.laplace,
            "hais": self.hais.log_evidence,
            "hais_se": self.hais.se,
            "smc": self.smc.log_evidence,
            "smc_se": self.smc.se,
            "converged": self.converged,
            "laplace_agrees": self.laplace_agrees,
            "diagnostics": {"hais": self.hais.summary(), "smc": self.smc.summary()},
        }


@dataclass(frozen=True, eq=False, repr=False)
class EvidenceCheck(Drawn):
    """Laplace, HAIS and SMC side by side, with a `PeriodCheck` for each period asked about.

    `ratios` has each other period's evidence over that at `leader_hz`, which is Laplace's best.
    """

    periods: tuple[PeriodCheck, ...]
    spec: Spec
    leader_hz: float
    ratios: dict[float, Ratio]

    @property
    def converged(self) -> bool:
        """Whether HAIS has converged at every period."""
        return all(period.converged for period in self.periods)

    @property
    def table(self) -> xr.Dataset:
        """The estimates and their errors over `f0_hz`."""
        rows = [period.summary() for period in self.periods]
        names = ["f0_hz", "laplace", "hais", "hais_se", "smc", "smc_se", "converged"]
        return xr.Dataset({name: ("f0_hz", [row[name] for row in rows]) for name in names})

    def differences(self) -> Iterator[str]:
        """Whether the differences between periods hold, which is what decides the pitch."""
        for f0_hz, ratio in self.ratios.items():
            low, high = ratio.bounds
            if not ratio.converged:
                answer = "the bounds do not meet, so it has not converged"
            elif low - TOLERANCE < ratio.laplace < high + TOLERANCE:
                answer = "the difference holds"
            elif high < 0:
                answer = "the order holds, but not the size"
            else:
                answer = "the order is reversed" if low > 0 else "the order is unresolved"
            yield (
                f"{f0_hz:g} Hz against {self.leader_hz:g} Hz: {ratio.laplace:.1f} by Laplace, "
                f"{ratio.log_ratio:.1f} ({low:.1f} to {high:.1f}) by annealing; {answer}."
            )

    def summaries(self) -> list[dict[str, Any]]:
        """Each period's figures and verdict, with its ratio to the leader, as plain values for JSON."""
        rows = [period.summary() for period in self.periods]
        ratios = {f0_hz: ratio.summary() for f0_hz, ratio in self.ratios.items()}
        return [
            row | {"leader_hz": self.leader_hz, "ratio": ratios.get(row["f0_hz"])} for row in rows
        ]

    def __repr__(self) -> str:
        lines = []
        for period in self.periods:
            lines += [
                f"{f'{period.hais.f0_hz:g} Hz':11}  log evidence     error  to Laplace    ESS"
                "  Pareto k  R-hat  accepted  diverged  gradients",
                f"  Laplace    {period.hais.laplace:12.2f}",
            ]
            lines += [
                f"  {run.method.upper():9}  {run.log_evidence:12.2f}  {run.se:8.2f}  {run.gap:+10.2f}  "
                f"{run.ess:5.1f}  {run.pareto_k:8.2f}  {run.r_hat:5.2f}  {run.acceptance:8.0%}  "
                f"{run.divergences:8d}  {run.gradients:9d}"
                for run in (period.hais, period.smc)
            ]
            lines += [*(f"  {line}" for line in period.verdict()), ""]
        return "\n".join([*lines, *self.differences()]).rstrip()

    def plot(self, axes: list[Axes] | None = None) -> list[Axes]:
        """Draw the estimates against effort, the profiles, and acceptance along the schedule."""
        from ..plots.samplers import plot_check

        return plot_check(self, axes)

    def to_netcdf(self, path: str | Path, **source: Any) -> None:
        """Save the table at the root, and the runs' ArviZ groups under ``runs`` and ``ratios``."""
        root = self.table.assign_attrs(file_attributes(self.spec), verdict=repr(self), **source)
        groups = {
            f"runs/{run.method}/{index}/{name}": group
            for index, period in enumerate(self.periods)
            for run in (period.hais, period.smc)
            for name, group in run.groups().items()
        }
        places = {period.hais.f0_hz: index for index, period in enumerate(self.periods)}
        groups |= {
            f"ratios/{places[f0_hz]}/{way}/{name}": group
            for f0_hz, ratio in self.ratios.items()
            for way, run in zip(("forward", "backward"), ratio.runs, strict=True)
            for name, group in run.groups().items()
        }
        write_netcdf(xr.DataTree.from_dict({"/": root} | groups), path)


def check_evidence(
    response: xr.DataArray,
    spec: SpecLike,
    f0_hz: ArrayLike,
    *,
    gradients: int | None = None,
    start: StartName = "auto",
    seed: Seed = 0,
    progress: Progress = quietly,
) -> EvidenceCheck:
    """Check Laplace's log P(A|Ω) against two samplers, HAIS and SMC, at one pitch or several.

    The differences between pitches come from `evidence_ratio`, with its own default budget unless
    `gradients` is more.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    f0_hz
        The pitches, in Hz.
    gradients, start
        As for `sample_evidence`. The two samplers share their tuning, and each may take the rest of the
        budget.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    EvidenceCheck
        Print it for the figures and a verdict in words, or call its `plot`.

    Examples
    --------
    >>> from bayespitch import inference, models, stimuli
    >>> response = models.hear(stimuli.harmonic_complex(400, [1, 2, 3], 0.008), 32000, "small")
    >>> check = inference.check_evidence(response, "small", 400)
    >>> check.converged, list(check.table)[:2]
    (True, ['laplace', 'hais'])
    """
    check_budget(gradients)
    check_samplable(response, spec := load_spec(spec))
    candidates = list(dict.fromkeys(checked_f0(f0_hz, spec).tolist()))
    laplace, periods = Laplace(response, spec, progress), []
    problems = {f0: Problem(laplace, f0) for f0 in candidates}
    for f0, problem in problems.items():

        def report(task: str, done: int, total: int, f0: float = f0) -> None:
            progress(f"{f0:g} Hz: {task}", done, total)

        sampler = Sampler(problem, gradients, start, seed_at(seed, f0), report)
        periods.append(PeriodCheck.of(sampler.hais(), sampler.smc()))
    leader_hz = max(problems, key=lambda f0: problems[f0].laplace)
    ends = {
        f0: End(p, "hais", np.random.default_rng(seed_at(seed, -f0))) for f0, p in problems.items()
    }
    leader = ends.pop(leader_hz)
    budget = max(
        (Budget.of_ratio(n, laplace.likelihood) for n in (None, gradients)), key=lambda b: b.most
    )
    ratios = {f0: ratio_of(end, leader, budget.copy(), progress) for f0, end in ends.items()}
    return EvidenceCheck(tuple(periods), spec, leader_hz, ratios)
