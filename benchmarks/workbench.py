"""Do comparison, calibration and the fits recover what was simulated?

python benchmarks/workbench.py recovery | calibration | scale | coupling
"""

import argparse
import time

import arviz as az
import numpy as np
import pymc as pm

from bayespitch.analysis import fit_coupling
from bayespitch.inference import Laplace, LaplaceMarginal, compare_models
from bayespitch.inference.threads import spread
from bayespitch.models import load_spec, simulate

SMALL = {
    "sound": {"sample_rate_hz": 16000},
    "period": {"min_hz": 100, "max_hz": 1000},
    "ear": {"channels": 40},
}


def recovery(seed):
    """Twenty draws from each of coupled and uncoupled, 30 ms at 16 kHz."""
    specs, right, factors, moves = (
        [load_spec(n).edit(**SMALL) for n in ("coupled", "uncoupled")],
        0,
        [],
        [],
    )
    for number, spec in enumerate(specs):
        for response in simulate(spec, 0.03, 20, seed=[seed, number])["response"]:
            table = compare_models(response, specs)
            right += table["probability"].idxmax().item() == spec.name
            factors.append(-table["log_bayes_factor"].min().item())
            fit = Laplace(response, spec)
            moves.append(abs(fit.posterior(fineness=4).cells.total - fit.posterior().cells.total))
    print(f"right in {right} of 40; |log Bayes factor| {min(factors):.1f} to {max(factors):.1f}")
    print(f"a grid four times finer moves the integral by at most {max(moves):.3f} nats")


def calibration(seed):
    """How often the 90% credible set holds the true period, in 200 draws of 15 ms at 8 kHz."""
    spec = load_spec("coupled").edit(
        sound={"sample_rate_hz": 8000}, period={"min_hz": 200, "max_hz": 1000}, ear={"channels": 20}
    )
    draws, held = simulate(spec, 0.015, 200, seed=seed), 0
    for response, f0_hz in zip(draws["response"], draws["f0_hz"].values, strict=True):
        intervals = Laplace(response, spec).posterior().cells.credible_set_hz(0.9)
        held += any(low <= f0_hz <= high for low, high in intervals)
    print(f"held in {held} of 200")


def scale(seed):
    """NUTS on frozen expansions, against a grid on which every evidence is found afresh."""
    spec = load_spec("coupled").edit(**SMALL)
    responses = list(
        simulate(spec.edit(impulse_response={"centroid_scale": 45}), 0.03, 20, seed=seed)[
            "response"
        ]
    )
    began = time.perf_counter()
    with pm.Model():
        value = pm.LogNormal("scale", np.log(56.8), 0.5)
        pm.Potential("evidence", sum(LaplaceMarginal(r, spec)(value) for r in responses))
        trace = pm.sample(500, tune=200, chains=2, random_seed=seed, progressbar=False)
    draws, seconds = trace.posterior["scale"], time.perf_counter() - began
    r_hat = float(az.rhat(trace)["scale"])
    print(
        f"NUTS: {draws.mean():.2f} ± {draws.std():.2f}, R-hat {r_hat:.3f}, {seconds:.0f} s",
        flush=True,
    )
    grid = float(draws.mean()) + float(draws.std()) * np.linspace(-4, 4, 7)
    heights = -0.5 * (np.log(grid / 56.8) / 0.5) ** 2 - np.log(grid)
    for index, point in enumerate(grid):
        edited = spec.edit(impulse_response={"centroid_scale": point})
        heights[index] += sum(
            spread(lambda r, s=edited: Laplace(r, s).posterior().cells.total, responses)
        )
    weights = np.exp(heights - heights.max())
    mean, sd = np.average(grid, weights=weights), np.sqrt(np.cov(grid, aweights=weights, ddof=0))
    print(f"grid: {mean:.2f} ± {sd:.2f}; the truth is 45")


def coupling(seed):
    """Notes drawn from the model, whose harmonics scatter about the envelope."""
    for truth in (35.0, 56.8, 90.0):
        spec = load_spec("coupled").edit(
            sound={"snr_db": 40},
            period={"min_hz": 100, "max_hz": 1000, "prior": "log-uniform"},
            impulse_response={"centroid_scale": truth},
        )
        notes = simulate(spec, 0.15, 150, seed=seed)["waveform"].values
        print(f"{truth}: {fit_coupling((note, 32000) for note in notes)}", flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (recovery, calibration, scale, coupling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    studies[args.study](args.seed)
