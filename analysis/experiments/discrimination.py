"""From single estimates of pitch to discrimination: how often is the higher of two heard as higher?"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...models.arrays import Array

CRITERION = 0.5**0.5
"""The share right that a two-down, one-up staircase tracks: 70.7%."""


def resampling(groups: ArrayLike, resamples: int, rng: np.random.Generator) -> Array:
    """(1 + resamples, trial): how often each trial counts. Once each, then drawn within its group."""
    labels = np.asarray(groups)
    counts = np.ones((1 + resamples, labels.size))
    for label in np.unique(labels):
        size = np.count_nonzero(labels == label)
        counts[1:, labels == label] = rng.multinomial(size, np.full(size, 1 / size), resamples)
    return counts


class Pairs:
    """Every ordered pair of trials that share a reference.

    Few pairs differ by any one step, so each pair stands for steps near its own: the stimuli are moved
    to that step, and the estimates follow as far as they follow the stimuli in general. "Near" is an eighth
    of the stimuli's span, or their spacing if that is more. `heard_hz` may have a row of equally likely
    estimates for each trial.
    """

    def __init__(self, true_hz: ArrayLike, heard_hz: ArrayLike, references: ArrayLike) -> None:
        true, heard = (100 * np.log(np.asarray(hz, float)) for hz in (true_hz, heard_hz))
        heard = np.random.default_rng(0).permuted(heard.reshape(true.size, -1), axis=1)
        labels = np.asarray(references)
        self._first, self._second = np.nonzero(
            (labels[:, None] == labels) & (true[:, None] != true)
        )
        if not self._first.size:
            raise ValueError("discrimination needs two or more different stimuli")
        self._apart = true[self._second] - true[self._first]
        self._heard_apart = (heard[self._second] - heard[self._first]).T
        self._follows = float(np.clip(np.median(self._heard_apart / self._apart), 0, 2))
        self.widest_percent = float(self._apart.max())
        spacing = np.mean([np.diff(np.unique(true[labels == r])).mean() for r in set(labels)])
        self._near = max(float(spacing), self.widest_percent / 8)

    def share_right(self, steps_percent: Array, counts: Array, class_percent: float = 0.0) -> Array:
        """(resample, step), for estimates that are rounded to classes of this width. A tie is half."""
        parts = np.array_split(
            steps_percent, 1 + steps_percent.size * self._heard_apart.size // 2**22
        )
        weights = counts[:, self._first] * counts[:, self._second] + 1e-9
        return np.hstack([self._share(part, weights, class_percent) for part in parts])

    def _share(self, steps_percent: Array, weights: Array, class_percent: float) -> Array:
        moves = steps_percent - self._apart[:, None]
        nearness = np.exp(-0.5 * (moves / self._near) ** 2)
        gaps = self._heard_apart[..., None] + self._follows * moves
        right = np.clip(0.5 + gaps / (2 * class_percent + 1e-12), 0, 1).mean(axis=0)
        return weights @ (nearness * right) / (weights @ nearness)

    def fitted_limens(self, counts: Array, class_percent: float) -> Array:
        """The 70.7% point of Φ(step/σ), fitted by least squares to steps of up to 100/6 %."""
        steps = np.arange(0.025, min(self.widest_percent, 100 / 6), 0.05)
        limens = np.geomspace(0.01, 100, 1000)
        curves = special.ndtr(steps * special.ndtri(CRITERION) / limens[:, None])
        shares = self.share_right(steps, counts, class_percent)
        return limens[np.argmin(np.sum(curves**2, axis=1) - 2 * shares @ curves.T, axis=1)]

    def limens(self, counts: Array) -> Array:
        """The step at which 70.7% are right, whatever the curve's shape: infinite if none is enough."""
        steps = np.geomspace(1e-6, self.widest_percent, 600)
        short = np.count_nonzero(self.share_right(steps, counts) < CRITERION, axis=1)
        return np.append(steps, np.inf)[short]
