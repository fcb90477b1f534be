"""Figures of keys."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from ...models.arrays import Array
from ...models.keys import KEYS
from .key_map import SHAPE, KeyMap, cadence_profiles, steps_between
from .profiles import standardised
from .tones import FRAME_S

_ROWS = [
    key for fifth in range(12) for key in (7 * fifth % 12, 12 + (7 * fifth + 9) % 12)
]  # fmt: skip
"""Round the circle of fifths, with each major key's relative minor after it."""


def plot_key(found: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """The key through time and the home key, with the likeliest in the middle."""
    if axes is None:
        size: dict[str, Any] = {"figsize": (11, 5), "width_ratios": [5, 1], "layout": "constrained"}
        axes = plt.subplots(1, 2, sharey=True, **size)[1]
    assert axes is not None
    (left, right), reading = axes, found.reading
    rows = np.roll(_ROWS, 12 - _ROWS.index(reading.home.argmax()))
    extent = 0, FRAME_S * len(reading.keys), -0.5, 23.5
    image = left.imshow(
        reading.keys[:, rows].T,
        "Blues",
        vmin=0,
        vmax=1,
        aspect="auto",
        origin="lower",
        extent=extent,
    )
    image.set_interpolation("nearest")
    left.figure.colorbar(image, ax=left, label="probability of the key of the moment", pad=0.01)
    left.set_yticks(range(24), [KEYS[row] for row in rows], fontsize="small")
    left.set(xlabel="time (s)", title=found.key or "no key")
    right.barh(range(24), reading.home[rows], color="0.4")
    right.set(xlabel="probability", title="home key", xlim=(0, 1), ylim=extent[2:])
    return list(axes)


def draw_map(ax: Axes, key_map: KeyMap, references: Array) -> None:
    """Each key's name at its place, over how like its nearest key each unit is. Opposite edges join."""
    likeness = (key_map.units @ standardised(references).T).max(axis=1)
    ax.imshow(likeness.reshape(SHAPE).T, "Greys_r", vmin=0.2, vmax=1, origin="lower")
    for key, (x, y) in zip(KEYS, key_map.places(references), strict=True):
        tonic, mode = key.split()
        name = tonic if mode == "major" else tonic.lower()
        edge = [withStroke(linewidth=3, foreground="white")]
        ax.text(x, y, name, ha="center", va="center", zorder=4, path_effects=edge)
    ax.set(xticks=[], yticks=[], xlabel="Minor keys are in lower case. Opposite edges join.")


def plot_path(found: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """A piece's constant-Q profile through time, on a map that was trained on cadences."""
    (ax,) = axes or [plt.subplots(figsize=(9, 4.8), layout="constrained")[1]]
    key_map = KeyMap.trained(cadence_profiles().reshape(-1, 12))
    draw_map(ax, key_map, cadence_profiles().mean(axis=1))
    ax.set(title=found.key or "no key", autoscale_on=False)
    if found.key:
        places = key_map.places(found.music.nearby)
        steps, time_s = steps_between(places[:-1], places[1:]), FRAME_S * np.arange(len(places))
        # A step over an edge is drawn from both its ends.
        starts = np.vstack([places[:-1], places[1:] - steps])
        pairs = np.stack([starts, starts + np.tile(steps, (2, 1))], axis=1)
        dots = ax.scatter(places[:, 0], places[:, 1], s=25, c=time_s, zorder=3)
        ax.add_collection(LineCollection(list(pairs), colors=dots.to_rgba(np.tile(time_s[1:], 2))))
        ax.figure.colorbar(dots, ax=ax, label="time (s)", pad=0.01)
    return [ax]
