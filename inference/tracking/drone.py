"""A drone: partials that never change, such as mains hum, in the pauses and under the voice alike.

One frame cannot tell a drone from a held note. So a track is tried with the drone as part of the
background, and that stands only if another, louder pitch remains.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ...models.arrays import Array
from .periodograms import smoothed

_HOP_S = 0.128
"""Half a window, which then resolves 4 Hz: a voice seldom stays on one bin for long."""
_LOWEST_HZ, _HIGHEST_HZ = 20.0, 2000.0
"""Mains hum has little outside these."""
_AROUND, _PROMINENCE = 20, 8.0
"""A line is this many times the median of so many bins to each side, which noise never is."""
_STEADINESS = 4.0
"""The most by which their power may differ between two low quantiles. A note that stops has far more."""
_HEADROOM = 2.5
"""Where a bin has this many times a line's power, something else lies on the line."""
_DOUBT, _DOUBT_BINS = 0.1, 49
"""The error in a drone is a noise with this share of each line's power, spread over about 100 Hz."""
_IN_TIME = 0.2
"""In radians."""
_BESIDE = np.array([-7, -6, -5, 5, 6, 7])
"""Bins that lie between one line of mains hum and the next."""
_FEWEST_WINDOWS = 4
_SAME = 0.06
"""A semitone, which covers vibrato."""


class Drone(NamedTuple):
    """Steady lines: their sound with its error, their power, and the chief one, which is strong and low."""

    sound: Array
    power: float
    chief_hz: float

    def is_apart(self, f0_hz: Array) -> Array:
        """Which frames have a pitch that is not its own: one that lacks its chief partial.

        A voice passes through such pitches, even over a drone whose partials it sometimes shares.
        """
        ranks = self.chief_hz / np.maximum(f0_hz, 1)
        return (f0_hz > 0) & (np.abs(ranks - np.rint(ranks)) > _SAME * ranks)


def drone_in(sound: Array, rate_hz: int) -> Drone | None:
    """The lines that are steady from end to end, if there are any."""
    hop = fft.next_fast_len(round(_HOP_S * rate_hz), real=True)
    if sound.size // hop <= _FEWEST_WINDOWS:
        return None
    taper = np.sin(np.pi * np.arange(2 * hop, dtype=np.float32) / (2 * hop)) ** 2
    padded = np.pad(sound, (hop, 2 * hop - sound.size % hop))
    spectra = fft.rfft(sliding_window_view(padded, 2 * hop)[::hop] * taper)
    spectra = spectra[:, : round(2 * hop * _HIGHEST_HZ / rate_hz)]
    powers = np.abs(spectra) ** 2 / (taper @ taper)
    ordered = np.sort(powers[1:-2], axis=0)
    usual, least = ordered[np.maximum(len(ordered) // np.array([8, 32]), [2, 1])]
    around = sliding_window_view(np.pad(usual, _AROUND, mode="reflect"), 2 * _AROUND + 1)
    lines = usual > _PROMINENCE * np.sort(around)[:, _AROUND]
    lines[: round(2 * hop * _LOWEST_HZ / rate_hz)] = False
    if not usual[lines].sum() < _STEADINESS * least[lines].sum():
        return None
    chief = np.argmax(usual * lines / (1 + np.arange(usual.size)) ** 2)
    if not _keeps_time(spectra[1:-2, chief]):
        return None
    bins = np.flatnonzero(np.convolve(lines, np.ones(5), "same"))
    # A window is trusted as far as the bins beside a line are quiet, and the line is no more than usual.
    ceiling = _HEADROOM * around[bins, _AROUND - 3 : _AROUND + 4].max(axis=1).astype(float)
    beside = powers[:, np.clip(np.add.outer(bins, _BESIDE), 0, usual.size - 1)].mean(axis=2)
    trust = 1 / (beside / ceiling + np.maximum(powers[:, bins] / ceiling - 1, 0) + 1e-4) ** 2
    trust[[0, -2, -1]] = 0  # these overhang the sound's ends
    density = _DOUBT * (taper @ taper) * smoothed(usual * lines, _DOUBT_BINS)
    noise = np.random.default_rng(0).standard_normal((*spectra.shape, 2), np.float32)
    steady = noise.view(np.complex64)[..., 0] * np.sqrt(density / 2)
    steady[:, bins] += _carried_on(spectra[:, bins], trust)
    halves = fft.irfft(steady, 2 * hop).reshape(-1, 2, hop)
    own = (halves[:-1, 1] + halves[1:, 0]).ravel()[: sound.size]
    return Drone(own, float(usual[lines].sum() / hop), float(chief * rate_hz / (2 * hop)))


def _keeps_time(line: Array) -> bool:
    """Whether a third of the steps in a line's phase are alike, as a machine's are."""
    turns = line[1:] * line[:-1].conj()
    steps, count = (
        np.sort(np.angle(turns * np.exp(-1j * np.angle(turns)).sum())),
        max(turns.size // 3, 2),
    )
    return bool(np.min(steps[count:] - steps[:-count]) < _IN_TIME)


def _carried_on(spectra: Array, trust: Array) -> Array:
    """(window, bin): each line as the nearest windows that can be trusted show it, in step."""
    seen, steps = spectra * trust, np.arange(len(spectra))
    turns = np.exp(1j * np.outer(steps, np.angle(np.sum(seen[1:] * seen[:-1].conj(), axis=0))))
    nearness = 1 / (1 + np.subtract.outer(steps, steps) ** 2.0) ** 2
    return turns * (nearness @ (seen / turns)) / (nearness @ trust + 1e-30)
