"""The declared model of several sources, and its full evidence."""

from itertools import combinations, product

import dense
import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from bayespitch.inference import estimate_pitches, infer_pitches, joint_evidence, log_evidence
from bayespitch.inference.several.sets import Sets
from bayespitch.models import build_model, hear, simulate
from bayespitch.stimuli import harmonic_complex, noise

RATE = 8000


def chord(*f0_hz, duration_s=0.015, noisy=0.5):
    tones = [harmonic_complex(hz, range(1, 6), duration_s, RATE, phase="random") for hz in f0_hz]
    return sum(tones) + noisy * noise(duration_s, RATE)


def dense_components(spec, samples, f0_hz):
    """Every (log weight, covariance of the waveform)."""
    levels = 10 ** (np.array(spec.sources.level_db) / 10)
    weights = dense.weights(spec).reshape(len(spec.sound.snr_db), -1)
    each = [
        [
            (np.log(weight / levels.size), level / levels.mean() / len(f0_hz) * covariance)
            for weight, covariance in zip(
                weights.sum(axis=0), dense.periodic_covariances(spec, samples, hz), strict=True
            )
            for level in levels
        ]
        for hz in f0_hz
    ]
    for chance, snr_db in zip(weights.sum(axis=1), spec.sound.snr_db, strict=True):
        variance = dense.P / (1 + 10 ** (snr_db / 10))
        for choice in product(*each):
            log_weights, parts = zip(*choice, strict=True)
            covariance = (dense.P - variance) * sum(parts) + variance * np.eye(samples)
            yield np.log(chance) + sum(log_weights), covariance


def closed_form(spec, waveform, f0_hz):
    terms = dense_components(spec, waveform.size, f0_hz)
    return special.logsumexp([weight + dense.log_normal(waveform, one) for weight, one in terms])


@pytest.fixture(scope="module")
def plain(small):
    return small.edit(ear={"kind": "none"}, sound={"snr_db": [0.0, 10.0]})


@given(st.floats(110, 900), st.floats(110, 900) | st.sampled_from([1, 1.5, 2]))
def test_the_evidence_for_two_periods_is_the_closed_form(plain, first_hz, second):
    f0_hz = [first_hz, second if second > 2 else second * first_hz]
    response = hear(chord(200, 310), RATE, plain)
    found = joint_evidence(response, plain, f0_hz)
    assert found == pytest.approx(closed_form(plain, response.values, f0_hz), abs=1e-3)


@pytest.mark.parametrize(
    ("source", "f0_hz"),
    [
        ({"centroid_scale": [14.0, 200.0], "centroid_weights": [1, 3], "onsets": 1}, [200, 310]),
        ({"decay_periods": 1.0, "onsets": 2}, [200, 310, 400]),
        ({"aperiodicity_percent": 2.0, "centroid_scale": [20.0, 56.8]}, [200, 310]),
        ({"train": "from-zero", "decay_periods": 0.5}, [200, 310]),
    ],
)
def test_it_is_for_other_sources_and_for_three(plain, source, f0_hz):
    spec = plain.edit(impulse_response=source)
    response = hear(chord(*f0_hz), RATE, spec)
    expected = closed_form(spec, response.values, f0_hz)
    assert joint_evidence(response, spec, f0_hz) == pytest.approx(expected, abs=2e-3)


def test_one_period_has_the_evidence_of_one_source(plain):
    response = hear(chord(200), RATE, plain)
    assert joint_evidence(response, plain, [200]) == log_evidence(response, plain, 200).item()


def test_through_a_linear_ear_laplace_and_the_sampler_have_the_closed_form(small):
    spec = small.edit(ear={"channels": 6, "rectifier": "linear"}, impulse_response={"onsets": 1})
    response, f0_hz = hear(chord(200, 310, duration_s=0.01), RATE, spec), [200, 310]
    ear = dense.Ear(spec, 80)
    jacobian = np.array([ear.mean(impulse).ravel() for impulse in np.eye(80)]).T
    nerve = ear.variance * np.eye(len(jacobian))
    expected = special.logsumexp(
        [
            weight + dense.log_normal(response.values.ravel(), jacobian @ one @ jacobian.T + nerve)
            for weight, one in dense_components(spec, 80, f0_hz)
        ]
    )
    assert joint_evidence(response, spec, f0_hz) == pytest.approx(expected, abs=1e-3)
    sampled = joint_evidence(response, spec, f0_hz, "hais", gradients=6000)
    assert abs(sampled - expected) < 4 * sampled["se"] + 0.05


@pytest.mark.parametrize("background", ["white", "coloured"])
def test_through_the_ear_a_pair_beats_its_parts_and_the_sampler_agrees(small, background):
    spec = small.edit(background={"kind": background, "terms": 2}, sound={"snr_db": 10.0})
    response = hear(chord(200, 310, duration_s=0.02, noisy=0.3), RATE, spec)
    pair = joint_evidence(response, spec, [200, 310])
    assert pair > log_evidence(response, spec, [103.3, 200, 310]).max() + 10
    # Laplace's level is some nats low at this size, for any set, so differences are compared.
    sampled = [
        joint_evidence(response, spec, hz, "smc", gradients=8000) for hz in ([200, 310], 200)
    ]
    assert abs(sampled[0] - sampled[1] - (pair - joint_evidence(response, spec, 200))) < 4


def test_draws_of_two_sources_have_the_dense_covariance(plain):
    drawn = simulate(plain, 0.005, 3000, f0_hz=[300, 470])
    expected = sum(np.exp(w) * one for w, one in dense_components(plain, 40, [300, 470]))
    assert (drawn["count"] == 2).all() and drawn["source_1::f0_hz"].values == pytest.approx(470)
    assert_allclose(np.cov(drawn["waveform"].T), expected, atol=0.12 * dense.P)


def test_the_declared_count_has_its_prior_and_silences_the_other_sources(plain):
    spec = plain.edit(
        sources={"count_weights": [2, 1]}, period={"p_periodic": 0.8, "min_hz": 800.0}
    )
    drawn = simulate(spec, 0.001, 1500, periodic=None, max_pitches=3)
    assert_allclose(np.bincount(drawn["count"]) / 1500, [0.2, 0.4, 0.2, 0.2], atol=0.04)
    two = drawn.isel(draw=drawn["count"] == 2)
    assert_allclose(two["periodic"], two["source_0::periodic"] + two["source_1::periodic"])
    model = build_model(spec, drawn["response"][0], max_pitches=3)
    assert isinstance(model, pm.Model) and model.observed_RVs == [model["response"]]


@pytest.mark.parametrize("f0_hz", [(200, 300), (230, 460), (251, 277)])
def test_the_search_finds_the_best_pair_of_a_dense_grid(plain, f0_hz):
    spec = plain.edit(
        sound={"snr_db": 6.0},
        period={"min_hz": 190.0, "max_hz": 480.0, "prior": "log-uniform"},
        impulse_response={"decay_periods": 2.0, "onsets": 1},
        sources={"level_db": 0.0, "count_weights": [1e-100, 1]},
    )
    response = hear(chord(*f0_hz, duration_s=0.012), RATE, spec)
    variance, waveform = dense.P / (1 + 10**0.6), response.values
    grid = [next(dense.periodic_covariances(spec, 96, hz)) for hz in np.geomspace(190, 480, 70)]
    best = max(
        dense.log_normal(waveform, (dense.P - variance) / 2 * (a + b) + variance * np.eye(96))
        for a, b in combinations(grid, 2)
    )
    found = infer_pitches(response, spec, max_pitches=2, evidence="full")
    assert found.f0_hz.size == 2 and closed_form(spec, waveform, found.f0_hz) > best - 0.05


@pytest.mark.parametrize("f0_hz", [(), (260,), (200, 310)])
def test_the_full_evidence_counts_and_separates_through_the_ear(small, f0_hz):
    spec = small.edit(
        impulse_response={"decay_periods": 2.0, "onsets": 1, "centroid_scale": 100.0},
        sound={"snr_db": 6.0},
    )
    sound = chord(*f0_hz, duration_s=0.04)
    found = estimate_pitches(sound, RATE, spec, max_pitches=3, evidence="full")
    assert found.f0_hz == pytest.approx(f0_hz, rel=0.005) and found.p_count.argmax() == len(f0_hz)
    for hz, own in zip(f0_hz, found.sounds, strict=True):
        assert np.std(own - chord(hz, duration_s=0.04, noisy=0)) < 0.35


def test_an_unlikely_close_pair_does_not_displace_one_pitch():
    log_f0 = np.log([200, 200, 203])
    for heights, expected in [([0.0, -30], [0]), ([-30.0, 0], [1, 2])]:
        sets = Sets(log_f0, np.ones(3), np.array([0b001, 0b110]), np.array(heights), unison=0.005)
        assert sets.best().tolist() == expected
