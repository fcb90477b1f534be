"""From a stretch of a long sound to the frames that the full solver is asked about.

The model expects every window to have power P. Scaled up to that alone, the end of a fade would be
as clearly pitched as the note. So each frame is heard with a white *masker*, set by the louder
frames around it and by the loudest part of the whole sound, and the two are scaled together.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...models.arrays import Array
from ...models.part import POWER
from ...models.spec import Spec
from .spectral import louder_nearby

_PERIODS = 2.8
"""A tapered frame resolves the harmonics of a period that fits this many times."""


def frame_taper(spec: Spec) -> Array:
    """A Hann window of unit energy and odd length, longer than the spec's if its periods need it."""
    duration_s = max(spec.track.frame_ms / 1000, _PERIODS / spec.period.min_hz)
    taper = np.hanning(2 * round(duration_s * spec.sound.sample_rate_hz / 2) + 3)[1:-1]
    return (taper / np.linalg.norm(taper)).astype(np.float32)


def effective_samples(taper: Array) -> float:
    """The length of the untapered window in which a sine stands as far above noise."""
    return float(taper.sum() ** 2)


def independent_hop(taper: Array) -> float:
    """The hop at which frames' periodograms would hold as much as all overlapping ones do (Welch)."""
    return float(np.sum(np.correlate(taper, taper, "full") ** 2))


@dataclass(frozen=True, eq=False)
class Frames:
    """Overlapping windows, as (frame, sample), with each one's gain and its masker's power."""

    samples: Array
    taper: Array
    gains: Array
    maskers: Array

    @classmethod
    def of(cls, sound: Array, hop: int, spec: Spec) -> Frames:
        """A frame around every `hop`th sample, of a sound whose loudest part has unit power."""
        taper, track = frame_taper(spec), spec.track
        padded = np.pad(sound, taper.size // 2)
        samples = sliding_window_view(padded, taper.size)[::hop]
        samples = samples - (samples @ taper / taper.sum())[:, None]
        levels = np.einsum("fs,fs,s->f", samples, samples, taper**2).astype(float)
        # Masking spreads both ways in time, and falls by a fixed number of dB a second.
        level_db = 10 * np.log10(np.clip(levels, 1e-20, 1))  # a click masks no more than a note
        fall_db = track.masking_db_per_s * hop / spec.sound.sample_rate_hz
        maskers = 10 ** ((np.maximum(*louder_nearby(level_db, fall_db)) + track.masking_db) / 10)
        maskers = np.maximum(maskers, 10 ** (track.quiet_db / 10))
        scale = POWER / (levels + maskers)
        return cls(samples, taper, np.sqrt(scale), scale * maskers)

    def waveform(self, frame: int, rng: np.random.Generator) -> Array:
        """A frame's untapered middle, of the effective length, with a draw of its masker."""
        length = round(effective_samples(self.taper))
        middle = self.samples[frame, (self.taper.size - length) // 2 :][:length]
        return rng.normal(self.gains[frame] * middle, np.sqrt(self.maskers[frame]))
