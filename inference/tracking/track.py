"""`track_pitch`: from a sound of any length to the posterior over its pitch through time."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.chain import Chain
from ...models.loading import TRACKING_PRESET, SpecLike
from ...models.seeds import Seed, seed_number
from ...models.spec import Spec
from ..choices import EDGE, HEARD_HZ, Evidence, chosen_evidence, widened
from ..threads import Progress, own_threads, quietly
from . import background, register
from .following import WORTH_S, Stretch, by_solver, by_spectra, over_any_drone
from .frames import frame_taper
from .result import PitchTrack
from .smoothing import summarise
from .spectral import SpectralEvidence
from .stream import Blocks, Stream, in_blocks

_STATES = 3_000_000
"""Frames times cells in one stretch, which sets the memory needed."""

_CONTEXT = background.REACH + register.REACH + 1
"""In the background's steps: all that bears on a frame."""
_COLUMNS = 4000
_RATE_HZ = 16000
"""The lowest rate at which the spectral evidence works."""


@lru_cache(maxsize=4)
def spectral_evidence(spec: Spec) -> SpectralEvidence:
    """It is kept, since a batch of short files would spend most of its time making it."""
    rate_hz = max(spec.sound.sample_rate_hz, _RATE_HZ)
    return SpectralEvidence(Chain(spec.edit(sound={"sample_rate_hz": rate_hz}), HEARD_HZ))


@own_threads()
def track_pitch(
    sound: ArrayLike | Blocks,
    rate_hz: float,
    spec: SpecLike = TRACKING_PRESET,
    seed: Seed = 0,
    *,
    fmin_hz: float | None = None,
    fmax_hz: float | None = None,
    channel: int | None = None,
    evidence: Evidence | None = None,
    progress: Progress = quietly,
) -> PitchTrack:
    """Track one pitch through a sound of any length.

    Short frames are scored by the model, and linked by the spec's prior over how a pitch moves.

    Parameters
    ----------
    sound
        An array, as for `hear`; or for a sound too long to hold, a function that gives it from its
        start in blocks of (samples, channels), such as the first thing that `read_blocks` returns.
    rate_hz
        The sample rate, in Hz.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    seed
        For the nerve's noise and the maskers, which only the full evidence draws.
    fmin_hz, fmax_hz
        Replace the ends of the spec's range, in Hz.
    channel
        Which of the sound's channels to use, counted from 0. By default it is the strongest.
    evidence
        ``"spectral"`` is a fast approximation, and the default where it honours the spec. ``"full"``
        runs the solver of `estimate_pitch` on every frame: thousands of times slower.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    PitchTrack
        The pitch and the probability of voicing in each frame, and the notes that they make.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import inference, stimuli
    >>> glide = stimuli.voice(np.geomspace(110, 220, 16000), 16000)
    >>> track = inference.track_pitch(glide, 16000)
    >>> track.time_s[50], track.f0_hz[50].round()
    (np.float64(0.5), np.float64(156.0))
    """
    spec, seed = widened(spec, fmin_hz, fmax_hz), seed_number(seed)
    evidence = chosen_evidence(spec, evidence)
    stream = surveyed(sound, rate_hz, spec, channel, progress)
    spectral = spectral_evidence(spec) if evidence == "spectral" else None
    chain = spectral.chain if spectral else Chain(spec)
    count = max(math.ceil(stream.samples / rate_hz / chain.hop_s - 0.01), 1)
    pooling, parts, images = math.ceil(count / _COLUMNS), [], []
    left = np.zeros((0, chain.nodes[chain.inside].size), np.float32)
    for stretch in _stretches(chain, spectral, stream, count, seed, progress):
        parts.append(_within_range(chain, stretch))
        rows = np.vstack([left, stretch.posterior[:, chain.inside]])
        whole, left = np.split(rows, [len(rows) // pooling * pooling])
        images.append(whole.reshape(-1, pooling, rows.shape[1]).mean(axis=1))
    images += [left.mean(axis=0, keepdims=True)] if len(left) else []
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    outside_hz, fate = columns.pop("outside_hz"), "Those frames are written as unvoiced"
    notes = *stream.notes, *outside_notes(spec, chain.hop_s, outside_hz, fate)
    time_s = np.arange(columns["f0_hz"].size) * chain.hop / chain.rate_hz
    axes = {
        "time_s": time_s[::pooling] + (pooling - 1) / 2 * chain.hop_s,
        "f0_hz": np.exp(chain.nodes[chain.inside]),
    }
    found = {"time_s": time_s} | columns, np.vstack(images), axes
    return PitchTrack(spec, evidence, stream.channel, seed, notes, chain.hop_s, *found)


def surveyed(
    sound: ArrayLike | Blocks, rate_hz: float, spec: Spec, channel: int | None, progress: Progress
) -> Stream:
    """A sound that has been read through, once it is known that it can be tracked."""
    if spec.sound.full_scale_db_spl is not None:
        raise ValueError(
            "a track sets each frame's level itself, so it cannot have full_scale_db_spl"
        )
    progress("reading", 0, 1)
    stream = Stream.survey(
        sound if callable(sound) else in_blocks(sound, rate_hz), rate_hz, channel
    )
    duration_s, needed_s = stream.samples / rate_hz, 2 / spec.range_hz[1]
    if duration_s < needed_s:
        raise ValueError(
            f"the sound of {1000 * duration_s:.3g} ms is too short: two periods of the highest "
            f"pitch searched take {1000 * needed_s:.3g} ms"
        )
    return stream


def _stretches(
    chain: Chain,
    spectral: SpectralEvidence | None,
    stream: Stream,
    count: int,
    seed: int,
    progress: Progress,
) -> Iterator[Stretch]:
    """One after another, each a whole number of the background's steps."""
    hop, step, done, foreground = chain.hop, background.steps_of(chain.hop_s), 0, 0.0
    margin = _CONTEXT * step
    core = min(_STATES // chain.nodes.size, 2**20 // hop, 2**23 // frame_taper(chain.spec).size)
    core = max(core, margin) // step * step
    if not stream.loudest:
        for first in range(0, count, core):
            posterior = np.zeros((min(core, count - first), chain.nodes.size), np.float32)
            yield Stretch(
                posterior, summarise(chain, posterior) | {"level_db": np.zeros(len(posterior))}
            )
        return
    for sound, start, end in stream.stretches(chain.rate_hz, core * hop, margin * hop):
        kept = slice(start // hop, min(math.ceil(end / hop), start // hop + count - done))
        progress("tracking", done, count)
        report = _share_of(progress, done, kept.stop - kept.start, count)
        follow = (
            partial(by_spectra, spectral)
            if spectral
            else partial(by_solver, chain, [seed, done], report)
        )
        (posterior, columns), foreground = over_any_drone(chain, sound, follow, foreground)
        yield Stretch(posterior[kept], {name: values[kept] for name, values in columns.items()})
        done += kept.stop - kept.start


def _share_of(progress: Progress, done: int, size: int, count: int) -> Progress:
    return lambda task, steps, total: progress(task, done + size * steps // total, count)


def _within_range(chain: Chain, stretch: Stretch) -> dict[str, Array]:
    """Its columns for the spec's range. A frame with a pitch beyond that has it as `outside_hz`."""
    columns, (low_hz, high_hz) = stretch.columns, chain.spec.range_hz
    beyond = np.abs(np.log(columns["best_hz"] / columns["best_hz"].clip(low_hz, high_hz))) > EDGE
    outside_hz = columns["f0_hz"] * beyond
    if beyond.any():
        inside = np.zeros_like(stretch.posterior[beyond])
        inside[:, chain.inside] = stretch.posterior[beyond, chain.inside]
        for name, values in summarise(chain, inside).items():
            columns[name][beyond] = values
    for name in ("f0_hz", "best_hz", "low_hz", "high_hz"):
        columns[name] = columns[name].clip(low_hz, high_hz) * (columns[name] > 0)
    return columns | {"outside_hz": outside_hz}


def outside_notes(spec: Spec, hop_s: float, outside_hz: Array, fate: str) -> Iterator[str]:
    """From each frame's pitch beyond the spec's range, or 0 if it has none."""
    low_hz, high_hz = spec.range_hz
    for side, there in [("below", outside_hz < low_hz), ("above", outside_hz > high_hz)]:
        frames = np.flatnonzero(there & (outside_hz > 0))
        if frames.size * hop_s >= WORTH_S:
            yield (
                f"for {frames.size * hop_s:.2f} s in all, first at {frames[0] * hop_s:.2f} s, "
                f"the pitch is outside the range searched: about {np.median(outside_hz[frames]):.1f} Hz, "
                f"{side} {low_hz:g}-{high_hz:g} Hz. {fate}"
            )
