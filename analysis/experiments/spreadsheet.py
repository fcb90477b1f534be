"""A table as spreadsheets save it: with title rows, blank rows, units and decimal commas."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from .delimited import read_delimited
from .workbook import Number, Records, read_workbook


def _spelt(scale: float, *names: str) -> dict[str, float]:
    return dict.fromkeys(names, scale)


UNITS = {
    "hz": _spelt(1.0, "hz", "hertz") | _spelt(1e3, "khz", "kilohertz"),
    "s": _spelt(1.0, "s", "sec", "secs", "second", "seconds")
    | _spelt(1e-3, "ms", "msec", "msecs", "millisecond", "milliseconds")
    | _spelt(1e-6, "μs", "us", "microsecond", "microseconds")
    | _spelt(60.0, "min", "mins", "minute", "minutes"),
}
"""The size of each unit, by the unit that the package works in."""

_WORKBOOKS = (".xlsx", ".xlsm")
_QUANTITY = re.compile(r"(.*?)\s*([a-zμ]*)", re.IGNORECASE | re.DOTALL)
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?")


def key_of(text: str) -> str:
    """A heading or a keyword, whatever its case, spacing and brackets: "Start (s)" is "start_s"."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).casefold()).strip("_")


@dataclass(frozen=True)
class Sheet:
    """A table's text, by column.

    Attributes
    ----------
    rows
        By line number, and then by the `key_of` each heading.
    headings
        As they were written, by their keys.
    decimal
        The decimal mark that the table's own numbers show it to use, if any do.
    header
        The line that holds the headings.
    lines
        What messages call a line: in a workbook, a row of a sheet.
    """

    rows: dict[int, dict[str, str]]
    headings: dict[str, str]
    decimal: str | None
    header: int = 1
    lines: str = "line"

    def place(self, line: int) -> str:
        """Where a row is, for a message."""
        return f"{self.lines} {line}"

    def number(self, text: str, unit: str = "") -> float:
        """A cell's value in seconds or Hz. It is written in `unit`, unless it names its own."""
        digits, named = split_unit(text)
        scales = next((scales for scales in UNITS.values() if unit in scales), {"": 1.0})
        scale = scales.get(named or unit)
        if not isinstance(text, Number) and (grouped := _GROUPED.fullmatch(digits)):
            mark = grouped[1]
            undecided = mark in ".," and digits.count(mark) == 1 and not grouped[2]
            if undecided and self.decimal is None and scale:
                raise ValueError(
                    f"'{text}' could be {digits.replace(mark, '')} or {digits.replace(mark, '.')}: "
                    "write it without a thousands separator, or with other than three decimals"
                )
            if not undecided or mark != self.decimal:
                digits = digits.replace(mark, "")
        if scale is None or not _PLAIN.fullmatch(digits := digits.replace(",", ".")):
            raise ValueError(f"'{text}' is not a number")
        return scale * float(digits)


def is_unit(word: str) -> bool:
    """Whether a word in lower case names a unit of time or frequency."""
    return any(word in units for units in UNITS.values())


def split_unit(text: str) -> tuple[str, str]:
    """A cell's digits, and the unit after them, if any, in lower case."""
    clean = unicodedata.normalize("NFKC", text).replace("−", "-").strip().removeprefix("'")
    digits, named = _QUANTITY.fullmatch(clean).groups()  # type: ignore[union-attr]
    return digits, named.lower()


def read_sheet(path: Path, needed: str) -> Sheet:
    """Read the table whose header is the first row with the column `needed`."""
    word = needed.partition("_")[0]  # a quick first look, since every row may be tried

    def is_header(cells: list[str]) -> bool:
        return word in "".join(cells).casefold() and needed in map(key_of, cells)

    if path.suffix.lower() in _WORKBOOKS:
        sheets, separator = read_workbook(path), None
    else:
        records, separator = read_delimited(path, is_header)
        sheets = {"": records}
    tables = {
        name: table
        for name, records in sheets.items()
        if (table := list(dropwhile(lambda record: not is_header(record[1]), records)))
    }
    if not tables:
        raise ValueError(f"no row has a column called '{needed}'")
    if len(tables) > 1:
        raise ValueError(
            f"sheets {' and '.join(map(repr, tables))} each have a column called '{needed}': "
            "hide all but one, or put their rows on one sheet"
        )
    ((name, table),) = tables.items()
    return _sheet(table, separator, "line" if separator else f"sheet '{name}', row")


def _sheet(records: Records, separator: str | None, lines: str) -> Sheet:
    (first, header), *body = [(line, list(map(_trimmed, cells))) for line, cells in records]
    keys = [key_of(heading) or heading for heading in header]
    if repeated := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise ValueError(f"{lines} {first}: there are two columns called '{repeated[0]}'")
    rows = {}
    for line, cells in body:
        if not any(cells) or cells == header:  # two tables pasted together
            continue
        if any(cells[len(keys) :]):
            raise ValueError(f"line {line} has more cells than the header; quote any '{separator}'")
        padded = zip(keys, cells + [""] * len(keys), strict=False)
        rows[line] = {key: cell for key, cell in padded if key}
    if not rows:
        raise ValueError("the table has no rows")
    headings = {key: heading for key, heading in zip(keys, header, strict=True) if key}
    typed = {cell for row in rows.values() for cell in row.values() if not isinstance(cell, Number)}
    quantities = (split_unit(cell) for cell in typed if cell[:1].isdigit())
    with_units = (digits for digits, unit in quantities if not unit or is_unit(unit))
    decimal = _decimal_mark(typed, separator) or _decimal_mark(with_units, separator)
    return Sheet(rows, headings, decimal, first, lines)


def _trimmed(cell: str) -> str:
    return cell if isinstance(cell, Number) else cell.strip().strip("\x1a\ufeff\u200b")


def _decimal_mark(cells: Iterable[str], separator: str | None) -> str | None:
    """The mark of the numbers that can be read in one way only, if they agree."""
    decimals = [c for c in cells if re.fullmatch(r"[+-]?\d*[.,]\d+", c)]
    marks = {"," if "," in c else "." for c in decimals if not _GROUPED.fullmatch(c)}
    if not marks and separator == "," and all("," not in cell for cell in decimals):
        return "."
    return marks.pop() if len(marks) == 1 else None
