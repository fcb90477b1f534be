"""A source that jitters and glides: against simulated pulses, closed forms and its dense matrix."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from bayespitch.inference import Laplace, LaplaceMarginal, log_evidence
from bayespitch.inference.search.screen import Grid
from bayespitch.models import hear, load_spec, simulate
from bayespitch.models.loading import spec_from_toml
from bayespitch.models.part import POWER, Window
from bayespitch.models.symbolic.interpreter import value_of
from bayespitch.stimuli import add_masker, harmonic_complex
from bayespitch.stimuli import noise as white_noise

WANDER = {"aperiodicity_percent": 1.2, "jitter_percent": 1.5, "glide_octaves_per_s": 4.0}
PLAIN = load_spec("uncoupled").edit(
    sound={"sample_rate_hz": 8000},
    period={"min_hz": 80.0, "max_hz": 500.0},
    impulse_response={"decay_periods": 0.15, "onsets": 3, "tilt_db_per_octave": -2},
    ear={"kind": "none"},
)
WANDERING = PLAIN.edit(impulse_response=WANDER)


def matrix(spec, samples, f0_hz, shape=0):
    window = Window(samples, 8000)
    return value_of(spec.source.matrix(window, pt.as_tensor(np.float64(f0_hz)), 0, shape, f0_hz))


def dense_evidence(spec, x, f0_hz):
    """Each shape's, by SciPy."""
    noise = POWER / (1 + 10 ** (spec.sound.snr_db[0] / 10))
    totals = (
        (POWER - noise) * matrix(spec, x.size, f0_hz, shape) + noise * np.eye(x.size)
        for shape in range(spec.source.counts[1])
    )
    values = [
        stats.multivariate_normal(cov=stats.Covariance.from_cholesky(np.linalg.cholesky(c))).logpdf(
            x
        )
        for c in totals
    ]
    return values + value_of(spec.source.log_weights())[0]


@given(f0_hz=st.floats(90, 480), shape=st.integers(0, 2))
def test_with_next_to_no_jitter_it_is_the_thesis_source(f0_hz, shape):
    barely = PLAIN.edit(impulse_response={"jitter_percent": 1e-4})
    assert_allclose(matrix(barely, 100, f0_hz, shape), matrix(PLAIN, 100, f0_hz, shape), atol=1e-5)


def test_jitter_gives_the_moments_of_pulses_that_are_moved_at_random():
    spec = PLAIN.edit(impulse_response={"jitter_percent": 2.0, "tilt_db_per_octave": 0})
    rng, cycles = np.random.default_rng(0), np.fft.rfftfreq(960)
    envelope = np.exp(-0.25 * (np.arange(80) / 12) ** 2)
    responses = np.fft.rfft(envelope * rng.standard_normal((3000, 80)), 960)
    times = 80 * (np.arange(12) + 0.02 * rng.standard_normal((3000, 12)))
    trains = np.exp(-2j * np.pi * times[..., None] * cycles).sum(axis=1)
    sounds = np.fft.irfft(responses * trains * ((cycles > 0.006) & (cycles < 0.4875)))[:, :400]
    theirs, ours = sounds.T @ sounds / np.sum(sounds**2) * 400, matrix(spec, 400, 100.0)

    def spectrum(covariance):
        waves = np.exp(2j * np.pi * np.outer(np.arange(400), np.arange(10, 180) / 400))
        return np.sum(waves.conj() * (covariance @ waves), axis=0).real / 400

    assert_allclose(spectrum(ours), spectrum(theirs), rtol=0.15)
    assert spectrum(theirs)[0] > 30 * spectrum(theirs)[2]  # a line, and the gap beside it
    assert spectrum(theirs)[150] < 1.2 * spectrum(theirs)[152]  # and where they have merged
    assert np.corrcoef(np.diag(ours), np.diag(theirs))[0, 1] > 0.95


@given(speed=st.floats(0.5, 10), falling=st.booleans())
def test_a_glide_is_a_band_whose_phase_follows_it(speed, falling):
    keys = {"aperiodicity_percent": 1.0, "glide_octaves_per_s": speed, "centroid_scale": 1.0}
    rate = np.log(2) * speed * (-1 if falling else 1)
    phase = 2 * np.pi * 450 * np.expm1(rate * (np.arange(240) - 119.5) / 8000) / rate
    apart = np.subtract.outer(phase, phase)
    found = matrix(PLAIN.edit(impulse_response=keys), 240, 450.0, 1 + falling)
    assert_allclose(found, np.cos(apart) * np.exp(-0.5 * (0.01 * apart) ** 2), atol=0.03)


@pytest.mark.parametrize("shape", [1, 4])
def test_draws_by_fft_have_the_declared_covariance(shape):
    rng, window = np.random.default_rng(shape), Window(60, 8000)
    source = WANDERING.edit(impulse_response={"glide_octaves_per_s": 40.0}).source
    sounds = np.array([source.draw(window, rng, 400.0, 0, shape) for _ in range(300)])
    declared = matrix(PLAIN.edit(impulse_response=source), 60, 400.0, shape)
    values, axes = np.linalg.eigh(declared)
    kept = values > 0.02
    whitened = sounds @ axes[:, kept] / np.sqrt(values[kept])
    assert_allclose(whitened.T @ whitened / 300, np.eye(kept.sum()), atol=0.3)
    assert np.mean(whitened**2) == pytest.approx(1, abs=0.05)


def test_the_op_follows_a_steady_source_among_alternatives_or_refuses():
    natural = load_spec("natural").edit(ear={"kind": "none"})
    response = hear(harmonic_complex(250, range(1, 8)), 32000, natural)
    with pm.Model():
        tilt = pm.Normal("tilt", -4.5, 1)
        free = natural.edit(impulse_response={"tilt_db_per_octave": tilt})
        value = LaplaceMarginal(response, free, 250.0)()
        with pytest.raises(ValueError, match=r"dense matrices .* past the limit"):
            LaplaceMarginal(hear(white_noise(seed=0), 32000, natural), free, 250.0)()
    expected = log_evidence(response, free.at({"tilt": -3.0}), 250.0).item()
    assert value_of(value, {tilt: -3.0}) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("snr_db", [-6, 3])
def test_the_spectral_evidence_is_near_the_dense_and_finds_the_shape(snr_db):
    spec, rng, right = WANDERING.edit(sound={"snr_db": snr_db}), np.random.default_rng(0), []
    noise = POWER / (1 + 10 ** (snr_db / 10))
    for shape in range(5):
        total = (POWER - noise) * matrix(spec, 600, 131.0, shape) + noise * np.eye(600)
        x = np.linalg.cholesky(total) @ rng.standard_normal(600)
        laplace = Laplace(response := hear(x, 8000, spec), spec)
        exact, found = (
            dense_evidence(spec, response.values, 131.0),
            laplace.components(131.0).ravel(),
        )
        # The pulses' term is a cautious one, so the error is mostly downwards.
        assert -4 - 0.3 * (exact.max() - laplace.no_pitch) < found.max() - exact.max() < 6
        right.append(found.argmax() == exact.argmax())
    assert sum(right) >= 4


def test_the_screen_is_the_spectral_evidence():
    spec = WANDERING.edit(sound={"snr_db": [-5, 5]}, impulse_response={"stiffness": [0, 1e-3]})
    laplace = Laplace(simulate(spec, 0.05, f0_hz=131.0)["response"][0], spec)
    landscape = laplace.landscape(grid := Grid(laplace.mixture, 100.0, 300.0))
    screened = landscape.screened - landscape.log_prior(grid.nodes)
    expected = laplace.log_evidence(np.exp(grid.nodes[::17]))
    # The screen blends the partials' levels between periods, which tells where one meets the taper.
    assert_allclose(screened[::17] - laplace.no_pitch, expected - laplace.no_pitch, 0.05, 0.3)


def steady_or(spec, chance=0.7):
    """The thesis's source with one slow decay, or else this spec's."""
    changes = {key: getattr(spec.source, key) for key in (*WANDER, "decay_periods", "onsets")}
    changes = {key: list(v) if isinstance(v, tuple) else v for key, v in changes.items()}
    own = {"decay_periods": 1.0, "onsets": 1, "alternatives": [{"probability": chance} | changes]}
    return spec.edit(impulse_response=dict(PLAIN.source) | own)


def test_a_source_with_an_alternative_is_the_mixture_of_the_two():
    halves = (
        PLAIN.edit(impulse_response={"decay_periods": 1.0, "onsets": 1}),
        WANDERING.edit(impulse_response={"decay_periods": [0.15, 1.0]}),
    )
    either = steady_or(halves[1])
    assert spec_from_toml(either.to_toml()) == either
    sound = add_masker(harmonic_complex(210, [1, 2, 3], 0.03, 8000), 8000, -6, seed=0)
    response, f0_hz = hear(sound, 8000, either), [105.0, 210.0, 333.0]
    expected = special.logsumexp(
        [log_evidence(response, s, f0_hz) for s in halves], 0, [[0.3], [0.7]]
    )
    assert_allclose(log_evidence(response, either, f0_hz), expected, atol=1e-3)
    totals = [Laplace(response, s).posterior().cells.total for s in (either, *halves)]
    assert totals[0] == pytest.approx(special.logsumexp(totals[1:], b=[0.3, 0.7]), abs=0.1)


@pytest.mark.parametrize("alternatives", [[], [{"probability": 0.5, "aperiodicity_percent": 3.0}]])
def test_a_refit_and_the_op_are_exact(alternatives):
    spec = WANDERING.edit(impulse_response={"alternatives": alternatives})
    response = simulate(spec, 0.015, f0_hz=260.0, seed=1)["response"][0]

    def expected(percent):
        own = spec.edit(impulse_response={"jitter_percent": percent})
        kinds = [own.edit(impulse_response=kind) for kind in own.source.kinds]
        each = [dense_evidence(kind, response.values, 260.0) for kind in kinds]
        return special.logsumexp(each) - np.log(len(kinds))

    assert log_evidence(response, spec, 260.0, refit=True).item() == pytest.approx(
        expected(1.5), abs=0.01
    )
    with pm.Model():
        jitter = pm.Normal("jitter", 1.5, 0.1)
        value = LaplaceMarginal(
            response, spec.edit(impulse_response={"jitter_percent": jitter}), 260.0
        )()
    assert value_of(value, {jitter: 2.0}) == pytest.approx(expected(2.0), abs=0.01)
    slope = (expected(2.01) - expected(1.99)) / 0.02
    assert value_of(pt.grad(value, jitter), {jitter: 2.0}) == pytest.approx(slope, abs=0.01)


@pytest.mark.filterwarnings("ignore:(hais|smc) from")
@pytest.mark.parametrize(("method", "source"), [("hais", WANDERING), ("smc", steady_or(WANDERING))])
def test_through_an_ear_the_samplers_agree_with_laplace(method, source):
    ear = {"kind": "gammatone", "channels": 12, "min_hz": 200.0, "max_hz": 2000.0, "noise_sd": 0.3}
    spec = source.edit(sound={"sample_rate_hz": 4000}, ear=ear)
    response = simulate(spec, 0.02, f0_hz=260.0, seed=2)["response"][0]
    refitted = log_evidence(response, spec, 260.0, refit=True).item()
    assert log_evidence(response, spec, 260.0, method, gradients=4000).item() == pytest.approx(
        refitted, abs=1.5
    )
    assert log_evidence(response, spec, 260.0).item() == pytest.approx(refitted, abs=6)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"glide_octaves_per_s": 2}, "needs an aperiodicity"),
        ({"alternatives": [{"probability": 0.5, "onsets": 1}]}, "needs an aperiodicity"),
        ({"alternatives": [{"probability": 0.5} | WANDER] * 2}, "sum to less than 1"),
        ({"alternatives": [WANDER]}, "probability is missing"),
        ({"alternatives": [{"probability": 0.5, "jiter_percent": 1}]}, "1: unknown key 'jiter"),
        ({"jitter_percent": 1.0, "train": "from-zero"}, "needs train"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        PLAIN.edit(impulse_response=keys)
