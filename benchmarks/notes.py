"""Accuracy on recorded notes, sines and noises, with the default settings.

python benchmarks/notes.py [notes|sines|noises] [--every N] [--model NAME|PATH] [--seed N]
"""

import argparse
import csv
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from bayespitch.inference import estimate_pitch
from bayespitch.stimuli import noise, pure_tone

NOTES = Path(__file__).resolve().parents[2] / "shared" / "data" / "notes"


def notes(every, rng):
    if not NOTES.is_dir():
        sys.exit("skipped: the recorded notes are not in ../shared/data/notes")
    with (NOTES / "labels.csv").open() as file:
        for row in list(csv.DictReader(file))[rng.integers(every) :: every]:
            sound, rate = soundfile.read(NOTES / row["file"], start=3200, frames=2560)
            yield row["file"], sound, rate, float(row["f0_hz"])


def sines(every, rng):
    for f in np.geomspace(50, 4800, 72 // every):
        yield f"{f:.1f} Hz", pure_tone(f, 1.0)[rng.integers(20000) :][:2560], 32000, f


def noises(every, rng):
    def filtered(*design):
        sos = signal.butter(*design, fs=32000, output="sos")
        return signal.sosfilt(sos, rng.standard_normal(8000))[-2560:]

    for _ in range(24 // every):
        yield "white", noise(seed=rng), 32000, None
        yield "pink", noise(slope=1, seed=rng), 32000, None
        yield "brown", noise(slope=2, seed=rng), 32000, None
        yield "low-pass", filtered(4, rng.uniform(300, 3000)), 32000, None
        yield "low-pass, sheer", noise(band_hz=(0, rng.uniform(300, 3000)), seed=rng), 32000, None
        yield "telephone", filtered(6, [300, 3400], "bandpass"), 32000, None
        yield "telephone, sheer", noise(band_hz=(300, 3400), seed=rng), 32000, None
        yield "white at 8 kHz", noise(rate_hz=8000, seed=rng), 8000, None


def main():
    sets = {"notes": (notes, 50), "sines": (sines, 10), "noises": (noises, None)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", choices=sets)
    parser.add_argument("--every", type=int, default=3)
    parser.add_argument("--model", default="natural")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sounds, tolerance = sets[args.sounds]
    rng, right, seconds = np.random.default_rng(args.seed), [], []
    for name, sound, rate, truth in sounds(args.every, rng):
        start = time.perf_counter()
        result = estimate_pitch(sound, rate, args.model, seed=int(rng.integers(2**31)))
        seconds.append(time.perf_counter() - start)
        cents = 1200 * np.log2(result.f0_hz / truth) if truth and result.f0_hz else np.nan
        right.append(abs(cents) <= tolerance if truth else result.p_periodic < 0.5)
        print(
            f"{'ok  ' if right[-1] else 'MISS'} {name:26} {result.f0_hz or 0:8.2f} Hz "
            f"{cents:8.1f} cents, log BF {result.log_bayes_factor:7.1f}, {seconds[-1]:4.1f} s",
            *result.notes,
            flush=True,
        )
    print(
        f"{sum(right)} of {len(right)} right ({np.mean(right):.1%}); "
        f"median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s"
    )


if __name__ == "__main__":
    main()
