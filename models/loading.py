"""Specs from presets and TOML files, with errors that name the file and the key."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .spec import Section, Spec

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
DEFAULT_PRESET = "natural"


def load_spec(source: str | Path | Spec = DEFAULT_PRESET) -> Spec:
    """Read a spec.

    Parameters
    ----------
    source
        A preset's name (``natural``, ``coupled``, ``uncoupled``) or the path of a TOML file.
        A `Spec` is returned as it is.

    Raises
    ------
    ValueError
        If the file is missing or is not a valid spec.
    """
    return source if isinstance(source, Spec) else _load(source, Path(), ())


def spec_from_toml(text: str) -> Spec:
    """Read back what `Spec.to_toml` wrote."""
    return overlay(Spec(), tomllib.loads(text), origin="saved spec")


def _load(source: str | Path, folder: Path, children: tuple[Path, ...]) -> Spec:
    path = PRESETS.get(source) if isinstance(source, str) else None
    path = path or folder / Path(source).expanduser()
    blame = f"{children[-1]}: extends: " if children else ""
    if not path.is_file():
        raise ValueError(
            f"{blame}'{source}' is neither a file nor a preset{_hint(str(source), PRESETS)}"
        )
    if path.resolve() in [child.resolve() for child in children]:
        raise ValueError(f"{blame}'{source}' leads back to itself")
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path}: not valid TOML: {error}") from None
    parent = keys.pop("extends", None)
    if not isinstance(parent, str | None):
        raise ValueError(f"{path}: extends: should be a preset's name or a path, in quotes")
    base = Spec() if parent is None else _load(parent, path.parent, (*children, path))
    return overlay(base, {"name": path.stem} | keys, origin=str(path))


def overlay(base: Spec, changes: Mapping[str, Any], origin: str) -> Spec:
    """Lay `changes`, nested as in a spec file, over `base` and validate the whole."""
    keys: dict[str, Any] = dict(base)
    for name, change in changes.items():
        if isinstance(keys.get(name), Section) and isinstance(change, Mapping):
            inherited = dict(keys[name])
            if "decay_periods" in change:
                inherited.pop("decay_ms", None)
            keys[name] = inherited | dict(change)
        else:
            keys[name] = change
    try:
        return Spec.model_validate(keys)
    except ValidationError as error:
        raise ValueError(f"{origin}: {_explain(error.errors()[0])}") from None


def _explain(error: Mapping[str, Any]) -> str:
    names = [part for part in error["loc"] if isinstance(part, str) and part.isidentifier()]
    key = ".".join(names)
    if error["type"] == "extra_forbidden":
        return f"unknown key '{key}'{_nearest_key(names)}"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    return f"{key} = {error['input']!r}: {error['msg'].removeprefix('Input ')}"


def _nearest_key(names: list[str]) -> str:
    """Suggest a key, preferring an exact name in another table to a likeness in this one."""
    tables = {name: list(dict(value)) for name, value in Spec() if isinstance(value, Section)}
    for table, keys in tables.items():
        if names[-1] in keys:
            return f"; did you mean '{table}.{names[-1]}'?"
    return _hint(names[-1], tables.get(names[0], ["extends", *Spec.model_fields]))


def _hint(word: str, valid: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(valid), n=1, cutoff=0.5)
    return f"; did you mean '{nearest[0]}'?" if nearest else f"; choose from {', '.join(valid)}"
