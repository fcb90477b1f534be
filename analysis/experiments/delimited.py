"""The cells of a text table, in any of Excel's encodings and with any separator."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import chardet

from .workbook import Records

MAX_TEXT_MB = 20  # several hundred thousand rows, which take seconds to read
# Left to choose among every code page, a detector takes a short table's "Søren" for "Sřren".
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def read_delimited(path: Path, is_header: Callable[[list[str]], bool]) -> tuple[Records, str]:
    """The rows, and their separator: the one that gives the header the most cells."""
    lines = io.StringIO(_decode(path), newline=None).readlines()

    def width(separator: str) -> int:
        return next((len(row) for _, _, row in _rows(lines, separator) if is_header(row)), 0)

    columns, separator = max(((width(s), s) for s in ",;\t|"), key=lambda pair: pair[0])
    records = []
    for line, written, row in _rows(lines, separator):
        if columns and _has_open_quote(written, row, separator, columns):
            raise ValueError(
                f'line {line}: a quote (") opens a cell and takes in those after it; '
                "close it or remove it"
            )
        records.append((line, row))
    return records, separator


def _decode(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_MB * 1e6:
        raise ValueError(f"the table is larger than the limit of {MAX_TEXT_MB} MB")
    data = path.read_bytes()
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    try:
        return data.decode(found["encoding"] or "")
    except UnicodeDecodeError, LookupError:
        raise ValueError(
            "not text in UTF-8, UTF-16 or Windows-1252; save it as .xlsx or as 'CSV UTF-8'"
        ) from None


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each row's first line number, its lines as they were written, and its cells."""
    # Only a quote that is still open takes in the blank line at the end.
    lines, done = [*lines, "\n"], 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield done + 1, lines[done : reader.line_num], row
            done = reader.line_num
    except csv.Error:
        raise ValueError(
            f'line {done + 1}: a cell is too long; is a quote (") left open?'
        ) from None


def _has_open_quote(written: list[str], row: list[str], separator: str, columns: int) -> bool:
    """Whether a cell runs on to the end of the file, or to a quote that belongs to another cell."""
    if len(written) <= 1 and separator not in "".join(row):
        return False
    try:
        unpadded = [re.sub('" +', '"', line) for line in written]
        list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # Two stray quotes can pair up, as ditto marks do. One row then spans several whole ones.
    return sum(line.count(separator) >= columns - 1 for line in written) > 1
