import subprocess
import sys

import numpy as np
import pytest
import soundfile
import typer
from typer.testing import CliRunner

from bayespitch import stimuli
from bayespitch.cli.stimulus import KINDS, stimulus
from bayespitch.stimuli import (
    add_masker,
    add_ramps,
    click_target,
    click_train,
    edge_noise,
    harmonic_complex,
    modulated_noise,
    modulated_tone,
    noise,
    partials,
    pure_tone,
    rippled_noise,
    shepard_tone,
    tone_target,
    transposed_tone,
)

RATE = 32000


def run(line, out):
    app = typer.Typer()
    app.add_typer(stimulus)
    arguments = ["stimulus", *line.split(), "--out", str(out)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


COMMANDS = {
    "pure-tone --frequency 440 --snr -3 --masker low-pass --masker-order none --seed 2": lambda: (
        add_masker(pure_tone(440), RATE, -3, "low-pass", order=None, seed=2)
    ),
    "harmonic-complex --f0 200 --ranks 3,5-9 --band mid --order 2 --phase random": lambda: (
        harmonic_complex(200, [3, 5, 6, 7, 8, 9], band_hz=(1375, 1875), order=2, phase="random")
    ),
    "partials --frequencies-hz 100,230 --amplitudes 1,2": lambda: partials(
        [100, 230], amplitudes=[1, 2]
    ),
    "shepard-tone --frequency 440 --ramp 0.01": lambda: add_ramps(shepard_tone(440), RATE, 0.01),
    "modulated-tone --carrier 2040 --modulation 200": lambda: modulated_tone(2040, 200),
    "modulated-noise --modulation 200 --seed 5": lambda: modulated_noise(200, seed=5),
    "transposed-tone --modulation 125 --carrier 4000": lambda: transposed_tone(125, 4000),
    "noise --band 100,inf --exact-spectrum": lambda: noise(
        band_hz=(100, np.inf), exact_spectrum=True
    ),
    "rippled-noise --delay 0.004 --gain -1 --iterations 4": lambda: rippled_noise(
        0.004, gain=-1, iterations=4
    ),
    "edge-noise --edge 600 --side high-pass": lambda: edge_noise(600, side="high-pass"),
    "click-train --ratio 2 --form sine": lambda: click_train(2, form="sine"),
    "click-target --ratio 4 --timbre dark --flanked": lambda: click_target(4, "dark", flanked=True),
    "tone-target --f0 500": lambda: tone_target(500),
}


@pytest.mark.parametrize("line", COMMANDS)
def test_the_command_writes_what_the_function_returns(line, tmp_path):
    assert run(line, tmp_path / "a.wav").exit_code == 0
    (written, rate_hz), expected = soundfile.read(tmp_path / "a.wav"), COMMANDS[line]()
    assert rate_hz == (44000 if "target" in line else RATE)
    assert written == pytest.approx(0.9 * expected / np.abs(expected).max(), abs=1e-6)


def test_every_stimulus_is_a_command_whose_options_are_described():
    exported = {name.replace("_", "-") for name in stimuli.__all__ if name.islower()}
    makers = {
        name for name in exported if hasattr(getattr(stimuli, name.replace("-", "_")), "__code__")
    }
    others = {"add-masker", "add-ramps", "band-gain", "read-blocks", "read-window", "write-sound"}
    others |= {"speech-contour", "voice"}  # a contour is an array, which no option can hold
    others |= {"unmix"}  # which is an option of `pitch` and `track`
    assert makers - others == set(KINDS) == {line.split()[0] for line in COMMANDS}
    group = typer.main.get_group(stimulus)
    for kind in KINDS:
        for option in group.get_command(None, kind).params:
            assert option.help[0].isalnum(), (kind, option.name)


@pytest.mark.parametrize(
    ("line", "name", "message"),
    [
        ("pure-tone --frequency high", "a.wav", "takes a number"),
        ("pure-tone --frequency 20000", "a.wav", "Nyquist"),
        ("pure-tone --frequency 100 --rate 8000.5", "a.wav", "whole number"),
        ("pure-tone --frequency 100 --masker pink", "a.wav", "give --snr"),
        ("noise --seed -1", "a.wav", "whole number from 0"),
        ("noise --band 100", "a.wav", "two numbers"),
        ("harmonic-complex --f0 100 --ranks 9-4", "a.wav", "rising ranges"),
        ("noise", "a.mp4", "must end in .wav"),
        ("puretone", "a.wav", "did you mean 'pure-tone'"),
    ],
)
def test_the_command_refuses_in_one_line(line, name, message, tmp_path):
    result = run(line, tmp_path / name)
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_when_asked(tmp_path):
    (out := tmp_path / "a.wav").write_text("precious")
    assert "--force" in run("noise", out).stderr and out.read_text() == "precious"
    assert run("noise --force", out).exit_code == 0 and soundfile.info(out).frames == 2560


def test_the_command_is_built_without_numpy():
    code = "import sys, typer; from bayespitch.cli.stimulus import stimulus;"
    code += "typer.main.get_group(stimulus); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
