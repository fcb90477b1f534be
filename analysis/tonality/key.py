"""`estimate_key`: from a recording to its key, its tuning, and its keys and chords through time."""

import numpy as np
from numpy.typing import ArrayLike

from ...inference.several.tracks import track_stream
from ...inference.threads import Progress, own_threads, quietly
from ...inference.tracking.stream import Blocks
from ...inference.tracking.track import surveyed
from ...models.loading import HARMONY_PRESET, SpecLike, load_spec
from ...models.messages import hint
from .methods import METHODS, Music, Reading
from .result import KeyResult
from .tones import Tones, notes_in, tuning_cents, why_keyless

MOST_PITCHES = 4
"""More add nothing to the pitch classes that are found in piano music."""


@own_threads()
def estimate_key(
    sound: ArrayLike | Blocks,
    rate_hz: float,
    method: str = "hmm",
    *,
    spec: SpecLike = HARMONY_PRESET,
    channel: int | None = None,
    progress: Progress = quietly,
) -> KeyResult:
    """The home key of a piece of music, which is best given from its start.

    Parameters
    ----------
    sound
        As for `track_pitch`.
    method
        ``"hmm"``, a hidden Markov model of keys and chords; ``"constant-q"``; or ``"musact"``.
    spec
        By which the pitches are inferred. They give every method its tuning, and say if there is a key.

    Examples
    --------
    >>> estimate_key(*soundfile.read("prelude.flac")).key  # doctest: +SKIP
    'F# minor'
    """
    if method not in METHODS:
        raise ValueError(f"'{method}' is not a way to find a key{hint(method, METHODS)}")
    spec = load_spec(spec).without_alternatives
    stream = surveyed(sound, rate_hz, spec, channel, progress)
    tracks = track_stream(stream, spec, 0, MOST_PITCHES, None, progress)
    notes, duration_s = notes_in(tracks), stream.samples / rate_hz
    cents = tuning_cents(notes)
    music = Music(stream, Tones.of(notes, duration_s, cents), cents)
    if reason := why_keyless(tracks):
        nothing = Reading(np.zeros(24), np.zeros((len(music.tones.classes), 24)))
        return KeyResult(method, (*tracks.notes, f"no key: {reason}"), duration_s, music, nothing)
    return KeyResult(method, tracks.notes, duration_s, music, METHODS[method](music))
