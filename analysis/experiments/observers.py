"""Bayesian listeners and rival models, behind the one interface that tasks use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from ...inference.solver import Laplace
from ...models.arrays import Array
from ...models.beliefs import Memory
from ...models.ears.rectifier import compile_rectifier
from ...models.fields import values_of
from ...models.hearing import hear
from ...models.loading import PRESETS, load_spec, spec_from_toml
from ...models.messages import hint, printable
from ...models.mixture import Component, Mixture
from ...models.spec import Spec, with_range
from .percepts import Blurred, Draws, Inference, Percept, Scores
from .trial import Trial


@dataclass(frozen=True)
class Listener:
    """The Bayesian model. Its strength is log P(A|Ω) + log p(Ω) (3.28)."""

    name: str
    spec: Spec

    @property
    def family(self) -> str:
        """Which of the thesis's models it is a form of, or "listeners" if it is to be like them."""
        if self.spec.task.judged_by == "listeners":
            return "listeners"
        scales = values_of(getattr(self.spec.source, "centroid_scale", (np.inf,)))
        return "uncoupled" if np.isinf(scales).all() else "coupled"

    @property
    def is_noisy(self) -> bool:
        """Whether it can answer differently to the same sound."""
        task = self.spec.task
        return self.spec.ear.is_noisy or task.read_out == "draw" or task.decision_sd_cents > 0

    @property
    def decision_sd_cents(self) -> float:
        """Its own decision noise."""
        return self.spec.task.decision_sd_cents

    def memory(self, range_hz: Sequence[float]) -> Memory:
        """What its prior expects before any sound, once that holds a range of pitches."""
        return _holding(self.spec, range_hz).period.memory()

    def settings(self) -> dict[str, Any]:
        """Everything that decides its answers."""
        return {"spec": self.spec.to_toml(), "pieces": _fingerprints(self.spec)}

    def understood(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Saved settings as this release reads them, with defaults for any keys that they lack."""
        if "rival" in settings:
            raise ValueError("a rival's settings")
        return spec_from_toml(settings["spec"]).model_dump() | {"pieces": settings["pieces"]}

    def spec_for(self, trial: Trial) -> Spec:
        """The spec with what the trial sets, and with a range that holds the task's candidates."""
        spec = self.spec.edit(**(self.family == "listeners" and trial.plain_edits) or trial.edits)
        if spec.sound.full_scale_db_spl is not None and trial.full_scale_db_spl is not None:
            spec = spec.edit(sound={"full_scale_db_spl": trial.full_scale_db_spl})
        return _holding(spec, trial.task.range_hz)

    def listen(self, sound: Array, rate_hz: float, trial: Trial, seed: int) -> Percept:
        """Hear a sound, with the nerve noise of this seed."""
        spec = self.spec_for(trial)
        laplace = Laplace(hear(sound, rate_hz, spec, seed), spec)
        percept = Inference(laplace)
        if spec.task.read_out == "draw":
            percept = Draws(laplace, np.random.default_rng([seed, 1]))
        if not (sd_cents := spec.task.decision_sd_cents):
            return percept
        return Blurred(percept, np.log(2) * sd_cents / 1200, np.random.default_rng([seed, 2]))


def _holding(spec: Spec, range_hz: Sequence[float]) -> Spec:
    return with_range(spec, min(*range_hz, spec.period.min_hz), max(*range_hz, spec.period.max_hz))


def _fingerprints(spec: Spec) -> list[str]:
    """A spec's Python pieces and parts, by what they give, since a file cannot hold them."""
    f0_hz, values = np.geomspace(*spec.range_hz, 7), []
    source: Any = spec.source
    if "python_parts" in spec.model_dump():
        mixture, waveform = Mixture(spec, 64), 4 * np.cos(np.arange(64) ** 2)
        heights = mixture.gaussian(Component(f0_hz[3], 0, 0, 0)).log_density(waveform)[1]
        values = [heights, spec.period_prior.continued(f0_hz), spec.nerve.mean_response(waveform)]
    elif spec.python_pieces:
        rate_hz, motion = spec.sound.sample_rate_hz, np.linspace(-4, 4, 12)
        envelope = (
            source.tap_variances(rate_hz, 1e-3) if hasattr(source, "tap_variances") else f0_hz
        )
        values = [source.gains(rate_hz, f0_hz[3])[1], envelope, spec.period_prior.continued(f0_hz)]
        values += [compile_rectifier(getattr(spec.ear, "rectify"))(motion)[0]]  # noqa: B009
    return [f"{np.sum(v.ravel() * np.cos(np.arange(v.size))):.9g}" for v in values]


@dataclass(frozen=True)
class Competitor:
    """A model that is not Bayesian: any pydantic model with a rival's `score` method."""

    name: str
    rival: Any
    is_noisy = True
    """Even one with no noise of its own may have to guess."""
    decision_sd_cents = 0.0

    def memory(self, range_hz: Sequence[float]) -> Memory:
        """It hears each sound alone."""
        return Memory()

    @property
    def family(self) -> str:
        """Which of the thesis's models it is."""
        return self.name

    def settings(self) -> dict[str, Any]:
        """Everything that decides its answers."""
        return {"rival": type(self.rival).__name__} | self.rival.model_dump(mode="json")

    def understood(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Saved settings as this release reads them, with defaults for any keys that they lack."""
        keys = dict(settings)
        return {"rival": keys.pop("rival", None)} | self.rival.model_validate(keys).model_dump()

    def listen(self, sound: Array, rate_hz: float, trial: Trial, seed: int) -> Percept:
        """Analyse a sound."""
        if "ear" in trial.edits:
            raise ValueError("this experiment changes a spec's ear, and a rival has no spec")
        return Scores(self.rival, sound, rate_hz, seed, np.random.default_rng([seed, 1]))


Observer = Listener | Competitor
ObserverLike = str | Path | Spec | Observer | BaseModel


def load_observer(model: ObserverLike) -> Observer:
    """An observer from a preset's or a rival's name, a spec or its file, a network's, or a rival."""
    from ..network.network import SUFFIX
    from ..rivals import LATER_RIVALS, RIVALS, Trained

    rivals = RIVALS | LATER_RIVALS
    if isinstance(model, Listener | Competitor):
        return model
    if isinstance(model, str) and model in rivals:
        return Competitor(model, rivals[model])
    if isinstance(model, str | Path) and Path(model).suffix == SUFFIX:
        return Competitor(printable(Path(model).stem), Trained.at(model))
    if isinstance(model, BaseModel) and not isinstance(model, Spec):
        return Competitor(type(model).__name__, model)
    if isinstance(model, str) and model not in PRESETS and not Path(model).expanduser().is_file():
        names = [*PRESETS, *rivals]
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
