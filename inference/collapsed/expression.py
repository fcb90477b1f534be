"""The evidence as one PyTensor expression of the parts' own, with the likelihood's expansions frozen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from scipy import linalg

from ...models.arrays import Array
from ...models.covariances.partials import Columns, Partials
from ...models.part import POWER, log_total
from ...models.period import PeriodPrior
from ...models.sources.impulse_response import ranks_below_nyquist
from ...models.sources.source import PartialsAt, Source
from ...models.spec import Spec
from ...models.symbolic.interpreter import Tensor, value_of
from ...models.symbolic.variables import roots
from ..laplace.anchor import Anchor
from ..laplace.gaussian import RIDGE, Marginal
from ..laplace.scoring import whole_window
from . import ops
from .rules import Rule

_BY_CHANCE = 6.0
"""Twice the log-likelihood that a free sinusoid gains from noise, one time in twenty."""

MAX_DENSE = 2560
"""The longest window in which the SNR, the stiffness or a general part can be a variable."""


_MOST_ENTRIES = 2**28
"""In all the dense matrices of one rule, each of which is held several times over: some 8 GB."""


class _Kind(NamedTuple):
    """One of a source's kinds, the shapes of it that matter, and all its components' log weights."""

    source: Source
    shapes: Array
    log_weights: Tensor


class _Frozen:
    """The background at one anchor, and the dense forms that let it or the partials move."""

    def __init__(self, anchor: Anchor, power: float) -> None:
        self.marginal: Marginal = anchor.marginal(power)
        self.power, self.samples = power, anchor.mixture.samples

    @cached_property
    def covariance(self) -> Array:
        """N."""
        if self.samples > MAX_DENSE:
            raise ValueError(
                f"a window of {self.samples} samples is past the limit of {MAX_DENSE} for these variables"
            )
        return linalg.inv(self.marginal.noise.solve(np.eye(self.samples)))

    @cached_property
    def axes(self) -> tuple[Array, Array, Array]:
        """Coordinates in which N is white and the ear's error is diagonal, whatever N is scaled by.

        Returns the map to them, and along each the share of the background that is seen, and the slope.
        """
        root = np.linalg.cholesky(self.covariance)
        (projection,) = self.marginal.project([Columns(root)])
        seen, axes = linalg.eigh(projection.precision)
        matrix = np.ascontiguousarray(linalg.solve_triangular(root.T, axes).T)
        return matrix, np.clip(seen - RIDGE, 0, 1), projection.gradient @ axes

    @cached_property
    def gain(self) -> ops.MatrixGain:
        """Of any covariance over the window that is added to N, divided by the window's length."""
        return ops.MatrixGain(whole_window(self.marginal, len(self.covariance)))


@dataclass(frozen=True, eq=False)
class Expression:
    """Builds the graph for a spec whose parts are symbolic copies.

    `log_weights` is the components', as (snr, timbre, shape).
    """

    parts: Spec
    log_weights: Tensor

    @cached_property
    def _powers(self) -> Tensor:
        return self.parts.sound.noise_powers()

    @cached_property
    def _made(self) -> dict[Any, _Frozen]:
        return {}

    def _frozen(self, anchor: Anchor, power: float) -> _Frozen:
        return self._made.setdefault((anchor, anchor.fit.noise(power)), _Frozen(anchor, power))

    @property
    def _reshaped(self) -> bool:
        """Whether the background's spectrum itself follows variables, as one that is not fitted does."""
        return bool(self.parts.background.python.free) and not self.parts.background.is_fitted

    def _fit_weights(self, anchor: Anchor, powers: Tensor) -> Tensor:
        return anchor.fit.log_weights(powers, self.parts.background)

    def _change(self, anchor: Anchor, frozen: _Frozen, power: Tensor) -> Tensor:
        """The background's covariance less the frozen one."""
        if self.parts.background.is_fitted:
            return 0.0
        return power * self.parts.background.matrix(anchor.mixture.window) - frozen.covariance

    def no_pitch(self, anchor: Anchor) -> Tensor:
        """log P(A | no pitch)."""
        frozen = self._frozen(anchor, POWER)
        value = frozen.marginal.log_evidence + self._fit_weights(
            anchor, pt.as_tensor(np.float64(POWER))
        )
        if not self._reshaped:
            return value
        return value + frozen.gain(self._change(anchor, frozen, POWER) / frozen.samples)

    def periodic(self, rules: list[Rule], integrated: bool) -> Tensor:
        """log P(A|Ω) at a rule's one node, or if the period is `integrated`, log P(A | periodic)."""
        prior, totals = PeriodPrior(self.parts.period, self.parts.range_hz), []
        for rule in rules:
            log_f0, source, terms = pt.as_tensor(rule.log_f0), self.parts.source, []
            each = zip(source.kinds, rule.shapes, source.places, strict=True)
            kinds = [_Kind(k, s, self.log_weights[:, *place]) for k, s, place in each if s.size]
            fast = [kind.source.as_partials is not None and not self._reshaped for kind in kinds]
            log_f0 += self._shift(rule) if integrated and all(fast) else 0
            for kind, is_fast in zip(kinds, fast, strict=True):
                terms.append(
                    self._by_partials(rule, kind, pt.exp(log_f0))
                    if is_fast
                    else self._by_matrices(rule, kind)
                )
            heights = _summed(terms)
            totals.append((rule, log_f0, heights))
        if not integrated:
            return totals[0][0].total(totals[0][2])
        # One call of the prior serves all the nodes, since it is normalised in each.
        everywhere = pt.concatenate([log_f0 for _, log_f0, _ in totals])
        densities, first, sums = prior.log_density(pt.exp(-everywhere)) - everywhere, 0, []
        for rule, _, heights in totals:
            sums.append(
                rule.total(heights + densities[first : (first := first + rule.log_f0.size)])
            )
        return _summed(sums)

    def _by_matrices(self, rule: Rule, kind: _Kind) -> Tensor:
        """The general form: the evidence at each node, from every component's dense covariance."""
        anchor, source, heights = rule.anchor, kind.source, []
        window, weights = anchor.mixture.window, self._fit_weights(anchor, self._powers)
        count = rule.log_f0.size * kind.shapes.size * source.counts[0] * anchor.mixture.shape[0]
        if count * window.samples**2 > _MOST_ENTRIES:
            raise ValueError(
                f"these variables need {count} dense matrices of {window.samples} samples, which is past "
                "the limit: use a shorter window, fewer components, or a steady source, as the preset "
                "`steady` has"
            )
        frozen = self._frozen(anchor, anchor.mixture.noise_powers.max())
        changes = [
            self._change(anchor, frozen, self._powers[i]) for i in range(anchor.mixture.shape[0])
        ]
        for f0_hz in np.exp(rule.log_f0):
            terms = []
            for timbre in range(source.counts[0]):
                for shape in kind.shapes.tolist():
                    unit = source.matrix(window, pt.as_tensor(f0_hz), timbre, shape, f0_hz)
                    for snr, change in enumerate(changes):
                        added = ((POWER - self._powers[snr]) * unit + change) / window.samples
                        terms.append(
                            frozen.gain(added) + weights[snr] + kind.log_weights[snr, timbre, shape]
                        )
            heights.append(_summed(terms))
        return frozen.marginal.log_evidence + pt.stack(heights)

    def _shift(self, rule: Rule) -> Tensor:
        """How far log f0 must move to keep the partials where the response has them, as they stretch."""
        anchor, form, f0_hz = (
            rule.anchor,
            self.parts.source.kinds[0].as_partials,
            np.exp(rule.log_f0.mean()),
        )
        lines: Any = anchor.mixture.kinds[0].spectrum(f0_hz)
        if form is None or not roots([ratios := form.ratios(lines.ratios.shape[1])[0]]):
            return 0.0
        basis = Partials(anchor.mixture.samples, 2 * np.pi * lines.frequencies[0])
        (seen,) = anchor.backgrounds[0][0].project([basis])
        # What a partial says of its log frequency grows with its gain beyond chance, and its rank squared.
        gains = (seen.gradient**2 / np.diag(seen.precision)).reshape(-1, 2).sum(axis=1)
        information = np.maximum(gains - _BY_CHANCE, 1e-6) * lines.ratios[0] ** 2
        return pt.dot(information / information.sum(), np.log(lines.ratios[0]) - pt.log(ratios))

    def _by_partials(self, rule: Rule, kind: _Kind, f0_hz: Tensor) -> Tensor:
        """The fast form, in which matrices are only as large as there are partials."""
        anchor, form = rule.anchor, kind.source.as_partials
        assert form is not None
        window, nodes, terms = anchor.mixture.window, np.zeros(rule.log_f0.size), []
        count = ranks_below_nyquist(window.rate_hz, np.exp(rule.log_f0.min())).size
        weights = (
            kind.log_weights[..., kind.shapes]
            + self._fit_weights(anchor, self._powers)[:, None, None]
        )
        every = form.ratios(count)
        size = kind.source.counts[0] // len(every)
        for series, ratios in enumerate(every):
            own = form.partials(window, f0_hz, ratios, series, kind.shapes)
            length = disconnected_grad(pt.maximum(own.taps.shape[-1], window.samples))
            waves = ops.waves(own.angles, length)
            gram = ops.grams(waves, np.full((nodes.size, 1, window.samples), 1 / window.samples))[
                :, 0
            ]
            units = ops.grams(waves, own.taps)
            for snrs, (base, gradient, precision) in self._projections(anchor, own, waves, nodes):
                gain = ops.PartialsGain(
                    own.decays, anchor.mixture.negligible, bool(roots([precision]))
                )
                powers = nodes[:, None] + (POWER - self._powers[snrs])
                chosen = (
                    nodes[:, None, None, None] + weights[snrs, series * size : (series + 1) * size]
                )
                terms.append(
                    base
                    + gain(gradient, precision, gram, units, own.gains, own.phases, powers, chosen)
                )
        return _summed(terms)

    def _projections(
        self, anchor: Anchor, own: PartialsAt, waves: Tensor, nodes: Array
    ) -> list[tuple[slice, tuple[Tensor, Tensor, Tensor]]]:
        """For each group of SNRs: its background's evidence, and the two parts of its `Projection`."""
        groups = [(m, slice(snrs[0], snrs[-1] + 1)) for m, snrs in anchor.backgrounds]
        scaled = bool(roots([self._powers])) and not self.parts.background.is_fitted
        if not (scaled or roots([own.angles])):
            bases = [Partials(anchor.mixture.samples, angles) for angles in value_of(own.angles)]
            found = [(snrs, m.log_evidence, m.project(list(bases))) for m, snrs in groups]
            return [
                (
                    snrs,
                    (
                        base,
                        np.array([p.gradient for p in ps]),
                        pt.as_tensor(np.array([p.precision for p in ps])),
                    ),
                )
                for snrs, base, ps in found
            ]
        frozen, out = self._frozen(anchor, anchor.mixture.noise_powers.max()), []
        matrix, seen, slopes = frozen.axes
        columns = ops.times(matrix)(waves)
        for _, snrs in groups:
            more = (
                0.0
                if self.parts.background.is_fitted
                else self._powers[snrs.start] / frozen.power - 1
            )
            kept = 1 / (1 + more * pt.as_tensor(seen))
            base = (
                frozen.marginal.log_evidence + 0.5 * (more * slopes**2 * kept + pt.log(kept)).sum()
            )
            gradient = ((slopes * kept)[:, None] * columns).sum(axis=1)
            precision = ops.grams(columns, nodes[:, None, None] + seen * kept)[:, 0]
            out.append(
                (snrs, (base, gradient, precision + RIDGE * np.eye(2 * own.angles.type.shape[1])))
            )
        return out


def _summed(terms: list[Tensor]) -> Tensor:
    """log Σ exp over a list."""
    return terms[0] if len(terms) == 1 else log_total(pt.stack(terms, axis=-1))
