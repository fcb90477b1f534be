"""The built-in experiments, by name."""

from pathlib import Path

from ...models.messages import hint
from . import thesis
from .design import Experiment
from .five.experiment import five
from .limens import pure_tone_limens
from .periphery import periphery_sweep
from .thesis.causes import with_causes

TITLES = {"thesis": "Chapters 4 and 5 of Hehrmann (2011), run again"}
"""The names that stand for several experiments."""

_BESIDE_LISTENERS = {"five": five, "limens": pure_tone_limens}


def built_in(name: str, quick: bool = False, human: str | Path | None = None) -> list[Experiment]:
    """``"thesis"`` or one of its experiments, ``"five"``, ``"limens"`` or ``"periphery"``.

    `quick` takes fewer trials. `human` is a folder of listeners' tables, for five and limens.
    """
    if name in _BESIDE_LISTENERS:
        return [_BESIDE_LISTENERS[name](quick, human)]
    if name not in (names := [*TITLES, *thesis.EXPERIMENTS, *_BESIDE_LISTENERS, "periphery"]):
        raise ValueError(f"'{name}' is neither a table nor an experiment{hint(name, names)}")
    if human is not None:
        raise ValueError(f"listeners' tables are for 'five' and 'limens', not for '{name}'")
    if name == "periphery":
        return [periphery_sweep(quick)]
    makers = [make for own, make in thesis.EXPERIMENTS.items() if name in (own, "thesis")]
    return [with_causes(make(quick)) for make in makers]
