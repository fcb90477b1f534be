import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from bayespitch.cli import batch
from bayespitch.cli.main import app
from bayespitch.inference import load_result, threads
from bayespitch.stimuli import harmonic_complex, read_window


def run(*arguments):
    result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
    records = [json.loads(line) for line in result.stdout.splitlines() if "--json" in arguments]
    return result, records


def write(path, f0_hz=300.0, duration_s=0.05, rate_hz=16000, **options):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(
        path, 0.2 * harmonic_complex(f0_hz, [1, 2, 3], duration_s, rate_hz), rate_hz, **options
    )
    return path


@pytest.fixture
def model(small, tmp_path):
    (tmp_path / "small.toml").write_text(small.to_toml())
    return "--model", tmp_path / "small.toml"


def test_the_demo_prints_a_table():
    result, _ = run("pitch", "--demo")
    header, row = result.stdout.splitlines()
    assert "95% interval" in header and float(row.split()[1]) == pytest.approx(220, abs=0.2)


def test_help_and_pitch_import_no_more_than_they_need():
    for code, unwanted in [("cli.main", "numpy"), ("inference.pitch", "pymc")]:
        check = f"import sys, bayespitch.{code}; sys.exit({unwanted!r} in sys.modules)"
        assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "rate_hz", "subtype"),
    [
        ("a.wav", 8000, "PCM_U8"),
        ("a.wav", 96000, "FLOAT"),
        ("a.flac", 44100, "PCM_24"),
        ("a.aiff", 22050, "PCM_16"),
        ("a.ogg", 48000, "VORBIS"),
        ("a.mp3", 44100, "MPEG_LAYER_III"),
    ],
)
def test_every_format_gives_the_same_pitch(tmp_path, model, name, rate_hz, subtype):
    path = write(tmp_path / name, duration_s=0.5, rate_hz=rate_hz, subtype=subtype)
    _, (record,) = run("pitch", path, "--json", *model)
    assert record["f0_hz"] == pytest.approx(300, abs=0.5)
    assert record["duration_s"] == pytest.approx(0.08) and "loudest 80 ms" in record["notes"][0]


def test_the_window_is_the_loudest_stretch_whatever_the_offset(tmp_path):
    sound = np.zeros((160000, 2))
    sound[:40000, 0] = 0.9
    sound[100000:101280, 1] = 0.5 * harmonic_complex(300, [1], 0.08, 16000)
    soundfile.write(tmp_path / "a.wav", sound, 16000)
    assert read_window(tmp_path / "a.wav").start_s == pytest.approx(6.25, abs=0.005)
    assert read_window(tmp_path / "a.wav", channel=0).start_s == pytest.approx(2.46, abs=0.005)
    assert read_window(write(tmp_path / "b.wav", duration_s=0.2)).duration_s == 0.2


@pytest.mark.parametrize("command", ["pitch", "track"])
def test_a_folder_gives_the_same_in_other_processes(tmp_path, model, monkeypatch, command):
    for number in range(4):
        write(tmp_path / f"in/{number}.wav", 200 + 50 * number)
    (tmp_path / "in/3b.wav").write_text("not audio")
    out = (
        ("--out", tmp_path / "out", *model)
        if command == "pitch"
        else ("--out-dir", tmp_path / "out")
    )
    arguments = command, tmp_path / "in", "--json", "--force", *out
    here = run(*arguments)[1]
    shutil.rmtree(tmp_path / "out")
    sent, elsewhere = [], batch._elsewhere
    monkeypatch.setattr(batch, "_WORTH_PROCESSES_S", 0)
    monkeypatch.setattr(
        batch, "_elsewhere", lambda *given: sent.extend(given[0]) or elsewhere(*given)
    )
    monkeypatch.setattr(threads, "cores", lambda: 2)
    result, there = run(*arguments)
    assert len(sent) == 3 and result.exit_code == 1 and "error" in there[-1]
    assert there == here and len(list((tmp_path / "out").iterdir())) == 4


def test_a_bad_file_among_many_loses_no_results_and_order_does_not_matter(tmp_path, model):
    first, last = write(tmp_path / "in/a.wav"), write(tmp_path / "in/c.WAV", 400, format="WAV")
    (tmp_path / "in/b.wav").write_text("not audio")
    (tmp_path / "in/._a.wav").write_text("a hidden file")
    result, records = run("pitch", tmp_path / "in", "--json", *model)
    assert result.exit_code == 1 and set(records[1]) == {"file", "error"} and len(records) == 3
    assert records[0]["seed"] != records[2]["seed"]
    assert run("pitch", last, first, "--json", *model)[1] == [records[2], records[0]]


def test_outputs_hold_the_spec_and_seed_and_never_collide(tmp_path, model, small):
    files = write(tmp_path / "x/a.wav"), write(tmp_path / "y/a.wav", 400)
    run(
        "pitch",
        *files,
        *model,
        "--seed",
        5,
        "--out",
        tmp_path / "out",
        "--plot",
        tmp_path / "p.png",
    )
    saved = sorted(map(load_result, (tmp_path / "out").iterdir()), key=lambda result: result.f0_hz)
    assert [round(result.f0_hz) for result in saved] == [300, 400]
    assert (saved[0].spec, saved[0].seed, saved[0].source["file"]) == (small, 5, str(files[0]))
    assert len(list(tmp_path.glob("p-a-*.png"))) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.wav"], "No such file"),
        (["empty.wav"], "the file is empty"),
        (["nan.wav"], "NaN"),
        (["folder"], "no sound files"),
        (["a.wav", "--start", 3], "outside the file"),
        (["a.wav", "--start", 0.04, "--duration", 0.04], "outside the file"),
        (["a.wav", "--start", -1], "the start must be"),
        (["a.wav", "--duration", 60], "past the limit"),
        (["a.wav", "--fmin", 30], "too short for fmin"),
        (["a.wav", "--channel", 2], "no channel 2"),
        (["a.wav", "--model", "naturl"], "did you mean 'natural'"),
        (["a.wav", "--out", "a.wav"], "would replace an input"),
        (["a.wav", "--plot", "a.txt"], "must end in"),
        ([], "name a sound file"),
    ],
)
def test_a_refusal_is_one_message(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.wav")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "folder").mkdir()
    soundfile.write("nan.wav", np.full(900, np.nan), 8000, "FLOAT")
    result, _ = run("pitch", *arguments)
    assert result.exit_code == 1 and result.stdout == ""
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1
