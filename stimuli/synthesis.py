"""Sums of sinusoids and shaped noise, from which every other stimulus is made.

Each sound is an array with an RMS of one.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .bands import EVERYTHING, Band, Gain, band_gain
from .sampling import (
    Array,
    Seed,
    check_choice,
    check_frequency,
    check_range,
    ranks_below,
    times_s,
    unit,
)

Phase = Literal["sine", "cosine", "alternating", "random"]


def sum_of_sines(frequency_hz: Array, coefficients: Array, time_s: Array) -> Array:
    """Σ |c_k|·sin(2π·f_k·t + arg c_k), a block of times at once."""
    blocks = np.array_split(time_s, 1 + time_s.size * frequency_hz.size // 2**20)
    amplitude, phase = np.abs(coefficients), np.angle(coefficients)
    return np.concatenate(
        [np.sin(2 * np.pi * np.outer(block, frequency_hz) + phase) @ amplitude for block in blocks]
    )


def _one_each(name: str, values: ArrayLike, count: int) -> Array:
    given = np.ravel(np.asarray(values, float))
    if given.size not in (1, count):
        raise ValueError(f"{name} has {given.size} values, but there are {count} partials")
    check_range(name, given)
    return np.broadcast_to(given, count)


def partials(
    frequencies_hz: ArrayLike,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    amplitudes: ArrayLike = 1.0,
    phases_rad: ArrayLike = 0.0,
    offset_s: float = 0.0,
) -> Array:
    """Any sum of sinusoids.

    Σ a_k·sin(2π·f_k·(t + offset) + φ_k)

    Parameters
    ----------
    frequencies_hz
        The partials' frequencies, in Hz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    amplitudes
        Relative amplitudes: one for all the partials, or one for each.
    phases_rad
        Phases in radians, 0 being a sine: one for all the partials, or one for each.
    offset_s
        How far into the steady sound the first sample lies, in seconds.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.partials([220, 606, 1189], amplitudes=[1, 0.5, 0.2]).shape  # a struck bar
    (2560,)
    """
    time_s, frequency = times_s(duration_s, rate_hz, offset_s), np.ravel(frequencies_hz)
    check_frequency("a partial", frequency, rate_hz)
    amplitude = _one_each("amplitudes", amplitudes, frequency.size)
    phase = _one_each("phases_rad", phases_rad, frequency.size)
    return unit(sum_of_sines(frequency, amplitude * np.exp(1j * phase), time_s))


def pure_tone(
    frequency_hz: float, duration_s: float = 0.08, rate_hz: float = 32000, *, offset_s: float = 0.0
) -> Array:
    """A sine. Like every stimulus, it is one channel with an RMS of one.

    Parameters
    ----------
    frequency_hz
        Its frequency, in Hz.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    offset_s
        How far into the steady sound the first sample lies, in seconds.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.pure_tone(2000, duration_s=0.001, rate_hz=8000)[[1, 3]].round(3)
    array([ 1.414, -1.414])
    """
    check_frequency("frequency_hz", frequency_hz, rate_hz)
    return partials(frequency_hz, duration_s, rate_hz, offset_s=offset_s)


def harmonic_complex(
    f0_hz: float,
    ranks: Iterable[int] | None = None,
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    amplitudes: ArrayLike = 1.0,
    phase: Phase = "sine",
    band_hz: Band = EVERYTHING,
    order: int | None = 8,
    gain: Gain | None = None,
    shift_hz: float = 0.0,
    mistuned_rank: int | None = None,
    mistuning_percent: float = 0.0,
    offset_s: float = 0.0,
    seed: Seed = 0,
) -> Array:
    """Harmonics of f0, which may be filtered, shifted or mistuned.

    The band and the gain set the amplitude where each partial ends up, and leave its phase alone.

    Parameters
    ----------
    f0_hz
        The fundamental frequency, in Hz.
    ranks
        Which harmonics, 1 being the fundamental; by default all below the Nyquist frequency.
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    amplitudes
        Relative amplitudes: one for all the harmonics, or one for each.
    phase
        Alternating phase is sine for odd ranks and cosine for even ones.
    band_hz
        The edges of a pass-band, in Hz.
    order
        Of the Butterworth slopes, which fall by 6 dB an octave for each; none gives sheer edges.
    gain
        Any further amplitude gain, as a function of frequency in Hz.
    shift_hz
        Added to every partial's frequency, in Hz.
    mistuned_rank
        One harmonic to mistune.
    mistuning_percent
        By how much of that harmonic's frequency.
    offset_s
        How far into the steady sound the first sample lies, in seconds.
    seed
        Seed of whatever is random.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import stimuli
    >>> sound = stimuli.harmonic_complex(200, range(3, 6), duration_s=1)
    >>> np.flatnonzero(abs(np.fft.rfft(sound)) > 1)  # its partials, in Hz
    array([ 600,  800, 1000])
    """
    check_frequency("f0_hz", f0_hz, rate_hz)
    check_range("shift_hz", shift_hz)
    rank = ranks_below(rate_hz / 2 - shift_hz, f0_hz) if ranks is None else np.array(list(ranks))
    check_range("ranks", rank, 1)
    if not rank.size:
        raise ValueError("there must be at least one harmonic")
    if (mistuned_rank is not None or mistuning_percent) and mistuned_rank not in rank.tolist():
        raise ValueError(f"mistuned_rank must be one of the ranks, not {mistuned_rank}")
    check_range("mistuning_percent", mistuning_percent, -100, 100)
    frequency_hz = f0_hz * rank * np.where(rank == mistuned_rank, 1 + mistuning_percent / 100, 1)
    frequency_hz += shift_hz
    for extreme in (frequency_hz.argmin(), frequency_hz.argmax()):
        check_frequency(f"harmonic {rank[extreme]}", frequency_hz[extreme], rate_hz)
    phases = {
        "sine": np.zeros(rank.size),
        "cosine": np.full(rank.size, np.pi / 2),
        "alternating": np.where(rank % 2, 0, np.pi / 2),
        "random": np.random.default_rng(seed).uniform(0, 2 * np.pi, rank.size),
    }
    check_choice("phase", phase, phases)
    shape = band_gain(frequency_hz, band_hz, order, rate_hz) * (gain(frequency_hz) if gain else 1)
    return partials(
        frequency_hz,
        duration_s,
        rate_hz,
        amplitudes=_one_each("amplitudes", amplitudes, rank.size) * np.abs(shape),
        phases_rad=phases[phase],
        offset_s=offset_s,
    )


def noise(
    duration_s: float = 0.08,
    rate_hz: float = 32000,
    *,
    slope: float = 0.0,
    band_hz: Band = EVERYTHING,
    order: int | None = None,
    gain: Gain | None = None,
    exact_spectrum: bool = False,
    seed: Seed = 0,
) -> Array:
    """Gaussian noise whose power falls as 1/f^slope within a band.

    Parameters
    ----------
    duration_s
        The sound's length, in seconds.
    rate_hz
        The sample rate, in Hz.
    slope
        0 is white, 1 pink and 2 brown.
    band_hz
        The edges of the band, in Hz.
    order
        Of the band's Butterworth slopes; none gives sheer edges.
    gain
        Any further amplitude gain, as a function of frequency in Hz.
    exact_spectrum
        Draw only the phases, so that the sound's own DFT has exactly the magnitudes asked for.
    seed
        Seed of the noise.

    Examples
    --------
    >>> from bayespitch import stimuli
    >>> stimuli.noise(duration_s=0.5, slope=1, band_hz=(20, 8000)).shape  # pink noise
    (16000,)
    """
    samples = times_s(duration_s, rate_hz).size
    check_range("slope", slope, -20, 20)
    # An excerpt of a longer noise does not wrap around.
    size = samples if exact_spectrum else max(4 * samples, int(rate_hz))
    frequency_hz = np.fft.rfftfreq(size, 1 / rate_hz)
    shape = band_gain(frequency_hz, band_hz, order, rate_hz) * (gain(frequency_hz) if gain else 1)
    shape *= np.maximum(frequency_hz, 1.0) ** (-slope / 2) * (frequency_hz > 0)
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(size))
    if exact_spectrum:
        spectrum, shape = np.exp(1j * np.angle(spectrum)), np.abs(shape)
    return unit(np.fft.irfft(spectrum * shape, size)[:samples])
