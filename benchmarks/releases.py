"""This checkout's speed beside that of an earlier commit. The two take turns, on the same inputs.

    python benchmarks/releases.py [notes] [profiles] [process] [folder] [long] [thesis] [--against COMMIT]

Run it on a quiet machine, from a git checkout. The sounds follow from the seed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import soundfile
from common import DATA, note_labels, with_noise
from speed import PRESETS, cli, profile, seconds, tone, write

from bayespitch import analysis, inference, stimuli
from bayespitch.analysis.experiments.observers import load_observers
from bayespitch.analysis.experiments.runner import _jobs
from bayespitch.analysis.experiments.workers import perform
from bayespitch.inference.threads import one_thread
from bayespitch.models import hear, load_spec

ROOT = Path(__file__).resolve().parents[1]


# Each of these runs in both versions, and gives its seconds and its answer.


def note(number, condition, ear):
    sound, rate_hz = soundfile.read(DATA / "notes" / note_labels()[number]["file"])
    sound = sound[round(0.1 * rate_hz) :][: round(0.08 * rate_hz)]
    heard = with_noise(sound, rate_hz, condition, number), rate_hz
    spec, start = (
        load_spec("natural").edit(ear={} if ear else {"kind": "none"}),
        time.process_time(),
    )
    with one_thread():
        result = inference.estimate_pitch(*heard, spec, number)
    return time.process_time() - start, result.f0_hz or 0


def standard_profile(seed, name):
    job, values = profile(np.random.default_rng(seed), load_spec(name)), []
    return seconds(lambda: values.append(job())), float(np.argmax(values[0].values))


def gradient(seed):
    spec, sound = load_spec("coupled"), tone(np.random.default_rng(seed))[1]
    likelihood = inference.Laplace(hear(sound, 32000, spec, seed), spec).likelihood
    roughly = (
        getattr(likelihood, "roughly", None) or likelihood.sketch
    )  # what each one's search calls
    with one_thread():
        return seconds(lambda: roughly(4 * sound), 50), roughly(4 * sound)[0]


@cache
def trials():
    """The thesis's, by their experiments, labels and models."""
    every = ((e, load_observers(list(e.models))) for e in analysis.built_in("thesis"))
    return {
        f"{job.experiment} {job.trial.label} {job.observer.name}": job
        for experiment, observers in every
        for job in _jobs(experiment, observers, 0)
    }


def trial_names():
    return list(trials())


def trial(name, weight):
    _, answer, cost = perform(trials()[name])
    return weight * cost, answer.f0_hz


def serve():
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)


class Version:
    """A process that runs those jobs with one version of the package."""

    def __init__(self, stack, **environment):
        self.environment = environment
        command, pipe = [sys.executable, __file__, "--serve"], subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, text=True, env=os.environ | environment
            )
        )

    def __call__(self, *job):
        print(json.dumps(job), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def row(work, then, now, remark=""):
    times = (f"{1000 * s:.1f} ms" if s < 0.1 else f"{s:.2f} s" for s in (then, now))
    print("|", " | ".join([work, *times, f"{then / now:.1f}", remark]), "|", flush=True)


def in_turns(versions, work, jobs, warm_up=None):
    """The mean times, and how often the answers are within 0.3%, which is five cents."""
    for version in versions:
        version(*(warm_up or jobs[0]))
    found = np.array([[version(*job) for version in versions] for job in jobs])
    same = np.isclose(*found[..., 1].T, rtol=0.003)
    row(work, *found[..., 0].mean(axis=0), f"{same.sum()} of {same.size} answers the same")
    for index in np.flatnonzero(~same):
        print("  differs:", *jobs[index], "from {:.1f} to {:.1f}".format(*found[index, :, 1]))


def notes(versions, rng, folder):
    chosen = rng.choice(len(note_labels()), 16, replace=False).tolist()
    heard = list(zip(chosen, ["clean", "white0"] * 8, strict=True))
    for ear, work in (True, "A recorded note"), (False, "The same with no ear"):
        in_turns(versions, work, [("note", *one, ear) for one in heard], ("note", 0, "clean", ear))


def profiles(versions, rng, folder):
    seeds = rng.integers(2**31, size=4).tolist()
    for name in PRESETS:
        in_turns(
            versions, f"Standard profile, {name}", [("standard_profile", s, name) for s in seeds]
        )
    in_turns(versions, "One likelihood and gradient", [("gradient", seed) for seed in seeds])


def commands(versions, work, *arguments, repeats=1, **environment):
    runs = [
        [cli(*arguments, **environment | v.environment) for v in versions] for _ in range(repeats)
    ]
    times = np.median([[elapsed for elapsed, _ in pair] for pair in runs], axis=0)
    row(work, *times, " against ".join(memory for _, memory in runs[0][::-1]))
    return times


def noisy_tone(rng, folder):
    return write(
        folder, "note.wav", tone(rng, 1.2)[1] + 0.05 * stimuli.noise(1.2, slope=1, seed=rng)
    )


def process(versions, rng, folder):
    path, kernels = noisy_tone(rng, folder), {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    commands(versions, "`pitch`, the first run", "pitch", path, **kernels)
    commands(versions, "`pitch` on one file", "pitch", path, repeats=3, **kernels)


def long(versions, rng, folder):
    path, own = noisy_tone(rng, folder), versions[1].environment
    short = np.median([cli("pitch", path, **own)[0] for _ in range(3)])
    times = commands(versions, "`pitch --duration 1.024`", "pitch", path, "--duration", 1.024)
    print(f"That is {times[1] / short:.1f} times the time of 80 ms.")


def folder(versions, rng, scratch, count=200):
    """This version alone. The earlier one takes the notes one at a time."""
    (notes := scratch / "notes").mkdir()
    for index in rng.choice(len(labels := note_labels()), count, replace=False):
        (notes / labels[index]["file"]).symlink_to(DATA / "notes" / labels[index]["file"])
    psutil.cpu_percent()
    (elapsed, memory), busy = cli("pitch", notes), psutil.cpu_percent() / 100 * psutil.cpu_count()
    print(f"{count} notes: {elapsed:.0f} s, {busy:.2f} cores busy, {memory} a process.")


def thesis(versions, rng, folder):
    """From a systematic sample of the trials. The strides are prime, so every model has its share."""
    earlier = set(versions[0]("trial_names"))
    every, sample = [name for name in trials() if name in earlier], []
    for is_clicks, stride in (True, 113), (False, 19):
        own = [name for name in every if name.startswith("click-trains") == is_clicks]
        sample += [(name, stride) for name in own[rng.integers(stride) :: stride]]
    jobs = [("trial", name, stride * len(sample)) for name, stride in sample]
    print(f"{len(trials()) - len(every)} trials are new, and left out.")
    in_turns(versions, f"`experiment thesis`, from {len(jobs)} of {len(every)} trials", jobs)


def main():
    parts = {part.__name__: part for part in (notes, profiles, process, folder, long, thesis)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--against", default="00ee490")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # It is kept, so that its kernels are compiled once.
        if not (earlier := ROOT / "build" / args.against / "bayespitch").exists():
            earlier.mkdir(parents=True)
            packages = ["analysis", "cli", "inference", "models", "stimuli"]
            archive = subprocess.check_output(["git", "archive", args.against, *packages], cwd=ROOT)
            subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)
        versions = Version(stack, PYTHONPATH=str(earlier.parent)), Version(stack)
        print(f"| Work | {args.against} | Now | Ratio | |\n|---|---|---|---|---|")
        for name in args.parts:
            parts[name](versions, np.random.default_rng(args.seed), scratch)
    return None


if __name__ == "__main__":
    main()
