"""The files of a finished run. Each is written whole, and holds the version and the specs."""

import base64
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd

from ...inference.saving import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .design import Experiment

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def _cell(value: Any) -> Any:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    if isinstance(value, list):
        return "; ".join(f"{number:.10g}" for number in value).join("[]") if value else ""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write CSV in which all text stays text."""
    text = table.map(_cell).rename(columns=_cell).to_csv(index=False, lineterminator="\r\n")
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def write_figure(figure: "Figure", stem: Path, provenance: dict[str, Any]) -> str:
    """Write PDF and PNG, and return the PNG as a data URL."""
    about = json.dumps(provenance)
    for suffix, key in [(".pdf", "Subject"), (".png", "Description")]:
        with replacing(path := stem.with_name(stem.name + suffix)) as temporary:
            figure.savefig(temporary, dpi=120, metadata={key: about})
    return f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"


def shown(value: float) -> str:
    """Three figures, and every digit before the point."""
    return (
        f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}" if value > 99 else f"{value:.3g}"
    )


def observed_text(finding: Any) -> str:
    """A finding's value, and its interval if it has one."""
    if np.isnan(finding.low):
        return shown(finding.observed)
    return f"{shown(finding.observed)} ({shown(finding.low)} to {shown(finding.high)})"


def verdict(finding: Any) -> str:
    """Whether it reproduced, in a word."""
    return {True: "yes", False: "no", None: ""}[finding.reproduced]


def tally(findings: pd.DataFrame) -> str:
    """How many findings reproduced, if any had a criterion."""
    judged = findings["reproduced"].dropna()
    return f"{sum(judged)} of {judged.size} findings reproduced." if judged.size else ""


def write_report(
    path: Path,
    title: str,
    sections: "list[tuple[Experiment, str]]",
    findings: pd.DataFrame,
    provenance: dict[str, Any],
) -> None:
    """One HTML page that needs no other file. Each section is an experiment and its figure."""
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = pages.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    page = template.render(
        title=title,
        sections=sections,
        findings=list(findings.itertuples()),
        tally=tally(findings),
        observed=observed_text,
        verdict=verdict,
        **provenance,
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8")
