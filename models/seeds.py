"""Randomness, in the three forms that every public function takes."""

import numpy as np

Seed = int | np.random.Generator | None
"""An integer repeats a result, a `Generator` is drawn from, and None is fresh each time."""


def seed_number(seed: Seed) -> int:
    """The integer that stands for a seed, which a result can record so that it can be repeated."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**32))
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"a seed must be a whole number from 0, a Generator or None, not {seed!r}")
    return int(seed)
