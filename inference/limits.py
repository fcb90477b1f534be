"""Limits on the work that is asked for, which can be checked before anything heavy is imported."""

MAX_GRADIENTS = 20_000_000
"""A sampler's budget. It keeps a record of every move, and this many take most of a day."""

MAX_REPEATS = 1000
"""Hearings of one sound in a comparison, by when the spread is known to 2%."""

MAX_SAMPLED = 6400
"""The longest window for the samplers, whose metric is a dense matrix."""


def check_sampled(samples: int) -> None:
    """Refuse a window that is too long for the samplers."""
    if samples > MAX_SAMPLED:
        raise ValueError(
            f"a window of {samples} samples is past the samplers' limit of {MAX_SAMPLED}"
        )


def check_budget(gradients: int | None) -> None:
    """Refuse a number of gradients that cannot be spent."""
    if gradients is not None and not 1 <= gradients <= MAX_GRADIENTS:
        raise ValueError(f"gradients must be from 1 to {MAX_GRADIENTS:,}, not {gradients:,}")
