"""Do comparison, calibration and the fits recover what was simulated?

python benchmarks/workbench.py recovery | calibration | scale | hierarchy | stiffness | coupling
"""

import argparse
import time

import arviz as az
import numpy as np
import pymc as pm
import soundfile
from common import DATA, note_labels
from pymc.blocking import DictToArrayBijection
from scipy import optimize

from bayespitch.analysis import fit_coupling
from bayespitch.inference import (
    Laplace,
    LaplaceMarginal,
    compare_models,
    compare_sounds,
    estimate_pitch,
    refresh,
)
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


def settled(model):
    """The mode and the covariance there, with the expansions refreshed until they stay put."""
    start = model.initial_point()
    first = DictToArrayBijection.map({v.name: start[v.name] for v in model.value_vars})
    density = model.logp_dlogp_function(model.value_vars, ravel_inputs=True, mode="FAST_COMPILE")
    density.set_extra_values({})

    def named(vector):
        point = DictToArrayBijection.rmap(first._replace(data=vector))
        return {
            k.removesuffix("_log__"): np.exp(v) if "_log__" in k else v for k, v in point.items()
        }

    def cost(vector):
        return [-part for part in density(vector)]

    mode = first.data
    for _ in range(6):  # in bounded steps, since a centred hierarchy has a funnel at an SD of zero
        reach = np.concatenate(
            [np.full(n, 1 if "_log__" in k else 8) for k, _, n, _ in first.point_map_info]
        )
        bounds = optimize.Bounds(mode - reach, mode + reach)
        mode = optimize.minimize(cost, mode, jac=True, bounds=bounds, options={"maxfun": 40}).x
        moved = abs(refresh(named(mode), model)).max()
        print(f"refreshed by up to {moved:.1f} nats", flush=True)
        if moved < 2:
            break
    hessian = optimize.approx_fprime(mode, lambda vector: cost(vector)[1], 1e-4)
    return mode, np.linalg.inv((hessian + hessian.T) / 2), named


def hierarchy(seed, rate_hz=8000, draws=550):
    """Each sound's SNR with their mean and SD, a stiffness, and an exponent in a user's kernel."""
    spec = load_spec("coupled").edit(
        sound={"sample_rate_hz": rate_hz},
        period={"min_hz": 150, "max_hz": 500},
        ear={"channels": rate_hz // 400},
    )

    def with_numbers(snr_db, stiffness, exponent):
        edited = spec.edit(sound={"snr_db": snr_db}, impulse_response={"stiffness": stiffness})
        return edited.with_pieces(kernel=lambda f, width: 1 / (1 + (f / width) ** exponent))

    rng = np.random.default_rng(seed)
    snrs_db = rng.normal(6, 3, 20)
    responses = [
        simulate(with_numbers(s, 1e-3, 3.0), 0.025, seed=rng)["response"][0] for s in snrs_db
    ]
    began = time.perf_counter()
    with pm.Model() as model:
        mean, sd = pm.Normal("mean_db", 0, 10), pm.HalfNormal("sd_db", 5)
        snr_db = pm.Normal("snr_db", mean, sd, shape=20)
        stiffness, exponent = (
            pm.LogNormal("stiffness", np.log(3e-4), 1.5),
            pm.LogNormal("exponent", 0.7, 0.5),
        )
        specs = [with_numbers(snr_db[i], stiffness, exponent) for i in range(20)]
        marginals = map(LaplaceMarginal, responses, specs, strict=True)
        pm.Potential("evidence", sum(marginal() for marginal in marginals))
        mode, covariance, named = settled(model)
        print(f"found the mode in {time.perf_counter() - began:.0f} s", flush=True)
        starts = list(map(named, rng.multivariate_normal(mode, 2 * covariance, 2)))
        # The posterior is nearly this Gaussian, so short paths of untuned steps serve best.
        steps = {
            "step_scale": 1.6,
            "adapt_step_size": False,
            "max_treedepth": 2,
            "early_max_treedepth": 2,
        }
        step = pm.NUTS(
            model.value_vars, scaling=covariance, is_cov=True, **steps, mode="FAST_COMPILE"
        )
        options = {"random_seed": seed, "progressbar": False, "cores": 2, "chains": 2}
        trace = pm.sample(draws, tune=15, step=step, initvals=starts, **options)
        seconds, left = time.perf_counter() - began, refresh(trace)
    truth = {
        "mean_db": snrs_db.mean(),
        "sd_db": snrs_db.std(ddof=1),
        "stiffness": 1e-3,
        "exponent": 3,
    }
    for name, value in truth.items():
        draws = trace.posterior[name]
        print(f"{name}: {draws.mean():.3g} ± {draws.std():.2g}; the truth is {value:.3g}")
    r_hat = max(float(values.max()) for values in az.rhat(trace).data_vars.values())
    print(f"R-hat up to {r_hat:.4f}, {seconds:.0f} s; frozen to within {abs(left).max():.2f} nats")
    print(f"{int(trace.sample_stats['n_steps'].sum())} gradients after tuning")


def stiffness(seed):
    """Is stiffness supported on recorded strings, and what is B? 200 ms of each note up to 1 kHz."""
    values = [1e-5, 3e-5, 1e-4, 2e-4, 4e-4, 8e-4, 1.6e-3, 3.2e-3]
    for instrument in ("piano", "guitar-acoustic", "guitar-electric", "guitar-nylon", "violin"):
        factors, fitted = [], []
        for row in note_labels():
            if row["instrument"] != instrument or not 60 < (f0_hz := float(row["f0_hz"])) < 1000:
                continue
            plain = load_spec("steady").edit(
                sound={"sample_rate_hz": 8000, "snr_db": 10},
                period={"min_hz": f0_hz / 1.1, "max_hz": f0_hz * 1.1},
                background={"floor_db": -20},
                ear={"kind": "none"},
            )
            stiff = plain.edit(impulse_response={"stiffness": values})
            sound = soundfile.read(DATA / "notes" / row["file"])
            sound = sound[0][round(0.1 * sound[1]) : round(0.3 * sound[1])], sound[1]
            table = compare_sounds([sound], [plain, stiff], seed=seed)
            factors.append(np.diff(table["log_marginal"]).item())
            chances = estimate_pitch(*sound, stiff).posterior.over("stiffness")
            fitted.append(chances.idxmax().item())
            print(f"  {row['file']}: {factors[-1]:.1f} nats, B = {fitted[-1]:g}", flush=True)
        supported = np.array(factors) > 5
        print(
            f"{instrument}: over 5 nats in {supported.sum()} of {supported.size}, median "
            f"{np.median(factors):.1f} nats, median B {np.median(fitted):g}",
            flush=True,
        )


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
    studies = {
        study.__name__: study
        for study in (recovery, calibration, scale, hierarchy, stiffness, coupling)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    studies[args.study](args.seed)
