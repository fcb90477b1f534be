"""The notes in a track, with their onsets, offsets and names."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

from ...models.arrays import Array

_VIBRATO_S = 0.19
"""About one cycle of vibrato, which a median over this long does not follow."""
STEP = 70 * np.log(2) / 1200
"""A move in log f0 that makes a new note: short of a semitone, and beyond a note's own drift."""
_DIP_DB, _DIP_S = 6.0, 0.08
"""A note is played again where the level is this far below what it reaches so soon, on both sides."""
_SHORTEST_S = 0.05
_NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")


def midi_number(f0_hz: Array) -> Array:
    """With A4 at 440 Hz, and not rounded."""
    return 69 + 12 * np.log2(f0_hz / 440)


def note_name(number: int) -> str:
    """In scientific pitch notation, in which 60 is C4."""
    return f"{_NAMES[number % 12]}{number // 12 - 1}"


def steps(log_f0: Array, hop_s: float) -> list[int]:
    """A contour's ends, and where it leaves one pitch for another, as legato notes do."""
    span = 2 * round(_VIBRATO_S / hop_s / 2 - 0.5) + 1
    contour, cuts, total = ndimage.median_filter(log_f0, max(span, 1), mode="reflect"), [0], 0.0
    for hop, value in enumerate(contour):
        if hop and abs(value - total / (hop - cuts[-1])) > STEP:
            cuts.append(hop)
            total = 0.0
        total += value
    return [*cuts, contour.size]


def _dips(level_db: Array, hop_s: float) -> Array:
    reach = max(round(_DIP_S / hop_s), 1)
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(level_db, reach, "edge"), 2 * reach + 1
    )
    sides = np.minimum(around[:, :reach].max(axis=1), around[:, reach:].max(axis=1))
    return np.flatnonzero((around.argmin(axis=1) == reach) & (sides - level_db > _DIP_DB))


def melody(frames: xr.Dataset, hop_s: float) -> xr.Dataset:
    """Each voiced run, cut where its pitch steps or its level dips."""
    f0_hz, level_db, rows = frames["f0_hz"].values, frames["level_db"].values, []
    for start, end in np.flatnonzero(np.diff(f0_hz > 0, prepend=False, append=False)).reshape(
        -1, 2
    ):
        cuts = np.union1d(steps(np.log(f0_hz[start:end]), hop_s), _dips(level_db[start:end], hop_s))
        first = start
        for last in start + cuts:
            # A piece that is too short, such as the slide from one note, begins the next.
            if (last - first) * hop_s > _SHORTEST_S - 1e-9:
                rows.append((first, last, np.median(f0_hz[first:last]), level_db[first:last].max()))
                first = last
    first, last, pitch_hz, peak_db = np.reshape(rows, (-1, 4)).T
    numbers = np.rint(midi_number(pitch_hz)).astype(int)
    columns = {
        "onset_s": np.maximum(first - 0.5, 0) * hop_s,
        "offset_s": (last - 0.5) * hop_s,
        "f0_hz": pitch_hz,
        "midi": numbers,
        "name": np.array(list(map(note_name, numbers)), str),
        "cents": 100 * (midi_number(pitch_hz) - numbers),
        "level_db": peak_db,
    }
    return xr.Dataset({name: ("note", values) for name, values in columns.items()})


def as_midi(notes: xr.Dataset) -> Any:
    """A `mido.MidiFile` of one track, with a channel for each voice."""
    import mido

    events = []
    for note in notes.to_dataframe().itertuples():
        own = {"note": int(np.clip(note.midi, 0, 127)), "channel": getattr(note, "voice", 0)}
        # General MIDI's level goes as the square of the velocity.
        velocity = int(np.clip(100 * 10 ** (note.level_db / 40), 1, 127))
        events.append(
            (round(1000 * note.onset_s), mido.Message("note_on", velocity=velocity, **own))
        )
        events.append((round(1000 * note.offset_s), mido.Message("note_off", **own)))
    track, now = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=500_000)]), 0
    for tick, message in sorted(events, key=lambda event: event[0]):
        track.append(message.copy(time=tick - now))
        now = tick
    return mido.MidiFile(type=0, ticks_per_beat=500, tracks=[track])
