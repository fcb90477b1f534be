import json

import mir_eval
import numpy as np
import pytest
import soundfile
import xarray as xr
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.stimuli import harmonic_complex, noise, unmix

RATE, F0_HZ = 16000, [196.0, 277.0]
PARTS = 0.1 * np.array([harmonic_complex(hz, range(1, 7), 0.6, RATE) for hz in F0_HZ]).T


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return result, [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def duet(tmp_path):
    soundfile.write(tmp_path / "duet.wav", PARTS @ [[1, 0.6], [0.5, 0.8]], RATE)
    return tmp_path / "duet.wav"


def test_pitch_gives_the_pitches_and_writes_each_source(duet, tmp_path):
    outputs = [
        "--sources",
        tmp_path / "s.wav",
        "--out",
        tmp_path / "a.nc",
        "--plot",
        tmp_path / "a.png",
    ]
    _, (record,) = run("pitch", duet, "--max-pitches", 3, "--start", 0.1, *outputs)
    assert record["pitches_hz"] == pytest.approx(F0_HZ, rel=0.003) and record["duration_s"] == 0.2
    for number, part in enumerate(PARTS[1600:4800].T, 1):
        assert np.corrcoef(soundfile.read(tmp_path / f"s-{number}.wav")[0], part)[0, 1] > 0.95
    assert xr.load_dataset(tmp_path / "a.nc")["f0_hz"].values.tolist() == record["pitches_hz"]
    run("pitch", duet, "--max-pitches", 3, "--fmin", 250, *outputs)
    assert sorted(path.name for path in tmp_path.glob("s-*")) == ["s-1.wav"]


def test_the_table_has_a_row_for_each_pitch(duet):
    result = CliRunner().invoke(app, ["pitch", str(duet), "--max-pitches", "4"])
    rows = [line.split() for line in result.stdout.splitlines()[1:3]]
    assert [float(row[1]) for row in rows] == pytest.approx(F0_HZ, rel=0.003)


def test_track_writes_what_mir_eval_reads_and_skips_it_next_time(duet, tmp_path):
    arguments = "track", duet, "--out-dir", tmp_path, "--notes", "--midi", "--plot", "--max-pitches"
    (first,), (again,), (other,) = (run(*arguments, most)[1] for most in (4, 4, 3))
    assert [one["skipped"] for one in (first, again, other)] == [False, True, False]
    _, f0_hz = mir_eval.io.load_ragged_time_series(first["txt"])
    assert f0_hz[8] == pytest.approx(F0_HZ, rel=0.003)
    (tmp_path / "duet.txt").write_text("my lyrics")
    assert "is not a track" in run(*arguments, 4)[1][0]["error"]


def test_unmixing_gives_each_sources_pitch_and_track(duet, earless, tmp_path):
    (tmp_path / "m.toml").write_text(earless.to_toml())
    _, records = run("pitch", duet, "--unmix", "--model", tmp_path / "m.toml")
    assert [r["source"] for r in records] == [0, 1]
    assert [hz for r in records for hz in r["pitches_hz"]] == pytest.approx(F0_HZ, rel=0.003)
    _, records = run("track", duet, "--unmix", "--out-dir", tmp_path)
    tracks = [np.loadtxt(r["csv"], delimiter=",", skiprows=1)[:, 1] for r in records]
    assert np.median(tracks, axis=1) == pytest.approx(F0_HZ, rel=0.003)


def test_unmix_gives_as_many_sources_as_there_are_at_their_own_levels():
    parts = np.column_stack([PARTS, 0.02 * noise(0.6, RATE)])
    mixing = np.array([[1, 0.5, 0.2, 0.1], [0.3, 0.7, 0.4, 0.1], [0.2, 0.1, 1, 0.3]])
    error = unmix(parts @ mixing) - parts * [1, 0.7, 1]
    assert error.std(axis=0).max() < 0.004


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["pitch", "--unmix"], "all alike"),
        (["pitch", "--unmix", "--channel", "0"], "cannot go with"),
        (["pitch", "--sources", "s.wav"], "needs --max-pitches"),
        (["track", "--out-dir", "t", "--max-pitches", "2", "--pitch-tier"], "hold one pitch"),
    ],
)
def test_what_cannot_be_done_is_one_message(tmp_path, options, cause):
    soundfile.write(tmp_path / "same.wav", PARTS[:, [0, 0]], RATE)
    result, _ = run(*options, tmp_path / "same.wav")
    assert result.exit_code == 1 and cause in result.stderr
