"""Which of a table's headings name the columns of a trial, and which only look as if they do."""

import re
from dataclasses import dataclass

from ...stimuli.files import SUFFIXES
from .spreadsheet import UNITS, Sheet, is_unit, key_of

# Words that can stand beside a column's name without making it another thing, as in "start_time".
_TIME = "time t window segment clip sound stimulus stim at point size sample samples frame frames"
_PITCH = "pitch freq frequency f f0 tone range cents semitones midi note"
_PERSON = "listener subject participant human user given key keys value"
# Each column's unit, other words for it, and those that can stand beside it.
_COLUMNS = {
    "file": ("", "", ""),
    "second_file": ("", "", ""),
    "third_file": ("", "", ""),
    "context": ("", "", ""),
    "pause_s": ("s", "", ""),
    "start_s": ("s", "onset begin beginning starting from offset t0 tmin", _TIME),
    "duration_s": ("s", "length len dur end stop offset tmax window", _TIME),
    "channel": ("", "chan ch", "audio number no index"),
    "task": ("", "", "type kind name"),
    "options_hz": ("hz", "opts choices alternatives candidates", _PITCH),
    "reference_hz": ("hz", "ref standard", _PITCH),
    "min_hz": ("hz", "minimum fmin lowest", _PITCH),
    "max_hz": ("hz", "maximum fmax highest", _PITCH),
    "response": (
        "hz",
        "answer ans resp reply choice chosen match matched judgement judgment",
        f"{_PITCH} {_PERSON}",
    ),
}
_SHORTEST_MISSPELT = 5  # one letter off a shorter word is another word: "mask", "mix"


@dataclass(frozen=True)
class Columns:
    """Where a sheet holds the columns of a trial.

    Attributes
    ----------
    keys, units
        The sheet's key for each column that it has, and the unit of that heading.
    doubts
        For a column that it lacks, a heading that may have been meant for it.
    """

    keys: dict[str, str]
    units: dict[str, str]
    doubts: dict[str, str]

    @classmethod
    def of(cls, sheet: Sheet) -> Columns:
        """A column's own name comes first, so that any heading like it is then only a label."""
        keys, units = {}, {}
        doubts: dict[str, str] = {}
        parsed = {key: _words_and_unit(heading) for key, heading in sheet.headings.items()}
        for column, (base, _, _) in _COLUMNS.items():
            spelt = [
                key
                for key, (words, unit) in parsed.items()
                if words == [_stem(column)] and unit in UNITS.get(base, ())
            ]
            if column in sheet.headings:
                keys[column], units[column] = column, base
            elif len(spelt) > 1:
                both = " and ".join(f"'{sheet.headings[key]}'" for key in spelt)
                raise ValueError(f"{sheet.place(sheet.header)}: {both} both give {column}")
            elif spelt:
                keys[column], units[column] = spelt[0], parsed[spelt[0]][1]
        # A context that names no sound file, such as "quiet", is a label.
        cells = (row[keys["context"]] for row in sheet.rows.values()) if "context" in keys else ()
        if not any(map(SUFFIXES.search, cells)):
            keys.pop("context", None)
        for column in _COLUMNS.keys() - keys.keys():
            for key, heading in sheet.headings.items():
                like = key not in keys.values() and _resembles(heading, column)
                if like and not _only_words(sheet, key, column):
                    doubts.setdefault(column, heading)
        return cls(keys, units, doubts)

    def check(self, sheet: Sheet, needed: set[str]) -> None:
        """Refuse a heading that may have been meant for a column that the trials would read."""
        doubts = [(self.doubts[c], c) for c in _COLUMNS if c in needed and c in self.doubts]
        if doubts:
            faults = "; ".join(f"'{heading}' looks like '{column}'" for heading, column in doubts)
            raise ValueError(
                f"{sheet.place(sheet.header)}: {faults}. Rename it, with its values in that unit. "
                f"If it is only a label, add an empty column such as '{doubts[0][1]}'"
            )


def unit_of(column: str) -> str:
    """The unit of a column's numbers, where nothing names another."""
    return _COLUMNS[column][0] if column in _COLUMNS else ""


def _stem(column: str) -> str:
    return column.partition("_")[0]


def _words_and_unit(heading: str) -> tuple[list[str], str]:
    """The heading "startTime (in ms)" has the words "start" and "time", and the unit "ms"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z]|kHz)", " ", heading)
    *words, last = key_of(spaced).split("_")
    if words and is_unit(last):
        return [word for word in words if word != "in"], last
    return [*words, last], ""


def _resembles(heading: str, column: str) -> bool:
    """Whether it is the column's name or another word for it, misspelt, qualified or in any unit."""
    base, synonyms, qualifiers = _COLUMNS[column]
    (words, unit), names = _words_and_unit(heading), [_stem(column), *synonyms.split()]
    if unit and unit not in UNITS.get(base, ()):  # "response_ms" is a time, and "start_hz" a pitch
        words = [*words, unit]
    elif key_of(re.split(r"[(\[]", heading)[0]) in (column, _stem(column)):
        return True
    beside = [*qualifiers.split(), *UNITS.get(base, ()), "in", "of"]
    core = "".join(word for word in words if word not in beside) or "".join(words)
    run_together = [_stem(column) + word for word in beside if len(word) > 1]  # "starttime"
    return core in names + run_together or any(_one_slip(core, name) for name in names)


def _one_slip(word: str, name: str) -> bool:
    """Whether one letter after the first is added, lost, changed or swapped with the next."""
    same = max(i for i in range(len(name) + 1) if word.startswith(name[:i]))
    a, b = word[same:], name[same:]
    swapped = a[1::-1] + a[2:] == b
    edited = len(name) >= _SHORTEST_MISSPELT and (a[1:] in (b, b[1:]) or a == b[1:])
    return same > 0 and (swapped or edited)


def _only_words(sheet: Sheet, key: str, column: str) -> bool:
    """An onset of "abrupt", or a length of "short", cannot be meant as a number of seconds."""
    numeric = column.endswith(("_s", "_hz"))
    return numeric and not any(re.search(r"\d", row[key]) for row in sheet.rows.values())
