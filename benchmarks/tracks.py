"""The tracker's accuracy, speed and memory.

python benchmarks/tracks.py recorded|voices|synthetic|instruments [--peers Praat pYIN SwiftF0]
python benchmarks/tracks.py approximation|hour
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from common import (
    BACKGROUNDS,
    CONDITIONS,
    DATA,
    is_near,
    needs,
    note_labels,
    report_calibration,
    with_noise,
)
from peers import PEERS, TRACKING

from bayespitch.inference import track_pitch
from bayespitch.inference.tracking.frames import Frames
from bayespitch.inference.tracking.full import full_evidence
from bayespitch.inference.tracking.spectral import SpectralEvidence
from bayespitch.inference.tracking.track import tracking_spec
from bayespitch.models.chain import Chain
from bayespitch.stimuli import speech_contour, voice

RANGE_HZ = (50.0, 1000.0)


class Clip(NamedTuple):
    group: str
    sound: np.ndarray
    rate: int
    time_s: np.ndarray
    f0_hz: np.ndarray
    speaker: str = ""


def annotated(folder):
    """Each file's name, and its sound, rate, reference times and reference f0."""
    needs(DATA / folder)
    for path in sorted((DATA / folder).glob("*.flac")):
        reference = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1).T
        yield path.stem, (*soundfile.read(path), *reference)


def recorded():
    for name, fields in annotated("tracks"):
        yield Clip("speech" if "ptdb" in name else "singing", *fields)


def voices():
    for name, fields in annotated("voices"):
        corpus, speaker, _ = name.split("_")
        yield Clip(corpus, *fields, speaker=f"{corpus} {speaker}")


def instruments():
    """The recorded notes within the range, each taken to be voiced throughout."""
    times = np.arange(0.03, 0.47, 0.01)
    for row in note_labels():
        if 1.03 * RANGE_HZ[0] < (f0_hz := float(row["f0_hz"])) < RANGE_HZ[1] / 1.03:
            group = "bass" if f0_hz < 100 else "higher"
            yield Clip(
                group, *soundfile.read(DATA / "notes" / row["file"]), times, f0_hz + 0 * times
            )


def synthetic(rate=32000):
    time_s = np.arange(2 * rate) / rate
    contours = [("glides", 80 * 2 ** (1.5 * time_s)), ("glides", 900 * 2 ** (-2 * time_s))]
    contours += [("vibrato", f * 2 ** (np.sin(12 * np.pi * time_s) / 12)) for f in (110, 262, 700)]
    contours += [("speech-like", speech_contour(f, 4, rate, seed=f)) for f in (95, 130, 220)]
    for group, contour in contours:
        f0_hz = np.pad(contour, rate // 2)
        times = np.arange(0, f0_hz.size, rate // 100)
        yield Clip(group, voice(f0_hz, rate), rate, times / rate, f0_hz[times])


SETS = {"recorded": recorded, "voices": voices, "synthetic": synthetic, "instruments": instruments}


def nearest(times, wanted):
    return np.rint(np.interp(wanted, times, np.arange(times.size))).astype(int)


def tally(clip, times, f0_hz):
    """Of the reference's frames, how many were right, called voiced, and truly voiced."""
    f0_hz = f0_hz[nearest(times, clip.time_s)]
    return np.sum([is_near(f0_hz, clip.f0_hz), f0_hz > 0, clip.f0_hz > 0], axis=1)


def f1(tallies):
    """Pooled over the last axis but one."""
    right, called, voiced = tallies.sum(axis=-2).T
    return 2 * right / (called + voiced)


def resampled_f1(tallies, speakers, seed):
    """F1 on draws of the speakers with replacement. One seed gives every method the same draws."""
    each = np.array([tallies[speakers == name].sum(axis=0) for name in np.unique(speakers)])
    return f1(np.random.default_rng(seed).choice(each, (10_000, len(each))))


def interval(draws):
    return "({:.3f} to {:.3f})".format(*np.quantile(draws, [0.025, 0.975]))


def report_f1(condition, clips, runs, seed):
    """Each method's best F1 in each group, from its (setting, tallies) pairs, the default first."""
    groups, speakers = np.array([(clip.group, clip.speaker) for clip in clips]).T
    for group in ["all", *dict.fromkeys(groups)]:
        kept, draws = (groups == group) | (group == "all"), {}
        for name, tried in runs.items():
            scores = [f1(tallies[kept]) for _, tallies in tried]
            setting, tallies = tried[np.argmax(scores)]
            right, called, voiced = tallies[kept].sum(axis=0)
            row = [f"{condition:9} {group:11} {name:10} F1 {max(scores):.3f}"]
            if all(speakers):
                draws[name] = resampled_f1(tallies[kept], speakers[kept], seed)
                row.append(interval(draws[name]))
            row.append(f"precision {right / max(called, 1):.3f} recall {right / voiced:.3f}")
            if name in PEERS:
                row.append(f"at {setting or 'its default'}; default F1 {scores[0]:.3f}")
                if draws:
                    lead = f1(runs["bayespitch"][0][1][kept]) - max(scores)
                    row.append(f"our lead {lead:.3f} {interval(draws['bayespitch'] - draws[name])}")
            print(*row, flush=True)


def accuracy(args):
    """Pitch F1 over the reference's frames, pooled across files."""
    clips, stated = list(SETS[args.task]()), {}
    truth = np.concatenate([clip.f0_hz for clip in clips])
    spec = tracking_spec(args.model, *RANGE_HZ)
    seconds, tracks = dict.fromkeys(["bayespitch", *args.peers], 0.0), []

    def ours(sound, rate, *_):
        tracks.append(track_pitch(sound, rate, spec))
        return tracks[-1].time_s, tracks[-1].f0_hz

    def run(name, setting, sounds):
        method, start = PEERS.get(name, ours), time.process_time()
        found = [method(*sound, *RANGE_HZ, **setting) for sound in sounds]
        if not setting:  # only the default is timed
            seconds[name] += time.process_time() - start
        return setting, np.array([tally(c, *f) for c, f in zip(clips, found, strict=True)])

    first = clips[0]
    for name in seconds:  # loading is not timed
        PEERS.get(name, ours)(first.sound[: first.rate], first.rate, *RANGE_HZ)
    for condition in args.conditions:
        tracks.clear()
        sounds = [
            (with_noise(clip.sound, clip.rate, condition, args.seed + number), clip.rate)
            for number, clip in enumerate(clips)
        ]
        runs = {
            name: [run(name, setting, sounds) for setting in [{}, *TRACKING.get(name, [])]]
            for name in seconds
        }
        report_f1(condition, clips, runs, args.seed)
        frames = [
            track.frames.isel(time_s=nearest(track.time_s, clip.time_s))
            for track, clip in zip(tracks, clips, strict=True)
        ]
        column = {name: np.concatenate([f[name] for f in frames]) for name in frames[0]}
        stated[condition] = column["p_within_50_cents"], is_near(column["best_hz"], truth)
        both = (column["f0_hz"] > 0) & (truth > 0)
        held = (column["low_hz"] <= truth) & (truth <= column["high_hz"])
        cents = 1200 * np.abs(np.log2(column["f0_hz"][both] / truth[both]))
        print(
            f"{'':9} median error {np.median(cents):.1f} cents; 95% interval held {held[both].mean():.1%}"
        )
    duration_s = len(args.conditions) * sum(clip.sound.size / clip.rate for clip in clips)
    print("times real time, by CPU:", *(f"{k} {duration_s / s:.0f};" for k, s in seconds.items()))
    report_calibration(stated, args.plot, f"Frames, {args.task}")


def approximation(args):
    """The spectral evidence against the full solver's, on frames spread through the recordings."""
    spec = tracking_spec(args.model, *RANGE_HZ)
    chain, rng = Chain(spec), np.random.default_rng(args.seed)
    for condition in args.conditions:
        pairs = []
        for _, sound, rate, *_ in recorded():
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
    parser.add_argument(
        "--conditions", nargs="+", choices=CONDITIONS | BACKGROUNDS, default=list(CONDITIONS)
    )
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=[], help="needs the `peers` extra"
    )
    parser.add_argument("--plot", help="where to draw the reliability of the probabilities")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    tasks[args.task](args)


if __name__ == "__main__":
    main()
