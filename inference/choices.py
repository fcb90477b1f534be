"""What a caller may choose beside the spec: which evidence, and what range of pitches."""

import math
from functools import lru_cache
from typing import Literal, get_args

from ..models.backgrounds.white import White
from ..models.beliefs import CENT
from ..models.loading import SpecLike, load_spec
from ..models.spec import Spec, with_range

Evidence = Literal["spectral", "full"]

HEARD_HZ = (30.0, 5000.0)
"""A spectral evidence tries these pitches whatever the range, lest their partials pass for others."""
PERIODS_NEEDED = 2
EDGE = 25 * CENT
"""A pitch of a track or a set that is this near the range counts as on its edge."""


def chosen_evidence(spec: Spec, evidence: Evidence | None, takes_an_ear: bool = False) -> Evidence:
    """The one asked for, or else the spectral one wherever it honours the spec."""
    extra = "an ear" if spec.ear.is_noisy and not takes_an_ear else spec.source.unlike_a_comb
    extra = extra or (None if isinstance(spec.background, White) else "a background of your own")
    if evidence not in (None, *get_args(Evidence)):
        raise ValueError(f"evidence must be one of {get_args(Evidence)}, not {evidence!r}")
    if evidence == "spectral" and extra:
        raise ValueError(f"the spectral evidence cannot have {extra}, as spec '{spec.name}' does")
    return evidence or ("full" if extra else "spectral")


def widened(spec: SpecLike, fmin_hz: float | None, fmax_hz: float | None) -> Spec:
    """A spec with its range replaced, and with its sample rate raised if `fmax_hz` needs that."""
    return _widened(
        load_spec(spec), *(hz if hz is None else float(hz) for hz in (fmin_hz, fmax_hz))
    )


@lru_cache(maxsize=8)
def _widened(spec: Spec, fmin_hz: float | None, fmax_hz: float | None) -> Spec:
    if fmax_hz is not None and 0.45 * spec.sound.sample_rate_hz < fmax_hz < math.inf:
        spec = spec.edit(sound={"sample_rate_hz": min(4000 * math.ceil(fmax_hz / 1800), 48000)})
    return with_range(spec, fmin_hz, fmax_hz)


def fit_range(
    spec: Spec, samples: int, fmin_hz: float | None, fmax_hz: float | None
) -> tuple[Spec, list[str]]:
    """The spec with that range, and a note if the sound is too short for the spec's own lowest pitch."""
    spec = with_range(spec, fmin_hz, fmax_hz)
    duration_s = samples / spec.sound.sample_rate_hz
    low_hz, high_hz = spec.range_hz
    if (samples + 1) / spec.sound.sample_rate_hz >= PERIODS_NEEDED / low_hz:
        return spec, []
    fits_hz = PERIODS_NEEDED / duration_s
    if fmin_hz is not None or fits_hz >= high_hz:
        needed_hz = high_hz if fmin_hz is None else fmin_hz
        raise ValueError(
            f"the window of {1000 * duration_s:.3g} ms is too short for "
            f"{'the highest pitch searched' if fmin_hz is None else 'fmin'}, {needed_hz:g} Hz: "
            f"{PERIODS_NEEDED} periods take {1000 * PERIODS_NEEDED / needed_hz:.3g} ms"
        )
    note = f"the sound is short, so the search began at {fits_hz:.0f} Hz, whose period fits twice"
    return with_range(spec, fits_hz, None), [note]
