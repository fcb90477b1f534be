"""Figures for modellers: draws, comparisons and the fitted coupling."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..inference.plots.axes import as_text, hertz_axis
from ..inference.plots.pitch import plot_response, plot_waveform

_PERIODS_SHOWN = 5
_NERVE_SHOWN_S = 0.025
"""At least so much of a response is drawn, since the low channels take that long to build up."""


def plot_draws(draws: xr.Dataset, axes: Sequence[Sequence[Axes]] | None = None) -> list[Axes]:
    """Draw the first six draws: a row each, with its waveform, its spectrum and the nerve's response.

    Parameters
    ----------
    draws
        What `simulate` returned, for sounds with one pitch.
    axes
        Rows of Matplotlib axes to draw on. With two in a row, the nerve is left out.

    Returns
    -------
    list of matplotlib.axes.Axes
        Row by row.

    Examples
    --------
    >>> from bayespitch import analysis, models
    >>> len(analysis.plot_draws(models.simulate("small", duration_s=0.05, draws=2)))
    6
    """
    count, columns = min(draws.sizes["draw"], 6), 2 + ("channel" in draws.dims)
    if axes is None:
        options: dict[str, Any] = {"figsize": (4.4 * columns, 0.6 + 2.1 * count), "squeeze": False}
        axes = plt.subplots(count, columns, layout="constrained", **options)[1].tolist()
    assert axes is not None
    for index, (left, middle, *right) in zip(range(count), axes, strict=False):
        draw = draws.isel(draw=index)
        periods = draw.sel(time=slice(0, _PERIODS_SHOWN * float(draw["period"])))
        _plot_periods(periods, left)
        _plot_spectra(draw, middle)
        for ax in right:
            settled = slice(0, max(float(periods["time"][-1]), _NERVE_SHOWN_S))
            plot_response(draw["response"].sel(time=settled), ax)
    axes[0][0].legend(fontsize="x-small", loc="lower right", ncols=3)
    return [ax for row in axes for ax in row]


def _plot_periods(draw: xr.Dataset, ax: Axes) -> None:
    ax.plot(1000 * draw["time"], draw["waveform"], color="0.75", linewidth=0.5, label="sound")
    plot_waveform(draw["periodic"], ax).lines[-1].set_label("periodic part")
    ax.set(xlim=(0, 1000 * float(draw["time"][-1])))
    if "envelope" in draw:
        variances = draw["envelope"].values
        time_ms = 1000 * (draw["onset_s"].item() + draw["tap"].values)
        height = float(np.abs(draw["periodic"]).max()) * variances / variances.max()
        ax.plot(time_ms, height, "k", linewidth=1, scalex=False, label="a pulse's decay")
    ax.set_title(f"{draw['f0_hz']:.1f} Hz, at an SNR of {draw['snr_db']:.0f} dB", size="medium")


def _plot_spectra(draw: xr.Dataset, ax: Axes) -> None:
    window = np.hanning(draw.sizes["time"])
    frequency_hz = np.fft.rfftfreq(window.size, float(draw["time"][1]))
    spectra = np.abs(np.fft.rfft(window * [draw["waveform"], draw["periodic"]]))
    levels_db = 20 * np.log10(spectra / spectra.max() + 1e-9)
    for level_db, colour in zip(levels_db, ["0.75", "C0"], strict=True):
        ax.plot(frequency_hz, level_db, color=colour, linewidth=0.6)
    ax.set(xlabel="frequency (Hz)", xlim=(float(draw["f0_hz"]) / 3, frequency_hz[-1]))
    ax.set(ylabel="level (dB)", ylim=(-60, 3))
    hertz_axis(ax)


def plot_comparison(table: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw log Bayes factors against the best model, or for a sweep, against the last model.

    Parameters
    ----------
    table
        What `compare_models` or `compare_sounds` returned.
    ax
        The Matplotlib axes to draw on. By default the current or new ones.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, inference, models
    >>> coupled = models.load_spec("small")
    >>> uncoupled = coupled.edit(name="uncoupled", impulse_response={"centroid_scale": np.inf})
    >>> response = models.simulate(coupled, 0.02, f0_hz=250)["response"][0]
    >>> ax = analysis.plot_comparison(inference.compare_models(response, [coupled, uncoupled]))
    >>> ax.figure.savefig("comparison.png")
    """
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
    ax.set(xlabel="pitch, f0 (Hz)", ylabel="spectral centroid (Hz)", xlim=(0, None), ylim=(0, None))
    ax.legend()
    return ax
