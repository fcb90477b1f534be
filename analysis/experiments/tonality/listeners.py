"""The models that the experiment compares. Each says how well every tone and chord fits what it heard."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ....inference.several.tracks import track_pitches
from ....models.arrays import Array
from ....models.keys import transposed
from ....models.loading import HARMONY_PRESET
from ....models.musact import CHORDS, TONES, Musact, leaky
from ...tonality import harmony
from ...tonality.cadences import CHORD_HOPS, CHORD_S, played, triad
from ...tonality.key import MOST_PITCHES
from ...tonality.profiles import RATE_HZ, constant_q_profiles, standardised
from ...tonality.tones import Tones, notes_in

BASELINE = "leaky memory"
_ECHO_KEPT = 0.84
"""Of the leaky memory, from one frame to the next: a time constant of 1.5 s."""


class Passage:
    """A sound at `RATE_HZ` with an event every `CHORD_S`, and what the models take from it."""

    def __init__(self, sound: Array) -> None:
        self.sound = sound

    @cached_property
    def notes(self) -> Array:
        """The pitches that are inferred in it."""
        return notes_in(
            track_pitches(self.sound, RATE_HZ, HARMONY_PRESET, max_pitches=MOST_PITCHES)
        )

    @cached_property
    def tones(self) -> Tones:
        """In each frame."""
        return Tones.of(self.notes, self.sound.size / RATE_HZ)

    @property
    def events(self) -> Array:
        """(event, pitch class)."""
        return self.tones.classes.reshape(-1, CHORD_HOPS, 12).mean(axis=1)

    @property
    def pitches(self) -> list[Array]:
        """The unrounded midi numbers in the middle of each event."""
        middles_s, (starts_s, ends_s, midi) = (
            CHORD_S * (np.arange(len(self.events)) + 0.5),
            self.notes.T,
        )
        return [midi[(starts_s <= time_s) & (time_s < ends_s)] for time_s in middles_s]

    @cached_property
    def profiles(self) -> Array:
        """Constant-Q, in each frame."""
        return constant_q_profiles(self.sound, RATE_HZ)


class Fit(NamedTuple):
    """Of each pitch class, and of each major and then each minor triad."""

    tones: Array
    chords: Array


Listener = Callable[[Passage, Array], Fit]
"""From a context, and the constant-Q profile of each of the 24 triads as it would then be played."""


def target_profiles(harmonics: tuple[int, ...]) -> Array:
    """The second argument of a `Listener`."""
    profiles = constant_q_profiles(played(map(triad, range(24)), harmonics), RATE_HZ)
    return profiles.reshape(24, -1, 12).mean(axis=1)


def _by_likeness(kept: float, context: Passage, targets: Array) -> Fit:
    echo = leaky(context.profiles, kept)[-1]
    return Fit(echo, standardised(targets) @ standardised(echo))


def _by_musact(network: Musact, context: Passage, _: Array) -> Fit:
    activations = network.hear(context.events)[-1]
    return Fit(activations[TONES], activations[CHORDS])


def _by_harmony(context: Passage, _: Array) -> Fit:
    """The log chance of each tone in the keys that it is now in, and of each triad's tones under those."""
    model = harmony.Harmony.fitted()
    keys = model.course(context.tones).posterior[-1].sum(axis=1)
    chances = model.entries.repeat(12, axis=0) * keys[:, None]
    tones = transposed(model.tones).swapaxes(1, 2).reshape(24, -1, 12)
    triads = tones[..., list(map(triad, range(24)))].prod(axis=-1)
    return Fit(*(np.log(np.tensordot(chances, own)) for own in (tones, triads)))


def listeners(networks: dict[str, Musact]) -> dict[str, Listener]:
    """By name, with these forms of MUSACT first."""
    return {name: partial(_by_musact, network) for name, network in networks.items()} | {
        "hidden Markov model": _by_harmony,
        "constant-Q profile": partial(_by_likeness, 1.0),
        BASELINE: partial(_by_likeness, _ECHO_KEPT),
    }
