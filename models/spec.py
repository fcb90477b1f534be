"""The spec: every assumption of the model, as validated and immutable data.

Its tables are the model's parts. The defaults are the thesis's coupled model.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import ValidationError, model_serializer, model_validator

from .backgrounds.background import Background
from .backgrounds.white import White
from .catalogue import BUILT_IN, TABLES, chosen, inherited
from .ears.cochlea import ActualEar
from .ears.ear import Ear, Nerve
from .ears.gaussian import GaussianNerve
from .fields import Section, check_distributions, count_of, explain
from .part import Part, Window
from .period import Period, PeriodPrior, cut_prior
from .settings import Task, Track
from .sound import Sound
from .sources.ensemble import Ensemble
from .sources.impulse_response import MAX_PERIOD_SAMPLES, TAPER_FROM
from .sources.source import Source
from .sources.steady import SteadyTrain
from .symbolic.interpreter import Tensor
from .symbolic.pieces import Piece, Traced

MAX_COMPONENTS = 20_000

_PIECES = {
    "envelope": ("impulse_response", ["time_s", "decay_s"]),
    "kernel": ("impulse_response", ["frequency_hz", "width_hz"]),
    "rectifier": ("ear", ["motion"]),
    "period": ("period", ["period_s"]),
}
"""The table that holds each of the user's own formulas, and its arguments."""

_TRIAL_SAMPLES = 64
"""The window on which a user's part is tried out."""


class Spec(Section):
    """A complete model: what the listener believes about sounds, and the ear that hears them.

    Make one with `load_spec`. It is immutable, and `edit`, `with_pieces` and `with_parts` return
    changed copies. Each table of a spec file is an attribute, whose keys the manual lists.

    Attributes
    ----------
    format, name
        The version of the file's format, and the name by which results call the model.
    python_pieces, python_parts
        The names of the formulas and parts that were given in Python, which a file cannot hold.
    sound
        The sample rate in Hz, the signal-to-noise ratio in dB, and the level.
    period, impulse_response, background, ear
        The four parts: a `Period`, a `Source`, a `Background` and an `Ear`.
    actual_ear
        How the ear that hears differs from the one that inference assumes, if it does.
    sources, track, task
        The settings for several pitches, for tracking, and for answering in experiments.

    Examples
    --------
    >>> from bayespitch import models
    >>> spec = models.load_spec("coupled").edit(name="quiet", sound={"snr_db": -10})
    >>> spec.name, spec.sound.snr_db
    ('quiet', (-10.0,))
    """

    format: Literal[1] = 1
    name: str = "custom"
    python_pieces: tuple[Literal["envelope", "kernel", "rectifier", "period"], ...] = ()
    python_parts: tuple[str, ...] = ()
    sound: Sound = Sound()
    period: Annotated[Period, *chosen("period")] = Period()
    impulse_response: Annotated[Source, *chosen("impulse_response")] = SteadyTrain()
    background: Annotated[Background, *chosen("background")] = White()
    ear: Annotated[Ear, *chosen("ear")] = GaussianNerve()
    actual_ear: ActualEar | None = None
    sources: Ensemble = Ensemble()
    track: Track = Track()
    task: Task = Task()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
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
        self.ear.check_window(Window(self.ear.max_samples, rate))
        count = count_of(self.sound.snr_db) * sum(math.prod(k.counts) for k in self.source.kinds)
        if count > MAX_COMPONENTS:
            raise ValueError(
                f"SNRs, timbres, decays and onsets make {count} components, "
                f"past the limit of {MAX_COMPONENTS}"
            )
        for name, part in self.parts.items():
            check_distributions(name, part)
        for key in self._ear_changes:
            if not self.ear.uses(key):
                raise ValueError(f"actual_ear.{key} has no meaning for this ear")
        return self

    @property
    def parts(self) -> dict[str, Part]:
        """The model's parts, by the names of their tables."""
        return {name: value for name, value in self if isinstance(value, Part)}

    @property
    def source(self) -> Source:
        """The part whose table is ``[impulse_response]``."""
        return self.impulse_response

    @property
    def without_alternatives(self) -> Spec:
        """With a source of its table's own kind alone, as each of several sources is."""
        own, *others = self.source.kinds
        return self.model_copy(update={"impulse_response": own}) if others else self

    @property
    def highest_f0_hz(self) -> float:
        """Where the taper below the Nyquist frequency begins."""
        return TAPER_FROM * self.sound.sample_rate_hz / 2

    @property
    def range_hz(self) -> tuple[float, float]:
        """The support of the prior over f0, cut to what the sample rate can carry."""
        return self.period.min_hz, min(self.period.max_hz, self.highest_f0_hz)

    @property
    def period_prior(self) -> PeriodPrior:
        """p(Ω) over that range."""
        return cut_prior(self.period, self.range_hz)

    @property
    def nerve(self) -> Nerve:
        """The ear that inference takes a response to come from, ready to run."""
        return self.ear.nerve(self.sound.sample_rate_hz, self.sound.gain)

    @property
    def is_sampled(self) -> bool:
        """Whether a sampler has anything to integrate out: a hidden waveform, or a background's colour."""
        return self.ear.is_noisy or self.background.is_fitted

    @property
    def _ear_changes(self) -> dict[str, Any]:
        return {key: value for key, value in self.actual_ear or () if value is not None}

    @property
    def hearing_ear(self) -> Ear:
        """The ear that sounds are heard with: `ear`, but for what `actual_ear` changes."""
        return self.ear.model_copy(update=self._ear_changes)

    def edit(self, **changes: Any) -> Spec:
        """Return a validated copy with some keys replaced, nested as in a spec file.

        Any number of the prior may be a PyMC variable, for `LaplaceMarginal` and `build_model`.

        Examples
        --------
        >>> from bayespitch import models
        >>> models.load_spec().edit(ear={"channels": 30}, sound={"snr_db": [0, 10]}).ear.channels
        30
        """
        return self.overlaid(changes, "spec")

    def overlaid(self, changes: Mapping[str, Any], origin: str) -> Spec:
        """`edit`, with errors that name where the changes came from."""
        keys: dict[str, Any] = dict(self)
        for name, change in changes.items():
            is_table = isinstance(keys.get(name), Section) and isinstance(change, Mapping)
            keys[name] = inherited(keys[name], change) if is_table else change
        try:
            return Spec.model_validate(keys)
        except ValidationError as error:
            tables: dict[str, Any] = {
                "sound": Sound,
                **TABLES,
                "actual_ear": ActualEar,
                "sources": Ensemble,
                "track": Track,
                "task": Task,
            }
            raise ValueError(f"{origin}: {explain(error.errors()[0], tables)}") from None

    def with_pieces(
        self,
        *,
        envelope: Piece | None = None,
        kernel: Piece | None = None,
        rectifier: Piece | None = None,
        period: Any = None,
    ) -> Spec:
        """Return a copy with your own formulas, which simulation and every engine then follow.

        Each function is elementwise, in PyTensor, and is traced and checked now. All but the rectifier
        may use PyMC variables.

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
        spec, given = self, {"envelope": envelope, "kernel": kernel, "rectifier": rectifier}
        for name, piece in (given | {"period": period}).items():
            if piece is not None:
                table, arguments = _PIECES[name]
                part = getattr(spec, table)
                if not part.uses(name):
                    raise ValueError(f"{type(part).__name__} has no {name} to replace")
                traced = (
                    Traced.of(name, piece, arguments) if name in given else Traced.of_density(piece)
                )
                names = tuple(dict.fromkeys([*spec.python_pieces, name]))
                spec = spec._with_checked(table, part.with_piece(name, traced), python_pieces=names)
        return spec

    def with_parts(
        self,
        *,
        source: Source | None = None,
        background: Background | None = None,
        ear: Ear | None = None,
        period: Period | None = None,
    ) -> Spec:
        """Return a copy with parts of your own, which are tried out now.

        Each is an instance of your subclass of `Source`, `Background`, `Ear` or `Period`.
        """
        spec = self
        given = {"impulse_response": source, "background": background, "ear": ear, "period": period}
        for table, part in given.items():
            if part is not None:
                kind: Any = Spec.model_fields[table].annotation
                if not isinstance(part, kind):
                    raise ValueError(
                        f"{part!r} is not an instance of a subclass of {kind.__name__}"
                    )
                pieces = [n for n in spec.python_pieces if _PIECES[n][0] != table or part.piece(n)]
                lacking = [entry for entry in spec.python_parts if not entry.startswith(table)]
                spec = spec._with_checked(table, part, python_pieces=pieces, python_parts=lacking)
        return spec

    def _with_checked(self, table: str, part: Part, **others: Any) -> Spec:
        with np.errstate(all="ignore"):
            part.check(Window(_TRIAL_SAMPLES, self.sound.sample_rate_hz))
        return self.edit(**{table: part}, **others)

    def piece(self, name: str) -> Traced | None:
        """The user's own formula, if there is one."""
        return getattr(self, _PIECES[name][0]).piece(name)

    def check_complete(self) -> None:
        """Refuse a spec that was read from a file, and lacks what Python had given it."""
        lacking = [(name, "with_pieces") for name in self.python_pieces if self.piece(name) is None]
        for name, method in lacking + [(entry, "with_parts") for entry in self.python_parts]:
            raise ValueError(
                f"spec '{self.name}' had its {name} from Python, and a file cannot hold code: "
                f"give it again with `{method}`"
            )

    @property
    def variables(self) -> list[Tensor]:
        """The PyMC variables on which it depends."""
        return list(dict.fromkeys(v for part in self.parts.values() for v in part.variables))

    def check_numeric(self) -> None:
        """Refuse a spec that holds PyMC variables, where only numbers will do."""
        if names := [f"{n}.{key}" for n, part in self.parts.items() for key, _ in part.python.free]:
            raise ValueError(
                f"spec '{self.name}' has a PyMC variable in {names[0]}, which only LaplaceMarginal and "
                "build_model can follow; give it a number with `spec.at`"
            )

    def at(self, values: Mapping[Any, Any] | None = None) -> Spec:
        """Return a copy with numbers in place of its PyMC variables.

        Parameters
        ----------
        values
            By variable or by its name, such as a trace's posterior means. A variable that is left out
            has the value at which a sampler would start.
        """
        given = {} if values is None else values
        named = {v: given[v.name] for v in self.variables if v.name in given}
        known = named | {v: value for v, value in given.items() if not isinstance(v, str)}
        try:
            return self.edit(**{name: part.with_values(known) for name, part in self.parts.items()})
        except ValidationError as error:
            raise ValueError(f"spec: {explain(error.errors()[0], {})}") from None

    def symbolic(self, replacements: Mapping[Tensor, Tensor] | None = None) -> Spec:
        """A copy whose parts' settings are their variables, or stand-ins for them."""
        return self.model_copy(update={n: p.symbolic(replacements) for n, p in self.parts.items()})

    @model_serializer(mode="wrap")
    def _without_code(self, dump: Any) -> dict[str, Any]:
        """A part of the user's own is only named."""
        own = {
            name: part for name, part in self.parts.items() if type(part) not in (Sound, *BUILT_IN)
        }
        keys = {key: value for key, value in dump(self).items() if key not in own}
        named = [*keys.pop("python_parts", ()), *(f"{name} {part!r}" for name, part in own.items())]
        return keys | ({"python_parts": named} if named else {})

    def to_toml(self) -> str:
        """Every key, resolved, as text that `load_spec` reads back."""
        self.check_numeric()
        unused = set() if self.python_pieces else {"python_pieces"}
        return tomli_w.dumps(self.model_dump(exclude=unused, exclude_none=True))

    def __repr__(self) -> str:
        changed = self.model_dump(exclude_defaults=True, exclude={"name"})
        changed |= {"variables": self.variables} if self.variables else {}
        return f"Spec({', '.join([repr(self.name), *(f'{k}={v}' for k, v in changed.items())])})"


def with_range(spec: Spec, fmin_hz: float | None, fmax_hz: float | None) -> Spec:
    """The spec with either end of its range replaced."""
    ends = {"min_hz": fmin_hz, "max_hz": fmax_hz}
    return spec.edit(period={key: float(hz) for key, hz in ends.items() if hz is not None})
