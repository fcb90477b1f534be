"""Figures of several pitches."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from .axes import hertz_axis
from .tracks import pitch_axis

_RANGE_DB = 60


def plot_pitches(found: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Each source's spectrum, and the posterior over their number: an axes for each."""
    if axes is None:
        axes = plt.subplots(1, 2, width_ratios=[4, 1], figsize=(11, 4), layout="constrained")[1]
    assert axes is not None
    (left, right), samples = axes, found.sounds.shape[1]
    powers = np.abs(np.fft.rfft(found.sounds * np.hanning(samples), 2 * samples)) ** 2 + 1e-300
    levels_db = 10 * np.log10(powers / powers.max(initial=1e-300))
    for hz, chance, own in zip(found.f0_hz, found.probabilities, levels_db, strict=True):
        label = f"{hz:.1f} Hz, probability {chance:.2f}"
        left.plot(np.fft.rfftfreq(2 * samples, 1 / found.rate_hz), own, linewidth=1, label=label)
    lowest_hz = 0.7 * found.f0_hz.min(initial=200)
    left.set(xlim=(lowest_hz, min(8000, found.rate_hz / 2)), ylim=(-_RANGE_DB, 5))
    left.set(xlabel="frequency (Hz)", ylabel="each source's level (dB)")
    hertz_axis(left)
    if found.f0_hz.size:
        left.legend(loc="upper right", fontsize="small")
    right.bar(counts := np.arange(found.p_count.size), found.p_count, color="0.4")
    right.set(xlabel="number of pitches", ylabel="probability", xticks=counts, ylim=(0, 1))
    return list(axes)


def plot_tracks(tracks: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """The pitches and their notes, in one axes."""
    (ax,) = axes or [plt.subplots(figsize=(11, 5), layout="constrained")[1]]
    f0_hz, chances = tracks.frames["f0_hz"].values, tracks.frames["probability"].values
    time_s, chances = np.repeat(tracks.time_s, f0_hz.shape[1]), np.nan_to_num(chances)
    shading = ScalarMappable(Normalize(0, 1), "Blues")
    colours = shading.to_rgba(chances.ravel())
    ax.scatter(time_s, f0_hz, 7, colours, linewidths=0, rasterized=True)
    ax.figure.colorbar(shading, ax=ax, label="probability that the pitch is there", pad=0.01)
    pitch_axis(ax, tracks)
    ax.set(xlabel="time (s)", xlim=(0, tracks.time_s[-1] + tracks.hop_s))
    return [ax]
