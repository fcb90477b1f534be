"""Constant-Q profiles (Purwins, Blankertz & Obermayer): a log-frequency spectrum, folded into an octave."""

import warnings

import numpy as np
import soxr
from numpy.typing import ArrayLike

from ...models.arrays import Array
from .tones import FRAME_S

RATE_HZ = 16000
HOP = round(FRAME_S * RATE_HZ)
_BINS, _OCTAVES, _LOWEST_HZ = 3, 6, 440 * 2 ** (-33 / 12)
"""To a semitone, from C2 upwards."""
_STEPS = 4
"""Of the transform in one frame, since its highest bins have short windows."""


def constant_q_profiles(sound: ArrayLike, rate_hz: float, tuning_cents: float = 0.0) -> Array:
    """How much of each of the 12 pitch classes a sound has, in frames of 256 ms.

    Parameters
    ----------
    sound
        The samples of one channel.
    rate_hz
        The sample rate, in Hz.
    tuning_cents
        The tuning, in cents from A4 at 440 Hz.

    Returns
    -------
    numpy.ndarray
        (frame, pitch class from C): the constant-Q transform's magnitudes, folded into one octave.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> profiles = analysis.constant_q_profiles(stimuli.pure_tone(440, duration_s=1), 32000)
    >>> int(profiles.sum(axis=0).argmax())  # A is nine semitones above C
    9
    """
    import librosa

    samples = soxr.resample(np.asarray(sound, np.float32), rate_hz, RATE_HZ)
    count = max(-(-samples.size // HOP), 1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "n_fft=.* is too large")
        spectra = librosa.cqt(
            np.pad(samples, (0, count * HOP - samples.size)),
            sr=RATE_HZ,
            hop_length=HOP // _STEPS,
            fmin=_LOWEST_HZ * 2 ** ((tuning_cents - 100 / _BINS) / 1200),
            n_bins=12 * _BINS * _OCTAVES,
            bins_per_octave=12 * _BINS,
        )
    cells = np.abs(spectra[:, : count * _STEPS]).reshape(_OCTAVES, 12, _BINS, count, _STEPS)
    return cells.sum(axis=(0, 2, 4), dtype=float).T


def standardised(profiles: ArrayLike) -> Array:
    """With a mean of 0 and a length of 1, so that a product of two is their correlation."""
    centred = (own := np.asarray(profiles, float)) - own.mean(axis=-1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-100)
