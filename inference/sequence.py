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
    """Infer the pitch of each of some sounds in turn, with a prior that the earlier ones set.

    Parameters
    ----------
    sounds
        Each sound's samples, in the order in which they are heard.
    rate_hz
        The sample rate, in Hz.
    spec
        A spec whose period prior has a memory, such as ``"context"`` or ``"natural-context"``. With any
        other, each sound is heard alone.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    pauses_s
        The silence before each sound in seconds, or one for all, beyond the prior's own `step_s`.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    list of PitchResult
        The `spec` of each has the prior that it was heard with. Its `p_rise` is the probability that
        the pitch rose from the sound before, by their joint posterior.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> tones = [stimuli.harmonic_complex(f0_hz, range(1, 6), 0.03) for f0_hz in (200, 225)]
    >>> inference.estimate_sequence(tones, 32000)[1].p_rise > 0.9
    True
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
