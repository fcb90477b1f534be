"""Choose the spec `fitted` from the listeners' data, and score each experiment when it is left out.

    python benchmarks/fit.py --out DIR

Candidates are scored on a third of the trials, with sounds from another seed than the reports'. Then
each experiment is run in full, on the candidate that the other four prefer. It resumes from its folder.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, needs
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy import interpolate

from bayespitch.analysis import built_in, run_experiment
from bayespitch.analysis.experiments.design import trial_seed
from bayespitch.analysis.experiments.five.experiment import NETWORKS, all_scores, estimate
from bayespitch.analysis.experiments.five.listeners import Listeners
from bayespitch.analysis.experiments.five.scoring import UNITS, error, model_curves
from bayespitch.analysis.experiments.percepts import QUANTILE_SHARES, blurred
from bayespitch.inference import Laplace
from bayespitch.inference.posterior import Cells
from bayespitch.inference.search.screen import Grid
from bayespitch.inference.threads import cores
from bayespitch.models import hear, load_spec

SEED = 1
SOURCES = {
    "aperiodicity_percent": (1.0, 1.4, 2.0, 2.8),
    "jitter_percent": (0.7, 1.4),
    "snr_db": (-20.0, -16.0, -12.0),
    "tilt_db_per_octave": (-3.0, -4.5, -6.0),
}
LISTENERS = {"read_out": ("draw", "peak"), "decision_sd_cents": (0.0, 10.0)}
EVERY = dict(zip(NETWORKS, (3, 4, 2, 3, 4), strict=True))
FIVE = built_in("five")[0]


def candidate(snr_db, read_out="draw", decision_sd_cents=0.0, **source):
    return load_spec("coupled").edit(
        sound={"snr_db": snr_db},
        period={"prior": "log-uniform"},
        impulse_response={"centroid_scale": np.inf, "decay_periods": [0.215, 2.0]} | source,
        ear={"kind": "none"},
        task={"read_out": read_out, "decision_sd_cents": decision_sd_cents},
    )


def heard():
    """The trials, and the responses to them."""
    trials = [t for t in FIVE.trials if (t.repeat - 1) % EVERY[t.condition["part"]] == 0]
    sounds = [t.sound(np.random.default_rng(trial_seed("five", t, SEED))) for t in trials]
    return trials, [hear(sound, 32000, candidate(0.0)) for sound in sounds]


def scores_of(source):
    """A row for each read-out and decision noise. With no ear, the screen is the source's evidence."""
    (trials, responses), spec = heard(), candidate(**source)
    answers = {key: [] for key in product(*LISTENERS.values())}
    for trial, response in zip(trials, responses, strict=True):
        laplace = Laplace(response, spec)
        grid = Grid(laplace.mixture, *trial.task.range_hz)
        edges = np.linspace(*grid.edges[[0, -1]], 16 * grid.nodes.size + 1)
        middles = edges[:-1] + np.diff(edges) / 2
        heights = interpolate.CubicSpline(grid.nodes, laplace.landscape(grid).screened)(middles)
        sharp = {
            "draw": Cells(edges[:-1], edges[1:], heights).quantiles_hz(QUANTILE_SHARES),
            "peak": np.exp(middles[[np.argmax(heights + middles)]]),
        }
        for (read_out, cents), found in answers.items():
            found.append(blurred(sharp[read_out], np.log(2) * cents / 1200))
    rows, listeners = pd.DataFrame([t.condition for t in trials]), Listeners.read(DATA / "human")
    return [
        source
        | dict(zip(LISTENERS, key, strict=True))
        | {
            part: score.item()
            for part, score in all_scores(
                model_curves(rows.assign(quantiles_hz=found), resamples=0), listeners
            ).items()
        }
        for key, found in answers.items()
    ]


def survey(path):
    done = pd.read_csv(path)[list(SOURCES)].values.tolist() if path.exists() else []
    todo = [v for v in product(*SOURCES.values()) if list(v) not in done]
    jobs = (delayed(scores_of)(dict(zip(SOURCES, v, strict=True))) for v in todo)
    for rows in Parallel(cores(), return_as="generator")(jobs):
        pd.DataFrame(rows).to_csv(path, mode="a", header=not path.exists(), index=False)
    return pd.read_csv(path)


def best(table, parts):
    chosen = table.loc[table[parts].mean(axis=1).idxmax()]
    return {
        k: v if isinstance(v, str) else float(v) for k, v in chosen[[*SOURCES, *LISTENERS]].items()
    }


def run_part(part, keys, out):
    trials = [t for t in FIVE.trials if t.condition["part"] == part]
    alone = replace(FIVE, trials=trials, figure=lambda _: Figure())
    return run_experiment(alone, out, [candidate(**keys)]).trials


def main(out):
    out.mkdir(parents=True, exist_ok=True)
    table, listeners = survey(out / "candidates.csv"), Listeners.read(DATA / "human")
    chosen, held_out = best(table, list(NETWORKS)), {}
    print(f"Of {len(table)} candidates, all five prefer {chosen}", flush=True)
    for part in NETWORKS:
        keys = best(table, [other for other in NETWORKS if other != part])
        print(f"Without '{part}': {keys}", flush=True)
        held_out[part] = run_part(part, keys, out / part)
    curves = model_curves(pd.concat(held_out.values()))
    for name, resampled in all_scores(curves, listeners).items():
        print("{}: {:.2f} ({:.2f}, {:.2f})".format(name, *estimate(resampled)))
    for part, unit in UNITS.items():
        print(f"{part}: off by {error(part, curves[part], listeners.curves[part])[0]:.3g} {unit}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    needs(DATA / "human")
    main(parser.parse_args().out)
