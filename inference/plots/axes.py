"""What figures share: users' names as text, and logarithmic axes with round numbers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from ...models.messages import printable


def as_text(name: object) -> str:
    """A user's name for something, which Matplotlib must not take for mathematics."""
    return printable(name).replace("$", r"\$")


class RoundNumbers(Locator):
    """Ticks for a logarithmic axis: at 1, 2 and 5, or closer or further apart as its span needs."""

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        return self.tick_values(*sorted(self.axis.get_view_interval()))

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        if vmax < 5 * vmin:
            return MaxNLocator(8, steps=[1, 2, 5]).tick_values(vmin, vmax)
        return LogLocator(subs=(1, 2, 5) if vmax < 1000 * vmin else (1,)).tick_values(vmin, vmax)


def round_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain, round numbers."""
    axis.set_major_locator(RoundNumbers())
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def hertz_axis(ax: Axes, ticks: Sequence[float] | np.ndarray = ()) -> None:
    """Make the x axis logarithmic, with plain numbers: at `ticks`, if there are only a few."""
    ax.set_xscale("log")
    round_ticks(ax.xaxis)
    if 0 < len(ticks) <= 7:
        ax.set_xticks(ticks)
