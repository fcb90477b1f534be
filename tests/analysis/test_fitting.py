"""Fitting a prior to labelled recordings."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from bayespitch.analysis import Conditions, fit_prior
from bayespitch.analysis.fitting.corpus import read_labels
from bayespitch.analysis.fitting.search import Free, maximise
from bayespitch.cli.main import app
from bayespitch.models import load_spec
from bayespitch.stimuli import noise, pure_tone, speech_contour, voice
from bayespitch.stimuli.files import write_sound

START = load_spec("uncoupled").edit(
    sound={"sample_rate_hz": 4000},
    period={"min_hz": 150.0, "max_hz": 400.0},
    impulse_response={"aperiodicity_percent": 1.0, "tilt_db_per_octave": -2},
)


def banded(f0_hz, rng):
    """Harmonics that fall by 5 dB an octave, each a band of noise 2.5% wide."""
    hz, ranks = np.fft.rfftfreq(4000, 1 / 4000), np.arange(1, 1900 // f0_hz + 1)[:, None]
    bands = np.exp(-0.5 * ((hz / ranks / f0_hz - 1) / 0.025) ** 2) / ranks
    power = np.sum(bands * 10 ** (-0.5 * np.log2(ranks)), axis=0)
    return np.fft.irfft(np.sqrt(power) * np.fft.rfft(rng.standard_normal(4000)))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    (folder / "notes").mkdir()
    pitches = {f"{'ab'[i % 4 == 0]}{i}.wav": hz for i, hz in enumerate(np.linspace(170, 350, 12))}
    for name, f0_hz in pitches.items():
        write_sound(folder / "notes" / name, banded(f0_hz, rng), 4000)
    rows = "".join(f"{name};{f'{hz:.2f}'.replace('.', ',')}\r\n" for name, hz in pitches.items())
    (folder / "notes" / "labels.csv").write_text(f"File;F0 (Hz)\r\n{rows}", "utf-8-sig")
    write_sound(folder / "hiss.wav", noise(2.0, 4000, seed=1), 4000)
    return folder


def test_the_evidence_recovers_what_the_sounds_were_made_with(corpus):
    found = fit_prior(
        [corpus / "notes"],
        ["aperiodicity_percent", "tilt_db_per_octave", "sound.snr_db"],
        START,
        noises=[corpus / "hiss.wav"],
        hold_out=["b*"],
        by="evidence",
        excerpts=18,
        conditions=Conditions(0.2, (5, 5)),
    )
    values = found.summary()["values"]
    assert values["aperiodicity_percent"] == pytest.approx(2.5, rel=0.15)
    assert values["tilt_db_per_octave"] == pytest.approx(-5, abs=0.7)
    assert values["snr_db"] == pytest.approx(5, abs=1)
    before, after = found.table.query("excerpts == 'held out'")["evidence"]
    assert after > before + 10


def test_the_command_writes_the_spec_that_it_reports(corpus, tmp_path):
    (tmp_path / "start.toml").write_text(START.to_toml())
    command = ["fit", corpus / "notes", "--free", "snr_db", "--model", tmp_path / "start.toml"]
    command += ["--noise", corpus / "hiss.wav", "--snr", -12, -12, "--excerpts", 12]
    done = CliRunner().invoke(
        app, [*map(str, command), "--json", "--out", str(tmp_path / "mine.toml")]
    )
    found, spec = json.loads(done.stdout), load_spec(tmp_path / "mine.toml")
    assert spec.sound.snr_db == (found["values"]["snr_db"],) and spec.sound.snr_db[0] < -4
    assert found["scores"][1]["log-score"] > found["scores"][0]["log-score"]
    assert spec.ear == START.ear


def test_a_search_keeps_weights_and_infinities_and_moves_a_group_together():
    keys = {"centroid_scale": [50, np.inf], "centroid_weights": [3, 1], "jitter_percent": 0.5}
    spec = START.edit(impulse_response=keys)
    groups = [["centroid_scale"], ["aperiodicity_percent", "jitter_percent"]]

    def objective(one):
        return -np.sum(
            np.log([one.source.centroid_scale[0] / 120, one.source.jitter_percent / 0.2]) ** 2
        )

    best, settled = maximise(objective, spec, [[Free.of(spec, k) for k in g] for g in groups])
    assert settled and best.source.centroid_weights == (3, 1)
    assert best.source.centroid_scale == pytest.approx((120, np.inf), rel=0.05)
    assert best.source.aperiodicity_percent == pytest.approx(0.4, rel=0.05)


def test_excerpts_lie_where_a_contour_is_voiced_and_have_their_snr(tmp_path):
    write_sound(
        tmp_path / "a.wav", np.hstack([pure_tone(hz, 0.5, 4000) for hz in (900, 200, 700)]), 4000
    )
    rows = [f"{t / 100},{200 * (50 <= t < 100)}" for t in range(100)] + ["1.4,700"]
    (tmp_path / "a.csv").write_text("\n".join(["time_s,f0_hz", *rows]))
    write_sound(tmp_path / "n.wav", pure_tone(1500, 0.3, 4000), 4000)
    recordings, rng = read_labels([tmp_path / "a.wav"]), np.random.default_rng(0)
    found = Conditions(0.1, (6, 6)).excerpts(
        recordings, [tmp_path / "n.wav"], 20, 4000, (50, 1000), rng
    )
    assert len(found) == 20
    for excerpt in found:
        power = np.abs(np.fft.rfft(excerpt.sound)) ** 2
        assert excerpt.f0_hz == pytest.approx(200) and power[20] / power[150] == pytest.approx(
            4, rel=0.02
        )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"free": ["snr"]}, "not a setting.*snr_db"),
        ({"free": ["onsets"]}, "cannot be fitted"),
        ({"free": ["centroid_scale"]}, "cannot be fitted"),
        ({"free": ["jitter_percent"]}, "start it above 0"),
        ({"free": ["snr_db", "snr_db"]}, "only once"),
        ({"hold_out": ["z*"]}, "no recording or noise has a name like"),
        ({"hold_out": ["*"]}, "no recording left to fit"),
        ({"recordings": ["hiss.wav"]}, "has no pitch: there is no hiss.csv"),
        ({"recordings": ["nowhere"]}, "neither a file nor a folder"),
    ],
)
def test_bad_input_is_named(corpus, monkeypatch, changes, message):
    monkeypatch.chdir(corpus)
    with pytest.raises(ValueError, match=message):
        fit_prior(**{"recordings": ["notes"], "free": ["snr_db"], "spec": START} | changes)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,200\na.wav,400", "file a.wav has two different pitches"),
        ("a.wav,-200", "line 2: a pitch cannot be negative"),
        ("a.wav,A3", "line 2: 'A3' is not a number"),
    ],
)
def test_bad_labels_are_placed(tmp_path, rows, message):
    (tmp_path / "labels.csv").write_text(f"file,f0_hz\n{rows}\n")
    with pytest.raises(ValueError, match=f"labels.csv: {message}"):
        read_labels([tmp_path / "a.wav"])


def test_a_track_is_fitted_to_whole_recordings(tmp_path):
    for f0_hz in (120, 210):
        contour = speech_contour(f0_hz, 1.5, 16000, seed=f0_hz)
        write_sound(tmp_path / f"{f0_hz}.wav", 0.1 * voice(contour, 16000), 16000)
        rows = np.column_stack([np.arange(150) / 100, contour[::160]])
        np.savetxt(
            tmp_path / f"{f0_hz}.csv", rows, delimiter=",", header="time_s,f0_hz", comments=""
        )
    stiff = load_spec("tracking").edit(track={"glide_cents_per_s": 200.0})
    options = {"spec": stiff, "hold_out": ["210*"], "excerpts": 1}
    found = fit_prior([tmp_path], ["glide_cents_per_s"], by="track", **options)
    before, after = found.table.query("excerpts == 'held out'")["log-score"]
    assert found.spec.track.glide_cents_per_s > 800 and after > before
    with pytest.raises(ValueError, match="must be fitted by 'track'"):
        fit_prior([tmp_path], ["glide_cents_per_s"], **options)
