"""Are the samplers right, and how wrong is Laplace?

python benchmarks/samplers.py coverage | brackets | offsets | findings
"""

import argparse
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import optimize

from bayespitch import stimuli
from bayespitch.inference import Laplace, bracket_evidence, evidence_ratio, sample_evidence
from bayespitch.inference.plots.axes import hertz_axis
from bayespitch.inference.plots.pitch import plot_waveform
from bayespitch.inference.sampling.frame import Frame
from bayespitch.inference.sampling.problem import Problem
from bayespitch.inference.sampling.sampler import Sampler, sample_problem, thesis_hais
from bayespitch.models import hear, load_spec, simulate
from bayespitch.models.hearing import prepare, respond
from bayespitch.stimuli import harmonic_complex, pure_tone

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
import dense  # noqa: E402

F0_HZ = 700.0


def coverage(seed):
    """How often the 95% interval holds the closed form, from a mismatched start."""
    spec = load_spec("coupled").edit(
        sound={"sample_rate_hz": 8000}, ear={"rectifier": "linear", "channels": 8, "noise_sd": 2.0}
    )
    response = simulate(spec, 0.003, f0_hz=F0_HZ, seed=seed)["response"][0]
    truth = dense.log_evidence(spec, response, F0_HZ)
    problem = Problem(Laplace(response, spec), F0_HZ)
    start = Frame.of_precision(problem.mode + 1, np.eye(24) / 7)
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
    rivals = [(spec, F0_HZ / 2), (spec.edit(impulse_response={"centroid_scale": np.inf}), F0_HZ)]
    rivals.append((spec, None))
    truths = [truth - dense.log_evidence(model, response, f0_hz) for model, f0_hz in rivals]
    for method in ("hais", "smc"):
        outcomes = []
        for number in range(40):
            rival, true = rivals[number % 3], truths[number % 3]
            ratio = evidence_ratio(
                response, (spec, F0_HZ), rival, method, gradients=4000, seed=number
            )
            error, (low, high) = abs(ratio.log_ratio - true), ratio.bounds
            outcomes.append(
                (low < true < high, error < 2 * ratio.se, ratio.converged and error > 3)
            )
        print(
            f"ratios by {method}: (bounds hold, within 2 SE, falsely converged) in",
            np.sum(outcomes, 0),
        )
    wrong, fooled = 0, 0
    for number in range(40):  # starved, and from further and further off
        far = Frame.of_precision(problem.mode + 1 + number / 10, np.eye(24) / (1 + number % 7))
        sampler = Sampler(problem, 300 * (1 + number % 4), far, number)
        for run in (sampler.hais(), sampler.smc()):
            wrong += (is_wrong := abs(run.log_evidence - truth) > 3)
            fooled += is_wrong and run.converged
    print(f"starved: {wrong} of 80 are over 3 nats out, of which {fooled} say that they converged")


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
    """The thesis's Figure 4.1, and the offset of each kind of estimate."""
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
        problems = [Problem(laplace, f0) for f0 in f0_hz]
        runs = [sample_problem(problem, gradients=20_000, seed=seed) for problem in problems]
        gaps, errors = np.transpose([(run.gap, run.se) for run in runs])
        shared = laplace.log_evidence(f0_hz)
        print(
            f"{name}: winner {f0_hz[shared.argmax()]:g} by Laplace, "
            f"{f0_hz[(shared + gaps).argmax()]:g} by HAIS; "
            f"Laplace {np.round(shared - shared.max(), 1)}; "
            f"HAIS less Laplace {gaps.round(1)} ± {errors.round(1)}; "
            f"converged {[run.converged for run in runs]}"
        )
        others = {
            kind: laplace.refitted(f0_hz[2:3], kind).item() for kind in ("gauss-newton", "exact")
        }
        others["the thesis's HAIS"] = thesis_hais(problems[2], 25_000, seed).log_evidence
        for label, value in {"the default": shared[2], **others}.items():
            print(f"  at 250 Hz, {label} less HAIS: {value - runs[2].log_evidence:.1f}", flush=True)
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


def algorithm_3_1(problem, start):
    """L-BFGS on the whole mixture's log joint, with no help, and then its exact Hessian."""

    def cost(x):
        (value, slope), (height, pull) = problem.likelihood(x), problem.prior.log_density(x)
        return -value - height, -slope - pull

    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 500})
    steps = 1e-5 * np.eye(start.size)
    prior = (problem.density(found.x - steps)[1] - problem.density(found.x + steps)[1]) / 2e-5
    hessian = problem.likelihood.curvature(found.x, "exact").dense() + prior
    log_det = np.log(np.abs(np.linalg.eigvalsh(hessian / (2 * np.pi)))).sum()
    return problem.offset - found.fun - 0.5 * log_det


def findings(seed):
    """Do the three findings that do not reproduce belong to the thesis's model, or to its optimiser?

    Each line is a trial's log ratio: the pitch that the thesis's model did not hear, over the best other.
    """
    high = stimuli.REGIONS_HZ["HIGH"]
    alternating = harmonic_complex(250, None, 0.02, phase="alternating", band_hz=high)
    transposed = stimuli.transposed_tone(duration_s=0.03)
    ripple = {"gain": -1, "iterations": 1, "network": "add-original", "low_pass_hz": 4000}
    semitones = 2 ** (np.arange(-4, 5) / 48)
    cases = {
        "alternating phase": (
            lambda rng: stimuli.add_masker(alternating, 32000, 0, seed=rng),
            32000,
            [250.0],
            np.array([500.0]),
        ),
        "transposed tones": (
            lambda rng: stimuli.add_masker(transposed, 32000, 0, "pink", seed=rng),
            32000,
            100 * 2 ** (np.arange(-8, 9) / 960),
            np.geomspace(70, 5000, 1200),
        ),
        "rippled noise 1−": (
            lambda rng: stimuli.rippled_noise(0.004, 0.04, 20000, seed=rng, **ripple),
            20000,
            np.outer([125, 250], semitones).ravel(),
            250 * 2 ** (np.arange(-64, 33) / 48),
        ),
    }
    for name, (make, rate_hz, unheard, others) in cases.items():
        spec = load_spec("uncoupled").edit(sound={"sample_rate_hz": rate_hz})
        others = others[np.abs(np.log2(others[:, None] / unheard)).min(axis=1) > 0.01]
        for trial in range(4):
            rng = np.random.default_rng([seed, trial])
            laplace = Laplace(response := hear(make(rng), rate_hz, spec, rng), spec)
            pair = [float(hz[laplace.log_evidence(hz).argmax()]) for hz in (unheard, others)]
            ratio = evidence_ratio(response, *((spec, hz) for hz in pair), gradients=8000, seed=rng)
            problems, plain = [Problem(laplace, hz) for hz in pair], []
            for scale in (1e-3, np.sqrt(20)):  # the thesis does not say where it starts
                start = scale * rng.standard_normal(response.sizes["time"])
                plain.append(np.subtract(*(algorithm_3_1(one, start) for one in problems)))
            print(
                f"{name}, {pair[0]:.0f} over {pair[1]:.0f} Hz: {ratio}; Algorithm 3.1 from silence "
                f"{plain[0]:.1f}, from noise {plain[1]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (coverage, brackets, offsets, findings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    studies[args.study](args.seed)
