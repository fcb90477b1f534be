"""Tasks, summaries, the built-in designs, and the runner's promises."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydantic import BaseModel
from scipy import stats

from bayespitch.analysis import (
    Choice,
    Experiment,
    HigherOrLower,
    Match,
    Trial,
    built_in,
    run_experiment,
)
from bayespitch.analysis.experiments import drawing, outputs, summaries, thesis
from bayespitch.analysis.experiments.journal import open_journal
from bayespitch.analysis.experiments.observers import load_observer, load_observers
from bayespitch.analysis.experiments.thesis.click_trains import CROSSINGS
from bayespitch.analysis.experiments.workers import Job, perform
from bayespitch.inference import log_evidence
from bayespitch.models import hear, load_spec
from bayespitch.stimuli import add_masker, harmonic_complex

ANSWERS = ["model", "tone_hz", "repeat", "f0_hz", "strengths", "seed"]


def answer(model, task, f0_hz=223.0):
    sound = harmonic_complex(f0_hz, range(2, 7), 0.05, 16000)
    trial = Trial({}, 0, lambda rng: add_masker(sound, 16000, 10, seed=rng), 16000, task)
    return perform(Job("test", trial, load_observer(model), 0))[1]


def tones(repeats=3):
    def sound(hz):
        return lambda rng: add_masker(
            harmonic_complex(hz, [1, 2, 3], 0.02, 8000), 8000, 0, seed=rng
        )

    trials = [
        Trial({"tone_hz": hz}, repeat, sound(hz), 8000, Match(150, 600))
        for hz in (200, 300, 400)
        for repeat in range(repeats)
    ]
    return Experiment(
        "tones", "Tones", "", ("sacf",), trials, lambda *_: [], lambda _: drawing.panels(1, 1)[0]
    )


@pytest.fixture
def earless(small):
    return small.edit(ear={"kind": "none"})


@pytest.mark.parametrize("model", ["small", "earless", "sacf", "terhardt", "goldstein"])
def test_every_kind_of_observer_does_every_task(model, request):
    model = request.getfixturevalue(model) if model in ("small", "earless") else model
    assert answer(model, Match(150, 400)).f0_hz == pytest.approx(223, rel=0.005)
    assert answer(model, Choice((180, 220, 260))).response == "220"  # 23 cents from the tone
    assert answer(model, HigherOrLower(219, 0.5)).response == "higher"
    assert answer(model, HigherOrLower(227, 0.5)).response == "lower"


def test_a_listener_weighs_the_evidence_by_its_prior(earless):
    spec, f0_hz = earless.edit(period={"prior": "log-uniform"}), np.array([200.0, 400.0])
    sound = harmonic_complex(400, [1, 2], 0.03, 8000)
    trial = Trial({}, 0, lambda _: sound, 8000, Choice((200, 400), cents=0))
    strengths = load_observer(spec).listen(sound, 8000, trial, 0).strength(f0_hz)
    evidence = log_evidence(hear(sound, 8000, spec), spec, f0_hz).values
    assert np.diff(strengths - evidence) == pytest.approx(np.log(2))


def test_a_task_reaches_past_the_specs_range(earless):
    narrow = earless.edit(period={"min_hz": 500, "max_hz": 600})
    assert answer(narrow, Match(150, 550)).f0_hz == pytest.approx(223, rel=0.005)


def test_an_option_past_the_nyquist_frequency_is_refused(earless):
    for model in (earless, "sacf"):
        with pytest.raises(ValueError, match="pitches past"):
            answer(model, Choice((200, 9000)))


def test_a_calibrated_listener_hears_the_thesis_at_70_db():
    spec = load_spec("coupled").edit(sound={"full_scale_db_spl": 110}, ear={"kind": "none"})
    trial = built_in("duration")[0].trials[0]
    heard = hear(trial.sound(np.random.default_rng(0)), 32000, load_observer(spec).spec_for(trial))
    assert float(heard.var()) == pytest.approx(20, rel=0.01)


def test_a_rival_that_finds_nothing_guesses():
    rival, sound = load_observer("terhardt"), harmonic_complex(300, [1])
    trial = Trial({}, 0, lambda _: sound, 32000, Choice((410, 530), cents=0))
    chosen = [perform(Job("", trial, rival, seed))[1].f0_hz for seed in range(40)]
    assert 10 <= chosen.count(410) <= 30


class Level(BaseModel):
    """A rival that scores every pitch alike."""

    value: float

    def score(self, sound, rate_hz, f0_hz, seed):
        return np.full(len(f0_hz), self.value)


@pytest.mark.parametrize("value", [0, 0.7, -np.inf])
def test_guesses_are_recorded_and_uniform(value):
    def guesses(task):
        trial, rival = Trial({}, 0, None, 8000, task), load_observer(Level(value=value))
        found = [task.answer(rival.listen(None, 8000, trial, seed)) for seed in range(600)]
        assert all(answer.guessed for answer in found)
        return pd.DataFrame(found)

    three = (200, 300, 1000)
    # The last one's higher side is cut short by the sample rate.
    for task in (Choice(three, cents=0), Choice(three), HigherOrLower(300), HigherOrLower(3000)):
        counts = guesses(task)["response"].value_counts()
        assert stats.chisquare(counts[list(task.responses)]).pvalue > 0.001
    octaves = np.log2(guesses(Match(100, 400))["f0_hz"] / 100)
    assert stats.kstest(octaves, stats.uniform(0, 2).cdf).pvalue > 0.001


def test_the_trials_say_which_answers_were_guesses(tmp_path):
    sound = harmonic_complex(300, [1])
    pure = replace(tones(1), trials=[Trial({}, 0, lambda _: sound, 32000, Match(200, 400))])
    run_experiment(pure, tmp_path, ["terhardt", "sacf"], jobs=1)
    assert list(pd.read_csv(tmp_path / "trials.csv")["guessed"]) == [True, False]


@given(st.integers(1, 60), st.data())
def test_shares_have_wilsons_interval(count, data):
    hits = data.draw(st.integers(0, count))
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert summaries.share(np.arange(count) < hits)[1:] == pytest.approx(expected, abs=1e-4)


def test_means_and_crossings():
    values = [1.0, 4.0, 2.0, 8.0]
    assert summaries.mean(values)[1:] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    levels = np.array([1.0, 2.0, 8.0])
    assert summaries.crossing(levels, np.array([1, 0.75, 0.25])) == pytest.approx(4)
    assert summaries.crossing(levels, np.ones(3)) == pytest.approx(8)
    assert pytest.approx({"broad": 2.89, "dark": 1.9}, abs=0.01) == CROSSINGS


def test_the_thesis_runs_from_the_command_line_on_any_model(tmp_path):
    command = [
        "experiment",
        "thesis",
        "--quick",
        "--model",
        "sacf",
        "--json",
        "--out",
        tmp_path / "a",
    ]
    run = subprocess.run(
        [sys.executable, "-m", "bayespitch.cli", *command], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    found = {line["finding"]: line for line in map(json.loads, run.stdout.splitlines())}
    assert {line["experiment"] for line in found.values()} == set(thesis.EXPERIMENTS)
    assert all(
        {"model", "expected", "observed", "reproduced"} <= set(line) for line in found.values()
    )
    # Autocorrelation is known to give the shift, and to peak again an octave down.
    assert found["4.4 pitch shift"]["reproduced"] is True
    assert found["4.1 octave ambiguity"]["observed"] > 0.5
    assert any(line["reproduced"] is False for line in found.values())
    page = (tmp_path / "a" / "report.html").read_text()
    assert page.count("data:image/png") == len(thesis.EXPERIMENTS)
    assert "://" not in page
    trials = pd.read_csv(tmp_path / "a" / "trials.csv")
    assert len(trials) == sum(len(e.trials) for e in built_in("thesis", quick=True))


def test_the_full_click_experiment_is_table_5_1():
    (experiment,) = built_in("click-trains")
    conditions = pd.DataFrame([trial.condition for trial in experiment.trials])
    assert conditions.value_counts(dropna=False).tolist() == [50] * 19
    spec = load_observer("coupled").spec_for(experiment.trials[0])
    assert (spec.sound.sample_rate_hz, len(spec.impulse_response.decay_ms)) == (44000, 8)
    assert spec.ear == load_spec("coupled").ear == load_spec("uncoupled").ear


@pytest.mark.parametrize(("scale", "reproduced"), [(1.0, True), (1.6, False), (0.6, False)])
def test_click_criteria_pass_listeners_and_fail_others(scale, reproduced):
    (experiment,) = built_in("click-trains")
    rows = pd.DataFrame([t.condition | {"repeat": t.repeat} for t in experiment.trials])
    middle = scale * rows["timbre"].map({"broad": 2.89, "noisy": 2.4, "dark": 1.9})
    high = (rows["repeat"] + 0.5) / 50 < 1 / (1 + (rows["ratio"] / middle) ** 8)
    rows["f0_hz"] = rows["fundamental_hz"].fillna(250 + 250 * high)
    broad, dark, _, steady = experiment.findings(rows, load_observer("coupled"))
    assert (broad.reproduced, dark.reproduced, steady.reproduced) == (reproduced, reproduced, True)
    assert dark.low <= dark.observed <= dark.high


@pytest.mark.needs("distributed")
def test_serial_parallel_and_cluster_runs_agree_though_workers_die(small, tmp_path):
    from distributed import Client, LocalCluster

    models, experiment = [small, "goldstein"], tones(4)
    serial = run_experiment(experiment, tmp_path / "serial", models, jobs=1).trials[ANSWERS]
    assert serial["f0_hz"].nunique() > 12

    def dying(rng, sound=experiment.trials[5].sound, flag=tmp_path / "died"):
        if not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return sound(rng)

    trials = [replace(t, sound=dying) if i == 5 else t for i, t in enumerate(experiment.trials)]
    fatal = replace(experiment, trials=trials)
    parallel = run_experiment(fatal, tmp_path / "parallel", models, jobs=2).trials[ANSWERS]
    pd.testing.assert_frame_equal(parallel, serial, check_exact=True)
    (tmp_path / "died").unlink()
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        results = run_experiment(
            fatal, tmp_path / "cluster", models, scheduler=cluster.scheduler_address
        )
    assert (tmp_path / "died").exists()
    pd.testing.assert_frame_equal(results.trials[ANSWERS], serial, check_exact=True)


def test_a_trial_keeps_its_seed_whatever_else_is_run(tmp_path):
    few = run_experiment(tones(1), tmp_path / "few", jobs=1).trials
    many = run_experiment(tones(2), tmp_path / "many", ["terhardt", "sacf"], jobs=1).trials
    assert len(few.merge(many, on=["model", "tone_hz", "seed", "f0_hz"])) == len(few)
    other = run_experiment(tones(1), tmp_path / "other", jobs=1, seed=1).trials
    assert not set(other["f0_hz"]) & set(few["f0_hz"])


def test_a_killed_run_resumes_with_nothing_lost_or_doubled(tmp_path):
    out = tmp_path / "killed"
    arguments = ["experiment", "modulated-noise", "--model", "sacf", "--jobs", "1", "--out", out]
    # Each trial is slowed, so that the kill finds the run part of the way through.
    slowed = (
        "import time; from bayespitch.analysis.experiments import workers as w; p = w.perform;"
        "w.perform = lambda job: (print(flush=True), time.sleep(0.2), p(job))[2];"
        "from bayespitch.cli.main import app; app()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", slowed, *arguments], stdout=subprocess.PIPE
    ) as run:
        for _ in range(6):
            run.stdout.readline()
        time.sleep(0.05)
        run.kill()
    seen = []
    resumed = run_experiment(
        built_in("modulated-noise"), out, ["sacf"], jobs=1, progress=lambda *step: seen.append(step)
    )
    assert 5 <= seen[0][1] < 60
    whole = run_experiment(built_in("modulated-noise"), tmp_path / "whole", ["sacf"], jobs=1)
    pd.testing.assert_frame_equal(
        resumed.trials.drop(columns="seconds"), whole.trials.drop(columns="seconds")
    )
    assert len(resumed.trials) == 60


def test_folders_that_would_mix_results_are_refused(earless, tmp_path):
    out = tmp_path / "run"
    run_experiment(tones(1), out, [earless], jobs=1)
    before = (out / "trials.csv").read_bytes()
    for change in [
        {"seed": 1},
        {"models": [earless.edit(sound={"snr_db": 3})]},
        {"models": [earless.with_pieces(kernel=lambda hz, width: 1 / (1 + hz / width))]},
    ]:
        with pytest.raises(ValueError, match="other settings"):
            run_experiment(**{"experiments": tones(1), "out": out, "models": [earless]} | change)
    assert (out / "trials.csv").read_bytes() == before
    with open_journal(tmp_path / "busy"), pytest.raises(ValueError, match="another run"):
        run_experiment(tones(1), tmp_path / "busy")
    with pytest.raises(ValueError, match="two different models"):
        load_observers([earless, earless.edit(sound={"snr_db": 3})])
    with pytest.raises(ValueError, match="did you mean 'terhardt'"):
        load_observer("terhart")


def test_every_output_holds_the_spec_and_the_version(earless, tmp_path):
    results = run_experiment(built_in("duration", quick=True), tmp_path, [earless], jobs=1)
    version = results.trials["version"][0]
    for table in ("trials", "findings"):
        saved = pd.read_csv(tmp_path / f"{table}.csv", dtype=str).iloc[0]
        assert saved["version"] == version
        assert json.loads(saved["spec"])["impulse_response"]["decay_periods"] == [0.2, 1.0]
    about = json.loads(Image.open(tmp_path / "duration.png").text["Description"])
    assert (about["version"], about["models"]["coupled"]["spec"]) == (version, earless.to_toml())
    assert b"decay_periods" in (tmp_path / "duration.pdf").read_bytes()
    assert "decay_periods" in results.report.read_text()
    with sqlite3.connect(tmp_path / "journal.sqlite") as journal:
        assert "decay_periods" in journal.execute("SELECT json FROM settings").fetchone()[0]
    journal.close()


def test_the_tally_of_one_finding_is_a_number():
    findings = pd.DataFrame({"verdict": ["no", ""]})
    assert outputs.tally(findings) == "0 of 1 findings reproduced."
