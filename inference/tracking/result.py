"""What `track_pitch` returns, and its text forms."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ...models.spec import Spec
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


def _header(columns: str) -> str:
    """mir_eval's two-column reader skips a header only if it is a comment."""
    return "# " * (columns == "mirex") + ",".join(_NAMES[columns])


def is_track(path: Path) -> bool:
    """Whether a file begins as `PitchTrack.to_csv` does, which a reference annotation would not."""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(200).strip() in map(_header, _NAMES)


@dataclass(frozen=True, eq=False, repr=False)
class PitchTrack:
    """The pitch of one sound through time.

    Attributes
    ----------
    evidence
        ``"spectral"``, the approximation, or ``"full"``.
    """

    spec: Spec
    evidence: str
    channel: int
    seed: int
    _columns: dict[str, Array]
    _image: Array
    _axes: dict[str, Array]

    @cached_property
    def frames(self) -> xr.Dataset:
        """All that is known of each frame, along `time_s`.

        Besides `f0_hz` and `p_voiced`: `best_hz` is the path with a guess for every frame, and
        `p_within_50_cents` is the probability that the frame is voiced and that near it. `low_hz`
        and `high_hz` hold the central 95% of the posterior, given that the frame is voiced.
        """
        return xr.Dataset({name: ("time_s", values) for name, values in self._columns.items()})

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

    def plot(self, axes: list[Axes] | None = None) -> list[Axes]:
        """Draw the posterior over time with the best path, and the probability of voicing."""
        from ..plots.tracks import plot_track

        return plot_track(self, axes)
