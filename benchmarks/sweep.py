"""What the thesis leaves open: the click's shape, the masker's slope, and the nerve.

    python benchmarks/sweep.py clicks|nerve --out DIR

Each prints a table, and resumes from its folder. The seed is not the one that reports are made with.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from bayespitch.analysis import built_in, run_experiment
from bayespitch.analysis.experiments.outputs import shown
from bayespitch.analysis.experiments.thesis.click_trains import click_trains
from bayespitch.models import load_spec

SEED = 1
PRESETS = ("coupled", "uncoupled")
CLICKS = [
    *[("square", ms, 6) for ms in (0.3, 0.35, 0.4)],
    *[("sine", ms, 6) for ms in (0.3, 0.45)],
    *[("gaussian", ms, 6) for ms in (0.45, 0.5, 0.55)],
    *[("gaussian", 0.5, order) for order in (2, None)],
    ("square", 0.4, 1),
    ("gaussian", 0.55, 1),
]
NERVES = [(0.25, 10), (0.1, 10), (0.7, 10), (2, 10), (0.25, 1), (0.25, 100)]
SENSITIVE = {
    "alternating-phase": (3, lambda c: c["region"] == "HIGH"),
    "rippled-noise": (5, lambda c: c["noise"] != "4+"),
    "modulated-noise": (8, lambda c: True),
    "transposed-tones": (4, lambda c: c["sound"] == "transposed"),
    "lowest-rank": (1, lambda c: c["lowest_rank"] not in (10, 13)),
}
"""The experiments that the nerve moves most: the repeats of those conditions, and one of the rest."""


def fewer(experiment, repeats, wanted=lambda condition: True):
    kept = [t for t in experiment.trials if t.repeat < (repeats if wanted(t.condition) else 1)]
    return replace(experiment, trials=kept)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def clicks(out):
    """With no ear, which is a hundred times faster and nearly the same for these sounds."""
    earless = [load_spec(name).edit(ear={"kind": "none"}) for name in PRESETS]
    models = [*earless, "terhardt", "wightman", "sacf", "sacf-lowpass"]
    row("Click", "Masker's order", "Broad", "Dark", "Order", "Findings", "Missed")
    for form, ms, order in CLICKS:
        experiment = click_trains(False, form=form, width_s=ms / 1000, noise_order=order)
        folder = out / f"{form}-{ms}-{order}"
        found = run_experiment(fewer(experiment, 16), folder, models, seed=SEED).findings
        coupled = map(shown, found.loc[found["model"] == "coupled", "observed"][:3])
        missed = found[~found["reproduced"].astype(bool)]
        tally = f"{len(found) - len(missed)} of {len(found)}"
        row(
            f"{form}, {ms} ms",
            order,
            *coupled,
            tally,
            "; ".join(missed["model"] + missed["finding"].str[3:]),
        )


def nerve(out):
    experiments = [fewer(built_in(name)[0], *kept) for name, kept in SENSITIVE.items()]
    for noise_sd, sharpness in NERVES:
        spec = load_spec("uncoupled").edit(ear={"noise_sd": noise_sd, "sharpness": sharpness})
        found = run_experiment(
            experiments, out / f"{noise_sd}-{sharpness}", [spec], seed=SEED
        ).findings
        if (noise_sd, sharpness) == NERVES[0]:
            row("Noise", "Sharpness", *found["finding"], "Findings")
        cells = [shown(f.observed) + "*" * (not f.reproduced) for f in found.itertuples()]
        row(noise_sd, sharpness, *cells, f"{found['reproduced'].sum()} of {len(found)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["clicks", "nerve"])
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    {"clicks": clicks, "nerve": nerve}[args.part](args.out)
