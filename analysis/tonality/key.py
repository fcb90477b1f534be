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
    """Find the home key of a piece of music, its tuning, and its keys and chords through time.

    Parameters
    ----------
    sound
        An array, or for a long file what `read_blocks` returns first. Give the piece from its start,
        which says most about its key.
    rate_hz
        The sample rate, in Hz.
    method
        ``"hmm"``, a hidden Markov model of keys and chords; ``"constant-q"``; or ``"musact"``.
    spec
        By which the pitches are inferred. They give every method its tuning, and say if there is a key.
    channel
        Which of the sound's channels to use, counted from 0. By default it is the strongest.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    KeyResult
        Its `key` is None for silence, noise and speech.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, stimuli
    >>> chords = [(196, 247, 294), (262, 330, 392), (294, 370, 440), (196, 247, 294)]  # G, C, D, G
    >>> bars = [sum(stimuli.harmonic_complex(hz, range(1, 6), 1.0) for hz in one) for one in chords]
    >>> analysis.estimate_key(np.concatenate(bars), 32000).key
    'G major'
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
