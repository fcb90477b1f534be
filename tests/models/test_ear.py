import dense
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytensor.gradient import verify_grad

from bayespitch.inference.laplace.curvature import curvature, curvature_spectrum
from bayespitch.inference.laplace.gaussian import Expansion
from bayespitch.models import load_spec
from bayespitch.models.covariances.noise import Noise
from bayespitch.models.symbolic.ops import Filter, LogDensity


def ears(rate_hz, samples, **ear):
    spec = load_spec("coupled").edit(sound={"sample_rate_hz": rate_hz}, ear={"channels": 9} | ear)
    return spec.nerve, dense.Ear(spec, samples)


@pytest.mark.parametrize("rate_hz", [4000, 8000, 20000, 32000, 44100])
def test_response_likelihood_and_gradient_match_plain_convolution(rate_hz):
    ours, plain = ears(rate_hz, 700)
    rng = np.random.default_rng(rate_hz)
    x = 4 * rng.standard_normal(700)
    assert_allclose(ours.gammatone.centre_hz, plain.centres)
    assert_allclose(ours.mean_response(x).T, plain.mean(x), atol=1e-7)
    response = plain.mean(4 * rng.standard_normal(700))
    value, gradient = ours.log_likelihood(x, np.ascontiguousarray(response.T))
    expected = plain.log_likelihood(x, response)
    assert value == pytest.approx(expected[0], abs=1e-3)
    assert_allclose(gradient, expected[1], atol=1e-3)


@given(
    samples=st.integers(4, 260), rate_hz=st.sampled_from([4000, 8000, 32000]), exact=st.booleans()
)
def test_curvature_matches_the_dense_matrix(samples, rate_hz, exact):
    ours, plain = ears(rate_hz, samples)
    assume(samples > ours.low_pass.delay)  # a shorter window is refused
    x, other = 4 * np.random.default_rng(samples).standard_normal((2, samples))
    response = plain.mean(other)
    matrix = np.zeros((samples, samples))
    curvature(ours, response.T, x, exact).add_to(matrix, 0, 0)
    expected = np.tril(plain.curvature(x, response, exact))
    assert_allclose(matrix, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("locking_hz", [3000, 120])
def test_the_factored_band_and_tail_match_the_dense_matrix(locking_hz):
    ours, plain = ears(8000, 900, phase_locking_hz=locking_hz)
    x = 4 * np.random.default_rng(0).standard_normal(900)
    response = plain.mean(x)
    expansion = Expansion(x, 0.0, 0 * x, curvature(ours, response.T, x, False))
    factor = expansion.against(Noise.white(10.0, 900)).factor
    matrix = plain.curvature(x, response) + np.eye(900) / 10
    assert len(factor.decay) > 0
    assert factor.log_det == pytest.approx(np.linalg.slogdet(matrix)[1], abs=0.01)
    assert_allclose(factor.colour(factor.whiten(matrix @ x)), x, atol=0.01)


def test_the_yardsticks_own_derivatives_match_finite_differences():
    _, plain = ears(8000, 80)
    x, other, direction = 2 * np.random.default_rng(0).standard_normal((3, 80))
    response = plain.mean(other)
    up, down = (plain.log_likelihood(x + step * direction, response) for step in (1e-6, -1e-6))
    assert (up[0] - down[0]) / 2e-6 == pytest.approx(
        plain.log_likelihood(x, response)[1] @ direction
    )
    assert_allclose(
        (down[1] - up[1]) / 2e-6, plain.curvature(x, response, True) @ direction, atol=1e-4
    )


def test_curvature_spectrum_is_the_diagonal_in_frequency():
    ours, plain = ears(8000, 1200, channels=24)
    x = 4 * np.random.default_rng(0).standard_normal(1200)
    matrix, cycles = plain.curvature(x, plain.mean(x)), np.array([0.05, 0.1, 0.2, 0.3])
    waves = np.exp(2j * np.pi * np.outer(cycles, np.arange(1200)))
    expected = np.einsum("fi,ij,fj->f", waves.conj(), matrix, waves).real / 1200
    assert_allclose(curvature_spectrum(ours, x, cycles), expected, rtol=0.1)


@given(st.floats(0.5, 300), st.floats(-1e3, 1e3))
def test_the_compiled_rectifier_follows_its_expression(sharpness, scale):
    ours, plain = ears(8000, 10, sharpness=sharpness)
    motion = scale * np.geomspace(1e-7, 1, 200)
    assert_allclose(ours.rectifier(motion), plain.rectify(motion)[:2], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["gammatone", "low_pass"])
def test_filter_ops_have_the_right_value_adjoint_and_gradient(name):
    ours, plain = ears(8000, 40)
    rng = np.random.default_rng(0)
    given = rng.standard_normal(40 if name == "gammatone" else (40, 9))
    probe = rng.standard_normal((40, 9))
    forward, adjoint = Filter(getattr(ours, name)), Filter(getattr(ours, name), transposed=True)
    taps = plain.filters if name == "gammatone" else plain.low_pass
    assert_allclose(forward(given).eval(), plain.causal(taps, given.T).T, atol=1e-9)
    assert np.sum(forward(given).eval() * probe) == pytest.approx(
        np.sum(given * adjoint(probe).eval())
    )
    verify_grad(forward, [given], rng=rng, mode="FAST_COMPILE")
    verify_grad(adjoint, [probe], rng=rng, mode="FAST_COMPILE")


def test_log_density_op_has_the_right_gradient():
    ours, plain = ears(8000, 40)
    rng = np.random.default_rng(0)
    response = plain.mean(rng.standard_normal(40)).T
    op = LogDensity(ours.log_likelihood)
    verify_grad(
        lambda x: 3 * op(x, response), [rng.standard_normal(40)], rng=rng, mode="FAST_COMPILE"
    )


def test_ops_with_different_filters_are_not_merged():
    banks = [ears(rate_hz, 40)[0].gammatone for rate_hz in (8000, 16000)]
    x, signal = pt.dvector(), np.random.default_rng(0).standard_normal(40)
    outputs = pytensor.function([x], [Filter(bank)(x) for bank in banks])(signal)
    assert_allclose(outputs, [bank.forward(signal) for bank in banks])
