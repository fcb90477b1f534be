"""The spec: every assumption of the model, as validated and immutable data.

The defaults are the thesis's coupled model.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

POWER = 20.0
"""Mean square to which a sound is scaled, and which the prior expects."""

MAX_PERIOD_SAMPLES = 4096


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
Count = Annotated[int, Field(ge=1, le=512, strict=True)]
Decibels = Annotated[float, Field(ge=-60, le=60, strict=True)]
Scale = Annotated[float, Field(gt=0, strict=True)]
OneOrMore = (BeforeValidator(_as_tuple), Field(min_length=1))


class Section(BaseModel):
    """One table of a spec file."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Sound(Section):
    """The waveform's rate, and how its power is split between source and background."""

    sample_rate_hz: Annotated[int, Field(ge=1000, le=192000)] = 32000
    snr_db: Annotated[tuple[Decibels, ...], *OneOrMore] = (0.0,)


class Period(Section):
    """The prior over Ω, and the prior probability that there is a period at all."""

    min_hz: Positive = 30.0
    max_hz: Positive = 5000.0
    prior: Literal["uniform", "log-uniform"] = "uniform"
    p_periodic: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.5

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_hz >= self.max_hz:
            raise ValueError(f"min_hz ({self.min_hz:g}) must be below max_hz ({self.max_hz:g})")
        return self


class ImpulseResponse(Section):
    """The mixture over the source's impulse responses (3.4, 3.6), and its coupling to Ω (5.6)."""

    decay_periods: Annotated[tuple[Annotated[Positive, Field(le=20)], ...], *OneOrMore] = (
        0.1,
        0.215,
        0.464,
        1.0,
    )
    decay_ms: Annotated[tuple[Annotated[Positive, Field(le=200)], ...], *OneOrMore] | None = None
    onsets: Count = 8
    centroid_scale: Annotated[tuple[Scale, ...], *OneOrMore] = (56.8,)

    def decays_s(self, period_s: Any) -> list[Any]:
        """The decay times τ at a period, which may be symbolic."""
        if self.decay_ms is not None:
            return [ms / 1000 for ms in self.decay_ms]
        return [c * period_s for c in self.decay_periods]


class Background(Section):
    """The aperiodic part of the sound, shared by "pitch" and "no pitch"."""

    kind: Literal["white", "coloured"] = "white"
    terms: Annotated[int, Field(ge=1, le=64, strict=True)] = 16
    colour_sd_db: Positive = 20.0
    level_sd_db: Positive = 5.0
    floor_db: Annotated[float, Field(ge=-60, le=0, strict=True)] = -10.0


class Ear(Section):
    """The path from waveform to nerve response (3.19-3.24)."""

    kind: Literal["gammatone", "none"] = "gammatone"
    channels: Count = 80
    rectifier: Literal["soft", "linear"] = "soft"
    sharpness: Positive = 10.0
    noise_sd: Positive = 0.25


class Spec(Section):
    """A complete model. Make one with `load_spec`, and change it with `edit`."""

    format: Literal[1] = 1
    name: str = "custom"
    sound: Sound = Sound()
    period: Period = Period()
    impulse_response: ImpulseResponse = ImpulseResponse()
    background: Background = Background()
    ear: Ear = Ear()

    @model_validator(mode="after")
    def _fits_the_rate(self) -> Self:
        rate = self.sound.sample_rate_hz
        if self.period.min_hz >= self.highest_f0_hz:
            raise ValueError(
                f"period.min_hz ({self.period.min_hz:g}) must be below {self.highest_f0_hz:g}, "
                f"the highest f0 that sound.sample_rate_hz = {rate} can carry"
            )
        if rate / self.period.min_hz > MAX_PERIOD_SAMPLES:
            raise ValueError(
                f"period.min_hz ({self.period.min_hz:g}) must be at least "
                f"{math.ceil(rate / MAX_PERIOD_SAMPLES)} at sound.sample_rate_hz = {rate}"
            )
        return self

    @property
    def highest_f0_hz(self) -> float:
        """Where the taper below the Nyquist frequency begins."""
        return 0.95 * self.sound.sample_rate_hz / 2

    @property
    def range_hz(self) -> tuple[float, float]:
        """The support of the prior over f0, cut to what the sample rate can carry."""
        return self.period.min_hz, min(self.period.max_hz, self.highest_f0_hz)

    def edit(self, **changes: Any) -> "Spec":
        """Return a validated copy with some keys replaced.

        Examples
        --------
        >>> Spec().edit(ear={"channels": 30}, sound={"snr_db": [0, 10]}).ear.channels
        30
        """
        from .loading import overlay

        return overlay(self, changes, origin="spec")

    def to_toml(self) -> str:
        """Every key, resolved, as text that `load_spec` reads back."""
        return tomli_w.dumps(self.model_dump(exclude_none=True))


Piece = Callable[..., Any]
"""A function from PyTensor variables to a PyTensor expression."""
