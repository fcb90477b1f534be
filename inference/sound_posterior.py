"""The posterior over more than the period: the source's sound, its impulse response, SNR and timbre."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from scipy import linalg, special

from ..models.arrays import Array
from ..models.mixture import Component
from ..models.response import coordinates, label
from ..models.seeds import Seed
from ..models.symbolic.interpreter import compile_graph
from .posterior import Cells
from .search.landscape import Landscape
from .solver import Laplace
from .threads import own_threads, spread

MAX_DRAWS = 1000
_WORTH_AVERAGING = 0.01
"""The probability that a component must have to count in the mean sound."""


@dataclass(frozen=True, eq=False, repr=False)
class SoundPosterior:
    """What a response says of its sound, given that the sound has a pitch, by Laplace's method.

    Sounds are at the spec's sample rate, and at the model's level, whose mean square is 20.
    """

    laplace: Laplace
    f0_hz: float
    cells: Cells

    def __repr__(self) -> str:
        return f"SoundPosterior: given a pitch near {self.f0_hz:.2f} Hz, model {self.laplace.spec.name}"

    @cached_property
    def _scores(self) -> Array:
        return self.laplace.components(self.f0_hz)

    @cached_property
    def _labels(self) -> Any:
        """From a period and a component's place to the settings that it stands for, by name."""
        spec, f0_hz = self.laplace.spec, pt.dscalar()
        snr, timbre, shape = pt.lscalars(3)
        named = {"snr_db": spec.sound.snrs_db()[snr]} | spec.source.labels(f0_hz, timbre, shape)
        values = compile_graph([f0_hz, snr, timbre, shape], list(named.values()))
        return lambda c: dict(zip(named, values(c.f0_hz, c.snr, c.timbre, c.shape), strict=True))

    @cached_property
    def _components(self) -> list[Component]:
        return [Component(self.f0_hz, *place) for place in np.argwhere(self._possible).tolist()]

    @property
    def _possible(self) -> Array:
        return np.isfinite(self.laplace.mixture.log_weights)

    @cached_property
    def components(self) -> xr.Dataset:
        """Along `component`: its `probability` at the pitch, with its SNR, timbre, decay and onset."""
        rows = list(map(self._labels, self._components))
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        columns["probability"] = special.softmax(self._scores.max(axis=0)[self._possible])
        return xr.Dataset({name: ("component", values) for name, values in columns.items()})

    def over(self, name: str) -> xr.DataArray:
        """The probability of each value of one setting, such as ``"snr_db"`` or ``"centroid_scale"``."""
        if name not in self.components or name == "probability":
            raise ValueError(
                f"'{name}' is not one of {', '.join(list(map(str, self.components))[:-1])}"
            )
        return self.components["probability"].groupby(self.components[name]).sum()

    @cached_property
    def periodic(self) -> xr.DataArray:
        """The posterior mean of the sound's periodic part: the sound without its background."""
        chances, best = (
            self.components["probability"].values,
            self._scores.argmax(axis=0)[self._possible],
        )
        kept = np.flatnonzero(chances >= min(_WORTH_AVERAGING, chances.max()))
        sounds = spread(lambda i: self.laplace.anchors[best[i]].split(self._components[i])[1], kept)
        time = {"time": self.laplace.mixture.window.time_s}
        return xr.DataArray(
            np.average(sounds, axis=0, weights=chances[kept]), time, name="periodic"
        )

    @own_threads()
    def draw(self, draws: int = 20, seed: Seed = 0) -> xr.Dataset:
        """Draws of the model's variables, along `draw`.

        They are `f0_hz`, the component's settings, the `periodic` part, the `waveform`, and a pulse
        train's `impulse_response`. `response` is a posterior predictive draw: what the ear would make of
        that periodic part, in a new background and with new noise of its own.
        """
        if not 1 <= draws <= MAX_DRAWS:
            raise ValueError(f"draws must be from 1 to {MAX_DRAWS}, not {draws}")
        landscape, streams = self.laplace.landscape(), np.random.default_rng(seed).spawn(draws)
        rows = spread(lambda rng: self._draw(landscape, rng), streams)
        coords = coordinates(self.laplace.spec, self.laplace.mixture.samples)
        if taps := max(len(row.get("impulse_response", ())) for row in rows):
            coords["tap"] = np.arange(taps) / self.laplace.mixture.window.rate_hz
            for row in rows:
                own = row.get("impulse_response", np.full(taps, np.nan))
                row["impulse_response"] = np.pad(own, (0, taps))[:taps]
        dims = {"periodic": ["time"], "waveform": ["time"], "impulse_response": ["tap"]}
        dims["response"] = [dim for dim in coords if dim != "tap"]
        variables = {n: (["draw", *dims.get(n, [])], [row[n] for row in rows]) for n in rows[0]}
        return xr.Dataset(variables, coords)

    def _draw(self, landscape: Landscape, rng: np.random.Generator) -> dict[str, Any]:
        mixture, f0_hz = self.laplace.mixture, float(self.cells.quantiles_hz(rng.random()))
        scores = landscape.components(
            np.log(f0_hz), landscape.plausible(landscape.grid.cell(np.log(f0_hz)))
        )
        best = scores.max(axis=0)
        place = np.unravel_index(np.argmax(best + rng.gumbel(size=best.shape)), best.shape)
        component = Component(f0_hz, *map(int, place))
        anchor = self.laplace.anchors[
            scores[:, component.snr, component.timbre, component.shape].argmax()
        ]
        marginal = anchor.marginal(mixture.noise_powers[component.snr])
        basis, loadings = mixture.covariances(f0_hz).factor(component.timbre, component.shape)
        loadings = np.sqrt(mixture.powers[component.snr]) * loadings
        # A draw from the prior, moved by what its own measurement would lack (Matheron's rule).
        seen, latent = (
            marginal.project([basis])[0].as_measurement(),
            rng.standard_normal(loadings.shape[1]),
        )
        error = np.linalg.cholesky(seen.error) @ rng.standard_normal(len(loadings))
        lack = seen.estimate - loadings @ latent - error
        latent += linalg.solve(seen.error + loadings @ loadings.T, lack, assume_a="pos") @ loadings
        periodic = basis.times(loadings @ latent)
        source = mixture.kind_of(component)[0].source
        impulse = source.impulse_response(mixture.window, f0_hz, component.shape, latent)
        again = self.laplace.likelihood.nerve.draw(periodic + marginal.noise.draw(rng), rng)
        sounds = {
            "periodic": periodic,
            "waveform": marginal.draw_with(periodic, rng),
            "response": again.T,
        }
        sounds |= {} if impulse is None else {"impulse_response": impulse}
        return {"f0_hz": f0_hz} | self._labels(component) | sounds

    @property
    def _response(self) -> xr.DataArray:
        return label(self.laplace.likelihood.response.T, self.laplace.spec)

    def predictive_check(self, draws: int = 100, seed: Seed = 0) -> xr.Dataset:
        """The response beside posterior predictive draws, by two statistics of each channel.

        `level` is the RMS, and `repetition` the correlation with itself one period later.

        Returns
        -------
        xarray.Dataset
            Along `statistic`: the `observed` value, the `replicated` ones, and `p_value`, the share of
            those that are higher. Values near 0 or 1 are what the model does not account for.
        """
        lag = round(self.laplace.mixture.window.rate_hz / self.f0_hz)

        def statistics(response: xr.DataArray) -> xr.DataArray:
            level = (response**2).mean("time") ** 0.5
            repetition = xr.corr(response, response.shift(time=lag), "time")
            return xr.concat([level, repetition], "statistic").assign_coords(
                statistic=["level", "repetition"]
            )

        observed, replicated = (
            statistics(self._response),
            statistics(self.draw(draws, seed)["response"]),
        )
        higher = (replicated > observed).mean("draw")
        return xr.Dataset({"observed": observed, "replicated": replicated, "p_value": higher})

    def to_arviz(self, draws: int = 100, seed: Seed = 0) -> xr.DataTree:
        """`draw` as ArviZ's object, with the groups posterior, posterior_predictive and observed_data."""
        drawn = self.draw(draws, seed).assign_coords(draw=np.arange(draws)).expand_dims(chain=[0])
        groups = {
            "posterior": drawn.drop_vars("response"),
            "posterior_predictive": drawn[["response"]],
        }
        return xr.DataTree.from_dict(groups | {"observed_data": self._response.to_dataset()})
