"""What a tonal prior gains on melodies in noise. Each note is heard alone, and then weighed by it."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from ....inference.tracking.melody import midi_number
from ....models.arrays import Array
from ....models.beliefs import Belief
from ....models.keys import KEYS, SCALES
from ....models.symbolic.pieces import evaluate
from ....models.tonal import Expectation, Key, Tonal

PRIORS = ("none", "semitones", "key", "musact")


def _note(belief: Belief) -> int:
    return int(
        np.bincount(
            np.rint(midi_number(np.exp(belief.log_f0))).astype(int), belief.chances
        ).argmax()
    )


def _under(prior: Tonal, belief: Belief) -> Belief:
    return belief.times(evaluate(prior.preference, belief.log_f0))


def notes_right(
    melodies: Iterable[tuple[int, Array]], hear: Callable[[int], Belief]
) -> pd.DataFrame:
    """A row for each note of each (key, midi numbers), with whether each of `PRIORS` names it.

    "semitones" knows only the tuning, and "key" is told the key. "musact" has only the sounds so far.
    """
    fresh, keys, rows = Expectation(), [Key(key=name) for name in KEYS], []
    for number, (key, notes) in enumerate(melodies):
        memory = fresh.memory()
        for midi in notes:
            alone = hear(midi)
            tuned = _under(fresh, alone)
            beliefs = alone, tuned, _under(keys[key], alone), memory.weighed(tuned)
            right = {name: _note(one) == midi for name, one in zip(PRIORS, beliefs, strict=True)}
            rows.append(
                {"melody": number, "in_key": (midi - key) % 12 in SCALES[key // 12]} | right
            )
            memory = memory.after(tuned)
    return pd.DataFrame(rows)
