"""`estimate_sequence`: sounds in turn, each heard with the prior that the earlier ones have set."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..models.loading import CONTEXT_PRESET, SpecLike, load_spec
from ..models.seeds import Seed
from .pitch import estimate_pitch
from .result import PitchResult
from .threads import Progress, quietly


def estimate_sequence(
    sounds: Iterable[ArrayLike],
    rate_hz: float,
    spec: SpecLike = CONTEXT_PRESET,
    seed: Seed = 0,
    *,
    pauses_s: ArrayLike = 0.0,
    progress: Progress = quietly,
) -> list[PitchResult]:
    """`estimate_pitch` of each sound. The posteriors of earlier ones set its prior, if the spec's may move.

    Parameters
    ----------
    pauses_s
        The silence before each sound, or one for all, beyond the prior's own `step_s`.

    Returns
    -------
    list of PitchResult
        The `spec` of each has the prior that it was heard with. Its `p_rise` is the probability that
        the pitch rose from the sound before, by their joint posterior.
    """
    spec, sounds, rng = load_spec(spec), list(sounds), np.random.default_rng(seed)
    pauses = np.asarray(pauses_s, float)
    if pauses.shape not in ((), (len(sounds),)) or not np.all(pauses >= 0):
        raise ValueError("pauses_s must be one number of seconds, or one for each sound")
    memory, last = spec.period.memory(), None
    results: list[PitchResult] = []
    for sound, pause_s in zip(sounds, np.resize(pauses, len(sounds)), strict=True):
        progress("hearing", len(results), len(sounds))
        memory = memory.later(pause_s)
        result = estimate_pitch(sound, rate_hz, spec.edit(period=memory.as_settings()), rng)
        if not result.cells.low.size:  # silence
            results.append(result)
            last = None
            continue
        heard = result.cells.belief()
        alone = heard.times(heard.chances / memory.weighed(heard).chances)
        if last is not None:
            steps, chances = last[0].steps(last[1], alone, pause_s)
            result = replace(result, p_rise=float(np.sum(chances * np.heaviside(steps, 0.5))))
        results.append(result)
        last, memory = (memory, alone), memory.after(alone, result.p_periodic)
    return results
