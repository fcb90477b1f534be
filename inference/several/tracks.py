"""`track_pitches`: from a sound of any length to its several pitches through time."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import optimize

from ...models.arrays import Array
from ...models.hearing import respond
from ...models.loading import SEVERAL_PRESET, SpecLike
from ...models.part import POWER
from ...models.seeds import Seed, seed_number
from ...models.spec import Spec
from ..choices import Evidence, chosen_evidence, widened
from ..threads import Progress, own_threads, quietly, spread
from ..tracking.spectral import louder_nearby
from ..tracking.stream import Blocks, Stream
from ..tracking.track import outside_notes, surveyed
from . import lattice
from .peaks import peaks_in
from .pitches import top_hz
from .sets import Sets, is_inside
from .spectral import peak_evidence
from .track_result import PitchTracks

_CORE_S, _MARGIN_S = 60.0, 4.0
"""A stretch that is followed at once, which sets the memory needed, and its context on each side."""
_BATCH = 64
"""Frames that one thread takes in turn, each starting from the set that the last one found."""
_LONGEST_LEAP = 1.0
"""In log f0: a voice that would leap further, or has been silent, is as good a place as a new one."""

Frame = tuple[Sets, Callable[[Array], Array]]
"""Its sets, and a function from a set's candidates to their shares of its power."""


def _by_peaks(frames: Array, maskers: Array, spec: Spec, most: int, top: float) -> list[Frame]:
    evidence, out = peak_evidence(spec, most), []
    before = Sets.of_silence()
    for heard in peaks_in(frames, spec.sound.sample_rate_hz, top, maskers):
        found = evidence.candidates(heard)[1]
        onward = lattice.carried(before, found.log_f0)[before.members[0]]
        before = lattice.leading(evidence.sets(found, (onward & -onward).tolist()))
        out.append((before, lambda chosen, found=found: evidence.powers(found, chosen).sum(axis=1)))
    return out


def _by_solver(frame: Array, masker: float, spec: Spec, most: int, seeds: list[int]) -> Frame:
    from ..solver import Laplace
    from .full import search_sets

    rng = np.random.default_rng(seeds)
    frame = frame - frame.mean() + rng.normal(0, np.sqrt(masker * frame.var() + 1e-20), frame.size)
    response = respond(frame * np.sqrt(POWER) / frame.std(), spec, rng)
    sets, sounds = search_sets(Laplace(response, spec), most)
    shares = np.zeros(sets.log_f0.size)
    for members in sets.members[1:]:  # now, so that the solver's matrices need not be kept
        shares[members] = sounds(np.flatnonzero(members)).var(axis=1) / POWER
    return sets, shares.__getitem__


def _found(
    stream: Stream, spec: Spec, most: int, evidence: Evidence, seed: int, progress: Progress
) -> Iterator[Array]:
    """For each frame, (source, 4): log f0, its SD, its probability and its level in decibels."""
    rate_hz, prior, done = spec.sound.sample_rate_hz, spec.sources, 0
    hop, half = max(round(prior.hop_ms / 1000 * rate_hz), 1), round(prior.frame_ms / 2000 * rate_hz)
    count = max(math.ceil(stream.samples / stream.rate_hz * rate_hz / hop - 0.01), 1)
    if not stream.loudest:
        yield from np.zeros((count, 0, 4))
        return
    core, margin = (hop * math.ceil(span_s * rate_hz / hop) for span_s in (_CORE_S, _MARGIN_S))
    for sound, start, end in stream.stretches(rate_hz, core, margin):
        frames = sliding_window_view(np.pad(sound, (half, half + hop)), 2 * half)[::hop]
        frames = frames[: math.ceil(max(sound.size, 1) / hop) + 1]
        powers = np.einsum("ft,ft,t->f", frames, frames, np.hanning(2 * half) / half) + 1e-20
        level_db, track = 10 * np.log10(powers), spec.track
        louder_db = np.maximum(*louder_nearby(level_db, track.masking_db_per_s * hop / rate_hz))
        maskers = np.maximum(10 ** ((louder_db + track.masking_db - level_db) / 10) - 1, 0)

        def batch(first: int, frames: Array = frames, maskers: Array = maskers, at: int = done) -> list[Frame]:
            some = range(first, min(first + _BATCH, len(frames)))
            progress("tracking", min(at + first, count), count)
            if evidence == "spectral":
                return _by_peaks(frames[some], maskers[some], spec, most, top_hz(spec, stream.rate_hz))
            return [_by_solver(frames[i], maskers[i], spec, most, [seed, at, i]) for i in some]

        scored = [one for some in spread(batch, range(0, len(frames), _BATCH)) for one in some]
        log_counts = prior.log_counts(most, spec.period.p_periodic)
        linked = lattice.linked([sets for sets, _ in scored], log_counts, prior)
        for frame in range(start // hop, min(math.ceil(end / hop), start // hop + count - done)):
            sets, done = linked[frame], done + 1
            chosen = sets.best(is_inside(sets.log_f0, spec.range_hz), most)
            levels_db = level_db[frame] + 10 * np.log10(scored[frame][1](chosen) + 1e-6)
            yield np.array([sets.log_f0[chosen], sets.sd[chosen], sets.probabilities[chosen], levels_db]).T


def _in_voices(frames: list[Array], most: int) -> Array:
    """(frame, voice, 4), with NaN where a voice is silent. A pitch stays in the voice that it had."""
    out, last = np.full((len(frames), most, 4), np.nan), np.full(most, np.inf)
    for row, found in zip(out, frames, strict=True):
        leaps = np.minimum(np.abs(found[:, :1] - last), _LONGEST_LEAP)
        own, voices = optimize.linear_sum_assignment(np.sqrt(leaps))  # so that held notes stay put
        row[voices], last[voices] = found[own], found[own, 0]
    return out


@own_threads()
def track_pitches(
    sound: ArrayLike | Blocks,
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
) -> PitchTracks:
    """Score sets of pitches in short frames, and link them by the spec's prior over their changes.

    The arguments are those of `track_pitch` and `estimate_pitches`.
    """
    spec, seed = widened(spec, fmin_hz, fmax_hz).without_alternatives, seed_number(seed)
    evidence, _ = chosen_evidence(spec, evidence), spec.sources.log_counts(max_pitches, 0.5)
    stream, most = surveyed(sound, rate_hz, spec, channel, progress), int(max_pitches)
    found = list(_found(stream, spec, most, evidence, seed, progress))
    inside = [is_inside(one[:, 0], spec.range_hz) for one in found]
    outside = [np.exp(one[~own, 0]).max(initial=0) for one, own in zip(found, inside, strict=True)]
    voices = _in_voices([one[own] for one, own in zip(found, inside, strict=True)], most)
    model_hz = spec.sound.sample_rate_hz
    hop_s = max(round(spec.sources.hop_ms / 1000 * model_hz), 1) / model_hz
    notes = *stream.notes, *outside_notes(spec, hop_s, np.array(outside), "It is left out")
    return PitchTracks(spec, evidence, stream.channel, seed, notes, hop_s, voices)
