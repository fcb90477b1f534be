"""Figures for modellers: draws, comparisons and the fitted coupling."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..inference.plots.axes import as_text
from ..inference.plots.pitch import plot_waveform


def plot_draws(draws: xr.Dataset, axes: Sequence[Sequence[Axes]] | None = None) -> list[Axes]:
    """A row for each of the first six draws: its waveform and spectrum (the thesis's Figure 3.4)."""
    count = min(draws.sizes["draw"], 6)
    if axes is None:
        size = (11, 0.6 + 1.9 * count)
        axes = plt.subplots(count, 2, figsize=size, layout="constrained", squeeze=False)[1].tolist()
    assert axes is not None
    for index, (left, right) in zip(range(count), axes, strict=False):
        draw = draws.isel(draw=index)
        shown = draw.sel(time=slice(0, 5 * float(draw["period"])))
        left.plot(
            1000 * shown["time"], shown["waveform"], color="0.75", linewidth=0.5, label="sound"
        )
        plot_waveform(shown["periodic"], left).lines[-1].set_label("periodic part")
        left.set(xlim=(0, 1000 * float(shown["time"][-1])))
        title = f"f0 = {draw['f0_hz']:.1f} Hz"
        if "envelope" in draw:
            variances = draw["envelope"].values
            time_ms = 1000 * (draw["onset_s"].item() + draw["tap"].values)
            height = float(np.abs(shown["periodic"]).max()) * variances / variances.max()
            left.plot(time_ms, height, "k", linewidth=1, scalex=False, label="envelope ψ")
            title += f", τ = {1000 * draw['decay_s']:.2f} ms"
        left.set_title(title, size="medium")
        window = np.hanning(draw.sizes["time"])
        frequency_khz = np.fft.rfftfreq(window.size, 1000 * float(draw["time"][1]))
        spectra = np.abs(np.fft.rfft(window * [draw["waveform"], draw["periodic"]]))
        levels_db = 20 * np.log10(spectra / spectra.max() + 1e-9)
        for level_db, colour in zip(levels_db, ["0.75", "C0"], strict=True):
            right.plot(frequency_khz, level_db, color=colour, linewidth=0.6)
        right.set(
            xlabel="frequency (kHz)",
            ylabel="level (dB)",
            ylim=(-60, 3),
            xlim=(0, frequency_khz[-1]),
        )
    axes[0][0].legend(fontsize="x-small", loc="lower right", ncols=3)
    return [ax for row in axes for ax in row]


def plot_comparison(table: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Log Bayes factors against the best model, or along `value` for a sweep against the last."""
    ax = ax or plt.figure(layout="constrained").gca()
    names = [as_text(name) for name in table["model"].values]
    doubt = (table["se"] ** 2 + table["seed_sd"].fillna(0) ** 2) ** 0.5
    if "value" in table.dims:
        factors = table["log_evidence"] - table["log_evidence"].isel(model=-1)
        labels = [as_text(value) for value in table["value"].values]
        for index, name in enumerate(names[:-1]):
            row = {"model": index}
            ax.errorbar(
                labels, factors[row], 2 * doubt[row].values, fmt="o-", capsize=3, label=name
            )
        ax.axhline(0, color="black", linewidth=0.8)
        ax.set(
            xlabel=as_text(table.attrs["key"]), ylabel=f"log Bayes factor over {names[-1]} (nats)"
        )
        ax.legend()
        return ax
    labels = [
        f"{name}\np = {p:.2g}{'' if resolved else ', unresolved'}"
        for name, p, resolved in zip(
            names, table["probability"].values, table["resolved"].values, strict=True
        )
    ]
    ax.barh(labels, table["log_bayes_factor"], xerr=2 * doubt.values, capsize=4, height=0.5)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.invert_yaxis()
    ax.set_xlabel("log Bayes factor against the best (nats, ± 2 SD)")
    return ax


def plot_coupling(fit: Any, ax: Axes | None = None) -> Axes:
    """Centroid against f0, with whole-tone means and both laws (the thesis's Figure 5.3)."""
    ax = ax or plt.figure(layout="constrained").gca()
    f0_hz = np.linspace(0, 1.05 * float(fit.notes["f0_hz"].max()), 200)
    ax.plot(
        fit.notes["f0_hz"], fit.notes["centroid_hz"], ".", markersize=4, alpha=0.6, label="notes"
    )
    ax.plot(*fit.binned, color="C2", label="whole-tone means")
    ax.plot(f0_hz, fit.centroid_scale * np.sqrt(f0_hz), "C3", label=f"{fit.centroid_scale:.1f}·√f0")
    ax.plot(f0_hz, np.polyval(fit.linear, f0_hz), "C3--", label="linear")
    ax.set(xlabel="f0 (Hz)", ylabel="spectral centroid (Hz)", xlim=(0, None), ylim=(0, None))
    ax.legend()
    return ax
