"""The five experiments' sounds, in pascals: 50 ms of each, which is what the networks heard."""

from typing import Any

import numpy as np

from .... import stimuli
from ....models.arrays import Array

RATE_HZ = 32000
DURATION_S = 0.05
FULL_SCALE_DB_SPL = float(20 * np.log10(0.5**0.5 / 20e-6))
"""The level of a sine whose amplitude is 1 Pa."""

_WHOLE_S = 0.15
_PROTOTYPE_HZ = (2500.0, 3500.0)
_PROTOTYPE_EDGE_HZ = 1563.0
"""Where the prototype's lower slope is 15 dB down."""


def _pascals(level_db: float) -> float:
    return 20e-6 * 10 ** (level_db / 20)


def _masker_gain(frequency_hz: Array) -> Array:
    return 10 ** (-2 / 20 * np.log2(np.maximum(frequency_hz / 600, 1)))


def masker(rng: np.random.Generator, duration_s: float = DURATION_S) -> Array:
    """15 dB SPL in each hertz up to 600 Hz, and then 2 dB less with each octave."""
    whole = stimuli.noise(_WHOLE_S, RATE_HZ, gain=_masker_gain, exact_spectrum=True, seed=rng)
    bandwidth_hz = np.sum(_masker_gain(np.arange(1, RATE_HZ // 2)) ** 2)
    return _pascals(15) * np.sqrt(bandwidth_hz) * whole[: round(duration_s * RATE_HZ)]


def _complex(
    f0_hz: float, ranks: Any, rng: np.random.Generator, duration_s: float = DURATION_S, **shape: Any
) -> Array:
    offset_s = rng.random() / f0_hz + 0.07
    return stimuli.harmonic_complex(
        f0_hz, ranks, duration_s, RATE_HZ, offset_s=offset_s, seed=rng, **shape
    )


def _filtered(
    f0_hz: float,
    level_db: float,
    gain: Any,
    phase: str,
    rng: np.random.Generator,
    duration_s: float = DURATION_S,
) -> Array:
    """Every harmonic at a level plus a gain, in the masker."""
    total = np.linalg.norm(gain(np.arange(f0_hz, RATE_HZ / 2, f0_hz)))
    tone = _complex(f0_hz, None, rng, duration_s, gain=gain, phase=phase)
    return _pascals(level_db) * total * tone + masker(rng, duration_s)


def _butterworth(frequency_hz: Array, band_hz: tuple[float, float], order: int) -> Array:
    return np.abs(stimuli.band_gain(frequency_hz, band_hz, order, RATE_HZ))


def lowest_harmonic(
    rank: int,
    phase: str,
    reference_hz: float,
    f0_hz: float,
    rng: np.random.Generator,
    duration_s: float = DURATION_S,
) -> Array:
    """A: a pass-band that is moved so that its lower slope is 15 dB down at a rank of the reference."""
    peak = _butterworth(np.linspace(*_PROTOTYPE_HZ), _PROTOTYPE_HZ, 4).max()

    def gain(frequency_hz: Array) -> Array:
        moved_hz = np.clip(frequency_hz - rank * reference_hz + _PROTOTYPE_EDGE_HZ, 0, RATE_HZ / 2)
        return _butterworth(moved_hz, _PROTOTYPE_HZ, 4) / peak

    return _filtered(f0_hz, 48.3, gain, phase, rng, duration_s)


def alternating_phase(region: str, f0_hz: float, rng: np.random.Generator) -> Array:
    """B: harmonics in alternating phase, in one of Shackleton and Carlyon's regions."""
    band_hz = stimuli.REGIONS_HZ[region]
    return _filtered(f0_hz, 50, lambda hz: _butterworth(hz, band_hz, 8), "alternating", rng)


def shifted(centre: int, shift_percent: float, f0_hz: float, rng: np.random.Generator) -> Array:
    """C: partials that are all shifted by a share of f0, under an envelope that stays where it is."""

    def envelope(frequency_hz: Array) -> Array:
        beyond = np.maximum(
            np.abs(frequency_hz / f0_hz - centre) - (1.5 if centre == 5 else 2.5), 0
        )
        return (10 ** np.maximum(1 - beyond / 1.5, 0) - 1) / 9

    shape: Any = {"gain": envelope, "shift_hz": shift_percent / 100 * f0_hz, "phase": "cosine"}
    return _pascals(70) * _complex(f0_hz, range(1, centre + 5), rng, **shape)


def mistuned(rank: int, percent: float, f0_hz: float, rng: np.random.Generator) -> Array:
    """D: twelve harmonics at 60 dB SPL each, one of them mistuned."""
    tone = _complex(f0_hz, range(1, 13), rng, mistuned_rank=rank, mistuning_percent=percent)
    return _pascals(60) * np.sqrt(12) * tone


def transposed(carrier_hz: float, frequency_hz: float, rng: np.random.Generator) -> Array:
    """E: a transposed tone, or with no carrier a pure one, at 70 dB SPL in the masker."""
    timing: Any = {
        "duration_s": DURATION_S,
        "rate_hz": RATE_HZ,
        "offset_s": _WHOLE_S * rng.random(),
    }
    if carrier_hz:
        return _pascals(70) * stimuli.transposed_tone(frequency_hz, carrier_hz, **timing) + masker(
            rng
        )
    return _pascals(70) * stimuli.pure_tone(frequency_hz, **timing) + masker(rng)
