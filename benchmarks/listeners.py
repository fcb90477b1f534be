"""Fits to made-up listeners: whether their intervals cover the truth, and how long a large study takes.

python benchmarks/listeners.py recovery|large --out DIR
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from bayespitch.analysis import read_trials, run_experiment
from bayespitch.analysis.experiments.responses.predictions import beliefs_by_stimulus
from bayespitch.models import load_spec
from bayespitch.models.beliefs import CENT
from bayespitch.stimuli import harmonic_complex, write_sound

RATE, F0_HZ, KEY = 4000, 400.0, "ear.noise_sd"
TRUE_NOISE, GRID = 5.0, [2.5, 4.0, 6.3, 10.0]
EARED = load_spec("uncoupled").edit(
    name="eared",
    sound={"sample_rate_hz": RATE, "snr_db": 20.0},
    period={"min_hz": 280.0, "max_hz": 560.0, "prior": "log-uniform"},
    impulse_response={"decay_periods": 2.0, "onsets": 1, "tilt_db_per_octave": -12.0},
    ear={
        "channels": 6,
        "min_hz": 250.0,
        "max_hz": 900.0,
        "rectifier": "linear",
        "phase_locking_hz": 1200.0,
    },
)


def design(folder, steps_cents, durations_ms, ranks, rate):
    """Pairs of a standard and a comparison, at each duration."""
    (folder / "sounds").mkdir(parents=True, exist_ok=True)
    rows = []
    for ms in durations_ms:
        for step in [0, *steps_cents]:
            tone = harmonic_complex(F0_HZ * 2 ** (step / 1200), ranks, ms / 1000, rate)
            write_sound(folder / f"sounds/{ms}-{step:g}.wav", tone, rate)
            files = {"file": f"sounds/{ms}-0.wav", "second_file": f"sounds/{ms}-{step:g}.wav"}
            rows += [files | {"task": "two-interval", "ms": ms, "cents": step}] * bool(step)
    return pd.DataFrame(rows)


def respond(rows, pitch_of, listeners, trials, rng):
    """By drawing each pitch, its noise and any lapse, and not from the probabilities that are fitted."""
    truth = pd.DataFrame({"decision_sd_cents": 20 * rng.lognormal(0, 0.5, listeners)})
    truth["lapse"], tables = special.expit(rng.normal(-3, 0.7, listeners)), []
    for number, (sd_cents, lapse) in truth.iterrows():
        own = rows.iloc[np.arange(trials) % len(rows)]
        first, second = (
            np.array(list(map(pitch_of, own[key]))) + rng.normal(0, CENT * sd_cents, trials)
            for key in ("file", "second_file")
        )
        rose = np.where(rng.random(trials) < lapse, rng.random(trials) < 0.5, second > first)
        tables.append(own.assign(listener=f"L{number}", response=np.where(rose, "second", "first")))
    return pd.concat(tables), truth


def recovery(args):
    """The listeners draw from their own hearings, with other nerve noise than the fit's."""
    rows = design(args.out, [-200, -70, -25, 25, 70, 200], [15, 80], [1], RATE).assign(
        min_hz=280, max_hz=560
    )
    rows.to_csv(table := args.out / "trials.csv", index=False)
    true_spec = EARED.edit(ear={"noise_sd": TRUE_NOISE})
    own = run_experiment(
        read_trials(table, repeats=60), args.out / "truth", true_spec, seed=1, jobs=args.jobs
    )
    heard = {name.split()[0]: beliefs for name, beliefs in beliefs_by_stimulus(own.trials).items()}
    covered, first = [], []
    for seed in range(args.fits):
        rng = np.random.default_rng(seed)

        def pitch_of(file, rng=rng):
            log_f0, chances, variances = heard[file][rng.integers(len(heard[file]))]
            atom = rng.choice(chances.size, p=chances / chances.sum())
            return rng.normal(log_f0[atom], np.sqrt(variances[atom]))

        answered, truth = respond(rows, pitch_of, 4, 360, rng)
        answered.to_csv(table, index=False)
        study = read_trials(table, repeats=16, fit_setting={KEY: GRID})
        run_experiment(study, args.out / "fit", [EARED, "goldstein"], jobs=args.jobs)
        ranks = pd.read_csv(args.out / "fit" / "comparison.csv")
        first.append(ranks["model"][0] == "eared")
        draws = draws_of(args.out / "fit" / "fit-1.nc")
        truths = {name: truth[name].values for name in truth} | {KEY: TRUE_NOISE}
        ends = {
            name: draws[name].quantile([0.05, 0.95], ("chain", "draw")).values for name in truths
        }
        covered.append({n: np.mean((ends[n][0] < v) & (v < ends[n][1])) for n, v in truths.items()})
        shares = ", ".join(
            f"{name} {share:.1%}" for name, share in pd.DataFrame(covered).mean().items()
        )
        print(
            f"{seed + 1} fits: 90% intervals cover {shares}; first in {sum(first)}",
            ends[KEY].round(1),
            flush=True,
        )


def draws_of(path):
    import xarray as xr

    return xr.load_datatree(path, engine="h5netcdf")["posterior"]


def large(args):
    """Ten listeners and 5,000 trials over 50 sounds, with no ear. Then one response is changed."""
    steps = np.round(np.geomspace(2, 200, 12), 1)
    rows, rng = (
        design(args.out, [*-steps, *steps], [40, 80], range(1, 9), 32000),
        np.random.default_rng(0),
    )
    answered, _ = respond(rows, lambda file: CENT * float(file.split("-", 1)[1][:-4]), 10, 500, rng)
    spec = load_spec("natural").edit(name="no-ear", ear={"kind": "none"})
    for _ in range(2):
        answered.to_csv(table := args.out / "trials.csv", index=False)
        start, heard = time.perf_counter(), set()
        results = run_experiment(
            read_trials(table, fit=True), args.out / "fit", spec, jobs=args.jobs,
            progress=lambda task, done, _, heard=heard: heard.add(done) if task == "trials" else None,
        )  # fmt: skip
        print(
            f"{time.perf_counter() - start:.0f} s, {max(len(heard) - 1, 0)} hearings.",
            *results.summary,
        )
        answered.iloc[0, -1] = "first" if answered.iloc[0, -1] == "second" else "second"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["recovery", "large"])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--fits", type=int, default=40)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    {"recovery": recovery, "large": large}[arguments.study](arguments)
