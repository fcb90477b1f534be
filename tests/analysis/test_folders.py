"""A run's folder: what is kept, what is run again, what is refused, and earlier releases' folders."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from matplotlib.figure import Figure
from typer.testing import CliRunner

from bayespitch.analysis import (
    Experiment,
    Match,
    Trial,
    difference_limen,
    read_trials,
    run_experiment,
)
from bayespitch.analysis.experiments import first_format, runner, workers
from bayespitch.analysis.experiments.design import MAX_TRIALS
from bayespitch.analysis.experiments.observers import Competitor
from bayespitch.analysis.rivals import Goldstein, Terhardt
from bayespitch.cli.main import app
from bayespitch.models import Spec, load_spec
from bayespitch.stimuli import add_masker, harmonic_complex

RELEASED = Path(__file__).parents[3] / "shared" / "released" / "format-1"


def tone(hz, rng):
    return add_masker(harmonic_complex(hz, [1, 2, 3], 0.04, 8000), 8000, 10, seed=rng)


def tones(pitches=(200, 300), repeats=1, **keys):
    keys = {"rate_hz": 8000, "task": Match(150, 600)} | keys
    trials = [
        Trial({"tone_hz": hz}, repeat, lambda rng, hz=hz: tone(hz, rng), **keys)
        for hz in pitches
        for repeat in range(repeats)
    ]
    return Experiment(
        "tones", "Tones", "", ("goldstein",), trials, lambda *_: [], lambda _: Figure((1, 1))
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs into one folder. Returns the trials, and counts in `run.new` those that it performed."""
    perform = workers.perform

    def counted(job):
        run.new += 1
        return perform(job)

    def run(experiments=None, models=(), out=tmp_path / "run", **keys):
        run.new, run.out = 0, out
        return run_experiment(experiments or tones(), out, models, jobs=1, **keys).trials

    monkeypatch.setattr(workers, "perform", counted)
    return run


def command(table, out, *more):
    arguments = ["experiment", table, "--out", out, "--jobs", 1, *more]
    return CliRunner().invoke(app, list(map(str, arguments)))


def write_tone(path, hz):
    soundfile.write(path, 0.2 * harmonic_complex(hz, [1, 2, 3], 0.08, 8000), 8000)


def study(folder, name="study.csv", rows=("a.wav,match,200", "b.wav,match,300")):
    folder.mkdir(exist_ok=True)
    for file, hz in [("a.wav", 200), ("b.wav", 300), ("a.wav too.wav", 400)]:
        write_tone(folder / file, hz)
    (folder / name).write_text("\n".join(["file,task,response", *rows]))
    return folder / name


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_only_what_is_new_is_run(run, tmp_path):
    both = ["goldstein", "terhardt"]
    for experiment, models, new in [
        (tones(), (), 2),
        (tones(), (), 0),
        (tones(), both, 2),
        (tones((200, 300, 400)), both, 2),
        (tones((200, 300, 400), 2), both, 6),
        (tones((300,)), "terhardt", 0),
        (tones((200, 300, 400), 2), both, 0),
    ]:
        trials = run(experiment, models)
        assert run.new == new
    whole = run(experiment, both, tmp_path / "whole")
    pd.testing.assert_frame_equal(trials.drop(columns="seconds"), whole.drop(columns="seconds"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "the seed: was 0, is 1"),
        ({"models": Competitor("goldstein", Goldstein(precision=0.02))}, "precision: was 0.01, is"),
        ({"models": Competitor("goldstein", Terhardt())}, "model 'goldstein': changed"),
        ({"experiments": tones(task=Match(150, 500))}, "task: high_hz: was 600, is 500"),
        ({"experiments": tones(edits={"sound": {"snr_db": 3}})}, "edits: sound was not there"),
        ({"experiments": tones(rate_hz=9000)}, "rate_hz: was 8000, is 9000"),
        ({"experiments": tones((210, 310))}, "none of these trials"),
        ({"experiments": replace(tones(), name="other")}, "holds the experiment 'tones'"),
    ],
)
def test_a_change_needs_force_and_loses_no_answer(run, tmp_path, change, cause):
    first, before = run(), contents(run.out)
    with pytest.raises(ValueError, match=f"{cause}.*--force"):
        run(**change)
    assert contents(run.out) == before
    forced = run(**change, force=True)
    assert run.new == 2
    assert run(**change).equals(forced) and run.new == 0
    with pytest.raises(ValueError, match="--force"):
        run()
    assert run(force=True).equals(first) and run.new == 0
    assert contents(run.out).keys() == before.keys()
    assert list(run(**change, out=tmp_path / "fresh")["f0_hz"]) == list(forced["f0_hz"])


def test_a_model_that_changed_while_it_was_left_out_is_noticed(run, small):
    spec = small.edit(ear={"kind": "none"})
    run(models=[spec, "goldstein"])
    run()
    changed = [spec.edit(sound={"snr_db": 3}), "goldstein"]
    with pytest.raises(ValueError, match="model 'coupled': sound: snr_db"):
        run(models=changed)
    run(models=changed, force=True)
    assert run.new == 2


def test_a_table_is_edited_freely_but_a_changed_sound_reruns_its_own_trials(run, tmp_path):
    def rerun(*rows, **keys):
        path.write_text("\n".join(["file,task,response", *rows]))
        return run(read_trials(path, repeats=1), "terhardt", **keys)

    path, rows = study(tmp_path), ["a.wav,match,", "b.wav,match,", "a.wav too.wav,match,"]
    rerun("a.wav,match,200", "b.wav,match,300")
    rerun("b.wav,match,250", "a.wav,match,210")
    assert run.new == 0 and (run.out / "likelihoods.csv").exists()
    rerun(*rows)
    assert run.new == 1 and not (run.out / "likelihoods.csv").exists()
    write_tone(tmp_path / "a.wav", 250)
    rerun(*rows[1:])
    with pytest.raises(ValueError, match=r"a\.wav: changed.*--force"):
        rerun(*rows)
    assert list(rerun(*rows, force=True)["f0_hz"]) == pytest.approx([250, 300, 400], rel=0.005)
    assert run.new == 1


def test_another_table_does_not_replace_the_firsts_results(tmp_path):
    first, out, model = study(tmp_path / "ann"), tmp_path / "run", ("--model", "terhardt")
    assert command(first, out, *model).exit_code == 0
    before = contents(out)
    for other in (study(tmp_path / "ann", "other.csv"), study(tmp_path / "bo")):
        refused = command(other, out, *model)
        assert refused.exit_code == 1 and f"another table, {first}" in refused.stderr
    assert contents(out) == before
    moved = (tmp_path / "ann").rename(tmp_path / "moved") / first.name
    assert command(moved, out, *model).exit_code == 0
    assert command(other, out, *model, "--force").exit_code == 0


@pytest.mark.parametrize("name", ["trials.csv", "predictions.csv"])
def test_the_table_itself_is_never_replaced(tmp_path, name):
    table = study(tmp_path, name)
    before = table.read_bytes()
    refused = command(table, tmp_path, "--model", "terhardt", "--force")
    assert refused.exit_code == 1 and "is this run's input" in refused.stderr
    assert table.read_bytes() == before and not (tmp_path / "report.html").exists()


def test_a_users_files_are_refused_only_if_they_are_in_the_way(run, tmp_path):
    (out := tmp_path / "run").mkdir()
    for name in (".DS_Store", "Thumbs.db", "notes.csv", "tones.png"):
        (out / name).write_text("mine")
    with pytest.raises(ValueError, match=r"tones\.png.*--force"):
        run()
    assert set(contents(out).values()) == {b"mine"}
    (out / "tones.png").unlink()
    run()
    (out / "trials.csv").write_text("with my notes")
    with pytest.raises(ValueError, match=r"trials\.csv.*--force"):
        run()
    run(force=True)
    assert run.new == 0 and len(pd.read_csv(out / "trials.csv")) == 2
    assert list(contents(out).values()).count(b"mine") == 3


def test_details_are_those_with_which_each_answer_was_heard(run):
    run(tones((200,)))
    run(tones((200, 300), details={"start_s": np.float64(0.5)}))
    run(tones((200, 300, 400), details={"start_s": 0.25}))
    saved = pd.read_csv(run.out / "trials.csv", dtype=str, keep_default_na=False)
    assert list(saved["start_s"]) == ["", "0.5", "0.25"]


def test_every_form_of_seed(run, tmp_path):
    fresh = run(seed=None)
    assert run(seed=None).equals(fresh) and run.new == 0
    assert not set(run(seed=None, out=tmp_path / "other")["seed"]) & set(fresh["seed"])
    drawn = [run(seed=np.random.default_rng(1), out=tmp_path / "drawn") for _ in range(2)]
    assert drawn[0].equals(drawn[1]) and run.new == 0
    with pytest.raises(ValueError, match="a seed must be"):
        run(seed=-1)
    limens = [
        difference_limen(tone, 200, 8000, "goldstein", trials=8, jobs=1, seed=seed)
        for seed in (np.random.default_rng(1), np.random.default_rng(1), np.random.default_rng(2))
    ]
    assert limens[0] == limens[1] != limens[2]


def test_too_many_trials_are_refused_before_any_is_built(run, monkeypatch):
    monkeypatch.delattr(runner, "Job")
    models = [Competitor(str(i), Terhardt()) for i in range(MAX_TRIALS // 1000 + 1)]
    with pytest.raises(ValueError, match=f"{MAX_TRIALS + 1000:,}, past the limit"):
        run(tones(repeats=500), models)
    assert not run.out.exists()


def edit_settings(folder, change):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database, database:
        settings = json.loads(database.execute("SELECT json FROM settings").fetchone()[0])
        change(settings)
        database.execute("UPDATE settings SET json = ?", [json.dumps(settings)])


def test_a_later_format_and_another_database_are_left_alone(run):
    run()
    edit_settings(run.out, lambda settings: settings.update(format=99))
    with pytest.raises(ValueError, match="a later release"):
        run(force=True)
    with closing(sqlite3.connect(run.out / "journal.sqlite")) as database:
        database.execute("DROP TABLE settings")
    with pytest.raises(ValueError, match="not a run's journal"):
        run(force=True)


@pytest.fixture(params=[pytest.param("0.1.0", marks=pytest.mark.needs(RELEASED))])
def released(tmp_path):
    copy = shutil.copytree(RELEASED, tmp_path / "released", copy_function=shutil.copyfile)
    for folder in (copy, copy / "run"):
        folder.chmod(0o755)
    return copy


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_released_run_is_reproduced_value_for_value(released, run):
    out, model = released / "run", ("--model", released / "listener.toml", "--repeats", 2)
    run.new = 0
    refused = command(study(released), out, *model)
    assert "another table, trials.csv" in refused.stderr
    assert contents(out) == contents(RELEASED / "run")
    for _ in range(2):
        done = command(released / "trials.csv", out, *model)
        assert done.exit_code == 0 and run.new == 0, done.output
        old, new = rows_of(RELEASED / "run" / "trials.csv"), rows_of(out / "trials.csv")
        for before, now in zip(old, new, strict=True):
            specs = [Spec.model_validate_json(row.pop("spec")) for row in (before, now)]
            assert specs[0] == specs[1]
            assert now == dict.fromkeys(now, "") | before and now.keys() > before.keys()
    assert "kept 4 from bayespitch 0.1.0" in (out / "report.html").read_text("utf-8")


def test_a_released_run_is_added_to(released, run):
    def rerun(repeats, *models):
        return run(read_trials(table, repeats=repeats), [spec, *models], released / "run")

    def lacking_keys(settings):
        saved = settings["models"]["listener"]
        saved["spec"] = saved["spec"].replace("hum_db = -12.0\n", "").replace("0.25", "25e-2")

    table, spec = released / "trials.csv", load_spec(released / "listener.toml")
    edit_settings(released / "run", lacking_keys)
    with pytest.raises(ValueError, match=r"noise_sd: was 0\.25, is 0\.5"):
        run(read_trials(table, repeats=2), spec.edit(ear={"noise_sd": 0.5}), released / "run")
    heading, first, second = table.read_text().splitlines()
    table.write_text(f"{heading}\n{first}")
    rerun(1, "terhardt")
    assert run.new == 1
    table.write_text(f"{heading}\n{first}\n{second}\n{second.replace('240', '250')}")
    trials = rerun(3)
    assert run.new == 5
    old, new = "0.1.0", version("bayespitch")
    assert list(trials["version"]) == [old, old, new] * 2 + [new] * 3
    write_tone(released / "tone263.wav", 300)
    with pytest.raises(ValueError, match=r"tone263\.wav: changed"):
        rerun(3)


def test_a_first_format_run_that_was_built_in_code_has_its_trials_checked(run, tmp_path):
    old, rival = tones(), {"rival": "Goldstein"}  # lacks every key, so has every default
    design = json.loads(first_format._design(old.trials))["design"]
    settings = {"format": 1, "version": "0.1.0", "seed": 0, "models": {"goldstein": rival}}
    settings["experiments"] = {"tones": {"files": {}, "design": design}}
    (tmp_path / "run").mkdir()
    with closing(sqlite3.connect(tmp_path / "run" / "journal.sqlite")) as database, database:
        database.execute("CREATE TABLE settings (id INTEGER PRIMARY KEY, json TEXT)")
        database.execute("CREATE TABLE answers (key TEXT PRIMARY KEY, json TEXT, seconds REAL)")
        database.execute("INSERT INTO settings VALUES (0, ?)", [json.dumps(settings)])
        for trial in old.trials:
            row = f"tones {trial.label} goldstein", '{"f0_hz": 123, "response": "123"}'
            database.execute("INSERT INTO answers VALUES (?, ?, 1)", row)
    with pytest.raises(ValueError, match="its trials have changed"):
        run(tones(task=Match(150, 500)))
    assert list(run(tones(repeats=2))["f0_hz"] == 123) == [True, False, True, False]
    assert list(run(tones((300,)))["f0_hz"]) == [123]
