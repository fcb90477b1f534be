"""A user's own experiment: the table as people save it, and the likelihood of their responses."""

import csv
import io
import json
import re
import time
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

from bayespitch.analysis import Choice, Match, read_trials, run_experiment
from bayespitch.analysis.experiments import table as table_module
from bayespitch.analysis.experiments.delimited import MAX_TEXT_MB
from bayespitch.analysis.experiments.design import MAX_TRIALS
from bayespitch.analysis.experiments.responses.predictions import Predicted
from bayespitch.analysis.experiments.spreadsheet import Sheet, read_sheet
from bayespitch.analysis.experiments.workbook import MAX_UNPACKED_MB
from bayespitch.cli.main import app
from bayespitch.models.beliefs import Belief
from bayespitch.stimuli import harmonic_complex, write_sound

FAULTS = Path(__file__).parents[3] / "shared" / "faults" / "tables"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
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

    def save(text, encoding="utf-8"):
        (path := tmp_path / "trials.csv").write_bytes(text.encode(encoding))
        return path

    return save


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path := path.with_suffix(".xlsx"))
    return path


def rewritten(path, old, new):
    """The workbook with a piece of its XML replaced."""
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert any(re.search(old, part) for part in parts.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, part in parts.items():
            book.writestr(name, re.sub(old, new, part))
    return path


def one_row(table, **cells):
    cells = {"file": "sounds/190.wav", "task": "match"} | cells
    return table("\t".join(cells) + "\n" + "\t".join(cells.values()) + "\n")


def rows_of(path, defaults=None):
    return read_trials(path, defaults, repeats=1).analyse.__self__.rows


def meaning(experiment):
    sounds = [(t.label, t.task, t.sound(None).tolist()) for t in experiment.trials]
    return sounds, experiment.analyse.__self__.rows.to_dict()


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
    rows = pd.DataFrame({"task": [Choice((1, 2, 3))] * 20, "response": ["1"] * 16 + ["2", "3"] * 2})
    predicted = Predicted(rows, [np.tile([1.0, 0, 0], (72, 1))] * 20)
    assert predicted.pooled_fit(None, 0).lapse == pytest.approx(0.2 * 3 / 2, abs=1e-4)
    predicted = Predicted(rows[16:17].reset_index(), [np.tile([0.25, 0.5, 0.25], (72, 1))])
    fixed = predicted.with_lapses(predicted.given, predicted.pooled_fit(0.3, 0))
    assert fixed == pytest.approx(0.7 * 0.5 + 0.1)


def test_the_scatter_and_lapses_of_matches_are_recovered():
    rng = np.random.default_rng(0)
    cents = np.where(
        rng.random(2000) < 0.1, rng.uniform(-1200, 1200, 2000), rng.normal(0, 20, 2000)
    )
    responses = list(map(str, 200 * 2 ** (cents / 1200)))
    rows = pd.DataFrame({"task": [Match(100, 400)] * 2000, "response": responses})
    predicted = Predicted(rows, [Belief.sure(200)] * 2000)
    fit = predicted.pooled_fit(None, 0)
    assert (fit.lapse, fit.sd_cents) == pytest.approx((0.1, 20), rel=0.15)
    density = (1 - fit.lapse) * stats.norm.pdf(cents, 0, fit.sd_cents) + fit.lapse / 2400
    assert predicted.with_lapses(predicted.given, fit) == pytest.approx(density)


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
    # The tones lie 93 cents below the reference and 80 above. Noise explains the odd answer best.
    higher = stats.norm.cdf(1200 * np.log2(np.array([[190], [210]]) / 200.5) / np.arange(50, 500))
    logs = 2 * np.log(1 - higher[0]) + np.log(higher[1] * (1 - higher[1]))
    expected = json.loads(run.stdout)["observed"]
    assert expected == pytest.approx(logs.max(), abs=0.01)
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert list(predictions["prediction"]) == ["lower", "lower", "higher", "higher"]
    assert list(predictions["listener"]) == list("abab")
    assert predictions["log_likelihood"].sum() == pytest.approx(expected)
    curves = pd.read_csv(tmp_path / "out" / "psychometric.csv").set_index(["model", "x"])["value"]
    assert curves["(listeners)"].to_dict() == {-1: 0, 1.5: 0.5}
    assert curves["mine"].values == pytest.approx(higher[:, logs.argmax()], abs=0.02)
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


@pytest.mark.parametrize(
    "name",
    [
        *("Zoë René", "Müller", "José", "Søren", "Łukasz", "Иван", "李雷"),
        *("µ", "°", "€5", "−1", "“odd”", "it’s", "é è à ç"),
    ],
)
def test_names_survive_each_of_excels_encodings(table, name):
    for encoding in ENCODINGS:
        if name.encode(encoding, "replace").decode(encoding) == name:
            for before in (0, 20_000):
                path = table(
                    "file,who\r\n" + "a.wav,ann\r\n" * before + f"a.wav,{name}\r\n", encoding
                )
                assert read_sheet(path, "file").rows[before + 2]["who"] == name, encoding


def test_what_is_not_text_is_refused(table, tmp_path):
    with pytest.raises(ValueError, match="not text in UTF-8"):
        read_trials(tmp_path / "sounds" / "190.wav")


def test_a_workbook_means_the_same_as_its_text(table):
    header, *rows = [line.split(",") for line in CLEAN.splitlines()]
    typed = [[None, *(float(c) if c[-1].isdigit() else c for c in row)] for row in rows]
    trials = [["My study"], [], [None, *header], *typed]
    path = workbook(table(CLEAN), notes=[["Run in May"]], trials=trials)
    assert meaning(read_trials(path)) == meaning(read_trials(table(CLEAN)))


def test_a_workbooks_numbers_are_numbers(tmp_path):
    cells = [1.234, 220.0, 220, "1.234", "0,5"]
    path = workbook(tmp_path / "t", data=[["file", "x"], *(["a", cell] for cell in cells)])
    sheet = read_sheet(rewritten(path, b"<v>220</v>(?=.*<v>220<)", b"<v>220.0</v>"), "file")
    assert [sheet.number(row["x"]) for row in sheet.rows.values()] == [1.234, 220, 220, 1234, 0.5]
    assert sheet.rows[3] == sheet.rows[4] == {"file": "a", "x": "220"}


def test_a_workbooks_formulas_and_merged_cells_are_read(table):
    rows = [["file", "task", "start_s", "response"], ["sounds/190.wav", "match", 0.01, "=2*95"]]
    path = workbook(table(""), data=[*rows, ["sounds/210.wav", "match"]])
    book = openpyxl.load_workbook(path)
    book["data"].merge_cells("C2:C3")
    book.copy_worksheet(book["data"]).sheet_state = "hidden"
    book.save(path)
    with pytest.raises(ValueError, match="row 2: the formula in D2 has no saved result"):
        read_trials(path)
    read = rows_of(rewritten(path, rb"</f><v ?/>|</f><v></v>", b"</f><v>190</v>"))
    assert (read["response"][0], list(read["window_start_s"])) == ("190", [0.01, 0.01])


def test_a_faulty_workbook_is_refused_with_the_cause(table):
    def refused(path, message):
        started = time.process_time()
        with pytest.raises(ValueError, match=message):
            read_trials(path)
        assert time.process_time() - started < 2

    rows, base = [["Title"], [], ["file", "task", "start_s"], ["a.wav", "match", "soon"]], table("")
    refused(path := workbook(base, data=rows), "sheet 'data', row 4: start_s: 'soon'")
    path.write_bytes(path.read_bytes()[:-100])
    refused(path, "not readable as an .xlsx workbook")
    refused(rewritten(workbook(base, data=rows), b"</row>", b"</wor>"), "not readable as an .xlsx")
    refused(workbook(base, a=rows, b=rows), "sheets 'a' and 'b' each have")
    refused(rewritten(workbook(base, data=rows), b'r="C4"', b'r="XFD1048576"'), "spans A1:XFD")
    huge = b" " * MAX_UNPACKED_MB * 10**6
    refused(rewritten(workbook(base, data=rows), b"Title", huge), "unpacks to more than the limit")
    refused(table("\n" * (MAX_TEXT_MB * 10**6 + 1)), "larger than the limit")


@pytest.mark.parametrize(
    ("heading", "cell", "column", "value"),
    [
        ("Start (seconds)", "0.01", "window_start_s", 0.01),
        ("start in ms", "10", "window_start_s", 0.01),
        ("StartSec", "0.01", "window_start_s", 0.01),
        ("Start [µs]", "10000", "window_start_s", 0.01),
        ("Duration (ms)", "50", "window_duration_s", 0.05),
        ("Duration (ms)", "0.05 s", "window_duration_s", 0.05),
        ("duration_s", "50 milliseconds", "window_duration_s", 0.05),
        ("Response (Hz)", "294", "response", "294"),
        ("Response / kHz", "0.29", "response", "290"),
        ("Response (kHz)", "294 Hz", "response", "294"),
        ("Max [kHz]", "1.5", "task", Match(50, 1500)),
    ],
)
def test_units_may_be_spelt_out(table, heading, cell, column, value):
    assert rows_of(one_row(table, **{heading: cell}))[column][0] == value


def test_a_default_is_in_hertz_whatever_the_table_uses(table):
    text = "file;Reference [kHz]\nsounds/190.wav;0,25\nsounds/210.wav;\n"
    rows = rows_of(table(text), {"task": "higher-lower", "reference_hz": 200.125})
    assert [task.reference_hz for task in rows["task"]] == [250, 200.125]


def test_numbers_with_units_show_the_decimal_mark(table):
    text = "file;task;response\nsounds/190.wav;match;1.125 kHz\nsounds/190.wav;match;0.5 kHz\n"
    assert list(rows_of(table(text))["response"]) == ["1125", "500"]


@pytest.mark.parametrize("blank", ["NA", "n/a", "NaN", "NULL"])
def test_a_missing_value_is_a_blank_cell(table, blank):
    expected = meaning(read_trials(one_row(table)))
    assert meaning(read_trials(one_row(table, start_s=blank, max_hz=blank))) == expected
    with pytest.raises(ValueError, match="line 2: start_s: '#N/A' is not a number"):
        read_trials(one_row(table, start_s="#N/A"))


def test_two_headings_for_one_column_are_refused(table):
    with pytest.raises(ValueError, match=r"line 1: 'Start \(ms\)' and 'start_sec' both give"):
        read_trials(one_row(table, **{"Start (ms)": "10", "start_sec": "0.02"}))


LOOK_ALIKES = {
    "start_s": "start|start_time|StartTime|starttime|onset|Onset (ms)|strat_s|Start (samples)|t_start",
    "duration_s": "duration|length_s|dur|duraton_s|durations|end_s|window_ms|Duration (beats)",
    "response": "answer|responses|reponse|respones|resp|Response (cents)|listener_response|match_hz",
    "channel": "chanel|chan|Channel (from 1)|channel_no",
    "min_hz": "min|fmin|min_freq",
}


@pytest.mark.parametrize(
    ("column", "heading"),
    [(c, h) for c, headings in LOOK_ALIKES.items() for h in headings.split("|")],
)
def test_a_heading_like_ours_is_refused_unless_ours_is_there(table, column, heading):
    with pytest.raises(ValueError, match=re.escape(f"line 1: '{heading}' looks like '{column}'")):
        read_trials(one_row(table, **{heading: "1"}))
    labelled = rows_of(one_row(table, **{heading: "1", column: ""}))
    assert labelled["stimuli"][0] == rows_of(one_row(table))["stimuli"][0]


def test_a_default_does_not_hide_a_heading_like_ours(table):
    with pytest.raises(ValueError, match="'ref_hz' looks like 'reference_hz'"):
        read_trials(one_row(table, task="higher-lower", ref_hz="200"), {"reference_hz": 300})


def test_a_users_own_labels_stay_labels(table):
    labels = (
        "listener|level_db|response_time|Response time (ms)|response_ms|rt|condition|f0_hz|trial|"
        "state|mask|mix|direction|preference|responder|respondent|correct_answer|start_hz|"
        "offset_cents|max_db|ref|time|step|ratio|frequency|pitch|block|sample|note|stimulus|tone|"
        "subject|index|type|value|low_hz|ramp_ms|isi_s|set_size|size"
    )
    cells = dict.fromkeys(labels.split("|"), "3") | {"onset": "abrupt", "length": "short"}
    responses = read_trials(one_row(table, **cells)).analyse.__self__.layout
    assert responses.written.iloc[0, 2:].to_dict() == cells
    assert responses.rows["stimuli"][0] == (f"sounds/190.wav {Match(50.0, 2000.0)!r}",)
    assert responses.rows["response"].isna().all()


@pytest.mark.parametrize(
    "comments",
    [
        ["ok", '"odd', "ok", "ok"],
        ["ok", '"odd'],
        ["ok", '"odd', "ok", '"fine"'],
        ["ok", '"', '"', "ok"],
        ["ok", '"odd', *["ok"] * 10_000],
    ],
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_an_open_quote_is_refused_with_its_line(table, comments, end):
    lines = ["file,task,comment", *(f"sounds/190.wav,match,{comment}" for comment in comments)]
    with pytest.raises(ValueError, match=r"line 3: .*quote"):
        read_trials(table("\n".join(lines) + end))


def test_closed_quotes_keep_their_text(table):
    text = 'file,task,comment\na,match,"one,\ntwo" \nb,match,5" cone\nc,match,"so" so\n'
    rows = read_sheet(table(text), "file").rows
    comments = {line: row["comment"] for line, row in rows.items()}
    assert comments == {2: "one,\ntwo", 4: '5" cone', 5: "so so"}


@pytest.mark.parametrize(
    ("heading", "written", "expected"),
    [
        ("options_hz", "1.1 2.2 kHz", (1100, 2200)),
        ("options_hz", "2.2kHz/1.1", (1100, 2200)),
        ("options_hz", "900 1.1 kHz", (900, 1100)),
        ("options_hz", "1 100; 2 200", (1100, 2200)),
        ("Options (kHz)", "1.1 2.2", (1100, 2200)),
        ("Options (kHz)", "250 500 Hz", (250, 500)),
        ("options_hz", "12 16 kHz", "'12' in '12 16 kHz' could be Hz or kHz"),
        ("options_hz", "1.1 2.2", "'1.1' in '1.1 2.2' is outside"),
        ("options_hz", "1 100 2 200", "'1' in '1 100 2 200' is outside"),
    ],
)
def test_a_unit_among_options_is_read_one_way_or_refused(table, heading, written, expected):
    path = one_row(table, task="choice", **{heading: written})
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=f"line 2: options_hz: {expected}"):
            read_trials(path)
    else:
        assert read_trials(path).trials[0].task == Choice(expected)


def test_the_window_that_was_heard_is_recorded(table, tmp_path):
    sound = np.zeros((16000, 2))
    sound[8000:11200, 1] = harmonic_complex(220, range(1, 8), 0.2, 16000)
    write_sound(tmp_path / "late.wav", sound, 16000)
    experiment = read_trials(table("file,task\nlate.wav,match\n"), repeats=1)
    (trial,) = experiment.trials
    start_s = trial.details["window_start_s"]
    assert 0.49 <= start_s <= 0.63
    assert trial.details == {
        "window_start_s": start_s,
        "window_duration_s": 0.08,
        "window_channel": 1,
    }
    assert np.corrcoef(trial.sound(None), sound[round(start_s * 16000) :][:1280, 1])[0, 1] > 0.999
    assert trial.condition == {
        "stimulus": "late.wav Match(low_hz=50.0, high_hz=2000.0, rivals=0, probes_hz=())"
    }
    assert list(experiment.data) == ["late.wav"]
    run_experiment(experiment, tmp_path / "out", ["terhardt"], jobs=1)
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert predictions.loc[0, list(trial.details)].to_dict() == pytest.approx(trial.details)


@pytest.mark.parametrize(("rows", "repeats"), [(1, 10**9), (MAX_TRIALS // 10 + 1, 10)])
def test_too_many_trials_are_refused_before_any_is_built(table, monkeypatch, rows, repeats):
    monkeypatch.delattr(table_module, "Trial")
    path = table("file,task\n" + "".join(f"{i}.wav,match\n" for i in range(rows)))
    started = time.process_time()
    with pytest.raises(ValueError, match=f"past the limit of {MAX_TRIALS:,} trials"):
        read_trials(path, repeats=repeats)
    assert time.process_time() - started < 2


def test_rows_that_share_a_stimulus_count_once(table):
    path = table("file,task,trial\n" + "".join(f"sounds/190.wav,match,{i}\n" for i in range(200)))
    assert len(read_trials(path, repeats=MAX_TRIALS // 100).trials) == MAX_TRIALS // 100


LABELS = st.text('abZëøµ°“”’€,;|" 1', max_size=8).map(str.strip)


@given(
    st.lists(st.tuples(LABELS, st.integers(1, 10**7)), min_size=1, max_size=5),
    st.sampled_from([*ENCODINGS, "xlsx"]),
    st.sampled_from([",.", ";,", "\t.", "\t,"]),
)
@settings(max_examples=100)
def test_a_table_survives_saving(tmp_path_factory, rows, form, marks):
    path, (separator, decimal) = tmp_path_factory.getbasetemp() / "saved.csv", marks
    header, values = ["file", "who", "x"], [(who, n / 100) for who, n in rows]
    if form == "xlsx":
        path = workbook(path, data=[header, *(["a.wav", *row] for row in values)])
    else:
        written = [["a.wav", who, str(x).replace(".", decimal)] for who, x in values]
        csv.writer(text := io.StringIO(), delimiter=separator).writerows([header, *written])
        path.write_bytes(text.getvalue().encode(form))
    sheet = read_sheet(path, "file")
    assert [(row["who"], sheet.number(row["x"])) for row in sheet.rows.values()] == values


@pytest.mark.needs(FAULTS)
def test_the_shared_tables_give_their_right_results():
    spelt = rows_of(FAULTS / "spelt-out-units.csv").iloc[0]
    assert list(spelt[["window_start_s", "window_duration_s", "response"]]) == [1.6, 0.05, "294"]
    assert rows_of(FAULTS / "shared-unit.csv")["task"][0] == Choice((1100, 2200))
    for name in ("windows.csv", "unicode-text.txt"):
        written = read_trials(FAULTS / name).analyse.__self__.layout.written
        assert list(written["listener"]) == ["Zoë", "René"]
    with pytest.raises(ValueError, match=r"'start_time'.*'length_s'.*'answer'"):
        read_trials(FAULTS / "near-headings.csv")
    with pytest.raises(ValueError, match="line 2: a quote"):
        read_trials(FAULTS / "unclosed-quote.csv")
