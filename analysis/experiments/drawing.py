"""What the experiments' figures share."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...inference.plots.axes import as_text
from .summaries import Estimate


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure that belongs to no window, and its (row, column) axes."""
    figure = Figure(
        figsize=(min(max(4.8 * columns, 6), 4 + 3 * columns), 2.9 * rows + 0.3),
        layout="constrained",
    )
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def by_model(results: pd.DataFrame, columns: int, draw: Callable[..., None]) -> Figure:
    """`columns` panels for each model, drawn by ``draw(its rows, *axes)``."""
    models = dict(list(results.groupby("model", sort=False)))
    figure, axes = wrapped(len(models) * columns, columns if columns > 1 else 3)
    for model, rows in models.items():
        row = [next(axes) for _ in range(columns)]
        draw(rows, *row)
        row[0].set_title(as_text(model), loc="left", fontweight="bold")
    return figure


def wrapped(count: int, columns: int = 4, **options: Any) -> tuple[Figure, Iterator[Axes]]:
    """`count` panels, in rows of at most `columns`."""
    rows = -(-count // columns)
    figure, axes = panels(rows, -(-count // rows), **options)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, iter(axes.flat[:count])


def curve(ax: Axes, estimates: dict[Any, Estimate], label: object = "", **style: Any) -> None:
    """Estimates against their keys, with their intervals."""
    value, low, high = np.array(list(estimates.values())).T
    errors = np.nan_to_num(np.maximum([value - low, high - value], 0))
    usual: dict[str, Any] = {"marker": "o", "markersize": 4, "capsize": 2, "elinewidth": 0.8}
    ax.errorbar(list(estimates), value, errors, label=f" {as_text(label)}", **(usual | style))


def legend(ax: Axes, title: str | None = None, loc: Any = "best") -> None:
    """A small legend."""
    ax.legend(title=title, fontsize="small", title_fontsize="small", frameon=False, loc=loc)
