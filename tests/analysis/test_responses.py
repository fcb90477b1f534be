"""From posteriors to responses, and from responses back to each listener."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

from bayespitch.analysis import Choice, Finding, HigherOrLower, read_trials, run_experiment
from bayespitch.analysis.experiments.responses.decisions import (
    SDS_CENTS,
    OddOneOut,
    TwoInterval,
    chances,
)
from bayespitch.analysis.experiments.summaries import Estimate, bootstrap, crossing, share
from bayespitch.cli.main import app
from bayespitch.models import load_spec
from bayespitch.models.beliefs import CENT, Belief, Memory
from bayespitch.stimuli import harmonic_complex, shepard_tone, write_sound

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fit_listeners.py"))
SIMPLE = load_spec("context").edit(
    name="simple", sound={"snr_db": 0.0}, period={"prior": "log-uniform"}
)


def belief(cents, weights=None):
    log_f0 = np.log(200) + CENT * np.atleast_1d(cents)
    return Belief(log_f0, np.array(weights or [1.0]), 0 * log_f0)


@given(st.floats(-300, 300))
def test_two_sure_pitches_give_the_closed_form(step):
    rises = chances(TwoInterval(), [belief(0), belief(step)], Memory())[:, 1]
    assert rises == pytest.approx(stats.norm.cdf(step / (np.sqrt(2) * SDS_CENTS)), abs=0.004)


@pytest.mark.parametrize(
    ("question", "rule"),
    [
        (HigherOrLower(203), lambda heard: heard[0] > np.log(203)),
        (Choice((190, 200, 215)), lambda h: np.abs(h[0] - np.log([[190], [200], [215]])).argmin(0)),
        (TwoInterval(), lambda heard: heard[1] > heard[0]),
        (OddOneOut(), lambda h: np.abs(np.roll(h, 1, 0) - np.roll(h, 2, 0)).argmin(0)),
    ],
)
def test_each_task_agrees_with_a_listener_who_draws(question, rule):
    beliefs = [belief([0, 90], [0.7, 0.3]), belief([20]), belief([-30, 60], [0.5, 0.5])]
    beliefs = beliefs[: {TwoInterval: 2, OddOneOut: 3}.get(type(question), 1)]
    rng, place = np.random.default_rng(0), 40
    heard = np.array([rng.choice(one.log_f0, 40_000, p=one.chances) for one in beliefs])
    heard += rng.normal(0, CENT * SDS_CENTS[place], heard.shape)
    expected = np.bincount(rule(heard)) / 40_000
    assert chances(question, beliefs, Memory())[place] == pytest.approx(expected, abs=0.012)


def tones(folder, **pitches_hz):
    for name, hz in pitches_hz.items():
        write_sound(folder / f"{name}.wav", harmonic_complex(hz, [1, 2, 3], 0.05, 16000), 16000)


def run(folder, text, models, **options):
    (folder / "trials.csv").write_text(text)
    study = read_trials(folder / "trials.csv", repeats=1, **options)
    return run_experiment(study, folder / "out", models, jobs=1)


def test_sounds_are_shared_between_rows_and_the_odd_one_is_found(tmp_path):
    tones(tmp_path, a=200, b=212)
    rows = [
        "a.wav,a.wav,b.wav,odd-one-out,3",
        "b.wav,a.wav,a.wav,odd-one-out,First",
        "b.wav,a.wav,,two-interval,1",
    ]
    results = run(
        tmp_path,
        "\n".join(["file,second_file,third_file,task,response", *rows]),
        [SIMPLE, "wightman"],
    )
    assert len(results.trials) == 4
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert list(predictions["prediction"]) == ["third", "first", "first"] * 2


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ("a.wav,,first", {}, "line 2: no second_file"),
        ("a.wav,a.wav,third", {}, "must be one of first, second"),
        ("a.wav,a.wav,", {"fit": True}, "no responses to fit"),
        ("a.wav,a.wav,1", {"fit_setting": "ear.noise_sd=1"}, "2 to 30 numbers"),
        ("a.wav,a.wav,1\na.wav,a.wav,2", {"fit_setting": "sound.snr=1,2"}, "snr"),
        ("a.wav,a.wav,1\na.wav,a.wav,2", {"fit_setting": "ear.noise_sd=1,2"}, "has no ear"),
    ],
)
def test_what_cannot_be_run_or_fitted_is_refused(tmp_path, row, options, cause):
    tones(tmp_path, a=200)
    with pytest.raises(ValueError, match=cause):
        run(
            tmp_path,
            f"file,second_file,response\n{row}",
            SIMPLE,
            defaults={"task": "two-interval"},
            **options,
        )


def test_matches_at_two_pitches_are_never_put_between_them(tmp_path):
    tones(tmp_path, a=222)
    run(
        tmp_path,
        "file,task,response\n" + "a.wav,match,222\na.wav,match,285\na.wav,match,285\n",
        SIMPLE,
    )
    points = pd.read_csv(tmp_path / "out" / "psychometric.csv").set_index("model")
    assert points.loc["(listeners)", ["value", "low", "high"]].tolist() == [285, 222, 285]
    assert pd.read_csv(tmp_path / "out" / "matches.csv")["share"].sum() == pytest.approx(
        1, abs=0.02
    )


def test_a_context_turns_a_tritone_by_name_or_by_order(tmp_path):
    for step in (0, 2, 3, 4, 6, 9):
        sound = shepard_tone(440 * 2 ** (step / 12), 0.1, 16000, sd_octaves=100)
        write_sound(tmp_path / f"tone {step}.wav", sound, 16000)
    head, pair = "file,second_file,context,listener,min_hz,max_hz,task\n", "tone 0.wav,tone 6.wav"

    def rises(rows, **options):
        run(
            tmp_path,
            head + "".join(f"{row},125,4000,two-interval\n" for row in rows),
            "context",
            **options,
        )
        table = pd.read_csv(tmp_path / "out" / "predictions.csv")
        return np.where(
            table["prediction"] == "second", table["p_prediction"], 1 - table["p_prediction"]
        )

    named = "tone 2.wav; tone 3.wav; tone 4.wav"
    above, alone, below = rises(
        [f"{pair},{named},a", f"{pair},none,a", f"{pair},tone 9.wav tone 9.wav,a"]
    )
    assert above > alone + 0.1 and alone > below + 0.1
    earlier = "tone 2.wav,tone 3.wav,,a"
    in_order = rises([earlier, f"{pair},,b", f"{pair},,a"], in_order=True)
    assert in_order[1] == pytest.approx(alone) and in_order[2] > alone + 0.1


def test_a_context_that_names_no_sound_is_a_label(tmp_path):
    tones(tmp_path, a=200)
    assert len(run(tmp_path, "file,task,context\na.wav,match,quiet", "terhardt").trials) == 1


def test_the_worked_example_recovers_its_listeners_and_ranks_its_models(tmp_path):
    EXAMPLE["make_up_a_study"](tmp_path)
    (tmp_path / "simple.toml").write_text(SIMPLE.to_toml())
    arguments = [tmp_path / "trials.xlsx", "--out", out := tmp_path / "fit", "--jobs", 1, "--json"]
    arguments += ["--model", tmp_path / "simple.toml", "--model", "terhardt", "--repeats", 1]
    arguments += ["--fit-setting", "sound.snr_db=-10,0"]
    done = CliRunner().invoke(app, ["experiment", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    listeners = pd.read_csv(out / "listeners.csv").query("model == 'simple'").set_index("listener")
    thresholds = pd.read_csv(out / "thresholds.csv").query(
        "model == 'simple' and quantity == 'threshold'"
    )
    for (name, (noise, lapse)), own in zip(
        EXAMPLE["LISTENERS"].items(), thresholds.itertuples(), strict=True
    ):
        row = listeners.loc[name]
        assert row["decision_sd_cents_low"] < noise < row["decision_sd_cents_high"]
        assert row["lapse"] == pytest.approx(lapse, abs=0.08)
        assert own.value == pytest.approx(0.674 * np.sqrt(2) * row["decision_sd_cents"], rel=0.25)
    ranks = pd.read_csv(out / "comparison.csv")
    trace = xr.load_datatree(out / "fit-1.nc", engine="h5netcdf")
    assert trace.attrs["model"] == "simple" and "sound.snr_db" in trace["posterior"]
    assert trace["log_likelihood"].sizes["row"] == 900 and ranks["dse"][1] > 0
    assert [json.loads(line)["model"] for line in done.stdout.splitlines()] == list(ranks["model"])
    curves = pd.read_csv(out / "listener-curves.csv").query("model == 'simple'")
    assert curves["observed"].between(curves["low"], curves["high"]).mean() > 0.85
    page = (out / "report.html").read_text()
    assert page.index("<img") < page.index("predicts the responses best") < page.index("<table")


def test_few_trials_give_a_wide_interval_and_no_verdict():
    def crossed(*groups):
        return crossing(np.array([1.0, 2, 4, 8]), np.array([group.mean() for group in groups]))

    def judged(count):
        found = bootstrap(
            crossed, [np.full(count, outcome) for outcome in (True, True, False, False)]
        )
        return Finding.judged("", "", "", found, "", lambda value: 2.4 < value < 3.3)

    assert (judged(2).verdict, judged(200).verdict) == ("too few trials to say", "yes")
    assert judged(2).reproduced and judged(2).high / judged(2).low > 1.5
    assert Finding.judged("", "", "", share([False] * 20), "", lambda v: v > 0.5).verdict == "no"
    assert re.match(
        "too few", Finding.judged("", "", "", Estimate(1, np.nan, np.nan), "", bool).verdict
    )


def test_a_bootstrap_of_four_values_covers_as_it_says():
    groups = np.random.default_rng(0).normal(size=(200, 4))
    ends = np.array([bootstrap(np.mean, [group], 200)[1:] for group in groups])
    assert np.mean((ends[:, 0] < 0) & (ends[:, 1] > 0)) > 0.9


def test_stray_matches_are_fitted_as_lapses_and_not_as_noise(tmp_path):
    tones(tmp_path, a=220)
    rng = np.random.default_rng(0)
    matches_hz = 220 * rng.choice([1, 1, 1.3], 90) * rng.lognormal(0, 15 * CENT, 90)
    rows = "".join(f"a.wav,match,{'ab'[i % 2]},{hz:.2f}\n" for i, hz in enumerate(matches_hz))
    results = run(tmp_path, "file,task,listener,response\n" + rows, SIMPLE, fit=True)
    listeners = pd.read_csv(tmp_path / "out" / "listeners.csv")
    assert (listeners["decision_sd_cents_high"] < 25).all() and (listeners["lapse"] > 0.2).all()
    assert "not mixed" not in " ".join(results.summary)
