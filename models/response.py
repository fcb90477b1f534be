"""A response: its labels, and the checks on one that was made elsewhere."""

from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .arrays import Array
from .loading import SpecLike, load_spec
from .part import Window
from .sources.impulse_response import MAX_PERIOD_SAMPLES
from .spec import Spec

MAX_SAMPLES = 32768
"""The longest window, counted at the model's rate: just over a second at 32 kHz."""

MIN_SAMPLES = 4


def longest_window(spec: Spec) -> tuple[int, str]:
    """The most samples that a spec's parts allow, and the part that says so."""
    return min((spec.source.kinds[0].max_samples, "source"), (spec.ear.max_samples, "ear"))


def window_of(spec: Spec, samples: float) -> Window:
    """A window, once it is known to have neither too few nor too many samples for the spec's parts."""
    rate_hz = spec.sound.sample_rate_hz
    if not samples >= MIN_SAMPLES:
        raise ValueError(f"the window is too short: {samples:.0f} samples at {rate_hz} Hz")
    most, role = longest_window(spec)
    if samples > min(most, MAX_SAMPLES) + 0.5:
        whose = f" for this {role}" if most < MAX_SAMPLES else ""
        raise ValueError(
            f"the window of {samples / rate_hz:.4g} s is past the limit of "
            f"{most / rate_hz:.3f} s ({most} samples at {rate_hz} Hz){whose}; choose a shorter one"
        )
    return Window(round(samples), rate_hz)


def checked_f0(f0_hz: ArrayLike, spec: Spec) -> Array:
    """A vector of fundamentals, once each is known to be one that the sample rate can carry."""
    f0 = np.atleast_1d(np.asarray(f0_hz, dtype=float))
    rate_hz = spec.sound.sample_rate_hz
    low, high = rate_hz / MAX_PERIOD_SAMPLES, rate_hz / 2
    if f0.ndim != 1 or f0.size == 0:
        raise ValueError("f0_hz must be a number or a list of numbers")
    if (bad := ~((f0 >= low) & (f0 < high * (1 - 1e-6)))).any():
        raise ValueError(
            f"f0 = {f0[bad][0]:g} Hz is impossible at a sample rate of {rate_hz} Hz: "
            f"it must be at least {low:g} and below {high:g} Hz"
        )
    return f0


def coordinates(spec: Spec, samples: int) -> dict[str, Array]:
    """A response's dims, in order, with their labels."""
    return spec.ear.coordinates(Window(samples, spec.sound.sample_rate_hz))


def label(values: Array, spec: Spec) -> xr.DataArray:
    """Wrap (channel, time) values as a response."""
    coords = coordinates(spec, values.shape[-1])
    attrs = {"sample_rate_hz": spec.sound.sample_rate_hz}
    return xr.DataArray(values, coords, list(coords), name="response", attrs=attrs)


def checked(response: xr.DataArray, spec: Spec) -> xr.DataArray:
    """A response in the model's layout, once it is known to come from the spec's ear and rate."""
    if not isinstance(response, xr.DataArray):
        raise TypeError(
            "a response must be an xarray.DataArray, as `hear` and `as_response` return"
        )
    expected = coordinates(spec, response.sizes.get("time", 0))
    if set(response.dims) != set(expected):
        raise ValueError(
            f"the response has dims {response.dims}, but the ear "
            f"of spec '{spec.name}' needs {tuple(expected)}"
        )
    window_of(spec, response.sizes["time"])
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


def as_response(
    values: ArrayLike, rate_hz: float, centre_hz: ArrayLike, spec: SpecLike
) -> xr.DataArray:
    """Label an array from another nerve model, and check it against a spec's ear.

    Parameters
    ----------
    values
        Firing rates, as (channel, time).
    rate_hz
        Their sample rate, in Hz. It must be the spec's.
    centre_hz
        Each channel's centre frequency, in Hz. They must be the spec's.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.

    Returns
    -------
    xarray.DataArray
        A response, as `hear` returns one.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import models
    >>> centre_hz = models.load_spec("small").ear.centre_hz(8000)
    >>> models.as_response(np.ones((16, 400)), 8000, centre_hz, "small").dims
    ('channel', 'time')
    """
    rates, centres = np.asarray(values, dtype=float), np.asarray(centre_hz, dtype=float)
    if rates.ndim != 2 or centres.shape != rates.shape[:1]:
        raise ValueError(
            f"a response is (channel, time), but its shape is {rates.shape} for "
            f"{centres.size} centre frequencies"
        )
    coords = {"channel": centres, "time": np.arange(rates.shape[1]) / rate_hz}
    return checked(xr.DataArray(rates, coords, list(coords)), load_spec(spec))


def load_response(path: str | Path) -> list[xr.DataArray]:
    """The variable `response` of a netCDF file, or its only one: one for each `draw` if it has any."""
    try:
        saved = xr.load_dataset(path, engine="h5netcdf")
    except OSError as error:
        cause = "no such file" if isinstance(error, FileNotFoundError) else "not a netCDF-4 file"
        raise ValueError(f"{path}: {cause}") from None
    names = ["response"] if "response" in saved else list(saved)
    if len(names) != 1:
        raise ValueError(f"{path}: it has no variable 'response'")
    response = saved[names[0]]
    return list(response.transpose("draw", ...)) if "draw" in response.dims else [response]
