"""Every timing, beside the plain algorithm's and a peer's, from one run.

    python benchmarks/speed.py [headline] [process] [peer] [long] [rest] [slow] [--seed N]

Run it on a quiet machine. The sounds follow from the seed.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy import linalg

from bayespitch import analysis, inference, models, stimuli
from bayespitch.inference.threads import own_threads
from bayespitch.models import hear, load_spec

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import dense

PRESETS = ("uncoupled", "coupled")

# A child's peak memory counts its parent's at the fork, so a small process starts each command.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(job, repeats=1):
    """The median time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def row(work, ours, against=""):
    shown = f"{1000 * ours:.1f} ms" if ours < 0.1 else f"{ours:.2f} s"
    print(f"| {work} | {shown} | {against} |", flush=True)


def tone(rng, duration_s=0.08, rate_hz=32000):
    f0_hz = rng.uniform(235, 265)
    ranks = range(1, int(rng.integers(6, 11)))
    return f0_hz, stimuli.harmonic_complex(
        f0_hz, ranks, duration_s, rate_hz, phase="random", seed=rng
    )


def profile(rng, spec, duration_s=0.08, octaves=3.0):
    """A job: the evidence at 48 steps an octave around a new tone."""
    rate_hz = spec.sound.sample_rate_hz
    f0_hz, sound = tone(rng, duration_s, rate_hz)
    response = hear(sound, rate_hz, spec, rng)
    candidates = f0_hz * 2 ** np.linspace(-octaves / 2, octaves / 2, int(48 * octaves) + 1)
    return lambda: inference.log_evidence(response, spec, candidates)


def median_profile(rng, spec, **options):
    profile(rng, spec, 0.02, 0.1)()  # loads the compiled kernels
    return np.median([seconds(profile(rng, spec, **options)) for _ in range(3)])


def baseline(spec, response, f0_hz):
    """Algorithm 3.1 for one candidate, timed by its parts, and its likelihood and gradient."""
    ear, x = dense.Ear(spec, 2560), np.random.default_rng(0).standard_normal(2560)
    covariances, inverses = dense.covariances(spec, 2560, f0_hz), []

    def invert():
        inverses.append(linalg.cho_solve(linalg.cho_factor(next(covariances)), np.eye(2560)))

    prior = 32 * seconds(invert, 3)
    gradient = seconds(lambda: ear.log_likelihood(x, response), 9)
    prior_gradient = 32 / 3 * seconds(lambda: [inverse @ x for inverse in inverses], 9)
    hessian = 80 * seconds(lambda: ear.channel_curvature(40, np.abs(x), x), 3)
    log_det = seconds(lambda: linalg.cholesky(inverses[0]))
    return prior + 150 * (gradient + prior_gradient) + hessian + log_det, gradient


def headline(rng):
    f0_hz, sound = tone(rng)
    for name in PRESETS:
        spec = load_spec(name)
        response = hear(sound, 32000, spec, rng)
        candidate, gradient = baseline(spec, response.values, f0_hz)
        ours, plain = median_profile(rng, spec), 145 * candidate
        row(
            f"Standard profile, {name}",
            ours,
            f"plain {plain / 3600:.2f} h: {plain / ours:,.0f} times",
        )
    likelihood = inference.Laplace(response, spec).likelihood
    with own_threads():
        ours = seconds(lambda: likelihood.sketch(4 * sound), 200)
    row(
        "Likelihood and gradient, 2560 × 80",
        ours,
        f"plain {1000 * gradient:.1f} ms: {gradient / ours:.1f} times",
    )
    spec = load_spec("coupled").edit(sound={"sample_rate_hz": 20000})
    row(
        "Coupled, half an octave, 50 ms at 20 kHz",
        median_profile(rng, spec, duration_s=0.05, octaves=0.5),
    )


def cli(*arguments, **environment):
    """A whole process's time, and its peak memory as text."""
    command = [sys.executable, "-c", WATCHER, sys.executable, "-m", "bayespitch.cli"]
    report = subprocess.check_output(
        [*command, *map(str, arguments)], env=os.environ | environment, text=True
    )
    elapsed, kilobytes = map(float, report.split())
    return elapsed, f"{kilobytes / 1e6:.2f} GB"


def write(folder, name, sound):
    soundfile.write(path := Path(folder, name), 0.9 * sound / np.abs(sound).max(), 32000)
    return path


def process(rng):
    with tempfile.TemporaryDirectory() as folder:
        note = tone(rng, 1.0)[1] + 0.05 * stimuli.noise(1.0, slope=1, seed=rng)
        path = write(folder, "note.wav", note)
        row("`pitch`, first run", *cli("pitch", path, NUMBA_CACHE_DIR=folder))
        high = stimuli.harmonic_complex(rng.uniform(200, 300), range(22, 30))
        sounds = {"a tone in faint noise": note, "white noise": stimuli.noise(seed=rng)}
        sounds |= {"a tone above 4 kHz": high, "a 200 ms file": note[:6400]}
        for name, sound in sounds.items():
            row(
                f"`pitch`, {name}",
                *cli("pitch", write(folder, "a.wav", sound), NUMBA_CACHE_DIR=folder),
            )
    row("`--help`", np.median([cli("--help")[0] for _ in range(5)]))


def peer(rng):
    if importlib.util.find_spec("pymc_extras") is None:
        print("| pymc-extras | skipped | install the extra `peers` |")
        return
    for rate_hz, channels, own_ops in [(4000, 20, False), (4000, 20, True), (32000, 80, True)]:
        against_peer(rng, rate_hz, channels, own_ops)


def plain_response(x, spec):
    """The ear as one would write it without this package: a matrix for each filter."""
    import pytensor.tensor as pt

    ear, size = dense.Ear(spec, 1000), np.zeros(1000)
    filters = np.vstack([linalg.toeplitz(taps, size) for taps in ear.filters])
    rates = pt.softplus(spec.ear.sharpness * pt.dot(filters, x)) / spec.ear.sharpness
    assert ear.low_pass.size == 1  # at this rate the nerve is phase-locked throughout
    return rates.reshape((-1, 1000))


def against_peer(rng, rate_hz, channels, own_ops):
    """`own_ops` gives the peer this package's filter Ops, the fastest way to write the ear."""
    import pymc as pm
    from pymc_extras import marginalize

    # With no channel above phase locking there is one mode, so that both must find the same.
    spec = load_spec("coupled").edit(
        sound={"sample_rate_hz": rate_hz},
        impulse_response={"decay_periods": 1.0, "onsets": 1},
        ear={"channels": channels, "max_hz": 2000},
    )
    f0_hz, sound = tone(rng, 1000 / rate_hz)
    response, values = hear(sound, 32000, spec, rng), []
    (covariance,) = dense.covariances(spec, 1000, f0_hz)
    with pm.Model() as model:
        precision = linalg.inv(covariance)
        x = pm.MvNormal("x", np.zeros(1000), tau=precision)
        pm.Normal(
            "a",
            spec.ear.mean(x, rate_hz) if own_ops else plain_response(x, spec),
            np.sqrt(dense.Ear(spec, 1).variance),
            observed=pm.Data("data", response.values),  # a constant would be folded when compiling
        )
    logp = marginalize(model, laplace_approx={"x": precision}).compile_logp()
    values.append(float(logp({})))  # compiles
    theirs = seconds(lambda: logp({}))

    def marginal():
        values.append(inference.log_evidence(response, spec, f0_hz, curvature="exact").item())

    ours = seconds(marginal, 3)
    against = f"pymc-extras{' with our Ops' * own_ops} {theirs:.2f} s: {theirs / ours:.0f} times, "
    against += f"{abs(values[0] - values[1]):.3f} nats apart"
    row(f"One marginal, exact Hessian, 1000 × {channels} at {rate_hz} Hz", ours, against)


def long(rng):
    spec = load_spec("coupled")
    short = median_profile(rng, spec)
    ours = seconds(profile(rng, spec, 0.8))
    row("Standard profile, coupled, 800 ms", ours, f"{ours / short:.0f} times the time of 80 ms")
    with tempfile.TemporaryDirectory() as folder:
        path = write(folder, "note.wav", tone(rng, 1.0)[1])
        short, (ours, memory) = cli("pitch", path)[0], cli("pitch", path, "--duration", 0.8)
    row("`pitch --duration 0.8`", ours, f"{ours / short:.0f} times the time of 80 ms, {memory}")


def rest(rng):
    specs = [load_spec(name) for name in PRESETS]
    spec = specs[1]
    for duration_s in (0.01, 0.08):
        f0_hz, sound = tone(rng, duration_s)
        response = hear(sound, 32000, spec, rng)
        jobs = {
            "hear": lambda s=sound: hear(s, 32000, spec),
            "build_model": lambda r=response: models.build_model(spec, r),
            "simulate, 4 draws": lambda d=duration_s: models.simulate(spec, d, 4),
            "estimate_pitch": lambda s=sound: inference.estimate_pitch(s, 32000),
            "LaplaceMarginal": lambda r=response: inference.LaplaceMarginal(r, spec),
            "compare_models": lambda r=response: inference.compare_models(r, specs),
            "log_evidence, exact Hessian": lambda r=response, f=f0_hz: inference.log_evidence(
                r, spec, f, curvature="exact"
            ),
        }
        if duration_s < 0.05:
            models.simulate(spec, 0.01)  # imports PyMC
        for name, job in jobs.items():
            row(f"`{name}`, {1000 * duration_s:g} ms".replace("`, ", "`: "), seconds(job))
    notes = [(tone(rng, 1.0)[1], 32000) for _ in range(100)]
    row("`fit_coupling`: 100 notes of 1 s", seconds(lambda: analysis.fit_coupling(notes)))
    with tempfile.TemporaryDirectory() as folder:
        path = write(folder, "note.wav", notes[0][0])
        row("`model`", *cli("model", "natural"))
        row("`simulate`", *cli("simulate", "steady", "--out", Path(folder, "draws")))
        row("`fit-coupling`, one note", *cli("fit-coupling", path))
        row("`compare`, 80 ms, three seeds", *cli("compare", path))
        stimulus = ["stimulus", "rippled-noise", "--delay", 0.004, "--duration"]
        for duration_s in (0.1, 100):
            out = Path(folder, f"{duration_s}.wav")
            row(f"`stimulus`, {duration_s} s", *cli(*stimulus, duration_s, "--out", out))
    for hz in (1000, 320):
        edited = spec.edit(ear={"phase_locking_hz": hz})
        row(f"Standard profile, coupled, phase locking to {hz} Hz", seconds(profile(rng, edited)))


def slow(rng):
    with tempfile.TemporaryDirectory() as folder:
        path = write(folder, "tone.wav", stimuli.harmonic_complex(250, range(1, 11)))
        check = ["check", path, "--f0", 250, "--model"]
        row("`check`, 300 samples", *cli(*check, "coupled", "--duration", 300 / 32000))
        row("`check`, 80 ms", *cli(*check, "uncoupled"))
        row(
            "`experiment thesis --quick`",
            *cli("experiment", "thesis", "--quick", "--out", Path(folder, "run")),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (headline, process, peer, long, rest, slow)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Work | Time | Against |\n|---|---|---|")
    for name in args.parts:
        parts[name](np.random.default_rng(args.seed))
