"""The one rule: a command replaces only its own earlier output for the same input."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.inference import load_result
from bayespitch.inference.tracking import track as tracker
from bayespitch.models import load_spec
from bayespitch.stimuli import harmonic_complex


def run(words):
    return CliRunner().invoke(app, words.split(), catch_exceptions=False)


def write(name, f0_hz, duration_s=0.3):
    Path(name).parent.mkdir(exist_ok=True)
    with open(name, "wb") as file:
        sound = 0.2 * harmonic_complex(f0_hz, [1, 2, 3], duration_s, 8000)
        soundfile.write(file, sound, 8000, format="WAV")


@pytest.fixture(autouse=True)
def folder(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, f0_hz in [("a/take.wav", 220), ("b/take.wav", 330)]:
        write(name, f0_hz)
    Path("m.toml").write_text(small.edit(ear={"kind": "none"}).to_toml())
    Path("u.toml").write_text('extends = "m.toml"\n[impulse_response]\ncentroid_scale = inf')


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pitch {}/take.wav --model m.toml --out x.nc", "x.nc"),
        *[
            (f"pitch {{}}/take.wav --model m.toml --plot x.{e}", f"x.{e}")
            for e in ("pdf", "svg", "jpg")
        ],
        ("compare {} --model m.toml --model u.toml --duration 0.02 --plot x.png", "x.png"),
        ("fit-coupling {} --out x.toml", "x.toml"),
        ("fit-coupling {} --plot x.png", "x.png"),
        ("track {} --out-dir .", "take.csv"),
        ("track {} --out-dir . --plot", "take.png"),
        ("stimulus pure-tone --frequency {hz} --out x.wav", "x.wav"),
        ("stimulus pure-tone --frequency {hz} --out x.flac", "x.flac"),
        ("simulate m.toml --draws 1 --duration 0.01 --f0 {hz} --out .", "draw-000.wav"),
    ],
)
def test_every_command_keeps_the_rule(command, output):
    first, other, path = command.format("a", hz=220), command.format("b", hz=330), Path(output)
    path.write_text("precious")
    refused = run(first)
    assert refused.exit_code == 1 and "--force" in refused.stderr and refused.stdout == ""
    assert path.read_text() == "precious"
    assert run(f"{first} --force").exit_code == 0 and run(first).exit_code == 0
    ours = path.read_bytes()
    assert run(other).exit_code == 1 and path.read_bytes() == ours != b"precious"


@pytest.mark.parametrize("output", ["b/take.wav", "m.toml"])
def test_check_refuses_before_it_samples(output):
    before = Path(output).read_bytes()
    assert "--force" in run(f"check a/take.wav --f0 220 --out {output}").stderr
    assert Path(output).read_bytes() == before


def test_not_even_force_replaces_an_input():
    os.link("a/take.wav", "linked.wav")
    for output in ("a/take.wav", "a/../m.toml", "linked.wav"):
        result = run(f"pitch a/take.wav --model m.toml --out {output} --force")
        assert "would replace an input" in result.stderr
    assert "two outputs" in run("pitch a/take.wav --out x.png --plot x.png").stderr


def test_a_fitted_spec_is_kept_once_it_is_edited():
    run("fit-coupling a --out fit.toml")
    write("a/another.wav", 440)
    assert run("fit-coupling a --out fit.toml").exit_code == 0
    Path("fit.toml").write_text(edited := Path("fit.toml").read_text().replace("80", "40"))
    assert run("fit-coupling a --out fit.toml").exit_code == 1
    assert Path("fit.toml").read_text() == edited and load_spec("fit.toml").ear.channels == 40


def test_outputs_and_inputs_can_be_moved_together():
    run("pitch a/take.wav --model m.toml --out a/x.nc")
    Path("a").rename("moved")
    assert run("pitch moved/take.wav --model m.toml --out moved/x.nc --seed 3").exit_code == 0
    assert load_result("moved/x.nc").seed == 3


def test_a_rerun_of_track_does_only_what_is_new(monkeypatch):
    calls, real = [], tracker.track_pitch
    monkeypatch.setattr(tracker, "track_pitch", lambda *a, **k: calls.append(1) or real(*a, **k))

    def tracked(options=""):
        calls.clear()
        result = run(f"track a --out-dir out --json {options}")
        assert result.exit_code == 0
        return len(calls), [json.loads(line) for line in result.stdout.splitlines()]

    _, (first,) = tracked()
    assert tracked() == (0, [first | {"skipped": True}])
    write("a/new.wav", 440)
    assert tracked()[0] == 1
    write("a/take.wav", 110)
    assert (
        tracked()[0] == 1 and np.median(np.genfromtxt("out/take.csv", delimiter=",")[1:, 1]) < 111
    )
    assert [tracked(o)[0] for o in ("--fmin 80", "--fmin 80 --plot", "--fmin 80 --plot")] == [
        2,
        2,
        0,
    ]
    shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "bayespitch"), ignore_errors=True)
    tracked("--fmin 80")
    with open("out/take.csv", "a") as file:
        file.write("0.5,100,1\n")
    assert run("track a --out-dir out --fmin 80").exit_code == 1


def test_a_folder_scan_says_what_it_passed_over():
    Path("a/notes.txt").touch()
    Path("a/.DS_Store").touch()
    assert (
        run("track a --out-dir out").stderr
        == "note: a: passed over notes.txt, as not sound files\n"
    )


def command(*words, before="", **environment):
    code = f"{before}\nfrom bayespitch.cli.main import app\napp()"
    return subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, env=os.environ | environment
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    "words", ["pitch a/take.wav --model m.toml --out x.nc", "stimulus noise --out x.wav"]
)
def test_a_full_disk_is_one_message_and_keeps_the_earlier_file(words):
    run(words)
    path = Path(words.split()[-1])
    before, names = path.read_bytes(), sorted(Path().iterdir())
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    result = command(*words.split(), before=full)
    assert result.returncode == 1 and result.stderr.count(b"\n") == 1
    assert f"{path}: File too large".encode() in result.stderr
    assert path.read_bytes() == before and sorted(Path().iterdir()) == names


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that are not text")
def test_any_name_can_be_read_shown_and_saved():
    write(os.fsdecode(b"odd/caf\xe9.wav"), 220)
    write("odd/zoë.wav", 330)
    Path(model := os.fsdecode(b"m\xe9.toml")).write_text('extends = "m.toml"')
    words = ["pitch", "odd", "--model", model, "--out", "out", "--plot", "out"]
    result = command(*words, PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stderr) == (0, b"") and rb"zo\xeb.wav" in result.stdout
    saved = sorted(Path("out").glob("*.nc"))
    assert [round(load_result(path).f0_hz) for path in saved] == [220, 330]
    assert len(list(Path("out").glob("*.png"))) == 2
