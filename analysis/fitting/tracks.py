"""How well a spec tracks whole recordings."""

from collections.abc import Sequence

import numpy as np

from ...inference.threads import spread
from ...inference.tracking.smoothing import TOLERANCE_CENTS
from ...inference.tracking.track import track_pitch
from ...models.arrays import Array
from ...models.chain import CENT
from ...models.spec import Spec
from .corpus import Clip

_LAPSE = 0.01
"""Added to each frame's probability, lest a few wrong labels decide the fit."""


def track_scores(spec: Spec, clips: Sequence[Clip]) -> dict[str, float]:
    """Over labelled frames: the mean log probability of the label, and the pitch F1 at 50 cents."""

    def scored(clip: Clip) -> Array:
        track = track_pitch(clip.sound, clip.rate_hz, spec)
        frames = np.rint(clip.time_s / track.hop_s).astype(int).clip(0, track.time_s.size - 1)
        log_f0, voiced = np.log(np.maximum(clip.f0_hz, 1)), clip.f0_hz > 0
        image = track.posterior
        cents = np.abs(np.log(image["f0_hz"].values) - log_f0[:, None]) / CENT
        near = np.clip(0.5 + (TOLERANCE_CENTS - cents) / spec.track.cell_cents, 0, 1)
        rows = np.rint(np.interp(clip.time_s, image["time_s"], np.arange(len(image)))).astype(int)
        chances = np.where(
            voiced, np.sum(image.values[rows] * near, axis=1), 1 - track.p_voiced[frames]
        )
        found_hz = track.f0_hz[frames]
        right = voiced & (np.abs(np.log(np.maximum(found_hz, 1)) - log_f0) < TOLERANCE_CENTS * CENT)
        return np.sum([np.log(chances + _LAPSE), right, found_hz > 0, voiced], axis=1)

    log_score, right, called, voiced = np.sum(spread(scored, clips), axis=0)
    count = sum(clip.time_s.size for clip in clips)
    return {"log-score": float(log_score / count), "f1": float(2 * right / max(called + voiced, 1))}
