"""`track_pitches`: from a sound of any length to its several pitches through time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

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
from ..choices import Evidence, widened
from ..solver import Laplace
from ..threads import Progress, own_threads, quietly, spread
from ..tracking.melody import STEP
from ..tracking.spectral import louder_nearby
from ..tracking.stream import Blocks, Stream
from ..tracking.track import outside_notes, surveyed
from . import lattice
from .peaks import highest_hz, peaks_in
from .pitches import checked_choices, from_solver
from .sets import Sets, is_inside
from .spectral import peak_evidence
from .track_result import PitchTracks

_CORE_S, _MARGIN_S = 60.0, 4.0
"""A stretch that is followed at once, which sets the memory needed, and its context on each side."""
_BATCH = 64
"""Frames that one thread takes in turn, each starting from the set that the last one found."""
_SEPARATED = 8
"""With the solver, so many of a frame's best sets give their sources' levels."""
_EDGE_DB = 6.0
_LONGEST_LEAP = 1.0
"""In log f0: a voice that would leap further, or has been silent, is as good a place as a new one."""

Frame = tuple[Sets, Callable[[Array], Array]]
"""Its sets, and a function from a set's candidates to their partials' shares of its power."""


def _by_peaks(frames: Array, maskers: Array, spec: Spec, most: int, top: float) -> list[Frame]:
    evidence, before = peak_evidence(spec, most), None
    out: list[Frame] = []
    for heard in peaks_in(frames, spec.sound.sample_rate_hz, top, maskers):
        weighed = evidence.weighed(heard, before)
        sets = weighed.sets
        before = sets.log_f0[sets.bits[sets.log_joint.argmax()] & sets.units != 0]
        out.append((sets, weighed.powers))
    return out


def _by_solver(
    frame: Array, masker: float, spec: Spec, most: int, evidence: Evidence, seeds: list[int]
) -> Frame:
    rng = np.random.default_rng(seeds)
    frame = frame - frame.mean() + rng.normal(0, np.sqrt(masker * frame.var() + 1e-20), frame.size)
    response = respond(frame * np.sqrt(POWER) / frame.std(), spec, rng)
    sets, sounds = from_solver(Laplace(response, spec), most, evidence)
    shares = np.zeros((sets.log_f0.size, 1))  # found now, so that the solver need not be kept
    for members in sets.members[np.argsort(sets.log_joint)[-_SEPARATED:]]:
        shares[members, 0] = sounds(np.flatnonzero(members)).var(axis=1) / POWER
    return sets, shares.__getitem__


@dataclass(frozen=True)
class _Follower:
    stream: Stream
    spec: Spec
    most: int
    evidence: Evidence
    seed: int
    progress: Progress

    @property
    def hop(self) -> int:
        return max(round(self.spec.sources.hop_ms / 1000 * self.spec.sound.sample_rate_hz), 1)

    @property
    def hop_s(self) -> float:
        return self.hop / self.spec.sound.sample_rate_hz

    @property
    def count(self) -> int:
        return max(math.ceil(self.stream.samples / self.stream.rate_hz / self.hop_s - 0.01), 1)

    def _scored(self, sound: Array, done: int) -> tuple[list[Frame], Array]:
        """A stretch's frames, and their levels."""
        spec, track = self.spec, self.spec.track
        half = round(spec.sources.frame_ms / 2000 * spec.sound.sample_rate_hz)
        frames = sliding_window_view(np.pad(sound, (half, half + 1)), 2 * half)[:: self.hop]
        powers = np.einsum("ft,ft,t->f", frames, frames, np.hanning(2 * half) / half)
        level_db = 10 * np.log10(powers + 1e-20)
        # What is far softer than the sound nearby, as an echo is, lies under a floor.
        louder_db = np.maximum(*louder_nearby(level_db, track.masking_db_per_s * self.hop_s))
        maskers = np.maximum(10 ** ((louder_db + track.masking_db - level_db) / 10) - 1, 0)
        is_quick = self.evidence == "spectral" and not spec.ear.is_noisy
        size, top = _BATCH if is_quick else 1, highest_hz(spec, self.stream.rate_hz)

        def batch(at: int) -> list[Frame]:
            self.progress("tracking", min(done + at, self.count), self.count)
            if is_quick:
                return _by_peaks(
                    frames[at : at + size], maskers[at : at + size], spec, self.most, top
                )
            seeds = [self.seed, done, at]
            return [_by_solver(frames[at], maskers[at], spec, self.most, self.evidence, seeds)]

        return [
            one for some in spread(batch, range(0, len(frames), size)) for one in some
        ], level_db

    def found(self) -> Iterator[Array]:
        """For each frame, (source, 4): log f0, its SD, its probability and its level in decibels."""
        if not self.stream.loudest:
            yield from np.zeros((self.count, 0, 4))
            return
        hop, spec, done = self.hop, self.spec, 0
        log_counts = spec.sources.log_counts(self.most, spec.period.p_periodic)
        spans = (hop * math.ceil(span_s / self.hop_s) for span_s in (_CORE_S, _MARGIN_S))
        for sound, start, end in self.stream.stretches(spec.sound.sample_rate_hz, *spans):
            scored, level_db = self._scored(sound, done)
            linked = lattice.linked([sets for sets, _ in scored], log_counts, spec.sources)
            columns = np.stack([linked.log_f0, linked.sd, linked.probabilities, linked.sd], axis=2)
            for frame in range(start // hop, max(math.ceil(end / hop), 1))[: self.count - done]:
                (own,), done = np.nonzero(linked.chosen[frame]), done + 1
                found, shares = columns[frame, own], scored[frame][1](own).sum(axis=1)
                found[:, 3] = level_db[frame] + 10 * np.log10(shares + 1e-6)
                yield found


def _in_voices(frames: list[Array], most: int) -> Array:
    """(frame, voice, 4), with NaN where a voice is silent. A pitch stays in the voice that it had."""
    out, last = np.full((len(frames), most, 4), np.nan), np.full(most, np.inf)
    for row, found in zip(out, frames, strict=True):
        leaps = np.minimum(np.abs(found[:, :1] - last), _LONGEST_LEAP)
        own, voices = optimize.linear_sum_assignment(np.sqrt(leaps))  # so that held notes stay put
        row[voices], last[voices] = found[own], found[own, 0]
    return out


def _trimmed(voices: Array, reach: int) -> Array:
    """Without the frames that hold a note only at their edge, or only its echo.

    A window that is centred on a note's start or end has it at half its amplitude.
    """
    padded = np.pad(voices, ((reach, reach), (0, 0), (0, 0)), constant_values=np.nan)
    around = sliding_window_view(padded, 2 * reach + 1, axis=0)
    same = np.abs(around[:, :, 0] - voices[..., :1]) < STEP
    louder = same & (around[:, :, 3] > voices[..., 3:] + _EDGE_DB)
    begins, ends = (
        ~same[..., 0] & louder[..., reach:].any(-1),
        ~same[..., -1] & louder[..., :reach].any(-1),
    )
    return np.where((begins | ends)[..., None], np.nan, voices)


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
    """Track several pitches at once through a sound of any length.

    Sets of pitches are scored in short frames, and linked by the spec's prior over their changes.

    Parameters
    ----------
    sound
        An array, or for a long file what `read_blocks` returns first, as for `track_pitch`.
    rate_hz
        The sample rate, in Hz.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    seed
        An integer, a NumPy `Generator`, or None for fresh randomness.
    max_pitches, evidence
        As for `estimate_pitches`.
    fmin_hz, fmax_hz
        Replace the ends of the spec's range, in Hz.
    channel
        Which of the sound's channels to use, counted from 0. By default it is the strongest.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    PitchTracks
        Each frame's pitches, and the notes that they make.

    Examples
    --------
    >>> from bayespitch import inference, stimuli
    >>> chord = sum(stimuli.harmonic_complex(f0_hz, range(1, 9), 1.0) for f0_hz in (220, 311))
    >>> inference.track_pitches(chord, 32000).f0_hz[15].round()
    array([220., 311.])
    """
    spec = widened(spec, fmin_hz, fmax_hz).without_alternatives
    checked_choices(spec, max_pitches, evidence)  # before a long sound is read
    stream = surveyed(sound, rate_hz, spec, channel, progress)
    return track_stream(stream, spec, seed_number(seed), max_pitches, evidence, progress)


def track_stream(
    stream: Stream, spec: Spec, seed: int, most: int, evidence: Evidence | None, progress: Progress
) -> PitchTracks:
    """`track_pitches` of a sound that has been `surveyed`."""
    most, evidence = checked_choices(spec, most, evidence)
    follower = _Follower(stream, spec, most, evidence, seed, progress)
    found, hop_s = list(follower.found()), follower.hop_s
    inside = [is_inside(one[:, 0], spec.range_hz) for one in found]
    outside = [np.exp(one[~own, 0]).max(initial=0) for one, own in zip(found, inside, strict=True)]
    voices = _in_voices([one[own] for one, own in zip(found, inside, strict=True)], most)
    voices = _trimmed(voices, math.ceil(spec.sources.frame_ms / 2000 / hop_s))
    notes = *stream.notes, *outside_notes(spec, hop_s, np.array(outside), "It is left out")
    return PitchTracks(spec, evidence, stream.channel, seed, notes, hop_s, voices)
