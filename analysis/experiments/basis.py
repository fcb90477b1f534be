"""What a run and its answers rest on, and whether that is still what a folder was made with."""

import json
import os
import sys
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .design import Experiment
from .journal import Basis, as_json
from .observers import Observer
from .trial import Trial

_SHORT = 50
"""Values of fewer characters than this together are quoted in a message."""


def named_files(condition: Mapping[str, Any], data: Mapping[str, str]) -> dict[str, str]:
    """The entries of `Experiment.data` whose names begin a condition's labels."""
    found = {}
    for name in map(str, condition.values()):
        while name and name not in data:
            name = name.rpartition(" ")[0]
        if name:
            found[name] = data[name]
    return found


def files_read(conditions: list[dict[str, Any]], data: Mapping[str, str]) -> list[str]:
    """As JSON, the data that each condition names, with all that none names."""
    named = [named_files(condition, data) for condition in conditions]
    known = {name for own in named for name in own}
    shared = {name: digest for name, digest in data.items() if name not in known}
    text = cache(lambda own: as_json(shared | dict(own)))
    return [text(tuple(own.items())) for own in named]


def trial_text(trial: Trial) -> str:
    """As JSON, what a trial asks beyond its label."""
    task = {"kind": type(trial.task).__name__} | vars(trial.task)
    levels = {"rate_hz": trial.rate_hz, "full_scale_db_spl": trial.full_scale_db_spl}
    return sys.intern(as_json({"task": task, "edits": trial.edits} | levels))


def change(old: Basis, new: Basis, observer: Observer) -> str:
    """What differs between two answers' bases, or nothing if they mean the same."""
    if old.seed != new.seed:
        return f"the seed: was {old.seed}, is {new.seed}"
    if old.model != new.model and (found := observer_change(json.loads(old.model), observer)):
        return f"model '{observer.name}': {found}"
    before, now = json.loads(old.files), json.loads(new.files)
    for name in before:
        if name in now and (found := _difference(before[name], now[name])):
            return f"{name}: {found}"
    found = _difference(json.loads(old.trial), json.loads(new.trial))
    return found and f"a trial's {found}"


def observer_change(saved: dict[str, Any], observer: Observer) -> str:
    """Models are compared by meaning, so that a key which a later release adds is no change."""
    try:
        return _difference(observer.understood(saved), observer.understood(observer.settings()))
    except ValueError:
        return "changed"


def _difference(old: Any, new: Any) -> str:
    """The path to the first key that differs, and how it does."""
    if old == new:
        return ""
    if isinstance(old, dict) and isinstance(new, dict):
        key = next(k for k in old | new if k not in old or k not in new or old[k] != new[k])
        if key not in old or key not in new:
            return f"{key} was {'not ' * (key in new)}there"
        return f"{key}: {_difference(old[key], new[key])}"
    return f"was {old}, is {new}" if len(f"{old}{new}") < _SHORT else "changed"


def checksums(conditions: Iterable[dict[str, Any]]) -> list[int]:
    """Conditions in brief: enough to tell whether two runs have any in common."""
    return sorted({zlib.crc32(json.dumps(c, sort_keys=True).encode()) for c in conditions})


def identity(experiment: Experiment, folder: Path) -> dict[str, Any]:
    """What tells an experiment from another of its name. The table's path starts at the folder."""
    table = experiment.source and experiment.source.absolute()
    if table and table.drive == folder.resolve().drive:
        table = Path(os.path.relpath(table.parent.resolve(), folder.resolve()), table.name)
    return {
        "conditions": checksums(trial.condition for trial in experiment.trials),
        "table": table and table.name,
        "path": table and table.as_posix(),
    }


def other_run(saved: dict[str, Any], settings: dict[str, Any], folder: Path) -> str:
    """How a folder's last run is another than this, and not just one with more or less in it."""
    for name, old in saved.get("experiments", {}).items():
        if (new := settings["experiments"].get(name)) is None:
            return f"it holds the experiment '{name}'"
        if old["table"] and new["table"]:
            # A table that is no longer where it was has moved, or else the folder has.
            there = old["path"] and (folder / old["path"]).exists()
            if old["table"] != new["table"] or (
                there and not (folder / old["path"]).samefile(folder / new["path"])
            ):
                path = os.path.normpath(folder / old["path"]) if there else old["table"]
                return f"it holds another table, {path}"
            if there:
                continue
        if old["conditions"] and set(old["conditions"]).isdisjoint(new["conditions"]):
            return f"its '{name}' has none of these trials"
    if saved and saved["seed"] != settings["seed"]:
        return f"the seed: was {saved['seed']}, is {settings['seed']}"
    return ""
