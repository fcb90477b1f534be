"""Figures of results. Each function takes Matplotlib axes, or makes them, and returns them."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .axes import RoundNumbers, as_text, hertz_axis

_MOST_LABELS = 14


def plot_waveform(waveform: xr.DataArray, ax: Axes | None = None) -> Axes:
    """A waveform against time."""
    ax = ax or plt.gca()
    ax.plot(1000 * waveform["time"], waveform, linewidth=0.7)
    ax.set(xlabel="time (ms)", ylabel="amplitude")
    ax.margins(x=0)
    return ax


def plot_response(response: xr.DataArray, ax: Axes | None = None) -> Axes:
    """A nerve response, with low centre frequencies at the bottom."""
    ax = ax or plt.gca()
    centres = response["channel"].values
    extent = (0, 1000 * float(response["time"][-1]), -0.5, centres.size - 0.5)
    values = response.transpose("channel", "time").values
    ax.imshow(values, "magma", aspect="auto", origin="lower", extent=extent, vmin=0)
    low_hz, high_hz = centres[[0, -1]].clip(1)  # a user's ear may count its channels from 0
    ticks_hz = np.array(RoundNumbers().tick_values(0.99 * low_hz, 1.01 * high_hz))
    rows = np.interp(ticks_hz, centres, np.arange(centres.size), np.nan, np.nan)
    # Low channels lie close together, and their labels would overlap.
    shown = np.diff(rows, append=np.inf) > centres.size / _MOST_LABELS
    shown |= rows == np.nanmax(rows, initial=0)
    ax.set_yticks(rows[shown], [f"{hz:g}" for hz in ticks_hz[shown]])
    ax.set(xlabel="time (ms)", ylabel="nerve channel (Hz)")
    return ax


def plot_profile(profile: xr.DataArray, ax: Axes | None = None, baseline: float = 0.0) -> Axes:
    """Draw the log-evidence against pitch, with dots where it was computed in full.

    Parameters
    ----------
    profile
        What `log_evidence` returned, or a result's `profile`.
    ax
        The Matplotlib axes to draw on. By default the current or new ones.
    baseline
        Nats to subtract, such as the result's `no_pitch`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, inference, models, stimuli
    >>> response = models.hear(stimuli.pure_tone(440, 0.03), 32000, "small")
    >>> ax = analysis.plot_profile(inference.log_evidence(response, "small", np.arange(400, 480, 4)))
    >>> ax.figure.savefig("profile.png")
    """
    ax = ax or plt.gca()
    profile = profile.sortby("f0_hz") - baseline
    if "exact" in profile.coords:
        ax.plot(profile["f0_hz"], profile, color="0.55", linewidth=0.6, label="quick estimate")
        profile = profile[profile["exact"].values]
        ax.plot(profile["f0_hz"], profile, ".", markersize=4, label="full evidence")
    else:
        ax.plot(profile["f0_hz"], profile, ".-")
    hertz_axis(ax)
    ax.set(xlabel="pitch (Hz)", ylabel="log evidence (nats)")
    return ax


def plot_pitch(result: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw a result: the waveform, the nerve's response if there is an ear, and the evidence over pitch.

    Parameters
    ----------
    result
        A `PitchResult`. Its own `plot` does the same.
    axes
        Matplotlib axes, one for each panel. By default new ones.

    Returns
    -------
    list of matplotlib.axes.Axes
        From the top.

    Examples
    --------
    >>> from bayespitch import analysis, inference, stimuli
    >>> result = inference.estimate_pitch(stimuli.pure_tone(440, 0.03), 32000, "small")
    >>> analysis.plot_pitch(result)[0].figure.savefig("pitch.png")
    """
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
