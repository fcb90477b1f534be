"""The default spec, with no ear, on sounds that are not steady, and on knocks that have no pitch."""

import numpy as np
import pytest
from scipy import signal

from bayespitch.inference import estimate_pitch

RATE = 16000
TIME_S = np.arange(1280) / RATE


def cents(result, f0_hz):
    return abs(1200 * np.log2(result.f0_hz / f0_hz))


def hissing(sound, rng):
    return sound + 0.02 * sound.std() * rng.standard_normal(sound.size)


@pytest.mark.parametrize(("f0_hz", "formants_hz"), [(55, (700, 1200)), (72, (500, 1500))])
def test_creak_has_the_pitch_of_its_pulses(earless, f0_hz, formants_hz):
    rng = np.random.default_rng(f0_hz)
    times_s = np.cumsum(1 + 0.05 * rng.standard_normal(7)) / f0_hz - 0.8 / f0_hz
    times_s = times_s[times_s < 0.08]
    sound = np.bincount((RATE * times_s).astype(int), minlength=TIME_S.size).astype(float)
    for hz in formants_hz:
        sound = signal.lfilter(
            [1], np.poly(np.exp(np.pi / RATE * (-110 + np.array([2j, -2j]) * hz))).real, sound
        )
    result = estimate_pitch(hissing(sound, rng), RATE, earless)
    assert cents(result, 1 / np.diff(times_s).mean()) < 100


@pytest.mark.parametrize(("f0_hz", "octaves_per_s"), [(3100, -5.0), (600, 7.0)])
def test_a_chirp_has_the_pitch_of_its_middle(earless, f0_hz, octaves_per_s):
    phase = 2 * np.pi * np.cumsum(f0_hz * 2 ** (octaves_per_s * (TIME_S - 0.04))) / RATE
    sound = hissing(np.sin(phase), np.random.default_rng(0))
    assert cents(estimate_pitch(sound, RATE, earless), f0_hz) < 50


@pytest.mark.parametrize(
    ("f0_hz", "ratios"), [(330, (1, 3.93, 9.5)), (700, (1, 3.93, 9.5)), (880, (1, 2.76, 5.4))]
)
def test_a_bar_has_the_pitch_of_its_lowest_mode(earless, f0_hz, ratios):
    modes = zip(ratios, (1, 0.6, 0.2), strict=True)
    sound = sum(
        a * np.exp(-4 * k * TIME_S) * np.sin(2 * np.pi * f0_hz * k * TIME_S) for k, a in modes
    )
    assert cents(estimate_pitch(sound, RATE, earless), f0_hz) < 50


@pytest.mark.parametrize("seed", range(3))
def test_a_knock_is_not_one_pulse_of_a_creak(earless, seed):
    rng = np.random.default_rng(seed)
    knock = signal.lfilter([1], [1, -0.8], rng.standard_normal(1280)) * np.exp(-TIME_S / 0.001)
    sound = hissing(np.roll(knock, rng.integers(100, 1000)), rng)
    assert estimate_pitch(sound, RATE, earless).f0_hz is None


@pytest.mark.parametrize("turn", [0.0, 0.5])
def test_at_the_turn_of_a_vibrato_the_interval_holds_the_mean_pitch(earless, turn):
    f0_hz = 330 * 2 ** (np.cos(2 * np.pi * (6.5 * (TIME_S - 0.04) + turn)) / 100)
    sound = sum(np.sin(2 * np.pi * k * np.cumsum(f0_hz) / RATE) / k for k in range(1, 12))
    low, high = estimate_pitch(hissing(sound, np.random.default_rng(0)), RATE, earless).interval_hz
    assert low < f0_hz.mean() < high < low * 2 ** (12 / 1200)
