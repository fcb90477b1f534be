"""The five experiments side by side: a row for the listeners, and one for each model."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ....inference.plots.axes import as_text, round_ticks
from ....models.arrays import Array
from .. import drawing
from . import listeners as points

_RATIOS = np.sqrt(points.RATIO_EDGES[1:] * points.RATIO_EDGES[:-1])
_HISTOGRAMS = [f"{region} {hz} Hz" for region in points.REGIONS for hz in points.ALTERNATING_HZ]
_PANELS: dict[str, tuple[Any, ...]] = {
    "lowest harmonic": (points.RANKS, points.PHASES, "lowest rank", "limen (%)", "log"),
    "alternating phase": (_RATIOS, _HISTOGRAMS, "match / f0", "share", "linear"),
    "shifted": (
        points.SHIFTS,
        [f"rank {c}" for c in points.CENTRES],
        "shift (% of f0)",
        "pitch shift (%)",
        "linear",
    ),
    "mistuned": (
        points.MISTUNINGS,
        points.MISTUNED_RANKS,
        "mistuning (%)",
        "pitch shift at 200 Hz (%)",
        "linear",
    ),
    "transposed": (
        points.TONES_HZ,
        ["pure", "4 kHz", "6.35 kHz", "10.08 kHz"],
        "frequency (Hz)",
        "limen (%)",
        "log",
    ),
}


def draw_five(curves: dict[str, dict[str, Array]], scores: dict[str, dict[str, Array]]) -> Figure:
    """Each source's curves, as (resample, curve, point), with bands where it has resamples."""
    figure, axes = drawing.panels(len(curves), len(_PANELS))
    for (source, own), row in zip(curves.items(), axes, strict=True):
        for (part, (x, names, xlabel, ylabel, scale)), ax in zip(_PANELS.items(), row, strict=True):
            values = np.split(own[part], 3, axis=1)[1] if part == "mistuned" else own[part]
            for line, name in zip(np.swapaxes(values, 0, 1), names, strict=True):
                (drawn,) = ax.plot(x, line[0], label=name, linewidth=1.3)
                band = np.quantile(line, [0.025, 0.975], axis=0)
                ax.fill_between(x, *band, color=drawn.get_color(), alpha=0.12, linewidth=0)
            likeness = f": r = {scores[source][part][0]:.2f}" if source in scores else ""
            ax.set(xlabel=xlabel, ylabel=ylabel, yscale=scale, title=part + likeness)
            if scale == "log":
                ax.set_ylim(0.05, 130)
                round_ticks(ax.yaxis)
            if row[0] is axes[0, 0]:
                ax.legend(fontsize="x-small", frameon=False, ncols=1 + (len(names) > 6))
        mean = f", mean {scores[source]['mean'][0]:.2f}" if source in scores else ""
        row[0].set_ylabel(f"{as_text(source)}{mean}\n\nlimen (%)")
    return figure
