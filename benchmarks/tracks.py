"""The tracker's accuracy, speed and memory.

python benchmarks/tracks.py recorded|synthetic|instruments [--peers Praat pYIN SwiftF0] [--plot PNG]
python benchmarks/tracks.py approximation|hour
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import CONDITIONS, DATA, PEERS, is_near, needs, report_calibration, with_noise

from bayespitch.inference import track_pitch
from bayespitch.inference.tracking.full import full_evidence
from bayespitch.inference.tracking.spectral import SpectralEvidence
from bayespitch.inference.tracking.track import tracking_spec
from bayespitch.models.chain import Chain
from bayespitch.models.frames import Frames
from bayespitch.stimuli import speech_contour, voice

RANGE_HZ = (50.0, 1000.0)


def recorded():
    """(group, sound, rate, times, f0) for each file."""
    needs(DATA / "tracks")
    for path in sorted((DATA / "tracks").glob("*.flac")):
        reference = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1).T
        yield "speech" if "ptdb" in path.name else "singing", *soundfile.read(path), *reference


def instruments():
    """The recorded notes within the range, each taken to be voiced throughout."""
    needs(DATA / "notes")
    with (DATA / "notes" / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            if 1.03 * RANGE_HZ[0] < (f0_hz := float(row["f0_hz"])) < RANGE_HZ[1] / 1.03:
                times = np.arange(0.03, 0.47, 0.01)
                group = "bass" if f0_hz < 100 else "higher"
                yield group, *soundfile.read(DATA / "notes" / row["file"]), times, f0_hz + 0 * times


def synthetic(rate=32000):
    time_s = np.arange(2 * rate) / rate
    contours = [("glides", 80 * 2 ** (1.5 * time_s)), ("glides", 900 * 2 ** (-2 * time_s))]
    contours += [("vibrato", f * 2 ** (np.sin(12 * np.pi * time_s) / 12)) for f in (110, 262, 700)]
    contours += [("speech-like", speech_contour(f, 4, rate, seed=f)) for f in (95, 130, 220)]
    for group, contour in contours:
        f0_hz = np.pad(contour, rate // 2)
        times = np.arange(0, f0_hz.size, rate // 100)
        yield group, voice(f0_hz, rate), rate, times / rate, f0_hz[times]


SETS = {"recorded": recorded, "synthetic": synthetic, "instruments": instruments}


def nearest(times, wanted):
    return np.rint(np.interp(wanted, times, np.arange(times.size))).astype(int)


def accuracy(args):
    """Pitch F1 over the reference's frames, pooled across files."""
    files, stated = list(SETS[args.task]()), {}
    groups = np.concatenate([[file[0]] * file[3].size for file in files])
    truth, spec = np.concatenate([file[4] for file in files]), tracking_spec(args.model, *RANGE_HZ)
    seconds, tracks = dict.fromkeys(["bayespitch", *args.peers], 0.0), []

    def ours(sound, rate, *_):
        tracks.append(track_pitch(sound, rate, spec))
        return tracks[-1].time_s, tracks[-1].f0_hz

    methods = {name: PEERS.get(name, ours) for name in seconds}
    for method in methods.values():
        method(files[0][1][: files[0][2]], files[0][2], *RANGE_HZ)  # loading is not timed
    for condition in args.conditions:
        found = {name: [] for name in methods}
        tracks.clear()
        for number, (_, sound, rate, times, _) in enumerate(files):
            noisy = with_noise(sound, rate, condition, args.seed + number)
            for name, method in methods.items():
                start = time.process_time()
                its_times, f0_hz = method(noisy, rate, *RANGE_HZ)
                seconds[name] += time.process_time() - start
                found[name].append(f0_hz[nearest(its_times, times)])
        for name, parts in found.items():
            f0_hz, row = np.concatenate(parts), f"{condition:9} {name:10}"
            right, voiced = is_near(f0_hz, truth), (f0_hz > 0).astype(int) + (truth > 0)
            for group in ["all", *dict.fromkeys(groups)]:
                kept = (groups == group) | (group == "all")
                row += f"  {group} {2 * right[kept].sum() / voiced[kept].sum():.3f}"
            print(row, flush=True)
        frames = [
            t.frames.isel(time_s=nearest(t.time_s, f[3]))
            for t, f in zip(tracks, files, strict=True)
        ]
        column = {name: np.concatenate([f[name] for f in frames]) for name in frames[0]}
        stated[condition] = column["p_within_50_cents"], is_near(column["best_hz"], truth)
        both = (column["f0_hz"] > 0) & (truth > 0)
        held = (column["low_hz"] <= truth) & (truth <= column["high_hz"])
        cents = 1200 * np.abs(np.log2(column["f0_hz"][both] / truth[both]))
        print(
            f"{'':9} median error {np.median(cents):.1f} cents; 95% interval held {held[both].mean():.1%}"
        )
    duration_s = len(args.conditions) * sum(file[1].size / file[2] for file in files)
    print("times real time, by CPU:", *(f"{k} {duration_s / s:.0f};" for k, s in seconds.items()))
    report_calibration(stated, args.plot, f"Frames, {args.task}")


def approximation(args):
    """The spectral evidence against the full solver's, on frames spread through the recordings."""
    spec = tracking_spec(args.model, *RANGE_HZ)
    chain, rng = Chain(spec), np.random.default_rng(args.seed)
    for condition in args.conditions:
        pairs = []
        for _, sound, rate, _, _ in recorded():
            noisy = with_noise(sound, rate, condition, args.seed)
            low = soxr.resample(noisy, rate, spec.sound.sample_rate_hz).astype(np.float32)
            frames = Frames.of(low / np.quantile(np.abs(low), 0.95), chain.hop, spec)[::50]
            pairs.append([SpectralEvidence(chain)(frames), full_evidence(chain, frames, rng)])
        weighted = np.concatenate(pairs, axis=1) + np.log(chain.masses)
        (fast, full), best = (
            np.logaddexp.reduce(weighted, axis=2),
            np.exp(chain.nodes[weighted.argmax(2)]),
        )
        clear, near = full > 5, np.abs(full) <= 5
        print(
            f"{condition:9} log Bayes factor, spectral less full: over 5 nats ({clear.sum()} frames), "
            f"{np.quantile((fast / full - 1)[clear], [0.1, 0.5, 0.9]).round(2)} of it at the 10th, 50th "
            f"and 90th centiles, same pitch in {is_near(*best)[clear].mean():.0%}; within 5 nats of "
            f"zero ({near.sum()}), {np.quantile((fast - full)[near], [0.1, 0.5, 0.9]).round(1)} nats",
            flush=True,
        )


def hour(args):
    """The command's time and peak memory, on stereo files at 44.1 kHz."""
    rate = 44100
    minute = np.tile(0.1 * voice(speech_contour(150, 6, rate), rate), 10)
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (1, 6, 60):
            with soundfile.SoundFile(path := Path(folder, "a.wav"), "w", rate, 2) as file:
                for _ in range(minutes):
                    file.write(np.column_stack([minute, 0.5 * minute]))
            command = ["-m", "bayespitch.cli", "track", path, "--out-dir", folder, "--plot"]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds = sum(after[:2]) - sum(before[:2])
            print(
                f"{minutes} min: {seconds:.1f} s of CPU, {after.ru_maxrss / 1024:.0f} MB",
                flush=True,
            )


def main():
    tasks = dict.fromkeys(SETS, accuracy) | {"approximation": approximation, "hour": hour}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--model", default="tracking")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=[], help="needs the `peers` extra"
    )
    parser.add_argument("--plot", help="where to draw the reliability of the probabilities")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    tasks[args.task](args)


if __name__ == "__main__":
    main()
