"""What `estimate_pitch` returns, and its netCDF form."""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..models.loading import spec_from_toml
from ..models.spec import Spec
from .display import Drawn
from .posterior import Cells
from .saving import RESULT_FORMAT, file_attributes, write_netcdf
from .solver import Laplace
from .sound_posterior import SoundPosterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIDES = np.array([-1, 1])


@dataclass(frozen=True)
class Mode:
    """One peak of the posterior over periods.

    Attributes
    ----------
    interval_hz
        Holds the central 95% of the peak's own mass.
    log_probability
        Of the peak's mass, given that the sound is periodic.
    """

    f0_hz: float
    interval_hz: tuple[float, float]
    log_probability: float

    @property
    def probability(self) -> float:
        """The peak's mass, given that the sound is periodic."""
        return float(np.exp(self.log_probability))


@dataclass(frozen=True, eq=False, repr=False)
class PitchResult(Drawn):
    """The pitch of one sound, as `estimate_pitch` returns it. In a notebook it shows its figure.

    Attributes
    ----------
    f0_hz
        The most probable pitch, in Hz. None if the sound is probably not periodic, or if its pitch lies
        outside the range.
    p_periodic
        The posterior probability that the sound has a period.
    log_bayes_factor
        log P(A | periodic) − log P(A | no pitch), in nats; None for silence.
    no_pitch
        log P(A | no pitch), on the profile's scale.
    outside_hz
        The pitch in Hz, if it lies outside the range.
    modes
        The leading peaks in the range, each with its `f0_hz`, `interval_hz` and `probability`. The
        first is the pitch if there is one.
    notes
        What the model cannot speak to, in plain words.
    seed, spec
        The seed of the nerve's noise, and the model.
    profile
        log P(A|Ω) in nats, over `f0_hz`. Its coordinate `exact` is false where a period has had only
        the quick first estimate.
    waveform, response
        The sound at the model's rate and level, and the nerve's response to it.
    cells
        The posterior over pitch in small cells, which `credible_set` and `probability_within` read.
    source
        Where the sound came from, such as a file and a window.
    several_hz
        The pitches in Hz of several sources, if they explain the sound better than one.
    p_rise
        In a sequence, the probability that the pitch rose from the sound before.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> result = inference.estimate_pitch(stimuli.harmonic_complex(220, range(2, 6)), 32000, "small")
    >>> low_hz, high_hz = result.interval_hz
    >>> round(low_hz), round(high_hz), round(result.p_periodic, 3)
    (220, 220, 1.0)
    """

    f0_hz: float | None
    p_periodic: float
    log_bayes_factor: float | None
    no_pitch: float
    outside_hz: float | None
    modes: tuple[Mode, ...]
    notes: tuple[str, ...]
    seed: int
    spec: Spec
    profile: xr.DataArray
    waveform: xr.DataArray
    response: xr.DataArray
    cells: Cells
    source: dict[str, Any] = field(default_factory=dict)
    several_hz: tuple[float, ...] = ()
    p_rise: float | None = None

    @property
    def pitches_hz(self) -> tuple[float, ...]:
        """Those of several sources, if they explain the sound better than one, or the pitch, if any."""
        return self.several_hz or (() if self.f0_hz is None else (self.f0_hz,))

    @property
    def interval_hz(self) -> tuple[float, float] | None:
        """The 95% credible interval within the pitch's own peak."""
        return None if self.f0_hz is None else self.modes[0].interval_hz

    @property
    def rivals(self) -> tuple[Mode, ...]:
        """The modes other than the pitch."""
        return self.modes if self.f0_hz is None else self.modes[1:]

    def credible_set(self, level: float = 0.95) -> list[tuple[float, float]]:
        """Intervals in Hz, perhaps disjoint, that hold f0 with this probability if there is one."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level}")
        return self.cells.credible_set_hz(level) if self.cells.low.size else []

    def probability_within(self, cents: float = 50.0) -> float:
        """The probability that the sound is periodic, with its f0 this near the leading mode's."""
        if not cents > 0:
            raise ValueError(f"cents must be positive, not {cents}")
        if not self.modes or self.outside_hz is not None:
            return 0.0
        near = self.cells.within(*np.log(self.modes[0].f0_hz) + np.log(2) * cents / 1200 * _SIDES)
        return self.p_periodic * min(float(np.exp(near.total - self.cells.total)), 1.0)

    @cached_property
    def posterior(self) -> SoundPosterior:
        """The posterior over the rest of the sound, given a pitch. Its first use refits the response."""
        if not self.modes:
            raise ValueError(
                "the sound has no period in the range, so there is no posterior given one"
            )
        return SoundPosterior(Laplace(self.response, self.spec), self.modes[0].f0_hz, self.cells)

    def summary(self) -> dict[str, Any]:
        """Everything but the arrays and the spec, as plain values for JSON."""
        return (
            self.source
            | ({} if self.p_rise is None else {"p_rise": self.p_rise})
            | {
                "f0_hz": self.f0_hz,
                "interval_hz": self.interval_hz,
                "pitches_hz": list(self.pitches_hz),
                "p_periodic": self.p_periodic,
                "p_within_50_cents": self.probability_within(50),
                "log_bayes_factor": self.log_bayes_factor,
                "outside_hz": self.outside_hz,
                "modes": [asdict(mode) | {"probability": mode.probability} for mode in self.modes],
                "model": self.spec.name,
                "range_hz": self.spec.range_hz,
                "seed": self.seed,
                "notes": list(self.notes),
            }
        )

    def __repr__(self) -> str:
        pitch = "no pitch"
        if self.f0_hz is not None:
            low, high = self.modes[0].interval_hz
            pitch = f"{self.f0_hz:.2f} Hz (95%: {low:.2f}-{high:.2f})"
        lines = [f"PitchResult: {pitch}, p_periodic {self.p_periodic:.3f}, model {self.spec.name}"]
        lines += [
            f"  rival {m.f0_hz:.2f} Hz, probability {m.probability:.2g}" for m in self.rivals[:3]
        ]
        return "\n".join([*lines, *(f"  note: {note}" for note in self.notes)])

    def plot(self, axes: list[Axes] | None = None) -> list[Axes]:
        """Draw the waveform, the nerve response and the profile."""
        from .plots.pitch import plot_pitch

        return plot_pitch(self, axes)

    def to_dataset(self) -> xr.Dataset:
        """The whole result, with the resolved spec and the format's version as attributes."""
        cells = {f"cell_{name}": ("cell", values) for name, values in vars(self.cells).items()}
        arrays = {
            "log_evidence": self.profile,
            "waveform": self.waveform,
            "response": self.response,
        }
        attrs = file_attributes(self.spec) | {
            "seed": str(self.seed),
            "no_pitch": self.no_pitch,
            "source": json.dumps(self.source),
            "summary": json.dumps(self.summary()),
        }
        return xr.Dataset(arrays | cells, attrs=attrs)

    def to_netcdf(self, path: str | Path, **attributes: str) -> None:
        """Save it for `load_result`. An existing file is replaced only by a complete one."""
        write_netcdf(self.to_dataset().assign_attrs(attributes), path)


def load_result(path: str | Path) -> PitchResult:
    """Open what `PitchResult.to_netcdf` or ``bayespitch pitch --out`` wrote.

    Parameters
    ----------
    path
        A netCDF file, from this release or an earlier one.

    Returns
    -------
    PitchResult
        The whole result, with its spec.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> inference.estimate_pitch(stimuli.pure_tone(440, 0.03), 32000, "small").to_netcdf("a.nc")
    >>> inference.load_result("a.nc").spec.name
    'small'
    """
    saved = xr.load_dataset(path, engine="h5netcdf")
    if "summary" not in saved.attrs:
        raise ValueError(f"{path}: not a saved pitch result")
    if saved.attrs["format_version"] > RESULT_FORMAT:
        raise ValueError(
            f"{path}: written by bayespitch {saved.attrs['bayespitch_version']}; upgrade"
        )
    summary = json.loads(saved.attrs["summary"])
    return PitchResult(
        **{
            k: summary[k] for k in ("f0_hz", "p_periodic", "log_bayes_factor", "outside_hz", "seed")
        },
        no_pitch=float(saved.attrs["no_pitch"]),
        modes=tuple(
            Mode(mode["f0_hz"], tuple(mode["interval_hz"]), mode["log_probability"])
            for mode in summary["modes"]
        ),
        notes=tuple(summary["notes"]),
        spec=spec_from_toml(saved.attrs["spec"]),
        profile=saved["log_evidence"],
        waveform=saved["waveform"],
        response=saved["response"],
        cells=Cells(*(saved[f"cell_{name}"].values for name in ("low", "high", "log_mass"))),
        source=json.loads(saved.attrs["source"]),
        p_rise=summary.get("p_rise"),
        several_hz=tuple(named) if len(named := summary.get("pitches_hz", ())) > 1 else (),
    )
