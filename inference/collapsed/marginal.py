"""`LaplaceMarginal`: the evidence as an Op, for a PyMC model of the prior's own numbers."""

import copy
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.basic import Apply
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors

from ...models.arrays import Array
from ...models.loading import SpecLike, load_spec
from ...models.mixture import log_weights as weights_of
from ...models.part import POWER, log_total
from ...models.response import checked_f0
from ...models.spec import Spec
from ...models.symbolic.interpreter import Tensor, compile_graph, value_of
from ...models.symbolic.ops import ValueAndGradients
from ...models.symbolic.variables import roots
from ..search.tuning import CONTENTION
from ..solver import Laplace, ResidualWarning
from ..threads import own_threads
from .expression import Expression
from .rules import rule_at, rules_over

STRAY_NATS = 2.0
"""A frozen evidence that is this far from a fresh one has strayed: shared modes alone can do that much."""

_FIRST_AUDIT, _AUDIT_SPACING, _RECENT = 1000, 4, 100
"""A sampler's median over its recent points is checked after its first thousand, then ever more seldom."""

_PEAK_MARGIN = 6.0
"""In nats: peaks over periods that are this far behind are left out, unless the period's prior varies."""

_ARGUMENTS = {"centroid_scale": 0, "centroid_exponent": 0, "decay_stretch": 0, "log_weights": 3}
"""Those of a call, with their numbers of dimensions."""

_SHAPING = ("decay_periods", "decay_ms", "decay_weights", "onset_weights", "envelope")
"""Settings that change which shapes matter."""


class StrayWarning(UserWarning):
    """A sampler has gone where a `LaplaceMarginal` is over 2 nats from the true Laplace evidence.

    Call `refresh`, and sample again.

    Examples
    --------
    >>> from bayespitch import inference
    >>> import warnings
    >>> warnings.simplefilter("error", inference.StrayWarning)  # to stop at the first
    """


class _Shared:
    """What all calls of one `LaplaceMarginal` have in common, and `refresh` replaces."""

    def __init__(
        self, response: xr.DataArray, spec: Spec, f0_hz: float | None, no_pitch: bool
    ) -> None:
        self.response, self.spec, self.f0_hz, self.no_pitch = response, spec, f0_hz, no_pitch
        self.freeze(spec.at())

    @own_threads()
    def freeze(self, numbers: Spec) -> None:
        """Find the modes, and the peaks over periods, under a spec with no variables."""
        self.laplace = Laplace(self.response, numbers)
        self.posterior, self.value = self._evidence(self.laplace)
        self.functions: dict[tuple[str, ...], Callable[..., list[Array]]] = {}
        self.recent: deque[Sequence[Array]] = deque(maxlen=_RECENT)
        self.calls, self.audit = 0, float(_FIRST_AUDIT)
        if not self.spec.variables:  # else they are needed again at once
            self.lighten()

    def lighten(self) -> None:
        """Let go of the large matrices, since a model may have hundreds of sounds."""
        self.laplace.anchors = [anchor.bare() for anchor in self.laplace.anchors]

    def _evidence(self, laplace: Laplace) -> tuple[Any, float]:
        posterior = None if self.f0_hz else laplace.posterior()
        value = (
            posterior.cells.total if posterior else laplace.log_evidence(self.f0_hz or []).item()
        )
        return posterior, float(laplace.either(value)) if self.no_pitch else value

    def fresh(self, numbers: Spec) -> float:
        """The evidence under another spec, from modes of its own in the same basins."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ResidualWarning)
            return self._evidence(Laplace(self.response, numbers, near=self.laplace.anchors))[1]

    @own_threads()
    def expression(self, parts: Spec, log_weights: Tensor, every_decay: bool) -> Tensor:
        """The evidence under symbolic parts."""
        laplace, builder = self.laplace, Expression(parts, log_weights)
        if self.f0_hz:
            rules = [rule_at(laplace, self.f0_hz, every_decay)]
        else:
            margin = CONTENTION if parts.period.python.free else _PEAK_MARGIN
            rules = rules_over(laplace, self.posterior, margin, every_decay)
        value = builder.periodic(rules, integrated=not self.f0_hz)
        if self.no_pitch:
            anchor = max(laplace.anchors, key=lambda anchor: anchor.background_evidence(POWER))
            chance = pt.as_tensor(parts.period.p_periodic).astype("float64")
            value = log_total(
                pt.stack([pt.log(chance) + value, pt.log1p(-chance) + builder.no_pitch(anchor)])
            )
        self.lighten()
        return value


class LaplaceMarginal(ValueAndGradients):
    """The log-evidence as a PyTensor Op, so that PyMC can sample the numbers of the prior.

    Calling it gives log P(A) in nats, with the waveform and the period integrated out, or log P(A|Ω) if
    it has `f0_hz`. Any number of the spec's prior may be a PyMC variable.

    The likelihood's expansions and the nodes in Ω are found when the Op is made, at those variables'
    starting values, and frozen. So the Op is a pure function, and its gradient is exact for the value
    that it returns. A `StrayWarning` says if a sampler settles where that value is no longer right, and
    `refresh` mends it.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    f0_hz
        The pitch, in Hz. By default it is integrated out.
    no_pitch
        Whether the sound may have no pitch, by the spec's `p_periodic`. By default the evidence is
        given a pitch, as `log_evidence` is, unless `p_periodic` is a variable.

    Examples
    --------
    >>> import pymc as pm
    >>> from bayespitch import inference, models
    >>> spec = models.load_spec("small")
    >>> response = models.simulate(spec, 0.02, f0_hz=250)["response"][0]
    >>> with pm.Model() as model:
    ...     free = spec.edit(impulse_response={"centroid_scale": pm.LogNormal("scale", 4, 0.5)})
    ...     _ = pm.Potential("evidence", inference.LaplaceMarginal(response, free, f0_hz=250)())
    >>> model.free_RVs  # ready for pm.sample
    [scale]
    """

    __props__ = ("_shared", "_given")

    def __init__(
        self,
        response: xr.DataArray,
        spec: SpecLike,
        f0_hz: float | None = None,
        *,
        no_pitch: bool | None = None,
    ) -> None:
        self.spec = load_spec(spec)
        f0_hz = None if f0_hz is None else checked_f0([f0_hz], self.spec).item()
        no_pitch = self.spec.period.is_free("p_periodic") if no_pitch is None else no_pitch
        self._shared = _Shared(response, self.spec, f0_hz, no_pitch)
        self._given: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"LaplaceMarginal{{{self.spec.name}}}"

    def __call__(
        self,
        centroid_scale: Tensor = None,
        centroid_exponent: Tensor = None,
        decay_stretch: Tensor = None,
        log_weights: Tensor = None,
    ) -> Tensor:
        """The log-evidence, which follows the spec's variables and any of these.

        Parameters
        ----------
        centroid_scale, centroid_exponent
            One value each, in place of those over which the spec integrates.
        decay_stretch
            A factor on every decay time.
        log_weights
            The components' log prior weights, as (snr, timbre, decay × onset).
        """
        values = centroid_scale, centroid_exponent, decay_stretch, log_weights
        given = {
            name: pt.as_tensor(np.asarray(value, float) if np.isscalar(value) else value)
            for name, value in zip(_ARGUMENTS, values, strict=True)
            if value is not None
        }
        for name, value in given.items():
            if value.ndim != _ARGUMENTS[name]:
                raise ValueError(
                    f"{name} must have {_ARGUMENTS[name]} dimensions, not {value.ndim}"
                )
            if name != "log_weights" and not self.spec.source.uses("centroid_scale"):
                raise ValueError(f"this spec's source has no use for {name}")
        op = copy.copy(self)
        op._given = tuple(given)
        op._function()
        return ValueAndGradients.__call__(op, *self.spec.variables, *given.values())

    def _split(self, inputs: Sequence[Any]) -> tuple[dict[Tensor, Any], dict[str, Any]]:
        """The inputs for the spec's variables, and those for the call's arguments."""
        variables = self.spec.variables
        own, given = inputs[: len(variables)], inputs[len(variables) :]
        return dict(zip(variables, own, strict=True)), dict(zip(self._given, given, strict=True))

    def _source_changes(self, source: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        changes: dict[str, Any] = {
            key: (given[key],) for key in ("centroid_scale", "centroid_exponent") if key in given
        }
        changes |= {"centroid_weights": None} if "centroid_scale" in given else {}
        if "decay_stretch" in given:
            key = "decay_periods" if source.decay_ms is None else "decay_ms"
            changes[key] = tuple(given["decay_stretch"] * decay for decay in getattr(source, key))
            changes["decay_weights"] = source.decay_weights
        return changes

    def _function(self) -> Callable[..., list[Array]]:
        """From the inputs' values to the evidence and its gradients."""
        shared, variables = self._shared, self.spec.variables
        if not (variables or self._given):
            return lambda: [np.array(shared.value)]
        if self._given not in shared.functions:
            inputs = [pt.tensor(dtype="float64", shape=(None,) * v.ndim) for v in variables]
            inputs += [
                pt.tensor(dtype="float64", shape=(None,) * _ARGUMENTS[n]) for n in self._given
            ]
            own, given = self._split(inputs)
            stand_ins = {
                v: pt.specify_shape(new, v.type.shape).astype(v.dtype) for v, new in own.items()
            }
            parts = self.spec.symbolic(stand_ins)
            source = parts.source.with_tensors(**self._source_changes(parts.source, given))
            parts = parts.model_copy(update={"impulse_response": source})
            weights = given.get("log_weights", weights_of(parts.sound, source))
            every_decay = "log_weights" in given or source.is_free(*_SHAPING)
            value = shared.expression(parts, weights, every_decay)
            slopes = pytensor.grad(value, inputs, disconnected_inputs="ignore")
            merged = rewrite_graph([value, *slopes], include=())
            with np.errstate(divide="ignore"):  # the log of a probability of zero
                shared.functions[self._given] = compile_graph(inputs, merged)
        return shared.functions[self._given]

    def make_node(self, *inputs: Tensor) -> Apply:
        if "log_weights" in self._given:
            source = self.spec.source.with_tensors(
                **self._source_changes(self.spec.source, self._split(inputs)[1])
            )
            shape = self._shared.laplace.mixture.shape[0], *source.counts
            if any(n not in (None, m) for n, m in zip(inputs[-1].type.shape, shape, strict=True)):
                raise ValueError(
                    f"log_weights must have the shape {shape}, not {inputs[-1].type.shape}"
                )
        return super().make_node(*inputs)

    def _frozen(self, inputs: Sequence[Array]) -> list[Array]:
        """The value and its gradients, or −inf where the numbers are impossible."""
        with np.errstate(all="ignore"), own_threads():
            try:
                found = self._function()(*inputs)
            except np.linalg.LinAlgError:
                found = [np.array(np.nan)]
        if all(np.isfinite(part).all() for part in found):
            return found
        return [np.array(-np.inf), *map(np.zeros_like, inputs)]

    def evaluate(self, *inputs: Array) -> Sequence[Any]:
        shared = self._shared
        shared.calls += 1
        shared.recent.append([np.array(value) for value in inputs])
        if inputs and shared.calls >= shared.audit and "log_weights" not in self._given:
            shared.audit *= _AUDIT_SPACING
            middle = [np.median(values, axis=0) for values in zip(*shared.recent, strict=True)]
            if abs(drift := self._drift(middle)) > STRAY_NATS:
                shared.audit = np.inf
                warnings.warn(
                    f"the sampler has strayed from where LaplaceMarginal was frozen, and its evidence "
                    f"there is {abs(drift):.1f} nats out: call `refresh(trace)`, and sample again",
                    StrayWarning,
                    stacklevel=2,
                )
        return self._frozen(inputs)

    def _numbers(self, inputs: Sequence[Array]) -> Spec:
        own, given = self._split(inputs)
        spec = self.spec.at(own)
        changes = self._source_changes(spec.source, {k: v.tolist() for k, v in given.items()})
        return spec.edit(impulse_response=changes)

    def _drift(self, inputs: Sequence[Array]) -> float:
        try:
            numbers = self._numbers(inputs)
        except ValueError:  # out of a setting's range, where only the frozen evidence can go
            return 0.0
        return float(self._frozen(inputs)[0]) - self._shared.fresh(numbers)


def refresh(trace: Any, model: pm.Model | None = None) -> Array:
    """Freeze every `LaplaceMarginal` of a model again, at a posterior's mean. Then sample again.

    Parameters
    ----------
    trace
        What `pymc.sample` returned, or values by name, as from `pymc.find_MAP`.
    model
        By default the one whose ``with`` block this is in.

    Returns
    -------
    numpy.ndarray
        How far each evidence was from its new value there, in nats.

    Examples
    --------
    >>> import pymc as pm
    >>> from bayespitch import inference, models
    >>> spec = models.load_spec("small")
    >>> response = models.simulate(spec, 0.02, f0_hz=250)["response"][0]
    >>> with pm.Model():
    ...     free = spec.edit(impulse_response={"centroid_scale": pm.LogNormal("scale", 4, 0.5)})
    ...     _ = pm.Potential("evidence", inference.LaplaceMarginal(response, free, f0_hz=250)())
    ...     abs(inference.refresh({"scale": 60.0})) < 2
    array([ True])
    """
    model = pm.modelcontext(model)
    point = trace if isinstance(trace, dict) else trace["posterior"].mean(("chain", "draw"))
    outputs = [*model.potentials, *model.deterministics, *model.basic_RVs]
    nodes = dict.fromkeys(v.owner for v in ancestors(outputs) if v.owner)
    moves = []
    for node in (node for node in nodes if isinstance(node.op, LaplaceMarginal)):
        known = {
            root: np.asarray(point[root.name]) for root in roots(node.inputs) if root.name in point
        }
        if lacking := [root for root in roots(node.inputs) if root.owner and root not in known]:
            raise ValueError(f"the trace has no value of '{lacking[0]}'")
        inputs = value_of(list(node.inputs), known)
        before = node.op._frozen(inputs)[0]
        node.op._shared.freeze(node.op._numbers(inputs))
        moves.append(before - node.op._frozen(inputs)[0])
    return np.array(moves)


def build_collapsed_model(
    spec: SpecLike, response: xr.DataArray, f0_hz: float | None = None
) -> pm.Model:
    """The model with the waveform, and by default the period, integrated out.

    Its log density is the potential `log_evidence`. To give the prior's numbers priors of their own, use
    `LaplaceMarginal` in a model of yours.

    Parameters
    ----------
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    f0_hz
        The pitch, in Hz. By default it is integrated out.

    Returns
    -------
    pymc.Model
        It has no free variables.

    Examples
    --------
    >>> from bayespitch import inference, models
    >>> response = models.simulate("small", 0.02, f0_hz=250)["response"][0]
    >>> inference.build_collapsed_model("small", response, f0_hz=250).potentials
    [log_evidence]
    """
    with pm.Model() as model:
        pm.Potential("log_evidence", LaplaceMarginal(response, spec, f0_hz)())
    return model
