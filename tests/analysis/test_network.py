"""A trained network: its training, its file, and its place among the models."""

import json

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from bayespitch.analysis import Network, difference_limen, train_network
from bayespitch.analysis.network import training
from bayespitch.analysis.network.examples import drawn, recorded
from bayespitch.analysis.rivals import Trained
from bayespitch.cli.main import app
from bayespitch.models import load_spec
from bayespitch.stimuli import harmonic_complex

pytestmark = pytest.mark.needs("jax")

SMALL = load_spec("network").edit(
    sound={"sample_rate_hz": 8000, "snr_db": 10.0},
    period={"min_hz": 200.0, "max_hz": 400.0},
    impulse_response={"decay_periods": 0.3},
    ear={"channels": 6},
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    train_network(
        path := tmp_path_factory.mktemp("network") / "small.npz", SMALL, layers=2, steps=48
    )
    return path


def tone(f0_hz, rng=None, duration_s=0.05):
    return harmonic_complex(f0_hz, range(1, 7), duration_s, 16000)


def test_it_names_the_pitch_of_fresh_draws(file):
    network, rng = Network.load(file), np.random.default_rng(1)
    waveforms, f0_hz = drawn(network.design)(60, rng)
    logs = np.array([network.log_posterior(network.design.respond(one, rng)) for one in waveforms])
    assert np.exp(logs).sum(axis=1) == pytest.approx(1)
    assert np.median(np.abs(network.design.log_f0[logs.argmax(axis=1)] - np.log(f0_hz))) < 0.02


@pytest.mark.parametrize("duration_s", [0.035, 0.05, 0.33])
def test_it_is_a_rival_for_sounds_of_any_length(file, duration_s):
    f0_hz = np.geomspace(50, 2000, 999)
    scores = Trained.at(file).score(tone(290, None, duration_s), 16000, f0_hz)
    assert f0_hz[scores.argmax()] == pytest.approx(290, rel=0.03)


def test_its_file_is_a_model_in_an_experiment_which_notices_a_new_one(file, tmp_path):
    (own := tmp_path / "own.npz").write_bytes(file.read_bytes())
    options = {"trials": 20, "out": tmp_path / "run", "jobs": 1}
    assert difference_limen(tone, 280, 16000, own, **options).value < 3
    network = Network.load(own)
    network.weights["output bias"] += 1
    network.save(own)
    with pytest.raises(ValueError, match="force"):
        difference_limen(tone, 280, 16000, own, **options)


def test_a_training_that_was_stopped_ends_as_if_it_had_not_been(tmp_path, monkeypatch):
    def stop(task, done, total):
        if done == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_BLOCK", 4)
    options, seen = {"spec": SMALL, "layers": 1, "steps": 7}, []
    with pytest.raises(KeyboardInterrupt):
        train_network(tmp_path / "a.npz", **options, progress=stop)
    with pytest.raises(ValueError, match="other settings"):
        train_network(tmp_path / "a.npz", **options, seed=1)
    resumed = train_network(
        tmp_path / "a.npz", **options, progress=lambda _, done, __: seen.append(done)
    )
    whole = train_network(tmp_path / "b.npz", **options)
    assert min(seen) == 4
    assert all(np.array_equal(resumed.weights[name], own) for name, own in whole.weights.items())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npz", "b.npz"]


def test_a_file_with_code_in_it_is_not_opened_or_replaced(tmp_path):
    np.savez(path := tmp_path / "mine.npz", settings=np.array([print], object))
    content = path.read_bytes()
    for use in Trained.at, train_network:
        with pytest.raises(ValueError, match="is not a file that"):
            use(path)
    assert path.read_bytes() == content


def test_it_trains_on_recordings_that_are_retuned_with_their_labels(file, tmp_path):
    soundfile.write(note := tmp_path / "note.wav", 0.1 * tone(300, None, 0.5), 16000)
    (tmp_path / "labels.csv").write_text("file,f0_hz\nnote.wav,300\n")
    examples = recorded(Network.load(file).design, [note], [], training.Conditions())
    waveforms, f0_hz = examples(20, np.random.default_rng(0))
    spectra = np.abs(np.fft.rfft(waveforms * np.hanning(400), 8000))[:, :400]
    assert spectra.argmax(axis=1) == pytest.approx(f0_hz, abs=1.5) and np.ptp(f0_hz) > 40
    (spec := tmp_path / "small.toml").write_text(SMALL.to_toml())
    options = [
        f"--out={tmp_path / 'a.npz'}",
        f"--model={spec}",
        "--steps=2",
        "--layers=1",
        "--json",
    ]
    run = CliRunner().invoke(app, ["train", str(note), *options])
    assert json.loads(run.stdout)["recordings"][0].startswith("note.wav")
