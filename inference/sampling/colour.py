"""The integral over a background's own unknowns, such as its level and colour, by annealing.

Chains anneal on Whittle's likelihood, which is cheap and has a gradient. A last weight takes each to the
exact density of one waveform, so the approximation costs variance and adds no bias.
"""

import numpy as np
import xarray as xr

from ...models.arrays import Array, log_sum_exp
from ...models.backgrounds.background import Unknowns
from ..threads import spread
from .annealing import anneal
from .frame import Frame
from .path import Path
from .problem import Problem
from .run import Run
from .schedule import Walker

_EXACT_DENSITIES, _FEWEST = 128, 4
"""How many are taken for each kind of background: in all, and at least for each estimate."""
_CHAINS = 12
"""Independent estimates, whose spread gives the error."""
_PILOT_CHAINS, _PILOT_GRADIENTS = 8, 800
_RUNGS = 16, 50
"""The fewest and the most. Between those, there are enough for log weights to have an SD of 0.7."""
_NEGLIGIBLE = 15.0
"""In nats: a kind of background this far below another by Whittle's likelihood is left out."""


def sample_colour(
    problem: Problem, waveforms: Array, resample: bool, rng: np.random.Generator
) -> tuple[xr.Dataset, xr.Dataset]:
    """A `Run`'s `annealing` and `draws`, for (chain, draw, time) waveforms.

    A chain's last log weight estimates log P(x|Ω) with the unknowns integrated out. If the waveform is
    hidden, that is less the density of x with the unknowns held at the problem's `fit`.
    """
    chains = len(waveforms)
    size = max(_EXACT_DENSITIES // chains, _FEWEST)
    waveforms = waveforms[:, np.arange(size) % waveforms.shape[1]].reshape(chains * size, -1)
    held = problem.density(waveforms)[0] + problem.offset if problem.likelihood.hides else 0
    shape = (chains, size) if resample else (chains * size, 1)
    runs = [(kind, *_annealed(kind, shape, rng)) for kind in problem.fit.unknowns()]
    totals = np.array([log_sum_exp(table["log_weight"].values[:, -1]) for _, table, _ in runs])
    parts = []
    for index in np.flatnonzero(totals > totals.max() - _NEGLIGIBLE):
        kind, annealing, draws = runs[index]
        draws = draws.isel(draw=slice(shape[1]))
        flat = {n: v.values.reshape(chains * size, *v.shape[2:]) for n, v in draws.items()}
        colours = kind.values(flat.pop("point"))
        jobs = zip(waveforms, colours, strict=True)
        exact = np.array(spread(lambda job: problem.seen(job[0], problem.fit.pinned(job[1])), jobs))
        weights = np.repeat(annealing["log_weight"].values[:, -1], shape[1]) - flat["lp"]
        flat |= {"weight": weights + exact + kind.log_constant - held, "lp": exact}
        flat["colour"] = colours
        dims = ("chain", "draw", "unknown")
        rows = {n: v.reshape(chains, size, *v.shape[1:]) for n, v in flat.items()}
        parts.append(xr.Dataset({n: (dims[: v.ndim], v) for n, v in rows.items()}))
    draws = xr.concat(parts, "draw").isel(draw=rng.permutation(len(parts) * size))
    leading, together = runs[int(totals.argmax())][1], size // shape[1]
    annealing = leading.isel(chain=slice(None, None, together))
    along = leading["log_weight"].values.reshape(chains, together, -1)
    annealing["log_weight"][:] = log_sum_exp(along, axis=1) - np.log(together)
    annealing["log_weight"][:, -1] = log_sum_exp(draws["weight"].values, axis=1) - np.log(size)
    return annealing, draws


def _annealed(
    kind: Unknowns, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[xr.Dataset, xr.Dataset]:
    def log_density(rows: Array) -> tuple[Array, Array]:
        parts = spread(kind.log_density, np.array_split(rows, 1 + (len(rows) > 2 * _PILOT_CHAINS)))
        heights, slopes = map(np.concatenate, zip(*parts, strict=True))
        return heights + kind.log_constant, slopes

    frame = Frame.of_precision(kind.mean, kind.precision)
    path = Path("laplace", frame, np.ones((2, kind.mean.size)), log_density)
    survey, _ = Walker(path, path.start(_PILOT_CHAINS, rng), rng).pilot(_PILOT_GRADIENTS)
    plan = survey.plan(int(np.clip(2 * survey.lengths[-1] ** 2, *_RUNGS)), settling=1)
    return anneal(path, plan, shape, rng)


def colour_run(problem: Problem, method: str, rng: np.random.Generator, waveforms: Array) -> Run:
    """`sample_colour` as a run of its own, for rows of waveforms."""
    rows = waveforms[np.arange(max(len(waveforms), _CHAINS)) % len(waveforms), None]
    tables = sample_colour(problem, rows, method == "smc", rng)
    return Run(method, "laplace", problem.f0_hz, problem.laplace, 0, *tables)


def with_colour(
    problem: Problem, annealing: xr.Dataset, draws: xr.Dataset, rng: np.random.Generator
) -> tuple[xr.Dataset, xr.Dataset]:
    """A run's tables at the fitted colour, reweighted to let the colour vary, and with draws of it."""
    own, colours = sample_colour(problem, draws["waveform"].values, False, rng)
    gain, weights = own["log_weight"].values[:, -1], colours["weight"].values
    annealing["log_weight"][:, -1] += gain
    noise = rng.gumbel(size=(*draws["weight"].shape, weights.shape[1]))
    chosen = xr.DataArray(np.argmax(weights[:, None] + noise, axis=2), dims=("chain", "new"))
    drawn = colours["colour"].isel(chain=xr.DataArray(range(gain.size), dims="chain"), draw=chosen)
    return annealing, draws.assign(
        weight=draws["weight"] + gain[:, None], colour=drawn.rename(new="draw")
    )
