"""The five as one experiment, scored beside listeners and the networks."""

import operator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ....models.arrays import Array
from ..design import Experiment, Finding
from ..observers import Observer
from ..summaries import Estimate, with_interval
from .design import five_trials
from .figure import draw_five
from .listeners import Listeners
from .scoring import UNITS, correlation, error, model_curves, score

NETWORKS = {
    "lowest harmonic": 0.91,
    "alternating phase": 0.54,
    "shifted": 0.91,
    "mistuned": 0.48,
    "transposed": 0.82,
}
"""The mean scores of the ten best networks, read from Figure 4d of Saddler et al. (2021)."""

MEASURED_ONLY = "mistuned, measured points only"


def all_scores(curves: dict[str, Array], listeners: Listeners) -> dict[str, Array]:
    """The five scores, their mean, and the mistuned one without the zeros that were filled in."""
    scores = {part: score(part, curves[part], listeners.curves[part]) for part in NETWORKS}
    mistuned = curves["mistuned"].reshape(len(curves["mistuned"]), -1)[:, listeners.measured]
    measured = correlation(mistuned, listeners.curves["mistuned"].ravel()[listeners.measured])
    return scores | {"mean": np.mean([*scores.values()], axis=0), MEASURED_ONLY: measured}


def estimate(resampled: Array) -> Estimate:
    """Resampling adds its own noise, which lowers a correlation, so the draws are centred again."""
    draws = resampled[1:] + resampled[0] - np.median(resampled[1:])
    return with_interval(resampled[0], np.clip(draws, -1, 1))


def five(quick: bool, human: str | Path | None = None) -> Experiment:
    """With `human`, a folder of the listeners' tables, the models are scored. Without, only drawn."""
    listeners = None if human is None else Listeners.read(human)
    known: dict[bytes, dict[str, Array]] = {}

    def curves_of(rows: pd.DataFrame) -> dict[str, Array]:
        if (answers := rows["f0_hz"].to_numpy().tobytes()) not in known:
            known[answers] = model_curves(rows)
        return known[answers]

    def scored(rows: pd.DataFrame) -> dict[str, Estimate]:
        scores = all_scores(curves_of(rows), listeners) if listeners else {}
        return {name: estimate(values) for name, values in scores.items()}

    def errors(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
        heard, own = listeners.curves if listeners else {}, curves_of(rows)
        return {
            p: {"error": error(p, own[p], h)[0], "error_unit": UNITS[p]} for p, h in heard.items()
        }

    def findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
        if not (scores := scored(rows)):
            return []
        notes = {
            "mistuned": "On the measured points alone: {:.2f} ({:.2f} to {:.2f}).".format(
                *scores[MEASURED_ONLY]
            ),
            "transposed": "The mean of the five: {:.2f} ({:.2f} to {:.2f}), and the networks' 0.73.".format(
                *scores["mean"]
            ),
        }
        return [
            Finding.judged(
                part,
                f"The networks score {theirs}.",
                "correlation with listeners",
                scores[part],
                "At least the networks'.",
                partial(operator.le, theirs),
                "Off by {error:.3g} {error_unit}. ".format(**errors(rows)[part])
                + notes.get(part, ""),
            )
            for part, theirs in NETWORKS.items()
        ]

    def figure(results: pd.DataFrame) -> Figure:
        curves = {str(m): curves_of(rows) for m, rows in results.groupby("model", sort=False)}
        if listeners is None:
            return draw_five(curves, {})
        scores = {model: all_scores(own, listeners) for model, own in curves.items()}
        heard = {part: values[None] for part, values in listeners.curves.items()}
        return draw_five({"(listeners)": heard} | curves, scores)

    def tables(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
        rows = [
            {"model": model, "score": name} | found._asdict() | errors(own).get(name, {})
            for model, own in results.groupby("model", sort=False)
            for name, found in scored(own).items()
        ]
        return {"scores": pd.DataFrame(rows)} if rows else {}

    return Experiment(
        "five",
        "Five experiments, beside listeners and deep networks",
        "The stimuli, read-out windows and scores of Saddler, Gonzalez and McDermott (2021), on a sample "
        "of their stimuli. Each model hears 50 ms. Intervals and bands are from resampling the trials.",
        ("coupled",),
        list(five_trials(quick)),
        findings,
        figure,
        tables,
    )
