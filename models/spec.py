"""The spec: every assumption of the model, as validated and immutable data.

The defaults are the thesis's coupled model.
"""

import math
from itertools import pairwise, product
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import Field, InstanceOf, model_validator

from .fields import (
    Count,
    Distribution,
    OneOrMore,
    Piece,
    Pieces,
    Positive,
    Positives,
    Section,
    Whole,
    number,
    uncertain,
    values_of,
)

POWER = 20.0
"""Mean square to which a sound is scaled, and which the prior expects."""

TIMBRE_KEYS = ("centroid_scale", "centroid_exponent", "tilt_db_per_octave", "odd_db")
"""The keys that set the harmonics' expected amplitudes."""

MAX_PERIOD_SAMPLES = 4096
MAX_COMPONENTS = 20_000
MIN_NOISE_SD = 1e-4
"""About 80 dB below the response. Any quieter, and rounding hides the likelihood's slope."""


def _check_weights(name: str, weights: tuple[float, ...] | None, count: int, of: str) -> None:
    if weights is not None and len(weights) != count:
        raise ValueError(f"{name} has {len(weights)} values, but there are {count} {of}")


class Sound(Section):
    """The waveform's rate and level, and how its power is split between source and background."""

    sample_rate_hz: Annotated[int, Field(ge=1000, le=192000)] = 32000
    snr_db: Annotated[tuple[float, ...] | Distribution, uncertain(-60, 60)] = (0.0,)
    snr_weights: Positives | None = None
    full_scale_db_spl: Annotated[float, number(0, 200)] | None = None
    expected_db_spl: Annotated[float, number(0, 140)] = 70.0

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        _check_weights("snr_weights", self.snr_weights, len(values_of(self.snr_db)), "SNRs")
        return self


class Period(Section):
    """The prior over Ω, and the prior probability that there is a period at all."""

    min_hz: Positive = 30.0
    max_hz: Positive = 5000.0
    prior: Literal["uniform", "log-uniform", "log-normal", "mixture", "table"] = "uniform"
    median_hz: Positives | None = None
    sd_octaves: Annotated[tuple[Annotated[float, number(0.005, 100)], ...], *OneOrMore] | None = (
        None
    )
    weights: Positives | None = None
    table_hz: Positives | None = None
    table_density: tuple[Annotated[float, number(0, 1e300)], ...] | None = None
    p_periodic: Annotated[Positive, Field(le=1)] = 0.5

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_hz >= self.max_hz:
            raise ValueError(f"min_hz ({self.min_hz:g}) must be below max_hz ({self.max_hz:g})")
        is_normal, is_table = self.prior in ("log-normal", "mixture"), self.prior == "table"
        uses = dict.fromkeys(["median_hz", "sd_octaves", "weights"], is_normal)
        for key, used in (uses | dict.fromkeys(["table_hz", "table_density"], is_table)).items():
            if getattr(self, key) is None and used and key != "weights":
                raise ValueError(f"prior = '{self.prior}' needs {key}")
            if getattr(self, key) is not None and not used:
                raise ValueError(f"{key} has no meaning with prior = '{self.prior}'")
        if self.median_hz and self.sd_octaves:
            _check_weights("weights", self.weights, len(self.median_hz), "medians")
            if len(self.sd_octaves) > 1:
                _check_weights("sd_octaves", self.sd_octaves, len(self.median_hz), "medians")
        if self.table_hz:
            _check_weights("table_density", self.table_density, len(self.table_hz), "in table_hz")
            if len(self.table_hz) < 2 or any(a >= b for a, b in pairwise(self.table_hz)):
                raise ValueError("table_hz must be two or more frequencies, in rising order")
        return self


class ImpulseResponse(Section):
    """The mixture over the source's impulse responses (3.4, 3.6), and its coupling to Ω (5.6)."""

    decay_periods: Annotated[tuple[Annotated[float, number(1e-3, 20)], ...], *OneOrMore] = (
        0.1,
        0.215,
        0.464,
        1.0,
    )
    decay_ms: Annotated[tuple[Annotated[float, number(1e-3, 200)], ...], *OneOrMore] | None = None
    decay_weights: Positives | None = None
    onsets: Count = 8
    onset_weights: Positives | None = None
    train: Literal["steady", "from-zero"] = "steady"
    centroid_scale: Annotated[tuple[float, ...] | Distribution, uncertain(1e-3, math.inf)] = (56.8,)
    centroid_weights: Positives | None = None
    centroid_exponent: Annotated[tuple[float, ...] | Distribution, uncertain(-2, 3)] = (0.5,)
    tilt_db_per_octave: Annotated[tuple[float, ...] | Distribution, uncertain(-24, 12)] = (0.0,)
    odd_db: Annotated[tuple[float, ...] | Distribution, uncertain(-40, 40)] = (0.0,)
    odd_weights: Positives | None = None
    aperiodicity_percent: Annotated[float, number(0, 20)] = 0.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if 0 < self.aperiodicity_percent < 0.25:
            raise ValueError("aperiodicity_percent must be 0, or from 0.25 to 20")
        if self.aperiodicity_percent and self.train != "steady":
            raise ValueError("aperiodicity_percent needs train = 'steady'")
        _check_weights("decay_weights", self.decay_weights, len(self.decays_s(1.0)), "decay times")
        _check_weights("onset_weights", self.onset_weights, self.onsets, "onsets")
        scales = values_of(self.centroid_scale)
        _check_weights("centroid_weights", self.centroid_weights, len(scales), "scales")
        _check_weights("odd_weights", self.odd_weights, len(values_of(self.odd_db)), "in odd_db")
        return self

    def decays_s(self, period_s: Any) -> list[Any]:
        """The decay times τ at a period, which may be symbolic."""
        if self.decay_ms is not None:
            return [ms / 1000 for ms in self.decay_ms]
        return [c * period_s for c in self.decay_periods]

    @property
    def timbre_axes(self) -> list[tuple[float, ...]]:
        """The values of each of `TIMBRE_KEYS`."""
        return [values_of(getattr(self, key)) for key in TIMBRE_KEYS]

    @property
    def timbres(self) -> list[tuple[float, ...]]:
        """Every combination of those values: the mixture's "scale" axis."""
        return list(product(*self.timbre_axes))


class Background(Section):
    """The aperiodic part of the sound, shared by "pitch" and "no pitch"."""

    kind: Literal["white", "coloured"] = "white"
    terms: Annotated[Whole, Field(le=64)] = 16
    colour_sd_db: Annotated[Positive, Field(le=60)] = 20.0
    level_sd_db: Annotated[float, number(1e-6, 60)] = 5.0
    floor_db: Annotated[float, number(-60, 0)] = -10.0
    p_white: Annotated[float, number(0, 1)] = 0.0


class Ear(Section):
    """The path from waveform to nerve response (3.19-3.24)."""

    kind: Literal["gammatone", "none"] = "gammatone"
    channels: Annotated[Whole, Field(le=1024)] = 80
    min_hz: Positive = 40.0
    max_hz: Positive = 16000.0
    spacing: Literal["erb", "linear"] = "erb"
    bandwidth_hz: Annotated[float, number(10, 4000)] | None = None
    bandwidth_factor: Annotated[float, number(0.1, 10)] = 1.0
    gains: Literal["flat", "threshold"] = "flat"
    rectifier: Literal["soft", "linear", "compressive"] = "soft"
    sharpness: Annotated[float, number(0.01, 1000)] = 10.0
    compression: Annotated[float, number(0.01, 1)] = 0.3
    phase_locking_hz: Annotated[float, number(50, 1e6)] = 3000.0
    noise_sd: Annotated[float, number(MIN_NOISE_SD, 1e6)] = 0.25


class Track(Section):
    """How a long sound is cut into frames, and the prior that links them (section 6.2)."""

    hop_ms: Annotated[float, number(1, 1000)] = 10.0
    frame_ms: Annotated[float, number(5, 1000)] = 48.0
    cell_cents: Annotated[float, number(1, 50)] = 20.0
    glide_cents_per_s: Annotated[float, number(1, 1e6)] = 3500.0
    leaps_per_s: Annotated[float, number(1e-3, 1000)] = 1.0
    leap_cents: Annotated[float, number(100, 1e6)] = 400.0
    voiced_s: Annotated[float, number(1e-3, 1000)] = 0.12
    masking_db: Annotated[float, number(-200, 20)] = -10.0
    masking_db_per_s: Positive = 5.0
    quiet_db: Annotated[float, number(-200, 20)] = -25.0
    hum_db: Annotated[float, number(-200, 0)] = -12.0
    whitening_db: Annotated[float, number(-40, 200)] = -10.0


class Task(Section):
    """How the listener turns the posterior into an answer, in experiments."""

    read_out: Literal["peak", "draw"] = "peak"


class Spec(Section):
    """A complete model. Make one with `load_spec`, and change it with `edit` and `with_pieces`."""

    format: Literal[1] = 1
    name: str = "custom"
    python_pieces: tuple[Literal["envelope", "kernel", "rectifier", "period"], ...] = ()
    sound: Sound = Sound()
    period: Period = Period()
    impulse_response: ImpulseResponse = ImpulseResponse()
    background: Background = Background()
    ear: Ear = Ear()
    track: Track = Track()
    task: Task = Task()
    pieces: Annotated[InstanceOf[Pieces], Field(exclude=True, repr=False)] = Pieces()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        rate, prior = self.sound.sample_rate_hz, self.impulse_response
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
        if self.ear.min_hz >= min(self.ear.max_hz, rate / 2):
            raise ValueError(
                f"ear.min_hz ({self.ear.min_hz:g}) must be below ear.max_hz and half the sample rate"
            )
        count = len(values_of(self.sound.snr_db)) * math.prod(map(len, prior.timbre_axes))
        if (count := count * len(prior.decays_s(1.0)) * prior.onsets) > MAX_COMPONENTS:
            raise ValueError(
                f"SNRs, timbres, decays and onsets make {count} components, "
                f"past the limit of {MAX_COMPONENTS}"
            )
        return self

    @property
    def highest_f0_hz(self) -> float:
        """Where the taper below the Nyquist frequency begins."""
        return 0.95 * self.sound.sample_rate_hz / 2

    @property
    def aperiodicity(self) -> float:
        """The SD of each partial's band, as a share of its frequency: zero for a periodic source."""
        return self.impulse_response.aperiodicity_percent / 100

    @property
    def range_hz(self) -> tuple[float, float]:
        """The support of the prior over f0, cut to what the sample rate can carry."""
        return self.period.min_hz, min(self.period.max_hz, self.highest_f0_hz)

    def edit(self, **changes: Any) -> "Spec":
        """Return a validated copy with some keys replaced, nested as in a spec file.

        Examples
        --------
        >>> Spec().edit(ear={"channels": 30}, sound={"snr_db": [0, 10]}).ear.channels
        30
        """
        from .loading import overlay

        return overlay(self, changes, origin="spec")

    def with_pieces(
        self,
        *,
        envelope: Piece | None = None,
        kernel: Piece | None = None,
        rectifier: Piece | None = None,
        period: Any = None,
    ) -> "Spec":
        """Return a copy with your own formulas, which simulation and every engine then follow.

        Each function is elementwise, in PyTensor, and is traced and checked now.

        Parameters
        ----------
        envelope
            ``(time_s, decay_s)`` to the impulse response's variance.
        kernel
            ``(frequency_hz, width_hz)`` to the smoothing kernel's gain. The width is λ̂.
        rectifier
            ``(motion)`` to the firing rate.
        period
            A PyMC distribution, from ``.dist()``, for Ω in seconds. It is cut to the spec's range.
        """
        from .custom import traced

        given = {"envelope": envelope, "kernel": kernel, "rectifier": rectifier, "period": period}
        new = {
            name: traced(name, piece, self) for name, piece in given.items() if piece is not None
        }
        names = tuple(dict.fromkeys([*self.python_pieces, *new]))
        return self.edit(python_pieces=names, pieces=self.pieces._replace(**new))

    def piece(self, name: str) -> Piece | None:
        """The user's own formula, if there is one."""
        piece = getattr(self.pieces, name)
        if piece is None and name in self.python_pieces:
            raise ValueError(
                f"spec '{self.name}' had its {name} from Python, and a file cannot hold code: "
                "give it again with `with_pieces`"
            )
        return piece

    def to_toml(self) -> str:
        """Every key, resolved, as text that `load_spec` reads back."""
        unused = set() if self.python_pieces else {"python_pieces"}
        return tomli_w.dumps(self.model_dump(exclude=unused, exclude_none=True))

    def __repr__(self) -> str:
        changed = self.model_dump(exclude_defaults=True, exclude={"name"})
        return f"Spec({', '.join([repr(self.name), *(f'{k}={v}' for k, v in changed.items())])})"
