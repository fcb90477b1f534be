"""Figures of results. Each function takes Matplotlib axes, or makes them, and returns them."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .axes import as_text, hertz_axis


def plot_waveform(waveform: xr.DataArray, ax: Axes | None = None) -> Axes:
    """A waveform against time."""
    ax = ax or plt.gca()
    ax.plot(1000 * waveform["time"], waveform, linewidth=0.7)
    ax.set(xlabel="time (ms)", ylabel="waveform")
    ax.margins(x=0)
    return ax


def plot_response(response: xr.DataArray, ax: Axes | None = None) -> Axes:
    """A nerve response, with low centre frequencies at the bottom."""
    ax = ax or plt.gca()
    centres = response["channel"].values
    extent = (0, 1000 * float(response["time"][-1]), -0.5, centres.size - 0.5)
    values = response.transpose("channel", "time").values
    ax.imshow(values, "magma", aspect="auto", origin="lower", extent=extent, vmin=0)
    rows = np.unique(np.linspace(0, centres.size - 1, 6).round().astype(int))
    ax.set_yticks(rows, [f"{centres[row]:.0f}" for row in rows])
    ax.set(xlabel="time (ms)", ylabel="centre frequency (Hz)")
    return ax


def plot_profile(profile: xr.DataArray, ax: Axes | None = None, baseline: float = 0.0) -> Axes:
    """log P(A|Ω) − `baseline` against f0, with dots where it is exact."""
    ax = ax or plt.gca()
    profile = profile.sortby("f0_hz") - baseline
    if "exact" in profile.coords:
        ax.plot(profile["f0_hz"], profile, color="0.55", linewidth=0.6, label="screened")
        profile = profile[profile["exact"].values]
        ax.plot(profile["f0_hz"], profile, ".", markersize=4, label="Laplace")
    else:
        ax.plot(profile["f0_hz"], profile, ".-")
    hertz_axis(ax)
    ax.set(xlabel="f0 (Hz)", ylabel="log evidence (nats)")
    return ax


def plot_pitch(result: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """The waveform, the nerve response if there is an ear, and the profile: an axes for each."""
    has_ear = "channel" in result.response.dims
    if axes is None:
        axes = plt.subplots(2 + has_ear, 1, figsize=(9, 5 + 2.5 * has_ear), layout="constrained")[1]
    assert axes is not None
    pitch = "no pitch" if result.f0_hz is None else f"{result.f0_hz:.2f} Hz"
    name = as_text(result.source.get("file", ""))
    title = f"{name}: {pitch}, P(periodic) = {result.p_periodic:.3f}".removeprefix(": ")
    plot_waveform(result.waveform, axes[0]).set_title(title)
    if has_ear:
        plot_response(result.response, axes[1])
    ax = axes[-1]
    if result.profile.size:
        plot_profile(result.profile, ax, result.no_pitch)
        ax.axhline(0, color="black", linewidth=0.8, linestyle=":", label="no pitch")
        if result.f0_hz is not None:
            ax.axvline(result.f0_hz, color="C3", linewidth=0.8, zorder=0, label="pitch")
        ax.set_ylabel("log evidence over no pitch (nats)")
        ax.legend(loc="upper right", fontsize="small")
    return list(axes)
