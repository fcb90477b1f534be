"""Bayesian listeners and rival models, behind the one interface that tasks use."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from pydantic import BaseModel

from ...inference.landscape import Landscape
from ...inference.laplace import Laplace
from ...inference.posterior import Cells, integrate
from ...inference.screen import Grid, local_maxima, parabola
from ...models.arrays import Array
from ...models.fields import hint
from ...models.hearing import hear
from ...models.loading import PRESETS, load_spec
from ...models.period import period_prior, with_range
from ...models.spec import Spec

if TYPE_CHECKING:
    from .design import Trial

Edits = dict[str, dict[str, Any]]
"""Changes to a spec, nested as in a spec file."""

_RIVAL_STEPS_PER_OCTAVE = 384
QUANTILE_SHARES = (np.arange(32) + 0.5) / 32
_PLAIN_FLOPS = 1e10


class Percept(Protocol):
    """What an observer makes of one sound."""

    def strength(self, f0_hz: Array) -> Array:
        """How well each pitch accounts for the sound: higher is better."""

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        """The pitch and strength of the leading maxima within a range, strongest first."""

    def quantiles(self, low_hz: float, high_hz: float) -> list[float]:
        """If the pitch in a range is drawn at random, equally likely values of it. Else none."""
        return []


@dataclass(frozen=True)
class Listener:
    """The Bayesian model. Its strength is log P(A|Ω) + log p(Ω) (3.28)."""

    name: str
    spec: Spec

    @property
    def family(self) -> str:
        """Which of the thesis's models it is a form of."""
        scales = [scale for scale, *_ in self.spec.impulse_response.timbres]
        return "uncoupled" if np.isinf(scales).all() else "coupled"

    @property
    def is_noisy(self) -> bool:
        """Whether it can answer differently to the same sound."""
        return self.spec.ear.kind != "none" or self.spec.task.read_out == "draw"

    def settings(self) -> dict[str, Any]:
        """Everything that decides its answers."""
        return {"spec": self.spec.to_toml(), "pieces": _fingerprints(self.spec)}

    def spec_for(self, trial: "Trial") -> Spec:
        """The spec with what the trial sets, and with a range that holds the task's candidates."""
        spec = self.spec.edit(**trial.edits)
        if spec.sound.full_scale_db_spl is not None and trial.full_scale_db_spl is not None:
            spec = spec.edit(sound={"full_scale_db_spl": trial.full_scale_db_spl})
        low_hz, high_hz = trial.task.range_hz
        return with_range(spec, min(low_hz, spec.period.min_hz), max(high_hz, spec.period.max_hz))

    def listen(self, sound: Array, rate_hz: float, trial: "Trial", seed: int) -> Percept:
        """Hear a sound, with the nerve noise of this seed."""
        spec = self.spec_for(trial)
        laplace = Laplace(hear(sound, rate_hz, spec, seed), spec)
        if spec.task.read_out == "draw":
            return _Draws(laplace, np.random.default_rng([seed, 1]))
        return _Inference(laplace)


def _fingerprints(spec: Spec) -> list[str]:
    """A spec's Python pieces, by what they give, since a file cannot hold them."""
    if not spec.python_pieces:
        return []
    from ...models.ear import periphery
    from ...models.source import harmonic_gains, tap_variances

    f0_hz = np.geomspace(*spec.range_hz, 7)
    values = [harmonic_gains(spec, f0_hz[3]), tap_variances(spec, 1e-3)]
    values += [period_prior(spec).continued(f0_hz)]
    values += [periphery(spec).rectifier(np.linspace(-4, 4, 12).reshape(-1, 1))[0]]
    return [f"{np.sum(v.ravel() * np.cos(np.arange(v.size))):.9g}" for v in values]


def _below(limit_hz: float, low_hz: float, high_hz: float) -> float:
    """The top of a range, cut to what the sample rate can carry."""
    if low_hz >= limit_hz:
        raise ValueError(f"the task asks about pitches past {limit_hz:g} Hz, the most at this rate")
    return min(high_hz, limit_hz)


@dataclass(frozen=True)
class _Inference(Percept):
    laplace: Laplace

    def strength(self, f0_hz: Array) -> Array:
        prior = period_prior(self.laplace.spec)
        return self.laplace.log_evidence(f0_hz) + prior.continued(f0_hz)

    def landscape(self, low_hz: float, high_hz: float) -> Landscape:
        spec, samples = self.laplace.spec, self.laplace.mixture.samples
        grid = Grid(spec, samples, low_hz, _below(spec.highest_f0_hz, low_hz, high_hz))
        return self.laplace.landscape(grid)

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        landscape = self.landscape(low_hz, high_hz)
        found = landscape.peaks(least=count + 1, most=count + 7)[:count]
        found = [peak if peak.climbed else landscape.climb(peak) for peak in found]
        tops = [(float(np.exp(peak.log_f0)), peak.height + peak.log_f0) for peak in found]
        return sorted(tops, key=lambda top: -top[1])


@dataclass(frozen=True)
class _Draws(_Inference):
    """Strengths carry Gumbel noise, so that the strongest of any options is a draw from them."""

    rng: np.random.Generator
    _posteriors: dict[tuple[float, float], Cells] = field(default_factory=dict)

    def _posterior(self, low_hz: float, high_hz: float) -> Cells:
        if (key := (low_hz, high_hz)) not in self._posteriors:
            self._posteriors[key] = integrate(self.landscape(*key), _PLAIN_FLOPS).cells
        return self._posteriors[key]

    def strength(self, f0_hz: Array) -> Array:
        return super().strength(f0_hz) + self.rng.gumbel(size=len(f0_hz))

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        cells = self._posterior(low_hz, high_hz)
        strength = cells.total + self.rng.gumbel()
        return [(hz, strength) for hz in cells.quantiles_hz(self.rng.random(count)).tolist()]

    def quantiles(self, low_hz: float, high_hz: float) -> list[float]:
        return self._posterior(low_hz, high_hz).quantiles_hz(QUANTILE_SHARES).tolist()


@dataclass(frozen=True)
class Competitor:
    """A model that is not Bayesian: any pydantic model with a rival's `score` method."""

    name: str
    rival: Any
    is_noisy = True
    """Even one with no noise of its own may have to guess."""

    @property
    def family(self) -> str:
        """Which of the thesis's models it is."""
        return self.name

    def settings(self) -> dict[str, Any]:
        """Everything that decides its answers."""
        return {"rival": type(self.rival).__name__} | self.rival.model_dump(mode="json")

    def listen(self, sound: Array, rate_hz: float, trial: "Trial", seed: int) -> Percept:
        """Analyse a sound."""
        if "ear" in trial.edits:
            raise ValueError("this experiment changes a spec's ear, and a rival has no spec")
        return _Scores(self.rival, sound, rate_hz, seed)


@dataclass(frozen=True)
class _Scores(Percept):
    rival: Any
    sound: Array
    rate_hz: float
    seed: int

    def strength(self, f0_hz: Array) -> Array:
        scores = self.rival.score(self.sound, self.rate_hz, f0_hz, self.seed)
        # A rival that finds nothing scores every pitch alike, and must then guess.
        return scores + 1e-30 * np.random.default_rng(self.seed).random(scores.shape)

    def peaks(self, low_hz: float, high_hz: float, count: int) -> list[tuple[float, float]]:
        high_hz = _below(0.475 * self.rate_hz, low_hz, high_hz)
        steps = max(int(_RIVAL_STEPS_PER_OCTAVE * np.log2(high_hz / low_hz)), 16)
        log_f0 = np.linspace(np.log(low_hz), np.log(high_hz), steps + 1)
        values, tops = self.strength(np.exp(log_f0)), []
        for at in local_maxima(values)[:count]:
            near = slice(at - 1, at + 2)
            top = parabola(log_f0[near], values[near])[0] if 0 < at < steps else log_f0[at]
            tops.append((float(np.exp(top)), values[at]))
        return tops


Observer = Listener | Competitor
ObserverLike = str | Path | Spec | Observer | BaseModel


def load_observer(model: ObserverLike) -> Observer:
    """An observer from a preset's or a rival's name, a spec or its file, or a rival itself."""
    from ..rivals import RIVALS

    if isinstance(model, Listener | Competitor):
        return model
    if isinstance(model, str) and model in RIVALS:
        return Competitor(model, RIVALS[model])
    if isinstance(model, BaseModel) and not isinstance(model, Spec):
        return Competitor(type(model).__name__, model)
    if isinstance(model, str) and model not in PRESETS and not Path(model).expanduser().is_file():
        names = [*PRESETS, *RIVALS]
        raise ValueError(f"'{model}' is not a file, a preset or a rival{hint(model, names)}")
    spec = load_spec(model)
    return Listener(spec.name, spec)


def load_observers(models: list[ObserverLike]) -> list[Observer]:
    """Observers with distinct names. One that is given twice counts once."""
    observers: dict[str, Observer] = {}
    for observer in map(load_observer, models):
        if observers.setdefault(observer.name, observer).settings() != observer.settings():
            raise ValueError(
                f"two different models are called '{observer.name}': give one a `name` of its own"
            )
    return list(observers.values())
