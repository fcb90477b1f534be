"""Figures of spike codes."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ...inference.plots.axes import round_ticks
from .kernels import Kernels

_MOST_DOTS = 30_000


def plot_spikes(code: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """A dot for each spike, at its kernel's peak, with its amplitude as its area."""
    (ax,) = axes or [plt.subplots(figsize=(11, 4.5), layout="constrained")[1]]
    kernels, sizes = code.kernels, np.abs(code.found.amplitudes)
    shown = np.argsort(-sizes)[:_MOST_DOTS]
    starts, numbers, _ = (column[shown] for column in code.found)
    time_s = (starts + np.abs(kernels.padded).argmax(axis=1)[numbers]) / kernels.rate_hz
    centre_hz = kernels.tuning_hz[0].clip(20)
    areas = 0.3 + 40 * sizes[shown] / sizes.max(initial=1e-30)
    ax.scatter(
        time_s, centre_hz[numbers], s=areas, c="black", alpha=0.6, linewidths=0, rasterized=True
    )
    title = repr(code) + f"; the strongest {_MOST_DOTS} are drawn" * (sizes.size > _MOST_DOTS)
    ax.set(xlabel="time (s)", xlim=(0, code.duration_s), title=title)
    ax.set(
        ylabel="kernel's centre (Hz)",
        yscale="log",
        ylim=(centre_hz.min() / 1.3, centre_hz.max() * 1.3),
    )
    round_ticks(ax.yaxis)
    return [ax]


def plot_kernels(kernels: Kernels, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Each kernel's waveform, from the lowest upwards, in two columns."""
    (ax,) = axes or [plt.subplots(figsize=(9, 6), layout="constrained")[1]]
    rows, width_ms = -(-len(kernels.shapes) // 2), 1000 * kernels.lengths.max() / kernels.rate_hz
    for number, (shape, hz) in enumerate(zip(kernels.shapes, kernels.tuning_hz[0], strict=True)):
        left_ms, row = 1.3 * width_ms * (number // rows), number % rows
        time_ms = left_ms + 1000 * np.arange(shape.size) / kernels.rate_hz
        ax.plot(time_ms, row + 0.48 * shape / np.abs(shape).max(), color="black", linewidth=0.7)
        ax.text(left_ms, row, f"{hz:.0f} Hz ", ha="right", va="center", fontsize="x-small")
    ax.plot([0, 5], [-1, -1], color="black")
    ax.text(0, -1, "5 ms ", ha="right", va="center", fontsize="x-small")
    ax.set_xlim(left=-0.25 * width_ms)
    ax.set_axis_off()
    return [ax]
