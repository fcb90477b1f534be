"""The generative model as PyMC graphs, to be read beside chapter 3 of the thesis.

Each part declares its own variables. This joins them: period, component, source, background, ear.
"""

import math
from collections.abc import Sequence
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
    max_pitches: int | None = None,
) -> pm.Model:
    """The generative model of one window of sound, as a PyMC model.

    Inside a model of your own, it joins that model and follows its variables.

    Parameters
    ----------
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    response
        The observed response, from `hear`. Without one, give `duration_s`.
    duration_s
        The window's length in seconds, for a model with nothing observed.
    f0_hz
        Fixes the pitch, in Hz, and gives the view that samplers use: `waveform` is a mixture of
        Gaussians, and is the only free variable. To fix the period and keep the other variables, use
        `pymc.do`.
    colour
        For the fixed-period view of a coloured background: its log power, then its colour.
    max_pitches
        Gives the model of up to so many sources. It has `count` and `snr_db`, and for each source such
        variables as ``source_0::period``, ``source_0::share`` and ``source_0::periodic``.

    Returns
    -------
    pymc.Model
        With the variables `is_periodic`, `period` (in seconds), `f0_hz`, `component`, `snr_db`,
        `periodic` (time), `waveform` (time) and `response` (channel, time), and the parts' own, such as
        a pulse train's `impulse_response` (tap). If `is_periodic` is 0, the sound has no pitch:
        `periodic` is left out of the waveform, and the background has all the power.

    Examples
    --------
    >>> from bayespitch import models
    >>> model = models.build_model("small", duration_s=0.02)
    >>> [variable.name for variable in model.free_RVs]
    ['is_periodic', 'period', 'component', 'innovation', 'waveform', 'response']
    """
    if (response is None) == (duration_s is None):
        raise ValueError("give either a response or duration_s")
    spec = load_spec(spec)
    observed = None if response is None else checked(response, spec).values
    rate_hz = spec.sound.sample_rate_hz
    window = window_of(
        spec, (duration_s or 0) * rate_hz if observed is None else observed.shape[-1]
    )
    if f0_hz is not None and max_pitches is not None:
        raise ValueError("the fixed-period view has one source: fix several periods with pymc.do")
    if f0_hz is None:
        # The user's own variables keep their names, so ours are set apart from them.
        with pm.Model("model" if spec.variables else "", spec.ear.coordinates(window)) as model:
            declare(spec, window, observed, most=max_pitches)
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
    f0_hz: Sequence[float] = (),
    periodic: bool | None = None,
    most: int | None = None,
) -> None:
    """Every variable of the generative model, of which the pitches and their presence may be given."""
    parts = spec.symbolic()
    if periodic is None:
        is_periodic = pm.Bernoulli("is_periodic", parts.period.p_periodic)
    else:
        is_periodic = pm.Deterministic("is_periodic", pt.as_tensor(np.int64(periodic)))
    if most is None and len(f0_hz) < 2:
        sounding, noise_power = _one_source(spec, window, *f0_hz)
    else:
        sounding, noise_power = _sources(
            spec.without_alternatives, window, is_periodic, f0_hz, most
        )
    mean, power = is_periodic * sounding, pt.switch(is_periodic, noise_power, POWER)

    def waveform(name: str, observed: Array | None) -> Tensor:
        return parts.background.declare(window, mean, power, name, dims="time", observed=observed)

    parts.ear.declare(window, parts.sound.gain, waveform, observed, fused=False)


def _pitch(spec: Spec, f0_hz: float | None) -> Tensor:
    if f0_hz is None:
        period = PeriodPrior(spec.period.symbolic(), spec.range_hz).declare()  # (3.5)
    else:
        period = pm.Deterministic("period", pt.as_tensor(np.float64(1 / f0_hz)))
    return pm.Deterministic("f0_hz", 1 / period)


def _sounding(
    spec: Spec,
    window: Window,
    f0: Tensor,
    lowest_hz: float | None,
    component: Tensor,
    power: Tensor,
) -> Tensor:
    source = spec.source.symbolic()
    timbres, shapes = source.counts
    timbre, shape = component // shapes % timbres, component % shapes
    for name, value in source.labels(f0, timbre, shape).items():
        pm.Deterministic(name, value)
    return source.declare(window, f0, timbre, shape, power, lowest_hz or spec.period.min_hz)


def _one_source(spec: Spec, window: Window, f0_hz: float | None = None) -> tuple[Tensor, Tensor]:
    """Its sound, and the background's power."""
    f0, sound, source = _pitch(spec, f0_hz), spec.sound.symbolic(), spec.source.symbolic()
    component = pm.Categorical("component", p=pt.exp(log_weights(sound, source)).ravel())  # (3.6)
    snr = component // math.prod(source.counts)
    pm.Deterministic("snr_db", sound.snrs_db()[snr])
    noise_power = sound.noise_powers()[snr]
    return _sounding(spec, window, f0, f0_hz, component, POWER - noise_power), noise_power


def _sources(
    spec: Spec, window: Window, is_periodic: Tensor, f0_hz: Sequence[float], most: int | None
) -> tuple[Tensor, Tensor]:
    """The sum of the first `count` sources, and the background's power."""
    sound, prior, most = spec.sound.symbolic(), spec.sources, len(f0_hz) if most is None else most
    chances = np.exp(prior.log_counts(most, 1.0)[1:])
    further = most - 1 if len(f0_hz) else pm.Categorical("further_sources", p=chances)
    count = pm.Deterministic("count", is_periodic * (1 + further))
    snr = pm.Categorical("snr", p=pt.exp(sound.log_weights()))
    pm.Deterministic("snr_db", sound.snrs_db()[snr])
    noise_power, levels, sounds = sound.noise_powers()[snr], len(prior.level_db), []
    shares = pt.as_tensor([np.resize(prior.shares(k + 1), levels) for k in range(most)])[further]
    lowest_hz = min(f0_hz, default=None)  # so that all have as many taps
    for k, given_hz in enumerate(f0_hz or [None] * most):
        with pm.Model(f"source_{k}"):
            f0, level = (
                _pitch(spec, given_hz),
                pm.Categorical("level", p=np.full(levels, 1 / levels)),
            )
            power = pm.Deterministic("share", shares[level]) * (POWER - noise_power)
            component = pm.Categorical(
                "component", p=pt.exp(spec.source.symbolic().log_weights()).ravel()
            )
            sounds.append((k < count) * _sounding(spec, window, f0, lowest_hz, component, power))
    return pm.Deterministic("periodic", pt.sum(sounds, axis=0), dims="time"), noise_power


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
