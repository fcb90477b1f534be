"""The notes in a recording of any length, each with its f0 and its brightness (Appendix B)."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, optimize, signal

from ..inference.tracking.melody import STEP, steps
from ..inference.tracking.stream import Blocks, Stream, in_blocks
from ..inference.tracking.track import track_pitch
from ..models.arrays import Array

SHORTEST_NOTE_S = 0.08
_LOWEST_HZ = 27.0
_HOP_S = 0.01
_HOPS_AT_ONCE = 1000


def _between_dips(stream: Stream, hop: int) -> Iterator[tuple[int, int]]:
    """The hops between the envelope's deep minima, without the silence at their ends."""
    ends = [*range(0, whole := stream.samples // hop * hop, hop * _HOPS_AT_ONCE), whole]
    parts = stream.excerpts(slice(*span) for span in pairwise(ends))
    power = np.concatenate([np.square(part).reshape(-1, hop).sum(axis=1) for part in parts])
    power = ndimage.uniform_filter1d(power, 4)
    level_db = 10 * np.log10(np.maximum(power / (power.max() or 1), 1e-6))
    dips, _ = signal.find_peaks(-level_db, prominence=10)
    for first, last in pairwise([0, *dips, level_db.size]):
        top = level_db[first:last].max()
        loud = first + np.flatnonzero(level_db[first:last] > top - 30)
        if top > -40:
            yield loud[0], loud[-1] + 1


def _pieces(stream: Stream) -> Iterator[tuple[int, range]]:
    """The samples of each stretch of one pitch, with the number of the phrase that it is in."""
    hop = max(round(_HOP_S * stream.rate_hz), 1)
    track = track_pitch(stream.blocks, stream.rate_hz, channel=stream.channel).frames
    for phrase, (first, last) in enumerate(_between_dips(stream, hop)):
        time_s = (np.arange(first, last) + 0.5) * hop / stream.rate_hz
        frames = np.searchsorted(track["time_s"].values, time_s) - 1
        for start, stop in pairwise(steps(np.log(track["best_hz"].values[frames]), _HOP_S)):
            if (stop - start) * _HOP_S >= SHORTEST_NOTE_S:
                yield phrase, range((first + start) * hop, (first + stop) * hop)


def _period_hz(segment: Array, rate_hz: float) -> float | None:
    """From the shortest lag whose autocorrelation is within 5% of the best, after demodulation."""
    size = fft.next_fast_len(2 * segment.size, real=True)
    window = np.hanning(segment.size)
    rectified = np.maximum(segment, 0)
    signals = [window * (rectified - np.average(rectified, weights=window)), window]
    power = np.abs(fft.rfft(signals, size)) ** 2 * (fft.rfftfreq(size, 1 / rate_hz) < 4000)
    finer = int(np.ceil(128000 / rate_hz))  # so that a short period falls on a lag
    longest = int(finer * min(rate_hz / _LOWEST_HZ, segment.size / 3))
    own, windows = fft.irfft(power, finer * size)[:, :longest]
    correlation = own / windows / (own[0] / windows[0] + 1e-300)
    lags, _ = signal.find_peaks(correlation, height=0.5, prominence=0.2)
    lags = lags[lags > 0.0002 * finer * rate_hz]
    if lags.size == 0:
        return None
    return float(
        finer * rate_hz / lags[np.argmax(correlation[lags] > 0.95 * correlation[lags].max())]
    )


def _measure(segment: Array, rate_hz: float) -> tuple[float, float] | None:
    """f0 and the centroid of the half-normal envelope (B.1, B.2) of one segment."""
    if (f0_hz := _period_hz(segment, rate_hz)) is None:
        return None
    size = fft.next_fast_len(4 * segment.size, real=True)
    spectrum = np.abs(fft.rfft(segment * np.hanning(segment.size), size))
    apart = max(min(40.0, 0.8 * f0_hz) * size / rate_hz, 1)
    bins, _ = signal.find_peaks(spectrum, height=0.01 * spectrum.max(), distance=apart)
    peaks_hz, heights = bins * rate_hz / size, spectrum[bins] / spectrum.max()
    while f0_hz > 2 * _LOWEST_HZ and np.any(
        (np.abs(2 * peaks_hz / f0_hz - 1) < 0.03) & (heights > 0.05)
    ):
        f0_hz /= 2
    # The lag's error grows with the rank, so f0 is taken again from the harmonics found so far.
    for highest in (4, 16, 64, np.inf):
        ranks = np.rint(peaks_hz / f0_hz)
        kept = (ranks >= 1) & (ranks <= highest) & (np.abs(peaks_hz / f0_hz - ranks) < 0.1)
        if kept.any():
            f0_hz = float(
                np.average(peaks_hz[kept] / ranks[kept], weights=(heights * ranks)[kept] ** 2)
            )
    if not kept.any():
        return None
    # The first missing harmonic is fitted as zero, or one or two peaks would set no width.
    frequency_hz = np.append(peaks_hz[kept], (ranks[kept].max() + 1) * f0_hz)
    amplitudes = np.append(heights[kept], 0.0)

    def misfit(log_width: float) -> float:
        shape = np.exp(-0.5 * (frequency_hz / np.exp(log_width)) ** 2) + 1e-150
        return float(-((shape @ amplitudes) ** 2) / (shape @ shape))

    # Any narrower, and the second harmonic is under 1% of the first, so the peaks cannot tell.
    grid = np.log(np.geomspace(f0_hz * np.sqrt(1.5 / np.log(100)), rate_hz, 80))
    best = int(np.argmin([misfit(point) for point in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, grid.size - 1)]
    width_hz = np.exp(optimize.minimize_scalar(misfit, bounds=bounds, method="bounded").x)
    return f0_hz, float(np.sqrt(2 / np.pi) * width_hz)


def measure_notes(sound: ArrayLike | Blocks, rate_hz: float) -> list[tuple[float, float, float]]:
    """(start in s, f0, centroid) of each pitched note: medians over 1 s windows, 75% overlapped."""
    stream = Stream.survey(sound if callable(sound) else in_blocks(sound, rate_hz), rate_hz, None)
    if stream.samples < SHORTEST_NOTE_S * rate_hz:
        return []
    length = round(rate_hz)
    windows = [
        ((phrase, piece.start), slice(start, min(start + length, piece.stop)))
        for phrase, piece in _pieces(stream)
        for start in piece[: max(len(piece) - length, 0) + 1 : max(length // 4, 1)]
    ]
    excerpts = stream.excerpts(span for _, span in windows)
    measured = zip(windows, (_measure(excerpt, rate_hz) for excerpt in excerpts), strict=True)
    notes: list[tuple[int, int, list[tuple[float, float]]]] = []
    for (phrase, start), group in groupby(measured, key=lambda pair: pair[0][0]):
        if not (found := [values for _, values in group if values]):
            continue
        # The track may have slipped an octave, in which case the two pieces measure the same.
        same_phrase = notes and notes[-1][0] == phrase
        if same_phrase and abs(np.log(_medians(notes[-1][2])[0] / _medians(found)[0])) < STEP / 2:
            notes[-1][2].extend(found)
        else:
            notes.append((phrase, start, found))
    return [(float(start / rate_hz), *_medians(found)) for _, start, found in notes]


def _medians(found: list[tuple[float, float]]) -> tuple[float, float]:
    f0_hz, centroid_hz = np.quantile(found, 0.5, axis=0, method="lower").tolist()
    return f0_hz, centroid_hz
