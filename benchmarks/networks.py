"""Trained networks: beside the Bayesian observer, beside listeners, and the supplement's cheap contrasts.

    python benchmarks/networks.py train FOLDER [NAME ...]
    python benchmarks/networks.py errors FOLDER       # on fresh draws, and on held-out recordings in noise
    python benchmarks/networks.py posterior FOLDER    # beside the Bayesian observer, on the same responses
    python benchmarks/networks.py five FOLDER
    python benchmarks/networks.py observer FOLDER     # the quick five, for the Bayesian observer too

Each goes on from what the folder has.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, needs
from joblib import Memory

from bayespitch.analysis import Conditions, Network, built_in, run_experiment, train_network
from bayespitch.analysis.experiments.observers import Competitor
from bayespitch.analysis.network.design import CLASS
from bayespitch.analysis.network.examples import drawn, recorded
from bayespitch.analysis.rivals import Trained
from bayespitch.inference import infer_pitch
from bayespitch.models import load_spec, simulate

SPEC, SHORT = load_spec("network"), 1024
"""The contrasts have a quarter of the default's steps, and so has the network that they are set against."""
DRAWS, RESPONSES = 1000, 150


def recordings(held_out):
    """Every other instrument and speaker, and every other noise."""
    files = sorted([*DATA.glob("notes/*.flac"), *DATA.glob("voices/*.flac")])
    sources = sorted({path.name.rsplit("_", 1)[0] for path in files})[held_out::2]
    own = [path for path in files if path.name.rsplit("_", 1)[0] in sources]
    return own, sorted(DATA.glob("noise/*.flac"))[held_out::2]


TRAININGS = {
    "default": {},
    "short": {"steps": SHORT},
    "one-layer": {"steps": SHORT, "layers": 1},
    "locked-to-50": {"steps": SHORT, "spec": SPEC.edit(ear={"phase_locking_hz": 50.0})},
    "noiseless": {"steps": SHORT, "spec": SPEC.edit(sound={"snr_db": 60.0})},
    "recordings": dict(zip(["recordings", "noises"], recordings(False), strict=True), steps=SHORT),
}


def train(folder, *names):
    for name in names or TRAININGS:
        start = time.perf_counter()
        train_network(folder / f"{name}.npz", **TRAININGS[name])
        print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)


def scores(log_f0, logs, f0_hz):
    """From (example, class) log probabilities."""
    errors = np.abs(log_f0[logs.argmax(axis=1)] - np.log(f0_hz))
    right = np.abs(log_f0 - np.log(f0_hz)[:, None]).argmin(axis=1)
    return {
        "median error %": 100 * np.median(errors),
        "within 50 cents %": 100 * np.mean(errors < np.log(2) / 24),
        "log score": logs[np.arange(right.size), right].mean(),
    }


def errors(folder):
    networks, rng = (
        {name: Network.load(folder / f"{name}.npz") for name in TRAININGS},
        np.random.default_rng(99),
    )
    design = networks["default"].design
    sets = {"draws": drawn(design), "recordings": recorded(design, *recordings(True), Conditions())}
    for title, examples in sets.items():
        (waveforms, f0_hz), rows = examples(DRAWS, rng), {}
        for name, network in networks.items():
            logs = np.array(
                [network.log_posterior(network.design.respond(x, rng)) for x in waveforms]
            )
            rows[name] = scores(design.log_f0, logs, f0_hz)
        print(f"{f0_hz.size} {title}\n{pd.DataFrame(rows).T.round(2)}")


def bayesian(seed, duration_s, log_f0):
    """One draw's f0 and response, and the observer's log probability of each class."""
    draw = simulate(SPEC, duration_s, seed=[7, seed]).isel(draw=0)
    quantiles = np.log(
        infer_pitch(draw["response"], SPEC).cells.quantiles_hz((np.arange(10**5) + 0.5) / 10**5)
    )
    counts = np.histogram(quantiles, np.append(log_f0 - CLASS / 2, np.inf))[0] + 1e-3
    return draw["f0_hz"].item(), draw["response"].values.T, np.log(counts / counts.sum())


def posterior(folder):
    design = (network := Network.load(folder / "default.npz")).design
    kept, duration_s = (
        Memory(folder / "responses", verbose=0).cache(bayesian),
        (design.samples + design.delay) / design.rate_hz,
    )
    f0_hz, responses, exact = map(
        np.array, zip(*(kept(i, duration_s, design.log_f0) for i in range(RESPONSES)), strict=True)
    )
    rows = {}
    for name in "Bayesian", "default", "short":
        network = None if name == "Bayesian" else Network.load(folder / f"{name}.npz")
        logs = np.array(list(map(network.log_posterior, responses))) if network else exact
        divergences = np.sum(np.exp(exact) * (exact - logs), axis=1)
        rows[name] = scores(design.log_f0, logs, f0_hz) | {
            "divergence, mean": divergences.mean(),
            "median": np.median(divergences),
            "same peak %": scores(design.log_f0, logs, np.exp(design.log_f0[exact.argmax(1)]))[
                "within 50 cents %"
            ],
        }
    print(pd.DataFrame(rows).T.round(3).to_string())


def report(experiment, out, models):
    run_experiment(experiment, out, models)
    table = pd.read_csv(out / "scores.csv")
    table["shown"] = table.apply("{0[value]:.2f} ({0[low]:.2f}, {0[high]:.2f})".format, axis=1)
    print(table.pivot_table("shown", "model", "score", "first", sort=False).to_string())


def five(folder):
    flattened = Competitor("flattened", Trained.at(folder / "default.npz", flattened=True))
    models = [
        *(folder / f"{name}.npz" for name in TRAININGS),
        flattened,
        "swiftf0",
        "spike-intervals",
    ]
    report(built_in("five", human=DATA / "human"), folder / "five", models)


def observer(folder):
    report(
        built_in("five", True, DATA / "human"), folder / "observer", [folder / "default.npz", SPEC]
    )


if __name__ == "__main__":
    needs(DATA / "human")
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
