"""The generative model as PyMC graphs, to be read beside chapter 3 of the thesis.

Each part declares its own variables. This joins them: period, component, source, background, ear.
"""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from .arrays import Array, each
from .backgrounds.background import Fit
from .covariances.gaussians import GaussianMixture
from .loading import SpecLike, load_spec
from .mixture import Mixture, log_weights
from .part import POWER, Window
from .period import PeriodPrior
from .response import checked, checked_f0, window_of
from .spec import Spec
from .symbolic.interpreter import Tensor
from .symbolic.ops import LogDensity


def build_model(
    spec: SpecLike,
    response: xr.DataArray | None = None,
    *,
    duration_s: float | None = None,
    f0_hz: float | None = None,
    colour: Array | Fit | None = None,
) -> pm.Model:
    """The model of one window. Inside a model of your own, it joins that and follows its variables.

    Parameters
    ----------
    response
        Observed, as `hear` returns it. Without one, give `duration_s`.
    f0_hz
        Gives the fixed-period view, for samplers: `waveform` is a mixture of Gaussians, and is the
        only free variable. To fix the period and keep the other variables, use `pymc.do`.
    colour
        For the fixed-period view of a coloured background: its log power, then its colour.

    Returns
    -------
    pymc.Model
        With the variables `is_periodic`, `period` (in seconds), `f0_hz`, `component`, `snr_db`,
        `periodic` (time), `waveform` (time) and `response` (channel, time), and the parts' own, such as
        a pulse train's `impulse_response` (tap). If `is_periodic` is 0, the sound has no pitch:
        `periodic` is left out of the waveform, and the background has all the power.
    """
    if (response is None) == (duration_s is None):
        raise ValueError("give either a response or duration_s")
    spec = load_spec(spec)
    observed = None if response is None else checked(response, spec).values
    rate_hz = spec.sound.sample_rate_hz
    window = window_of(
        spec, (duration_s or 0) * rate_hz if observed is None else observed.shape[-1]
    )
    if f0_hz is None:
        # The user's own variables keep their names, so ours are set apart from them.
        with pm.Model("model" if spec.variables else "", spec.ear.coordinates(window)) as model:
            declare(spec, window, observed)
        return model
    fit = colour if isinstance(colour, Fit) else spec.background.given(window, colour)
    prior = Mixture(spec, window.samples).at(checked_f0(f0_hz, spec).item(), fit)
    with pm.Model(coords=spec.ear.coordinates(window), model=None) as model:
        spec.ear.declare(window, spec.sound.gain, partial(_mixed, prior), observed, fused=True)
    return model


def declare(
    spec: Spec,
    window: Window,
    observed: Array | None = None,
    f0_hz: float | None = None,
    periodic: bool | None = None,
) -> None:
    """Every variable of the generative model, of which the pitch and its presence may be given."""
    parts = spec.symbolic()
    sound, source, lowest_hz = parts.sound, parts.source, f0_hz or spec.period.min_hz
    if periodic is None:
        is_periodic = pm.Bernoulli("is_periodic", parts.period.p_periodic)
    else:
        is_periodic = pm.Deterministic("is_periodic", pt.as_tensor(np.int64(periodic)))
    if f0_hz is None:
        period = PeriodPrior(parts.period, spec.range_hz).declare()  # (3.5)
    else:
        period = pm.Deterministic("period", pt.as_tensor(np.float64(1 / f0_hz)))
    f0 = pm.Deterministic("f0_hz", 1 / period)

    component = pm.Categorical("component", p=pt.exp(log_weights(sound, source)).ravel())  # (3.6)
    timbres, shapes = source.counts
    snr, timbre, shape = (
        component // (timbres * shapes),
        component // shapes % timbres,
        component % shapes,
    )
    for name, value in (
        {"snr_db": sound.snrs_db()[snr]} | source.labels(f0, timbre, shape)
    ).items():
        pm.Deterministic(name, value)

    noise_power = sound.noise_powers()[snr]
    sounding = source.declare(window, f0, timbre, shape, POWER - noise_power, lowest_hz)
    mean, power = is_periodic * sounding, pt.switch(is_periodic, noise_power, POWER)

    def waveform(name: str, observed: Array | None) -> Tensor:
        return parts.background.declare(window, mean, power, name, dims="time", observed=observed)

    parts.ear.declare(window, sound.gain, waveform, observed, fused=False)


def _mixed(prior: GaussianMixture, name: str, observed: Array | None) -> Tensor:
    """x given Ω (3.17)."""

    def draw(template: Array, rng: np.random.Generator, size: Any) -> Array:
        return each(lambda _: prior.draw(rng), size, template)

    return pm.CustomDist(
        name,
        np.zeros(prior.background.samples),
        logp=lambda value, _: LogDensity(prior.log_density)(value),
        random=draw,
        signature="(t)->(t)",
        dims="time",
        observed=observed,
    )
