"""What an experiment is made of: trials, and the findings and figures drawn from their answers."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...inference.threads import Progress
from .observers import Observer
from .summaries import Estimate
from .trial import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TRIALS = 100_000
"""The most trials in one run, each counted once for every model that hears it.

A run holds all its answers, about 4 kB each, to write its tables, so one at the limit takes
under 1 GB. The thesis has 12,000.
"""

UNDECIDED = "too few trials to say"


@dataclass(frozen=True)
class Finding:
    """A claim, and what one model does.

    Attributes
    ----------
    finding
        The claim, in words.
    expected
        What the source reports.
    measure
        What that figure is, with its unit.
    observed, low, high
        The model's figure, and its 95% interval.
    criterion
        What counts as reproducing it.
    reproduced
        Whether `observed` meets that, or None if there is no criterion.
    note
        Anything else for the report.
    is_decided
        False if the interval holds both values that meet it and values that do not.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> found = analysis.Finding("Tones are heard", "All", "share", 0.95, 0.85, 1.0, "over 0.5", True)
    >>> found.verdict
    'yes'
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
    is_decided: bool = True

    @classmethod
    def judged(
        cls,
        finding: str,
        expected: str,
        measure: str,
        observed: Estimate,
        criterion: str,
        passes: Callable[[float], bool],
        note: str = "",
    ) -> Finding:
        """One whose criterion is a test of any value, and so of its whole interval."""
        low, high = np.clip(observed[1:], -1e12, 1e12)
        tried = [observed.value, *np.linspace(low, high, 201)]
        is_decided = bool(np.isfinite(tried[1:]).all()) and len(set(map(passes, tried))) == 1
        return cls(
            finding,
            expected,
            measure,
            *observed,
            criterion,
            bool(passes(observed.value)),
            note,
            is_decided,
        )

    @property
    def verdict(self) -> str:
        """In words."""
        if self.reproduced is None:
            return ""
        return UNDECIDED if not self.is_decided else "yes" if self.reproduced else "no"


@dataclass(frozen=True, eq=False)
class Heard:
    """An experiment's answers. `variants` names, for each model that was asked for, its `observers`."""

    results: pd.DataFrame
    observers: dict[str, Observer]
    variants: dict[str, list[str]]
    seed: int
    progress: Progress

    def of(self, model: str) -> pd.DataFrame:
        """One observer's rows."""
        return self.results[self.results["model"] == model]


@dataclass(eq=False)
class Analysis:
    """What is made of an experiment's answers. Files are named by their keys.

    `findings` pairs each with its model's name. `summary` is sentences for the report, and `shown` is
    tables for it, by title.
    """

    findings: list[tuple[str, Finding]] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    traces: dict[str, Any] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Experiment:
    """A set of trials, and how to read their answers.

    Parameters
    ----------
    name, title, description
        The name of its files, and its heading and first paragraph in the report.
    models
        The names of the models that it runs unless others are given.
    trials
        Its `Trial` objects.
    findings
        From one model's rows of the results, and that model, to a list of `Finding`.
    figure, tables
        From every model's rows to a Matplotlib figure, and to further tables by name.
    data
        A digest of each file that the trials read, by name, so that a change is noticed. It affects the
        trials with a label that begins with that name, or all if there are none.
    source
        The table that the experiment was read from, which a run never replaces.
    analyse
        Takes the place of `findings`, `figure` and `tables`, where models are judged together.
    variants
        Gives the observers that hear the trials for each model.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> tone = lambda rng: stimuli.harmonic_complex(200, range(3, 9))
    >>> trials = [analysis.Trial({"f0_hz": 200}, 0, tone, 32000, analysis.Match(150, 300))]
    >>> mine = analysis.Experiment("mine", "One tone", "It has no fundamental.", ("sacf",), trials)
    >>> analysis.run_experiment(mine, "mine").report.name
    'report.html'
    """

    name: str
    title: str
    description: str
    models: tuple[str, ...]
    trials: list[Trial]
    findings: Callable[[pd.DataFrame, Observer], list[Finding]] = lambda *_: []
    figure: Callable[[pd.DataFrame], Figure] | None = None
    tables: Callable[[pd.DataFrame], dict[str, pd.DataFrame]] = lambda _: {}
    data: dict[str, str] = field(default_factory=dict)
    source: Path | None = None
    analyse: Callable[[Heard], Analysis] | None = None
    variants: Callable[[Observer], list[Observer]] = lambda observer: [observer]

    def __repr__(self) -> str:
        return f"Experiment: {self.name}, {len(self.trials)} trials ({self.title})"

    def analysis(self, heard: Heard) -> Analysis:
        """Of its answers."""
        if self.analyse:
            return self.analyse(heard)
        each = heard.observers.items()
        findings = [(name, one) for name, own in each for one in self.findings(heard.of(name), own)]
        figures = {self.name: self.figure(heard.results)} if self.figure else {}
        return Analysis(findings, figures, self.tables(heard.results))

    def __post_init__(self) -> None:
        if len({trial.label for trial in self.trials}) < len(self.trials):
            raise ValueError(f"{self.name}: two trials have the same condition and repeat")


def trial_seed(experiment: str, trial: Trial, seed: int) -> int:
    """A seed that belongs to the trial: whoever runs it, and whichever model hears it."""
    digest = hashlib.sha256(json.dumps([experiment, trial.label, seed]).encode()).digest()
    return int.from_bytes(digest[:4])
