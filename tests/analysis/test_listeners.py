"""Answers that are draws from the posterior, and the changes to the ear."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayespitch.analysis import Choice, HigherOrLower, Match, Trial, built_in, run_experiment
from bayespitch.analysis.experiments.five import scoring
from bayespitch.analysis.experiments.observers import Listener
from bayespitch.analysis.experiments.percepts import QUANTILE_SHARES
from bayespitch.analysis.experiments.periphery import CHANGES
from bayespitch.inference import estimate_pitch, log_evidence
from bayespitch.inference.posterior import Cells
from bayespitch.models import hear, load_spec
from bayespitch.stimuli import add_masker, harmonic_complex, pure_tone

FAINT = add_masker(pure_tone(300, 0.02, 8000), 8000, -12, seed=0)
F0_HZ = np.geomspace(200, 450, 1500)


@pytest.fixture(scope="module")
def drawing(small):
    """A listener who draws, and the posterior's mass at each of `F0_HZ`."""
    spec = small.edit(
        ear={"kind": "none"},
        sound={"snr_db": -14},
        period={"prior": "log-uniform"},
        task={"read_out": "draw"},
    )
    masses = special.softmax(log_evidence(hear(FAINT, 8000, spec), spec, F0_HZ).values)
    return Listener("drawing", spec), masses


def answers(listener, task, count):
    """One hearing serves, since only the draw is random."""
    percept = listener.listen(FAINT, 8000, Trial({}, 0, None, 8000, task), 0)
    return [task.answer(percept) for _ in range(count)]


def test_matches_follow_the_posterior(drawing):
    listener, masses = drawing
    found = answers(listener, Match(200, 450), 400)

    def below(hz):
        return np.interp(hz, F0_HZ, np.cumsum(masses))

    assert stats.kstest([answer.f0_hz for answer in found], below).pvalue > 0.01
    assert below(found[0].quantiles_hz) == pytest.approx(QUANTILE_SHARES, abs=0.02)
    assert listener.is_noisy


def test_choices_follow_the_posterior(drawing):
    listener, masses = drawing
    median, rare = np.interp([0.5, 0.85], np.cumsum(masses), F0_HZ)
    for cents in (0, 30):
        held = [masses[np.abs(1200 * np.log2(F0_HZ / hz)) < max(cents, 2)] for hz in (median, rare)]
        chance = held[0].mean() / (held[0].mean() + held[1].mean())
        chosen = [a.f0_hz == median for a in answers(listener, Choice((median, rare), cents), 300)]
        assert stats.binomtest(sum(chosen), 300, chance).pvalue > 0.01
    near = masses * (np.abs(np.log2(F0_HZ / rare)) < 0.2)
    higher = [a.response == "higher" for a in answers(listener, HigherOrLower(rare, 0.2), 300)]
    assert stats.binomtest(sum(higher), 300, near[rare < F0_HZ].sum() / near.sum()).pvalue > 0.01


@pytest.mark.parametrize("cents", [0, 50])
@pytest.mark.parametrize(("prior", "chance"), [("log-uniform", 0.5), ("uniform", 0.2)])
def test_a_listener_who_knows_nothing_draws_from_the_prior(drawing, cents, prior, chance):
    # Uniform in the period, 250 Hz has four times the mass of 1000 Hz in an equal span of cents.
    spec = drawing[0].spec.edit(sound={"snr_db": -60}, period={"prior": prior, "max_hz": 2000})
    found = answers(Listener("deaf", spec), Choice((250, 1000), cents), 300)
    assert stats.binomtest(sum(a.f0_hz == 1000 for a in found), 300, chance).pvalue > 0.001


@given(st.lists(st.tuples(st.floats(4, 6), st.floats(1e-5, 1), st.floats(-9, 9)), min_size=1))
def test_quantiles_of_cells_that_overlap_or_leave_gaps(rows):
    low, width, log_mass = np.array(rows).T
    cells = Cells(low, low + width, log_mass)
    below = [cells.within(0, np.log(hz)).total for hz in cells.quantiles_hz([0.1, 0.5, 0.8])]
    assert np.exp(np.array(below) - cells.total) == pytest.approx([0.1, 0.5, 0.8], abs=1e-5)


def test_quantiles_give_the_curves_of_many_single_draws():
    rows = pd.DataFrame([trial.condition for trial in built_in("five")[0].trials])
    spread = np.exp(0.01 * special.ndtri(QUANTILE_SHARES))
    rows["quantiles_hz"] = [hz * spread for hz in rows["true_hz"]]
    curves = {part: values[0] for part, values in scoring.model_curves(rows, 0).items()}
    assert curves["lowest harmonic"] == pytest.approx(0.5446 * np.sqrt(2), rel=0.08)
    assert curves["mistuned"] == pytest.approx(-0.18, abs=0.002)
    edges = 100 * np.log(scoring.points.RATIO_EDGES) + scoring.CLASS_PERCENT / 2
    assert curves["alternating phase"][0] == pytest.approx(np.diff(special.ndtr(edges)), abs=0.02)


@pytest.mark.parametrize("name", [name for names in CHANGES.values() for name in names])
def test_a_periphery_preset_changes_the_ear_alone_and_the_sweep_makes_that_change(name):
    spec, coupled = load_spec(name), load_spec("coupled")
    assert spec.ear != coupled.ear
    assert spec.edit(name="coupled", ear=coupled.ear) == coupled
    trials = [t for t in built_in("periphery")[0].trials if t.condition["change"] == name]
    assert Listener("coupled", coupled).spec_for(trials[0]).ear == spec.ear


def test_fewer_fibres_give_larger_limens(small, tmp_path):
    (sweep,) = built_in("periphery", quick=True)
    compared = ("fibres-20", "unchanged")
    trials = [
        t for t in sweep.trials if t.condition["change"] in compared and t.condition["rank"] == 1
    ]
    noisy = small.edit(ear={"channels": 80, "noise_sd": 5.0})
    found = run_experiment(replace(sweep, trials=trials), tmp_path / "a", [noisy], jobs=1).findings
    few, usual = found.set_index("finding").loc[list(compared), "observed"]
    assert usual < few < 5
    with pytest.raises(ValueError, match="a rival has no spec"):
        run_experiment(sweep, tmp_path / "b", ["sacf"], jobs=1)


def test_a_window_that_ends_before_the_nerve_responds_is_refused():
    with pytest.raises(ValueError, match=r"the nerve takes 50\.2 ms"):
        estimate_pitch(pure_tone(200, 0.05), 32000, "phase-locking-50")


def test_a_mistuned_harmonic_pulls_the_fitted_pitch_until_it_is_heard_apart():
    def shift_percent(mistuning):
        tone = harmonic_complex(
            200, range(1, 13), 0.05, mistuned_rank=3, mistuning_percent=mistuning
        )
        return estimate_pitch(tone, 32000, "fitted").f0_hz / 2 - 100

    below, none, above, far = map(shift_percent, (-2, 0, 2, 10))
    assert below + 0.1 < none < above - 0.1
    assert far == pytest.approx(none, abs=0.05)


@pytest.mark.parametrize("read_out", ["peak", "draw"])
def test_decision_noise_adds_to_the_spread_of_matches(drawing, read_out):
    clear, task = pure_tone(300, 0.05, 8000), Match(250, 350)
    found = []
    for cents in (0.0, 30.0):
        listener = Listener(
            "a", drawing[0].spec.edit(task={"read_out": read_out, "decision_sd_cents": cents})
        )
        percept = listener.listen(clear, 8000, Trial({}, 0, None, 8000, task), 0)
        found.append([task.answer(percept) for _ in range(150)])
    sharp, noisy = (np.std(1200 * np.log2([a.f0_hz for a in own])) for own in found)
    assert noisy == pytest.approx(np.hypot(sharp, 30), rel=0.15)
    assert np.std(1200 * np.log2(found[1][0].quantiles_hz)) == pytest.approx(
        np.hypot(sharp, 30), rel=0.06
    )


def test_errors_are_in_the_listeners_units():
    human = np.array([[1.0, 2.0, 4.0]])
    assert scoring.error("transposed", np.array([human * [3, 1 / 3, 3]]), human) == pytest.approx(3)
    assert scoring.error("shifted", np.array([human - 0.5]), human) == pytest.approx(0.5)
    matches = np.array([[[0.5, 0.5, 0]]])
    assert scoring.error("alternating phase", matches, np.array([[0, 0.2, 0.8]])) == pytest.approx(
        80
    )


def test_a_spec_that_is_judged_by_listeners_keeps_its_prior_and_is_held_to_their_findings(small):
    listener = Listener("a", small.edit(sound={"snr_db": -17}, task={"judged_by": "listeners"}))
    trial = built_in("click-trains", quick=True)[0].trials[0]
    told, untold = (own.spec_for(trial) for own in (Listener("b", small), listener))
    assert told.source.decay_ms and untold.source == small.source
    assert (untold.sound.snr_db, untold.sound.sample_rate_hz) == ((-17,), 44000)
    (mistuned,) = built_in("mistuned-harmonics", quick=True)
    for pull, verdict in [(0.0, False), (0.7, True), (1.5, False)]:
        rows = pd.DataFrame([trial.condition for trial in mistuned.trials])
        rows["f0_hz"] = 200 + 2 * pull * np.sign(rows["mistuning_percent"])
        assert mistuned.findings(rows, listener)[0].reproduced == verdict
