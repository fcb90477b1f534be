import json

import arviz as az
import dense
import matplotlib.pyplot as plt
import numpy as np
import pytest
import soundfile
import xarray as xr
from scipy import special, stats
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.inference import (
    Laplace,
    bracket_evidence,
    check_evidence,
    log_evidence,
    sample_evidence,
)
from bayespitch.inference.sampling import annealing
from bayespitch.inference.sampling.check import PeriodCheck
from bayespitch.inference.sampling.diagnostics import pareto_k
from bayespitch.inference.sampling.frame import Frame
from bayespitch.inference.sampling.problem import Problem
from bayespitch.inference.sampling.sampler import Sampler, thesis_hais
from bayespitch.models import hear, load_spec, simulate
from bayespitch.stimuli import harmonic_complex

F0_HZ = 700.0


@pytest.fixture(scope="module")
def linear():
    """A linear ear with all 32 components, its response to a draw, and the closed form."""
    spec = load_spec("coupled").edit(
        sound={"sample_rate_hz": 8000}, ear={"rectifier": "linear", "channels": 8, "noise_sd": 2.0}
    )
    draw = simulate(spec, 0.003, f0_hz=F0_HZ).isel(draw=0)
    problem = Problem(Laplace(draw["response"], spec), F0_HZ)
    return spec, draw, problem, dense.log_evidence(spec, draw["response"], F0_HZ)


def mismatched(problem, shift=1.0):
    """A Gaussian that has the wrong place, the wrong size and the wrong shape."""
    return Frame.of_precision(problem.mode + shift, np.eye(problem.mode.size) / 7)


@pytest.mark.parametrize("method", ["hais", "smc"])
@pytest.mark.parametrize("start", [1.0, -0.7, "prior", "laplace", "auto"])
def test_samplers_recover_the_closed_form(linear, method, start):
    _, _, problem, truth = linear
    start = start if isinstance(start, str) else mismatched(problem, start)
    run = getattr(Sampler(problem, 10_000, start), method)()
    assert abs(run.log_evidence - truth) < 3 * run.se < 1
    assert run.converged and run.gradients <= 10_000


def test_the_thesiss_algorithm_recovers_the_closed_form(linear):
    run = thesis_hais(linear[2], 30_000)
    assert abs(run.log_evidence - linear[3]) < 3 * run.se < 1
    assert (
        run.annealing["beta"][0, 49] == pytest.approx(0.01) and run.annealing.sizes["step"] == 500
    )


def test_the_bracket_holds_the_closed_form(linear):
    spec, draw, _, truth = linear
    bracket = bracket_evidence(draw["response"], spec, F0_HZ, draw["waveform"], gradients=6000)
    assert bracket.lower == pytest.approx(truth, abs=0.3) and bracket.upper == pytest.approx(
        truth, abs=0.3
    )
    assert bracket.truth is not None


@pytest.fixture(scope="module")
def nonlinear():
    """Four samples through a sharp rectifier, and the evidence by Gauss-Hermite quadrature."""
    spec = load_spec("uncoupled").edit(
        sound={"sample_rate_hz": 1000},
        impulse_response={"decay_periods": 0.5, "onsets": 2},
        ear={"channels": 3, "noise_sd": 3.0, "sharpness": 3.0},
    )
    response = hear([3.0, -1.0, 2.0, -4.0], 1000, spec)
    ear, (nodes, weights) = dense.Ear(spec, 4), np.polynomial.hermite_e.hermegauss(36)
    grid = np.stack(np.meshgrid(*[nodes] * 4), axis=-1).reshape(-1, 4)
    log_weights = np.sum(np.meshgrid(*[np.log(weights / weights.sum())] * 4), axis=0).ravel()
    filters, totals = np.vstack([ear.matrix(b) for b in ear.filters]), []
    for covariance in dense.covariances(spec, 4, 300.0):
        rates = ear.rectify(grid @ np.linalg.cholesky(covariance).T @ filters.T)[0]
        likelihood = stats.norm.logpdf(response.values.ravel(), rates, np.sqrt(ear.variance))
        totals.append(special.logsumexp(likelihood.sum(axis=1) + log_weights))
    return spec, response, dense.log_mean_exp(totals)


@pytest.mark.parametrize("method", ["hais", "smc", "hais-thesis"])
def test_samplers_recover_quadrature_on_a_nonlinear_ear(nonlinear, method):
    spec, response, truth = nonlinear
    profile = log_evidence(
        response, spec, 300.0, method, gradients=8000 + 17000 * (method == "hais-thesis")
    )
    assert abs(profile.item() - truth) < 3 * profile["se"].item() < 0.5


def test_a_starved_run_has_not_converged(linear):
    problem = linear[2]
    far = Frame.of_precision(problem.mode + 5, np.eye(24))
    sampler = Sampler(problem, 300, far)
    for run in (sampler.hais(), sampler.smc()):
        assert not run.converged and "raise `gradients`" in run.problems[0]


def test_a_run_stuck_in_a_poor_mode_has_not_converged():
    """A nearly even rectifier gives the waveform a mirror image that fits a little worse."""
    spec = load_spec("uncoupled").edit(
        sound={"sample_rate_hz": 2000},
        impulse_response={"decay_periods": 1.0, "onsets": 1},
        ear={"channels": 12, "min_hz": 400.0, "noise_sd": 0.3},
    )
    spec = spec.with_pieces(rectifier=lambda z: (1 + z**2) ** 0.5 + 0.03 * z)
    problem = Problem(
        Laplace(hear(harmonic_complex(700, [1], 0.008, 2000), 2000, spec), spec), 700.0
    )
    modes = [problem.likelihood.climb(problem.prior, sign * problem.mode) for sign in (-1, 1)]
    assert modes[0].height < modes[-1].height - 8
    stuck = Sampler(problem, 12_000, problem.laplace_frame(modes[0].waveform)).hais()
    assert not stuck.converged and any("below a lower bound" in text for text in stuck.problems)


def test_a_run_below_the_others_bound_has_not_converged(linear):
    sampler = Sampler(linear[2], 3000)
    hais, smc = sampler.hais(), sampler.smc()
    assert PeriodCheck.of(hais, smc).converged and PeriodCheck.of(hais, smc).laplace_agrees
    smc.annealing["log_weight"] += 4
    check = PeriodCheck.of(hais, smc)
    assert not check.converged and check.laplace_agrees is False and check.smc.converged


@pytest.mark.parametrize("k", [0.2, 0.8, 1.2])
def test_weights_of_known_pareto_k_give_that_k(k):
    weights = stats.genpareto.ppf((np.arange(20000) + 0.5) / 20000, k)
    assert pareto_k(np.log(weights)) == pytest.approx(k, abs=0.05)
    assert np.isfinite(pareto_k(np.log(weights[400::770])))  # as few as a run has


@pytest.mark.parametrize("method", ["hais", "smc"])
def test_arviz_accepts_a_run(linear, method, tmp_path):
    spec, draw, *_ = linear
    idata = sample_evidence(draw["response"], spec, F0_HZ, method, gradients=3000).idata
    assert len(az.summary(idata)) == 25
    az.plot_trace(idata, var_names=["log_joint"])
    az.plot_energy(idata)
    plt.close("all")
    idata.to_netcdf(tmp_path / "run.nc")
    xr.testing.assert_equal(
        az.from_netcdf(tmp_path / "run.nc").posterior["waveform"], idata.posterior["waveform"]
    )


@pytest.mark.parametrize("method", ["hais", "smc"])
def test_processes_do_not_change_the_result(linear, method, monkeypatch):
    serial = getattr(Sampler(linear[2], 2000, mismatched(linear[2])), method)()
    monkeypatch.setattr(annealing, "_WORK_FOR_PROCESSES", 0)
    parallel = getattr(Sampler(linear[2], 2000, mismatched(linear[2])), method)()
    np.testing.assert_allclose(parallel.log_weights, serial.log_weights, rtol=0, atol=1e-6)


def test_the_check_command(linear, tmp_path):
    (tmp_path / "model.toml").write_text(linear[0].to_toml())
    soundfile.write(tmp_path / "a.wav", 0.3 * harmonic_complex(F0_HZ, [1, 2], 0.005, 8000), 8000)
    common = [
        "check",
        tmp_path / "a.wav",
        "--model",
        tmp_path / "model.toml",
        "--f0",
        700,
        "--f0",
        500,
    ]
    common += ["--gradients", 2500]
    outputs = ["--json", "--out", tmp_path / "a.nc", "--plot", tmp_path / "a.png"]
    result = CliRunner().invoke(app, list(map(str, common + outputs)), catch_exceptions=False)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [record["f0_hz"] for record in records] == [700, 500]
    for record in records:
        assert record["converged"] and record["hais"] == pytest.approx(record["laplace"], abs=0.5)
    with xr.open_datatree(tmp_path / "a.nc") as saved:
        assert saved["runs/smc/1/posterior"].attrs["log_evidence"] == records[1]["smc"]
    text = CliRunner().invoke(app, list(map(str, common))).stdout
    assert "HAIS has converged" in text and "the difference holds" in text


@pytest.mark.parametrize(
    ("edit", "samples", "cause"),
    [({"kind": "none"}, 100, "nothing to sample"), ({}, 7000, "limit")],
)
def test_what_cannot_be_sampled_is_refused(small, edit, samples, cause):
    spec = small.edit(ear=edit)
    with pytest.raises(ValueError, match=cause):
        check_evidence(hear(np.arange(samples), 8000, spec), spec, 300)
