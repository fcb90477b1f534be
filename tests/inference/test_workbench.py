import json

import dense
import numpy as np
import pymc as pm
import pytest
import soundfile
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from bayespitch.analysis import fit_coupling
from bayespitch.analysis.coupling import measure_notes
from bayespitch.cli.main import app
from bayespitch.inference import LaplaceMarginal, compare_models, compare_sounds, log_evidence
from bayespitch.models import hear, load_spec, simulate
from bayespitch.stimuli import harmonic_complex, noise


def run(*arguments):
    return CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)


@pytest.fixture
def pair(small):
    spec = small.edit(period={"min_hz": 150.0, "max_hz": 400.0})
    return spec, spec.edit(name="uncoupled", impulse_response={"centroid_scale": np.inf})


@pytest.fixture
def models(pair, tmp_path):
    for spec in pair:
        (tmp_path / f"{spec.name}.toml").write_text(spec.to_toml())
    return "--model", tmp_path / "coupled.toml", "--model", tmp_path / "uncoupled.toml"


def test_comparison_equals_dense_quadrature_and_sums_over_sounds(pair):
    specs = [spec.edit(ear={"kind": "none"}) for spec in pair]
    responses = [
        hear(
            harmonic_complex(300, [1, 2], 0.008, 8000) + noise(0.008, 8000, seed=s), 8000, specs[0]
        )
        for s in (0, 1)
    ]
    periods = 1 / 400 + (np.arange(300) + 0.5) / 300 * (1 / 150 - 1 / 400)
    expected = np.array(
        [
            [
                dense.log_mean_exp(dense.log_evidence(spec, r, 1 / p) for p in periods)
                for r in responses
            ]
            for spec in specs
        ]
    )
    table = compare_models(responses, specs)
    assert_allclose(table["by_sound"], expected, rtol=0, atol=0.1)
    assert_allclose(table["log_evidence"], table["by_sound"].sum("sound"))
    odds = np.exp(table["log_bayes_factor"].values)
    assert_allclose(table["probability"], odds / odds.sum())


def test_comparison_picks_the_model_that_made_the_response(pair):
    for spec in pair:
        table = compare_models(simulate(spec, 0.03, 3)["response"].pipe(list), pair)
        assert table["probability"].idxmax() == spec.name and table["resolved"].all()


def test_a_difference_within_the_seeds_spread_is_unresolved(pair):
    spec = pair[0].edit(ear={"noise_sd": 8.0})
    twin = spec.edit(impulse_response={"centroid_scale": 57.5})
    sound = harmonic_complex(
        250, range(1, 9), 0.02, 8000, amplitudes=np.exp(-((np.arange(1, 9) / 4.5) ** 2) / 2)
    )
    table = compare_sounds([(sound, 8000)], [spec, twin], repeats=4)
    assert list(table["model"]) == ["coupled", "coupled (2)"]
    assert (table["seed_sd"] > 0).all() and not table["resolved"].any()


def test_a_sampled_comparison_agrees_where_laplace_is_exact(pair):
    specs = [spec.edit(ear={"rectifier": "linear"}) for spec in pair]
    response = hear(harmonic_complex(300, [1, 2], 0.01, 8000), 8000, specs[0])
    sampled = compare_models(response, specs, "hais", gradients=3000)
    assert_allclose(
        sampled["log_evidence"], compare_models(response, specs)["log_evidence"], rtol=0, atol=0.4
    )
    assert (sampled["se"] > 0).all() and sampled["converged"].all()


def test_different_ears_are_compared_only_on_a_supplied_response(pair):
    spec, sound = pair[0], harmonic_complex(300, [1, 2], 0.02, 8000)
    blunt = spec.edit(name="blunt", ear={"sharpness": 6.0})
    with pytest.raises(ValueError, match=r"differ in ear\.sharpness"):
        compare_sounds([(sound, 8000)], [spec, blunt])
    assert (
        compare_models(hear(sound, 8000, blunt), [spec, blunt])["probability"].idxmax() == "blunt"
    )


def test_the_compare_command_sweeps_and_draws(models, tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.3 * harmonic_complex(250, [1, 2, 3], 0.03, 8000), 8000)
    sweep = ["--sweep", "impulse_response.centroid_scale=30,inf", "--plot", tmp_path / "a.png"]
    lines = run("compare", tmp_path / "a.wav", *models, "--json", *sweep).stdout.splitlines()
    dark, bright, same, _ = map(json.loads, lines)
    assert (dark["model"], dark["value"], same["value"]) == ("coupled", 30, "inf")
    assert dark["probability"] > 0.99 and dark["resolved"] and bright["seed_sd"] > 0
    assert same["probability"] == pytest.approx(0.5) and not same["resolved"]
    assert (tmp_path / "a.png").exists()
    for bad, cause in [
        ("ear.channels=3,4", "prior setting"),
        ("sound.snr=1", "snr_db"),
        ("x", "KEY=VALUES"),
    ]:
        assert cause in run("compare", tmp_path / "a.wav", *models, "--sweep", bad).stderr


def test_simulated_files_can_be_compared_and_are_not_overwritten(models, tmp_path):
    arguments = ["simulate", models[3], "--out", tmp_path / "out", "--draws", 2, "--duration", 0.03]
    assert run(*arguments).exit_code == 0
    names = [f"draw-00{n}{end}.wav" for n in "01" for end in ("-periodic", "")]
    names += ["draws.nc", "draws.png"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == names
    assert run(*arguments).exit_code == 0 and "--force" in run(*arguments, "--seed", 1).stderr
    table = run("compare", tmp_path / "out/draws.nc", *models, "--plot", tmp_path / "a.png").stdout
    assert table.splitlines()[2].split()[::5] == ["uncoupled", "1"]


def test_the_model_command_prints_a_spec_and_its_graph(tmp_path):
    text = run("model", "natural").stdout
    (tmp_path / "a.toml").write_text(text)
    assert load_spec(tmp_path / "a.toml") == load_spec("natural")
    assert "response[channel, time]" in text and "~ Normal(waveform)" in text


def test_nuts_gives_the_posterior_over_the_scale_that_a_grid_gives(pair):
    spec = pair[0].edit(ear={"rectifier": "linear"})
    responses = list(simulate(spec, 0.02, 3, f0_hz=250.0)["response"])
    with pm.Model():
        scale = pm.math.exp(pm.Normal("log_scale", 4, 0.5))
        pm.Potential("evidence", sum(LaplaceMarginal(r, spec, 250.0)(scale) for r in responses))
        trace = pm.sample(300, tune=200, chains=2, random_seed=0, progressbar=False)
    grid, draws = np.linspace(2.5, 5.5, 31), trace.posterior["log_scale"]
    specs = [spec.edit(impulse_response={"centroid_scale": np.exp(value)}) for value in grid]
    heights = np.array([sum(log_evidence(r, s, 250.0).item() for r in responses) for s in specs])
    weights = np.exp(heights - heights.max() - 2 * (grid - 4) ** 2)
    mean, sd = np.average(grid, weights=weights), np.sqrt(np.cov(grid, aweights=weights, ddof=0))
    assert float(draws.mean()) == pytest.approx(mean, abs=0.3 * sd)
    assert float(draws.std()) == pytest.approx(sd, rel=0.25)


def scale_of_notes(scale, rate_hz):
    """A rising scale of notes, with rests, whose harmonics have the coupled model's envelope."""
    f0s, parts = 110 * 2 ** (np.arange(12) / 4), []
    for f0 in f0s:
        ranks = np.arange(1, int(0.45 * rate_hz / f0))
        envelope = np.exp(-((ranks * f0) ** 2) / (scale**2 * np.pi * f0))
        note = harmonic_complex(f0, ranks, 0.4, rate_hz, amplitudes=envelope, phase="random")
        parts += [note * np.exp(-3 * np.arange(note.size) / rate_hz), np.zeros(rate_hz // 10)]
    sound = np.concatenate(parts)
    return f0s, 0.1 * sound + 3e-4 * np.random.default_rng(0).standard_normal(sound.size)


@pytest.mark.parametrize(("scale", "rate_hz"), [(35.0, 16000), (80.0, 44100)])
def test_notes_are_split_and_their_coupling_recovered(scale, rate_hz):
    f0s, sound = scale_of_notes(scale, rate_hz)
    fit = fit_coupling([(sound, rate_hz)])
    assert_allclose(fit.notes["f0_hz"], f0s, rtol=0.005)
    assert fit.centroid_scale == pytest.approx(scale, rel=0.03)
    assert fit.summary()["rms_square_root_hz"] < fit.summary()["rms_linear_hz"]


def test_noise_and_silence_have_no_notes():
    assert measure_notes(noise(1.0), 32000) == measure_notes(np.zeros(9000), 8000) == []


def test_fit_coupling_writes_a_usable_spec_despite_a_bad_file(tmp_path):
    soundfile.write(tmp_path / "a.wav", scale_of_notes(45.0, 16000)[1], 16000)
    (tmp_path / "b.wav").touch()
    result = run(
        "fit-coupling",
        tmp_path,
        "--json",
        "--out",
        tmp_path / "fit.toml",
        "--plot",
        tmp_path / "a.png",
    )
    assert json.loads(result.stdout)["n_notes"] == 12 and "b.wav" in result.stderr
    assert load_spec(tmp_path / "fit.toml").impulse_response.centroid_scale[0] == pytest.approx(
        45, rel=0.03
    )
