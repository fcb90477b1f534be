"""The figures of a user's own trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ....inference.plots.axes import as_text, round_ticks
from .. import drawing
from ..summaries import Estimate
from .curves import LISTENERS, matches
from .hierarchy import Fitted
from .layout import MATCH
from .predictions import Predicted

MOST_PANELS = 48
_FAINTEST = 0.01
"""Of a distribution's peak: what is lower is not drawn."""


def _in_order(points: pd.DataFrame) -> pd.DataFrame:
    if points["x"].dtype == float:
        return points.sort_values("x", kind="stable")
    return points.assign(x=points["x"].map(as_text))


def _label(ax: Axes, rows: pd.DataFrame, x: str, title: str) -> None:
    ax.set(xlabel=as_text(x), ylabel=rows["measure"].iloc[0], title=as_text(title))
    if rows["x"].dtype != float:
        ax.tick_params("x", labelrotation=60)
    if rows["measure"].iloc[0] != MATCH:
        ax.set_ylim(-0.03, 1.03)


def _draw_matches(
    ax: Axes, rows: pd.DataFrame, models: Mapping[str, tuple[Predicted, float]]
) -> None:
    """At each level: the listeners' matches as dots, and to their right each model's distribution."""
    levels = dict(list(rows.groupby("x", sort=rows["x"].dtype == float)))
    for place, at in enumerate(levels.values()):
        matched_hz = at["response"].dropna().astype(float)
        beside = place - 0.3 * (np.arange(matched_hz.size) * 0.618 % 1)
        label: Any = {"label": f" {LISTENERS}"} if matched_hz.size and not place else {}
        ax.plot(beside, matched_hz, ".", color="black", markersize=3, **label)
        for number, (model, (predicted, sd_cents)) in enumerate(models.items()):
            hz, shares = matches(predicted, at, sd_cents)
            widths = np.where(
                shares > _FAINTEST * shares.max(), 0.6 * shares / shares.max(), np.nan
            )
            style: Any = {
                "color": f"C{number}",
                "alpha": 0.5,
                "label": "" if place else f" {as_text(model)}",
            }
            ax.fill_betweenx(hz, place, place + widths, step="mid", **style)
            ax.hlines(hz[shares.argmax()], place, place + 0.6, f"C{number}", linewidth=0.8)
    ax.set_xticks(
        range(len(levels)), [f"{x:g}" if isinstance(x, float) else as_text(x) for x in levels]
    )
    ax.set_yscale("log")
    round_ticks(ax.yaxis)


def pooled(
    rows: pd.DataFrame, points: pd.DataFrame, models: Mapping[str, tuple[Predicted, float]], x: str
) -> Figure:
    """A panel for each curve, with the listeners in black. Each model comes with its decision noise."""
    panels, colours = (
        rows.groupby(["measure", "curve"], sort=False),
        {m: f"C{i}" for i, m in enumerate(models)},
    )
    figure, axes = drawing.wrapped(panels.ngroups, 3)
    for ((measure, curve), own), ax in zip(panels, axes, strict=True):
        if measure == MATCH:
            _draw_matches(ax, own, models)
        else:
            shown = _in_order(points[(points["measure"] == measure) & (points["curve"] == curve)])
            for model, line in shown.groupby("model", sort=False):
                estimates = {p.x: Estimate(p.value, p.low, p.high) for p in line.itertuples()}
                style = {"color": colours[model], "marker": ""} if model in colours else {"ls": ""}
                drawing.curve(ax, estimates, model, **{"color": "black"} | style)
        _label(ax, own, x, str(curve))
        drawing.legend(ax)
    return figure


def by_listener(
    rows: pd.DataFrame, points: pd.DataFrame, fits: Mapping[str, Fitted], x: str
) -> Figure:
    """A panel for each listener's curve, with each model's posterior predictive band."""
    keys = ["listener", "measure", "curve"]
    panels = list(rows.dropna(subset="response").groupby(keys, sort=False))[:MOST_PANELS]
    figure, axes = drawing.wrapped(len(panels), 3)
    for (key, own), ax in zip(panels, axes, strict=True):
        if key[1] == MATCH:
            _draw_matches(ax, own, {model: _typical(fit, key[0]) for model, fit in fits.items()})
        else:
            shown = _in_order(points[(points[keys] == key).all(axis=1)])
            for number, (model, line) in enumerate(shown.groupby("model", sort=False)):
                ax.fill_between(
                    line["x"], line["low"], line["high"], color=f"C{number}", alpha=0.2, lw=0
                )
                ax.plot(line["x"], line["value"], color=f"C{number}", label=f" {as_text(model)}")
            ax.plot(line["x"], line["observed"], "o", color="black", markersize=4)
        _label(ax, own, x, ", ".join(filter(None, map(str, key[::2]))))
    drawing.legend(figure.axes[0])
    return figure


def _typical(fit: Fitted, listener: Any) -> tuple[Predicted, float]:
    """The predictions at the grid's likeliest value, and a listener's median noise."""
    nearest = round(float(fit.draws["position"].median())) if fit.grid else 0
    return fit.predicted[nearest], float(
        fit.draws["decision_sd_cents"].sel(listener=listener).median()
    )
