"""A response: its labels, and the checks on one that was made elsewhere."""

from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .arrays import Array
from .ear import periphery
from .loading import SpecLike, load_spec
from .spec import Spec

MAX_SAMPLES = 32768
"""The longest window, counted at the model's rate: just over a second at 32 kHz."""

MAX_APERIODIC_SAMPLES = 6400
"""An aperiodic source's matrices are dense, so its windows are shorter."""

MIN_SAMPLES = 4

MAX_DRAWN_VALUES = 2**25
"""In one call of `simulate`, whose result is held in memory and copied once more to be saved."""


def check_length(samples: float, spec: Spec) -> None:
    """Refuse a window that has too few or too many samples at the model's rate."""
    rate_hz = spec.sound.sample_rate_hz
    if not samples >= MIN_SAMPLES:
        raise ValueError(f"the window is too short: {samples:.0f} samples at {rate_hz} Hz")
    most = MAX_APERIODIC_SAMPLES if spec.aperiodicity else MAX_SAMPLES
    if samples > most + 0.5:
        raise ValueError(
            f"the window of {samples / rate_hz:.4g} s is past the limit of "
            f"{most / rate_hz:.3f} s ({most} samples at {rate_hz} Hz)"
            f"{' for an aperiodic source' if spec.aperiodicity else ''}; choose a shorter one"
        )


def check_draws(spec: Spec, duration_s: float, draws: int) -> None:
    """Refuse a simulation that is too large to hold."""
    if draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}")
    check_length(samples := duration_s * spec.sound.sample_rate_hz, spec)
    rows = 3 + (spec.ear.channels if spec.ear.kind != "none" else 0)
    if draws > (most := max(int(MAX_DRAWN_VALUES / rows / max(samples, 1000)), 1)):
        raise ValueError(
            f"{draws} draws of this size are past the limit of {most}; draw more with another seed"
        )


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
        raise TypeError(
            "a response must be an xarray.DataArray, as `hear` and `as_response` return"
        )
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


def as_response(
    values: ArrayLike, rate_hz: float, centre_hz: ArrayLike, spec: SpecLike
) -> xr.DataArray:
    """Label a (channel, time) array from another nerve model, and check it against a spec's ear."""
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
