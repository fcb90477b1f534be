"""Figures of tracks, and of how far their probabilities can be trusted."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from numpy.typing import ArrayLike

from .axes import round_ticks

_BINS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1])
_MOST_NAMED = 80
_HEADROOM = 2 ** (4 / 12)


def plot_track(track: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw a track: the posterior over pitch with the best path and its notes, and the voicing.

    Parameters
    ----------
    track
        A `PitchTrack`. Its own `plot` does the same.
    axes
        Two Matplotlib axes to draw on. By default new ones.

    Returns
    -------
    list of matplotlib.axes.Axes
        From the top.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, inference, stimuli
    >>> track = inference.track_pitch(stimuli.voice(np.geomspace(110, 220, 16000), 16000), 16000)
    >>> analysis.plot_track(track)[0].figure.savefig("track.png")
    """
    if axes is None:
        axes = plt.subplots(
            2, 1, sharex=True, height_ratios=[4, 1], figsize=(11, 5.5), layout="constrained"
        )[1]
    assert axes is not None
    (above, below), posterior = axes, track.posterior
    half_s = track.spec.track.hop_ms / 2000
    time_s = np.linspace(-half_s, track.time_s[-1] + half_s, len(posterior) + 1)
    nodes_hz, half = posterior["f0_hz"].values, 2 ** (track.spec.track.cell_cents / 2400)
    edges_hz = np.geomspace(nodes_hz[0] / half, nodes_hz[-1] * half, nodes_hz.size + 1)
    image, norm = np.maximum(posterior.values.T, 1e-5), LogNorm(1e-5, 1)
    mesh = above.pcolormesh(time_s, edges_hz, image, cmap="Blues", norm=norm, rasterized=True)
    above.figure.colorbar(mesh, ax=above, label="probability of this pitch", pad=0.01)
    path = np.where(track.f0_hz > 0, track.f0_hz, np.nan)
    above.plot(track.time_s, path, color="C3", linewidth=0.7, label="likeliest pitch")
    pitch_axis(above, track)
    above.legend(loc="upper right", fontsize="small")
    below.plot(track.time_s, track.p_voiced, linewidth=0.8)
    below.set(xlabel="time (s)", ylabel="P(has a pitch)", xlim=time_s[[0, -1]], ylim=(-0.05, 1.05))
    return list(axes)


def pitch_axis(ax: Axes, track: Any) -> None:
    """Make the y axis one of pitch, that holds a track's notes and shows them."""
    low_hz, high_hz = _show_melody(ax, track)
    ax.set(yscale="log", ylabel="pitch (Hz)", ylim=(low_hz, high_hz))
    round_ticks(ax.yaxis)


def _show_melody(ax: Axes, track: Any) -> tuple[float, float]:
    """Name the notes, if there is room, and give the range that holds them."""
    notes = track.melody.to_dataframe()
    if notes.empty:
        return track.spec.range_hz
    if len(notes) <= _MOST_NAMED:
        ax.hlines(notes["f0_hz"], notes["onset_s"], notes["offset_s"], "0.2", linewidth=0.6)
        for note in notes.itertuples():
            place = (note.onset_s + note.offset_s) / 2, note.f0_hz
            ax.annotate(note.name, place, (0, 6), textcoords="offset points", ha="center", size=7)
    # A stray note or two does not stretch a long melody's range.
    lengths_s = notes["offset_s"] - notes["onset_s"]
    low_hz, high_hz = np.quantile(
        notes["f0_hz"], [0.005, 0.995], weights=lengths_s, method="inverted_cdf"
    )
    return low_hz / _HEADROOM, high_hz * _HEADROOM


def plot_reliability(
    stated: ArrayLike, happened: ArrayLike, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw how often events happened against the probability that was stated for them.

    Probabilities that mean what they say lie on the diagonal. A bin with under ten events is left out.

    Parameters
    ----------
    stated
        Each event's probability.
    happened
        Whether each did happen.
    ax
        The Matplotlib axes to draw on. By default the current or new ones.
    label
        The curve's name in a legend.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis
    >>> stated, chance = np.random.default_rng(0).random((2, 1000))
    >>> analysis.plot_reliability(stated, chance < stated).figure.savefig("reliability.png")
    """
    ax = ax or plt.gca()
    columns = np.array([np.ones_like(stated), stated, happened], float)
    sums = np.array([np.histogram(columns[1], _BINS, weights=column)[0] for column in columns])
    counts, chances, hits = sums[:, sums[0] >= 10]
    chances, shares = chances / counts, hits / counts
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle=":")
    errors = np.sqrt(shares * (1 - shares) / counts)
    ax.errorbar(chances, shares, errors, marker="o", markersize=4, linewidth=1, label=label)
    ax.set(xlabel="stated probability", ylabel="share that was right", aspect="equal")
    return ax
