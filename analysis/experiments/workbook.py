"""The cells of an Excel workbook, as text.

openpyxl holds only the cells that a file names. Readers that hold a sheet's whole rectangle run out
of memory on one stray cell in a far corner.
"""

import warnings
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

MAX_UNPACKED_MB = 20  # about half a million cells, which take seconds to load
MAX_CELLS = 1_000_000  # in a sheet's rectangle, whose blank cells cost as much as the others

Records = list[tuple[int, list[str]]]
"""Rows of cells, each with its number in the file."""


class Number(str):
    """The text of a value that was stored as a number, so that its point is a decimal point."""


def cell_text(value: object) -> str:
    """A value as a spreadsheet shows it: 220.0 is "220"."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return Number(value if isinstance(value, int) else f"{value:.15g}")
    return "" if value is None else str(value)


def read_workbook(path: Path) -> dict[str, Records]:
    """The rows of each sheet that is not hidden, by its name."""
    book, results = _load(path, results=False), cache(lambda: _load(path, results=True))
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return {sheet.title: _records(sheet, results) for sheet in shown}


def _load(path: Path, results: bool) -> Any:
    """The workbook with its formulas, or with their saved results."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles and charts
        try:
            parts = zipfile.ZipFile(file).infolist()
            if sum(part.file_size for part in parts) <= MAX_UNPACKED_MB * 1e6:
                return openpyxl.load_workbook(file, data_only=results, keep_links=False)
        except Exception as error:  # damage surfaces as almost any kind
            raise ValueError(
                "not readable as an .xlsx workbook: it is damaged, has a password, or is in "
                "another format"
            ) from error
    raise ValueError(
        f"the workbook unpacks to more than the limit of {MAX_UNPACKED_MB} MB: "
        "save the table's sheet as CSV"
    )


def _records(sheet: Any, results: Callable[[], Any]) -> Records:
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise ValueError(
            f"sheet '{sheet.title}' spans {sheet.dimensions}, past the limit of {MAX_CELLS:,} "
            "cells: delete the rows and columns beyond the table"
        )

    def text(cell: Any) -> str:
        if cell.data_type != "f":
            return cell_text(cell.value)
        saved = results()[sheet.title][cell.coordinate]
        if saved.value is None and saved.data_type == "n":
            raise ValueError(
                f"sheet '{sheet.title}', row {cell.row}: the formula in {cell.coordinate} has no "
                "saved result; open the workbook in a spreadsheet program and save it"
            )
        return cell_text(saved.value)

    rows = [list(map(text, row)) for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # a cell merged downwards holds for each of its rows
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return list(enumerate(rows, 1))
