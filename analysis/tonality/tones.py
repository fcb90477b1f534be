"""Pitches as music: their tuning, whether they are notes at all, and their pitch classes through time."""

from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage, special

from ...inference.several.track_result import PitchTracks
from ...inference.tracking.melody import midi_number
from ...models.arrays import Array

FRAME_S = 0.256
"""About the shortest that a harmony lasts."""
_MIDI = 128
_BASS_FRAMES, _BASS_SEMITONES = 5, 4.0
"""A frame's lowest note is less of a bass the further it lies above the lowest of so many frames."""
_PASSAGE_S = 10.0
"""Players keep one tuning for at least this long."""
_CONCENTRATIONS = np.array([1.0, 3.0, 9.0, 27.0, 81.0])
"""Of notes around their semitones, as von Mises's κ: from a singer's to a keyboard's."""
_ON_THE_GRID_NATS = 3.0
_HELD_S, _HELD_SHARE = 0.25, 0.75
"""Singing that is out of tune still holds this share of its pitches for so long, and speech does not."""
_SUNG_S, _SUNG_SHARE = 4.0, 0.35
"""And they fill so long, and this share of the sound, which a drawl or a passing engine does not."""
_FEWEST_CLASSES, _SOME = 3, 0.03
"""A key needs so many pitch classes, each with this share of the time. A hum or a drone has fewer."""


def notes_in(tracks: PitchTracks) -> Array:
    """Rows of start_s, end_s and an unrounded midi number: one for each pitch in each frame."""
    f0_hz = tracks.frames["f0_hz"].values
    frames, voices = np.nonzero(f0_hz > 0)
    starts_s = tracks.time_s[frames] - tracks.hop_s / 2
    return np.column_stack([starts_s, starts_s + tracks.hop_s, midi_number(f0_hz[frames, voices])])


def tuning_cents(notes: Array) -> float:
    """From A4 at 440 Hz, between -50 and 50."""
    turn = np.diff(notes[:, :2])[:, 0] @ np.exp(2j * np.pi * notes[:, 2])
    return float(100 * np.angle(turn) / (2 * np.pi))


def _grid_nats(notes: Array, numbers: Array) -> float:
    """The log Bayes factor for a grid of semitones, in some passages, over pitches that fall anywhere.

    Each note of the scale counts once in a passage, so that one long hum is no evidence.
    """
    passages = (notes[:, 1] // _PASSAGE_S).astype(int)
    turns = np.zeros((passages.max() + 1, _MIDI), complex)
    np.add.at(turns, (passages, numbers), np.exp(2j * np.pi * notes[:, 2]))
    lengths, counts = np.abs(np.sign(turns).sum(axis=1)), np.count_nonzero(turns, axis=1)

    def log_bessel(x: Array) -> Array:
        return np.log(special.i0e(x)) + x

    kappa = _CONCENTRATIONS[:, None]
    nats = log_bessel(kappa * lengths) - counts * log_bessel(kappa)
    return float(np.sum(np.logaddexp(0, special.logsumexp(nats, 0, 1 / kappa.size)) - np.log(2)))


def _is_sung(tracks: PitchTracks) -> bool:
    midi = midi_number(tracks.frames["f0_hz"].values)
    span, least = max(round(_HELD_S / tracks.hop_s), 2), _SUNG_S / tracks.hop_s
    if len(midi) < max(span, least):
        return False
    starts = np.ptp(np.lib.stride_tricks.sliding_window_view(midi, span, axis=0), axis=2) < 1
    held = np.any([np.pad(starts, ((i, span - 1 - i), (0, 0))) for i in range(span)], axis=0)
    is_long = held.any(axis=1).sum() > max(least, _SUNG_SHARE * len(midi))
    return bool(is_long and held.sum() > _HELD_SHARE * np.isfinite(midi).sum())


def why_keyless(tracks: PitchTracks) -> str | None:
    """The reason, if a sound's pitches are not those of music."""
    if not len(notes := notes_in(tracks)):
        return "it has no pitch"
    numbers = _numbers(notes, tuning_cents(notes))
    if np.count_nonzero(np.bincount(numbers % 12) > _SOME * len(notes)) < _FEWEST_CLASSES:
        return "it has fewer than three pitch classes"
    if _grid_nats(notes, numbers) < _ON_THE_GRID_NATS and not _is_sung(tracks):
        return "its pitches are neither held nor in tune with one another"
    return None


def _numbers(notes: Array, cents: float) -> Array:
    return np.rint(notes[:, 2] - cents / 100).astype(int).clip(0, _MIDI - 1)


class Tones(NamedTuple):
    """(frame, pitch class): the share of each frame for which a class sounds, and is the bass."""

    classes: Array
    bass: Array

    @classmethod
    def of(cls, notes: Array, duration_s: float, cents: float = 0.0) -> Self:
        """From rows of start_s, end_s and midi, which are so many cents sharp."""
        count = max(int(np.ceil(duration_s / FRAME_S - 0.01)), 1)
        # Each note adds a ramp where it starts and takes one away where it ends.
        steps, numbers = np.zeros((count + 2, _MIDI), np.float32), _numbers(notes, cents)
        for times_s, sign in zip(notes[:, :2].T, (1, -1), strict=True):
            frames, late = np.divmod((times_s / FRAME_S).clip(0, count), 1)
            np.add.at(steps, (frames.astype(int), numbers), sign * (1 - late))
            np.add.at(steps, (frames.astype(int) + 1, numbers), sign * late)
        roll = steps.cumsum(axis=0)[:count].round(3).clip(0, 1)
        lowest = np.where(
            roll.any(axis=1), (roll > 0.4 * roll.max(1)[:, None]).argmax(1), _MIDI - 1
        )
        above = lowest - ndimage.minimum_filter1d(lowest, _BASS_FRAMES)
        weights = roll[np.arange(count), lowest] * np.exp(-above / _BASS_SEMITONES)
        classes = roll @ np.eye(12)[np.arange(_MIDI) % 12]
        return cls(classes.clip(0, 1), weights[:, None] * np.eye(12)[lowest % 12])
