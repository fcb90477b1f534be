"""One hypothesis's integral over the waveform, and the starts from which it can be annealed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ...models.arrays import Array, log_sum_exp
from ...models.backgrounds.background import Fit, Unknowns
from ...models.covariances.gaussians import GaussianMixture
from ...models.part import POWER
from ...models.response import checked
from ...models.spec import Spec
from ..laplace.anchor import Anchor
from ..laplace.likelihood import Likelihood
from ..limits import check_sampled
from ..search.landscape import best_total, leader
from ..solver import Laplace
from ..threads import spread
from .frame import Frame, Gaussian, Identity
from .path import Density

_MARGIN, _CHEAP = 15.0, 3e5
"""Components this many nats below Laplace's best are left out, unless all their matrices together have
fewer entries than this."""
_ROUNDING = 0.05
"""In nats: the most by which a likelihood in single precision may err, for the samplers to use it."""
_CLIMB_STEPS, _COLOUR_TURNS = 30, 2


def check_samplable(response: xr.DataArray, spec: Spec) -> None:
    """Refuse, before any long work, what the samplers cannot take."""
    if not spec.is_sampled:
        raise ValueError(
            "with no ear and a known background the evidence has a closed form: "
            "there is nothing to sample"
        )
    check_sampled(checked(response, spec).sizes["time"])


@dataclass(frozen=True, eq=False)
class Heard:
    """log P(A|x) as a `Density`, times a `prior` if one is given."""

    likelihood: Likelihood
    roughly: bool
    prior: Density | None = None

    def __call__(self, waveforms: Array) -> tuple[Array, Array]:
        pairs = [self.likelihood(waveform, self.roughly) for waveform in waveforms]
        heights, slopes = map(np.array, zip(*pairs, strict=True))
        if self.prior is None:
            return heights, slopes
        height, slope = self.prior(waveforms)
        return heights + height, slopes + slope


class Problem:
    """∫ P(A|x)·P(x|Ω) dx at one period, or with `f0_hz` None, for no pitch.

    Attributes
    ----------
    laplace
        The default evidence.
    prior
        Over waveforms, with a coloured background held at `fit`, and `offset` its log weight there.
    wanted
        The components that matter.
    """

    def __init__(self, laplace: Laplace, f0_hz: float | None) -> None:
        self.f0_hz, self.likelihood, self.mixture = f0_hz, laplace.likelihood, laplace.mixture
        self.form = None if f0_hz is None else self.mixture.covariances(f0_hz)
        self.anchors, component = list(laplace.anchors), None
        scores = np.array([self.scores(anchor) for anchor in self.anchors])
        self.laplace, index = best_total(scores), int(scores.max(axis=(1, 2, 3)).argmax())
        if f0_hz is not None:
            index, component = leader(scores, f0_hz)
        anchor, scores = self.anchors[index], scores[index]
        start = anchor.split(component)[0] if component else anchor.marginal(POWER).mode
        self.fit, self._start, self._scores = anchor.fit, start, scores
        self._search, self.has_colour = laplace.search, self.mixture.background.is_fitted
        if self.has_colour:  # the anchor's may be another period's, or in a poor mode
            self._try(own := laplace.search.settle(component, start))
            self._try(own.under(self.mixture, self._seeing(own.waveform[None]).searched()))
        scores = self._scores
        self.wanted = scores > scores.max() - _MARGIN
        if self.form is None:
            self.offset = float(self.fit.log_weights(POWER))
            self.prior = GaussianMixture.of_noise(self.fit.noise(POWER))
            return
        weights = self.fit.log_weights(self.mixture.noise_powers)[:, None, None]
        widest = max(map(self.form.size, range(scores.shape[1])))
        kept = self.wanted | (scores.size * widest**2 < _CHEAP and self.form.exact is self.form)
        weights = np.where(kept, self.mixture.log_weights + weights, -np.inf)
        self.offset = float(log_sum_exp(weights))
        self.prior = self.mixture.weighted(self.form, self.fit, weights - self.offset)

    def scores(self, anchor: Anchor, wanted: Array | None = None) -> Array:
        """(snr, timbre, shape): all the components' evidence, or exactly that of those wanted.

        "No pitch" has one.
        """
        if self.form is None:
            return np.full((1, 1, 1), anchor.background_evidence(POWER))
        if wanted is None:
            return anchor.score([self.form], np.ones(self.mixture.shape, bool))[0]
        return anchor.score([self.form.exact], wanted)[0]

    def _try(self, anchor: Anchor) -> None:
        if (scores := self.scores(anchor)).max() > self._scores.max():
            self.fit, self._start, self._scores = anchor.fit, anchor.waveform, scores

    def unknowns(self, waveforms: Array) -> list[Unknowns]:
        """The background's, as they are when these waveforms are seen directly."""
        return self._seeing(waveforms).unknowns()

    def _seeing(self, waveforms: Array) -> Fit:
        fit, search = self.fit, self._search
        component = leader(self._scores[None], self.f0_hz)[1] if self.f0_hz else None
        for _ in range(_COLOUR_TURNS):
            slopes = search.prior(component, fit).log_density(waveforms)[1]
            fit = search.recoloured(component, fit, slopes, 0.0)
        return fit

    def seen(self, waveform: Array, fit: Fit) -> float:
        """log P(x, the background's unknowns | Ω), at the values that a fit has pinned."""
        return float(
            log_sum_exp(self.scores(Anchor.seeing(self.mixture, waveform, fit), self.wanted))
        )

    @cached_property
    def density(self) -> Density:
        """The prior's."""
        return self.prior.log_density

    @cached_property
    def joint(self) -> Heard:
        """log P(A, x|Ω), less `offset`."""
        error = self.likelihood(self.mode, roughly=True)[0] - self.likelihood(self.mode)[0]
        return Heard(self.likelihood, abs(error) < _ROUNDING, self.density)

    @cached_property
    def gaussian(self) -> Gaussian:
        """One Gaussian that covers the components which the posterior favours."""
        if self.form is None:
            return Gaussian.matching(self.prior)
        favoured = np.where(self._scores > self._scores.max() - 5, self._scores, -np.inf)
        return Gaussian.matching(self.mixture.weighted(self.form, self.fit, favoured))

    @cached_property
    def mode(self) -> Array:
        """The mode in the basin that the Laplace evidence uses."""
        return self.likelihood.climb(self.prior, self._start).waveform

    def basins(self, count: int, rng: np.random.Generator) -> tuple[Array, int]:
        """Modes reached from new phases above phase locking, and the gradients that they took."""
        if (unlocked := self.likelihood.unlocked) is None:
            return np.zeros((0, self.mode.size)), 0

        def climbed(start: Array) -> tuple[Array, int]:
            modes = [
                self.likelihood.climb(self.prior, waveform, _CLIMB_STEPS, 0.5)
                for waveform in (start, unlocked.phases(start))
            ]
            return max(modes, key=lambda m: m.height).waveform, sum(m.gradients for m in modes)

        found = spread(climbed, [unlocked.scrambled(self.mode, rng) for _ in range(count)])
        return np.array([waveform for waveform, _ in found]), sum(cost for _, cost in found)

    def laplace_frame(self, mode: Array) -> Frame:
        """Laplace's Gaussian at a mode."""
        return Frame.of(mode, self.likelihood.curvature(mode), self.gaussian)

    def broad_frame(self) -> Frame:
        """Laplace's Gaussian for the phase-locked channels alone, which have one mode between them.

        It is the prior at higher frequencies, so annealing can find any of the modes there.
        """
        locked = self.likelihood.with_one_mode()
        frame = Frame.of(self.mode, locked.curvature(self.mode), self.gaussian)
        slope = Heard(locked, False, self.density)(self.mode[None])[1]
        return replace(frame, mean=self.mode + frame.lift(frame.pull(slope))[0])

    def prior_frame(self) -> Frame:
        """Coordinates in which the prior is white."""
        return Frame.of(0 * self.mode, self.likelihood.curvature(self.mode) * 0, self.gaussian)

    def labelled(self, draws: xr.Dataset) -> xr.Dataset:
        """Chains' draws, as waveforms in time."""
        named = draws.rename(point="waveform", axis="time")
        return named.assign_coords(time=self.mixture.window.time_s)

    def plain_frame(self) -> Frame:
        """The waveform's own coordinates, with the unit mass of Algorithm 3.2."""
        return Frame(0 * self.mode, Identity(), np.zeros((self.mode.size, 0)), np.zeros(0))

    @property
    def stiffest(self) -> float:
        """The posterior's largest curvature, which limits an unwhitened step."""
        lower: Any = self.likelihood.curvature(self.mode).dense()
        self.gaussian.noise.add_precision(lower, 0, 0)
        return float(np.linalg.eigvalsh(lower)[-1])
