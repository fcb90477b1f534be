"""What an experiment is made of: trials, and the findings and figures drawn from their answers."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from .observers import Observer
from .trial import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TRIALS = 100_000
"""The most trials in one run, each counted once for every model that hears it.

A run holds all its answers, about 4 kB each, to write its tables, so one at the limit takes
under 1 GB. The thesis has 12,000.
"""


@dataclass(frozen=True)
class Finding:
    """A claim, and what one model does.

    Attributes
    ----------
    expected
        What the source reports.
    measure
        What `observed` and its 95% interval, `low` to `high`, are.
    criterion
        What counts as reproducing it.
    """

    finding: str
    expected: str
    measure: str
    observed: float
    low: float
    high: float
    criterion: str
    reproduced: bool | None
    note: str = ""


@dataclass(frozen=True, eq=False)
class Experiment:
    """A set of trials, and how to read their answers.

    `findings` is given one observer's rows of the results, and `figure` every observer's.
    `data` has a digest of each file that the trials read, by name, so that a change is noticed. It
    affects the trials with a label that begins with that name, or all if there are none.
    `source` is the table that the experiment was read from, which a run never replaces.
    """

    name: str
    title: str
    description: str
    models: tuple[str, ...]
    trials: list[Trial]
    findings: Callable[[pd.DataFrame, Observer], list[Finding]]
    figure: Callable[[pd.DataFrame], Figure]
    tables: Callable[[pd.DataFrame], dict[str, pd.DataFrame]] = lambda _: {}
    data: dict[str, str] = field(default_factory=dict)
    source: Path | None = None

    def __post_init__(self) -> None:
        if len({trial.label for trial in self.trials}) < len(self.trials):
            raise ValueError(f"{self.name}: two trials have the same condition and repeat")


def trial_seed(experiment: str, trial: Trial, seed: int) -> int:
    """A seed that belongs to the trial: whoever runs it, and whichever model hears it."""
    digest = hashlib.sha256(json.dumps([experiment, trial.label, seed]).encode()).digest()
    return int.from_bytes(digest[:4])
