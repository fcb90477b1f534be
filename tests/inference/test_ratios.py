"""Ratios of evidences, the integral over a background's colour, and what `compare` says of them."""

import json

import arviz as az
import dense
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, special, stats
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.inference import (
    Laplace,
    compare_models,
    compare_sounds,
    evidence_ratio,
    log_evidence,
    sample_evidence,
    snr_sensitivity,
)
from bayespitch.inference.sampling.frame import Frame
from bayespitch.inference.sampling.problem import Problem
from bayespitch.models import build_model, hear, load_spec
from bayespitch.models.backgrounds.background import spectrum_grid
from bayespitch.stimuli import harmonic_complex, noise


def tone(duration_s, rate_hz=8000, f0_hz=310, noise_rms=0.5, harmonics=3):
    sound = harmonic_complex(f0_hz, range(1, harmonics + 1), duration_s, rate_hz)
    return sound + noise_rms * noise(duration_s, rate_hz, seed=0)


@pytest.fixture(scope="module")
def pair(small):
    coupled = small.edit(
        period={"min_hz": 150.0, "max_hz": 700.0}, ear={"rectifier": "linear", "noise_sd": 1.0}
    )
    return coupled, coupled.edit(name="uncoupled", impulse_response={"centroid_scale": np.inf})


@pytest.mark.parametrize(
    ("method", "model", "f0_hz"),
    [("hais", 0, 155.0), ("hais", 1, 310.0), ("hais", 0, None), ("smc", 1, 620.0)],
)
def test_a_ratios_bounds_hold_the_closed_form(pair, method, model, f0_hz):
    response = hear(tone(0.012), 8000, pair[0])
    ratio = evidence_ratio(response, (pair[0], 310.0), (pair[model], f0_hz), method)
    truth = dense.log_evidence(pair[0], response, 310.0)
    truth -= dense.log_evidence(pair[model], response, f0_hz)
    assert ratio.converged and ratio.bounds[0] < truth < ratio.bounds[1]
    assert abs(ratio.log_ratio - truth) < 3 * ratio.se < 1
    assert [len(az.summary(run.idata, var_names=["log_joint"])) for run in ratio.runs] == [1, 1]


def test_two_ears_have_a_ratio_on_one_response(pair):
    response, other = hear(tone(0.01), 8000, pair[0]), pair[0].edit(ear={"noise_sd": 1.15})
    ratio = evidence_ratio(response, (pair[0], 310.0), (other, 310.0))
    truth = np.subtract(*(dense.log_evidence(spec, response, 310.0) for spec in (pair[0], other)))
    assert ratio.converged and ratio.bounds[0] < truth < ratio.bounds[1]


def test_a_starved_ratio_has_wide_bounds_and_says_so(pair):
    response = hear(tone(0.03, noise_rms=0.1), 8000, pair[0])
    ratio = evidence_ratio(response, (pair[0], 310.0), (pair[0], None), gradients=300)
    truth = np.subtract(*(dense.log_evidence(pair[0], response, f0) for f0 in (310.0, None)))
    assert not ratio.converged and "not converged" in repr(ratio)
    assert ratio.bounds[0] < truth < ratio.bounds[1]


@pytest.mark.parametrize(("a", "cause"), [("coupled", "is a pair"), (("coupled", -3), "f0")])
def test_a_hypothesis_that_is_not_one_is_refused(a, cause):
    response = hear(tone(0.005, 32000), 32000, "coupled")
    with pytest.raises(ValueError, match=cause):
        evidence_ratio(response, a, ("coupled", None))


def test_the_samplers_density_is_that_of_the_pymc_model(small):
    response = hear(tone(0.005), 8000, small)
    problem, model = (
        Problem(Laplace(response, small), 310.0),
        build_model(small, response, f0_hz=310),
    )
    points = problem.mode + 0.3 * np.random.default_rng(0).standard_normal((2, 40))
    heights, slopes = problem.joint(points)
    logp, dlogp = model.compile_logp(), model.compile_dlogp()
    assert_allclose(heights + problem.offset, [logp({"waveform": x}) for x in points], atol=0.02)
    assert_allclose(slopes, [dlogp({"waveform": x}) for x in points], atol=0.02)


@given(st.integers(2, 30), st.integers(0, 99))
def test_a_frame_is_white_coordinates_for_its_gaussian(size, seed):
    rng = np.random.default_rng(seed)
    root, mean, y = (rng.standard_normal(shape) for shape in [(size, size), size, (3, size)])
    frame = Frame.of_precision(mean, precision := root @ root.T + np.eye(size))
    expected = stats.multivariate_normal(mean, np.linalg.inv(precision)).logpdf(
        mean + frame.lift(y)
    )
    assert_allclose(frame.log_constant - 0.5 * np.sum(y**2, axis=1), expected, atol=1e-3)
    assert_allclose(frame.pull(frame.lift(y) @ precision), y, atol=1e-3)


def over_colours(spec, response, f0_hz, draws=10_000):
    """log P(A|Ω) through a linear ear or none, by plain Monte Carlo over the background's prior."""
    background, (rate_hz, size) = spec.background, (spec.sound.sample_rate_hz, response.shape[-1])
    level, colour = pt.scalar(), pt.vector()
    spectrum = pytensor.function(
        [level, colour], background.coloured_spectrum(rate_hz, level, colour)
    )
    frequency_hz, weights = spectrum_grid(rate_hz)
    waves = weights * np.cos(2 * np.pi * np.outer(np.arange(size), frequency_hz) / rate_hz)
    source = (
        0 if f0_hz is None else dense.P / 2 * next(dense.periodic_covariances(spec, size, f0_hz))
    )
    seen, error, constant = response.values, 0, 0
    if spec.ear.is_noisy:  # the response is as good as the waveform plus Gaussian noise
        value, slope = dense.Ear(spec, size).log_likelihood(np.zeros(size), seen)
        error = np.linalg.inv(dense.linear_curvature(spec, size) + 1e-6 * np.eye(size))
        seen = error @ slope
        constant = value - dense.log_normal(seen, error)
    rng, values = np.random.default_rng(0), []
    for _ in range(draws):
        power = (
            np.log(dense.P if f0_hz is None else dense.P / 2) + background.level_sd * rng.normal()
        )
        shape = rng.standard_normal(2 + background.terms) * (rng.random() > background.p_white)
        noise_part = linalg.toeplitz(waves @ spectrum(power, shape))
        values.append(dense.log_normal(seen, noise_part + source + error))
    assert np.exp(2 * special.logsumexp(values) - special.logsumexp(2 * np.array(values))) > 30
    return constant + dense.log_mean_exp(values)


@pytest.mark.parametrize("ear", [{"kind": "none"}, {"rectifier": "linear", "channels": 8}])
def test_the_colour_is_sampled_too(ear):
    spec = load_spec("coupled").edit(
        sound={"sample_rate_hz": 4000},
        impulse_response={"decay_periods": 1.0, "onsets": 1},
        background=load_spec("natural").background.model_dump(),
        ear=ear,
    )
    sound = harmonic_complex(400, [1, 2], 0.008, 4000) + noise(0.008, 4000, slope=1, seed=0)
    response = hear(sound, 4000, spec)
    truths = [over_colours(spec, response, f0_hz) for f0_hz in (400.0, None)]
    for method in ("hais", "smc"):
        run = sample_evidence(response, spec, 400.0, method, gradients=4000)
        assert run.converged and 0 < run.se < 0.3 and "colour" in run.idata.posterior
        assert run.log_evidence == pytest.approx(truths[0], abs=0.5)
    ratio = evidence_ratio(response, (spec, 400.0), (spec, None))
    assert ratio.converged and ratio.log_ratio == pytest.approx(np.subtract(*truths), abs=0.6)
    assert log_evidence(response, spec, 400.0, "hais", gradients=2000)["se"] > 0


def test_the_default_evidence_counts_the_silence_above_phase_locking(small):
    spec = small.edit(sound={"sample_rate_hz": 16000}, ear={"channels": 24})
    response = hear(harmonic_complex(310, [1, 2, 3], 0.01, 16000), 16000, spec)
    run = sample_evidence(response, spec, 310.0)
    plain = log_evidence(response, spec, 310.0, curvature="gauss-newton").item()
    assert run.converged and plain - run.log_evidence > 20 and abs(run.gap) < 5


def test_a_sampled_comparison_corrects_no_pitch_too(small):
    spec = small.edit(period={"min_hz": 200.0, "max_hz": 400.0})
    specs = [spec, spec.edit(impulse_response={"centroid_scale": np.inf})]
    response = hear(harmonic_complex(250, range(1, 6), 0.012, 8000), 8000, spec)
    sampled = compare_models(response, specs, "hais", gradients=8000)
    alone = sample_evidence(response, spec, None, gradients=8000)
    assert alone.converged and abs(alone.gap) > 2 and sampled["resolved"].all()
    assert_allclose(sampled["no_pitch"], alone.log_evidence, atol=1)


@pytest.mark.parametrize("ear", [{}, {"kind": "none"}])
def test_a_tiny_factor_from_laplace_is_neither_resolved_nor_converged(small, ear):
    spec = small.edit(ear=ear)
    twin = spec.edit(impulse_response={"centroid_scale": 56.9})
    table = compare_sounds([(tone(0.02), 8000)], [spec, twin], repeats=1)
    assert -0.1 < table["log_bayes_factor"].min() < 0
    assert not (table["resolved"] | table["converged"]).any() and (table["se"] > 0).all()


@pytest.mark.parametrize("snr_db", [-20, 15, 30, 40])
def test_the_solver_is_sound_at_any_assumed_snr(snr_db):
    spec = load_spec("coupled").edit(sound={"snr_db": snr_db})
    for harmonics in (5, 14):  # the prior expects the first, and cannot explain the second
        response = hear(harmonic_complex(440, range(1, harmonics + 1), 0.015), 32000, spec)
        laplace = Laplace(response, spec)
        assert laplace.misfit is None
        assert laplace.no_pitch == pytest.approx(Laplace(response, "coupled").no_pitch, abs=30)
        if harmonics == 5:
            own = laplace.refitted(np.array([440.0])).item()
            assert laplace.log_evidence(440.0).item() == pytest.approx(own, abs=3)
            assert own > laplace.no_pitch + 20


def test_the_snr_is_varied_and_integrated_out(pair):
    specs = [spec.edit(ear={"kind": "none"}) for spec in pair]
    response = hear(tone(0.02, harmonics=8, noise_rms=0.4), 8000, specs[0])
    found, snrs_db = snr_sensitivity(response, specs), np.arange(-14, 35, 2.0)
    marginals = np.array(
        [
            compare_models(response, [s.edit(sound={"snr_db": db}) for s in specs])["log_marginal"]
            for db in snrs_db
        ]
    )
    factors = np.diff(marginals[np.isin(snrs_db, found["snr_db"])])[:, 0]
    assert_allclose(found["log_bayes_factor"][1], factors, atol=0.3)
    expected = np.diff(special.logsumexp(marginals, axis=0)).item()
    assert found["integrated"][1] == pytest.approx(expected, abs=1)


def test_compare_shows_the_snrs_effect_unless_one_was_set(pair, tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.1 * tone(0.02), 8000)
    for snr, is_shown in [("", True), ("snr_db = 0", False)]:
        arguments = ["compare", str(tmp_path / "a.wav"), "--json"]
        for name in ("coupled", "uncoupled"):
            text = (
                f'extends = "{name}"\n[ear]\nkind = "none"\n[sound]\nsample_rate_hz = 8000\n{snr}'
            )
            (tmp_path / f"{name}.toml").write_text(text)
            arguments += ["--model", str(tmp_path / f"{name}.toml")]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        records = list(map(json.loads, result.stdout.splitlines()))
        assert ["log_bayes_factor_any_snr" in record for record in records] == [is_shown] * 2
        assert [record["converged"] for record in records] == [None, None]
