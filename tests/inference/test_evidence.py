import dense
import numpy as np
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytensor.gradient import verify_grad
from scipy import fft, integrate, linalg, special, stats

from bayespitch.inference import (
    Laplace,
    LaplaceMarginal,
    build_collapsed_model,
    estimate_pitch,
    log_evidence,
)
from bayespitch.inference.laplace.banded import PANEL, Cholesky, Tail, panel_bounds
from bayespitch.models import hear, load_spec
from bayespitch.models.hearing import prepare
from bayespitch.models.mixture import Component
from bayespitch.stimuli import harmonic_complex, noise

EXACT_EARS = [{"kind": "none"}, {"rectifier": "linear"}]


def tone(duration_s=0.02, rate_hz=8000, noise_rms=0.7, f0_hz=310.0, seed=0):
    sound = harmonic_complex(f0_hz, range(1, 6), duration_s, rate_hz, phase="random", seed=seed)
    return sound + noise_rms * noise(duration_s, rate_hz, seed=seed)


@given(st.integers(1, 900), st.integers(0, 400), st.integers(0, 9))
def test_banded_cholesky_equals_the_dense_one(size, band, rank):
    rng, bounds = np.random.default_rng(size), panel_bounds(size, band)
    shapes = [(size, rank), (rank, rank), (rank, PANEL)]
    tail = Tail(*(0.3 * rng.standard_normal(shape) for shape in shapes))
    lower = np.zeros((size, size))
    for left, top, end in bounds:
        lower[top:end, left:end] = rng.standard_normal((end - top, end - left))
        for i, j in enumerate(range(left - PANEL, -1, -PANEL)):
            far = tail.rows[top:end] @ np.linalg.matrix_power(tail.decay, i) @ tail.entry
            lower[top:end, j : j + PANEL] = far
    matrix, x = np.tril(lower) + np.tril(lower, -1).T, rng.standard_normal(size)
    matrix += (1 - np.linalg.eigvalsh(matrix)[0]) * np.eye(size)
    panels = [np.tril(matrix)[top:end, left:end] for left, top, end in bounds]
    factor = Cholesky.of(bounds, panels, tail)
    assert factor.log_det == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert_allclose(factor.colour(factor.whiten(x.copy())), np.linalg.solve(matrix, x), atol=1e-9)


@pytest.mark.parametrize("ear", EXACT_EARS, ids=str)
@given(
    f0_hz=st.floats(20, 3990),
    snr_db=st.sampled_from([0.0, [-10.0, 20.0], 40.0]),
    scale=st.sampled_from([56.8, np.inf, [10.0, 100.0]]),
)
def test_evidence_equals_the_closed_form(small, ear, f0_hz, snr_db, scale):
    spec = small.edit(ear=ear, sound={"snr_db": snr_db}, impulse_response={"centroid_scale": scale})
    response = hear(tone(), 8000, spec)
    expected = dense.log_evidence(spec, response, f0_hz)
    assert log_evidence(response, spec, f0_hz).item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("preset", ["coupled", "uncoupled"])
@pytest.mark.parametrize("ear", EXACT_EARS, ids=str)
def test_the_presets_equal_the_closed_form_at_their_own_rate(preset, ear):
    spec = load_spec(preset).edit(ear=ear | {"channels": 20})
    response = hear(tone(0.01, 32000), 32000, spec)
    expected = [dense.log_evidence(spec, response, f0) for f0 in (310.0, 123.4, None)]
    laplace = Laplace(response, spec)
    ours = [*laplace.log_evidence(np.array([310.0, 123.4])), laplace.no_pitch]
    assert_allclose(ours, expected, rtol=0, atol=1e-3)


def test_a_window_longer_than_the_band_equals_the_closed_form(small):
    spec = small.edit(sound={"sample_rate_hz": 4000}, ear={"rectifier": "linear", "channels": 12})
    response = hear(tone(0.25, 4000), 4000, spec)
    expected = dense.log_evidence(spec, response, 310.0)
    assert log_evidence(response, spec, 310.0).item() == pytest.approx(expected, abs=1e-3)


def test_a_fitted_colour_gives_the_closed_form_for_that_colour(earless):
    spec = earless.edit(
        sound={"sample_rate_hz": 8000, "snr_db": 4.0},
        impulse_response={"centroid_scale": 56.8, "odd_db": 0.0, "alternatives": []},
    )
    response = hear(tone(), 8000, spec)
    laplace = Laplace(response, spec)
    anchor = laplace.anchors[0]
    background = linalg.toeplitz(fft.irfft(anchor.fit.spectrum)[:160])
    (periodic,) = dense.periodic_covariances(spec, 160, 310.0)
    both, alone = (
        dense.log_normal(response.values, background + power * periodic)
        for power in (laplace.mixture.powers[0], 0)
    )
    assert (laplace.components(310.0)[0] - anchor.base).item() == pytest.approx(
        both - alone, abs=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_background_that_must_be_white_has_the_integral_over_its_level(earless, seed):
    spec = earless.edit(background={"p_white": 1.0, "floor_db": -20.0})
    response = hear(noise(seed=seed), 32000, spec)
    laplace = Laplace(response, spec)
    family, levels = spec.background, np.log(dense.P) + np.linspace(-0.3, 0.3, 601)
    sds = np.sqrt(np.exp(levels) + family.floor)[:, None]
    joint = stats.norm.logpdf(response.values, 0, sds).sum(axis=1)
    joint += stats.norm.logpdf(levels, np.log(dense.P), family.level_sd)
    assert laplace.no_pitch == pytest.approx(special.logsumexp(joint, b=0.001), abs=1.5)
    never = Laplace(response, spec.edit(background={"p_white": 0.0}))
    assert never.no_pitch < laplace.no_pitch - 5


@pytest.mark.parametrize("ear", [*EXACT_EARS, {}], ids=str)
@pytest.mark.parametrize("f0_hz", [250.0, 500.0, 3800 / 7])
def test_evidence_is_continuous_where_a_harmonic_leaves_the_band(small, ear, f0_hz):
    spec = small.edit(ear=ear, impulse_response={"centroid_scale": np.inf})
    values = log_evidence(hear(tone(), 8000, spec), spec, f0_hz * (1 + 1e-8 * np.arange(-1, 2)))
    assert np.ptp(values.values) < (1e-3 if ear else 1e-2)


@pytest.mark.parametrize("ear", EXACT_EARS, ids=str)
@pytest.mark.parametrize(("noise_rms", "snr_db"), [(0.2, 10.0), (2.0, 0.0), (30.0, -8.0)])
def test_the_integral_over_periods_equals_dense_quadrature(small, ear, noise_rms, snr_db):
    spec = small.edit(ear=ear, sound={"snr_db": snr_db}, period={"min_hz": 200.0, "max_hz": 700.0})
    sound = tone(0.012, noise_rms=noise_rms)
    response = hear(sound, 8000, spec)
    periods = np.linspace(1 / 700, 1 / 200, 2000)
    values = np.array([dense.log_evidence(spec, response, 1 / period) for period in periods])
    mass = integrate.cumulative_trapezoid(np.exp(values - values.max()), periods, initial=0)
    expected = values.max() + np.log(mass[-1] / np.ptp(periods))
    assert Laplace(response, spec).posterior().cells.total == pytest.approx(expected, abs=0.1)
    assert LaplaceMarginal(response, spec)().eval(mode="FAST_COMPILE") == pytest.approx(
        expected, abs=0.1
    )

    result = estimate_pitch(sound, 8000, spec)
    odds = expected - dense.log_evidence(spec, response, None)
    assert result.log_bayes_factor == pytest.approx(odds, abs=0.1)
    assert result.p_periodic == pytest.approx(special.expit(odds), abs=0.025)
    ends = np.interp(1 / np.array(result.credible_set(0.9)), periods, mass / mass[-1])
    assert np.sum(ends[:, 0] - ends[:, 1]) == pytest.approx(0.9, abs=0.03)
    if result.f0_hz:
        assert result.f0_hz == pytest.approx(1 / periods[values.argmax()], rel=1.5e-3)


@pytest.mark.parametrize("scale", [56.8, np.inf])
@pytest.mark.parametrize(("rate_hz", "duration_s"), [(8000, 0.03), (16000, 0.02)])
def test_shared_modes_are_within_two_nats_of_a_fit_per_candidate(small, scale, rate_hz, duration_s):
    spec = small.edit(
        sound={"sample_rate_hz": rate_hz},
        impulse_response={"centroid_scale": scale},
        ear={"channels": 30},
    )
    sound, f0_hz = tone(duration_s, rate_hz, noise_rms=0.0), [310.0, 155.0, 620.0, 287.0]
    response = hear(sound, rate_hz, spec)
    starts = [Laplace(response, spec).anchors[0].expansion.waveform]
    if rate_hz == 8000:  # with nothing above phase locking there is one mode, so any start will do
        starts = [prepare(sound, rate_hz, spec).waveform]
    expected = [dense.log_evidence(spec, response, f0, starts) for f0 in f0_hz]
    found = log_evidence(response, spec, f0_hz, curvature="gauss-newton")
    assert_allclose(found, expected, rtol=0, atol=2)


@pytest.mark.parametrize("curvature", ["gauss-newton", "exact"])
def test_refitting_equals_a_fit_per_candidate(small, curvature):
    spec = small.edit(sound={"sample_rate_hz": 5000})
    sound = tone(0.025, 5000)
    response, starts = hear(sound, 5000, spec), [prepare(sound, 5000, spec).waveform]
    expected = [
        dense.log_evidence(spec, response, f, starts, curvature == "exact") for f in (310, 200)
    ]
    ours = log_evidence(response, spec, [310, 200], curvature=curvature, refit=True)
    assert_allclose(ours, expected, rtol=0, atol=0.1)


def test_a_candidate_does_not_depend_on_the_others_or_their_order():
    spec = load_spec("uncoupled").edit(ear={"channels": 40})
    response = hear(harmonic_complex(250, range(17, 23), 0.03), 32000, spec)
    many = log_evidence(response, spec, [500.0, 243.0, 250.0, 125.0, 257.0])
    assert many.idxmax() == 250.0
    assert_allclose(log_evidence(response, spec, [257.0, 250.0]), many[[4, 2]], rtol=0, atol=1e-6)


def test_the_collapsed_model_has_the_evidence_as_its_logp(small):
    response = hear(tone(), 8000, small)
    model = build_collapsed_model(small, response, f0_hz=310.0)
    expected = log_evidence(response, small, 310.0).item()
    assert model.compile_logp()({}) == pytest.approx(expected, abs=0.02)


def test_the_marginal_op_follows_its_parameters_and_has_their_gradient(small):
    spec = small.edit(ear={"rectifier": "linear"})
    response = hear(tone(), 8000, spec)
    marginal = LaplaceMarginal(response, spec, 310.0)
    moved = spec.edit(
        impulse_response={
            "centroid_scale": 33.0,
            "centroid_exponent": 0.7,
            "decay_periods": [0.3, 1.5],
        }
    )
    expected = dense.log_evidence(moved, response, 310.0)
    assert marginal(33.0, 0.7, 1.5).eval(mode="FAST_COMPILE") == pytest.approx(expected, abs=1e-3)
    point = [np.array(33.0), np.array(0.6), np.array(1.47), np.log([[[0.1, 0.2, 0.3, 0.4]]])]
    for op in (marginal, LaplaceMarginal(response, spec)):
        verify_grad(op, point, rng=np.random.default_rng(0), mode="FAST_COMPILE", rel_tol=1e-4)


def test_marginals_of_different_sounds_are_not_merged(small):
    responses = [hear(tone(seed=seed), 8000, small) for seed in (0, 1)]
    scale = pt.dscalar()
    both = pt.stack([LaplaceMarginal(r, small, 310.0)(scale) for r in responses]).eval(
        {scale: 56.8}
    )
    assert_allclose(
        both, [log_evidence(r, small, 310.0).item() for r in responses], rtol=0, atol=0.02
    )


@pytest.mark.parametrize("f0_hz", [0.0, -5.0, np.nan, 4000.0, []])
def test_impossible_periods_are_refused(small, f0_hz):
    with pytest.raises(ValueError, match="f0"):
        log_evidence(hear(tone(), 8000, small), small, f0_hz)


def test_a_window_shorter_than_every_period_in_the_range_still_has_evidence(small):
    spec = small.edit(period={"min_hz": 50.0, "max_hz": 90.0}, sound={"sample_rate_hz": 4000})
    sound = noise(0.01, 4000)
    response, starts = hear(sound, 4000, spec), [prepare(sound, 4000, spec).waveform]
    expected = dense.log_evidence(spec, response, 70.0, starts)
    assert log_evidence(response, spec, 70.0).item() == pytest.approx(expected, abs=2)


def test_high_harmonics_in_noise_are_found_nearly_as_well_as_from_the_true_waveform():
    spec, f0_hz, shares = load_spec("uncoupled"), 250 * 2 ** (np.array([1, 0]) / 24), []
    for seed in range(4):
        sound = harmonic_complex(250, range(25, 36)) + noise(seed=seed)
        laplace = Laplace(hear(sound, 32000, spec), spec)
        found, truth = np.diff(laplace.log_evidence(f0_hz)), prepare(sound, 32000, spec).waveform
        component = Component(250, 0, 0, laplace.mixture.source.broadest)
        laplace.anchors = [laplace.search.settle(component, truth)]
        margin = np.diff(laplace.log_evidence(f0_hz)).item()
        assert 0.75 * margin > 500
        shares.append(found.item() / margin)
    assert np.mean(shares) > 0.75
    if min(shares) < 0.75:  # which seeds do so changes with the processor's rounding
        pytest.xfail(f"about one noise in six ends in a poor basin: {np.round(shares, 2)}")
