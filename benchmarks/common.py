"""What the benchmarks on recordings share: the data, the noises and the scoring."""

import csv
import sys
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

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

BACKGROUNDS = {"real0": "*", "unseen0": "[crtw]*", "cafe0": "cafe"}
"""Which recorded backgrounds are added, at 0 dB over the whole sound. Sounds take them in turn."""


def needs(folder):
    if not folder.is_dir():
        sys.exit(f"skipped: the data are not in ../shared/data/{folder.name}")


def note_labels():
    needs(DATA / "notes")
    with (DATA / "notes" / "labels.csv").open() as file:
        return list(csv.DictReader(file))


@cache
def backgrounds(pattern, rate):
    needs(DATA / "noise")
    paths = sorted((DATA / "noise").glob(f"{pattern}.flac"))
    return [soxr.resample(*soundfile.read(path), rate) for path in paths]


def with_background(sound, clips, seed):
    """The sound plus a clip of equal power, looped from a random point, within full scale."""
    clip = clips[seed % len(clips)]
    delay = np.random.default_rng(seed).integers(clip.size)
    stretch = clip.take(np.arange(sound.size) - delay, mode="wrap")
    mixture = sound + stretch * np.linalg.norm(sound) / np.linalg.norm(stretch)
    return mixture / np.abs(mixture).max(initial=1.0)


def with_noise(sound, rate, condition, seed):
    if condition in BACKGROUNDS:
        return with_background(sound, backgrounds(BACKGROUNDS[condition], rate), seed)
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


def report_calibration(stated, path, title):
    """From each condition's (probabilities, outcomes): how the confident ones fared, and a plot."""
    for name, (chances, right) in stated.items():
        sure = chances >= 0.9
        bins = np.digitize(chances, [0.1, 0.3, 0.5, 0.7, 0.9])
        counts, gaps = np.bincount(bins), np.bincount(bins, right - chances)
        furthest = max(gaps[counts >= 30] / counts[counts >= 30], key=abs, default=np.nan)
        print(
            f"{name:10} of {sure.sum()} given 0.9 or more, {right[sure].mean():.1%} were right; "
            f"the curve is at most {furthest:+.2f} from the diagonal"
        )
    if path:
        import matplotlib.pyplot as plt

        from bayespitch.analysis import plot_reliability

        ax = plt.subplots(figsize=(4.6, 4.6), layout="constrained")[1]
        for name, pair in stated.items():
            plot_reliability(*pair, ax, name)
        ax.set_title(f"{title}: within 50 cents")
        ax.legend(fontsize="small")
        plt.savefig(path, dpi=110)
