"""What a result says beyond the pitch, and that the period's prior stays out of the evidence."""

import dense
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy import linalg, signal, special
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.inference import (
    compare_models,
    estimate_pitch,
    infer_pitch,
    log_evidence,
    track_pitch,
)
from bayespitch.models import hear, load_spec, simulate
from bayespitch.stimuli import harmonic_complex, noise


@pytest.mark.parametrize("ear", ["none", "gammatone"])
def test_the_evidence_does_not_depend_on_the_period_prior(ear):
    spec = load_spec("natural").edit(
        sound={"sample_rate_hz": 16000}, ear={"kind": ear, "channels": 30}
    )
    narrow = {
        "prior": "log-normal",
        "median_hz": 700,
        "sd_octaves": 0.02,
        "min_hz": 600,
        "max_hz": 800,
    }
    response = hear(harmonic_complex(220, range(1, 8), 0.04) + noise(0.04, slope=1), 32000, spec)
    values = [log_evidence(response, s, [110, 220, 700]) for s in (spec, spec.edit(period=narrow))]
    assert_allclose(*values, atol=1e-6, rtol=0)


@pytest.mark.parametrize("f0_hz", [220.0, 347.0])
def test_the_rivals_are_the_runners_up_of_a_fine_grid(small, f0_hz):
    spec = small.edit(period={"min_hz": 50.0, "prior": "log-uniform"}, ear={"kind": "none"})
    sound = harmonic_complex(f0_hz, range(2, 7), 0.06, 8000) + 0.3 * noise(0.06, 8000)
    result, grid = estimate_pitch(sound, 8000, spec), np.geomspace(50, 1000, 4000)
    heights = log_evidence(result.response, spec, grid).values
    tops = signal.find_peaks(heights, distance=20)[0]
    masses = np.array([special.logsumexp(heights[max(top - 10, 0) : top + 10]) for top in tops])
    assert_allclose(
        [mode.f0_hz for mode in result.modes[:4]], grid[tops[np.argsort(-masses)[:4]]], rtol=0.005
    )


def test_the_periodic_part_and_its_draws_are_the_wiener_filters(small):
    spec = small.edit(impulse_response={"decay_periods": [0.5], "onsets": 1}, ear={"kind": "none"})
    spec = spec.edit(period={"min_hz": 309.999, "max_hz": 310.001})
    response = simulate(spec, 0.02, f0_hz=310.0)["response"][0]
    source = 10 * next(dense.periodic_covariances(spec, 160, 310.0))
    gain = linalg.solve(source + 10 * np.eye(160), source)
    posterior, mean = infer_pitch(response, spec).posterior, gain @ response.values.ravel()
    assert_allclose(posterior.periodic, mean, atol=0.05)
    draws = posterior.draw(300)
    variance = (10 * gain).diagonal().mean()
    assert float(((draws["periodic"] - mean) ** 2).mean()) == pytest.approx(variance, rel=0.1)
    assert draws["impulse_response"].dims == ("draw", "tap")


@pytest.fixture(scope="module")
def simulated(small):
    spec = small.edit(
        sound={"snr_db": [-10, 0, 10]}, impulse_response={"centroid_scale": [20, np.inf]}
    )
    truth = small.edit(sound={"snr_db": 10}, impulse_response={"centroid_scale": np.inf})
    drawn = simulate(truth, 0.04, f0_hz=310.0).isel(draw=0)
    return drawn, infer_pitch(drawn["response"], spec)


def test_a_response_of_ones_own_gives_the_pitch_the_snr_and_the_timbre(simulated):
    drawn, result = simulated
    assert result.f0_hz == pytest.approx(310, rel=0.005)
    assert result.posterior.over("snr_db").idxmax() == 10
    assert result.posterior.over("centroid_scale").idxmax() == np.inf
    assert np.corrcoef(result.posterior.periodic, drawn["waveform"])[0, 1] > 0.8
    assert "response" in result.posterior.to_arviz(4)["posterior_predictive"]


def test_a_predictive_check_passes_the_models_own_draw_and_fails_a_deaf_channel(simulated):
    drawn, result = simulated
    chances = result.posterior.predictive_check(40)["p_value"]
    assert ((chances > 0) & (chances < 1)).mean() > 0.7
    damaged = drawn["response"].copy()
    damaged[10] *= 0.2
    check = infer_pitch(damaged, result.spec).posterior.predictive_check(40)
    assert check["p_value"].sel(statistic="level")[10] == 1


def test_the_command_writes_the_periodic_part(tmp_path):
    tone = harmonic_complex(220, range(1, 6), 0.05)
    soundfile.write(tmp_path / "in.wav", 0.1 * (tone + noise(0.05)) / tone.std(), 32000, "FLOAT")
    (tmp_path / "spec.toml").write_text('extends = "natural"\n[ear]\nkind = "none"')
    words = [
        "pitch",
        tmp_path / "in.wav",
        "--model",
        tmp_path / "spec.toml",
        "--periodic",
        tmp_path / "out.wav",
    ]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    assert np.corrcoef(soundfile.read(tmp_path / "out.wav")[0], tone)[0, 1] > 0.97


def test_a_comparison_honours_the_prior_probability_of_a_pitch(small):
    specs = [small.edit(period={"p_periodic": p}, ear={"kind": "none"}) for p in (0.9, 0.2)]
    sounds = harmonic_complex(220, range(1, 6), 0.05), noise(0.05)
    for sound, expected in zip(sounds, (np.log(0.2 / 0.9), np.log(0.8 / 0.1)), strict=True):
        table = compare_models(hear(sound, 32000, specs[0]), specs)
        assert np.diff(table["log_marginal"]).item() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("keys", [{"train": "from-zero"}, {"stiffness": 1e-3}])
def test_the_spectral_evidence_refuses_a_source_that_it_would_ignore(keys):
    spec = load_spec("tracking").edit(impulse_response=keys)
    with pytest.raises(ValueError, match="spectral evidence cannot have"):
        track_pitch(noise(0.2), 32000, spec, evidence="spectral")
