"""Stiff strings, impaired ears, and parts of a user's own."""

import numpy as np
import own_parts
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayespitch.inference import estimate_pitch, load_result, log_evidence
from bayespitch.models import Background, Ear, Source, hear, load_spec, simulate
from bayespitch.stimuli import harmonic_complex, pure_tone


def test_a_stiff_string_is_the_dense_gaussian_of_its_stretched_partials(small):
    keys = {"stiffness": 3e-3, "decay_periods": [0.4], "onsets": 1}
    spec = small.edit(impulse_response=keys, ear={"kind": "none"})
    response, rank = simulate(spec, 0.03, f0_hz=310.0)["response"][0], np.arange(1, 13)
    nu = 310 * rank * np.sqrt(1 + 3e-3 * rank**2)
    gains = np.exp(-(nu**2) / (56.8**2 * np.pi * 310))
    gains *= np.cos(np.pi / 2 * np.clip(nu / 4000 - 0.95, 0, 0.05) / 0.05) ** 2
    taps = np.arange(100) / 8000
    train = np.cos(2 * np.pi * (np.arange(240)[:, None] / 8000 - taps)[..., None] * nu) @ gains
    source = train * np.exp(-((taps * 310 / 0.4) ** 2) / 2) @ train.T
    covariance = 10 * source / source.diagonal().mean() + 10 * np.eye(240)
    expected = stats.multivariate_normal(cov=covariance).logpdf(response.values.ravel())
    assert log_evidence(response, spec, 310).item() == pytest.approx(expected, abs=1e-3)


def test_a_list_of_stiffnesses_finds_the_pitch_and_the_stretch(earless):
    rank, time_s = np.arange(1, 13), np.arange(2560)[:, None] / 32000
    sound = (
        np.sin(2 * np.pi * 220 * rank * np.sqrt(1 + 1e-3 * rank**2) * time_s + rank**2) @ rank**-0.5
    )
    result = estimate_pitch(
        sound, 32000, earless.edit(impulse_response={"stiffness": [0, 3e-4, 1e-3]})
    )
    assert result.f0_hz == pytest.approx(220, abs=0.2)
    assert result.posterior.over("stiffness").sel(stiffness=1e-3) > 0.99


def test_tables_scale_each_channel(small):
    spec = small.edit(ear={"rectifier": "linear", "noise_sd": 1e-4})
    sound, table = np.random.default_rng(0).standard_normal(800), {"hz": [500, 2000]}
    plain = hear(sound, 8000, spec).std("time")
    quieter = hear(sound, 8000, spec.edit(ear={"gains_db": table | {"values": [0, -20]}}))
    octaves = np.log2(spec.ear.centre_hz(8000) / 500).clip(0, 2)
    assert_allclose(20 * np.log10(quieter.std("time") / plain), -10 * octaves, atol=0.1)
    noisy = spec.edit(ear={"gains_db": -200, "noise_sd": table | {"values": [1, 3]}})
    assert_allclose(hear(sound, 8000, noisy).std("time"), (1 + octaves) / 2, rtol=0.1)


def test_a_dead_region_hides_a_tone_from_a_listener_who_expects_to_hear_it(small):
    dead = {"gains_db": {"hz": [300, 350], "values": [0, -120]}}
    spec, tone = small.edit(sound={"snr_db": 10}), pure_tone(800, 0.03, 8000)
    assert estimate_pitch(tone, 8000, spec).p_periodic > 0.99
    new_loss = spec.edit(actual_ear=dead)
    assert_allclose(hear(tone, 8000, new_loss), hear(tone, 8000, spec.edit(ear=dead)))
    response = hear(tone, 8000, new_loss)
    assert (
        log_evidence(response, new_loss, 800).item()
        < log_evidence(response, spec.edit(ear=dead), 800).item()
    )
    assert estimate_pitch(tone, 8000, new_loss).f0_hz != pytest.approx(800, rel=0.02)
    assert load_spec(new_loss).actual_ear.gains_db.values == (0, -120)


def test_no_pitch_is_drawn_as_often_as_the_prior_says(small):
    draws = simulate(small.edit(period={"p_periodic": 0.25}), 0.004, 200, periodic=None)
    assert stats.binomtest(int(draws["is_periodic"].sum()), 200, 0.25).pvalue > 0.001


def test_a_result_with_parts_of_ones_own_is_saved_and_asks_for_them_again(small, tmp_path):
    spec = small.edit(ear={"kind": "none"}).with_parts(source=own_parts.Drifting())
    result = estimate_pitch(harmonic_complex(250, range(1, 6), 0.02, 8000), 8000, spec)
    result.to_netcdf(tmp_path / "result.nc")
    loaded = load_result(tmp_path / "result.nc")
    assert loaded.f0_hz == result.f0_hz == pytest.approx(250, rel=0.02)
    with pytest.raises(ValueError, match=r"Drifting.*with_parts"):
        simulate(loaded.spec, 0.01)


class Lopsided(Source):
    def covariance(self, first_s, second_s, f0_hz):
        return 1 + pt.sin(2 * np.pi * f0_hz * (first_s - second_s))


class Indefinite(Source):
    def covariance(self, first_s, second_s, f0_hz):
        return 2 * pt.cos(2 * np.pi * f0_hz * (first_s - second_s)) - 1


class Negative(Background):
    def spectrum(self, frequency_hz):
        return 1000 - frequency_hz


class Transposed(own_parts.TwoWays):
    def mean(self, waveform, rate_hz):
        return super().mean(waveform, rate_hz).T


@pytest.mark.parametrize(
    ("role", "part", "cause"),
    [
        ("source", Source, "covariance"),
        ("source", Lopsided, "symmetric"),
        ("source", Indefinite, "not positive"),
        ("source", own_parts.Rumble, "Source"),
        ("background", Negative, "spectrum"),
        ("ear", Transposed, "Transposed"),
        ("ear", Ear, "centre_hz"),
    ],
)
def test_a_faulty_part_gets_one_line(small, role, part, cause):
    with pytest.raises((ValueError, TypeError, NotImplementedError), match=cause) as error:
        small.with_parts(**{role: part()})
    assert "\n" not in str(error.value)
