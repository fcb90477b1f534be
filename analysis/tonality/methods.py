"""The ways to name a key. Each gives the home key's probabilities, and those of each frame."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from ...inference.tracking.stream import Stream
from ...models.arrays import Array
from ...models.musact import CHORDS as CHORD_UNITS
from ...models.musact import KEY_UNITS, WIRED
from .harmony import CHORDS, Harmony
from .key_map import cadence_profiles
from .profiles import HOP, RATE_HZ, constant_q_profiles, standardised
from .tones import FRAME_S, Tones

QUALITIES = ("maj", "min", "dim")
_NEARBY_S = 3.0
"""The SD of the window over which a profile is taken, for the key at one moment."""
_STRETCH, _MARGIN = 256 * HOP, 4 * HOP
_PROFILE_NATS, _MUSACT_NATS = 20.0, 40.0
"""For a correlation, and for an activation over the mean. They only roughly calibrate the probabilities."""


class Music:
    """A sound, and the tones that were inferred in it."""

    def __init__(self, stream: Stream, tones: Tones, tuning_cents: float) -> None:
        self.stream, self.tones, self.tuning_cents = stream, tones, tuning_cents

    @cached_property
    def profiles(self) -> Array:
        """The constant-Q profile of each frame of `tones`."""
        parts = [
            constant_q_profiles(sound, RATE_HZ, self.tuning_cents)[first // HOP : -(-last // HOP)]
            for sound, first, last in self.stream.stretches(RATE_HZ, _STRETCH, _MARGIN)
        ]
        return np.vstack(parts)[: len(self.tones.classes)]

    @property
    def nearby(self) -> Array:
        """The same, smoothed over some seconds."""
        return ndimage.gaussian_filter1d(self.profiles, _NEARBY_S / FRAME_S, axis=0)


class Reading(NamedTuple):
    """Probabilities: of each home key, over (frame, key), and over (frame, quality and root) if known."""

    home: Array
    keys: Array
    chords: Array | None = None


def by_harmony(music: Music) -> Reading:
    """The hidden Markov model."""
    model = Harmony.fitted()
    posterior = model.course(music.tones).posterior
    names = [
        12 * QUALITIES.index(quality) + (key + root) % 12
        for key in range(24)
        for root, quality in CHORDS[key // 12]
    ]
    keys, chords = posterior.sum(axis=2), posterior.reshape(-1, len(names)) @ np.eye(36)[names]
    return Reading(model.home_key(music.tones, keys), keys, chords)


def by_profile(music: Music) -> Reading:
    """The correlation of the constant-Q profile with those of cadences in each key."""
    references = _PROFILE_NATS * standardised(cadence_profiles().mean(axis=1)).T
    whole, nearby = (standardised(p) @ references for p in (music.profiles.sum(0), music.nearby))
    return Reading(special.softmax(whole), special.softmax(nearby, axis=1))


def by_musact(music: Music) -> Reading:
    """MUSACT has no minor keys. So a key is scored by its signature's unit and its tonic chord's."""

    def chances(activations: Array) -> Array:
        signatures = activations[..., KEY_UNITS]
        both = np.concatenate([signatures, np.roll(signatures, -3, axis=-1)], axis=-1)
        scores = activations[..., CHORD_UNITS].copy()
        for own in both, scores:
            own /= own.mean(axis=-1, keepdims=True) + 1e-100
        return special.softmax(_MUSACT_NATS * (scores + both) / 2, axis=-1)

    activations = WIRED.hear(music.tones.classes)
    return Reading(chances(activations.sum(axis=0)), chances(activations))


METHODS: dict[str, Callable[[Music], Reading]] = {
    "hmm": by_harmony,
    "constant-q": by_profile,
    "musact": by_musact,
}
