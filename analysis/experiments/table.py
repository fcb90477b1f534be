"""A user's own experiment, from a table of sound files and, perhaps, listeners' responses."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...models.arrays import Array
from ...models.loading import CONTEXT_PRESET, DEFAULT_PRESET
from ...models.messages import hint
from ...models.response import MAX_SAMPLES
from ...stimuli.files import SUFFIXES
from ...stimuli.window import read_window
from .design import MAX_TRIALS, Experiment
from .headings import Columns, unit_of
from .responses.decisions import OddOneOut, Question, TwoInterval
from .responses.layout import WINDOW_COLUMNS, Layout
from .responses.study import Study
from .setting_grid import SettingGrid
from .spreadsheet import UNITS, Sheet, key_of, read_sheet, split_unit
from .tasks import Choice, HigherOrLower, Match, Task
from .trial import Trial
from .workbook import cell_text

_TASKS = {"choice": "choice", "match": "match", "higher_lower": "higher-lower"}
_TASKS |= {
    "higher_or_lower": "higher-lower",
    "two_interval": "two-interval",
    "odd_one_out": "odd-one-out",
}
_INTERVALS: dict[str, Question] = {"two-interval": TwoInterval(), "odd-one-out": OddOneOut()}
_FILES = ("file", "second_file", "third_file")
_PLACES = [
    ("first", "1", "1st", "1_0"),
    ("second", "2", "2nd", "2_0"),
    ("third", "3", "3rd", "3_0"),
]
_LISTENER = re.compile(r"(listener|subject|participant|observer)(_?(id|no|number|name))?")
_BETWEEN_FILES = re.compile(rf"({SUFFIXES.pattern})(?:\s*[;|,]\s*|\s+|$)", re.IGNORECASE)
_SIDES = {"higher": "higher", "high": "higher", "lower": "lower", "low": "lower"}
_NO_RESPONSE = ("", "na", "n_a", "nan", "none", "null")
_BLANK = ("", "na", "n/a", "nan", "null")  # as R, MATLAB and databases write an empty cell
_MATCH_RANGE_HZ = (50.0, 2000.0)
_WINDOW = ("start_s", "duration_s", "channel")
_NEEDS = {"choice": ["options_hz"], "higher-lower": ["reference_hz"], "match": ["min_hz", "max_hz"]}
_NEEDS |= dict.fromkeys(_INTERVALS, _NEEDS["match"])
# Wider than any pitch, yet so narrow that hardly a number lies in it both as Hz and as kHz.
_OPTIONS_HZ = (10.0, 20_000.0)


class _Cell(NamedTuple):
    """Its text, and the unit of a number that names none."""

    text: str
    unit: str


class _Stimulus(NamedTuple):
    sound: Array
    rate_hz: float
    task: Task
    window: dict[str, float]


def read_trials(
    path: str | Path,
    defaults: Mapping[str, object] | None = None,
    *,
    repeats: int = 10,
    x: str | None = None,
    by: list[str] | None = None,
    lapse: float | None = None,
    fit: bool = False,
    fit_setting: str | Mapping[str, Sequence[float]] | None = None,
    in_order: bool = False,
) -> Experiment:
    """Read a table of trials, as text or an .xlsx workbook, and every sound that it names.

    Parameters
    ----------
    path
        The table. The sounds that it names are found from its folder.
    defaults
        Values for cells that are blank or missing, such as ``{"task": "match"}``.
    repeats
        How many times a listener with a noisy nerve hears each sound.
    x, by
        The column along the psychometric curves, and those that tell curves apart.
    lapse
        The share of responses that are guesses. By default it is fitted to each model.
    fit
        Fit each listener's decision noise and lapse rate, and rank the models.
    fit_setting
        Also fit one setting of the spec over a grid, such as ``{"ear.noise_sd": [0.5, 1, 2]}``.
    in_order
        Each listener's earlier rows are the context of the next.

    Returns
    -------
    Experiment
        For `run_experiment`.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> from pathlib import Path
    >>> stimuli.write_sound("a.wav", stimuli.harmonic_complex(250, range(3, 9)), 32000)
    >>> with Path("trials.csv").open("w") as table:
    ...     print("file,task,options_hz", file=table)
    ...     print("a.wav,choice,250 500", file=table)
    >>> len(analysis.read_trials("trials.csv", repeats=3).trials)
    3
    """
    if repeats < 1 or not (lapse is None or 0 < lapse <= 1):
        raise ValueError("repeats must be at least 1, and the lapse rate above 0 and at most 1")
    if repeats > MAX_TRIALS:  # needs no look at the table, which may be long
        raise ValueError(f"{repeats:,} repeats are past the limit of {MAX_TRIALS:,} trials")
    path, grid = Path(path), None if fit_setting is None else SettingGrid.of(fit_setting)
    try:
        sheet = read_sheet(path, "file")
        columns = Columns.of(sheet)
        _check_count(sheet, columns, repeats)
        cells = _cells(sheet, columns, defaults or {})
        reader = _Reader(sheet, path.parent, {}, {})
        rows = [reader.row(line, row) for line, row in cells.items()]
        table = pd.DataFrame(sheet.rows.values(), dtype=object)
        conditions = _conditions(sheet, columns, table)
        who = next((key for key in sorted(table) if _LISTENER.fullmatch(key)), None)
        frame = pd.DataFrame(rows).assign(listener=table[who].astype(str) if who else "(all)")
        ranges_hz = [one.task.range_hz for one in reader.stimuli.values()]
        layout = Layout.of(
            frame, table.rename(columns=sheet.headings), conditions, x, by, ranges_hz
        )
        study = Study(layout, lapse, in_order, fit or grid is not None, grid)
        if study.fit and frame["response"].count() < 2:
            raise ValueError("there are no responses to fit")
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
            details=window,
            keeps_posterior=True,
        )
        for name, (sound, rate_hz, task, window) in reader.stimuli.items()
        for repeat in range(repeats)
    ]
    return Experiment(
        "psychometric",
        path.name,
        f"{len(rows)} trials of {len(reader.stimuli)} stimuli. A model with a noisy nerve hears each "
        f"stimulus {repeats} times, and must answer every time.",
        (DEFAULT_PRESET, *[CONTEXT_PRESET] * bool(in_order or frame["context"].any())),
        trials,
        data=reader.digests,
        source=path,
        analyse=study.analyse,
        variants=study.variants,
    )


def _as_recorded(sound: Array, rng: np.random.Generator) -> Array:
    return sound


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_count(sheet: Sheet, columns: Columns, repeats: int) -> None:
    """Rows that differ only in their labels and responses share their trials, so they count once."""
    others = [
        key
        for c, key in columns.keys.items()
        if c not in (*_FILES, "response", "context", "pause_s")
    ]
    asked = [itemgetter(columns.keys[c], *others) for c in _FILES if c in columns.keys]
    if (
        count := len({own for get in asked for own in map(get, sheet.rows.values())})
    ) * repeats > MAX_TRIALS:
        raise ValueError(
            f"{count:,} stimuli with {repeats:,} repeats are past the limit of {MAX_TRIALS:,} trials"
        )


def _cells(
    sheet: Sheet, columns: Columns, defaults: Mapping[str, object]
) -> dict[int, dict[str, _Cell]]:
    """Each row's cells that are not blank, by the column that they give."""
    given = {
        column: _Cell(cell_text(value), unit_of(column))
        for column, value in defaults.items()
        if value is not None
    }
    rows = {
        line: given
        | {
            c: _Cell(row[key], columns.units[c])
            for c, key in columns.keys.items()
            if row[key].lower() not in _BLANK
        }
        for line, row in sheet.rows.items()
    }
    tasks = {row["task"].text for row in rows.values() if "task" in row}
    needs = [column for task in tasks for column in _NEEDS.get(_TASKS.get(key_of(task), ""), [])]
    columns.check(sheet, {"task", "response", *_WINDOW, *needs})
    return rows


def _conditions(sheet: Sheet, columns: Columns, table: pd.DataFrame) -> pd.DataFrame:
    """Every column but the response, as numbers where all its cells are."""
    values = {}
    for key in table.columns.drop(columns.keys.get("response", [])):
        try:
            values[sheet.headings[key]] = [sheet.number(cell) for cell in table[key]]
        except ValueError:
            values[sheet.headings[key]] = list(table[key])
    frame = pd.DataFrame(values)
    frame.attrs["own"] = [sheet.headings[key] for key in table if key not in columns.keys.values()]
    return frame


@dataclass(frozen=True)
class _Reader:
    """Turns rows into stimuli. Rows that ask the same of the same window share one."""

    sheet: Sheet
    folder: Path
    stimuli: dict[str, _Stimulus]
    digests: dict[str, str]

    def row(self, line: int, cells: dict[str, _Cell]) -> dict[str, object]:
        try:
            task = self._task(cells)
            heard = task if isinstance(task, Choice | HigherOrLower) else self._match(cells)
            count = len(task.responses) if isinstance(task, TwoInterval | OddOneOut) else 1
            names = tuple(
                self._stimulus(cells, self._file(cells, key), heard) for key in _FILES[:count]
            )
            response, context = self._response(cells, task), tuple(self._context(cells))
            if not (pause_s := self._number(cells, "pause_s") or 0.0) >= 0:
                raise ValueError("pause_s cannot be negative")
        except ValueError as error:
            raise ValueError(f"{self.sheet.place(line)}: {error}") from None
        sounds = {"stimuli": names, "context": context, "pause_s": pause_s}
        return sounds | {"task": task, "response": response, **self.stimuli[names[0]].window}

    def _file(self, cells: dict[str, _Cell], key: str) -> str:
        if key not in cells:
            raise ValueError(f"no {key} is named")
        return cells[key].text

    def _context(self, cells: dict[str, _Cell]) -> Iterator[str]:
        """The row's start and duration are not for these."""
        text = cells["context"].text if "context" in cells else ""
        files = (
            [] if key_of(text) in _NO_RESPONSE else _BETWEEN_FILES.sub(r"\1\n", text).splitlines()
        )
        own = {key: cell for key, cell in cells.items() if key == "channel"}
        return (self._stimulus(own, file.strip(), self._match(cells)) for file in files)

    def _match(self, cells: dict[str, _Cell]) -> Match:
        low, high = self._number(cells, "min_hz"), self._number(cells, "max_hz")
        return Match(
            _MATCH_RANGE_HZ[0] if low is None else low, _MATCH_RANGE_HZ[1] if high is None else high
        )

    def _number(self, cells: dict[str, _Cell], key: str) -> float | None:
        try:
            return self.sheet.number(*cells[key]) if key in cells else None
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None

    def _task(self, cells: dict[str, _Cell]) -> Question:
        if "task" not in cells:
            raise ValueError(
                f"no task: give one of {', '.join(_NEEDS)}, in a column or as an option"
            )
        written = cells["task"].text
        if (kind := _TASKS.get(key_of(written))) is None:
            raise ValueError(f"'{written}' is not a task{hint(written, _NEEDS)}")
        if kind == "match" or kind in _INTERVALS:
            return _INTERVALS.get(kind) or self._match(cells)
        if (needed := _NEEDS[kind][0]) not in cells:
            raise ValueError(f"the task '{kind}' needs {needed}")
        if kind == "higher-lower":
            return HigherOrLower(self._number(cells, needed) or 0.0)
        try:
            return Choice(tuple(sorted(self._options(*cells[needed]))))
        except ValueError as error:
            raise ValueError(f"{needed}: {error}") from None

    def _options(self, text: str, unit: str) -> Iterator[float]:
        """A bare number has the heading's unit or another option's, whichever makes it a pitch."""
        splits = (re.split(at, text.strip("[]() ")) for at in (r"[;|/]", r",?\s+(?=\.?\d)", ","))
        parts = next((parts for parts in splits if len(parts) > 1), [text])
        units = {unit, *(split_unit(part)[1] for part in parts)} & UNITS["hz"].keys()
        low, high = _OPTIONS_HZ
        for part in parts:
            readings = {self.sheet.number(part, each) for each in units}
            if len(pitches := [hz for hz in readings if low <= hz <= high]) != 1:
                fault = "could be Hz or kHz" if pitches else f"is outside {low:g} to {high:g} Hz"
                raise ValueError(
                    f"'{part.strip()}' in '{text}' {fault}: give each option its unit, "
                    "with semicolons between them"
                )
            yield pitches[0]

    def _stimulus(self, cells: dict[str, _Cell], file: str, task: Task) -> str:
        file = file.replace("\\", "/")
        window = {key: self._number(cells, key) for key in _WINDOW}
        start_s, duration_s, channel = window.values()
        if channel is not None and channel % 1:
            raise ValueError(f"channel {channel:g} is not a whole number")
        parts = [f"{key}={value:.10g}" for key, value in window.items() if value is not None]
        name = " ".join([file, *parts, repr(task)])
        if name not in self.stimuli:
            path, chosen = self.folder / file, None if channel is None else int(channel)
            try:
                read = read_window(path, start_s, duration_s, chosen, MAX_SAMPLES / 32000)
            except (ValueError, OSError) as error:
                raise ValueError(f"{file}: {getattr(error, 'strerror', error)}") from None
            heard = int(read.sound.var(axis=0).argmax()) if chosen is None else chosen
            if not np.ptp(sound := read.sound[:, heard].copy()) > 0:
                raise ValueError(f"{file}: the window is silent")
            details = dict(zip(WINDOW_COLUMNS, (read.start_s, read.duration_s, heard), strict=True))
            self.stimuli[name] = _Stimulus(sound, read.rate_hz, task, details)
            self.digests[file] = self.digests.get(file) or _digest(path)
        return name

    def _response(self, cells: dict[str, _Cell], task: Question) -> str | None:
        """The response as the task would give it."""
        text = cells["response"].text if "response" in cells else ""
        if key_of(text) in _NO_RESPONSE:
            return None
        if isinstance(task, TwoInterval | OddOneOut):
            named = [words[0] for words in _PLACES[: len(task.responses)] if key_of(text) in words]
            if not named:
                raise ValueError(f"response '{text}' must be one of {', '.join(task.responses)}")
            return named[0]
        side = _SIDES.get(key_of(text))
        if isinstance(task, HigherOrLower):
            if side is None:
                raise ValueError(f"response '{text}' must be higher or lower")
            return side
        if isinstance(task, Choice) and side and len(task.options_hz) == 2:
            return task.responses[side == "higher"]
        hertz = self._number(cells, "response") or 0.0
        if isinstance(task, Match):
            if not task.low_hz <= hertz <= task.high_hz:
                raise ValueError(
                    f"response '{text}' is outside {task.low_hz:g} to {task.high_hz:g} Hz: "
                    "set min_hz and max_hz to the range that listeners had"
                )
            return f"{hertz:.8g}"
        assert isinstance(task, Choice)
        nearest = int(np.argmin(np.abs(np.array(task.options_hz) - hertz)))
        if abs(hertz / task.options_hz[nearest] - 1) > 0.005:
            raise ValueError(f"response '{text}' is not one of {', '.join(task.responses)}")
        return task.responses[nearest]
