"""Difference limens, and the five experiments' sounds and scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal, stats
from typer.testing import CliRunner

from bayespitch.analysis import built_in, difference_limen
from bayespitch.analysis.experiments.discrimination import Pairs, resampling
from bayespitch.analysis.experiments.five import listeners, scoring, sounds
from bayespitch.analysis.experiments.five.experiment import MEASURED_ONLY, all_scores
from bayespitch.analysis.experiments.limens import cramer_rao_percent
from bayespitch.cli.main import app
from bayespitch.stimuli import add_masker, pure_tone

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_data = pytest.mark.needs(DATA / "human")
ONCE = np.ones((1, 121))


def counted_limen(true_hz, heard_hz):
    """The published procedure, pair by pair, with its classes and bins."""
    classes = np.floor(192 * np.log2(heard_hz / 80))
    x = 100 * (true_hz - true_hz[:, None]) / true_hz[:, None]
    higher = 0.5 + 0.5 * np.sign(classes - classes[:, None])
    bins = np.floor((x.ravel() - x.min()) / 0.05)
    means = pd.Series(higher.ravel()).groupby(bins).mean()
    edges = x.min() + 0.05 * means.index.to_numpy()
    return (
        0.5446 * optimize.curve_fit(lambda x, sd: stats.norm.cdf(x / sd), edges, means, [1])[0][0]
    )


@pytest.mark.parametrize("sd_percent", [0.2, 1.0, 5.0])
def test_limens_from_many_stimuli_are_those_of_counting_pairs(sd_percent):
    true_hz, rng, ratios = 200 * np.linspace(0.94, 1.06, 121), np.random.default_rng(0), []
    for _ in range(10):  # the published procedure pools ten references
        heard_hz = true_hz * np.exp(rng.normal(0, sd_percent / 100, 121))
        ours = Pairs(true_hz, heard_hz, np.zeros(121)).fitted_limens(ONCE, scoring.CLASS_PERCENT)
        ratios.append(ours.item() / counted_limen(true_hz, heard_hz))
    assert np.mean(ratios) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("sd_percent", [0.003, 0.3, 3.0])
def test_limens_from_few_stimuli_are_right_and_their_intervals_cover(sd_percent):
    rng, true_hz, together = np.random.default_rng(0), np.linspace(188, 212, 24), np.zeros(24)
    truth, found, covered = 0.5446 * np.sqrt(2) * sd_percent, [], 0
    for _ in range(40):
        heard_hz = true_hz * np.exp(rng.normal(0, sd_percent / 100, 24))
        limens = Pairs(true_hz, heard_hz, together).limens(resampling(together, 100, rng))
        found.append(limens[0])
        covered += np.quantile(limens[1:], 0.025) < truth < np.quantile(limens[1:], 0.975)
    assert np.median(found) == pytest.approx(truth, rel=0.15)
    assert covered >= 34


def test_a_pitch_that_ignores_the_sound_has_no_limen():
    pairs = Pairs(np.linspace(188, 212, 8), np.full(8, 150.0), np.zeros(8))
    assert pairs.limens(ONCE[:, :8]) == np.inf
    assert pairs.fitted_limens(ONCE[:, :8], scoring.CLASS_PERCENT) == 100


def test_an_ideal_observer_reaches_the_cramer_rao_bound(small):
    def tone(hz, rng):
        return add_masker(pure_tone(hz, 0.03, 8000, offset_s=rng.random()), 8000, 0, seed=rng)

    # Above a quarter of the sample rate a period has one harmonic, so the model is the bound's.
    limen = difference_limen(tone, 2900, 8000, small.edit(ear={"kind": "none"}), trials=100, jobs=1)
    assert limen.low < cramer_rao_percent(2900, 240, 8000, 0) < limen.high < 1.7 * limen.low


def levels_db(sound, frequency_hz):
    """Of partials that lie on the DFT's bins."""
    spectrum = np.abs(np.fft.rfft(sound)) * np.sqrt(2) / sound.size
    return 20 * np.log10(spectrum[np.rint(np.divide(frequency_hz, 20)).astype(int)] / 20e-6)


def test_the_sounds_have_their_published_levels(monkeypatch):
    rng = np.random.default_rng(0)
    hz, density = signal.welch(
        np.array([sounds.masker(rng) for _ in range(200)]), 32000, nperseg=320
    )
    spectrum_db = np.interp([400, 1200, 9600], hz, 10 * np.log10(density.mean(axis=0) / 20e-6**2))
    assert spectrum_db == pytest.approx([15, 13, 7], abs=0.5)
    monkeypatch.setattr(sounds, "masker", lambda *_: 0)
    passed = levels_db(sounds.lowest_harmonic(10, "random", 200, 200, rng), 200 * np.arange(10, 30))
    assert (passed[0], passed.max()) == pytest.approx((33.3, 48.3), abs=0.1)
    assert levels_db(sounds.alternating_phase("LOW", 120, rng), 360) == pytest.approx(50, abs=0.1)
    assert levels_db(sounds.mistuned(4, 5, 200, rng), [600, 840]) == pytest.approx([60, 60])
    shifted = levels_db(sounds.shifted(11, 20, 100, rng), [820, 920, 1120, 1320, 1420])
    assert shifted - shifted[2] == pytest.approx([-4.59, 0, 0, 0, -11.43], abs=0.01)
    assert sounds.transposed(4000, 100, rng).std() == pytest.approx(20e-6 * 10**3.5, rel=1e-3)


@needs_data
def test_the_scoring_gives_the_networks_stored_correlations():
    limens = pd.read_csv(DATA / "networks" / "experiment_a_thresholds_2020.csv")
    stored = pd.read_csv(DATA / "networks" / "similarity_2020.csv")
    stored = stored.query("network_set == 'ten_architectures' and experiment == 'A'")
    table = limens.set_index(["network_index", "phase", "lowest_harmonic_number"])["f0dl_percent"]
    curves = table.loc[pd.MultiIndex.from_product([range(10), listeners.PHASES, listeners.RANKS])]
    human = listeners.Listeners.read(DATA / "human").curves["lowest harmonic"]
    found = scoring.score("lowest harmonic", curves.to_numpy().reshape(10, 2, 30), human)
    assert found == pytest.approx(stored["pearson_r"].to_numpy(), abs=1e-6)


@needs_data
def test_the_mistuned_score_is_given_with_and_without_the_filled_in_zeros():
    heard = listeners.Listeners.read(DATA / "human")
    assert (heard.measured.size, np.count_nonzero(~heard.measured)) == (147, 42)
    curves = {part: values[None].copy() for part, values in heard.curves.items()}
    assert all_scores(curves, heard)["mean"] == pytest.approx(1)
    curves["mistuned"].reshape(-1)[~heard.measured] = 1
    scores = all_scores(curves, heard)
    assert scores[MEASURED_ONLY] == pytest.approx(1)
    assert scores["mistuned"] < 0.5


def test_curves_follow_from_known_answers():
    (experiment,) = built_in("five")
    rows = pd.DataFrame([trial.condition for trial in experiment.trials])
    doubled = (rows["part"] == "alternating phase") & (rows["region"] == "HIGH")
    shift = rows["percent"].fillna(0) / rows["rank"].fillna(1)
    rows["f0_hz"] = rows["true_hz"] * (1 + doubled) * (1 + shift / 100)
    curves = {part: values[0] for part, values in scoring.model_curves(rows).items()}
    assert curves["shifted"][0] == pytest.approx(listeners.SHIFTS / 5 - 0.18, abs=0.001)
    assert curves["mistuned"][1] == pytest.approx(
        np.divide(listeners.MISTUNINGS, 2) - 0.18, abs=0.001
    )
    assert list(curves["alternating phase"].argmax(axis=1)) == [5, 5, 5, 5, 40, 40]
    assert np.ptp(curves["transposed"]) < 0.01


@needs_data
def test_five_gives_five_findings_with_listeners_and_curves_alone_without(tmp_path):
    command = [
        "experiment",
        "five",
        "--quick",
        "--model",
        "sacf",
        "--json",
        "--jobs",
        "1",
        "--out",
        tmp_path,
    ]
    alone = CliRunner().invoke(app, list(map(str, command)))
    assert (alone.exit_code, alone.stdout) == (0, "")
    assert (tmp_path / "five.png").exists()
    scored = CliRunner().invoke(app, list(map(str, [*command, "--human", DATA / "human"])))
    found = {
        line["finding"]: line["observed"] for line in map(json.loads, scored.stdout.splitlines())
    }
    assert len(found) == 5
    assert found["shifted"] > 0.8  # autocorrelation is the classical account of this shift
