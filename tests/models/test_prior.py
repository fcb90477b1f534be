import dense
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import fft, linalg, stats

from bayespitch.models import build_model, hear, load_spec, simulate
from bayespitch.models.backgrounds.whittle import log_slopes
from bayespitch.models.covariances.partials import Harmonics
from bayespitch.models.part import Window
from bayespitch.models.symbolic.interpreter import compile_graph
from bayespitch.stimuli import harmonic_complex

COLOURED = load_spec("natural").background


def columns(basis):
    return np.array([basis.times(unit) for unit in np.eye(2 * basis.count)]).T


@given(
    f0_hz=st.floats(40, 3900),
    scale=st.sampled_from([10.0, 56.8, np.inf]),
    decays=st.sampled_from([{"decay_periods": [0.1, 1.0]}, {"decay_ms": [0.3, 2.0]}]),
    samples=st.integers(8, 120),
)
def test_low_rank_covariances_equal_the_sum_over_taps(small, f0_hz, scale, decays, samples):
    spec = small.edit(impulse_response={"centroid_scale": scale, "onsets": 3} | decays)
    source = spec.source.at(Window(samples, 8000), f0_hz)
    basis = columns(next(source.blocks(np.ones((1, 6), bool))).basis)
    ours = basis @ source.covariances(0, np.arange(6)) @ basis.T
    assert_allclose(ours, list(dense.periodic_covariances(spec, samples, f0_hz)), atol=2e-6)


@given(st.integers(0, 1000), st.integers(8, 192), st.floats(0.02, 0.25))
def test_coloured_noise_and_its_products_equal_the_toeplitz_matrixs(seed, samples, step):
    rng = np.random.default_rng(seed)
    values, x = rng.standard_normal(13), rng.standard_normal(samples)
    colour = COLOURED.given(Window(samples, 8000), values)
    covariance = linalg.toeplitz(fft.irfft(colour.spectrum)[:samples])
    noise, precision = colour.noise(1.0), np.linalg.inv(covariance)
    assert noise.log_det == pytest.approx(np.linalg.slogdet(covariance)[1], abs=1e-6)
    assert_allclose(noise.solve(x), precision @ x, atol=1e-7)
    lower = np.zeros((samples, samples))
    noise.add_precision(lower, 0, 0)
    assert_allclose(lower, np.tril(precision), atol=1e-7)
    basis = Harmonics.of(samples, step, 12)
    assert_allclose(basis.weighted(noise), precision @ columns(basis), atol=1e-6)
    assert_allclose(basis.gram(noise), columns(basis).T @ precision @ columns(basis), atol=1e-5)


def test_background_slopes_match_finite_differences():
    values, point = np.random.default_rng(0).standard_normal(13), pt.dvector()
    values[1:3] = 0.95, -0.45  # edges near 300 and 3000 Hz
    spectrum = compile_graph([point], COLOURED.coloured_spectrum(8000, point[0], point[1:]))
    slopes, varying = np.empty((13, 501)), np.empty(501)
    log_slopes(COLOURED.unfitted(Window(80, 8000), 1.0).shapes, values, slopes, varying)
    assert_allclose(varying + COLOURED.floor, spectrum(values))
    steps = 1e-7 * np.eye(values.size)
    numerical = [(spectrum(values + step) - spectrum(values - step)) / 2e-7 for step in steps]
    assert_allclose(slopes * varying, numerical, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("preset", ["coupled", "uncoupled", "steady"])
def test_prior_predictive_draws_sounds_and_responses_at_a_fixed_period(preset):
    spec = load_spec(preset).edit(sound={"sample_rate_hz": 8000}, period={"min_hz": 100.0})
    model = pm.do(build_model(spec, duration_s=0.02), {"period": 0.004})
    draws = pm.sample_prior_predictive(3, model=model, random_seed=0).prior
    assert draws["response"].dims == ("chain", "draw", "channel", "time")
    assert draws["impulse_response"].dims[-1] == "tap"
    assert_allclose(draws["periodic"][..., 32:], draws["periodic"][..., :-32], atol=1e-8)
    x = draws["waveform"].values[0, 0]
    residual = draws["response"].values[0, 0] - dense.Ear(spec, 160).mean(x)
    assert residual.std() == pytest.approx(0.125, rel=0.03)


def test_drawn_backgrounds_are_white_as_often_as_the_spec_says(earless):
    spec = earless.edit(
        sound={"sample_rate_hz": 8000}, background={"p_white": 0.3, "floor_db": -40.0}
    )
    draws = simulate(spec, 0.02, 150, f0_hz=400.0)
    background, white = (draws["response"] - draws["periodic"]).values, draws["background_is_white"]
    correlation = np.abs(
        np.sum(background[:, 1:] * background[:, :-1], 1) / np.sum(background**2, 1)
    )
    assert white.mean() == pytest.approx(0.3, abs=0.12)
    assert correlation[white == 1].max() < 0.3 < np.median(correlation[white == 0])


def assert_covariance(draws, expected):
    """Whitened by the expected covariance, the draws' own is the identity but for sampling error."""
    white = linalg.solve_triangular(np.linalg.cholesky(expected), draws.T, lower=True)
    assert_allclose(
        white @ white.T / len(draws), np.eye(len(white)), atol=6.5 / np.sqrt(len(draws))
    )


def test_draws_of_both_views_have_the_solvers_covariance(small):
    spec = small.edit(sound={"snr_db": 10.0}, ear={"kind": "none"}, impulse_response={"onsets": 1})
    expected = np.mean(list(dense.covariances(spec, 24, 730.0)), axis=0)
    assert_covariance(simulate(spec, 0.003, 3000, f0_hz=730.0)["response"].values, expected)
    fixed = build_model(spec, duration_s=0.003, f0_hz=730.0)
    assert_covariance(pm.draw(fixed["response"], 3000, random_seed=0), expected)


def test_the_generative_graph_is_exactly_the_solvers_prior_and_likelihood(small):
    response = hear(harmonic_complex(300, [1, 2], 0.006, 8000), 8000, small)
    model = build_model(small, response)
    inputs = [model[name] for name in ("period", "component", "innovation")]
    periodic = model.compile_fn(model["periodic"], inputs=inputs, point_fn=False)
    taps = np.eye(len(model.coords["tap"]))
    for component, expected in enumerate(dense.covariances(small, 48, 317.0)):
        factor = np.array([periodic(1 / 317.0, component, tap) for tap in taps]).T
        assert_allclose(factor @ factor.T + 10 * np.eye(48), expected, atol=1e-6)
    x = 3 * np.random.default_rng(0).standard_normal(48)
    point = model.initial_point() | {"waveform": x}
    expected = dense.Ear(small, 48).log_likelihood(x, response.values)[0]
    assert model.compile_logp(model["response"])(point) == pytest.approx(expected, abs=1e-4)


def test_the_fixed_period_view_has_the_solvers_logp_and_gradient(small):
    spec = small.edit(sound={"snr_db": [0.0, 6.0]}, impulse_response={"centroid_scale": [30, 90]})
    response = hear(harmonic_complex(300, [1, 2], 0.008, 8000), 8000, spec)
    model = build_model(spec, response, f0_hz=317.0)
    assert [variable.name for variable in model.free_RVs] == ["waveform"]

    def expected(x):
        priors = (dense.log_normal(x, prior) for prior in dense.covariances(spec, 64, 317.0))
        return (
            dense.log_mean_exp(priors) + dense.Ear(spec, 64).log_likelihood(x, response.values)[0]
        )

    x, direction = 3 * np.random.default_rng(0).standard_normal((2, 64))
    assert model.compile_logp()({"waveform": x}) == pytest.approx(expected(x), abs=1e-3)
    slope = (expected(x + 1e-6 * direction) - expected(x - 1e-6 * direction)) / 2e-6
    assert model.compile_dlogp()({"waveform": x}) @ direction == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize(
    ("prior", "expected"),
    [("uniform", stats.uniform(0.001, 0.009)), ("log-uniform", stats.loguniform(0.001, 0.01))],
)
def test_the_period_follows_its_prior(small, prior, expected):
    model = build_model(small.edit(period={"prior": prior}), duration_s=0.01)
    assert stats.kstest(pm.draw(model["period"], 500, random_seed=0), expected.cdf).pvalue > 0.001
    assert pm.logp(model["period"], 0.004).eval() == pytest.approx(expected.logpdf(0.004))
