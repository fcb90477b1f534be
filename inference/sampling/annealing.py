"""Annealed importance sampling with Hamiltonian moves (Algorithm 3.2), and its tuning."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ..processes import in_processes
from ..threads import Progress, cores, own_threads, quietly, reuse_memory
from .path import Path, State

_ACCEPTANCE = 0.72
_TRAJECTORY = 1.4
"""In whitened units: nearly a quarter of an orbit, after which a Gaussian has forgotten its start."""
_MOST_LEAPS = 12
_WORK_FOR_PROCESSES = 8e6
SETTLING_MOVES = 12


@dataclass(frozen=True, eq=False)
class Plan:
    """The rungs β₀ = 0 … 1, and the move to make on each. It is fixed before any weight is made."""

    betas: Array
    step_sizes: Array
    leaps: Array

    @classmethod
    def of_thesis(cls, steps: int, step_size: float) -> "Plan":
        """A linear ramp to 0.01 over the first tenth, then log-linear; five leaps a move."""
        ramp = max(steps // 10, 1)
        betas = np.append(
            np.linspace(0, 0.01, ramp + 1), np.geomspace(0.01, 1, steps - ramp + 1)[1:]
        )
        return cls(betas, np.full(betas.size, step_size), np.full(betas.size, 5))

    @property
    def gradients(self) -> int:
        """What one chain takes."""
        return int(1 + self.leaps[1:].sum())

    def cost(self, settling: int) -> int:
        """The same, with some more moves at β = 1."""
        return self.gradients + settling * int(self.leaps[-1])


@dataclass(frozen=True, eq=False)
class Pilot:
    """What a short adaptive run learnt about a path.

    Attributes
    ----------
    lengths
        The thermodynamic length, ∫ SD(log weight's rate) dβ, up to each of `betas`.
    log_weights
        They are only a guide, since adapting the moves spoils their guarantee.
    """

    betas: Array
    lengths: Array
    step_sizes: Array
    log_weights: Array
    gradients: int

    def plan(self, steps: int) -> Plan:
        """Rungs at equal thermodynamic distances."""
        places = np.linspace(0, self.lengths[-1], steps + 1)
        betas = np.interp(places, self.lengths, self.betas)
        step_sizes = np.interp(places, self.lengths, self.step_sizes)
        leaps = leaps_for(step_sizes)
        # Near half an orbit, a move only mirrors the state.
        return Plan(betas, np.minimum(step_sizes, 1.25 * _TRAJECTORY / leaps), leaps)

    @property
    def leaps(self) -> float:
        """The mean cost of a move."""
        return float(self.plan(50).leaps.mean())


def leaps_for(step_size: Array) -> Array:
    """How many leaps make a trajectory of the right length."""
    return np.clip(np.ceil(_TRAJECTORY / step_size), 1, _MOST_LEAPS).astype(int)


def adapted(step_size: float, acceptance_rate: float) -> float:
    """The next step size, after moves with this mean acceptance rate."""
    return min(step_size * float(np.exp(0.5 * (acceptance_rate - _ACCEPTANCE))), _TRAJECTORY)


def first_step_size(path: Path) -> float:
    """What suits a whitened Gaussian."""
    return 1.2 * path.start.frames[0].mean.size ** -0.25


def run_pilot(path: Path, gradients: int, rng: np.random.Generator, chains: int = 4) -> Pilot:
    """Anneal a few chains together, adapting the step size and choosing each rung as it comes."""
    states = [path.state(*path.start.draw(rng)) for _ in range(chains)]
    beta, step_size, spent = 0.0, first_step_size(path), chains
    betas: list[float] = []
    spreads, step_sizes, log_weights = [], [], np.zeros(chains)
    spread = float(np.std([state.gap for state in states], ddof=1))
    while True:
        leaps, before = int(leaps_for(np.array(step_size))), [state.gap for state in states]
        moves = [path.move(state, beta, step_size, leaps, rng) for state in states]
        states, spent = [state for state, _ in moves], spent + chains * leaps
        gaps = np.array([state.gap for state in states])
        # Four chains give a poor variance, so pool it with what the moves changed.
        now = np.sqrt(0.25 * np.mean((gaps - before) ** 2) + 0.5 * gaps.var(ddof=1))
        spread = max(0.6 * spread + 0.4 * now, 1e-9) if betas else max(spread, now, 1e-9)
        step_size = adapted(step_size, np.mean([move.acceptance_rate for _, move in moves]))
        betas.append(beta)
        spreads.append(spread)
        step_sizes.append(step_size)
        if beta == 1:
            break
        # The spread falls as about 1/(β + β₀), which gives the length still to go.
        origin = min(3 / spreads[0], 1.0)
        to_go = np.log((1 + origin) / (beta + origin))
        rungs = max((gradients - spent) / (chains * leaps), 1)
        following = 1.0 if rungs < 1.5 else (beta + origin) * np.exp(to_go / rungs) - origin
        log_weights += (following - beta) * gaps
        beta = following
    widths = np.diff(betas) * (np.array(spreads[1:]) + spreads[:-1]) / 2
    lengths = np.pad(np.cumsum(widths), (1, 0))
    smooth = np.exp(np.convolve(np.pad(np.log(step_sizes), 3, "edge"), np.ones(7) / 7, "valid"))
    return Pilot(np.array(betas), lengths + 1e-6 * np.array(betas), smooth, log_weights, spent)


def anneal(
    path: Path, plan: Plan, seed: np.random.SeedSequence, origin: Array | None
) -> xr.Dataset:
    """One chain. With an `origin`, an exact posterior draw, it runs from β = 1 down to 0."""
    rng, rungs = np.random.default_rng(seed), range(plan.betas.size)
    if origin is None:
        state = path.state(*path.start.draw(rng))
    else:
        state, rungs = path.state(path.start.assign(origin, rng), origin), rungs[::-1]
    log_weight, records = 0.0, []

    def move(state: State, rung: int) -> State:
        state, info = path.move(
            state, plan.betas[rung], plan.step_sizes[rung], plan.leaps[rung], rng
        )
        records.append(
            (plan.betas[rung], log_weight, plan.step_sizes[rung], state.log_joint, *info)
        )
        return state

    for last, rung in pairwise(rungs):
        # The weight is taken before the move; the thesis's listing has it after.
        log_weight += (plan.betas[rung] - plan.betas[last]) * state.gap
        state = move(state, rung)
    draws = []
    for _ in range(SETTLING_MOVES if origin is None else 0):
        state = move(state, rungs[-1])
        draws.append(state.waveform)
    names = ["beta", "log_weight", "step_size", "lp", "acceptance_rate", "diverging", "energy"]
    columns = {
        name: ("step", np.array(c))
        for name, c in zip(names, zip(*records, strict=True), strict=True)
    }
    return xr.Dataset(
        columns | {"waveform": (("draw", "time"), np.reshape(draws, (-1, state.waveform.size)))}
    )


def workers_for(path: Path, gradients: int) -> int:
    """All the cores, unless the work is done sooner than processes can start."""
    return (
        cores() if gradients * (300 + path.start.frames[0].mean.size) > _WORK_FOR_PROCESSES else 1
    )


def run_chains(
    path: Path,
    plan: Plan,
    chains: int,
    rng: np.random.Generator,
    origin: Array | None = None,
    progress: Progress = quietly,
) -> tuple[xr.Dataset, xr.Dataset]:
    """Independent chains: what `Run` holds as `annealing` and `draws`. Cores do not change them."""
    seeds = np.random.SeedSequence(int(rng.integers(2**63))).spawn(chains)
    workers = workers_for(path, chains * plan.gradients)
    batches = np.array_split(np.arange(chains), min(chains, 8 * workers))
    jobs = (partial(_batch, path, plan, [seeds[i] for i in b], origin) for b in batches)
    done: list[xr.Dataset] = []
    progress("annealing", 0, chains)
    for batch in in_processes(jobs, workers):
        done += batch
        progress("annealing", len(done), chains)
    table, rungs = xr.concat(done, "chain"), plan.betas.size - 1
    stats = table.drop_vars("waveform")
    settled = stats.isel(step=slice(rungs, None)).drop_vars("beta")
    draws = settled.rename(step="draw", log_weight="weight").assign(waveform=table["waveform"])
    return stats.isel(step=slice(rungs)), draws


@own_threads()
def _batch(
    path: Path, plan: Plan, seeds: list[np.random.SeedSequence], origin: Array | None
) -> list[xr.Dataset]:
    reuse_memory()
    return [anneal(path, plan, seed, origin) for seed in seeds]
