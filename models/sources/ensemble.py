"""The table ``[sources]``: how many sources sound at once, and how they share the power."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy import special

from ..arrays import Array
from ..fields import OneOrMore, Positive, Positives, Section, number

MAX_SOURCES = 8


class Ensemble(Section):
    """The prior over the number of sources K. Each draws its own period, level, timbre and shape."""

    count_weights: Annotated[Positives, Field(max_length=MAX_SOURCES)] = (4.0, 1.0)
    level_db: Annotated[tuple[Annotated[float, number(-60, 60)], ...], *OneOrMore] = (-12.0, 0.0)
    evidence: Literal["spectral", "full"] | None = None
    # The rest are for tracks.
    hop_ms: Annotated[float, number(1, 1000)] = 32.0
    frame_ms: Annotated[float, number(20, 250)] = 128.0
    change_nats: Annotated[float, number(0, 100)] = 3.0
    repeats: Annotated[Positive, Field(le=1000)] = 2.0

    def log_counts(self, most: int, p_periodic: Any) -> Array:
        """log P(K) from none to `most`. Counts past the end of the weights share the last one's."""
        if isinstance(most, bool) or most not in range(1, MAX_SOURCES + 1):
            raise ValueError(
                f"max_pitches must be a whole number from 1 to {MAX_SOURCES}: {most!r}"
            )
        weights = np.take(self.count_weights, np.arange(int(most)), mode="clip")
        return special.xlogy(1, [1 - p_periodic, *(p_periodic * weights / weights.sum())])

    def shares(self, count: int) -> Array:
        """The equally likely shares of the periodic power that one of so many sources may have."""
        powers = 10 ** (np.array(self.level_db if count > 1 else [0.0]) / 10)
        return powers / powers.mean() / count
