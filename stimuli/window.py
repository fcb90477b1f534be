"""The window of a file that is to be analysed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from .files import Recording, check_finite
from .sampling import Array

WHOLE_UP_TO_S = 0.2
WINDOW_S = 0.08

_LATEST_START_S = 1e9
_HOP_S = 0.005
_LEVEL_HOPS = 7
"""The level is taken over 35 ms, which holds a whole period of the lowest pitch."""
_HELD_HOPS = (17, 61)
"""A level counts once it is held for as long as a window, and again if for as long as a syllable."""
_RANGE_DB = 50.0
"""What is this far below the loudest moment is silence."""
_RIPPLE_DB = 3.0
"""A level that stands more than this above what is held is a transient, and counts against a window."""
_TIE = 0.01
"""The weight of the level itself, which only decides among windows that hold the same."""


@dataclass(frozen=True, eq=False)
class Window:
    """Samples as (samples, channels), where they lie in their file, and why."""

    sound: Array
    rate_hz: int
    start_s: float
    notes: tuple[str, ...] = ()

    @property
    def duration_s(self) -> float:
        """The window's length."""
        return len(self.sound) / self.rate_hz


def read_window(
    path: str | Path | Recording,
    start_s: float | None = None,
    duration_s: float | None = None,
    channel: int | None = None,
    longest_s: float = np.inf,
    usual_s: float = WINDOW_S,
) -> Window:
    """Read one short stretch of a sound file, chosen as the command ``pitch`` chooses it.

    With neither `start_s` nor `duration_s`, a file of up to 200 ms is read whole.

    Parameters
    ----------
    path
        A file in any format that FFmpeg decodes.
    start_s
        Where the window starts, in seconds. By default it is where the sound is loud and sustained.
    duration_s
        Its length, in seconds. By default it is `usual_s`.
    channel
        The channel in which loudness is judged, counted from 0. All the channels are returned.
    longest_s, usual_s
        The longest window to allow, and the default length, in seconds.

    Returns
    -------
    Window
        With the `sound` as (samples, channels), its `rate_hz`, its `start_s`, and `notes` on the
        choice.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.write_sound("tone.wav", stimuli.pure_tone(440, duration_s=1), 32000)
    >>> window = stimuli.read_window("tone.wav", start_s=0.5)
    >>> window.sound.shape, window.rate_hz
    ((2560, 1), 32000)
    """
    if start_s is not None and not 0 <= start_s <= _LATEST_START_S:
        raise ValueError(f"the start must be from 0 to {_LATEST_START_S:g} seconds, not {start_s}")
    if duration_s is not None and not 0 < duration_s < np.inf:
        raise ValueError(f"the duration must be a positive number of seconds, not {duration_s}")
    if (duration_s or 0) > (longest_s := min(longest_s, _LATEST_START_S)):
        raise ValueError(f"a window of {duration_s:g} s is past the limit of {longest_s:.3f} s")
    recording = path if isinstance(path, Recording) else Recording(path)
    rate_hz, notes = recording.rate_hz, []
    if channel is not None and not 0 <= channel < recording.channels:
        raise ValueError(
            f"there is no channel {channel}: the file has {recording.channels}, counted from 0"
        )
    first, length = round((start_s or 0) * rate_hz), round((duration_s or usual_s) * rate_hz)
    if start_s is None:
        hop = max(round(_HOP_S * rate_hz), 1)
        moments, total = _moments(recording, hop, channel)
        if duration_s is None and total <= round(WHOLE_UP_TO_S * rate_hz):
            length = total
        if 0 < length < total:
            first = min(hop * _sustained(moments, max(length // hop, 1)), total - length)
            notes.append(
                f"used the loudest {1000 * length / rate_hz:.0f} ms of sustained sound, "
                f"from {first / rate_hz:.3f} s"
            )
    sound, reached = recording.excerpt(first, length)
    if first >= reached or (duration_s is not None and first + length > reached + 1):
        raise ValueError(
            f"the window from {first / rate_hz:g} s"
            f"{'' if duration_s is None else f' to {(first + length) / rate_hz:g} s'} is outside the "
            f"file, which lasts {reached / rate_hz:g} s"
        )
    check_finite(sound, first, rate_hz)
    return Window(sound, rate_hz, first / rate_hz, tuple(notes))


def _moments(recording: Recording, hop: int, channel: int | None) -> tuple[Array, int]:
    """The mean and the variance of each (hop, channel), and the file's length."""
    rest, parts, total = np.zeros((0, recording.channels)), [], 0
    for block in recording():
        check_finite(block, total, recording.rate_hz)
        total, block = total + len(block), np.vstack([rest, block])
        block, rest = np.split(block, [len(block) // hop * hop])
        rows = block.T if channel is None else block.T[[channel]]
        hops = np.ascontiguousarray(rows).reshape(len(rows), -1, hop)
        parts.append([hops.mean(axis=2).T, hops.var(axis=2).T])
    return np.concatenate(parts, axis=1), total


def _sustained(moments: Array, span: int) -> int:
    """The first hop of the best window. A click or a thump is loud, but does not hold its level."""

    def around(values: Array) -> Array:
        return ndimage.correlate1d(values, np.full(_LEVEL_HOPS, 1 / _LEVEL_HOPS), 0, mode="nearest")

    means, variances = moments
    means = means - means.mean(axis=0)
    power = around(variances) + around(means**2) - around(means) ** 2
    level_db = np.maximum(10 * np.log10(np.maximum(power / (power.max() or 1), 1e-30)), -_RANGE_DB)
    briefly, long = (
        ndimage.grey_opening(level_db, (hops, 1), mode="constant", cval=-_RANGE_DB)
        for hops in _HELD_HOPS
    )
    if briefly.max() <= -_RANGE_DB:  # there is nothing but transients
        return max(int(power.max(axis=1).argmax()) - span // 2, 0)
    # A transient spoils the window's length after it too, in which it dies away.
    spike_db = ndimage.maximum_filter1d(level_db - briefly, 2 * _HELD_HOPS[0] + 1, 0)
    score = briefly + long + _TIE * level_db - np.maximum(spike_db - _RIPPLE_DB, 0)
    running = np.pad(np.cumsum(score, axis=0), ((1, 0), (0, 0)))
    return int((running[span:] - running[:-span]).max(axis=1).argmax())
