"""Figures of the samplers' runs."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .axes import hertz_axis, round_ticks

_STYLES = {"hais": "-", "smc": "--"}


def plot_effort(check: Any, ax: Axes | None = None) -> Axes:
    """Each estimate, less Laplace's, as chains are added. A late jump means a heavy tail."""
    ax = ax or plt.gca()
    for index, period in enumerate(check.periods):
        for run in (period.hais, period.smc):
            count = np.arange(1, run.log_weights.size + 1)
            running = np.logaddexp.accumulate(run.log_weights) - np.log(count) - run.laplace
            label, effort = (
                f"{run.method.upper()}, {run.f0_hz:g} Hz",
                run.gradients * count / count[-1],
            )
            ax.plot(effort, running, _STYLES[run.method], color=f"C{index}", label=label)
    ax.axhline(0, color="black", linewidth=0.8, label="Laplace")
    ax.set(xlabel="effort (gradients)", ylabel="log evidence minus Laplace's (nats)")
    ax.legend(fontsize="small")
    return ax


def plot_profiles(check: Any, ax: Axes | None = None) -> Axes:
    """The three methods' log-evidence over f0, with two standard errors."""
    ax, table = ax or plt.gca(), check.table.sortby("f0_hz")
    ax.plot(table["f0_hz"], table["laplace"], "ks-", label="Laplace")
    for method, marker in [("hais", "o"), ("smc", "x")]:
        errors, style = 2 * table[f"{method}_se"], marker + _STYLES[method]
        ax.errorbar(table["f0_hz"], table[method], errors, fmt=style, label=method.upper())
    hertz_axis(ax, table["f0_hz"].values)
    ax.set(xlabel="pitch (Hz)", ylabel="log evidence (nats)")
    ax.legend(fontsize="small")
    return ax


def plot_schedule(check: Any, ax: Axes | None = None) -> Axes:
    """HAIS's acceptance rate along the schedule, with a cross where a move diverged."""
    ax = ax or plt.gca()
    for index, period in enumerate(check.periods):
        steps = period.hais.annealing.mean("chain")
        ax.plot(steps["beta"], steps["acceptance_rate"], color=f"C{index}", linewidth=0.8)
        diverged = steps["beta"][steps["diverging"].values > 0]
        ax.plot(diverged, np.full(diverged.size, 0.03), "x", color=f"C{index}")
    ax.set(xscale="log", xlabel="inverse temperature β (1 is the posterior)", ylim=(0, 1))
    round_ticks(ax.xaxis)
    ax.set_ylabel("share of moves accepted (× marks a divergence)")
    return ax


def plot_check(check: Any, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw a check: the estimates as effort grows, the estimates over pitch, and HAIS's acceptance.

    Parameters
    ----------
    check
        What `check_evidence` returned. Its own `plot` does the same.
    axes
        Three Matplotlib axes to draw on. By default new ones.

    Returns
    -------
    list of matplotlib.axes.Axes
        The three.

    Examples
    --------
    >>> from bayespitch import analysis, inference, models, stimuli
    >>> response = models.hear(stimuli.harmonic_complex(400, [1, 2, 3], 0.008), 32000, "small")
    >>> len(analysis.plot_check(inference.check_evidence(response, "small", 400, gradients=4000)))
    3
    """
    if axes is None:
        axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")[1]
    assert axes is not None
    plots = (plot_effort, plot_profiles, plot_schedule)
    return [plot(check, ax) for plot, ax in zip(plots, axes, strict=True)]
