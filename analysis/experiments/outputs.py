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

from .design import UNDECIDED, Analysis, Experiment
from .folder import Stage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 120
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


def write_figure(
    figure: Figure, stem: str, stage: Stage, provenance: dict[str, Any]
) -> dict[str, Any]:
    """Write PDF and PNG, and return the PNG's data `url` and its width in `pixels`."""
    for kind, key in [("pdf", "Subject"), ("png", "Description")]:
        # Drawn in memory, since Matplotlib hides a full disk behind errors of its own.
        image = io.BytesIO()
        figure.savefig(image, format=kind, dpi=_DPI, metadata={key: json.dumps(provenance)})
        stage(f"{stem}.{kind}").write_bytes(image.getvalue())
    url = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return {"url": url, "pixels": round(_DPI * figure.get_figwidth())}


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


def tally(findings: pd.DataFrame) -> str:
    """How many findings reproduced, if any had a criterion."""
    verdicts = [verdict for verdict in findings["verdict"] if verdict]
    if not verdicts:
        return ""
    open_ended = f", and {count} had {UNDECIDED}" if (count := verdicts.count(UNDECIDED)) else ""
    return f"{verdicts.count('yes')} of {len(verdicts)} findings reproduced{open_ended}."


def _in_words(findings: pd.DataFrame) -> list[str]:
    """A tally, and which findings did not reproduce."""
    failed = findings[findings["verdict"] == "no"].groupby("finding", sort=False)["model"]
    named = [
        name + f" ({', '.join(own)})" * (findings["model"].nunique() > 1) for name, own in failed
    ]
    return [tally(findings), f"These did not: {'; '.join(named)}." if named else ""]


def other_releases(trials: pd.DataFrame, version: str) -> str:
    """How many of the answers were kept from other releases, if any were."""
    counts = trials["version"].value_counts().drop(version, errors="ignore")
    kept = " and ".join(f"{count} from bayespitch {name}" for name, count in counts.items())
    return kept and f"Of the {len(trials)} answers, this folder kept {kept}."


def write_report(
    path: Path,
    title: str,
    sections: list[tuple[Experiment, Analysis, list[dict[str, Any]]]],
    findings: pd.DataFrame,
    trials: pd.DataFrame,
    provenance: dict[str, Any],
) -> None:
    """One HTML page that needs no other file. Each section ends with its figures."""
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = pages.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    page = template.render(
        title=title,
        sections=[
            (*section, list(own.itertuples()), _in_words(own))
            for section in sections
            for own in [findings[findings["experiment"] == section[0].name]]
        ],
        tally=tally(findings),
        other_releases=other_releases(trials, provenance["version"]),
        observed=observed_text,
        **provenance,
    )
    path.write_text(page, "utf-8", "backslashreplace")
