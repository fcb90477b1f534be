"""From a sound, as users have it, to the response that inference is allowed to see."""

from dataclasses import dataclass

import numpy as np
import soxr
import xarray as xr
from numpy.typing import ArrayLike

from .arrays import Array
from .loading import SpecLike, load_spec
from .part import POWER
from .response import label, window_of
from .seeds import Seed
from .spec import Spec


@dataclass(frozen=True)
class Prepared:
    """A mono waveform at the model's rate and level, what was lost on the way, and its gain."""

    waveform: Array
    notes: tuple[str, ...]
    gain: float


def check_finite(samples: Array, rate_hz: float, first: int = 0) -> None:
    """Refuse NaN and infinities in (samples, channels) that begin at a sound's sample `first`."""
    if not np.isfinite(samples).all():
        places = np.argwhere(~np.isfinite(samples))
        raise ValueError(
            "the sound holds NaN or infinite samples, first at "
            f"{(first + places[0, 0]) / rate_hz:.3f} s in channel {places[0, 1]}"
        )


def check_channel(channel: int | None, count: int) -> None:
    """Refuse a channel that the sound does not have."""
    if channel is not None and not 0 <= channel < count:
        raise ValueError(f"there is no channel {channel}: the sound has {count}, counted from 0")


def check_rate(rate_hz: float) -> None:
    """Refuse a sample rate that is not one."""
    if not (np.isfinite(rate_hz) and rate_hz > 0):
        raise ValueError(f"the sample rate must be a positive number of Hz, not {rate_hz}")


def checked_sound(sound: ArrayLike, rate_hz: float) -> Array:
    """A sound as (samples, channels)."""
    samples = np.asarray(sound)
    check_rate(rate_hz)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise ValueError("a sound must be real numbers, shaped (samples,) or (samples, channels)")
    if samples.size == 0:
        raise ValueError("the sound is empty")
    if samples.ndim == 2 and samples.shape[1] > len(samples):
        raise ValueError(f"shape {samples.shape} is not (samples, channels); transpose the sound")
    return samples.reshape(len(samples), -1)


def prepare(sound: ArrayLike, rate_hz: float, spec: Spec, channel: int | None = None) -> Prepared:
    """Choose a channel, resample it, remove its mean and scale it to the model's level."""
    samples = checked_sound(sound, rate_hz)
    model_hz = spec.sound.sample_rate_hz
    window_of(spec, len(samples) * model_hz / rate_hz)
    check_finite(samples, rate_hz)
    full_scale = 1.0 if samples.dtype.kind == "f" else 2.0 ** (8 * samples.itemsize - 1)
    mono, peak, notes = _one_channel(samples, channel)
    if rate_hz != model_hz and mono.any():
        resampled = soxr.resample(mono, rate_hz, model_hz, "VHQ")
        lost = 1 - resampled.var() / mono.var()
        if lost > 0.05:
            notes.append(f"{lost:.0%} of the power was lost in resampling to {model_hz} Hz")
        mono = resampled - resampled.mean()
    elif rate_hz != model_hz:
        mono = np.zeros(round(mono.size * model_hz / rate_hz))
    # The variance of `mono` that counts as P: its own, or that of a sine at the expected level.
    nominal = mono.var() or 1.0
    if spec.sound.full_scale_db_spl is not None:
        below_db = spec.sound.full_scale_db_spl - spec.sound.expected_db_spl
        nominal = 0.5 * (full_scale / peak) ** 2 * 10 ** (-below_db / 10)
    gain = np.sqrt(POWER / nominal)
    return Prepared(mono * gain, tuple(notes), gain / peak)


def _one_channel(sound: Array, channel: int | None) -> tuple[Array, float, list[str]]:
    """The strongest channel, since a mix-down can cancel: centred, and divided by the peak."""
    samples = sound.astype(float)
    samples -= samples[0].copy()  # exact for a constant, whose mean may not be
    peak = np.abs(samples).max() or 1.0
    samples /= peak
    samples -= samples.mean(axis=0)
    check_channel(channel, samples.shape[1])
    if channel is not None:
        return samples[:, channel], peak, []
    products = samples.T @ samples
    best = int(np.argmax(np.diag(products)))
    return samples[:, best], peak, differing(products, best)


def differing(products: Array, used: int) -> list[str]:
    """A note if some channel has much that the one used lacks, from their sums of products."""
    energy = np.diag(products)
    unshared = energy - products[used] ** 2 / (energy[used] or 1.0)
    differ = unshared.max() > 0.02 * energy[used]
    return [f"the channels differ; channel {used}, the strongest, was used"] if differ else []


def hear(
    sound: ArrayLike, rate_hz: float, spec: SpecLike, seed: Seed = 0, *, channel: int | None = None
) -> xr.DataArray:
    """Simulate the auditory nerve's response to a sound (the thesis's equation 3.22).

    Parameters
    ----------
    sound
        Floats or integers, as (samples,) or (samples, channels). Gain does not matter, unless the spec
        calibrates levels: full scale is then 1.0, or the integer type's limit.
    rate_hz
        The sound's sample rate, in Hz.
    spec
        A `Spec`, a preset's name or a TOML file. It gives the ear, and the rate to which the sound is
        resampled.
    seed
        For the nerve's noise: an integer, a NumPy `Generator`, or None for fresh randomness.
    channel
        Which channel to hear, counted from 0; by default the strongest.

    Returns
    -------
    xarray.DataArray
        With dims (channel, time), the channels labelled by centre frequency in Hz and time in
        seconds. With no ear it is the scaled waveform, with dims (time,).

    Examples
    --------
    >>> from bayespitch import models, stimuli
    >>> response = models.hear(stimuli.pure_tone(440), 32000, "coupled")
    >>> dict(response.sizes)
    {'channel': 80, 'time': 2560}
    """
    spec = load_spec(spec)
    return respond(prepare(sound, rate_hz, spec, channel).waveform, spec, seed)


def respond(waveform: Array, spec: Spec, seed: Seed) -> xr.DataArray:
    """The response to a waveform that is already at the model's rate and level."""
    nerve = spec.hearing_ear.nerve(spec.sound.sample_rate_hz, spec.sound.gain)
    return label(nerve.draw(waveform, np.random.default_rng(seed)).T, spec)
