"""What the benchmarks on recordings share: the data, the noises, the peers and the scoring."""

import sys
from functools import cache
from pathlib import Path

import numpy as np

from bayespitch.stimuli import noise

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

CONDITIONS = {
    "clean": None,
    "white0": (0, 0),
    "white-10": (0, -10),
    "pink0": (1, 0),
    "pink-10": (1, -10),
}
"""The noise's slope, and the SNR in dB over the whole sound."""


def needs(folder):
    if not folder.is_dir():
        sys.exit(f"skipped: the data are not in ../shared/data/{folder.name}")


def with_noise(sound, rate, condition, seed):
    if CONDITIONS[condition] is None:
        return sound
    slope, snr_db = CONDITIONS[condition]
    added = np.random.default_rng(seed).standard_normal(sound.size)
    if slope:
        added = noise(sound.size / rate, rate, slope=slope, band_hz=(20, np.inf), seed=seed)
    return sound + added * np.sqrt(np.mean(sound**2)) * 10 ** (-snr_db / 20)


def is_near(found_hz, true_hz):
    """Whether both are voiced, and within 50 cents."""
    return (
        (true_hz > 0) & (found_hz > true_hz / 2 ** (1 / 24)) & (found_hz < true_hz * 2 ** (1 / 24))
    )


def praat(sound, rate, low_hz, high_hz):
    import parselmouth

    pitch = parselmouth.Sound(sound, rate).to_pitch_ac(0.01, low_hz, pitch_ceiling=high_hz)
    return pitch.xs(), pitch.selected_array["frequency"]


def pyin(sound, rate, low_hz, high_hz):
    import librosa

    sound = librosa.resample(sound, orig_sr=rate, target_sr=16000)
    frames = {"sr": 16000, "frame_length": 1024, "hop_length": 160}
    f0_hz = librosa.pyin(sound, fmin=low_hz, fmax=high_hz, fill_na=0.0, **frames)[0]
    return 0.01 * np.arange(f0_hz.size), f0_hz


@cache
def _swift():
    from swift_f0 import SwiftF0

    from bayespitch.inference.threads import cores

    return SwiftF0(threads=cores(), spin=False)


def swiftf0(sound, rate, low_hz, high_hz):
    from swift_f0.core import FMAX, FMIN

    found = _swift().detect(sound, rate, max(low_hz, FMIN), min(high_hz, FMAX))
    return found.timestamps, found.pitch_hz * (found.confidence >= 0.5)


PEERS = {"Praat": praat, "pYIN": pyin, "SwiftF0": swiftf0}
"""Each gives times and f0, with 0 where unvoiced, at its own default thresholds."""


def report_calibration(stated, path, title):
    """From each condition's (probabilities, outcomes): how the confident ones fared, and a plot."""
    for name, (chances, right) in stated.items():
        sure = chances >= 0.9
        print(f"{name:10} of {sure.sum()} given 0.9 or more, {right[sure].mean():.1%} were right")
    if path:
        import matplotlib.pyplot as plt

        from bayespitch.analysis import plot_reliability

        ax = plt.subplots(figsize=(4.6, 4.6), layout="constrained")[1]
        for name, pair in stated.items():
            plot_reliability(*pair, ax, name)
        ax.set_title(f"{title}: within 50 cents")
        ax.legend(fontsize="small")
        plt.savefig(path, dpi=110)
