"""From a sound, as users have it, to the response that inference is allowed to see."""

from dataclasses import dataclass

import numpy as np
import soxr
import xarray as xr
from numpy.typing import ArrayLike

from .arrays import Array
from .ear import periphery
from .spec import POWER, Spec

Seed = int | np.random.Generator | None

MAX_SAMPLES = 32768
"""The longest window, counted at the model's rate: just over a second at 32 kHz."""

MIN_SAMPLES = 4


@dataclass(frozen=True)
class Prepared:
    """A mono waveform at the model's rate and level, and what was lost on the way."""

    waveform: Array
    notes: tuple[str, ...]


def check_length(samples: float, spec: Spec) -> None:
    """Refuse a window that has too few or too many samples at the model's rate."""
    rate_hz = spec.sound.sample_rate_hz
    if samples < MIN_SAMPLES:
        raise ValueError(f"the window is too short: {samples:.0f} samples at {rate_hz} Hz")
    if round(samples) > MAX_SAMPLES:
        raise ValueError(
            f"the window of {samples / rate_hz:.3f} s is past the limit of "
            f"{MAX_SAMPLES / rate_hz:.3f} s ({MAX_SAMPLES} samples at {rate_hz} Hz); "
            "choose a shorter one"
        )


def prepare(sound: ArrayLike, rate_hz: float, spec: Spec, channel: int | None = None) -> Prepared:
    """Choose a channel, resample it, remove its mean and scale it to a mean square of P."""
    samples = np.asarray(sound)
    if not (np.isfinite(rate_hz) and rate_hz > 0):
        raise ValueError(f"the sample rate must be a positive number of Hz, not {rate_hz}")
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise ValueError("a sound must be real numbers, shaped (samples,) or (samples, channels)")
    if samples.size == 0:
        raise ValueError("the sound is empty")
    if samples.ndim == 2 and samples.shape[1] > len(samples):
        raise ValueError(f"shape {samples.shape} is not (samples, channels); transpose the sound")
    model_hz = spec.sound.sample_rate_hz
    check_length(len(samples) * model_hz / rate_hz, spec)
    samples = samples.reshape(len(samples), -1).astype(float)
    if not np.isfinite(samples).all():
        raise ValueError("the sound holds NaN or infinite samples")
    samples -= samples[0]  # exact for a constant, whose mean may not be
    samples /= np.abs(samples).max() or 1.0
    mono, notes = _one_channel(samples - samples.mean(axis=0), channel)
    if rate_hz != model_hz and mono.any():
        resampled = soxr.resample(mono, rate_hz, model_hz, "VHQ")
        lost = 1 - resampled.var() / mono.var()
        if lost > 0.05:
            notes.append(f"{lost:.0%} of the power was lost in resampling to {model_hz} Hz")
        mono = resampled - resampled.mean()
    elif rate_hz != model_hz:
        mono = np.zeros(round(mono.size * model_hz / rate_hz))
    return Prepared(mono * np.sqrt(POWER / (mono.var() or 1.0)), tuple(notes))


def _one_channel(samples: Array, channel: int | None) -> tuple[Array, list[str]]:
    """The strongest channel, since a mix-down can cancel."""
    count = samples.shape[1]
    if channel is not None:
        if not 0 <= channel < count:
            raise ValueError(
                f"there is no channel {channel}: the sound has {count}, counted from 0"
            )
        return samples[:, channel], []
    energy = np.sum(samples**2, axis=0)
    best = int(np.argmax(energy))
    unshared = energy - (samples[:, best] @ samples) ** 2 / (energy[best] or 1.0)
    differ = unshared.max() > 0.02 * energy[best]
    notes = [f"the channels differ; channel {best}, the strongest, was used"] if differ else []
    return samples[:, best], notes


def hear(
    sound: ArrayLike, rate_hz: float, spec: Spec, seed: Seed = 0, *, channel: int | None = None
) -> xr.DataArray:
    """Simulate the auditory nerve's response to a sound (3.22).

    Parameters
    ----------
    sound
        Floats or integers, as (samples,) or (samples, channels). Gain and offset do not matter.
    rate_hz
        The sound's sample rate.
    spec
        Gives the ear, and the rate to which the sound is resampled.
    seed
        For the nerve's noise.
    channel
        Which channel to hear, counted from 0; by default the strongest.

    Returns
    -------
    xarray.DataArray
        With dims (channel, time), the channels labelled by centre frequency in Hz and time in
        seconds. With no ear it is the scaled waveform, with dims (time,).
    """
    return respond(prepare(sound, rate_hz, spec, channel).waveform, spec, seed)


def respond(waveform: Array, spec: Spec, seed: Seed) -> xr.DataArray:
    """The response to a waveform that is already at the model's rate and level."""
    if spec.ear.kind == "none":
        return label(waveform, spec)
    ear = periphery(spec)
    mean = ear.mean_response(waveform).T
    return label(np.random.default_rng(seed).normal(mean, ear.noise_sd), spec)


def coordinates(spec: Spec, samples: int) -> dict[str, Array]:
    """A response's dims, in order, with their labels."""
    time = {"time": np.arange(samples) / spec.sound.sample_rate_hz}
    if spec.ear.kind == "none":
        return time
    return {"channel": np.array(periphery(spec).gammatone.centre_hz)} | time


def label(values: Array, spec: Spec) -> xr.DataArray:
    """Wrap (channel, time) values as a response."""
    coords = coordinates(spec, values.shape[-1])
    attrs = {"sample_rate_hz": spec.sound.sample_rate_hz}
    return xr.DataArray(values, coords, list(coords), name="response", attrs=attrs)


def checked(response: xr.DataArray, spec: Spec) -> xr.DataArray:
    """A response in the model's layout, once it is known to come from the spec's ear and rate."""
    if not isinstance(response, xr.DataArray):
        raise TypeError("a response must be an xarray.DataArray, such as `hear` returns")
    expected = coordinates(spec, response.sizes.get("time", 0))
    if set(response.dims) != set(expected):
        raise ValueError(
            f"the response has dims {response.dims}, but ear.kind = '{spec.ear.kind}' "
            f"in spec '{spec.name}' needs {tuple(expected)}"
        )
    check_length(response.sizes["time"], spec)
    for dim in expected:
        if dim not in response.coords:
            unit = "times in seconds" if dim == "time" else "centre frequencies in Hz"
            raise ValueError(f"the response needs a coordinate '{dim}' of {unit}")
    time_s, rate_hz = response["time"].values, spec.sound.sample_rate_hz
    if not np.allclose(time_s - time_s[0], expected["time"], rtol=0, atol=0.1 / rate_hz):
        raise ValueError(
            f"the response's times are not steps at {rate_hz} Hz, the rate of spec '{spec.name}'; "
            f"on average they are at {(time_s.size - 1) / np.ptp(time_s):g} Hz"
        )
    if "channel" in expected:
        response = response.sortby("channel")
        given, wanted = response["channel"].values, expected["channel"]
        if given.size != wanted.size or not np.allclose(given, wanted, rtol=1e-3):
            raise ValueError(
                f"the response's centre frequencies ({given.size} channels, {given[0]:g}-"
                f"{given[-1]:g} Hz) are not those of spec '{spec.name}' ({wanted.size} channels, "
                f"{wanted[0]:g}-{wanted[-1]:g} Hz)"
            )
    if not np.isfinite(response.values).all():
        raise ValueError("the response holds NaN or infinite values")
    return label(response.transpose(*expected).values.astype(float), spec)
