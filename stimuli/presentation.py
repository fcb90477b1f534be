"""What is done to a finished sound: masking noise, and ramps."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .sampling import Array, Seed, check_choice, check_frequency, check_range, unit
from .synthesis import noise

Masker = Literal["white", "pink", "low-pass"]


def add_masker(
    sound: ArrayLike,
    rate_hz: float,
    snr_db: float,
    masker: Masker = "white",
    *,
    cutoff_hz: float = 1000.0,
    order: int | None = 6,
    seed: Seed = 0,
) -> Array:
    """A sound in noise, the two together having an RMS of one.

    A whole-number seed gives a masker independent of any stimulus made with the same number.

    Parameters
    ----------
    sound
        The samples of one channel.
    rate_hz
        The sample rate, in Hz.
    snr_db
        The sound's power over the masker's, in dB, in these very samples.
    masker
        The masker's spectrum. Pink noise starts at 20 Hz.
    cutoff_hz
        The cut-off of the low-pass masker, in Hz.
    order
        The Butterworth order of the low-pass masker; none gives a sheer edge.
    seed
        Seed of the noise.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> noisy = stimuli.add_masker(stimuli.pure_tone(440), 32000, snr_db=0, masker="pink")
    >>> np.mean(noisy**2).round(6)
    np.float64(1.0)
    """
    signal = unit(sound)
    check_range("rate_hz", rate_hz, 1)
    check_range("snr_db", snr_db, -300, 300)
    spectra: dict[str, dict[str, Any]] = {
        "white": {},
        "pink": {"slope": 1.0, "band_hz": (20.0, np.inf)},
        "low-pass": {"band_hz": (0.0, cutoff_hz), "order": order},
    }
    check_choice("masker", masker, spectra)
    if masker == "low-pass":
        check_frequency("cutoff_hz", cutoff_hz, rate_hz)
    stream = np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=2))
    background = noise(signal.size / rate_hz, rate_hz, **spectra[masker], seed=stream)
    return unit(signal + 10 ** (-snr_db / 20) * background)


def add_ramps(sound: ArrayLike, rate_hz: float, ramp_s: float) -> Array:
    """A sound that fades in and out by raised cosines, with an RMS of one.

    Parameters
    ----------
    sound
        The samples of one channel.
    rate_hz
        The sample rate, in Hz.
    ramp_s
        The length of a raised-cosine ramp at each end, in seconds.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> stimuli.add_ramps(np.ones(8), 1000, ramp_s=0.002).round(2)
    array([0.18, 1.03, 1.21, 1.21, 1.21, 1.21, 1.03, 0.18])
    """
    signal = unit(sound)
    check_range("rate_hz", rate_hz, 1)
    check_range("ramp_s", ramp_s, 0, signal.size / rate_hz / 2)
    inward_s = (np.minimum(np.arange(signal.size), np.arange(signal.size)[::-1]) + 0.5) / rate_hz
    return unit(signal * np.sin(np.pi / 2 * inward_s / np.maximum(inward_s, ramp_s)) ** 2)
