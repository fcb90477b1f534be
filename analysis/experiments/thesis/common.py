"""What the thesis's experiments share: how trials are set up, and how its counts become criteria."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ....inference.plots.axes import hertz_axis
from ....models.arrays import Array
from ....stimuli import add_masker
from ..design import Finding
from ..summaries import cents, share
from ..tasks import Choice, Task
from ..trial import Trial

STEP_CENTS = 25.0
"""The thesis's finest grid has 48 candidates an octave."""

_FULL_SCALE_DB_SPL = 70 - 10 * np.log10(2)
"""A spec that calibrates levels hears the stimuli, whose RMS is one, at 70 dB SPL."""


def trials(
    condition: dict[str, Any],
    repeats: int,
    sound: Callable[[np.random.Generator], Array],
    task: Task,
    rate_hz: int = 32000,
    snr_db: float | None = None,
    **impulse_response: Any,
) -> list[Trial]:
    """Repeats of one condition, heard at the sound's own rate and assuming this SNR, if given."""
    assumed = {} if snr_db is None else {"snr_db": snr_db}
    edits = {"sound": {"sample_rate_hz": rate_hz} | assumed, "impulse_response": impulse_response}
    plain = {"sound": {"sample_rate_hz": rate_hz}}
    return [
        Trial(condition, repeat, sound, rate_hz, task, edits, _FULL_SCALE_DB_SPL, plain_edits=plain)
        for repeat in range(repeats)
    ]


def masked(
    sound: Array, snr_db: float, masker: Any = "white", rate_hz: int = 32000
) -> Callable[[np.random.Generator], Array]:
    """A sound in new noise on every trial."""
    return lambda rng: add_masker(sound, rate_hz, snr_db, masker, seed=rng)


def grid(centre_hz: float, octaves: float) -> Choice:
    """The thesis's read-out: the best of 48 candidates an octave, `octaves` to each side."""
    steps = np.arange(-round(48 * octaves), round(48 * octaves) + 1)
    return Choice(tuple((centre_hz * 2 ** (steps / 48)).tolist()), cents=0)


def near(rows: pd.DataFrame, f0_hz: ArrayLike, within_cents: float = 100.0) -> Array:
    """Which trials' pitches are close to these."""
    return np.abs(cents(rows["f0_hz"], f0_hz)) <= within_cents + 1e-6


def always(finding: str, expected: str, measure: str, outcomes: ArrayLike) -> Finding:
    """A claim about every case. One exception refutes it, and it needs trials enough to show over half."""
    observed = share(outcomes)
    is_decided = observed.value < 1 or observed.low > 0.5
    return Finding(
        finding, expected, measure, *observed, "Every trial.", observed.value == 1, "", is_decided
    )


def mostly(finding: str, expected: str, measure: str, outcomes: ArrayLike) -> Finding:
    """A claim about what is typical, or made from a single trial."""
    observed = share(outcomes)
    return Finding.judged(
        finding, expected, measure, observed, "Over half.", lambda value: value > 0.5
    )


def as_counted(finding: str, hits: int, of: int, measure: str, outcomes: ArrayLike) -> Finding:
    """A count, which is reproduced by any share within its own 95% interval."""
    _, low, high = share(np.arange(of) < hits)
    low, high = (0.0, high) if hits < of / 2 else (low, 1.0)
    bound = f"At most {high:.2f}" if hits < of / 2 else f"At least {low:.2f}"
    criterion, observed = f"{bound}, the 95% limit of the thesis's count.", share(outcomes)
    return Finding.judged(
        finding,
        f"{hits} of {of}.",
        measure,
        observed,
        criterion,
        lambda value: low <= value <= high,
    )


def draw_pitches(rows: pd.DataFrame, column: str, ax: Axes, xlabel: str) -> None:
    """Every trial's pitch, by condition."""
    places = {value: i for i, value in enumerate(rows[column].unique())}
    jitter = 0.5 * ((rows["repeat"] + 0.5) / (rows["repeat"].max() + 1) - 0.5)
    ax.plot(rows["f0_hz"], rows[column].map(places) + jitter, ".", markersize=4)
    ax.set_yticks(list(places.values()), [f"{v:g}" if isinstance(v, float) else v for v in places])
    ax.set(xlabel="pitch (Hz)", ylabel=xlabel, ylim=(len(places) - 0.5, -0.5))
    ax.set_xlim(rows["f0_hz"].min() / 1.5, rows["f0_hz"].max() * 1.5)
    hertz_axis(ax)


def draw_profiles(rows: pd.DataFrame, ax: Axes, **style: Any) -> None:
    """The mean strength of each candidate, less the mean over candidates."""
    profile = np.mean(list(rows["strengths"]), axis=0)
    ax.plot(rows["candidates_hz"].iloc[0], profile - profile.mean(), linewidth=1, **style)
    ax.set(xlabel="f0 (Hz)", ylabel="mean strength")
    hertz_axis(ax)
