"""`track_pitch`: from a sound of any length to the posterior over its pitch through time."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.chain import Chain
from ...models.loading import TRACKING_PRESET, SpecLike, load_spec
from ...models.seeds import Seed, seed_number
from ...models.spec import Spec, with_range
from ..threads import Progress, own_threads, quietly, spread
from .frames import Frames, frame_taper, independent_hop
from .result import PitchTrack
from .smoothing import smooth, summarise
from .spectral import BATCH, SpectralEvidence
from .steady import without_steady_background
from .stream import Blocks, Stream, in_blocks

Evidence = Literal["spectral", "full"]

_STATES = 3_500_000
"""Frames times cells in one stretch, which sets the memory needed."""

_CONTEXT_S = 2.0
_COLUMNS = 4000

# A batch of short files would otherwise spend much of its time making these.
_chain = lru_cache(maxsize=4)(Chain)
_spectral = lru_cache(maxsize=4)(SpectralEvidence)


def tracking_spec(spec: SpecLike, fmin_hz: float | None, fmax_hz: float | None) -> Spec:
    """A spec with its range replaced, and with its sample rate raised if `fmax_hz` needs that."""
    spec = load_spec(spec)
    if fmax_hz is not None and 0.45 * spec.sound.sample_rate_hz < fmax_hz < math.inf:
        spec = spec.edit(sound={"sample_rate_hz": min(4000 * math.ceil(fmax_hz / 1800), 48000)})
    return with_range(spec, fmin_hz, fmax_hz)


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
    """Score short frames by the model, and link them by the spec's prior over consecutive ones.

    Parameters
    ----------
    sound
        An array, as for `hear`; or for a sound too long to hold, a function that gives it from its
        start in blocks of (samples, channels), such as the first thing that `read_blocks` returns.
    spec
        A spec, or what `load_spec` takes.
    seed
        For the nerve's noise and the maskers, which only the full evidence draws.
    fmin_hz, fmax_hz
        Replace the spec's range.
    evidence
        ``"spectral"`` is a fast approximation, and the default where it honours the spec.
        ``"full"`` runs the solver of `estimate_pitch` on every frame: thousands of times slower.
    """
    spec, seed = tracking_spec(spec, fmin_hz, fmax_hz), seed_number(seed)
    if spec.sound.full_scale_db_spl is not None:
        raise ValueError(
            "a track sets each frame's level itself, so it cannot have full_scale_db_spl"
        )
    extra = "an ear" if spec.ear.is_noisy else spec.source.unlike_a_comb
    evidence = evidence or ("full" if extra else "spectral")
    if evidence not in get_args(Evidence):
        raise ValueError(f"evidence must be one of {get_args(Evidence)}, not {evidence!r}")
    if evidence == "spectral" and extra:
        raise ValueError(f"the spectral evidence cannot have {extra}, as spec '{spec.name}' does")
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
    chain = _chain(spec)
    count = math.ceil(round(duration_s * spec.sound.sample_rate_hz) / chain.hop)
    pooling, parts, images = math.ceil(count / _COLUMNS), [], []
    for posterior in _posteriors(chain, stream, count, pooling, evidence, seed, progress):
        parts.append(summarise(chain, posterior))
        whole = np.pad(posterior, ((0, -len(posterior) % pooling), (0, 0)), mode="edge")
        images.append(whole.reshape(-1, pooling, chain.nodes.size).mean(axis=1))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    time_s = np.arange(columns["f0_hz"].size) * chain.hop / spec.sound.sample_rate_hz
    axes = {
        "time_s": time_s[::pooling] + (pooling - 1) / 2 * chain.hop_s,
        "f0_hz": np.exp(chain.nodes),
    }
    found = {"time_s": time_s} | columns, np.vstack(images), axes
    return PitchTrack(spec, evidence, stream.channel, seed, *found)


def _posteriors(
    chain: Chain,
    stream: Stream,
    count: int,
    pooling: int,
    evidence: Evidence,
    seed: int,
    progress: Progress,
) -> Iterator[Array]:
    """(frame, cell) for one stretch after another, each a whole number of the image's columns."""
    spec, hop, rate_hz = chain.spec, chain.hop, chain.spec.sound.sample_rate_hz
    margin = math.ceil(_CONTEXT_S / chain.hop_s)
    core = min(_STATES // chain.nodes.size, 2**20 // hop, 2**23 // frame_taper(spec).size)
    core = pooling * math.ceil(max(core, margin) / pooling)
    if not stream.loudest:
        for first in range(0, count, core):
            yield np.zeros((min(core, count - first), chain.nodes.size), np.float32)
        return
    spectral = _spectral(chain) if evidence == "spectral" else None
    size, done = BATCH if spectral else 1, 0

    def score(job: tuple[int, Frames]) -> Array:
        if spectral:
            return spectral(job[1])
        from .full import full_evidence

        return full_evidence(chain, job[1], np.random.default_rng([seed, job[0]]))

    def report(task: str, batches: int, total: int) -> None:
        progress(task, done + (last - first) * batches // total, count)

    for sound, start, end in stream.stretches(rate_hz, core * hop, margin * hop):
        sound = without_steady_background(sound, spec)
        frames, first, last = Frames.of(sound, hop, spec), start // hop, math.ceil(end / hop)
        jobs = [(done - first + i, frames[i : i + size]) for i in range(0, len(frames), size)]
        log_ratios = np.vstack(spread(score, jobs, report, "tracking"))
        # Frames overlap, so each counts for only the share of its evidence that is new.
        log_ratios *= min(hop / independent_hop(frames.taper), 1.0)
        yield smooth(chain, log_ratios)[first:last]
        done += last - first
