"""The five experiments' trials: a sample of the 100,000 and more stimuli that the networks heard."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ....models.arrays import Array
from ..tasks import Match
from ..trial import Trial
from . import listeners, sounds

_CLASSES_HZ = (80.0, 1000.0)
"""The networks can answer only within this range."""
_REFERENCES_HZ = np.geomspace(100, 300, 10)


def _trials(
    condition: dict[str, Any],
    sound: Callable[[float, np.random.Generator], Array],
    range_hz: tuple[float, float],
    count: int,
    centre_hz: float | None = None,
    octaves: float = 0.5,
) -> Iterator[Trial]:
    """Frequencies spread evenly over a range, each read out around `centre_hz` or else around itself."""
    for repeat, hz in enumerate(np.geomspace(*range_hz, 2 * count + 1)[1::2].tolist()):
        window = np.clip((centre_hz or hz) * 2.0 ** np.array([-octaves, octaves]), *_CLASSES_HZ)
        yield Trial(
            condition | {"true_hz": hz},
            repeat,
            partial(sound, hz),
            sounds.RATE_HZ,
            Match(*window.tolist()),
            full_scale_db_spl=sounds.FULL_SCALE_DB_SPL,
        )


def _around(hz: float, percent: float) -> tuple[float, float]:
    return hz * (1 - percent / 100), hz * (1 + percent / 100)


def five_trials(quick: bool) -> Iterator[Trial]:
    """Every trial. Conditions that are left out are interpolated when the curves are made."""
    ranks = (1, 6, 9, 12, 16, 22, 30) if quick else (1, 3, 5, 7, 9, 11, 13, 16, 20, 25, 30)
    references = _REFERENCES_HZ[[2, 7] if quick else [1, 3, 6, 8]].round(4).tolist()
    for phase, rank, hz in product(listeners.PHASES, ranks, references):
        condition = {"part": "lowest harmonic", "phase": phase, "rank": rank, "nominal_hz": hz}
        sound = partial(sounds.lowest_harmonic, rank, phase, hz)
        yield from _trials(condition, sound, _around(hz, 6), 4 if quick else 8, hz)
    for region, hz in product(listeners.REGIONS, listeners.ALTERNATING_HZ):
        condition = {"part": "alternating phase", "region": region, "nominal_hz": hz}
        sound = partial(sounds.alternating_phase, region)
        yield from _trials(condition, sound, _around(hz, 10), 8 if quick else 40, octaves=1.5)
    for centre, shift in product(
        listeners.CENTRES, listeners.SHIFTS[:: 2 if quick else 1].tolist()
    ):
        condition = {"part": "shifted", "rank": centre, "percent": shift}
        sound = partial(sounds.shifted, centre, shift)
        yield from _trials(condition, sound, (80, 480), 3 if quick else 9)
    steps = (1, 3, 8) if quick else listeners.MISTUNINGS[1:]
    mistunings = [(1, 0), *product(listeners.MISTUNED_RANKS, steps)]
    for hz, (rank, percent) in product(listeners.MISTUNED_HZ, mistunings):
        condition = {"part": "mistuned", "nominal_hz": hz, "rank": rank, "percent": percent}
        sound = partial(sounds.mistuned, rank, percent)
        yield from _trials(condition, sound, _around(hz, 4), 2 if quick else 3)
    for carrier_hz, hz in product(listeners.CARRIERS_HZ, listeners.TONES_HZ.round(4).tolist()):
        condition = {"part": "transposed", "carrier_hz": carrier_hz, "nominal_hz": hz}
        low_hz, high_hz = np.clip(_around(hz, 100 / 6), 80, 320)
        sound = partial(sounds.transposed, carrier_hz)
        yield from _trials(condition, sound, (low_hz, high_hz), 4 if quick else 16, hz)
