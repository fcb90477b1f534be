"""A trial: the unit of every experiment."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...models.arrays import Array
from .tasks import Task

Edits = dict[str, dict[str, Any]]
"""Changes to a spec, nested as in a spec file."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One sound and one question.

    Parameters
    ----------
    condition
        Labels, which become columns of the results. With `repeat` they tell trials apart.
    repeat
        Which repeat of its condition it is, counted from 0.
    sound
        Makes the sound, at `rate_hz`, from the trial's own random numbers.
    rate_hz
        The sound's sample rate, in Hz.
    task
        The question: a `Choice`, a `Detect`, a `HigherOrLower` or a `Match`.
    edits
        What the experiment sets in a Bayesian listener's spec.
    full_scale_db_spl
        The level in dB SPL of a sine of amplitude one, for specs that calibrate levels. By default
        their own.
    fixed_sound
        Whether every repeat is the same sound, so that only a noisy observer need hear it again.
    details
        More columns for the results, such as the window of a file. They do not tell trials apart.
    plain_edits
        If set, they replace `edits` for a spec that is judged by listeners, whose prior is never told.
    keeps_posterior
        Whether the answer has the whole posterior over the task's range, which takes longer.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> noise = lambda rng: stimuli.rippled_noise(0.004, seed=rng)
    >>> analysis.Trial({"delay_ms": 4}, 0, noise, 32000, analysis.Match(100, 500)).label
    '[{"delay_ms": 4}, 0]'
    """

    condition: dict[str, Any]
    repeat: int
    sound: Callable[[np.random.Generator], Array]
    rate_hz: float
    task: Task
    edits: Edits = field(default_factory=dict)
    full_scale_db_spl: float | None = None
    fixed_sound: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    plain_edits: Edits | None = None
    keeps_posterior: bool = False

    @property
    def label(self) -> str:
        """Its name within the experiment."""
        return json.dumps([self.condition, self.repeat], sort_keys=True)
