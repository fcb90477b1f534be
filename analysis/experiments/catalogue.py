"""The built-in experiments, by name."""

from pathlib import Path

from ...models.messages import hint
from . import thesis
from .coding import coding
from .context import context
from .design import Experiment
from .five.experiment import five
from .limens import pure_tone_limens
from .periphery import periphery_sweep
from .thesis.causes import with_causes
from .tonality.experiment import tonality
from .two_pitches import two_pitches

TITLES = {"thesis": "Chapters 4 and 5 of Hehrmann (2011), run again"}
"""The names that stand for several experiments."""

_BESIDE_LISTENERS = {
    "five": five,
    "limens": pure_tone_limens,
    "context": context,
    "tonality": tonality,
}
_OTHERS = {"periphery": periphery_sweep, "two-pitches": two_pitches, "coding": coding}


def built_in(name: str, quick: bool = False, human: str | Path | None = None) -> list[Experiment]:
    """The experiments that come with the package, for `run_experiment`.

    Parameters
    ----------
    name
        ``"thesis"`` or one of its experiments, or another that ``bayespitch experiment --help`` names.
    quick
        Take fewer trials.
    human
        A folder of listeners' tables, for the experiments that have any.

    Returns
    -------
    list of Experiment
        One, or for ``"thesis"`` all fourteen.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> [experiment.name for experiment in analysis.built_in("thesis", quick=True)][:2]
    ['pure-tones', 'duration']
    """
    if name in _BESIDE_LISTENERS:
        return [_BESIDE_LISTENERS[name](quick, human)]
    if name not in (names := [*TITLES, *thesis.EXPERIMENTS, *_BESIDE_LISTENERS, *_OTHERS]):
        raise ValueError(f"'{name}' is neither a table nor an experiment{hint(name, names)}")
    if human is not None:
        own = ", ".join(f"'{one}'" for one in _BESIDE_LISTENERS)
        raise ValueError(f"listeners' tables are for {own}, not for '{name}'")
    if name in _OTHERS:
        return [_OTHERS[name](quick)]
    makers = [make for own, make in thesis.EXPERIMENTS.items() if name in (own, "thesis")]
    return [with_causes(make(quick)) for make in makers]
