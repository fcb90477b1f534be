"""Draws from the generative model."""

import numpy as np
import xarray as xr

from .loading import SpecLike, load_spec
from .response import checked_f0, window_of
from .seeds import Seed
from .symbolic.interpreter import compile_draws

MAX_DRAWN_VALUES = 2**25
"""In one call of `simulate`, whose result is held in memory and copied once more to be saved."""


def simulate(
    spec: SpecLike,
    duration_s: float = 0.08,
    draws: int = 1,
    *,
    f0_hz: float | None = None,
    periodic: bool | None = True,
    seed: Seed = 0,
) -> xr.Dataset:
    """Draw sounds and responses from the generative model. They are not rescaled.

    Parameters
    ----------
    periodic
        Whether the sounds have a pitch. With None that is drawn too, by the spec's `p_periodic`.

    Returns
    -------
    xarray.Dataset
        The model's variables along `draw`. Each ``response.isel(draw=i)`` is ready for inference.
    """
    spec = load_spec(spec)
    attrs, window = (
        {"spec": spec.to_toml()},
        window_of(spec, duration_s * spec.sound.sample_rate_hz),
    )
    rows = 3 + len(spec.ear.coordinates(window).get("channel", ()))
    most = max(MAX_DRAWN_VALUES // rows // max(window.samples, 1000), 1)
    if not 1 <= draws <= most:
        raise ValueError(
            f"{draws} draws are past the limit, which is from 1 to {most} at this size"
        )
    f0_hz = None if f0_hz is None else checked_f0(f0_hz, spec).item()

    import pymc as pm  # only now, so that a refusal need not wait for it

    from .graph import declare

    with pm.Model(coords=spec.ear.coordinates(window), model=None) as model:
        declare(spec, window, None, f0_hz, periodic)
    names = [name for name in model.named_vars if not name.startswith(("innovation", "periodic_"))]
    draw, rng = compile_draws([], [model[name] for name in names]), np.random.default_rng(seed)
    values = zip(*(draw(rng) for _ in range(draws)), strict=True)
    variables = {
        name: (("draw", *model.named_vars_to_dims.get(name, ())), np.array(value))
        for name, value in zip(names, values, strict=True)
    }
    coords = {dim: np.array(labels) for dim, labels in model.coords.items()}
    return xr.Dataset(variables, coords, attrs)
