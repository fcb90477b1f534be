"""What figures share: users' names as text, and an axis of frequencies."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from ...models.messages import printable


def as_text(name: object) -> str:
    """A user's name for something, which Matplotlib must not take for mathematics."""
    return printable(name).replace("$", r"\$")


def hertz_axis(ax: Axes, ticks: Sequence[float] | np.ndarray = ()) -> None:
    """Make the x axis logarithmic, with plain numbers: at `ticks`, if there are only a few."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    few = 0 < len(ticks) <= 7
    if few:
        ax.set_xticks(ticks)
    elif high > 4 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(ScalarFormatter())
    ax.xaxis.set_minor_formatter(NullFormatter() if few or high > 4 * low else ScalarFormatter())
