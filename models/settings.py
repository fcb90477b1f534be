"""The tables of a spec that are not parts of the model of one window."""

from typing import Annotated, Literal

from .fields import Positive, Section, number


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
    whitening_db: Annotated[float, number(-40, 200)] = -10.0


class Task(Section):
    """How the listener turns the posterior into an answer in experiments, and what it is held to."""

    read_out: Literal["peak", "draw"] = "peak"
    decision_sd_cents: Annotated[float, number(0, 1200)] = 0.0
    judged_by: Literal["thesis", "listeners"] = "thesis"
