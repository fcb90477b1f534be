"""`estimate_pitches`: from a sound to the posterior over the set of its pitches."""

from collections.abc import Callable

import numpy as np
import soxr
import xarray as xr
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.hearing import prepare, respond
from ...models.loading import SEVERAL_PRESET, SpecLike, load_spec
from ...models.response import checked
from ...models.seeds import Seed, seed_number
from ...models.spec import Spec
from ..choices import Evidence, chosen_evidence, fit_range, widened
from ..solver import Laplace
from ..threads import Progress, own_threads, quietly
from .full import search_sets
from .peaks import highest_hz, peaks_of
from .result import Pitches
from .separation import separated
from .sets import Sets
from .spectral import peak_evidence

Separation = Callable[[Array], Array]
"""From some of the candidates of a `Sets` to their (source, time) sounds."""


def by_peaks(waveform: Array, spec: Spec, most: int, top: float) -> tuple[Sets, Separation]:
    """The sets for a waveform at the spec's rate, by the spectral evidence."""
    heard = peaks_of(waveform, rate_hz := spec.sound.sample_rate_hz, top)
    weighed = peak_evidence(spec, most).weighed(heard)

    def separation(chosen: Array) -> Array:
        partials_hz = np.exp(weighed.found.partials["log_hz"][chosen])
        return separated(waveform, rate_hz, heard, partials_hz, weighed.powers(chosen))

    return weighed.sets, separation


def from_solver(
    laplace: Laplace, most: int, evidence: Evidence | None = None, top: float = np.inf
) -> tuple[Sets, Separation]:
    """The sets for a response. The spectral evidence is that of the waveform behind it."""
    spec = laplace.spec.without_alternatives
    if checked_choices(spec, most, evidence)[1] == "spectral":
        return by_peaks(laplace.waveform, spec, most, min(top, highest_hz(spec)))
    if spec is not laplace.spec:
        raise ValueError("the full evidence of several sources cannot have alternatives")
    return search_sets(laplace, most)


def checked_choices(
    spec: Spec, max_pitches: int, evidence: Evidence | None
) -> tuple[int, Evidence]:
    """The most sources and the evidence, once both are known to be possible."""
    spec.sources.log_counts(max_pitches, spec.period.p_periodic)
    return int(max_pitches), chosen_evidence(
        spec, evidence or spec.sources.evidence, takes_an_ear=True
    )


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
    sound
        The samples, as (samples,) or (samples, channels). The whole array is used, and about 0.2 s is
        best.
    rate_hz
        The sample rate, in Hz.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    max_pitches
        The most sources that the prior allows: up to 8.
    fmin_hz, fmax_hz
        Replace the ends of the spec's range, in Hz.
    channel
        Which of the sound's channels to use, counted from 0. By default it is the strongest.
    evidence
        ``"spectral"`` scores the spectrum's peaks, and is the default where it honours the spec. With
        an ear, they are those of the waveform that the nerve's response implies. ``"full"`` is the
        Laplace evidence of the declared model: thousands of times slower, and for sounds that are truly
        steady.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Pitches
        The pitches with their intervals and probabilities, and each source's sound.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> chord = sum(stimuli.harmonic_complex(f0_hz, range(1, 9), 0.2) for f0_hz in (220, 311))
    >>> inference.estimate_pitches(chord, 32000).f0_hz.round()
    array([220., 311.])
    """
    spec, seed = widened(spec, None, fmax_hz).without_alternatives, seed_number(seed)
    most, evidence = checked_choices(spec, max_pitches, evidence)
    prepared = prepare(sound, rate_hz, spec, channel)
    waveform, model_hz, top = (
        prepared.waveform,
        spec.sound.sample_rate_hz,
        highest_hz(spec, rate_hz),
    )
    spec, notes = fit_range(spec, waveform.size, fmin_hz, fmax_hz)
    if not waveform.any():
        sets, separation, notes = Sets.of_silence(), lambda _: waveform[:0], ["the sound is silent"]
    elif evidence == "spectral" and not spec.ear.is_noisy:
        sets, separation = by_peaks(waveform, spec, most, top)
    else:
        laplace = Laplace(respond(waveform, spec, seed), spec, progress)
        sets, separation = from_solver(laplace, most, evidence, top)
    samples = len(np.asarray(sound))

    def as_given(chosen: Array) -> Array:
        rows = [soxr.resample(one, model_hz, rate_hz) for one in separation(chosen)]
        sounds = np.reshape([np.pad(one, (0, samples))[:samples] for one in rows], (-1, samples))
        return sounds / prepared.gain

    return Pitches.of(
        sets, as_given, spec, most, evidence, seed, [*prepared.notes, *notes], rate_hz
    )


@own_threads()
def infer_pitches(
    response: xr.DataArray,
    spec: SpecLike,
    *,
    max_pitches: int = 4,
    evidence: Evidence | None = None,
    progress: Progress = quietly,
) -> Pitches:
    """Infer several pitches from a nerve response, where `estimate_pitches` starts from a sound.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    max_pitches, evidence
        As for `estimate_pitches`.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    Pitches
        Its sounds are at the model's rate and level.

    Examples
    --------
    >>> from bayespitch import inference, models, stimuli
    >>> chord = sum(stimuli.harmonic_complex(f0_hz, range(1, 9), 0.2) for f0_hz in (220, 311))
    >>> inference.infer_pitches(models.hear(chord, 32000, "several"), "several").f0_hz.round()
    array([220., 311.])
    """
    response = checked(response, spec := load_spec(spec).without_alternatives)
    most, evidence = checked_choices(spec, max_pitches, evidence)
    spec, notes = fit_range(spec, response.sizes["time"], None, None)
    sets, separation = from_solver(Laplace(response, spec, progress), most, evidence)
    return Pitches.of(sets, separation, spec, most, evidence, 0, notes, spec.sound.sample_rate_hz)
