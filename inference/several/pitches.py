"""`estimate_pitches`: from a sound to the posterior over the set of its pitches."""

from collections.abc import Callable

import numpy as np
import soxr
import xarray as xr
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.backgrounds.white import White
from ...models.hearing import prepare, respond
from ...models.loading import SEVERAL_PRESET, SpecLike, load_spec
from ...models.response import checked
from ...models.seeds import Seed, seed_number
from ...models.spec import Spec
from ..choices import Evidence, chosen_evidence, fit_range, widened
from ..threads import Progress, own_threads, quietly
from .peaks import peaks_of
from .result import Pitches
from .separation import separated
from .sets import Sets
from .spectral import peak_evidence

Separation = Callable[[Array], Array]
"""From some of the candidates of a `Sets` to their (source, time) sounds."""

_CARRIED = 0.46
"""The share of a sample rate below which a recording can be taken to have all of its sound."""


def top_hz(spec: Spec, rate_hz: float) -> float:
    """The highest frequency that both a recording and the spec's rate carry."""
    return _CARRIED * min(rate_hz, spec.sound.sample_rate_hz)


def by_peaks(waveform: Array, spec: Spec, most: int, top: float) -> tuple[Sets, Separation]:
    """The sets for a waveform at the spec's rate, by the spectral evidence."""
    evidence, rate_hz = peak_evidence(spec, most), spec.sound.sample_rate_hz
    heard = peaks_of(waveform, rate_hz, top)
    found = evidence.candidates(heard)[1]

    def separation(chosen: Array) -> Array:
        partials_hz = np.exp(found.partials["log_hz"][chosen])
        return separated(waveform, rate_hz, heard, partials_hz, evidence.powers(found, chosen))

    return evidence.sets(found), separation


def _by_solver(
    response: xr.DataArray, spec: Spec, most: int, progress: Progress
) -> tuple[Sets, Separation]:
    from ..solver import Laplace
    from .full import search_sets

    return search_sets(Laplace(response, spec, progress), most)


@own_threads()
def estimate_pitches(
    sound: ArrayLike,
    rate_hz: float,
    spec: SpecLike = SEVERAL_PRESET,
    seed: Seed = 0,
    *,
    max_pitches: int = 4,
    fmin_hz: float | None = None,
    fmax_hz: float | None = None,
    channel: int | None = None,
    evidence: Evidence | None = None,
    progress: Progress = quietly,
) -> Pitches:
    """Infer how many periodic sources a sound has, and their pitches.

    Parameters
    ----------
    sound, rate_hz, seed, channel, fmin_hz, fmax_hz
        As for `estimate_pitch`. The whole array is used, and about 0.2 s is best.
    max_pitches
        The most sources that the prior allows: up to 8.
    evidence
        ``"spectral"`` scores the spectrum's peaks in milliseconds, and is the default where it honours
        the spec. ``"full"`` is the Laplace evidence of the declared model, through any ear, in seconds.

    Examples
    --------
    >>> from bayespitch.stimuli import harmonic_complex
    >>> chord = sum(harmonic_complex(f0, range(1, 9), 0.2) for f0 in (220, 311))
    >>> estimate_pitches(chord, 32000).f0_hz.round()
    array([220., 311.])
    """
    spec, seed = widened(spec, None, fmax_hz).without_alternatives, seed_number(seed)
    evidence, _ = chosen_evidence(spec, evidence), spec.sources.log_counts(max_pitches, 0.5)
    prepared = prepare(sound, rate_hz, spec, channel)
    waveform, most, model_hz = prepared.waveform, int(max_pitches), spec.sound.sample_rate_hz
    spec, notes = fit_range(spec, waveform.size, fmin_hz, fmax_hz)
    if not waveform.any():
        sets, separation, notes = Sets.of_silence(), lambda _: waveform[:0], ["the sound is silent"]
    elif evidence == "spectral":
        sets, separation = by_peaks(waveform, spec, most, top_hz(spec, rate_hz))
    else:
        sets, separation = _by_solver(respond(waveform, spec, seed), spec, most, progress)
    samples = len(np.asarray(sound))

    def as_given(chosen: Array) -> Array:
        rows = [soxr.resample(one, model_hz, rate_hz) for one in separation(chosen)]
        return np.reshape([np.pad(one, (0, samples))[:samples] for one in rows], (-1, samples))

    remarks = *prepared.notes, *notes
    return Pitches.of(sets, spec, most, evidence, seed, remarks, rate_hz).with_sounds(
        lambda chosen: as_given(chosen) / prepared.gain
    )


@own_threads()
def infer_pitches(
    response: xr.DataArray, spec: SpecLike, *, max_pitches: int = 4, progress: Progress = quietly
) -> Pitches:
    """`estimate_pitches` for a response of your own, by the full evidence.

    The sources' sounds are at the spec's rate and the model's level.
    """
    response = checked(response, spec := load_spec(spec).without_alternatives)
    spec, notes = fit_range(spec, response.sizes["time"], None, None)
    spec.sources.log_counts(max_pitches, 0.5)
    sets, separation = _by_solver(response, spec, int(max_pitches), progress)
    rate_hz = spec.sound.sample_rate_hz
    return Pitches.of(sets, spec, max_pitches, "full", 0, (*notes,), rate_hz).with_sounds(separation)
