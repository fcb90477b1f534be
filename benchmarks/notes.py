"""Accuracy on recorded notes, sines and noises.

python benchmarks/notes.py notes [--conditions clean white0 pink-10 ...] [--no-ear] [--peers] [--plot PNG]
python benchmarks/notes.py sines|noises [--no-ear]
"""

import argparse
import csv
import time

import numpy as np
import soundfile
from common import CONDITIONS, DATA, PEERS, is_near, needs, report_calibration, with_noise
from scipy import signal

from bayespitch.inference import estimate_pitch
from bayespitch.models import load_spec
from bayespitch.stimuli import noise, pure_tone

RANGE_HZ = (40.0, 2500.0)


def notes(spec, args):
    needs(DATA / "notes")
    with (DATA / "notes" / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    # The prior's parameters were fitted on the instruments up to the harmonium, in alphabetical order.
    chosen = range(args.seed % args.every, len(rows), args.every)
    fitting = np.array([rows[i]["instrument"] <= "harmonium" for i in chosen])
    spec, stated = spec.edit(period={"min_hz": RANGE_HZ[0], "max_hz": RANGE_HZ[1]}), {}
    print(f"{len(chosen)} notes, {fitting.sum()} of them from the instruments used in fitting")
    for condition in args.conditions:
        found = {name: [] for name in ["bayespitch", *(PEERS if args.peers else [])]}
        chances, start = [], time.process_time()
        for i in chosen:
            sound, rate = soundfile.read(DATA / "notes" / rows[i]["file"], start=3200, frames=2560)
            sound = with_noise(sound, rate, condition, seed=i)
            result = estimate_pitch(sound, rate, spec, seed=args.seed + i)
            found["bayespitch"].append(result.f0_hz or 0.0)
            chances.append(result.probability_within(50))
            for name in list(found)[1:]:
                f0_hz = PEERS[name](sound, rate, *RANGE_HZ)[1]
                found[name].append(np.median(f0_hz[f0_hz > 0]) if f0_hz.any() else 0.0)
        truth = np.array([float(rows[i]["f0_hz"]) for i in chosen])
        print(f"{condition}: {(time.process_time() - start) / len(chosen):.1f} s of CPU a note")
        for name, f0_hz in found.items():
            right = is_near(np.array(f0_hz), truth)
            print(
                f"  {name:10} {right.mean():6.1%} ({right.sum()}); fitting {right[fitting].mean():.1%}, "
                f"others {right[~fitting].mean():.1%}"
            )
        ours = np.array(found["bayespitch"])
        stated[condition] = (np.array(chances)[ours > 0], is_near(ours, truth)[ours > 0])
        missed = np.flatnonzero(~is_near(ours, truth))
        ratios = (f"{rows[chosen[i]]['file'][:-5]} ×{ours[i] / truth[i]:.2f}" for i in missed)
        print("  missed:", ", ".join(ratios), flush=True)
    report_calibration(stated, args.plot, "Recorded notes")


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


def synthetic(spec, args):
    sounds = {"sines": sines, "noises": noises}[args.sounds]
    rng, right, seconds = np.random.default_rng(args.seed), [], []
    for name, sound, rate, truth in sounds(args.every, rng):
        start = time.perf_counter()
        result = estimate_pitch(sound, rate, spec, seed=int(rng.integers(2**31)))
        seconds.append(time.perf_counter() - start)
        cents = 1200 * np.log2(result.f0_hz / truth) if truth and result.f0_hz else np.nan
        right.append(abs(cents) <= 10 if truth else result.p_periodic < 0.5)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", choices=["notes", "sines", "noises"])
    parser.add_argument("--every", type=int, default=1, help="take one sound in this many")
    parser.add_argument("--model", default="natural")
    parser.add_argument("--no-ear", action="store_true")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--peers", action="store_true", help="needs the `peers` extra")
    parser.add_argument("--plot", help="where to draw the reliability of the probabilities")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    spec = load_spec(args.model).edit(ear={"kind": "none"} if args.no_ear else {})
    (notes if args.sounds == "notes" else synthetic)(spec, args)


if __name__ == "__main__":
    main()
