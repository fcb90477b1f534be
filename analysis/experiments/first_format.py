"""Journals of format 1, which release 0.1.0 wrote: one set of settings, and no record of outputs."""

import hashlib
import html
import json
import re
from pathlib import Path
from typing import Any

from .basis import checksums, files_read, named_files, trial_text
from .design import Experiment
from .folder import digest
from .journal import Basis, Journal, Key, Record, as_json
from .tasks import Answer
from .trial import Trial

_TABLE = "the table"
_OUTPUTS = ("trials", "findings", "predictions", "likelihoods", "psychometric", "scores", "limens")
_MARK = '{"design": '
"""Stands in an answer's basis for its trial, of which only a digest with all the others was kept."""

UNCHECKED = (
    "an earlier release made it, and its trials have changed or cannot be checked; "
    "run it once with just the trials that it had"
)


def upgrade(journal: Journal, folder: Path) -> dict[str, Any]:
    """Bring the tables to the present format, and return the settings in it."""
    saved, rows = journal.settings(), journal.database.execute("SELECT * FROM answers").fetchall()
    journal.database.execute("DROP TABLE answers")
    journal.create_tables()
    models = {name: as_json(settings) for name, settings in saved["models"].items()}
    report = folder / "report.html"
    page = report.read_text("utf-8", "replace") if report.is_file() else ""
    titles = dict(
        zip(saved["experiments"], re.findall(r'id="section-\d+">(.*)</h2>', page), strict=False)
    )
    experiments = {}
    for name, old in saved["experiments"].items():
        own = [
            (_key(name, row[0]), row[1], row[2]) for row in rows if row[0].startswith(f"{name} [{{")
        ]
        conditions = [json.loads(key[1])[0] for key, *_ in own]
        is_table = old["files"].pop(_TABLE, None) and name in titles
        files = files_read(conditions, old["files"])
        for (key, text, seconds), read in zip(own, files, strict=True):
            answer = Answer(**json.loads(text), guessed=None)
            basis = Basis(as_json(saved["seed"]), models[key[2]], read, _stand_in(old["design"]))
            journal.add(key, Record(answer, seconds, saved["version"], {}), basis)
        table = html.unescape(titles[name]) if is_table else None
        experiments[name] = {"conditions": checksums(conditions), "table": table, "path": None}
    names = ["report.html", *(f"{name}.csv" for name in _OUTPUTS)]
    for name in names + [f"{name}.{kind}" for name in experiments for kind in ("png", "pdf")]:
        # Every output holds the version, which a user's own file of that name would not.
        if (path := folder / name).is_file() and saved["version"].encode() in path.read_bytes():
            journal.add_output(name, digest(path))
    return saved | {"experiments": experiments}


def _key(experiment: str, text: str) -> Key:
    start = len(experiment) + 1
    _, end = json.JSONDecoder().raw_decode(text, start)
    return experiment, text[start:end], text[end + 1 :]


def _stand_in(design: str) -> str:
    return f'{_MARK}"{design}"}}'


def is_unchecked(basis: Basis) -> bool:
    """Whether an answer is of this format, and its trial is not yet known."""
    return basis.trial.startswith(_MARK)


def check_trials(experiment: Experiment, history: dict[Key, dict[int, Basis]]) -> dict[int, Basis]:
    """By number, the bases of the old answers whose trials can be shown to be today's."""
    old = [
        (label, number, basis)
        for (name, label, _), answers in history.items()
        for number, basis in answers.items()
        if name == experiment.name and is_unchecked(basis)
    ]
    if not old:
        return {}
    trials = {trial.label: trial for trial in experiment.trials}
    answered = [trials[label] for label in trials.keys() & {label for label, *_ in old}]
    designs = {_design(experiment.trials), _design(answered)}
    return {
        number: basis._replace(trial=trial_text(trials[label]))
        for label, number, basis in old
        if label in trials and (basis.trial in designs or _is_a_row(trials[label], experiment))
    }


def _design(trials: list[Trial]) -> str:
    lines = sorted(f"{t.label} {t.rate_hz} {t.task} {t.edits}" for t in trials)
    return _stand_in(hashlib.sha256("\n".join(lines).encode()).hexdigest())


def _is_a_row(trial: Trial, experiment: Experiment) -> bool:
    """A table's label holds the task, and the file's digest answers for the rate."""
    is_named = bool(named_files(trial.condition, experiment.data))
    return is_named and repr(trial.task) in trial.label and not trial.edits
