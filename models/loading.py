"""Specs from presets and TOML files, with errors that name the file and the key."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .fields import LARGEST, Section, hint, printable
from .spec import Spec

SpecLike = Spec | str | Path
"""A spec, a preset's name or a TOML file."""

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
DEFAULT_PRESET = "natural"
TRACKING_PRESET = "tracking"

_DEPENDENTS = {
    "snr_db": ["snr_weights"],
    "prior": ["median_hz", "sd_octaves", "weights", "table_hz", "table_density"],
    "decay_periods": ["decay_ms", "decay_weights"],
    "decay_ms": ["decay_weights"],
    "onsets": ["onset_weights"],
    "centroid_scale": ["centroid_weights"],
    "odd_db": ["odd_weights"],
}
"""Keys that are not inherited once the key that they qualify is set anew."""


def load_spec(source: SpecLike = DEFAULT_PRESET) -> Spec:
    """Read a spec.

    Parameters
    ----------
    source
        A preset's name (any key of `PRESETS`, such as ``natural`` or ``coupled``) or a TOML file.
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
            f"{blame}'{source}' is neither a file nor a preset{hint(str(source), PRESETS)}"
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
    spec = overlay(base, {"name": printable(path.stem)} | keys, origin=str(path))
    try:
        for name in spec.python_pieces:
            spec.piece(name)
        if spec.period.prior == "table":
            from .period import period_prior

            period_prior(spec).quantile(0.5)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return spec


def overlay(base: Spec, changes: Mapping[str, Any], origin: str) -> Spec:
    """Lay `changes`, nested as in a spec file, over `base` and validate the whole."""
    keys: dict[str, Any] = dict(base)
    for name, change in changes.items():
        if isinstance(keys.get(name), Section) and isinstance(change, Mapping):
            stale = {key for changed in change for key in _DEPENDENTS.get(changed, ())}
            inherited = {key: value for key, value in keys[name] if key not in stale}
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
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "literal_error" and isinstance(error["input"], str):
        valid = re.findall("'(.+?)'", error["ctx"]["expected"])
        return f"{key} = {error['input']!r} is not a choice{hint(error['input'], valid)}"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    rule = error["msg"].removeprefix("Input ").replace(f"1{'0' * 100}", f"{LARGEST:g}")
    return f"{key} = {error['input']!r}: {rule}"


def _nearest_key(names: list[str]) -> str:
    """Suggest a key, preferring an exact name in another table to a likeness in this one."""
    tables = {name: list(dict(value)) for name, value in Spec() if isinstance(value, Section)}
    for table, keys in tables.items():
        if names[-1] in keys:
            return f"; did you mean '{table}.{names[-1]}'?"
    return hint(names[-1], tables.get(names[0], ["extends", "name", *tables]))
