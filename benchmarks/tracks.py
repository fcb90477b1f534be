"""The tracker's accuracy, speed and memory.

python benchmarks/tracks.py held-out|voices|recorded|synthetic|instruments [--peers Praat pYIN SwiftF0]
python benchmarks/tracks.py speed|hour|fit
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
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
from threadpoolctl import threadpool_limits

from bayespitch.analysis import Conditions, fit_prior
from bayespitch.inference import track_pitch
from bayespitch.inference.choices import widened
from bayespitch.stimuli import speech_contour, voice

RANGE_HZ = (50.0, 1000.0)
FITTED = (
    "arctic bdl",
    *(f"emodb {name}" for name in ("F08", "F13", "F16", "M03", "M11")),
    *(f"ptdbmic {name}" for name in ("F01", "F05", "M01", "M03")),
)
"""The speakers that the preset is fitted to. Its noises are the boat, the dishes and the street."""
FREE = [
    *("voicing_nats", "masking_nats", "masking_db", "margin_db", "unsteady_db", "centre_db"),
    *("register_weight", "glide_cents_per_s", "voiced_s"),
]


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


SETS = {
    "held-out": lambda: (clip for clip in voices() if clip.speaker not in FITTED),
    "voices": voices,
    "recorded": recorded,
    "synthetic": synthetic,
    "instruments": instruments,
}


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
    spec = widened(args.model, *RANGE_HZ)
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


def speed(args):
    """CPU time on one thread beside SwiftF0's, turn about, for short clips and for one long file."""
    sounds = [clip.sound for clip in voices()]
    methods = {
        "bayespitch": lambda sound: track_pitch(
            sound, 16000, args.model, 0, fmin_hz=50, fmax_hz=1000
        ),
        "SwiftF0": lambda sound: PEERS["SwiftF0"](sound, 16000, *RANGE_HZ),
    }
    sizes = {
        "0.5 s": [s[8000:16000] for s in sounds],
        "sentences": sounds,
        "5 min": [np.hstack(sounds)],
    }
    with threadpool_limits(1):
        for size, clips in sizes.items():
            seconds = dict.fromkeys(methods, 0.0)
            for method in methods.values():
                method(sounds[0])
            for clip, name in product(clips * 2, methods):
                start = time.process_time()
                methods[name](clip)
                seconds[name] += (time.process_time() - start) * 8e6 / sum(map(len, clips))
            print(size, *(f"{name} {ms:.1f};" for name, ms in seconds.items()), "ms a second")


def fit(args):
    """Fit the spec's voicing, levels and chain, with babble made of the speakers that it is fitted to."""
    rng = np.random.default_rng(args.seed)
    sounds = [clip.sound / clip.sound.std() for clip in voices() if clip.speaker in FITTED]
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(Path(folder, "hiss.wav"), rng.normal(0, 0.1, 480000), 16000)
        for talkers in (8, 20):
            streams = [
                np.hstack([sounds[i] for i in rng.permutation(len(sounds))[:12]])
                for _ in range(talkers)
            ]
            babble = sum(
                np.resize(soxr.resample(s, rng.uniform(0.85, 1.2), 1), 320000) for s in streams
            )
            soundfile.write(
                Path(folder, f"babble{talkers}.wav"), babble / np.abs(babble).max(), 16000
            )
        speakers = {clip.speaker for clip in voices()} - set(FITTED)
        found = fit_prior(
            [DATA / "voices"],
            FREE,
            args.model,
            noises=[DATA / "noise", folder],
            hold_out=["[crtw]*", *(f"{speaker.replace(' ', '_')}_*" for speaker in speakers)],
            by="track",
            excerpts=120,
            conditions=Conditions(snr_db=(-5.0, 20.0)),
            seed=args.seed,
        )
    print(found)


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
    tasks = dict.fromkeys(SETS, accuracy) | {"speed": speed, "hour": hour, "fit": fit}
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
