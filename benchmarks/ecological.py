"""Fit the preset `ecological` to recordings, and fit it again to other worlds of sound.

    python benchmarks/ecological.py fit --out DIR [--worlds natural speech ...]
    python benchmarks/ecological.py limens --out DIR [--plot PNG]

`fit` writes a spec for each world, and sees no listener's data. `limens` measures each spec's limens
against the lowest harmonic, with no ear. Both resume from the folder.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, needs
from matplotlib.figure import Figure

from bayespitch.analysis import Conditions, Experiment, fit_prior, run_experiment
from bayespitch.analysis.experiments.discrimination import Pairs
from bayespitch.analysis.experiments.five.scoring import CLASS_PERCENT
from bayespitch.analysis.experiments.five.sounds import lowest_harmonic
from bayespitch.analysis.experiments.limens import limen_trials
from bayespitch.models import load_spec

START = load_spec("coupled").edit(
    sound={"snr_db": -10.0},
    period={"prior": "log-uniform"},
    impulse_response={
        "decay_periods": [0.215, 2.0],
        "centroid_scale": 226.0,
        "tilt_db_per_octave": -6.0,
        "aperiodicity_percent": 1.0,
        "jitter_percent": 1.0,
    },
)
LEVELS = ["snr_db", "centroid_scale", "tilt_db_per_octave"]
WIDTHS = ["aperiodicity_percent", "jitter_percent"]
HELD_OUT = ["[o-x]*", "harp*"]
"""Nine instruments, the ten speakers of PTDB-TUG, and rain, street, train and wind."""

RANKS = (1, 3, 5, 7, 9, 11, 13, 16, 20, 25, 30)
USUAL = {"recordings": [DATA / "notes", DATA / "voices"], "noises": [DATA / "noise"]}
WORLDS = {
    "natural": {},
    "speech": {"recordings": [DATA / "voices"], "hold_out": HELD_OUT[:1], "excerpts": 160},
    "music": {"recordings": [DATA / "notes"], "excerpts": 160},
    "high-passed": {"conditions": Conditions(high_pass_hz=1000.0), "excerpts": 160},
    "noiseless": {"noises": [], "excerpts": 160},
}


def fit(args):
    """How far sources wander, by their evidence with no noise. Then the levels, by log score in noise."""
    for world in args.worlds:
        if not (path := args.out / f"{world}.toml").exists():
            options = USUAL | {"hold_out": HELD_OUT} | WORLDS[world]
            clean = fit_prior(
                free=LEVELS + WIDTHS, spec=START, by="evidence", **options | {"noises": []}
            )
            widths = {key: clean.summary()["values"][key] for key in WIDTHS}
            found = fit_prior(free=LEVELS, spec=START.edit(impulse_response=widths), **options)
            path.write_text(found.spec.edit(name=world).to_toml())
            path.with_suffix(".txt").write_text(f"{clean}\n\n{found}\n")
        print(world, path.with_suffix(".txt").read_text(), sep="\n", flush=True)


def limens(args):
    """Sine-phase complexes at 200 Hz from the first of the five experiments, scored as it scores them."""
    specs = [load_spec(args.out / f"{world}.toml") for world in args.worlds]
    specs = [s.edit(ear={"kind": "none"}, task=dict(load_spec("ecological").task)) for s in specs]
    trials = [
        trial
        for rank in RANKS
        for trial in limen_trials(
            {"rank": rank}, partial(lowest_harmonic, rank, "sine", 200), 200, 32000, 24, 6
        )
    ]
    sweep = Experiment("worlds", "Limens", "", (), trials, lambda *_: [], lambda _: Figure())
    rows = run_experiment(sweep, args.out / "limens", specs).trials

    def limen(own):
        pairs = Pairs(own["true_hz"], np.array(own["quantiles_hz"].tolist()), own["rank"])
        return pairs.fitted_limens(np.ones((1, len(own))), CLASS_PERCENT).item()

    table = rows.groupby(["rank", "model"], sort=False)[rows.columns].apply(limen).unstack()
    print(table.T.round(2).to_string())
    if args.plot:
        ax = table.plot(
            logy=True, marker="o", xlabel="lowest harmonic", ylabel="limen (%)", figsize=(6, 3.6)
        )
        ax.legend(title="fitted to", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        ax.figure.savefig(args.plot, dpi=110, bbox_inches="tight")


if __name__ == "__main__":
    tasks = {"fit": fit, "limens": limens}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    needs(DATA / "voices")
    arguments.out.mkdir(parents=True, exist_ok=True)
    tasks[arguments.task](arguments)
