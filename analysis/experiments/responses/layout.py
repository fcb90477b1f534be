"""A table's rows, and where each lies on the psychometric curves."""

from dataclasses import dataclass

import pandas as pd

from ....models.messages import hint
from ..spreadsheet import key_of
from ..tasks import Match
from .decisions import OddOneOut, Question, TwoInterval

WINDOW_COLUMNS = ("window_start_s", "window_duration_s", "window_channel")
MATCH, RIGHT = "match (Hz)", "share right"
_MOST_CURVES = 8


def _counted(task: Question, stimuli: tuple[str, ...]) -> tuple[str, str | None]:
    """What a row's curve shows, and the response that it counts."""
    if isinstance(task, Match):
        return MATCH, None
    if isinstance(task, OddOneOut) and len(set(stimuli)) == 2:
        return RIGHT, task.responses[[stimuli.count(name) for name in stimuli].index(1)]
    if isinstance(task, OddOneOut | TwoInterval):
        return f'share of "{task.responses[-1]}"', task.responses[-1]
    return "share of highest responses", task.responses[-1]


@dataclass(frozen=True, eq=False)
class Layout:
    """A table's rows.

    Attributes
    ----------
    rows
        The `stimuli`, `context`, `pause_s`, `task`, `listener`, `response` and window of each. Its `curve`
        shows a `measure`, which is the share of its `counted` response, at its place `x`.
    written
        The table as the user wrote it.
    ranges_hz
        Those within which its sounds are heard.
    """

    rows: pd.DataFrame
    written: pd.DataFrame
    x: str
    ranges_hz: list[tuple[float, float]]

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        written: pd.DataFrame,
        conditions: pd.DataFrame,
        x: str | None,
        by: list[str] | None,
        ranges_hz: list[tuple[float, float]],
    ) -> Layout:
        """Unless they are named, the curves follow the user's own columns that describe the sound."""
        headings = {key_of(heading): heading for heading in conditions}
        for name in [*([x] if x else []), *(by or [])]:
            if key_of(name) not in headings:
                raise ValueError(f"there is no column '{name}'{hint(name, headings.values())}")
        fixed = (
            conditions.groupby([rows[key] for key in ("stimuli", "context", "pause_s")])
            .nunique()
            .max()
            == 1
        )
        counts = conditions.nunique()
        varied = [c for c in conditions.attrs["own"] if fixed[c] and counts[c] > 1]
        numeric = [c for c in varied if conditions[c].dtype == float]
        # A column with a value for every row is more likely to number the trials than to be a level.
        ranked = sorted(numeric, key=lambda c: (counts[c] < len(rows), counts[c]), reverse=True)
        along = headings[key_of(x)] if x else [*ranked, *varied, headings["file"]][0]
        apart = [headings[key_of(name)] for name in by or []]
        for column in varied if by is None else []:
            groups = conditions.groupby([*apart, column])
            if (
                column != along
                and groups.ngroups <= _MOST_CURVES
                and groups[along].nunique().min() > 1
            ):
                apart.append(column)
        labels = [", ".join(f"{c} {row[c]}" for c in apart) for _, row in written.iterrows()]
        measures, counted = zip(
            *map(_counted, rows["task"], rows["stimuli"], strict=True), strict=True
        )
        places = {"x": conditions[along], "curve": labels, "measure": measures, "counted": counted}
        return cls(rows.assign(**places), written, along, ranges_hz)
