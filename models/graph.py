"""The generative model as PyMC graphs, to be read beside chapter 3 of the thesis."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomGeneratorType
from pytensor.tensor.signal import convolve1d

from .arrays import Array
from .ear import Periphery, periphery
from .filters import FourierSeries
from .interpreter import compile_graph
from .loading import SpecLike, load_spec
from .mixture import Mixture
from .ops import Filter, LogDensity
from .period import checked_f0, period_prior
from .pieces import Tensor, envelope_of, envelope_reach, rectifier_of, train_gain
from .response import check_draws, check_length, checked, coordinates
from .seeds import Seed
from .spec import TIMBRE_KEYS, Period, Spec
from .train import pulse_train


def build_model(
    spec: SpecLike,
    response: xr.DataArray | None = None,
    *,
    duration_s: float | None = None,
    f0_hz: float | None = None,
    colour: Array | None = None,
) -> pm.Model:
    """The model of one window.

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
        With the variables `period` (in seconds), `f0_hz`, `component`, `impulse_response` (tap),
        `periodic` (time), `waveform` (time) and `response` (channel, time). An aperiodic source has
        no impulse response.
    """
    if (response is None) == (duration_s is None):
        raise ValueError("give either a response or duration_s")
    spec = load_spec(spec)
    observed = None if response is None else checked(response, spec).values
    samples = observed.shape[-1] if observed is not None else _samples(duration_s or 0.0, spec)
    mixture = Mixture(spec, samples)
    with pm.Model(coords=coordinates(spec, samples)) as model:
        # With no ear the waveform is the response, so that is the variable that may be observed.
        earless = spec.ear.kind == "none"
        name, seen = ("response", observed) if earless else ("waveform", None)
        if f0_hz is None:
            waveform = _generative_waveform(mixture, name, seen)
        else:
            waveform = _mixture_waveform(
                mixture, checked_f0(f0_hz, spec).item(), colour, name, seen
            )
        if earless:
            pm.Deterministic("waveform", waveform.copy(), dims="time")
        elif f0_hz is None:
            mean = mean_response(waveform, spec)
            noise_sd = periphery(spec).noise_sd
            pm.Normal("response", mean, noise_sd, dims=("channel", "time"), observed=observed)
        else:
            _fused_response(waveform, periphery(spec), observed)
    return model


def _samples(duration_s: float, spec: Spec) -> int:
    check_length(duration_s * spec.sound.sample_rate_hz, spec)
    return round(duration_s * spec.sound.sample_rate_hz)


def mean_response(waveform: Tensor, spec: Spec) -> Tensor:
    """l ∗ r(bᵢ ∗ x) as (channel, time) (3.22)."""
    ear = periphery(spec)
    return Filter(ear.low_pass)(rectifier_of(spec)(Filter(ear.gammatone)(waveform))).T


def _period(spec: Spec) -> Tensor:
    """Ω (3.5)."""
    shortest, longest = (1 / hz for hz in spec.range_hz[::-1])
    if spec.period.prior == "uniform" and spec.piece("period") is None:
        return pm.Uniform("period", shortest, longest)
    prior = period_prior(spec)

    def log_density(value: Tensor) -> Tensor:
        return pt.switch(
            (value >= shortest) & (value <= longest), prior.log_density(value), -np.inf
        )

    return pm.CustomDist(
        "period",
        logp=log_density,
        random=lambda rng, size: prior.quantile(rng.random(size)),
        support_point=lambda rv, size: pt.zeros_like(rv) + prior.quantile(0.5),
        default_transform=pm.distributions.transforms.Interval(shortest, longest),
    )


def _generative_waveform(mixture: Mixture, name: str, observed: Array | None) -> Tensor:
    spec, samples, model = mixture.spec, mixture.samples, pm.modelcontext(None)
    period = _period(spec)
    f0_hz = pm.Deterministic("f0_hz", 1 / period)

    component = pm.Categorical("component", p=np.exp(mixture.log_weights).ravel())
    places = np.indices(mixture.shape).reshape(3, -1)
    snr, scale, shape = (pt.as_tensor(place)[component] for place in places)
    timbre = [
        pm.Deterministic(key, pt.as_tensor(values)[scale])
        for key, values in zip(TIMBRE_KEYS, np.array(spec.impulse_response.timbres).T, strict=True)
    ]
    power = pt.as_tensor(mixture.powers)[snr]
    if spec.aperiodicity:
        periodic = _wandering_partials(spec, samples, f0_hz, timbre, power)
    else:
        periodic = _filtered_train(spec, samples, period, f0_hz, shape, timbre, power)

    noise_power = pt.as_tensor(mixture.noise_powers)[snr]
    if (family := mixture.colours) is None:
        return pm.Normal(
            name, periodic, pt.sqrt(noise_power), dims="time", observed=observed
        )  # (3.8)
    model.add_coord("colour_term", np.arange(family.size))
    log_power = pm.Normal("background_log_power", pt.log(noise_power), family.level_sd)
    colour = pm.Normal("background_colour", dims="colour_term")
    if spec.background.p_white:
        colour = colour * (1 - pm.Bernoulli("background_is_white", spec.background.p_white))
    spectrum = family.spectrum(log_power, colour)
    autocovariance = Filter(FourierSeries(2 * family.frequency_hz.size - 2))(
        pt.stack([spectrum, 0 * spectrum])
    )
    covariance = _toeplitz(autocovariance, samples, family.frequency_hz.size - 1)
    return pm.MvNormal(name, periodic, covariance, dims="time", observed=observed)


def _toeplitz(autocovariance: Tensor, samples: int, last_lag: int) -> Tensor:
    lags = np.abs(np.subtract.outer(*[np.arange(samples, dtype=np.int32)] * 2))
    # PyTensor would inspect a NumPy index one element at a time.
    return autocovariance[pt.constant(np.minimum(lags, last_lag))]


def _filtered_train(
    spec: Spec,
    samples: int,
    period: Tensor,
    f0_hz: Tensor,
    shape: Tensor,
    timbre: list[Tensor],
    power: Tensor,
) -> Tensor:
    """The pulse train through a random impulse response."""
    prior, rate_hz = spec.impulse_response, spec.sound.sample_rate_hz
    decay_s = pm.Deterministic("decay_s", pt.stack(prior.decays_s(period))[shape // prior.onsets])
    onset_s = pm.Deterministic("onset_s", period * (shape % prior.onsets) / prior.onsets)

    # Taps and harmonics are sized for the longest period; envelope and taper silence the rest.
    envelope, slowest_s = envelope_of(spec), max(prior.decays_s(1 / spec.period.min_hz))
    taps = int(np.ceil(envelope_reach(envelope) * slowest_s * rate_hz)) + 1
    pm.modelcontext(None).add_coord("tap", np.arange(taps) / rate_hz)
    time_s = pt.as_tensor(np.arange(taps) / rate_hz)
    variances = pm.Deterministic("envelope", envelope(time_s, decay_s), dims="tap")  # (3.4)
    innovation = pm.Normal("innovation", dims="tap")
    impulse = pm.Deterministic("impulse_response", pt.sqrt(variances) * innovation, dims="tap")

    train = pulse_train(spec, taps, samples, f0_hz, onset_s, timbre)  # (3.1, 5.1)
    gain = pt.sqrt(power / convolve1d(train**2, variances, mode="valid").mean())
    return pm.Deterministic(
        "periodic", gain * convolve1d(train, impulse, mode="valid"), dims="time"
    )


def _wandering_partials(
    spec: Spec, samples: int, f0_hz: Tensor, timbre: list[Tensor], power: Tensor
) -> Tensor:
    """A Gaussian band of noise around each harmonic."""
    rate_hz = spec.sound.sample_rate_hz
    frequency_hz = f0_hz * np.arange(1.0, np.ceil(rate_hz / 2 / spec.period.min_hz))
    powers = train_gain(spec)(frequency_hz, f0_hz, *timbre) ** 2
    phase = 2 * np.pi * np.arange(samples)[:, None] / rate_hz * frequency_hz
    bands = pt.cos(phase) * pt.exp(-0.5 * pt.sqr(spec.aperiodicity * phase))
    # A trace of white noise keeps the matrix definite.
    lags = power * pt.dot(bands, powers) / powers.sum() + 1e-8 * (np.arange(samples) == 0)
    return pm.MvNormal(
        "periodic", np.zeros(samples), _toeplitz(lags, samples, samples), dims="time"
    )


def _mixture_waveform(
    mixture: Mixture, f0_hz: float, colour: Array | None, name: str, observed: Array | None
) -> Tensor:
    """x given Ω (3.17)."""
    prior = mixture.at(f0_hz, colour)

    def draw(template: Array, rng: np.random.Generator, size: tuple[int, ...] | None) -> Array:
        return _each(lambda _: prior.draw(rng), template, size)

    return pm.CustomDist(
        name,
        np.zeros(mixture.samples),
        logp=lambda value, _: LogDensity(prior.log_density)(value),
        random=draw,
        signature="(t)->(t)",
        dims="time",
        observed=observed,
    )


def _fused_response(waveform: Tensor, ear: Periphery, observed: Array | None) -> None:
    """The same response, with its log density and gradient from one pass through the kernels."""

    def draw(waveform: Array, _: Array, rng: np.random.Generator, size: Any) -> Array:
        return _each(lambda x: rng.normal(ear.mean_response(x).T, ear.noise_sd), waveform, size)

    pm.CustomDist(
        "response",
        waveform,
        np.array(ear.gammatone.centre_hz),
        logp=lambda value, x, _: LogDensity(ear.log_likelihood)(x, value.T),
        random=draw,
        signature="(t),(c)->(c,t)",
        dims=("channel", "time"),
        observed=observed,
    )


def _each(draw: Callable[[Array], Array], waveforms: Array, size: tuple[int, ...] | None) -> Array:
    batch = waveforms.shape[:-1] if size is None else tuple(size)
    rows = np.broadcast_to(waveforms, (*batch, waveforms.shape[-1])).reshape(
        -1, waveforms.shape[-1]
    )
    draws = np.array([draw(row) for row in rows])
    return draws.reshape(*batch, *draws.shape[1:])


def simulate(
    spec: SpecLike,
    duration_s: float = 0.08,
    draws: int = 1,
    *,
    f0_hz: float | None = None,
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw sounds and responses from the generative model. They are not rescaled.

    Returns
    -------
    xarray.Dataset
        The model's variables along `draw`. Each ``response.isel(draw=i)`` is ready for inference.
    """
    check_draws(spec := load_spec(spec), duration_s, draws)
    attrs = {"spec": spec.to_toml()}
    if f0_hz is not None:
        f0_hz = checked_f0(f0_hz, spec).item()
        # Only the sizes depend on the range now.
        near = {"min_hz": min(f0_hz, 0.9 * spec.highest_f0_hz), "max_hz": 2 * f0_hz}
        others = [name for name in spec.python_pieces if name != "period"]
        pieces = spec.pieces._replace(period=None)
        spec = spec.edit(period=Period(**near), pieces=pieces, python_pieces=others)
    model = build_model(spec, duration_s=duration_s)
    if f0_hz is not None:
        model = pm.do(model, {"period": 1 / f0_hz})
    names = [name for name in model.named_vars if name != "innovation"]
    outputs, rng = [model[name] for name in names], np.random.default_rng(seed)
    streams = [v for v in graph_inputs(outputs) if isinstance(v.type, RandomGeneratorType)]
    draw = compile_graph(streams, outputs)  # `pymc.draw`, without its seconds of compiling
    values = zip(*(draw(*rng.spawn(len(streams))) for _ in range(draws)), strict=True)
    variables = {
        name: (("draw", *model.named_vars_to_dims.get(name, ())), np.array(value))
        for name, value in zip(names, values, strict=True)
    }
    coords = {dim: np.array(labels) for dim, labels in model.coords.items()}
    return xr.Dataset(variables, coords, attrs)
