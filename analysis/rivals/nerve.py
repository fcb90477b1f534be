"""The rivals' ears: gammatone filters, and then a rectifier or Meddis's hair cell."""

from functools import lru_cache
from typing import Annotated, Literal

import numpy as np

from ...models.arrays import Array, kernel
from ...models.ears.filters import Gammatone, LowPass, erb_hz, erb_spaced_hz
from ...models.fields import Count, Section, number
from .rival import RATE_HZ

NERVE_RATE_HZ = RATE_HZ // 2

_MEDDIS_UNIT_DB_SPL = 30.0
"""The level of a motion whose RMS is 1, in the units of the hair cell's constants."""

Level = Annotated[float, number(-20, 120)]


@lru_cache(maxsize=16)
def _gammatone(channels: int, bandwidth_factor: float) -> Gammatone:
    centre_hz = erb_spaced_hz(40, 16000, channels)
    bandwidth_hz = 1.019 * bandwidth_factor * erb_hz(centre_hz)
    return Gammatone(tuple(centre_hz), tuple(bandwidth_hz), (1.0,) * channels, RATE_HZ)


_low_pass = lru_cache(maxsize=16)(LowPass)


class _Cochlea(Section):
    """The thesis's filter bank (3.20), evenly spaced in ERBs from 40 Hz to 16 kHz."""

    channels: Annotated[Count, number(2, 512)] = 80
    bandwidth_factor: Annotated[float, number(0.1, 10)] = 1.0

    @property
    def gammatone(self) -> Gammatone:
        """The filters."""
        return _gammatone(self.channels, self.bandwidth_factor)

    @property
    def centre_hz(self) -> Array:
        """Each channel's characteristic frequency."""
        return np.array(self.gammatone.centre_hz)


def _halve(rates: Array, cutoff_hz: float) -> Array:
    return _low_pass(cutoff_hz, RATE_HZ).forward(rates)[:: RATE_HZ // NERVE_RATE_HZ]


class Nerve(_Cochlea):
    """The Bayesian model's ear (3.22), with an exact half-wave rectifier and no noise."""

    kind: Literal["half-wave"] = "half-wave"
    phase_locking_hz: Annotated[float, number(50, NERVE_RATE_HZ / 3)] = 3000.0

    def respond(self, waveform: Array) -> Array:
        """Firing rates as (time, channel), at `NERVE_RATE_HZ`."""
        return _halve(np.maximum(self.gammatone.forward(waveform), 0), self.phase_locking_hz)


class MeddisNerve(_Cochlea):
    """A hair cell that adapts and saturates, so that level matters. `level_db` is in dB SPL."""

    kind: Literal["meddis"] = "meddis"
    level_db: Level = 45.0

    def respond(self, waveform: Array) -> Array:
        """Spikes a second as (time, channel), at `NERVE_RATE_HZ`."""
        motion = self.gammatone.forward(
            waveform * 10 ** ((self.level_db - _MEDDIS_UNIT_DB_SPL) / 20)
        )
        return _halve(hair_cell(motion, RATE_HZ), NERVE_RATE_HZ / 3)


@kernel
def hair_cell(motion: Array, rate_hz: float) -> Array:
    """Meddis's (1990) hair cell, by Euler steps from rest: spikes a second for (time, channel).

    Transmitter passes from a free pool q to the cleft c, at the rate k = g·(s + A)/(s + A + B) if
    s + A > 0. From there it is lost, or taken into a store w and reprocessed:

        dq/dt = y·(1 - q) + x·w - k·q,    dc/dt = k·q - (l + r)·c,    dw/dt = r·c - x·w.

    The firing rate is h·c.
    """
    a, b, g, y, loss, r, x, h = 5.0, 300.0, 2000.0, 5.05, 2500.0, 6580.0, 66.31, 50000.0
    resting_k, step = g * a / (a + b), 1 / rate_hz
    cleft = np.full(motion.shape[1], y * resting_k / (loss * resting_k + y * (loss + r)))
    free, store = cleft * (loss + r) / resting_k, cleft * r / x
    out = np.empty(motion.shape)
    for t in range(len(motion)):
        for i in range(cleft.size):
            drive = max(motion[t, i] + a, 0.0)
            released = g * drive / (drive + b) * free[i]
            taken, reprocessed = r * cleft[i], x * store[i]
            free[i] += step * (y * max(1 - free[i], 0.0) + reprocessed - released)
            cleft[i] += step * (released - loss * cleft[i] - taken)
            store[i] += step * (taken - reprocessed)
            out[t, i] = h * cleft[i]
    return out
