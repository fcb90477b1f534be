"""`estimate_pitch`: from a sound to the posterior over its period."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from ..models.arrays import Array
from ..models.hearing import prepare, respond
from ..models.loading import DEFAULT_PRESET, SpecLike, load_spec
from ..models.response import checked
from ..models.seeds import Seed, seed_number
from ..models.spec import Spec
from .choices import fit_range
from .drift import drift
from .posterior import Cells, Hill, integrate
from .result import Mode, PitchResult
from .search.tuning import CONTENTION, OUTSIDE, RIVALS
from .several.spectral import sets_in
from .solver import Laplace
from .threads import Progress, own_threads, quietly

_EDGE = 5 * np.log(2) / 1200
"""A pitch within five cents of the range counts as inside it."""
_PLAIN_FLOPS = 1e10
_MOST_NAMED = 4


def estimate_pitch(
    sound: ArrayLike,
    rate_hz: float,
    spec: SpecLike = DEFAULT_PRESET,
    seed: Seed = 0,
    *,
    fmin_hz: float | None = None,
    fmax_hz: float | None = None,
    channel: int | None = None,
    progress: Progress = quietly,
) -> PitchResult:
    """Hear a sound through the spec's ear, and infer its pitch (the thesis's 3.27 and 3.28).

    Parameters
    ----------
    sound
        The samples, as (samples,) or (samples, channels). The whole array is used, and 80 ms is usual.
        For a longer sound, see `track_pitch`.
    rate_hz
        The sample rate, in Hz.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    seed
        For the nerve's noise: an integer, a NumPy `Generator`, or None for fresh randomness.
    fmin_hz, fmax_hz
        Replace the ends of the spec's range, in Hz. A sound too short for two periods of the spec's
        lowest pitch is searched from the lowest that fits; one too short for `fmin_hz` is refused.
    channel
        Which of the sound's channels to use, counted from 0. By default it is the strongest.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    PitchResult
        The pitch, its interval, its rivals, and the probability that there is one.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> sound = stimuli.harmonic_complex(220, range(3, 9), duration_s=0.03)  # nothing at 220 Hz
    >>> round(inference.estimate_pitch(sound, 32000).f0_hz)
    220
    """
    spec, seed = load_spec(spec), seed_number(seed)
    prepared = prepare(sound, rate_hz, spec, channel)
    spec, notes = fit_range(spec, prepared.waveform.size, fmin_hz, fmax_hz)
    response = respond(prepared.waveform, spec, seed)
    found = _infer(response, spec, progress) if prepared.waveform.any() else _silence()
    found |= {"waveform": prepared.waveform, "notes": (*prepared.notes, *notes, *found["notes"])}
    return _result(found, seed, spec, response)


def infer_pitch(
    response: xr.DataArray,
    spec: SpecLike = DEFAULT_PRESET,
    *,
    fmin_hz: float | None = None,
    fmax_hz: float | None = None,
    progress: Progress = quietly,
) -> PitchResult:
    """Infer the pitch from a nerve response, where `estimate_pitch` starts from a sound.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    fmin_hz, fmax_hz
        Replace the ends of the spec's range, in Hz.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    PitchResult
        The sound is not known, so its `waveform` is the most probable one.

    Examples
    --------
    >>> from bayespitch import inference, models
    >>> response = models.simulate("small", 0.05, f0_hz=200)["response"][0]
    >>> round(inference.infer_pitch(response, "small").f0_hz)
    200
    """
    response = checked(response, spec := load_spec(spec))
    spec, notes = fit_range(spec, response.sizes["time"], fmin_hz, fmax_hz)
    found = _infer(response, spec, progress)
    return _result(found | {"notes": (*notes, *found["notes"])}, 0, spec, response)


def _result(found: dict[str, Any], seed: int, spec: Spec, response: xr.DataArray) -> PitchResult:
    waveform = xr.DataArray(found.pop("waveform"), {"time": response["time"]}, name="waveform")
    return PitchResult(**found, seed=seed, spec=spec, waveform=waveform, response=response)


def _interval_hz(hill: Hill, sd: float) -> tuple[float, float]:
    """The 95% interval, allowing for a further error with this SD in log f0."""
    low, high = np.log(hill.cells.interval_hz(0.95))
    more = np.hypot(half := (high - low) / 2, special.ndtri(0.975) * sd) - half
    return float(np.exp(low - more)), float(np.exp(high + more))


def _several_in(waveform: Array, spec: Spec) -> tuple[float, ...]:
    """The pitches of several sources, if they explain a waveform better than one."""
    sets = sets_in(waveform, spec, _MOST_NAMED)
    f0_hz = np.exp(sets.log_f0[sets.best()]).tolist()
    return tuple(f0_hz) if len(f0_hz) > 1 else ()


def _silence() -> dict[str, Any]:
    """Silence cannot be scaled to the power that the model expects, so there is no evidence."""
    nothing = np.zeros(0)
    coords = {"f0_hz": nothing, "exact": ("f0_hz", nothing.astype(bool))}
    return {
        "f0_hz": None,
        "p_periodic": 0.0,
        "log_bayes_factor": None,
        "no_pitch": np.nan,
        "outside_hz": None,
        "modes": (),
        "notes": ["the sound is silent"],
        "profile": xr.DataArray(nothing, coords, ["f0_hz"], name="log_evidence"),
        "cells": Cells(nothing, nothing, nothing),
    }


@own_threads()
def _infer(response: xr.DataArray, spec: Spec, progress: Progress) -> dict[str, Any]:
    laplace = Laplace(response, spec, progress)
    landscape = laplace.landscape()
    prior_odds = special.logit(spec.period.p_periodic)
    posterior = integrate(landscape, _PLAIN_FLOPS, laplace.no_pitch - prior_odds, progress, RIVALS)
    low, high = np.log(spec.range_hz)

    def is_inside(hill: Hill) -> bool:
        return low - _EDGE <= hill.peak.log_f0 <= high + _EDGE

    inside = [hill for hill in posterior.hills if is_inside(hill)]
    # A peak that counts as inside keeps all its mass.
    near = [hill.cells for hill in inside if hill.peak.climbed and hill.peak.sd < _EDGE]
    ends = [low, high, *(cells.low[0] for cells in near), *(cells.high[-1] for cells in near)]
    cells = posterior.cells.within(min(ends), max(ends))
    best = max(posterior.hills, key=lambda h: h.log_density + (0 if is_inside(h) else OUTSIDE))
    # The probabilities are the spec's own, unless its range has plainly missed the period.
    total = (
        cells.total if is_inside(best) else np.logaddexp(cells.total, best.cells.total + OUTSIDE)
    )
    p_periodic = float(special.expit(total - laplace.no_pitch + prior_odds))
    inside.sort(key=lambda hill: hill is not best)
    # Beyond the runners-up that were made sure of, a peak with no mass may not be the next best.
    inside[1 + RIVALS :] = [h for h in inside[1 + RIVALS :] if h.cells.total > total - CONTENTION]
    f0_hz = outside_hz = None
    anchor, component = best.peak.leader
    waveform, periodic = laplace.anchors[anchor].split(component)
    notes = [note] if (note := laplace.misfit) else []
    if p_periodic >= 0.5 and not is_inside(best):
        outside_hz = best.f0_hz
        side = "below" if best.peak.log_f0 < low else "above"
        notes.append(
            f"the pitch, about {outside_hz:.1f} Hz, is outside the range searched: {side} "
            f"{spec.range_hz[0]:g}-{spec.range_hz[1]:g} Hz"
        )
    elif p_periodic >= 0.5:
        f0_hz = best.f0_hz
    several_hz = _several_in(waveform, spec) if p_periodic >= 0.5 else ()
    if several_hz:
        notes.append(
            "several sources explain the sound better than one: "
            f"{', '.join(f'{hz:.1f}' for hz in several_hz)} Hz. See --max-pitches"
        )
    sd = drift(waveform, periodic)
    shown = np.log([*spec.range_hz, *([best.f0_hz / 1.1, best.f0_hz * 1.1] if outside_hz else [])])
    return {
        "f0_hz": f0_hz,
        "p_periodic": p_periodic,
        "log_bayes_factor": float(total - laplace.no_pitch),
        "no_pitch": laplace.no_pitch,
        "outside_hz": outside_hz,
        "modes": tuple(
            Mode(
                hill.f0_hz,
                _interval_hz(hill, sd * (hill is best)),
                min(hill.cells.total - float(total), 0.0),
            )
            for hill in inside
        ),
        "notes": notes,
        "several_hz": several_hz,
        "profile": posterior.profile.sel(
            f0_hz=slice(np.exp(shown.min() - _EDGE), np.exp(shown.max() + _EDGE))
        ),
        "cells": cells,
        "waveform": waveform,
    }
