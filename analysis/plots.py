"""The figures of results, which draw themselves with these, as functions."""

from ..inference.plots.pitch import plot_pitch, plot_profile
from ..inference.plots.samplers import plot_check
from ..inference.plots.tracks import plot_reliability, plot_track

__all__ = ["plot_check", "plot_pitch", "plot_profile", "plot_reliability", "plot_track"]
