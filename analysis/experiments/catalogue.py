"""The built-in experiments, by name."""

from ...models.fields import hint
from . import thesis
from .design import Experiment

TITLES = {"thesis": "Chapters 4 and 5 of Hehrmann (2011), run again"}
"""The names that stand for several experiments."""


def built_in(name: str, quick: bool = False) -> list[Experiment]:
    """``"thesis"`` for all of its experiments, or one of their names. `quick` takes fewer trials."""
    if name == "thesis":
        return [make(quick) for make in thesis.EXPERIMENTS.values()]
    if name in thesis.EXPERIMENTS:
        return [thesis.EXPERIMENTS[name](quick)]
    names = [*TITLES, *thesis.EXPERIMENTS]
    raise ValueError(f"'{name}' is neither a table nor an experiment{hint(name, names)}")
