"""`run_experiment`: every trial on every model, resumably, and then the report."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from ...inference.saving import RESULT_FORMAT
from ...inference.threads import Progress, cores, quietly
from . import outputs
from .design import Experiment, Finding, Trial, trial_seed
from .journal import Journal, open_journal
from .observers import Listener, Observer, ObserverLike, load_observers
from .workers import Job, on_cluster, on_this_machine


@dataclass(frozen=True, eq=False)
class Results:
    """A finished run, as its folder holds it."""

    folder: Path
    trials: pd.DataFrame
    findings: pd.DataFrame
    models: dict[str, dict[str, Any]]

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self.folder / "report.html"


def run_experiment(
    experiments: Experiment | Sequence[Experiment],
    out: str | Path,
    models: Sequence[ObserverLike] = (),
    *,
    title: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quietly,
) -> Results:
    """Run experiments into a folder, or finish a run that was cut short there.

    Parameters
    ----------
    experiments
        From `built_in` or `read_trials`, or your own.
    models
        Specs, rivals, or their names or files. By default each experiment runs its own.
    seed
        Each trial's sound and nerve noise follow from this and the trial's name alone.
    jobs
        The number of processes: by default, one for each core.
    scheduler
        The address of a Dask scheduler, whose workers then run the trials.
    """
    todo = [experiments] if isinstance(experiments, Experiment) else list(experiments)
    if len({experiment.name for experiment in todo}) < len(todo):
        raise ValueError("two experiments have the same name")
    chosen = load_observers([models] if isinstance(models, str | Path) else list(models))
    plan = {e: _jobs(e, chosen or load_observers(list(e.models)), seed) for e in todo}
    everything = [job for part in plan.values() for job in part]
    observers = {job.observer.name: job.observer for job in everything}
    settings_of = {name: observer.settings() for name, observer in observers.items()}
    provenance = {
        "format": RESULT_FORMAT,
        "version": version("bayespitch"),
        "seed": seed,
        "models": settings_of,
    }
    settings = provenance | {"experiments": {e.name: _settings(e) for e in todo}}
    with open_journal(folder := Path(out), settings) as journal:
        _finish(journal, everything, jobs or cores(), scheduler, progress)
        progress("writing the report", 0, 1)
        answers = journal.answers()
        frames = {e: _frame(part, answers) for e, part in plan.items()}
        trials = pd.concat(frames.values(), ignore_index=True)
        last = ["seed", "seconds", "version", "spec"]
        trials = trials[[*trials.columns.drop(last), *last]]
        outputs.write_table(trials, folder / "trials.csv")
        findings = _write(folder, title or todo[0].title, observers, frames, provenance)
    return Results(folder, trials, findings, settings_of)


def _jobs(experiment: Experiment, observers: list[Observer], seed: int) -> list[Job]:
    return [
        Job(experiment.name, trial, observer, trial_seed(experiment.name, trial, seed))
        for trial in experiment.trials
        for observer in observers
        if observer.is_noisy or not (trial.fixed_sound and trial.repeat)
    ]


def _settings(experiment: Experiment) -> dict[str, Any]:
    design = sorted(f"{t.label} {t.rate_hz} {t.task} {t.edits}" for t in experiment.trials)
    return {
        "files": experiment.data,
        "number of trials": len(design),
        "design": hashlib.sha256("\n".join(design).encode()).hexdigest(),
    }


def _finish(
    journal: Journal, jobs: list[Job], workers: int, scheduler: str | None, progress: Progress
) -> None:
    finished = journal.answers()
    # The first trial of each kind comes early, so that a fault shows at once.
    left = sorted((job for job in jobs if job.key not in finished), key=lambda j: j.trial.repeat)
    if not left:
        return
    progress("trials", done := len(jobs) - len(left), len(jobs))
    for outcome in on_cluster(left, scheduler) if scheduler else on_this_machine(left, workers):
        journal.add(*outcome)
        progress("trials", done := done + 1, len(jobs))


def _frame(jobs: list[Job], answers: dict[str, Any]) -> pd.DataFrame:
    specs: dict[str, str] = {}

    def resolved(observer: Observer, trial: Trial) -> str:
        if (key := f"{observer.name} {trial.edits} {trial.task.range_hz}") not in specs:
            specs[key] = _one_line(observer, trial)
        return specs[key]

    rows = [
        {"experiment": job.experiment, "model": job.observer.name}
        | job.trial.condition
        | {"repeat": job.trial.repeat}
        | asdict(answers[job.key][0])
        | {"seed": job.seed, "seconds": round(answers[job.key][1], 3)}
        | {"spec": resolved(job.observer, job.trial)}
        for job in jobs
    ]
    return pd.DataFrame(rows).assign(version=version("bayespitch"))


def _one_line(observer: Observer, trial: Trial | None = None) -> str:
    if not isinstance(observer, Listener):
        return json.dumps(observer.settings())
    spec = observer.spec_for(trial) if trial else observer.spec
    return json.dumps(spec.model_dump(exclude_none=True))


def _write(
    folder: Path,
    title: str,
    observers: dict[str, Observer],
    frames: dict[Experiment, pd.DataFrame],
    provenance: dict[str, Any],
) -> pd.DataFrame:
    """Write all but the trials, and return the findings."""
    specs = {name: _one_line(observer) for name, observer in observers.items()}

    def write(table: pd.DataFrame, name: str) -> None:
        about = {"version": provenance["version"], "spec": table["model"].map(specs)}
        outputs.write_table(table.assign(**about), folder / f"{name}.csv")

    rows, sections = [], []
    for experiment, results in frames.items():
        for model, own in results.groupby("model", sort=False):
            found = experiment.findings(own, observers[str(model)])
            rows += [{"experiment": experiment.name, "model": model} | asdict(f) for f in found]
        for name, table in experiment.tables(results).items():
            write(table, name)
        image = outputs.write_figure(
            experiment.figure(results), folder / experiment.name, provenance
        )
        sections.append((experiment, image))
    columns = ["experiment", "model", *(field.name for field in fields(Finding))]
    findings = pd.DataFrame(rows, columns=columns)
    verdicts = [None if row["reproduced"] is None else bool(row["reproduced"]) for row in rows]
    findings["reproduced"] = pd.Series(verdicts, dtype=object)
    write(findings, "findings")
    outputs.write_report(folder / "report.html", title, sections, findings, provenance)
    return findings
