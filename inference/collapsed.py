"""The collapsed model: the waveform is integrated out by a PyTensor Op."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from ..models.arrays import Array, kernel, log_sum_exp
from ..models.harmonics import Harmonics, covariances
from ..models.loading import SpecLike, load_spec
from ..models.noise import Noise
from ..models.ops import ValueAndGradients
from ..models.period import checked_f0
from ..models.pieces import Tensor, train_gain
from ..models.source import envelope_moments
from .gaussian import Measurement, Projection
from .laplace import Laplace
from .threads import spread

_MARGIN = 8.0


@dataclass(frozen=True, eq=False)
class _Term:
    """All that is frozen for one period and SNR."""

    node: int
    snr: int
    f0_hz: float
    base: float
    power: float
    shapes: Array
    projection: Projection
    gram: Array
    measurements: dict[int, Measurement] = field(default_factory=dict)
    moments: dict[float, list[Array]] = field(default_factory=dict)


class LaplaceMarginal(ValueAndGradients):
    """log P(A|Ω), or log P(A) with Ω integrated out, as a function of the prior's parameters.

    The expansions of the likelihood are found here, from the response and the spec, and frozen. So
    the Op is a pure function, and its gradient is exact for the value that it returns.

    Parameters
    ----------
    f0_hz
        The period. By default it is integrated out, on nodes placed under the spec's own prior.

    Examples
    --------
    >>> with pm.Model():  # doctest: +SKIP
    ...     scale = pm.LogNormal("scale", np.log(50), 1)
    ...     for i, response in enumerate(responses):
    ...         pm.Potential(f"sound{i}", LaplaceMarginal(response, spec)(centroid_scale=scale))
    """

    __props__ = ("_terms",)
    varying = 3

    def __init__(self, response: xr.DataArray, spec: SpecLike, f0_hz: float | None = None) -> None:
        spec = load_spec(spec)
        if spec.impulse_response.train != "steady" or spec.aperiodicity:
            raise ValueError(
                "LaplaceMarginal needs the steady train and no aperiodicity; "
                "`log_evidence` and `compare_models` take any spec"
            )
        laplace = Laplace(response, spec)
        self.spec, self._mixture_weights = spec, laplace.mixture.log_weights
        self._negligible = laplace.mixture.negligible
        if f0_hz is None:
            log_f0, log_weights = laplace.posterior().nodes
            self.f0_hz = np.exp(log_f0)
            log_weights = log_weights + laplace.landscape().log_prior(log_f0)
        else:
            self.f0_hz, log_weights = checked_f0([f0_hz], spec), np.zeros(1)
        jobs = list(enumerate(zip(self.f0_hz, log_weights, strict=True)))
        frozen = spread(lambda job: _freeze(laplace, job[0], *job[1]), jobs)
        self._terms = tuple(term for terms in frozen for term in terms)

    def __str__(self) -> str:
        return f"LaplaceMarginal{{{self.spec.name}}}"

    def __call__(
        self,
        centroid_scale: Tensor = None,
        centroid_exponent: Tensor = None,
        decay_stretch: Tensor = 1.0,
        log_weights: Tensor = None,
    ) -> Tensor:
        """The log-evidence. Each parameter may be a PyMC variable, and by default is the spec's.

        Parameters
        ----------
        centroid_scale, centroid_exponent
            One value each, in place of those over which the spec integrates.
        decay_stretch
            A factor on every decay time.
        log_weights
            The components' log prior weights, as (snr, timbre, decay × onset).
        """
        prior, rate_hz = self.spec.impulse_response, self.spec.sound.sample_rate_hz
        axes = prior.timbre_axes
        snrs, _, shapes = self._mixture_weights.shape
        weights = self._mixture_weights.reshape(snrs, *map(len, axes), shapes)
        for axis, given in enumerate([centroid_scale, centroid_exponent]):
            if given is not None:
                axes[axis], weights = (
                    (given,),
                    np.logaddexp.reduce(weights, axis + 1, keepdims=True),
                )
        timbres = (pt.stack(values)[:, None] for values in zip(*product(*axes), strict=True))
        f0_hz = pt.as_tensor(self.f0_hz[:, None, None])
        ranks = np.arange(1.0, np.ceil(rate_hz / 2 / self.f0_hz.min()))
        gains = train_gain(self.spec)(ranks * f0_hz, f0_hz, *timbres)
        log_weights = weights.reshape(snrs, -1, shapes) if log_weights is None else log_weights
        return super().__call__(gains, decay_stretch, log_weights)

    def evaluate(self, *inputs: Array) -> tuple[float, Array, float, Array]:
        """The value, and its gradients in the harmonics' gains, the stretch and the weights."""
        gains, stretch, log_weights = inputs
        if not (np.isfinite(gains).all() and gains.any(axis=-1).all() and 0 < stretch < 100):
            return -np.inf, np.zeros_like(gains), 0.0, np.zeros_like(log_weights)
        strong = gains**2 >= self._negligible * np.max(gains**2, axis=-1, keepdims=True)
        counts = gains.shape[-1] - np.argmax(strong[..., ::-1], axis=-1)
        parts: list[Any] = []
        for term in self._terms:
            for scale, count in enumerate(np.minimum(counts[term.node], len(term.gram) // 2)):
                values, *slopes = self._score(term, gains[term.node, scale, :count], float(stretch))
                values += term.base + log_weights[term.snr, scale, term.shapes]
                parts.append((term, scale, values, *slopes))
        total = float(log_sum_exp(np.concatenate([part[2] for part in parts])))
        by_gain, by_stretch, by_weight = np.zeros_like(gains), 0.0, np.zeros_like(log_weights)
        for term, scale, values, gain_slopes, stretch_slopes in parts:
            shares = np.exp(values - total)
            by_gain[term.node, scale, : gain_slopes.shape[1]] += shares @ gain_slopes
            by_stretch += shares @ stretch_slopes
            by_weight[term.snr, scale, term.shapes] += shares
        return total, by_gain, by_stretch, by_weight

    def _score(self, term: _Term, gains: Array, stretch: float) -> tuple[Array, Array, Array]:
        size = 2 * gains.size
        if size not in term.measurements:
            term.measurements[size] = term.projection.leading(size).as_measurement()
        if stretch not in term.moments:
            term.moments.clear()
            term.moments[stretch] = [
                envelope_moments(self.spec, term.f0_hz, len(term.gram) + 1, stretch, slope)[
                    term.shapes
                ]
                for slope in (False, True)
            ]
        seen = term.measurements[size]
        values, *slopes = _differentiate(
            seen.estimate, seen.error, *term.moments[stretch], term.gram, gains, term.power
        )
        return values + seen.height, slopes[0], slopes[1]


def _freeze(laplace: Laplace, node: int, f0_hz: float, log_weight: float) -> list[_Term]:
    mixture, scores = laplace.mixture, laplace.components(f0_hz)
    index = int(np.argmax(scores.max(axis=(1, 2, 3))))
    anchor = laplace.anchors[index]
    rate_hz = laplace.spec.sound.sample_rate_hz
    basis = Harmonics.below(rate_hz / 2 * (1 - 1e-6), f0_hz, rate_hz, mixture.samples)
    gram = basis.gram(Noise.white(1.0, mixture.samples)) / mixture.samples
    projections = anchor.project_all(basis)
    # Shapes that the response rules out are dropped, but every decay keeps its best onset.
    by_shape = scores[index].max(axis=(0, 1)).reshape(-1, laplace.spec.impulse_response.onsets)
    floors = np.minimum(by_shape.max(axis=1, keepdims=True), by_shape.max() - _MARGIN)
    shapes = np.flatnonzero(by_shape >= floors)
    bases = (anchor.base - mixture.log_weights)[:, 0, 0] + log_weight
    return [
        _Term(node, snr, f0_hz, bases[snr], mixture.powers[snr], shapes, projections[snr], gram)
        for snr in range(mixture.powers.size)
    ]


@kernel
def _differentiate(
    estimate: Array,
    error: Array,
    moments: Array,
    moment_slopes: Array,
    gram: Array,
    gains: Array,
    power: float,
) -> tuple[Array, Array, Array]:
    """log N(estimate; 0, error + C) for each shape, where C is scaled to the given power."""
    size, count = estimate.size, len(moments)
    units = covariances(moments, np.ones(gains.size))
    unit_slopes = covariances(moment_slopes, np.ones(gains.size))
    values, by_gain, by_stretch = np.zeros(count), np.zeros((count, gains.size)), np.zeros(count)
    both = np.repeat(gains, 2)
    total = np.empty((size, size))
    for s in range(count):
        unit, mean_square = units[s], 0.0
        for i in range(size):
            for j in range(size):
                mean_square += both[i] * both[j] * unit[i, j] * gram[i, j]
        factor = power / mean_square
        for i in range(size):
            for j in range(size):
                total[i, j] = error[i, j] + factor * both[i] * both[j] * unit[i, j]
        root = np.linalg.cholesky(total)
        inverse_root = _invert_lower(root)
        whitened = inverse_root @ estimate
        values[s] = -0.5 * (whitened @ whitened) - np.log(np.diag(root)).sum()
        # The value's gradient in C is ½(wwᵀ − total⁻¹), and the scaling takes back a share of it.
        weights, inverse, share = whitened @ inverse_root, inverse_root.T @ inverse_root, 0.0
        for i in range(size):
            for j in range(size):
                total[i, j] = 0.5 * (weights[i] * weights[j] - inverse[i, j])
                share += total[i, j] * both[i] * both[j] * unit[i, j] / mean_square
        for i in range(size):
            along_gain = along_stretch = 0.0
            for j in range(size):
                slope = factor * both[j] * (total[i, j] - share * gram[i, j])
                along_gain += slope * unit[i, j]
                along_stretch += slope * unit_slopes[s, i, j]
            by_gain[s, i // 2] += 2 * along_gain
            by_stretch[s] += both[i] * along_stretch
    return values, by_gain, by_stretch


@kernel
def _invert_lower(root: Array) -> Array:
    inverse = np.eye(len(root))
    for i in range(len(root)):
        row = inverse[i]
        for k in range(i):
            weight, earlier = root[i, k], inverse[k]
            for j in range(k + 1):
                row[j] -= weight * earlier[j]
        for j in range(i + 1):
            row[j] /= root[i, i]
    return inverse


def build_collapsed_model(
    spec: SpecLike, response: xr.DataArray, f0_hz: float | None = None
) -> pm.Model:
    """The model with the waveform, and by default the period, integrated out.

    Its log density is the potential `log_evidence`. To give the prior's parameters priors of their
    own, use `LaplaceMarginal` in a model of yours.
    """
    with pm.Model() as model:
        pm.Potential("log_evidence", LaplaceMarginal(response, spec, f0_hz)())
    return model
