"""Are the samplers right, and how wrong is Laplace?

python benchmarks/samplers.py coverage | brackets | offsets
"""

import argparse
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from bayespitch.analysis.plots import hertz_axis, plot_waveform
from bayespitch.inference import Laplace, bracket_evidence, sample_evidence
from bayespitch.inference.sampling.problem import Problem
from bayespitch.inference.sampling.sampler import Sampler, sample_at, thesis_hais
from bayespitch.models import hear, load_spec, simulate
from bayespitch.models.hearing import prepare, respond
from bayespitch.stimuli import harmonic_complex, pure_tone

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
import dense  # noqa: E402


def coverage(seed):
    """How often the 95% interval holds the closed form, from a mismatched start."""
    spec = load_spec("coupled").edit(
        sound={"sample_rate_hz": 8000}, ear={"rectifier": "linear", "channels": 8, "noise_sd": 2.0}
    )
    response = simulate(spec, 0.003, f0_hz=700, seed=seed)["response"][0]
    truth, problem = dense.log_evidence(spec, response, 700), Problem(Laplace(response, spec), 700)
    start = problem.gaussian_start(problem.mode + 1, np.eye(24) / 7)
    runs = {"hais": [], "smc": [], "hais-thesis": []}
    for number in range(40):
        rng = np.random.default_rng([seed, number])
        sampler = Sampler(problem, 4000, start, rng)
        runs["hais"].append(sampler.hais())
        runs["smc"].append(sampler.smc())
        runs["hais-thesis"].append(thesis_hais(problem, 12_600, rng))
    for method, done in runs.items():
        covered = sum(run.interval[0] <= truth <= run.interval[1] for run in done)
        near = sum(abs(run.log_evidence - truth) < 3 * run.se for run in done)
        error = np.mean([run.se for run in done])
        print(f"{method}: covered in {covered} of 40, within 3 SE in {near}; mean SE {error:.2f}")


def brackets(seed):
    """Draws from the model at 300 samples and 30 channels, against the bidirectional bracket."""
    base = load_spec("coupled").edit(ear={"channels": 30})
    draws = simulate(base, 300 / 32000, 3, f0_hz=400, seed=seed)
    for snr_db, gradients, count in [(0, 60_000, 3), (10, 400_000, 2)]:
        for number, waveform in enumerate(draws["waveform"].values[:count]):
            power = np.mean(base.nerve.mean_response(waveform) ** 2, axis=0).max()
            spec = base.edit(ear={"noise_sd": np.sqrt(power / 10 ** (snr_db / 10))})
            response, began = respond(waveform, spec, [seed, number]), time.perf_counter()
            run = sample_evidence(response, spec, 400, seed=seed)
            seconds = time.perf_counter() - began
            bracket = bracket_evidence(response, spec, 400, waveform, gradients=gradients, chains=2)
            print(
                f"{snr_db:2d} dB, draw {number}, less Laplace: HAIS {run.gap:.1f} ± {run.se:.1f} "
                f"({run.start}, {run.gradients} gradients, {seconds:.0f} s, converged {run.converged}); "
                f"bracket {bracket.lower - run.laplace:.1f} to {bracket.upper - run.laplace:.1f}",
                flush=True,
            )


def offsets(seed):
    """The thesis's Figure 4.1, and the offset with one cause at a time taken away."""
    spec = load_spec("uncoupled").edit(sound={"sample_rate_hz": 16000}, ear={"channels": 30})
    duration_s, f0_hz = 0.015, np.array([125.0, 200, 250, 315, 500])
    modulator = 1 + np.sin(2 * np.pi * 250 * np.arange(480) / 32000)
    tones = {
        "pure": pure_tone(250, duration_s),
        "harmonic": harmonic_complex(250, range(1, 9), duration_s),
        "modulated": modulator * pure_tone(5000, duration_s),
    }
    figure, axes = plt.subplots(
        3, 3, figsize=(11, 8), layout="constrained", height_ratios=[1, 2, 2]
    )
    for (name, tone), (top, middle, bottom) in zip(tones.items(), axes.T, strict=True):
        laplace = Laplace(hear(tone, 32000, spec, seed), spec)
        runs = [sample_at(laplace, f0, gradients=30_000, seed=seed) for f0 in f0_hz]
        gaps, errors = np.transpose([(run.gap, run.se) for run in runs])
        shared = laplace.log_evidence(f0_hz)
        print(
            f"{name}: winner {f0_hz[shared.argmax()]:g} by Laplace, "
            f"{f0_hz[(shared + gaps).argmax()]:g} by HAIS; "
            f"Laplace {np.round(shared - shared.max(), 1)}; "
            f"HAIS less Laplace {gaps.round(1)} ± {errors.round(1)}; "
            f"converged {[run.converged for run in runs]}"
        )
        exact = laplace.refitted(f0_hz[2:3], "exact").item()
        thesis = sample_at(laplace, 250.0, "hais-thesis", 25_000, seed=seed)
        print(
            f"  at 250 Hz, less Laplace: exact Hessian {exact - shared[2]:.1f}, "
            f"thesis's HAIS {thesis.gap:.1f}"
        )
        causes = {"linear rectifier": {"rectifier": "linear"}, "sharpness 1": {"sharpness": 1.0}}
        causes |= {"phase locking throughout": {"phase_locking_hz": 1e5}}
        causes |= {"no channel above 2.5 kHz": {"max_hz": 2500.0, "channels": 20}}
        for label, ear in causes.items():
            edited = spec.edit(ear=ear)
            run = sample_evidence(hear(tone, 32000, edited, seed), edited, 250, gradients=12_000)
            print(f"  {label}: {run.gap:.1f} ± {run.se:.1f}, converged {run.converged}", flush=True)
        waveform = respond(prepare(tone, 32000, spec).waveform, spec.edit(ear={"kind": "none"}), 0)
        plot_waveform(waveform, top).set_title(f"{name} tone")
        middle.plot(f0_hz, shared, "ks-", label="Laplace")
        middle.plot(f0_hz, shared + gaps, "o--", label="HAIS")
        bottom.errorbar(f0_hz, gaps, 2 * errors, fmt="o")
        for ax, label in [(middle, "log P(A|Ω) (nats)"), (bottom, "HAIS less Laplace (nats)")]:
            hertz_axis(ax, f0_hz)
            ax.set(xlabel="f0 (Hz)", ylabel=label)
    axes[1, 0].legend()
    figure.savefig(ROOT / "docs" / "laplace-and-hais.png", dpi=80)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (coverage, brackets, offsets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    studies[args.study](args.seed)
