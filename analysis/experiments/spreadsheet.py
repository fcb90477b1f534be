"""CSV as spreadsheets save it: any separator, title rows, blank rows and decimal commas."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_SCALES = {"hz": {"hz": 1.0, "khz": 1e3}, "s": {"s": 1.0, "ms": 1e-3}}
_QUANTITY = re.compile(r"(.*?)\s*([a-z]*)", re.IGNORECASE | re.DOTALL)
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
    """

    rows: dict[int, dict[str, str]]
    headings: dict[str, str]
    decimal: str | None

    def number(self, text: str, unit: str = "") -> float:
        """A cell's value in `unit`, which the cell may name."""
        clean = unicodedata.normalize("NFKC", text).replace("−", "-").strip().removeprefix("'")
        digits, named = _QUANTITY.fullmatch(clean).groups()  # type: ignore[union-attr]
        scale = _SCALES.get(unit, {}).get(named.lower()) if named else 1.0
        if grouped := _GROUPED.fullmatch(digits):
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


def read_sheet(path: Path, needed: str) -> Sheet:
    """Read the table whose header is the first row with the column `needed`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it as 'CSV UTF-8'") from None
    readings = [(_records(text, separator, needed), separator) for separator in ",;\t|"]
    records, separator = max(readings, key=lambda r: len(r[0][0][1]) if r[0] else 0)
    if not records:
        raise ValueError(f"no row has a column called '{needed}'")
    (_, header), *body = records
    keys = [key_of(heading) or heading for heading in header]
    if repeated := [key for key in keys if key and keys.count(key) > 1]:
        raise ValueError(f"there are two columns called '{repeated[0]}'")
    rows = {}
    for line, cells in body:
        if cells == header:  # two tables pasted together
            continue
        if any(cells[len(keys) :]):
            raise ValueError(f"line {line} has more cells than the header; quote any '{separator}'")
        padded = zip(keys, cells + [""] * len(keys), strict=False)
        rows[line] = {key: cell for key, cell in padded if key}
    if not rows:
        raise ValueError("the table has no rows")
    headings = {key: heading for key, heading in zip(keys, header, strict=True) if key}
    cells = [cell for row in rows.values() for cell in row.values()]
    return Sheet(rows, headings, _decimal_mark(cells, separator))


def _records(text: str, separator: str, needed: str) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, from the header on, with their line numbers."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    records: list[tuple[int, list[str]]] = []
    try:
        for row in reader:
            cells = [cell.strip().strip("\x1a\ufeff\u200b") for cell in row]
            if any(cells) and (records or needed in map(key_of, cells)):
                records.append((reader.line_num, cells))
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    return records


def _decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark of the numbers that can be read in one way only, if they agree."""
    decimals = [c for c in cells if re.fullmatch(r"[+-]?\d*[.,]\d+", c)]
    marks = {"," if "," in c else "." for c in decimals if not _GROUPED.fullmatch(c)}
    if not marks and separator == "," and all("," not in cell for cell in decimals):
        return "."
    return marks.pop() if len(marks) == 1 else None
