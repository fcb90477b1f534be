"""Take up a folder: find the answers that still hold, and pass over others only if forced."""

from functools import cache
from typing import Any

from . import first_format
from .basis import change, files_read, other_run, trial_text
from .design import Experiment
from .folder import Folder
from .journal import Basis, Journal, Key, as_json
from .workers import Job

Plan = dict[Experiment, list[Job]]


def last_settings(journal: Journal, folder: Folder) -> dict[str, Any]:
    """Those of the folder's last run, once its journal is in the present format."""
    saved = journal.settings()
    return first_format.upgrade(journal, folder.path) if saved.get("format") == 1 else saved


def check_same_run(saved: dict[str, Any], settings: dict[str, Any], folder: Folder) -> None:
    """Refuse to replace the results of another experiment, table or seed."""
    _refuse(other_run(saved, settings, folder.path), folder)


def bases_of(plan: Plan, seed: int, models: dict[str, dict[str, Any]]) -> dict[Key, Basis]:
    """What each job's answer rests on."""
    texts, bases = {name: as_json(settings) for name, settings in models.items()}, {}
    for experiment, jobs in plan.items():
        files = files_read([job.trial.condition for job in jobs], experiment.data)
        for job, read in zip(jobs, files, strict=True):
            bases[job.key] = Basis(str(seed), texts[job.observer.name], read, trial_text(job.trial))
    return bases


def kept_answers(
    journal: Journal, folder: Folder, plan: Plan, bases: dict[Key, Basis]
) -> dict[Key, int]:
    """The number of each job's answer, where the journal has one that still holds."""
    history, kept = journal.history(), {}
    observers = {job.observer.name: job.observer for jobs in plan.values() for job in jobs}

    @cache
    def cause(old: Basis, new: Basis, model: str) -> str:
        if first_format.is_unchecked(old):
            return cause(old._replace(trial=new.trial), new, model) or first_format.UNCHECKED
        return change(old, new, observers[model])

    for experiment, jobs in plan.items():
        checked = first_format.check_trials(experiment, history)
        for key in (job.key for job in jobs):
            for age, (number, basis) in enumerate(history.get(key, {}).items()):
                if found := cause(checked.get(number, basis), bases[key], key[2]):
                    _refuse(found, folder)
                    continue
                is_current = age == 0 and basis == bases[key]
                kept[key] = number if is_current else journal.renew(key, number, bases[key])
                break
    return kept


def _refuse(cause: str, folder: Folder) -> None:
    if cause and not folder.force:
        raise ValueError(
            f"{folder.path}: was made with other settings or files ({cause}); name another folder, "
            "or use --force (force=True in Python) to run what is affected and replace the results"
        )
