"""A user's own pieces, traced into graphs and checked before anything depends on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Constant
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import graph_inputs

from .arrays import Array
from .pieces import Tensor, envelope_reach, evaluate, slope_of
from .spec import Spec

_ARGUMENTS = {
    "envelope": ("time_s", "decay_s"),
    "kernel": ("frequency_hz", "width_hz"),
    "rectifier": ("motion",),
    "period": ("period_s",),
}


@dataclass(frozen=True, eq=False)
class Traced:
    """A function as it was when traced, so that no cache can outlive a redefinition."""

    inputs: tuple[Tensor, ...]
    output: Tensor

    def __call__(self, *arguments: Tensor) -> Tensor:
        values = pt.broadcast_arrays(*(pt.as_tensor(a).astype("float64") for a in arguments))
        result = vectorize_graph(self.output, dict(zip(self.inputs, values, strict=True)))
        return result + pt.zeros_like(values[0])


def traced(name: str, piece: Any, spec: Spec) -> Traced:
    """Trace one piece on scalars, and refuse it with the cause if the engines could not follow it."""
    inputs = tuple(pt.dscalar(argument) for argument in _ARGUMENTS[name])
    form = f"a function of ({', '.join(_ARGUMENTS[name])}) written with pytensor.tensor"
    try:
        if name == "period":
            import pymc as pm

            form = "one PyMC distribution with fixed parameters, such as pm.LogNormal.dist(-5, 1)"
            output = pm.logp(piece, *inputs)
        else:
            output = pt.as_tensor(piece(*inputs))
    except Exception as error:
        raise ValueError(f"the {name} must be {form}; tracing it raised {error!r}") from error
    if output.ndim != 0 or not output.dtype.startswith("float"):
        raise ValueError(f"the {name} must be {form}, with one real value for each input")
    if any(not isinstance(v, Constant) and v not in inputs for v in graph_inputs([output])):
        raise ValueError(f"the {name} must be {form}, with no random or shared variables in it")
    result = Traced(inputs, output)
    with np.errstate(all="ignore"):
        _CHECKS[name](result, spec)
    return result


def _require(holds: Array, name: str, rule: str, **points: Array) -> None:
    if not holds.all():
        first = np.argmin(holds)
        at = ", ".join(
            f"{k} = {np.broadcast_to(v, holds.shape).flat[first]:g}" for k, v in points.items()
        )
        raise ValueError(f"the {name} must be {rule}, and is not at {at}")


def _check_envelope(piece: Traced, _: Spec) -> None:
    decay_s = np.array([[1e-4], [3e-3], [3e-2]])
    time_s = decay_s * np.linspace(0, 30, 301)
    values = evaluate(piece, time_s, decay_s)
    sound = np.isfinite(values) & (values >= 0)
    _require(sound, "envelope", "a finite variance, not negative", time_s=time_s, decay_s=decay_s)
    _require(values.any(axis=1, keepdims=True), "envelope", "positive somewhere", decay_s=decay_s)
    envelope_reach(piece)


def _check_kernel(piece: Traced, spec: Spec) -> None:
    frequency_hz = np.geomspace(20, spec.sound.sample_rate_hz / 2, 100)
    width_hz = np.array([[100.0], [1000.0], [np.inf]])
    values = evaluate(piece, frequency_hz, width_hz)
    rule = "finite (the width is infinite when uncoupled)"
    _require(np.isfinite(values), "kernel", rule, frequency_hz=frequency_hz, width_hz=width_hz)
    _require(
        values[1:].any(axis=1, keepdims=True), "kernel", "non-zero somewhere", width_hz=width_hz[1:]
    )


def _check_rectifier(piece: Traced, _: Spec) -> None:
    motion = np.outer([1, -1], np.geomspace(1e-9, 7e4, 400)).ravel()
    values = evaluate(piece, motion)
    _require(
        np.isfinite(values), "rectifier", "finite (pt.softplus does not overflow)", motion=motion
    )
    if np.ptp(values) == 0:
        raise ValueError("the rectifier must vary with the motion")
    slopes = evaluate(slope_of(piece, 0), motion)
    _require(np.isfinite(slopes), "rectifier", "differentiable, with a finite slope", motion=motion)
    # The engines interpolate it, which would hide a jump or a very fine ripple.
    from .rectifier import compile_rectifier

    motion = np.linspace(-30, 30, 60001)
    values = evaluate(piece, motion)
    close = np.abs(compile_rectifier(piece)(motion)[0] - values) < 2e-3 * np.ptp(values)
    steady = np.abs(np.diff(values, append=values[-1])) < 0.05 * np.ptp(values)
    _require(close & steady, "rectifier", "continuous", motion=motion)


def _check_period(piece: Traced, spec: Spec) -> None:
    period_s = 1 / np.geomspace(*spec.range_hz, 4096)
    try:
        values = evaluate(piece, period_s)
    except ValueError as error:
        raise ValueError(
            f"the period's distribution is impossible: {error}".splitlines()[0]
        ) from None
    if not np.trapezoid(np.exp(values), -period_s) > 1e-6:
        raise ValueError(
            f"the period's distribution has next to no mass between {period_s[-1]:g} and "
            f"{period_s[0]:g}, the spec's range: it must be for the period in seconds, not for f0"
        )


_CHECKS = {
    "envelope": _check_envelope,
    "kernel": _check_kernel,
    "rectifier": _check_rectifier,
    "period": _check_period,
}
