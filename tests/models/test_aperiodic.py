"""A source whose partials wander, against dense matrices made from its spectrum."""

import dense
import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, signal, special
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.inference import (
    Laplace,
    estimate_pitch,
    log_evidence,
    track_pitch,
)
from bayespitch.models import build_model, hear, load_spec, simulate
from bayespitch.models.covariances.noise import Noise
from bayespitch.models.hearing import prepare
from bayespitch.models.mixture import Component, Mixture
from bayespitch.models.symbolic.interpreter import compile_graph
from bayespitch.stimuli import add_masker, harmonic_complex, noise

SOUND = add_masker(harmonic_complex(410, [1, 2, 3], 0.012, 8000), 8000, 6, seed=0)


@pytest.fixture(scope="module")
def wandering(small):
    return small.edit(
        sound={"snr_db": [-3, 8], "snr_weights": [3, 1]},
        impulse_response={"aperiodicity_percent": 2.0, "centroid_scale": [30, np.inf]},
    )


@pytest.mark.parametrize("ear", [{"kind": "none"}, {"rectifier": "linear"}], ids=str)
@given(f0_hz=st.floats(100, 1000), percent=st.floats(0.25, 20))
def test_the_evidence_is_the_closed_form(wandering, ear, f0_hz, percent):
    spec = wandering.edit(ear=ear, impulse_response={"aperiodicity_percent": percent})
    response = hear(SOUND, 8000, spec)
    expected = dense.log_evidence(spec, response, f0_hz)
    assert log_evidence(response, spec, f0_hz).item() == pytest.approx(expected, abs=1e-3)


def test_laplace_and_the_samplers_agree_with_a_dense_fit(wandering):
    spec = wandering.edit(sound={"sample_rate_hz": 4000}, ear={"min_hz": 300.0, "noise_sd": 0.1})
    response, starts = hear(SOUND, 8000, spec), [prepare(SOUND, 8000, spec).waveform]
    expected = dense.log_evidence(spec, response, 410.0, starts)
    for options in ({}, {"refit": True}):
        found = log_evidence(response, spec, 410.0, **options).item()
        assert found == pytest.approx(expected, abs=0.3)
    sampled = log_evidence(response, spec, 410.0, "hais", gradients=6000)
    assert sampled.item() == pytest.approx(expected, abs=1)


def test_the_graph_has_the_same_covariance(wandering):
    model = build_model(wandering, duration_s=0.005)
    inputs = [model["period"], model["component"], model["is_periodic"]]
    sound = np.random.default_rng(0).standard_normal(40)
    density = pm.logp(model["periodic"], sound / 1e4, warn_rvs=False)
    declared = compile_graph(inputs, [density, model["waveform"].owner.inputs[-1]])
    for component, expected in enumerate(dense.covariances(wandering, 40, 410.0)):
        found, noise_sd = declared(1 / 410.0, component, 1)
        source = expected + (1e-8 - noise_sd.item() ** 2) * np.eye(40)
        assert found == pytest.approx(dense.log_normal(sound / 1e4, source), abs=0.01)


def test_a_drawn_partial_is_as_wide_as_the_spec_says(wandering):
    spec = wandering.edit(ear={"kind": "none"}, impulse_response={"centroid_scale": np.inf})
    draws = simulate(spec, 0.1, 40, f0_hz=1000.0)["periodic"].values
    hz, power = signal.periodogram(draws, 8000, "hann")
    near = np.abs(hz - 3000) < 400
    sd_hz = np.sqrt(np.average((hz[near] - 3000) ** 2, weights=power.mean(axis=0)[near]))
    assert sd_hz == pytest.approx(60, rel=0.1)


class Given:
    """In place of a generator."""

    def __init__(self, values):
        self.standard_normal = lambda _: values.copy()


@given(order=st.integers(0, 29), seed=st.integers(0, 99))
def test_noise_draws_and_sums_have_their_covariances(order, seed):
    taps = np.random.default_rng(seed).standard_normal(30)
    lags = np.correlate(taps, taps, "full")[29:]
    first = Noise.from_autocovariance(lags[: order + 1], 30)
    covariance = linalg.inv([first.solve(unit) for unit in np.eye(30)])
    factor = np.array([first.draw(Given(unit)) for unit in np.eye(30)])
    assert_allclose(factor.T @ factor, covariance, atol=1e-8)
    total = covariance + linalg.toeplitz(lags)
    assert_allclose(first.plus(lags).solve(taps), linalg.solve(total, taps), atol=1e-8)
    assert first.plus(lags).log_det == pytest.approx(np.linalg.slogdet(total)[1])


def test_the_fixed_period_prior_is_the_dense_mixture(wandering):
    x, covariances = 4 * SOUND, list(dense.covariances(wandering, 96, 410.0))
    values = [dense.log_normal(x, covariance) for covariance in covariances]
    expected = special.logsumexp(values, b=dense.weights(wandering))
    assert Mixture(wandering, 96).at(410.0).log_density(x)[0] == pytest.approx(expected)


def test_the_source_is_split_from_the_background_as_by_wiener(wandering):
    spec = wandering.edit(ear={"kind": "none"})
    response, total = hear(SOUND, 8000, spec), next(dense.covariances(spec, 96, 410.0))
    _, source = Laplace(response, spec).anchors[0].split(Component(410.0, 0, 0, 0))
    background = dense.P / (1 + 10**-0.3) * linalg.solve(total, response.values)
    assert_allclose(source, response.values - background, atol=1e-5)


@pytest.mark.parametrize("percent", [0.25, 3.0])
def test_the_integral_over_periods_is_that_of_a_fine_grid(wandering, percent):
    spec = wandering.edit(ear={"kind": "none"}, period={"prior": "log-uniform"})
    spec = spec.edit(impulse_response={"aperiodicity_percent": percent})
    sound = add_masker(harmonic_complex(233, range(2, 9), 0.04, 8000), 8000, -6, seed=0)
    laplace = Laplace(hear(sound, 8000, spec), spec)
    values = laplace.log_evidence(np.geomspace(100, 1000, 4000))
    assert laplace.posterior().cells.total == pytest.approx(dense.log_mean_exp(values), abs=0.05)


def test_with_a_coloured_background_a_tone_has_its_pitch_and_noise_has_none():
    spec = load_spec("tracking").edit(impulse_response={"aperiodicity_percent": 1.5})
    tone = add_masker(harmonic_complex(187, range(2, 9), 0.06, 8000), 8000, 5, seed=0)
    assert estimate_pitch(tone, 8000, spec).f0_hz == pytest.approx(187, rel=0.01)
    assert estimate_pitch(noise(0.06, 8000, slope=1, seed=0), 8000, spec).f0_hz is None


def test_what_cannot_take_an_aperiodic_source_says_so(wandering):
    spec = wandering.edit(ear={"kind": "none"})
    jittered = spec.edit(impulse_response={"jitter_percent": 1.0})
    for attempt, message in [
        (lambda: track_pitch(SOUND, 8000, jittered, evidence="spectral"), "cannot have jitter"),
        (lambda: hear(np.ones(6401), 8000, spec), "6400 samples.*source"),
        (lambda: spec.edit(impulse_response={"train": "from-zero"}), "needs train"),
        (lambda: spec.edit(impulse_response={"aperiodicity_percent": 0.1}), "0, or from"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


def test_simulate_writes_a_source_with_no_impulse_response(tmp_path):
    command = ["simulate", "fitted", "--duration", "0.01", "--draws", "1", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, command).exit_code == 0
    names = {"draw-000.wav", "draw-000-periodic.wav", "draws.nc", "draws.png"}
    assert {path.name for path in tmp_path.iterdir()} == names
