"""Draws from the generative model."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .loading import SpecLike, load_spec
from .part import Window
from .response import checked_f0, longest_window, window_of
from .seeds import Seed
from .spec import Spec
from .symbolic.interpreter import compile_draws

MAX_DRAWN_VALUES = 2**25
"""In one call of `simulate`, whose result is held in memory and copied once more to be saved."""


_FEWEST_SAMPLES = 1000
"""However short a draw is, its overheads cost as much as this many samples."""


def _rows(spec: Spec, sources: int) -> int:
    """How many series through time a draw has."""
    window = Window(_FEWEST_SAMPLES, spec.sound.sample_rate_hz)
    return 3 * sources + len(spec.ear.coordinates(window).get("channel", ()))


def longest_draws(spec: Spec, draws: int) -> int:
    """The most samples that each of so many draws of one source may have."""
    room = max(MAX_DRAWN_VALUES // _rows(spec, 1) // draws, _FEWEST_SAMPLES)
    return min(longest_window(spec)[0], room)


def simulate(
    spec: SpecLike,
    duration_s: float = 0.08,
    draws: int = 1,
    *,
    f0_hz: ArrayLike | None = None,
    periodic: bool | None = True,
    seed: Seed = 0,
    max_pitches: int | None = None,
) -> xr.Dataset:
    """Draw sounds, and the nerve's responses to them, from the generative model.

    The draws are not rescaled, so give their `response` to inference, and not their waveform to `hear`.

    Parameters
    ----------
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    duration_s
        Each sound's length, in seconds.
    draws
        How many sounds.
    f0_hz
        Fixes the pitch, in Hz. A list fixes the pitches of so many sources.
    periodic
        Whether the sounds have a pitch. With None that is drawn too, by the spec's `p_periodic`.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    max_pitches
        Draws the number of sources too, from the spec's prior cut to this.

    Returns
    -------
    xarray.Dataset
        The model's variables along `draw`. Each ``response.isel(draw=i)`` is ready for inference.

    Examples
    --------
    >>> from bayespitch import models
    >>> draws = models.simulate("small", duration_s=0.05, draws=3, f0_hz=200)
    >>> dict(draws["response"].sizes)
    {'draw': 3, 'channel': 16, 'time': 400}
    """
    spec = load_spec(spec)
    attrs, window = (
        {"spec": spec.to_toml()},
        window_of(spec, duration_s * spec.sound.sample_rate_hz),
    )
    rows = _rows(spec, max_pitches or np.asarray(f0_hz).size)
    most = max(MAX_DRAWN_VALUES // rows // max(window.samples, _FEWEST_SAMPLES), 1)
    if not 1 <= draws <= most:
        raise ValueError(
            f"{draws} draws are past the limit, which is from 1 to {most} at this size"
        )
    if f0_hz is not None and max_pitches is not None:
        raise ValueError("give either f0_hz or max_pitches")
    pitches_hz = [] if f0_hz is None else checked_f0(f0_hz, spec).tolist()

    import pymc as pm  # only now, so that a refusal need not wait for it

    from .graph import declare

    with pm.Model(coords=spec.ear.coordinates(window), model=None) as model:
        declare(spec, window, None, pitches_hz, periodic, max_pitches)
    inner = "innovation", "periodic_"
    names = [name for name in model.named_vars if not name.split("::")[-1].startswith(inner)]
    draw, rng = compile_draws([], [model[name] for name in names]), np.random.default_rng(seed)
    values = zip(*(draw(rng) for _ in range(draws)), strict=True)
    variables = {
        name: (("draw", *model.named_vars_to_dims.get(name, ())), np.array(value))
        for name, value in zip(names, values, strict=True)
    }
    coords = {dim: np.array(labels) for dim, labels in model.coords.items()}
    return xr.Dataset(variables, coords, attrs)
