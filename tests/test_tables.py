"""A user's own experiment: the table as people save it, and the likelihood of their responses."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

from bayespitch.analysis import Choice, Match, read_trials, run_experiment
from bayespitch.analysis.experiments.psychometrics import fit_responses
from bayespitch.analysis.experiments.spreadsheet import Sheet
from bayespitch.cli.main import app
from bayespitch.stimuli import harmonic_complex, write_sound

CLEAN = """file,start_s,duration_s,task,reference_hz,step,listener,response
sounds/190.wav,0.01,0.05,higher-lower,200.5,-1,a,lower
sounds/190.wav,0.01,0.05,higher-lower,200.5,-1,b,lower
sounds/210.wav,0.01,0.05,higher-lower,200.5,1.5,a,higher
sounds/210.wav,0.01,0.05,higher-lower,200.5,1.5,b,lower
"""
GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace(",wav", ".wav")
SAVED = {
    "byte order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").replace("sounds/", "sounds\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "title and blank rows": "My study,,,\n,,,\n" + CLEAN.replace("\n", "\n\n") + ",,,,,,,\n",
    "spare columns": CLEAN.replace("\n", ",,\n"),
    "spaces and capitals": CLEAN.replace(",", " , ")
    .replace("er\n", "ER\n")
    .replace("start_s", "Start (s)"),
    "quoted": "\n".join(",".join(f'"{c}"' for c in line.split(",")) for line in CLEAN.splitlines()),
    "units": CLEAN.replace("0.05", "50 ms")
    .replace("200.5", "200.5\u00a0Hz")
    .replace("-1", "\u22121"),
}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "sounds").mkdir()
    for hz in (190, 210):
        write_sound(
            tmp_path / "sounds" / f"{hz}.wav", harmonic_complex(hz, range(1, 8), 0.1, 16000), 16000
        )

    def save(text):
        (path := tmp_path / "trials.csv").write_bytes(text.encode())
        return path

    return save


def meaning(experiment):
    sounds = [(t.label, t.task, t.sound(None).tolist()) for t in experiment.trials]
    return sounds, experiment.findings.__self__.rows.to_dict()


@pytest.mark.parametrize("form", SAVED)
def test_a_table_means_the_same_however_it_was_saved(table, form):
    expected = meaning(read_trials(table(CLEAN), repeats=1))
    assert meaning(read_trials(table(SAVED[form]), repeats=1)) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("file,", "sound,", "no row has a column called 'file'"),
        ("step", "task", "two columns called 'task'"),
        ("210.wav", "220.wav", "line 4: sounds/220.wav: No such file"),
        ("a,higher", "a,same", "line 4: response 'same' must be higher or lower"),
        ("higher-lower", "hihger-lower", "did you mean 'higher-lower'"),
        ("200.5", "", "line 2: the task 'higher-lower' needs reference_hz"),
        ("200.5", "200,5", "line 2 has more cells than the header"),
        ("200.5", "soon", "reference_hz: 'soon' is not a number"),
        ("0.01,", "0.09,", "outside the file"),
        ("duration_s", "duration", "'duration' looks like 'duration_s'"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(table, old, new, message):
    with pytest.raises(ValueError, match=message):
        read_trials(table(CLEAN.replace(old, new)))


def test_a_thousands_separator_is_never_guessed(table):
    text = "file;task;reference_hz\nsounds/190.wav;higher-lower;1.000\n"
    with pytest.raises(ValueError, match=r"'1\.000' could be 1000 or 1\.000"):
        read_trials(table(text))
    shown = text + "sounds/190.wav;higher-lower;200,5\n"
    assert read_trials(table(shown)).trials[0].task.reference_hz == 1000


@given(st.floats(-1e6, 1e6), st.sampled_from([".", ","]), st.sampled_from(["", " ", "other"]))
def test_numbers_survive_any_locale(value, decimal, grouping):
    other = {".": ",", ",": "."}[decimal] if grouping == "other" else grouping
    text = f"{value:_.3f}".replace(".", decimal).replace("_", other)
    assert Sheet({}, {}, decimal).number(text) == pytest.approx(value, abs=6e-4)


@pytest.mark.parametrize(
    "written", ["190 210", "190;210", "190,210", "210, 190", "190 Hz / 210 Hz"]
)
def test_options_may_be_listed_in_any_way(table, written):
    experiment = read_trials(table(f'file,task,options_hz\nsounds/190.wav,choice,"{written}"\n'))
    assert experiment.trials[0].task == Choice((190.0, 210.0))


def test_the_lapse_rate_of_a_choice_has_its_closed_form():
    # A model that always gives the first of three options, beside listeners who do 16 times in 20.
    tasks, responses = [Choice((1, 2, 3))] * 20, ["1"] * 16 + ["2", "3"] * 2
    fit = fit_responses(tasks, responses, [["1"]] * 20, None)
    assert fit.lapse == pytest.approx(0.2 * 3 / 2, abs=1e-4)
    fixed = fit_responses(tasks[:1], ["2"], [["1", "2", "2", "3"]], 0.3)
    assert fixed.probabilities == pytest.approx(0.7 * 0.5 + 0.1)


def test_the_scatter_and_lapses_of_matches_are_recovered():
    rng = np.random.default_rng(0)
    cents = np.where(
        rng.random(2000) < 0.1, rng.uniform(-1200, 1200, 2000), rng.normal(0, 20, 2000)
    )
    responses = list(map(str, 200 * 2 ** (cents / 1200)))
    fit = fit_responses([Match(100, 400)] * 2000, responses, [["200"]] * 2000, None)
    assert (fit.lapse, fit.spread_cents) == pytest.approx((0.1, 20), rel=0.15)
    density = (1 - fit.lapse) * stats.norm.pdf(cents, 0, fit.spread_cents) + fit.lapse / 2400
    assert fit.probabilities == pytest.approx(density)


def test_a_table_gives_predictions_likelihoods_and_curves(table, small, tmp_path):
    (spec := tmp_path / "mine.toml").write_text(small.edit(name="mine").to_toml())
    path = table(CLEAN.replace(",task,", ",kind,"))
    arguments = [
        path,
        "--task",
        "higher-lower",
        "--model",
        spec,
        "--repeats",
        2,
        "--jobs",
        1,
        "--json",
    ]
    run = CliRunner().invoke(
        app, ["experiment", *map(str, arguments), "--out", str(tmp_path / "out")]
    )
    assert run.exit_code == 0, run.output
    expected = 3 * np.log(0.75) + np.log(0.25)
    assert json.loads(run.stdout)["observed"] == pytest.approx(expected)
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert list(predictions["prediction"]) == ["lower", "lower", "higher", "higher"]
    assert list(predictions["listener"]) == list("abab")
    assert predictions["log_likelihood"].sum() == pytest.approx(expected)
    curves = pd.read_csv(tmp_path / "out" / "psychometric.csv").set_index(["model", "x"])["value"]
    assert curves.to_dict() == {
        ("(listeners)", -1): 0,
        ("(listeners)", 1.5): 0.5,
        ("mine", -1): 0,
        ("mine", 1.5): 1,
    }
    assert (tmp_path / "out" / "psychometric.pdf").read_bytes().startswith(b"%PDF")


def test_a_changed_sound_is_refused_on_resuming(table, tmp_path):
    path = table("file,task\nsounds/190.wav,match\nsounds/210.wav,match\n")
    results = run_experiment(read_trials(path, repeats=1), tmp_path / "out", ["terhardt"], jobs=1)
    assert list(results.trials["f0_hz"]) == pytest.approx([190, 210], rel=0.005)
    write_sound(tmp_path / "sounds" / "210.wav", harmonic_complex(300, [1, 2], 0.1, 16000), 16000)
    with pytest.raises(ValueError, match=r"sounds/210\.wav: changed"):
        run_experiment(read_trials(path, repeats=1), tmp_path / "out", ["terhardt"], jobs=1)


def test_users_names_stay_text(table, small, tmp_path):
    name = "=1+1 <script>$\\x{$"
    text = CLEAN.replace("step", "@step").replace(",a,", ",=SUM(A1),").replace("listener", "model")
    spec = small.edit(name=name, ear={"kind": "none"})
    results = run_experiment(read_trials(table(text)), tmp_path / "out", [spec], jobs=1)
    assert "<script>" not in results.report.read_text()
    assert "=1+1 &lt;script&gt;" in results.report.read_text()
    for path in (tmp_path / "out").glob("*.csv"):
        cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
        assert f"'{name}" in cells
        assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert list(predictions["'@step"]) == [-1, -1, 1.5, 1.5]
    assert predictions["model (table)"][0] == "'=SUM(A1)"
