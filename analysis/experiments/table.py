"""A user's own experiment, from a table of sound files and, perhaps, listeners' responses."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...models.arrays import Array
from ...models.fields import hint
from ...models.response import MAX_SAMPLES
from ...stimuli.audio import read_window
from .design import Experiment, Trial
from .psychometrics import Responses
from .spreadsheet import Sheet, key_of, read_sheet
from .tasks import Choice, HigherOrLower, Match, Task

COLUMNS = (
    *("file", "start_s", "duration_s", "channel", "task"),
    *("options_hz", "reference_hz", "min_hz", "max_hz", "response"),
)
_TASKS = {"choice": "choice", "match": "match", "higher_lower": "higher-lower"}
_TASKS["higher_or_lower"] = "higher-lower"
_SIDES = {"higher": "higher", "high": "higher", "lower": "lower", "low": "lower"}
_NO_RESPONSE = ("", "na", "n_a", "nan", "none", "null")
_MATCH_RANGE_HZ = (50.0, 2000.0)


def read_trials(
    path: str | Path,
    defaults: Mapping[str, object] | None = None,
    *,
    repeats: int = 10,
    x: str | None = None,
    by: list[str] | None = None,
    lapse: float | None = None,
) -> Experiment:
    """Read a table of trials, and every sound that it names.

    Parameters
    ----------
    defaults
        Values for cells that are blank or missing, such as ``{"task": "match"}``.
    repeats
        How many times a listener with a noisy nerve hears each sound.
    x, by
        The column along the psychometric curves, and those that tell curves apart.
    lapse
        The share of responses that are guesses. By default it is fitted to each model.
    """
    if repeats < 1 or not (lapse is None or 0 < lapse <= 1):
        raise ValueError("repeats must be at least 1, and the lapse rate above 0 and at most 1")
    path = Path(path)
    try:
        sheet = read_sheet(path, "file")
        _check_headings(sheet)
        given = {key: str(value) for key, value in (defaults or {}).items() if value is not None}
        reader = _Reader(sheet, path.parent, {}, {})
        rows = [
            reader.row(line, given | {k: v for k, v in cells.items() if v})
            for line, cells in sheet.rows.items()
        ]
        table = pd.DataFrame(sheet.rows.values(), dtype=object)
        conditions = _conditions(sheet, table)
        responses = Responses.of(
            pd.DataFrame(rows), table.rename(columns=sheet.headings), conditions, x, by, lapse
        )
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    trials = [
        Trial(
            {"stimulus": name},
            repeat,
            partial(_as_recorded, sound),
            rate_hz,
            task,
            fixed_sound=True,
        )
        for name, (sound, rate_hz, task) in reader.stimuli.items()
        for repeat in range(repeats)
    ]
    return Experiment(
        "psychometric",
        path.name,
        f"{len(rows)} trials of {len(reader.stimuli)} stimuli. A model with a noisy nerve hears each "
        f"stimulus {repeats} times, and must answer every time.",
        ("natural",),
        trials,
        responses.findings,
        responses.figure,
        responses.tables,
        {"the table": _digest(path)} | reader.digests,
    )


def _as_recorded(sound: Array, rng: np.random.Generator) -> Array:
    return sound


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_headings(sheet: Sheet) -> None:
    """A window or a response under a heading that is nearly ours would be ignored without a word."""
    near = {"responses": "response", "options": "options_hz", "reference": "reference_hz"}
    near |= {
        f"{stem}{unit}": f"{stem}_s"
        for stem in ("start", "duration")
        for unit in ("", "_ms", "_sec")
    }
    for key, meant in near.items():
        if key in sheet.headings and meant not in sheet.headings:
            raise ValueError(
                f"column '{sheet.headings[key]}' is not read: call it '{meant}', with its values in "
                "that unit, or give it another name if it is only a label"
            )


def _conditions(sheet: Sheet, table: pd.DataFrame) -> pd.DataFrame:
    """Every column but the response, as numbers where all its cells are."""
    columns = {}
    for key in table.columns.drop("response", errors="ignore"):
        try:
            columns[sheet.headings[key]] = [sheet.number(cell) for cell in table[key]]
        except ValueError:
            columns[sheet.headings[key]] = list(table[key])
    own = [sheet.headings[key] for key in table if key not in COLUMNS]
    frame = pd.DataFrame(columns)
    frame.attrs["own"] = own
    return frame


@dataclass(frozen=True)
class _Reader:
    """Turns rows into stimuli. Rows that ask the same of the same window share one."""

    sheet: Sheet
    folder: Path
    stimuli: dict[str, tuple[Array, float, Task]]
    digests: dict[str, str]

    def row(self, line: int, cells: dict[str, str]) -> dict[str, object]:
        try:
            task = self._task(cells)
            return {
                "stimulus": self._stimulus(cells, task),
                "task": task,
                "response": self._response(cells.get("response", ""), task),
            }
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None

    def _number(self, cells: dict[str, str], key: str) -> float | None:
        try:
            return self.sheet.number(cells[key], key.split("_")[-1]) if key in cells else None
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None

    def _task(self, cells: dict[str, str]) -> Task:
        if "task" not in cells:
            raise ValueError(
                "no task: give choice, higher-lower or match, in a column or as an option"
            )
        kind = _TASKS.get(key_of(cells["task"]))
        if kind is None:
            raise ValueError(
                f"'{cells['task']}' is not a task{hint(cells['task'], _TASKS.values())}"
            )
        if kind == "match":
            low, high = self._number(cells, "min_hz"), self._number(cells, "max_hz")
            return Match(
                _MATCH_RANGE_HZ[0] if low is None else low,
                _MATCH_RANGE_HZ[1] if high is None else high,
            )
        if (needed := "options_hz" if kind == "choice" else "reference_hz") not in cells:
            raise ValueError(f"the task '{kind}' needs {needed}")
        if kind == "higher-lower":
            return HigherOrLower(self._number(cells, needed) or 0.0)
        parts = re.split(r"\s*[;|/]\s*|,?\s+(?=\d)", cells[needed].strip("[]() "))
        parts = parts if len(parts) > 1 else parts[0].split(",")
        return Choice(tuple(sorted(self._number({needed: p}, needed) or 0.0 for p in parts)))

    def _stimulus(self, cells: dict[str, str], task: Task) -> str:
        if "file" not in cells:
            raise ValueError("no file is named")
        file = cells["file"].replace("\\", "/")
        start_s, duration_s, channel = (self._number(cells, key) for key in COLUMNS[1:4])
        if channel is not None and channel % 1:
            raise ValueError(f"channel {channel:g} is not a whole number")
        window = {"start_s": start_s, "duration_s": duration_s, "channel": channel}
        parts = [f"{key}={value:.10g}" for key, value in window.items() if value is not None]
        name = " ".join([file, *parts, repr(task)])
        if name not in self.stimuli:
            path, chosen = self.folder / file, None if channel is None else int(channel)
            try:
                read = read_window(path, start_s, duration_s, chosen, MAX_SAMPLES / 32000)
            except (ValueError, OSError) as error:
                raise ValueError(f"{file}: {getattr(error, 'strerror', error)}") from None
            sound = read.sound[:, read.sound.var(axis=0).argmax() if chosen is None else chosen]
            if not np.ptp(sound) > 0:
                raise ValueError(f"{file}: the window is silent, or holds NaN")
            self.stimuli[name] = sound.copy(), read.rate_hz, task
            self.digests[file] = self.digests.get(file) or _digest(path)
        return name

    def _response(self, text: str, task: Task) -> str | None:
        """The response as the task would give it."""
        if key_of(text) in _NO_RESPONSE:
            return None
        side = _SIDES.get(key_of(text))
        if isinstance(task, HigherOrLower):
            if side is None:
                raise ValueError(f"response '{text}' must be higher or lower")
            return side
        if isinstance(task, Choice) and side and len(task.options_hz) == 2:
            return task.responses[side == "higher"]
        hertz = self._number({"response_hz": text}, "response_hz") or 0.0
        if isinstance(task, Match):
            if not task.low_hz <= hertz <= task.high_hz:
                raise ValueError(
                    f"response '{text}' is outside {task.low_hz:g} to {task.high_hz:g} Hz: "
                    "set min_hz and max_hz to the range that listeners had"
                )
            return f"{hertz:.8g}"
        nearest = int(np.argmin(np.abs(np.array(task.options_hz) - hertz)))
        if abs(hertz / task.options_hz[nearest] - 1) > 0.005:
            raise ValueError(f"response '{text}' is not one of {', '.join(task.responses)}")
        return task.responses[nearest]
