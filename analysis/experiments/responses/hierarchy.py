"""Each listener's decision noise and lapse rate, and one setting that they share, fitted in PyMC."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage, special

from ....models.arrays import Array
from ..setting_grid import SettingGrid
from .decisions import SDS_CENTS
from .predictions import Predicted

_CHAINS, _TUNING, _DRAWS = 2, 400, 700
_MOST_POINTWISE = 20_000_000
"""Draws times responses, in the log-likelihood that is kept. Past this the draws are thinned."""
_TYPICAL_SD_CENTS, _TYPICAL_LAPSE_ODDS = 30.0, 0.03
"""The middles of the population's priors, which are wide: an SD of 1.5 in the log of each."""
_PREDICTIVE_DRAWS = 400
_MIXED, _FEWEST_EFFECTIVE = 1.05, 100


def _place(log_sd: Any) -> Any:
    """Along `SDS_CENTS`, for numbers or tensors."""
    step = np.log(SDS_CENTS[1] / SDS_CENTS[0])
    return ((log_sd - np.log(SDS_CENTS[0])) / step).clip(0, SDS_CENTS.size - 1.000001)


def declare(
    table: Array, guesses: Array, who: Array, grid: SettingGrid | None, lapse: float | None
) -> Any:
    """Within a model that has the coordinate `listener`: each response's log probability.

    `table` is (response, value of the setting, decision noise), and is interpolated along the last two.
    The data are shared variables, so that every study has the same graph, which is compiled once.
    """
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    who, guesses = pytensor.shared(who), pytensor.shared(guesses)

    def varying(name: str, middle: float) -> Any:
        mean, sd = pm.Normal(f"{name}_mean", middle, 1.5), pm.HalfNormal(f"{name}_sd", 1.0)
        return mean + sd * pm.Normal(f"{name}_offset", dims="listener")

    log_sd = varying("log_noise", np.log(_TYPICAL_SD_CENTS))
    pm.Deterministic("decision_sd_cents", pt.exp(log_sd), dims="listener")
    lapses = (
        lapse + 0 * log_sd
        if lapse
        else pt.sigmoid(varying("lapse_odds", np.log(_TYPICAL_LAPSE_ODDS)))
    )
    lapses = pm.Deterministic("lapse", lapses, dims="listener")[who]
    place, flat = _place(log_sd), pytensor.shared(table.ravel())
    below, along = pt.floor(place).astype("int64"), (place - pt.floor(place))[who]
    first = pytensor.shared(np.arange(len(table)) * table[0].size) + below[who]

    def at(index: Any) -> Any:
        return flat[index] + along * (flat[index + 1] - flat[index])

    if grid is None:
        chance = at(first)
    else:
        position = pm.Uniform("position", 0, len(grid.values) - 1)
        node = pt.minimum(pt.floor(position), len(grid.values) - 2)
        first += node.astype("int64") * SDS_CENTS.size
        chance = at(first) + (position - node) * (at(first + SDS_CENTS.size) - at(first))
    return pt.log(chance + lapses * (guesses - chance))


def _start(
    table: Array, guesses: Array, who: Array, counts: Array, lapse: float | None
) -> dict[str, Any]:
    """Near each listener's best values, since stray matches can be noise or lapses, in two modes."""
    rates, middle = np.array([lapse] if lapse else [0.01, 0.03, 0.1, 0.3, 0.6]), table.shape[1] // 2
    chances = table[:, middle, :, None]
    logs = np.log(chances + rates * (guesses[:, None, None] - chances)).reshape(len(table), -1)
    totals = pd.DataFrame(counts[:, None] * logs).groupby(who).sum().to_numpy()
    places, lapses = np.divmod(totals.argmax(axis=1), rates.size)
    best = {"log_noise": np.log(SDS_CENTS[places].clip(2, 600))}
    best |= {} if lapse else {"lapse_odds": special.logit(rates[lapses])}
    start: dict[str, Any] = {}
    for name, own in best.items():
        start |= {f"{name}_mean": own.mean(), f"{name}_sd": 1.0, f"{name}_offset": own - own.mean()}
    return start


@dataclass(frozen=True, eq=False)
class Fitted:
    """One model's fit. `predicted` has one entry for each value of the `grid`, if there is one."""

    trace: xr.DataTree
    predicted: list[Predicted]
    grid: SettingGrid | None

    @classmethod
    def of(
        cls, predicted: list[Predicted], grid: SettingGrid | None, lapse: float | None, seed: int
    ) -> Fitted:
        """By NUTS. Responses that are alike in every way are one term."""
        import pymc as pm
        import pytensor

        rows = predicted[0].rows.dropna(subset="response")
        who, listeners = pd.factorize(rows["listener"])
        table = np.stack([one.given[rows.index] for one in predicted], axis=1)
        alike = pd.Series(
            [(listener, own.tobytes()) for listener, own in zip(who, table, strict=True)]
        )
        _, some, cells, counts = np.unique(pd.factorize(alike)[0], True, True, True)
        guesses = predicted[0].guesses[rows.index]
        with pm.Model(coords={"listener": list(listeners)}, model=None), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # `doubt` says what matters
            logs = declare(table[some], guesses[some], who[some], grid, lapse)
            pm.Potential(
                "responses", (pytensor.shared(1.0 * counts) * pm.Deterministic("each", logs)).sum()
            )
            options = {"chains": _CHAINS, "cores": 1, "random_seed": seed, "target_accept": 0.85}
            start = _start(table[some], guesses[some], who[some], counts, lapse)
            trace = pm.sample(
                _DRAWS,
                tune=_TUNING,
                quiet=True,
                init="adapt_diag",
                initvals=start,
                compute_convergence_checks=False,
                **options,
            )
        trace = trace.sel(
            draw=slice(None, None, -(-_CHAINS * _DRAWS * len(rows) // _MOST_POINTWISE))
        )
        posterior = trace["posterior"].to_dataset()
        if grid is not None:
            posterior[grid.key] = posterior["position"].copy(
                data=grid.at(posterior["position"].values)
            )
        pointwise = (
            ("chain", "draw", "row"),
            posterior["each"].values.astype(np.float32)[..., cells],
        )
        trace["posterior"] = posterior.drop_dims(posterior["each"].dims[2])
        coords = {"chain": posterior["chain"], "draw": posterior["draw"], "row": rows.index}
        trace["log_likelihood"] = xr.Dataset({"response": pointwise}, coords)
        observed = {name: ("row", rows[name].to_numpy(str)) for name in ("response", "listener")}
        trace["observed_data"] = xr.Dataset({"response": observed["response"]}, {"row": rows.index})
        trace["constant_data"] = xr.Dataset(
            {"listener_of_row": observed["listener"]}, {"row": rows.index}
        )
        return cls(trace, predicted, grid)

    @cached_property
    def draws(self) -> xr.Dataset:
        """The posterior, along `sample`."""
        return self.trace["posterior"].to_dataset().stack(sample=("chain", "draw"))

    @property
    def names(self) -> list[str]:
        """The variables that are reported."""
        return ["decision_sd_cents", "lapse", *([self.grid.key] if self.grid else [])]

    def listeners(self) -> pd.DataFrame:
        """Each one's medians, with their central 95% intervals."""
        levels = {"": 0.5, "_low": 0.025, "_high": 0.975}
        columns = {
            name + end: self.draws[name].quantile(level, "sample").drop_vars("quantile")
            for name in self.names
            for end, level in levels.items()
        }
        return xr.Dataset(columns).to_dataframe().reset_index()

    @cached_property
    def doubt(self) -> str:
        """Why the fit may not be trusted, if there is a reason."""
        import arviz as az

        free = [name for name in self.names if self.draws[name].std("sample").min() > 1e-12]
        posterior, doubts = self.trace["posterior"].to_dataset()[free], []
        rhat, ess = az.rhat(posterior).to_dataarray().max(), az.ess(posterior).to_dataarray().min()
        if not (rhat < _MIXED and ess > _FEWEST_EFFECTIVE):
            doubts.append(
                f"Its chains have not mixed: R-hat {rhat:.2f}, {ess:.0f} effective draws."
            )
        if self.grid and not 0.1 < self.draws["position"].median() < len(self.grid.values) - 1.1:
            doubts.append(f"{self.grid.key} is at an end of its grid, which should be widened.")
        return " ".join(doubts)

    def counted(self, rows: pd.Index, listener: str) -> Array:
        """(draw, row): the probability of the response that the curves count."""
        own = self.draws.sel(listener=listener)
        own = own.isel(
            sample=np.linspace(0, own.sizes["sample"] - 1, _PREDICTIVE_DRAWS).astype(int)
        )
        table = np.stack([one.counted[rows] for one in self.predicted], axis=1)
        position = own["position"].values[:, None] if self.grid else 0
        place = _place(np.log(own["decision_sd_cents"].values))[:, None]
        points = np.broadcast_arrays(np.arange(len(rows)), position, place)
        chance = ndimage.map_coordinates(table, points, order=1, mode="nearest")
        return chance + own["lapse"].values[:, None] * (self.predicted[0].guesses[rows] - chance)


def ranking(fits: dict[str, Fitted]) -> pd.DataFrame:
    """The models by their leave-one-out predictions, the best first, as `arviz.compare` gives them."""
    import arviz as az

    with warnings.catch_warnings(action="ignore"):  # its own columns have them
        table = az.compare({name: fit.trace for name, fit in fits.items()}, round_to="none")
    return table.rename_axis("model").reset_index()
