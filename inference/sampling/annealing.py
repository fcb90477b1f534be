"""Annealed importance sampling (Algorithm 3.2), and with resampling, sequential Monte Carlo."""

from functools import partial

import numpy as np
import xarray as xr

from ...models.arrays import Array, log_sum_exp
from ..processes import in_processes
from ..threads import Progress, cores, own_threads, quietly, reuse_memory
from .path import Path
from .schedule import Plan, Survey

Tables = tuple[xr.Dataset, xr.Dataset]
"""A `Run`'s `annealing` and `draws`."""

DRAWS = 20
"""What each chain or population gives at the end of its path."""

_WORK_FOR_PROCESSES = 1e6
_SAMPLES_A_JOB, _CHAINS_A_JOB = 8000, 4
"""Chains move together, which shares Python's overhead and each pass over the frame's memory."""


def anneal(
    path: Path,
    plan: Plan,
    shape: tuple[int, int],
    rng: np.random.Generator,
    origins: Array | None = None,
) -> Tables:
    """So many (populations, particles), from `origins` in equilibrium or else from the first end.

    A population of one is a chain of HAIS. Any other is resampled when half its weight has gone.
    """
    count, particles = shape
    state = path.start(count * particles, rng) if origins is None else path.at(origins)
    log_weights, own, records, draws = np.zeros(shape), np.arange(count * particles), [], []

    def totals() -> Array:
        return log_sum_exp(log_weights, axis=1) - np.log(particles)

    def resampled(least: float) -> Array:
        chosen, shares = own.reshape(shape).copy(), np.exp(log_weights - totals()[:, None])
        for row in np.flatnonzero(1 / np.mean(shares**2, axis=1) < least):
            marks = np.searchsorted(np.cumsum(shares[row]), rng.random() + np.arange(particles))
            chosen[row] = chosen[row, np.minimum(marks, particles - 1)]
            log_weights[row] = totals()[row]
        return chosen.ravel()

    last = plan.betas.size - 1
    for step in range(1, last + 1 + plan.settling):
        rung = min(step, last)
        beta, step_size = plan.betas[rung], plan.step_sizes[rung]
        if step <= last:
            # The weight is taken before the move; the thesis's listing has it after.
            gap = path.gap(state, plan.betas[rung - 1]).reshape(shape)
            state, gains = path.advance(state, plan.betas[rung - 1], beta)
            log_weights += gains.reshape(shape)
            final = log_weights.copy()
            state = (
                state.rows(resampled(np.inf if step == last else 0.5)) if particles > 1 else state
            )
        state, move = path.move(state, beta, step_size, plan.leaps[rung], rng, plan.kicks)
        if step <= last:
            stats = (
                move.acceptance_rate.reshape(shape).mean(1),
                move.diverging.reshape(shape).any(1),
            )
            records.append(
                (0 * totals() + beta, totals(), 0 * totals() + step_size, gap[:, 0], *stats)
            )
        else:
            height = state.heights @ [1 - beta, beta]
            draws.append((final.ravel(), height, np.full(own.size, step_size), *move, state.point))
    along = ["beta", "log_weight", "step_size", "gap", "acceptance_rate", "diverging"]
    annealing = {
        name: (("chain", "step"), np.transpose(column))
        for name, column in zip(along, zip(*records, strict=True), strict=True)
    }
    ends, at_end = (
        {},
        ["weight", "lp", "step_size", "acceptance_rate", "diverging", "energy", "point"],
    )
    for name, column in zip(at_end, zip(*draws, strict=True), strict=True):
        values = np.array(column)
        values = values.reshape(-1, *shape, *values.shape[2:]).swapaxes(0, 1)
        values = values.reshape(count, -1, *values.shape[3:])
        ends[name] = (("chain", "draw", "axis")[: values.ndim], values)
    return xr.Dataset(annealing), xr.Dataset(ends)


def run_chains(
    path: Path,
    plan: Plan,
    shape: tuple[int, int],
    rng: np.random.Generator,
    origins: Array | None = None,
    progress: Progress = quietly,
) -> Tables:
    """`anneal` over the cores, which do not change the result."""
    (count, particles), size = shape, path.frame.mean.size
    together = max(_SAMPLES_A_JOB // size, _CHAINS_A_JOB)
    pairs = max(round(count * particles / together / 2), 1)
    groups = np.array_split(np.arange(count * particles).reshape(shape), min(2 * pairs, count))
    work = count * particles * plan.cost * (100 + size)
    jobs = [
        partial(_job, path, plan, g.shape, own, None if origins is None else origins[g.ravel()])
        for g, own in zip(groups, rng.spawn(len(groups)), strict=True)
    ]
    done: list[Tables] = []
    progress("annealing", 0, len(jobs))
    for part in in_processes(jobs, cores() if work > _WORK_FOR_PROCESSES else 1):
        done.append(part)
        progress("annealing", len(done), len(jobs))
    annealing, draws = (xr.concat(parts, "chain") for parts in zip(*done, strict=True))
    return annealing, draws


@own_threads()
def _job(
    path: Path, plan: Plan, shape: tuple[int, int], rng: np.random.Generator, origins: Array | None
) -> Tables:
    reuse_memory()
    return anneal(path, plan, shape, rng, origins)


def surveyed(plan: Plan, annealing: xr.Dataset) -> Survey:
    """What a run from β = 0 says of its path."""
    gaps = np.pad(annealing["gap"].values.T, ((0, 1), (0, 0)), "edge")
    acceptance = np.pad(annealing["acceptance_rate"].values.mean(axis=0), (1, 0), "edge")
    return Survey.of(plan.betas, gaps, plan.step_sizes, acceptance)
