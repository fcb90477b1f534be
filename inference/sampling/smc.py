"""Sequential Monte Carlo through `pymc.sample_smc`, with Hamiltonian moves.

PyMC's own kernels take random walks, which give wrong evidence even at forty dimensions.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor
import xarray as xr
from pymc.smc.kernels import SMC_KERNEL

from ...models.arrays import Array, log_sum_exp
from ..processes import in_processes
from ..threads import own_threads
from .annealing import Plan, workers_for
from .path import Move, Path


class HamiltonianKernel(SMC_KERNEL):
    """Follows a `Path` on the rungs of a `Plan`.

    Rungs fixed beforehand keep the estimate unbiased, and can be finer than PyMC's smallest step.
    """

    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"beta": (float, []), "record": (object, [])}

    def __init__(self, *args: Any, path: Path, plan: Plan, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.path, self.plan = path, plan
        self.iteration: int = 0

    def initialize_population(self) -> dict[str, Any]:
        drawn = [self.path.start.draw(self.rng) for _ in range(self.draws)]
        self.states = [self.path.state(*draw) for draw in drawn]
        return {"waveform": [state.waveform for state in self.states]}

    def update_beta_and_weights(self) -> None:
        self.iteration += 1
        step = self.plan.betas[self.iteration] - self.plan.betas[self.iteration - 1]
        self.beta = self.plan.betas[self.iteration]
        self.log_weights = self.log_marginal_likelihood + step * np.array(
            [s.gap for s in self.states]
        )
        total = log_sum_exp(self.log_weights)
        self.weights = np.exp(self.log_weights - total)
        self.log_marginal_likelihood: float = float(total - np.log(self.draws))

    def mutate(self) -> None:
        step_size, leaps = self.plan.step_sizes[self.iteration], self.plan.leaps[self.iteration]
        states, self.moves = [self.states[i] for i in self.resampling_indexes], []
        for i, state in enumerate(states):
            states[i], move = self.path.move(state, self.beta, step_size, leaps, self.rng)
            self.moves.append(move)
        self.states = states
        self.tempered_posterior = np.array([state.waveform for state in states])

    def sample_stats(self) -> dict[str, Any]:
        record = dict(zip(Move._fields, np.transpose(self.moves), strict=True))
        record |= {"lp": [state.log_joint for state in self.states], "weight": self.log_weights}
        return {"beta": self.beta, "record": record | {"log_weight": self.log_marginal_likelihood}}

    def sample_settings(self) -> dict[str, Any]:
        return {"_n_draws": self.draws}


def run_populations(
    model: Callable[[], pm.Model],
    path: Path,
    plan: Plan,
    chains: int,
    particles: int,
    rng: np.random.Generator,
) -> tuple[xr.Dataset, xr.Dataset]:
    """Independent populations: what `Run` holds as `annealing` and `draws`.

    Each builds its own `model`, whose distributions would lose their densities in a pickle.
    """
    # PyMC's own processes would hang a script that has no `__main__` guard, where they are spawned.
    workers = workers_for(path, chains * particles * plan.gradients)
    jobs = [partial(_population, model, path, plan, particles, own) for own in rng.spawn(chains)]
    records, waveforms = zip(*in_processes(jobs, workers), strict=True)
    stats = {n: np.array([[step[n] for step in chain] for chain in records]) for n in records[0][0]}
    along, at_end = ("chain", "step"), ("chain", "draw")
    annealing = {
        "beta": (along, np.tile(plan.betas[1:], (chains, 1))),
        "log_weight": (along, stats.pop("log_weight")),
        "acceptance_rate": (along, stats["acceptance_rate"].mean(axis=2)),
        "diverging": (along, stats["diverging"].any(axis=2)),
    }
    stats["diverging"] = stats["diverging"].astype(bool)
    draws: dict[str, Any] = {name: (at_end, values[:, -1]) for name, values in stats.items()}
    draws["waveform"] = ((*at_end, "time"), np.array(waveforms))
    return xr.Dataset(annealing), xr.Dataset(draws)


@own_threads()
def _population(
    model: Callable[[], pm.Model], path: Path, plan: Plan, particles: int, rng: np.random.Generator
) -> tuple[list[dict[str, Any]], Array]:
    """The record of each step, and the last particles."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        # PyMC compiles the model's densities again, but only to look at the first population.
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            trace = pm.sample_smc(
                particles,
                HamiltonianKernel,
                model=model(),
                chains=1,
                cores=1,
                random_seed=rng,
                progressbar=False,
                compute_convergence_checks=False,
                return_inferencedata=False,
                path=path,
                plan=plan,
            )
    finally:
        logger.setLevel(level)
    return trace.report.record, trace.get_values("waveform")
