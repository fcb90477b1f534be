"""`run_experiment`: every trial on every model, resumably, and then the report."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from ...inference.saving import RESULT_FORMAT, write_netcdf
from ...inference.threads import Progress, cores, quietly
from ...models.seeds import Seed, seed_number
from . import outputs, resuming
from .basis import identity
from .design import MAX_TRIALS, Analysis, Experiment, Finding, Heard, trial_seed
from .folder import Folder, Stage
from .journal import FILE, Basis, Journal, Key, Record, open_journal
from .observers import Listener, Observer, ObserverLike, load_observers
from .trial import Trial
from .workers import Job, on_cluster, on_this_machine


@dataclass(frozen=True, eq=False)
class Results:
    """A finished run, as its folder holds it. In a notebook it shows its findings.

    Attributes
    ----------
    trials, findings
        The tables that ``trials.csv`` and ``findings.csv`` hold.
    models
        Each model's settings, by its name.
    summary
        The report's conclusions, a sentence each.
    """

    folder: Path
    trials: pd.DataFrame
    findings: pd.DataFrame
    models: dict[str, dict[str, Any]]
    summary: tuple[str, ...] = ()

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self.folder / "report.html"

    def __repr__(self) -> str:
        counts = f"{len(self.trials)} trials and {len(self.findings)} findings"
        return "\n".join([f"Results: {counts}, reported in {self.report}", *self.summary])

    def _repr_html_(self) -> str:
        shown = self.findings.filter(["finding", "model", "observed", "low", "high", "verdict"])
        table = shown.to_html(index=False, float_format="{:.3g}".format) if len(shown) else ""
        return f"<pre>{escape(repr(self))}</pre>{table}"


def run_experiment(
    experiments: Experiment | Sequence[Experiment],
    out: str | Path,
    models: ObserverLike | Sequence[ObserverLike] = (),
    *,
    title: str | None = None,
    seed: Seed = 0,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quietly,
) -> Results:
    """Run experiments into a folder, running only the trials that it has no answers to.

    Parameters
    ----------
    experiments
        From `built_in` or `read_trials`, or your own.
    out
        The folder, which gets the report, the figures and the tables.
    models
        Specs, rivals, or their names or files. By default each experiment runs its own.
    title
        The report's heading. By default it is the first experiment's.
    seed
        Each trial's sound and nerve noise follow from this and the trial's name alone. None is the
        folder's own seed, or for a new folder a fresh one. A `Generator` is drawn from once.
    force
        Go on though the folder was made with other settings, or has files in the way. Only the trials
        that a change affects are run again.
    jobs
        The number of processes: by default, one for each core.
    scheduler
        The address of a Dask scheduler, whose workers then run the trials.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Results
        With the tables `trials` and `findings`, and the path of the `report`.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> results = analysis.run_experiment(analysis.built_in("pure-tones", True), "run", "sacf", jobs=1)
    >>> results.trials["model"].unique().tolist(), results.report.exists()
    (['sacf'], True)
    """
    todo = [experiments] if isinstance(experiments, Experiment) else list(experiments)
    if len({experiment.name for experiment in todo}) < len(todo):
        raise ValueError("two experiments have the same name")
    chosen = load_observers([models] if isinstance(models, ObserverLike) else list(models))
    models_of = {e: chosen or load_observers(list(e.models)) for e in todo}
    variants = {e: {o.name: e.variants(o) for o in own} for e, own in models_of.items()}
    hearing = {e: [one for own in each.values() for one in own] for e, each in variants.items()}
    _check_count(hearing)
    observers = {observer.name: observer for own in hearing.values() for observer in own}
    settings_of = {name: observer.settings() for name, observer in observers.items()}
    number = seed_number(seed)
    folder = Folder(Path(out), [e.source for e in todo if e.source], force)
    # The names of an experiment's own tables are known, and checked, only once it has run.
    names = ["trials.csv", "findings.csv", "report.html"]
    names += [f"{e.name}.{kind}" for e in todo for kind in ("pdf", "png")]
    if not (folder.path / FILE).exists():
        folder.check(names, set())
    with open_journal(folder.path) as journal:
        saved = resuming.last_settings(journal, folder)
        number = saved.get("seed", number) if seed is None else number
        provenance: dict[str, Any] = {"format": RESULT_FORMAT, "version": version("bayespitch")}
        provenance |= {"seed": number, "models": settings_of}
        settings = provenance | {"experiments": {e.name: identity(e, folder.path) for e in todo}}
        resuming.check_same_run(saved, settings, folder)
        folder.check(names, journal.outputs())
        plan = {e: _jobs(e, own, number) for e, own in hearing.items()}
        bases = resuming.bases_of(plan, number, settings_of)
        kept = resuming.kept_answers(journal, folder, plan, bases)
        journal.begin_run(settings)
        everything = [job for part in plan.values() for job in part]
        kept |= _finish(journal, everything, kept, bases, jobs or cores(), scheduler, progress)
        progress("writing the report", 0, 1)
        frames = {e: _frame(part, journal, kept) for e, part in plan.items()}
        trials = pd.concat(frames.values(), ignore_index=True)
        last = ["seed", "seconds", "version", "spec"]
        trials = trials[[*trials.columns.drop(last), *last]]
        analyses = {}
        for e, frame in frames.items():
            named = {model: [one.name for one in own] for model, own in variants[e].items()}
            analyses[e] = e.analysis(
                Heard(frame, {o.name: o for o in hearing[e]}, named, number, progress)
            )
        asked = {o.name: o for own in models_of.values() for o in own}
        with folder.writing(journal) as stage:
            findings = _write(
                stage, title or todo[0].title, asked | observers, analyses, trials, provenance
            )
    summary = tuple(sentence for one in analyses.values() for sentence in one.summary)
    return Results(
        folder.path,
        trials,
        findings,
        {n: o.settings() for n, o in asked.items()} | settings_of,
        summary,
    )


def _hears(observer: Observer, trial: Trial) -> bool:
    return observer.is_noisy or not (trial.fixed_sound and trial.repeat)


def _check_count(hearing: dict[Experiment, list[Observer]]) -> None:
    count = sum(
        len(e.trials) if observer.is_noisy else sum(_hears(observer, t) for t in e.trials)
        for e, observers in hearing.items()
        for observer in observers
    )
    if count > MAX_TRIALS:
        raise ValueError(
            f"the trials of all the models come to {count:,}, past the limit of {MAX_TRIALS:,} "
            "for one run: use fewer repeats, or give each model a folder of its own"
        )


def _jobs(experiment: Experiment, observers: list[Observer], seed: int) -> list[Job]:
    return [
        Job(experiment.name, trial, observer, trial_seed(experiment.name, trial, seed))
        for trial in experiment.trials
        for observer in observers
        if _hears(observer, trial)
    ]


def _finish(
    journal: Journal,
    jobs: list[Job],
    kept: dict[Key, int],
    bases: dict[Key, Basis],
    workers: int,
    scheduler: str | None,
    progress: Progress,
) -> dict[Key, int]:
    """Run the jobs whose answers were not kept, and return the new answers' numbers."""
    # The first trial of each kind comes early, so that a fault shows at once.
    left = sorted((job for job in jobs if job.key not in kept), key=lambda j: j.trial.repeat)
    if not left:
        return {}
    details, release, new = {job.key: job.trial.details for job in left}, version("bayespitch"), {}
    progress("trials", len(kept), len(jobs))
    outcomes = on_cluster(left, scheduler) if scheduler else on_this_machine(left, workers)
    with closing(outcomes):
        for key, answer, seconds in outcomes:
            new[key] = journal.add(key, Record(answer, seconds, release, details[key]), bases[key])
            progress("trials", len(kept) + len(new), len(jobs))
    return new


def _frame(jobs: list[Job], journal: Journal, numbers: dict[Key, int]) -> pd.DataFrame:
    specs: dict[str, str] = {}

    def resolved(observer: Observer, trial: Trial) -> str:
        if (key := f"{observer.name} {trial.edits} {trial.task.range_hz}") not in specs:
            specs[key] = _one_line(observer, trial)
        return specs[key]

    def row(job: Job) -> dict[str, Any]:
        record = journal.record(numbers[job.key])
        labels = {"experiment": job.experiment, "model": job.observer.name} | job.trial.condition
        # The details are those of the trial as it was heard, and blank if it had none then.
        details = dict.fromkeys(job.trial.details) | record.details
        return (
            labels
            | {name: value for name, value in details.items() if name not in labels}
            | {"repeat": job.trial.repeat}
            | vars(record.answer)
            | {"seed": job.seed, "seconds": round(record.seconds, 3), "version": record.version}
            | {"spec": resolved(job.observer, job.trial)}
        )

    return pd.DataFrame(list(map(row, jobs)))


def _one_line(observer: Observer, trial: Trial | None = None) -> str:
    if not isinstance(observer, Listener):
        return json.dumps(observer.settings())
    spec = observer.spec_for(trial) if trial else observer.spec
    # An ear's kernels would not fit in a cell. The report has them.
    return json.dumps(spec.model_dump(exclude_none=True, exclude={"ear": {"kernels"}}))


def _write(
    stage: Stage,
    title: str,
    observers: dict[str, Observer],
    analyses: dict[Experiment, Analysis],
    trials: pd.DataFrame,
    provenance: dict[str, Any],
) -> pd.DataFrame:
    """Write every output, and return the findings."""
    outputs.write_table(trials, stage("trials.csv"))
    specs = {name: _one_line(observer) for name, observer in observers.items()}

    def write(table: pd.DataFrame, name: str) -> None:
        about = {"version": provenance["version"], "spec": table["model"].map(specs)}
        outputs.write_table(table.assign(**about), stage(f"{name}.csv"))

    rows, sections = [], []
    for experiment, analysis in analyses.items():
        for model, one in analysis.findings:
            rows.append(
                {"experiment": experiment.name, "model": model, "verdict": one.verdict}
                | asdict(one)
            )
        for name, table in analysis.tables.items():
            write(table, name)
        for name, trace in analysis.traces.items():
            trace.attrs["provenance"] = json.dumps(provenance)
            write_netcdf(trace, stage(f"{name}.nc"))
        images = [
            outputs.write_figure(one, name, stage, provenance)
            for name, one in analysis.figures.items()
        ]
        sections.append((experiment, analysis, images))
    columns = ["experiment", "model", *(field.name for field in fields(Finding)[:-1]), "verdict"]
    findings = pd.DataFrame(rows, columns=columns)
    verdicts = [None if row["reproduced"] is None else bool(row["reproduced"]) for row in rows]
    findings["reproduced"] = pd.Series(verdicts, dtype=object)
    write(findings, "findings")
    outputs.write_report(stage("report.html"), title, sections, findings, trials, provenance)
    return findings
