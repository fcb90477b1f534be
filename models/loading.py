"""Specs from presets and TOML files, with errors that name the file and the key."""

import tomllib
from functools import cache
from pathlib import Path

from .messages import hint, printable
from .spec import Spec

SpecLike = Spec | str | Path
"""A spec, a preset's name or a TOML file."""

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
DEFAULT_PRESET = "natural"
TRACKING_PRESET = "tracking"
SEVERAL_PRESET = "several"
HARMONY_PRESET = "harmony"
NETWORK_PRESET = "network"
CONTEXT_PRESET = "natural-context"


def load_spec(source: SpecLike = DEFAULT_PRESET) -> Spec:
    """Read a spec: the complete description of a model.

    Parameters
    ----------
    source
        A preset's name, such as ``"natural"`` or ``"coupled"``, or the path of a TOML file. A `Spec` is
        returned as it is.

    Raises
    ------
    ValueError
        If the file is missing or is not a valid spec.

    Examples
    --------
    >>> from bayespitch import models
    >>> spec = models.load_spec("coupled")
    >>> spec.ear.channels, spec.range_hz
    (80, (30.0, 5000.0))
    """
    if not isinstance(source, Spec):
        return _preset(source) if source in PRESETS else _load(source, Path(), ())
    source.check_complete()
    return source


@cache
def _preset(name: str) -> Spec:
    """Reading one takes longer than tracking a short clip."""
    return _load(name, Path(), ())


def spec_from_toml(text: str) -> Spec:
    """Read back what `Spec.to_toml` wrote."""
    return Spec().overlaid(tomllib.loads(text), "saved spec")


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
    spec = base.overlaid({"name": printable(path.stem)} | keys, str(path))
    try:
        spec.check_complete()
        spec.period_prior.quantile(0.5)  # which is refused if the range holds no mass
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return spec
