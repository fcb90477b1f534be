"""The hand-vectorised kernels and the solver's short cuts, each beside a plain form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats

from bayespitch import stimuli
from bayespitch.inference.laplace import scoring
from bayespitch.inference.laplace.curvature import curvature
from bayespitch.inference.laplace.gaussian import Measurement
from bayespitch.inference.laplace.nerve import likelihood_of
from bayespitch.inference.laplace.periodogram import comb
from bayespitch.inference.solver import Laplace
from bayespitch.models import hear, load_spec
from bayespitch.models.arrays import kernel, log_add
from bayespitch.models.covariances.noise import Noise
from bayespitch.models.covariances.partials import Partials
from bayespitch.models.ears.filters import LowPass

seeds = st.integers(0, 2**16)


@given(seed=seeds, samples=st.integers(1, 90), channels=st.integers(1, 37), single=st.booleans())
def test_the_low_pass_is_a_convolution_at_any_size(seed, samples, channels, single):
    low_pass, dtype = LowPass(3000, 32000), np.float32 if single else float
    x, y = np.random.default_rng(seed).standard_normal((2, samples, channels)).astype(dtype)
    expected = signal.lfilter(low_pass.taps, 1, x, axis=0)
    assert_allclose(low_pass.forward(x), expected, atol=1e-6 if single else 1e-14)
    assert np.sum(low_pass.adjoint(y) * x) == pytest.approx(np.sum(y * expected), abs=1e-4)


@given(seed=seeds, size=st.integers(1, 45))
def test_a_measurements_gain_is_a_normal_log_density(seed, size):
    rng = np.random.default_rng(seed)
    error, *priors = (root @ root.T for root in rng.standard_normal((4, size, 2 * size + 2)))
    estimate = rng.standard_normal(size)
    found = Measurement(estimate, error, -size / 2 * np.log(2 * np.pi)).gains(np.array(priors), 0.7)
    normals = (stats.multivariate_normal(cov=error + 0.7 * prior) for prior in priors)
    assert_allclose(found, [normal.logpdf(estimate) for normal in normals])


def test_a_measurement_that_is_not_definite_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        Measurement(np.ones(6), np.diag([1.0] * 5 + [-3]), 0.0).gains(np.eye(6)[None], 1.0)


@given(seed=seeds, count=st.integers(1, 30))
def test_a_comb_reads_a_cubic_exactly(seed, count):
    rng = np.random.default_rng(seed)
    cubic = np.polynomial.Polynomial(rng.standard_normal(4), domain=[0, 99])
    spacings, ratios = rng.uniform(0, 30, count), np.array([1, 2.1, 3.3])
    assert_allclose(
        comb(cubic(np.arange(100)), spacings, ratios), cubic(np.outer(ratios, spacings)), atol=1e-5
    )


@given(seed=seeds, samples=st.integers(1, 200), count=st.integers(1, 9))
def test_the_products_of_partials_are_those_of_their_matrix(seed, samples, count):
    rng = np.random.default_rng(seed)
    basis = Partials(samples, rng.uniform(0, np.pi, count))
    matrix = np.exp(1j * np.outer(np.arange(samples), basis.angles)).view(float)
    weights, sounds = rng.standard_normal((3, 2 * count)), rng.standard_normal((3, samples))
    assert_allclose(basis.times(weights), weights @ matrix.T, atol=1e-10)
    assert_allclose(basis.transposed(sounds[0]), sounds[0] @ matrix, atol=1e-10)


def test_the_quick_log_of_a_sum_is_numpys():
    @kernel
    def beside_zero(values, out):
        for i in range(values.size):
            out[i] = log_add(values[i], np.float32(0))

    beside_zero(values := np.linspace(-40, 40, 999, dtype=np.float32), out := np.empty(999))
    assert_allclose(out, np.logaddexp(values.astype(float), 0), atol=5e-6)


def test_a_shortened_noise_gives_draws_the_same_density():
    cycles = np.linspace(0, 0.5, 2001)
    lags = np.fft.irfft(0.1 + np.exp(2 * np.cos(np.pi * np.arcsinh(160 * cycles) / np.arcsinh(80))))
    whole, rng = Noise.from_autocovariance(lags[:600], 600), np.random.default_rng(0)
    short, normal = whole.shortened, stats.multivariate_normal(cov=linalg.toeplitz(lags[:600]))
    draws = normal.rvs(20, rng)
    found = -0.5 * (np.vecdot(draws, short.solve(draws)) + short.log_det + 600 * np.log(2 * np.pi))
    assert short.order < 300
    assert_allclose(found, normal.logpdf(draws), atol=0.004)


def test_a_curvature_in_single_precision_has_the_same_volume():
    spec, rng = load_spec("coupled"), np.random.default_rng(0)
    x = 4 * stimuli.harmonic_complex(130, range(1, 9), 0.04) + rng.standard_normal(1280)
    response, noise = spec.nerve.draw(x, rng), Noise.white(2.0, 1280)
    single, double = (
        curvature(spec.nerve, response, x, False, hidden)
        for hidden in (lambda _, motion: 0 * motion, None)
    )
    assert (single.states.dtype, double.states.dtype) == (np.float32, float)
    assert single.factor(noise).log_det == pytest.approx(double.factor(noise).log_det, abs=0.02)


@pytest.mark.parametrize(
    ("rate_hz", "locking_hz", "channels"), [(32000, 3000, 80), (44000, 3000, 21), (16000, 700, 9)]
)
def test_a_sketch_is_near_the_likelihood(rate_hz, locking_hz, channels):
    ear = {"phase_locking_hz": locking_hz, "channels": channels}
    spec = load_spec("coupled").edit(sound={"sample_rate_hz": rate_hz}, ear=ear)
    sound = stimuli.harmonic_complex(133, None, 0.0501, rate_hz, phase="random")
    likelihood = likelihood_of(hear(sound, rate_hz, spec), spec)
    x = 4.4 * sound + 0.3 * np.random.default_rng(0).standard_normal(sound.size)
    (value, gradient), (near, slopes) = likelihood(x), likelihood.sketch(x)
    assert near != likelihood(x, roughly=True)[0] and near == pytest.approx(value, abs=0.1)
    assert_allclose(slopes, gradient, atol=1e-3 * gradient.std())


@pytest.fixture(scope="module")
def fit():
    spec = load_spec("natural").edit(ear={"kind": "none"})
    sound = stimuli.harmonic_complex(170, range(1, 9), 0.04) + stimuli.noise(0.04, slope=1, seed=1)
    return Laplace(hear(sound, 32000, spec), spec)


def test_what_is_remembered_is_what_would_be_worked_out(fit):
    (marginal, _), mixture = fit.anchors[0].backgrounds[0], fit.mixture
    rng, possible = np.random.default_rng(0), np.isfinite(mixture.log_weights)
    for f0_hz in 171.0, 171.0, 171.00001, 171.0:
        wanted, form = possible & (rng.random(mixture.shape) < 0.3), mixture.covariances(f0_hz)
        afresh = scoring.gains(form, [form, form], marginal, mixture.powers, wanted)[0]
        found = scoring.remembered([form], marginal, mixture.powers, wanted)[0]
        assert_allclose(found[wanted], afresh[wanted], rtol=0, atol=1e-6)
        assert np.isneginf(found[~wanted]).all()


@pytest.mark.parametrize("f0_hz", [170, 85, 340])
def test_a_visit_leaves_out_nothing_that_matters(fit, f0_hz):
    height = fit.landscape().visit_at(f0_hz).height
    every = fit.log_evidence(f0_hz)[0] + fit.landscape().log_prior(np.log(np.array(f0_hz, float)))
    assert every - 0.1 < height <= every + 1e-6


def test_periods_that_share_partials_score_as_they_do_alone(small):
    response = hear(stimuli.harmonic_complex(200, range(1, 6), 0.03), 32000, small)
    laplace, f0_hz = Laplace(response, small), [400, *(100 * 2 ** (np.arange(24) / 8)), 123.4]
    assert_allclose(
        laplace.log_evidence(f0_hz),
        [laplace.log_evidence(f0)[0] for f0 in f0_hz],
        rtol=0,
        atol=0.01,
    )
