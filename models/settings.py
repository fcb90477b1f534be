"""The tables of a spec that are not parts of the model of one window."""

from typing import Annotated, Literal

from pydantic import Field

from .fields import AS_TUPLE, Positive, Section, number

_Nats = Annotated[float, number(-100, 100)]
_Decibels = Annotated[float, number(-100, 100)]
_TWO, _FOUR, _SIX = ((AS_TUPLE, Field(min_length=n, max_length=n)) for n in (2, 4, 6))
_Factors = Annotated[tuple[Annotated[float, number(1e-3, 1000)], ...], *_TWO]


class Track(Section):
    """How a long sound is cut into frames, and the prior that links them (section 6.2)."""

    hop_ms: Annotated[float, number(1, 1000)] = 10.0
    frame_ms: Annotated[float, number(5, 1000)] = 48.0
    cell_cents: Annotated[float, number(1, 50)] = 20.0
    glide_cents_per_s: Annotated[float, number(1, 1e6)] = 3500.0
    leaps_per_s: Annotated[float, number(1e-3, 1000)] = 1.0
    leap_cents: Annotated[float, number(100, 1e6)] = 400.0
    voiced_s: Annotated[float, number(1e-3, 1000)] = 0.12
    masking_db: Annotated[float, number(-200, 20)] = -10.0
    masking_db_per_s: Positive = 5.0
    quiet_db: Annotated[float, number(-200, 20)] = -25.0
    hum_db: Annotated[float, number(-200, 0)] = -12.0
    whitening_db: Annotated[float, number(-200, 200)] = -10.0
    # The rest are the spectral evidence's, and are fitted. A pair is for a moving pitch and a held one.
    level_ms: Annotated[float, number(1, 1000)] = 20.0
    margin_db: Annotated[tuple[_Decibels, ...], *_TWO] = (9.28, 1.52)
    unsteady_db: _Decibels = 8.43
    floor_db: Annotated[tuple[_Decibels, ...], *_FOUR] = (-39.2, -17.0, -30.9, -30.6)
    weights: _Factors = (1.38, 0.384)
    periods: _Factors = (3.99, 8.45)
    gain_per_octave: Annotated[tuple[Annotated[float, number(0.25, 4)], ...], *_TWO] = (1.27, 0.827)
    level_exponent: Annotated[tuple[Annotated[float, number(1e-3, 2)], ...], *_TWO] = (0.12, 0.25)
    high_hz: Positive = 520.0
    high_weight: _Factors = (0.236, 0.168)
    comb_nats: Annotated[tuple[_Nats, ...], *_TWO] = (0.289, 0.179)
    held_share: Annotated[float, number(0, 10)] = 0.8
    centre_db: _Decibels = -7.35
    doubled_weight: Annotated[float, number(0, 1000)] = 0.45
    doubled_nats: _Nats = 2.64
    voicing_nats: Annotated[tuple[_Nats, ...], *_TWO] = (-0.519, -4.67)
    octave_nats: _Nats = -0.263
    band_nats: Annotated[tuple[_Nats, ...], *_SIX] = (0.133, 1.21, -1.62, 0.121, 0.179, -1.2)
    low_nats: _Nats = 0.166
    masking_nats: _Nats = 2.25
    tail_nats: _Nats = 1.82
    register_cents: Annotated[float, number(10, 1e4)] = 250.0
    register_weight: Annotated[float, number(0, 10)] = 0.673
    repeats: Annotated[float, number(0.01, 1000)] = 3.0


class Task(Section):
    """How the listener turns the posterior into an answer in experiments, and what it is held to."""

    read_out: Literal["peak", "draw"] = "peak"
    decision_sd_cents: Annotated[float, number(0, 1200)] = 0.0
    judged_by: Literal["thesis", "listeners"] = "thesis"
