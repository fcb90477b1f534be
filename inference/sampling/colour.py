"""The integral over a background's own unknowns, such as its level and colour, by annealing.

Chains anneal on Whittle's likelihood, which is cheap and has a gradient. A last weight takes each to the
exact density of one waveform, so the approximation costs variance and adds no bias.
"""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy import special

from ...models.arrays import Array, log_sum_exp
from ...models.backgrounds.background import Unknowns
from ..threads import spread
from .annealing import Tables, anneal
from .frame import Frame
from .path import Path
from .problem import Problem
from .run import Run
from .schedule import Walker

_EXACT_DENSITIES, _FEWEST = 96, 4
"""How many are taken for each part: in all, and at least for each estimate."""
_CHAINS = 12
"""Independent estimates, whose spread gives the error."""
_PILOT_CHAINS, _PILOT_GRADIENTS = 8, 800
_RUNGS = 16, 50
"""The fewest and the most. Between those, there are enough for log weights to have an SD of 0.7."""
_NEGLIGIBLE = 8.0
"""In nats: a part this far below another by Whittle's likelihood is left out."""
_TAILS = 10
"""The degrees of freedom of the Student's densities by which modes share out the space."""
_MOST_MODES, _APART = 4, 4.0
"""For each kind of background, and in SDs: a mode that is nearer than this to a better one is that one."""


@dataclass(frozen=True, eq=False)
class _Part:
    """The share of one kind's posterior for which the Gaussian at one of its modes answers."""

    kind: Unknowns
    modes: list[int]
    heights: Array
    own: int

    def log_share(self, rows: Array) -> tuple[Array, Array]:
        """Its log, and the gradient of that."""
        offsets = rows - self.kind.modes[self.modes, None]
        slopes = -offsets @ self.kind.precisions[self.modes]
        # Wide tails keep a narrow mode's share from ending in a cliff.
        spreads = 1 - np.vecdot(offsets, slopes) / _TAILS
        power = (_TAILS + rows.shape[1]) / 2
        shares = special.log_softmax(self.heights[:, None] - power * np.log(spreads), axis=0)
        slopes *= (2 * power / _TAILS / spreads)[..., None]
        return shares[self.own], slopes[self.own] - np.sum(
            np.exp(shares)[..., None] * slopes, axis=0
        )

    def _log_density(self, rows: Array) -> tuple[Array, Array]:
        (heights, slopes), share = self.kind.log_density(rows), self.log_share(rows)
        return heights + share[0] + self.kind.log_constant, slopes + share[1]

    def annealed(self, shape: tuple[int, int], rng: np.random.Generator) -> Tables:
        """From its Gaussian."""
        index = self.modes[self.own]
        frame = Frame.of_precision(self.kind.modes[index], self.kind.precisions[index])
        path = Path("laplace", frame, np.ones((2, frame.mean.size)), self._log_density)
        survey, _ = Walker(path, path.start(_PILOT_CHAINS, rng), rng).pilot(_PILOT_GRADIENTS)
        plan = survey.plan(int(np.clip(2 * survey.lengths[-1] ** 2, *_RUNGS)), settling=1)
        return anneal(path, plan, shape, rng)


def _parts(kinds: list[Unknowns]) -> list[_Part]:
    """For the distinct modes that matter, by Laplace's method."""
    heights = [kind.log_density(kind.modes)[0] + kind.log_constant for kind in kinds]
    masses = [
        height - 0.5 * np.linalg.slogdet(kind.precisions / (2 * np.pi))[1]
        for height, kind in zip(heights, kinds, strict=True)
    ]
    parts, least = [], max(map(max, masses)) - _NEGLIGIBLE
    for kind, height, mass in zip(kinds, heights, masses, strict=True):
        kept: list[int] = []
        for index in np.argsort(-mass)[: np.sum(mass > least)]:
            offsets = kind.modes[kept] - kind.modes[index]
            squares = np.vecdot(
                offsets, np.vecdot(kind.precisions[kept] + kind.precisions[index], offsets[:, None])
            )
            if len(kept) < _MOST_MODES and np.all(squares > _APART**2):
                kept.append(index)
        parts += [_Part(kind, kept, height[kept], own) for own in range(len(kept))]
    return parts


def sample_colour(
    problem: Problem, waveforms: Array, resample: bool, rng: np.random.Generator, effort: int = 1
) -> tuple[xr.Dataset, xr.Dataset]:
    """A `Run`'s `annealing` and `draws`, for (chain, draw, time) waveforms.

    A chain's last log weight estimates log P(x|Ω) with the unknowns integrated out. If the waveform is
    hidden, that is less the density of x with the unknowns held at the problem's `fit`.
    """
    chains = len(waveforms)
    size = effort * max(_EXACT_DENSITIES // chains, _FEWEST)
    waveforms = waveforms[:, np.arange(size) % waveforms.shape[1]].reshape(chains * size, -1)
    held = problem.density(waveforms)[0] + problem.offset if problem.likelihood.hides else 0
    shape = (chains, size) if resample else (chains * size, 1)
    found = _parts(problem.unknowns(waveforms))
    runs = spread(
        lambda job: (job[0], *job[0].annealed(shape, job[1])),
        zip(found, rng.spawn(len(found)), strict=True),
    )
    totals = np.array([log_sum_exp(table["log_weight"].values[:, -1]) for _, table, _ in runs])
    parts = []
    for index in np.flatnonzero(totals > totals.max() - _NEGLIGIBLE):
        part, annealing, draws = runs[index]
        draws = draws.isel(draw=slice(shape[1]))
        flat = {n: v.values.reshape(chains * size, *v.shape[2:]) for n, v in draws.items()}
        colours = part.kind.values(points := flat.pop("point"))
        jobs = zip(waveforms, colours, strict=True)
        exact = np.array(spread(lambda job: problem.seen(job[0], problem.fit.pinned(job[1])), jobs))
        weights = np.repeat(annealing["log_weight"].values[:, -1], shape[1]) - flat["lp"]
        weights += part.log_share(points)[0] + part.kind.log_constant
        flat |= {"weight": weights + exact - held, "lp": exact}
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


def colour_run(problem: Problem, method: str, rng: np.random.Generator, waveforms: Array) -> Run:
    """`sample_colour` as a run of its own, for rows of waveforms: one that is seen, or many draws."""
    count = max(len(waveforms), _CHAINS * _FEWEST)
    rows = waveforms[np.arange(count).reshape(_FEWEST, -1).T % len(waveforms)]
    tables = sample_colour(problem, rows, method == "smc", rng)
    return Run(method, "laplace", problem.f0_hz, problem.laplace, 0, *tables)


def with_colour(problem: Problem, run: Run, rng: np.random.Generator, effort: int = 1) -> Run:
    """A run at the fitted colour, if there is one, reweighted to let that vary, and with draws of it."""
    if not problem.has_colour:
        return run
    annealing, draws = run.annealing.copy(deep=True), run.draws
    own, colours = sample_colour(problem, draws["waveform"].values, False, rng, effort)
    gain, weights = own["log_weight"].values[:, -1], colours["weight"].values
    annealing["log_weight"][:, -1] += gain
    noise = rng.gumbel(size=(*draws["weight"].shape, weights.shape[1]))
    chosen = xr.DataArray(np.argmax(weights[:, None] + noise, axis=2), dims=("chain", "new"))
    drawn = colours["colour"].isel(chain=xr.DataArray(range(gain.size), dims="chain"), draw=chosen)
    draws = draws.assign(weight=draws["weight"] + gain[:, None], colour=drawn.rename(new="draw"))
    return replace(run, annealing=annealing, draws=draws)
