"""From a spreadsheet of trials to a fitted figure.

python examples/fit_listeners.py FOLDER

It makes up a small study in which listeners say which of two tones is the higher, saves that as a
workbook with its sounds, and fits it. For your own study, only the last four lines are needed.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from bayespitch.analysis import read_trials, run_experiment
from bayespitch.models import load_spec
from bayespitch.stimuli import harmonic_complex, write_sound

LISTENERS = {
    "L1": (8, 0.0),
    "L2": (20, 0.05),
    "L3": (45, 0.02),
}  # decision noise in cents, lapse rate
STEPS_CENTS = [-120, -60, -30, -15, -5, 5, 15, 30, 60, 120]


def make_up_a_study(folder):
    (folder / "sounds").mkdir(parents=True, exist_ok=True)
    for step in [0, *STEPS_CENTS]:
        tone = harmonic_complex(220 * 2 ** (step / 1200), range(2, 8), 0.08, 16000)
        write_sound(folder / "sounds" / f"{step}.wav", tone, 16000)
    rng, rows = np.random.default_rng(0), []
    for listener, (noise, lapse) in LISTENERS.items():
        for step in np.repeat(STEPS_CENTS, 30):
            rose = step + rng.normal(0, noise) > rng.normal(0, noise)
            rose = rng.random() < 0.5 if rng.random() < lapse else rose
            files = {"file": "sounds/0.wav", "second_file": f"sounds/{step}.wav"}
            answer = {"listener": listener, "response": "second" if rose else "first"}
            rows.append(files | {"task": "two-interval", "step (cents)": step} | answer)
    pd.DataFrame(rows).to_excel(folder / "trials.xlsx", index=False)


if __name__ == "__main__":
    make_up_a_study(folder := Path(sys.argv[1]))
    earless = load_spec("natural").edit(name="no-ear", ear={"kind": "none"})
    study = read_trials(folder / "trials.xlsx", fit=True, repeats=2)
    results = run_experiment(study, folder / "fit", [earless, "wightman"])
    print(*results.summary, results.report, sep="\n")
