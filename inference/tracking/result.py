"""What `track_pitch` returns, and its text forms."""

from __future__ import annotations  # so that editors can read signatures that name `Axes`

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ...models.spec import Spec
from ..display import Drawn
from ..saving import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Columns = Literal["standard", "full", "mirex"]

_STANDARD = ["time_s", "f0_hz", "p_voiced"]
_NAMES = {
    "standard": _STANDARD,
    "full": [*_STANDARD, "low_hz", "high_hz", "best_hz", "p_within_50_cents"],
    "mirex": _STANDARD[:2],
}
SEVERAL_HEADER = "# time_s, then each f0_hz"


def _header(columns: str) -> str:
    """mir_eval's two-column reader skips a header only if it is a comment."""
    return "# " * (columns == "mirex") + ",".join(_NAMES[columns])


def is_track(path: Path) -> bool:
    """Whether a file begins as a track of ours does, which a reference annotation would not."""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(200).strip() in (*map(_header, _NAMES), SEVERAL_HEADER)


@dataclass(frozen=True, eq=False, repr=False)
class Tracked(Drawn):
    """How a sound was tracked, and the files of its notes.

    Attributes
    ----------
    evidence
        ``"spectral"``, the approximation, or ``"full"``.
    notes
        Remarks on the sound, such as that its pitch is out of range. Its musical notes are `melody`.
    """

    spec: Spec
    evidence: str
    channel: int
    seed: int
    notes: tuple[str, ...]
    hop_s: float

    @cached_property
    def melody(self) -> xr.Dataset:
        """Along `note`."""
        raise NotImplementedError

    def melody_to_csv(self, path: str | Path) -> None:
        """Write a row for each note."""
        digits = {"onset_s": 4, "offset_s": 4, "f0_hz": 3, "cents": 1, "level_db": 1}
        with replacing(path) as temporary:
            self.melody.to_dataframe().round(digits).to_csv(temporary, index=False)

    def to_midi(self, path: str | Path) -> None:
        """Write the notes as a standard MIDI file, at 120 beats a minute, with a tick a millisecond."""
        from .melody import as_midi

        with replacing(path) as temporary:
            as_midi(self.melody).save(temporary)


@dataclass(frozen=True, eq=False, repr=False)
class PitchTrack(Tracked):
    """One pitch through time, as `track_pitch` returns it. In a notebook it shows its figure.

    Attributes
    ----------
    spec, channel, seed
        The model, the channel that was tracked, and the seed.
    evidence
        ``"spectral"``, the fast approximation, or ``"full"``.
    notes
        Remarks on the sound, such as that its pitch is out of range. Its musical notes are `melody`.
    hop_s
        The time from one frame to the next, in seconds.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import inference, stimuli
    >>> track = inference.track_pitch(stimuli.voice(np.repeat([220.0, 330.0], 8000), 16000), 16000)
    >>> track.melody["name"].values.tolist()
    ['A3', 'E4']
    """

    _columns: dict[str, Array]
    _image: Array
    _axes: dict[str, Array]

    @cached_property
    def frames(self) -> xr.Dataset:
        """All that is known of each frame, along `time_s`.

        Besides `f0_hz` and `p_voiced`: `best_hz` is the path with a guess for every frame, and
        `p_within_50_cents` is the probability that the frame is voiced and that near it. `low_hz`
        and `high_hz` are the ends of a 95% interval, given that the frame is voiced.
        `level_db` is the frame's level beside the sound's loudest.
        """
        return xr.Dataset({name: ("time_s", values) for name, values in self._columns.items()})

    @cached_property
    def melody(self) -> xr.Dataset:
        """Along `note`: `onset_s`, `offset_s`, `f0_hz`, `midi`, `name`, `cents` from it, and `level_db`."""
        from .melody import melody

        return melody(self.frames, self.hop_s)

    @cached_property
    def posterior(self) -> xr.DataArray:
        """P(voiced, f0 in a cell) over (time_s, f0_hz), averaged down to at most 4,000 times."""
        return xr.DataArray(self._image, self._axes, list(self._axes), "posterior")

    @property
    def time_s(self) -> Array:
        """The frames' centres."""
        return self._columns["time_s"]

    @property
    def f0_hz(self) -> Array:
        """The best path, with 0 where `p_voiced` is under ½."""
        return self._columns["f0_hz"]

    @property
    def p_voiced(self) -> Array:
        """The posterior probability that each frame has a pitch."""
        return self._columns["p_voiced"]

    @property
    def voiced_frames(self) -> int:
        """How many frames have a pitch."""
        return int(np.count_nonzero(self.f0_hz))

    def __repr__(self) -> str:
        voiced = self.f0_hz[self.f0_hz > 0]
        median = f", median {np.median(voiced):.1f} Hz" if voiced.size else ""
        return (
            f"PitchTrack: {voiced.size} of {self.f0_hz.size} frames voiced{median}, "
            f"model {self.spec.name}, {self.evidence} evidence"
        )

    def to_csv(self, path: str | Path, columns: Columns = "standard") -> None:
        """Write a row for each frame. An existing file is replaced only by a complete one.

        Parameters
        ----------
        columns
            ``"standard"`` is ``time_s,f0_hz,p_voiced``; ``"full"`` adds the rest of `frames`; and
            ``"mirex"`` is the first two alone, for ``mir_eval.io.load_time_series``.
        """
        if columns not in get_args(Columns):
            raise ValueError(f"columns must be one of {get_args(Columns)}, not {columns!r}")
        names = _NAMES[columns]
        table = np.column_stack([self._columns[name] for name in names])
        formats = ["%.6f", *("%.3f" if name.endswith("_hz") else "%.4f" for name in names[1:])]
        with replacing(path) as temporary:
            np.savetxt(temporary, table, formats, ",", header=_header(columns), comments="")

    def to_pitch_tier(self, path: str | Path) -> None:
        """Write the voiced frames as a PitchTier, in Praat's short text format."""
        points = np.column_stack([self.time_s, self.f0_hz])[self.f0_hz > 0]
        lines = ['File type = "ooTextFile"', 'Object class = "PitchTier"', ""]
        lines += ["0", f"{self.time_s.size * self.hop_s:.6f}", str(len(points))]
        with replacing(path) as temporary:
            np.savetxt(
                temporary, points, ["%.6f", "%.3f"], "\n", header="\n".join(lines), comments=""
            )

    def plot(self, axes: list[Axes] | None = None) -> list[Axes]:
        """Draw the posterior over time with the best path, and the probability of voicing."""
        from ..plots.tracks import plot_track

        return plot_track(self, axes)
