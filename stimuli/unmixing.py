"""Sources from several microphones, by independent component analysis."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .files import Recording, check_finite
from .sampling import Array

_MOST_SAMPLES = 2**18
"""A longer sound is thinned for the fit, which needs no order in time."""
_FAINTEST = 1e-8
"""A direction with less than this share of the power is the channels' rounding, and no source."""
_STARTS = 4
"""FastICA can stop at a saddle, so the least Gaussian of so many solutions is kept."""


def _thinned(blocks: Iterable[Array], rate_hz: float) -> Array:
    """A random share of the samples, since an even step could fall in with a period."""
    kept, share, first, rng = [], 1.0, 0, np.random.default_rng(0)
    for block in blocks:
        check_finite(block, first, rate_hz)
        kept.append(block[rng.random(len(block)) < share])
        first += len(block)
        if sum(map(len, kept)) > _MOST_SAMPLES:
            kept, share = [one[rng.random(len(one)) < 0.5] for one in kept], share / 2
    return np.vstack(kept)


def _unmixing(samples: Array) -> Array:
    """(channel, source). Each source is as its nearest microphone has it, and the loudest is first."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    samples = samples / (np.abs(samples).max() or 1)
    powers = np.linalg.svdvals(samples - samples.mean(axis=0)) ** 2
    if (count := int(np.sum(powers > _FAINTEST * powers[0]))) < 2:
        has = "has only one" if samples.shape[1] == 1 else "has channels that are all alike"
        raise ValueError(f"unmixing needs two or more channels that differ, and the sound {has}")
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    gaussian = np.average(np.logaddexp(nodes, -nodes), weights=weights)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [FastICA(count, tol=1e-6, random_state=seed).fit(samples) for seed in range(_STARTS)]

    def contrast(fit: FastICA) -> float:
        sources = fit.transform(samples)
        return np.sum((np.mean(np.logaddexp(sources, -sources), axis=0) - gaussian) ** 2)

    best = max(fits, key=contrast)
    gains = np.take_along_axis(best.mixing_, np.abs(best.mixing_).argmax(axis=0)[None], 0)[0]
    return (best.components_.T * gains)[:, np.argsort(-np.abs(gains))]


def unmix(sound: ArrayLike) -> Array:
    """Separate the sources that a recording's channels mix, by independent component analysis.

    Parameters
    ----------
    sound
        As (samples, channels). The channels must be sums of the sources with no delays or echoes, and
        at least as many as they.

    Returns
    -------
    numpy.ndarray
        As (samples, sources), with the loudest source first.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> tone, clicks = stimuli.pure_tone(310, 0.5), stimuli.click_train(1, 0.5)
    >>> sources = stimuli.unmix(np.column_stack([3 * tone + clicks, 2 * tone - clicks]))
    >>> abs(np.corrcoef(sources[:, 0], tone)[0, 1]).round(2)
    np.float64(1.0)
    """
    samples = np.asarray(sound, float)
    if samples.ndim != 2 or not 0 < samples.shape[1] < len(samples):
        raise ValueError(f"unmixing needs a sound as (samples, channels), not {samples.shape}")
    if not np.isfinite(samples).all():
        raise ValueError("the sound holds NaN or infinite samples")
    return samples @ _unmixing(_thinned(np.array_split(samples, 1 + len(samples) // 2**16), 1))


class Unmixed(Recording):
    """A sound file whose channels are its sources, as `unmix` gives them."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._matrix = _unmixing(_thinned(super().__call__(), self.rate_hz))
        self.sources = self._matrix.shape[1]

    def excerpt(self, first: int, length: int) -> tuple[Array, int]:
        samples, reached = super().excerpt(first, length)
        return samples @ self._matrix, reached

    def __call__(self) -> Iterator[Array]:
        return (block @ self._matrix for block in super().__call__())
