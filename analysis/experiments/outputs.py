"""The files of a finished run. Each holds the version and the specs."""

import base64
import io
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd

from .folder import Stage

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
    cells = table.map(_cell).rename(columns=_cell)
    is_ascii = all(str(v).isascii() for name, column in cells.items() for v in (name, *column))
    encoding = "ascii" if is_ascii else "utf-8-sig"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        cells.to_csv(file, index=False, lineterminator="\r\n")


def write_figure(figure: Figure, stem: str, stage: Stage, provenance: dict[str, Any]) -> str:
    """Write PDF and PNG, and return the PNG as a data URL."""
    for kind, key in [("pdf", "Subject"), ("png", "Description")]:
        # Drawn in memory, since Matplotlib hides a full disk behind errors of its own.
        image = io.BytesIO()
        figure.savefig(image, format=kind, dpi=120, metadata={key: json.dumps(provenance)})
        stage(f"{stem}.{kind}").write_bytes(image.getvalue())
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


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


def other_releases(trials: pd.DataFrame, version: str) -> str:
    """How many of the answers were kept from other releases, if any were."""
    counts = trials["version"].value_counts().drop(version, errors="ignore")
    kept = " and ".join(f"{count} from bayespitch {name}" for name, count in counts.items())
    return kept and f"Of the {len(trials)} answers, this folder kept {kept}."


def write_report(
    path: Path,
    title: str,
    sections: list[tuple[Experiment, str]],
    findings: pd.DataFrame,
    trials: pd.DataFrame,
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
        other_releases=other_releases(trials, provenance["version"]),
        observed=observed_text,
        verdict=verdict,
        **provenance,
    )
    path.write_text(page, "utf-8", "backslashreplace")
