"""What a newcomer meets: the help, the figures' ticks, draws to listen to, and results in a notebook."""

import base64
import io
import re
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
import soundfile
import typer
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from bayespitch import analysis, inference, models, stimuli
from bayespitch.cli.main import app
from bayespitch.inference.plots.axes import RoundNumbers
from bayespitch.inference.plots.pitch import plot_response

COMMANDS = typer.main.get_command(app).commands


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_the_help_has_every_command_once_under_a_job():
    text = run("--help").stdout.partition("Analyse a sound:")[2]
    assert sorted(re.findall(r"^  ([a-z-]+)  ", text, re.MULTILINE)) == sorted(COMMANDS)
    assert "..." not in text and "Commands:" not in text


def test_folders_and_models_have_one_spelling():
    options = [one for command in COMMANDS.values() for one in command.params]
    folders = {tuple(o.opts) for o in options if o.metavar == "DIR" and o.name != "human"}
    assert folders == {("--out", "--out-dir")}
    assert run("model", "--model", "small").stdout == run("model", "small").stdout


@given(st.floats(0.01, 5000), st.floats(1.001, 1e5))
def test_a_logarithmic_axis_has_a_few_round_ticks(low, span):
    ticks = np.array(RoundNumbers().tick_values(low, low * span))
    inside = ticks[(ticks >= low) & (ticks <= low * span)]
    assert 2 <= inside.size <= 10
    assert all(float(f"{tick:g}") == pytest.approx(tick) for tick in inside)


def test_the_nerve_is_labelled_with_round_frequencies_in_the_right_places():
    response = models.hear(stimuli.pure_tone(1000, 0.03), 32000, "coupled")
    ax = plot_response(response, plt.figure().gca())
    rows = {label.get_text(): label.get_position()[1] for label in ax.get_yticklabels()}
    assert len(rows) >= 4 and all(re.fullmatch("[125]0+", text) for text in rows)
    assert rows["1000"] == pytest.approx(response.values.mean(axis=1).argmax(), abs=1)
    plt.close("all")


@pytest.mark.parametrize("count", [1, 2, 30])
def test_channels_that_are_only_numbered_can_be_drawn(count):
    response = xr.DataArray(np.ones((count, 5)), {"channel": range(count), "time": range(5)})
    ax = plot_response(response, plt.figure().gca())
    assert all(float(one.get_text()) == one.get_position()[1] for one in ax.get_yticklabels())
    assert ax.images[0].get_array().shape == (count, 5)
    plt.close("all")


@pytest.mark.parametrize(("ear", "samples"), [("gammatone", 4000), ("poisson", 2560)])
def test_draws_are_as_long_as_a_note_if_the_model_allows(tmp_path, ear, samples):
    (tmp_path / "m.toml").write_text(f'extends = "small"\n[ear]\nkind = "{ear}"')
    words = "simulate", tmp_path / "m.toml", "--out", tmp_path, "--draws", 1, "--f0", 200
    assert run(*words).exit_code == 0
    whole, alone = (soundfile.read(tmp_path / f"draw-000{end}.wav")[0] for end in ("", "-periodic"))
    assert whole.size == alone.size == samples and abs(alone[[0, -1]]).max() < 0.01
    assert alone[80:-120] == pytest.approx(alone[120:-80], abs=1e-4)
    assert 0.3 < np.corrcoef(whole, alone)[0, 1] < 0.95


@pytest.mark.parametrize(
    "find",
    [
        lambda *sound: inference.estimate_pitch(sound[0][:800], sound[1], "small"),
        inference.estimate_pitches,
        inference.track_pitch,
        inference.track_pitches,
        analysis.estimate_key,
        analysis.spike_code,
    ],
)
def test_a_result_shows_its_words_and_one_figure_in_a_notebook(find):
    result = find(stimuli.harmonic_complex(220, range(1, 6), 0.3, 16000), 16000)
    result, before = replace(result, notes=("<b>",)), plt.get_fignums()
    page = result._repr_html_()
    (data,) = re.findall('base64,([^"]+)"', page)
    assert plt.imread(io.BytesIO(base64.b64decode(data))).std() > 0.05
    assert repr(result)[:9] in page and "<b>" not in page and plt.get_fignums() == before
