"""What an observer makes of one sound: the strengths and peaks that tasks ask about."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy import special

from ...inference.posterior import Cells, integrate
from ...inference.search.landscape import Landscape
from ...inference.search.peaks import find_peaks
from ...inference.search.screen import Grid, local_maxima, parabola
from ...inference.several.pitches import from_solver
from ...inference.solver import Laplace
from ...models.arrays import Array
from ...models.beliefs import Belief

_RIVAL_STEPS_PER_OCTAVE = 384
QUANTILE_SHARES = (np.arange(32) + 0.5) / 32
_PLAIN_FLOPS = 1e10
_ROUNDING, _NOTHING = 1e-12, 1e-30
"""A rival's scores are the same if they differ only by rounding, or by a Gaussian's far tail."""


class Percept(Protocol):
    """What an observer makes of one sound."""

    def strength(self, f0_hz: Array) -> Array:
        """How well each pitch accounts for the sound: higher is better."""

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        """The pitch and strength of the leading maxima within a range, strongest first."""

    def quantiles(self, low_hz: float, high_hz: float) -> list[float]:
        """If the pitch in a range is drawn at random, equally likely values of it. Else none."""
        return []

    def belief(self, ranges_hz: list[tuple[float, float]]) -> Belief | None:
        """The posterior over the pitch within some ranges, if the observer has one."""
        return None

    def strongest(self, strengths: Array) -> tuple[int, bool]:
        """Which of some options is chosen, and whether that was a guess among equals."""
        return int(np.argmax(strengths)), False

    def is_level(self, low_hz: float, high_hz: float) -> bool:
        """Whether every pitch in a range is as strong, so that its `peaks` are guesses."""
        return False

    def is_pitched(self) -> bool:
        """Whether the sound has a pitch at all. A model that cannot tell always finds one."""
        return True

    def pitches(self, most: int) -> tuple[list[float], list[float]]:
        """Those of up to so many sources, the lowest first, and their probabilities."""
        raise ValueError("this model gives one pitch, and cannot count sources")


def _below(limit_hz: float, low_hz: float, high_hz: float) -> float:
    """The top of a range, cut to what the sample rate can carry."""
    if low_hz >= limit_hz:
        raise ValueError(f"the task asks about pitches past {limit_hz:g} Hz, the most at this rate")
    return min(high_hz, limit_hz)


@dataclass(frozen=True)
class Inference(Percept):
    """A Bayesian listener's posterior, read at its peaks."""

    laplace: Laplace
    _posteriors: dict[tuple[float, float], Cells] = field(default_factory=dict, kw_only=True)

    def _posterior(self, low_hz: float, high_hz: float) -> Cells:
        if (key := (low_hz, high_hz)) not in self._posteriors:
            self._posteriors[key] = integrate(self.landscape(*key), _PLAIN_FLOPS).cells
        return self._posteriors[key]

    def belief(self, ranges_hz: list[tuple[float, float]]) -> Belief:
        return Cells.join([self._posterior(*ends) for ends in ranges_hz]).belief()

    def strength(self, f0_hz: Array) -> Array:
        prior = self.laplace.spec.period_prior
        return self.laplace.log_evidence(f0_hz) + prior.continued(f0_hz)

    def landscape(self, low_hz: float, high_hz: float) -> Landscape:
        spec = self.laplace.spec
        grid = Grid(self.laplace.mixture, low_hz, _below(spec.highest_f0_hz, low_hz, high_hz))
        return self.laplace.landscape(grid)

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        landscape = self.landscape(low_hz, high_hz)
        found = find_peaks(landscape, least=count + 1, most=count + 7, rivals=count - 1)[:count]
        found = [peak if peak.climbed else landscape.climb(peak) for peak in found]
        tops = [(float(np.exp(peak.log_f0)), peak.height + peak.log_f0) for peak in found]
        return sorted(tops, key=lambda top: -top[1])

    def is_pitched(self) -> bool:
        laplace = self.laplace
        odds = laplace.posterior(_PLAIN_FLOPS).cells.total - laplace.no_pitch
        return bool(odds + special.logit(laplace.spec.period.p_periodic) > 0)

    def pitches(self, most: int) -> tuple[list[float], list[float]]:
        sets, _ = from_solver(self.laplace, most)
        return np.exp(sets.log_f0[sets.best()]).tolist(), sets.probabilities[sets.best()].tolist()


@dataclass(frozen=True)
class Draws(Inference):
    """Strengths carry Gumbel noise, so that the strongest of any options is a draw from them."""

    rng: np.random.Generator

    def strength(self, f0_hz: Array) -> Array:
        """An option stands for an equal span of cents, so its chance is the density in log f0.

        That is Ω times the density in Ω, whose peak the listener who does not draw reports.
        """
        return super().strength(f0_hz) - np.log(f0_hz) + self.rng.gumbel(size=len(f0_hz))

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        cells = self._posterior(low_hz, high_hz)
        strength = cells.total + self.rng.gumbel()
        return [(hz, strength) for hz in cells.quantiles_hz(self.rng.random(count)).tolist()]

    def quantiles(self, low_hz: float, high_hz: float) -> list[float]:
        return self._posterior(low_hz, high_hz).quantiles_hz(QUANTILE_SHARES).tolist()


@dataclass(frozen=True)
class Blurred(Percept):
    """A pitch is reported with a Gaussian error of `sd` in log f0, which comes after the inference."""

    heard: Inference
    sd: float
    rng: np.random.Generator

    def strength(self, f0_hz: Array) -> Array:
        return self.heard.strength(f0_hz)

    def belief(self, ranges_hz: list[tuple[float, float]]) -> Belief:
        return self.heard.belief(ranges_hz)

    def is_pitched(self) -> bool:
        return self.heard.is_pitched()

    def pitches(self, most: int) -> tuple[list[float], list[float]]:
        f0_hz, chances = self.heard.pitches(most)
        return np.sort(f0_hz * self.rng.lognormal(0, self.sd, len(f0_hz))).tolist(), chances

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        factor = float(self.rng.lognormal(0, self.sd))
        return [(hz * factor, height) for hz, height in self.heard.peaks(low_hz, high_hz, count)]

    def quantiles(self, low_hz: float, high_hz: float) -> list[float]:
        sharp = self.heard.quantiles(low_hz, high_hz) or self.heard.peaks(low_hz, high_hz, 1)[0][:1]
        return blurred(np.array(sharp), self.sd).tolist()


def blurred(quantiles_hz: Array, sd: float) -> Array:
    """Equally likely pitches, once an error is added to each of some that were."""
    errors = np.exp(sd * special.ndtri(QUANTILE_SHARES))
    return np.quantile(np.outer(quantiles_hz, errors), QUANTILE_SHARES, method="hazen")


def _is_top(scores: Array) -> Array:
    if np.isnan(scores).any():
        raise ValueError("the rival's scores hold NaN")
    return np.isclose(scores, scores.max(), _ROUNDING, _NOTHING)


@dataclass(frozen=True)
class Scores(Percept):
    """A rival's strengths. `seed` is for its own noise, and `rng` for its guesses."""

    rival: Any
    sound: Array
    rate_hz: float
    seed: int
    rng: np.random.Generator
    _profiles: dict[tuple[float, float], tuple[Array, Array]] = field(default_factory=dict)

    def strength(self, f0_hz: Array) -> Array:
        return self.rival.score(self.sound, self.rate_hz, f0_hz, self.seed)

    def _profile(self, low_hz: float, high_hz: float) -> tuple[Array, Array]:
        """Values of log f0 across a range, and their strengths."""
        if (key := (low_hz, high_hz)) not in self._profiles:
            high_hz = _below(0.475 * self.rate_hz, low_hz, high_hz)
            steps = max(int(_RIVAL_STEPS_PER_OCTAVE * np.log2(high_hz / low_hz)), 16)
            log_f0 = np.linspace(np.log(low_hz), np.log(high_hz), steps + 1)
            self._profiles[key] = log_f0, self.strength(np.exp(log_f0))
        return self._profiles[key]

    def strongest(self, strengths: Array) -> tuple[int, bool]:
        best = np.flatnonzero(_is_top(strengths))
        return int(self.rng.choice(best)), best.size > 1

    def is_level(self, low_hz: float, high_hz: float) -> bool:
        return bool(_is_top(self._profile(low_hz, high_hz)[1]).all())

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        log_f0, values = self._profile(low_hz, high_hz)
        if self.is_level(low_hz, high_hz):
            guesses = np.exp(self.rng.uniform(log_f0[0], log_f0[-1], count))
            return [(hz, values[0]) for hz in guesses.tolist()]
        tops, steps = [], log_f0.size - 1
        for at in local_maxima(values)[:count]:
            near = slice(at - 1, at + 2)
            top = parabola(log_f0[near], values[near])[0] if 0 < at < steps else log_f0[at]
            tops.append((float(np.exp(top)), values[at]))
        return tops
