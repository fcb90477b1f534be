"""Choose the spec `fitted` from the listeners' data, and score each experiment when it is left out.

    python benchmarks/fit.py --out DIR

Candidates are scored on a third of the trials, with sounds from another seed than the reports'. Then
each experiment is run in full, on the candidate that the other four prefer. It resumes from its folder.
"""

import argparse
from dataclasses import replace
from functools import cache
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
from bayespitch.analysis.experiments.five.scoring import CLASS_PERCENT, model_curves
from bayespitch.analysis.experiments.percepts import QUANTILE_SHARES
from bayespitch.inference.posterior import Cells
from bayespitch.inference.threads import cores
from bayespitch.models import hear, load_spec
from bayespitch.models.mixture import Component, Mixture

SEED = 1
SOURCES = {
    "aperiodicity_percent": (1.0, 1.4, 2.0, 2.8),
    "snr_db": (-20.0, -16.0, -12.0, -8.0),
    "tilt_db_per_octave": (0.0, -1.5, -3.0, -4.5),
    "centroid_scale": (np.inf, 226.0),
}
LISTENERS = {"prior": ("log-uniform", "uniform"), "read_out": ("draw", "peak")}
EVERY = dict(zip(NETWORKS, (3, 4, 2, 3, 4), strict=True))
LOG_F0 = np.linspace(np.log(79), np.log(1010), 480)
FIVE = built_in("five")[0]


def candidate(snr_db, prior="log-uniform", read_out="draw", **source):
    return load_spec("coupled").edit(
        sound={"snr_db": snr_db},
        period={"prior": prior},
        impulse_response=source,
        ear={"kind": "none"},
        task={"read_out": read_out},
    )


@cache
def heard():
    """The trials, the responses to them, and the nodes that cover each one's window."""
    trials = [t for t in FIVE.trials if (t.repeat - 1) % EVERY[t.condition["part"]] == 0]
    sounds = [t.sound(np.random.default_rng(trial_seed("five", t, SEED))) for t in trials]
    responses = [hear(sound, 32000, candidate(0.0)) for sound in sounds]
    low, high = np.log([t.task.range_hz for t in trials]).T[..., None]
    return trials, responses, np.abs(LOG_F0 - (low + high) / 2) < (high - low) / 2 + 0.012


def profiles(spec):
    """For each trial, log P(A|Ω) at its nodes. With no ear that is the prior's density, which all share."""
    _, responses, wanted = heard()
    mixture = Mixture(spec, responses[0].size)
    priors = np.array([mixture.gaussian(Component(f0_hz, 0, 0, 0)) for f0_hz in np.exp(LOG_F0)])
    for response, near in zip(responses, wanted, strict=True):
        yield [prior.log_density(response.values)[0] for prior in priors[near]]


def scores_of(source):
    """A row for each prior and read-out."""
    trials, _, wanted = heard()
    answers = {key: [] for key in product(*LISTENERS.values())}
    for trial, values, near in zip(trials, profiles(candidate(**source)), wanted, strict=True):
        edges = np.linspace(*np.log(trial.task.range_hz), 32 * near.sum() + 1)
        middles = edges[:-1] + np.diff(edges) / 2
        fine = interpolate.CubicSpline(LOG_F0[near], values)(middles)
        for prior, heights in zip(LISTENERS["prior"], (fine, fine - middles), strict=True):
            cells = Cells(edges[:-4:4], edges[4::4], (heights[1::4] + heights[2::4]) / 2)
            answers[prior, "draw"].append(cells.quantiles_hz(QUANTILE_SHARES))
            answers[prior, "peak"].append(np.exp(middles[[np.argmax(heights + middles)]]))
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
    for rows in Parallel(cores(), "threading", return_as="generator")(jobs):
        pd.DataFrame(rows).to_csv(path, mode="a", header=not path.exists(), index=False)
    return pd.read_csv(path)


def best(table, parts):
    chosen = table.loc[table[parts].mean(axis=1).idxmax()]
    return {key: float(chosen[key]) for key in SOURCES} | {key: chosen[key] for key in LISTENERS}


def run_part(part, keys, out):
    trials = [t for t in FIVE.trials if t.condition["part"] == part]
    alone = replace(FIVE, trials=trials, figure=lambda _: Figure())
    return run_experiment(alone, out, [candidate(**keys)]).trials


def with_178_draws(rows, others, listeners):
    """The mistuned scores when each median is of as many single answers as the networks gave."""
    rng, scores = np.random.default_rng(0), []
    quantiles = np.array(rows["quantiles_hz"].tolist())
    for _ in range(50):  # three trials of 59 draws each, rounded to a class
        drawn = np.array([rng.choice(own, 59) for own in quantiles])
        drawn = list(drawn * (1 + rng.uniform(-0.5, 0.5, drawn.shape) * CLASS_PERCENT / 100))
        curves = model_curves(pd.concat([others, rows.assign(quantiles_hz=drawn)]), resamples=0)
        scores.append(all_scores(curves, listeners)["mistuned"].item())
    return scores


def main(out):
    out.mkdir(parents=True, exist_ok=True)
    table, listeners = survey(out / "candidates.csv"), Listeners.read(DATA / "human")
    chosen, held_out = best(table, list(NETWORKS)), {}
    print(f"Of {len(table)} candidates, all five prefer {chosen}", flush=True)
    for part in NETWORKS:
        keys = best(table, [other for other in NETWORKS if other != part])
        print(f"Without '{part}': {keys}", flush=True)
        held_out[part] = run_part(part, keys, out / part)
    scores = all_scores(model_curves(pd.concat(held_out.values())), listeners)
    for name, resampled in scores.items():
        print("{}: {:.2f} ({:.2f}, {:.2f})".format(name, *estimate(resampled)))
    others = pd.concat([rows for part, rows in held_out.items() if part != "mistuned"])
    finite = with_178_draws(run_part("mistuned", chosen, out / "chosen"), others, listeners)
    print(
        f"The choice's mistuned score, from single draws: {np.mean(finite):.2f} ± {np.std(finite):.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    needs(DATA / "human")
    main(parser.parse_args().out)
