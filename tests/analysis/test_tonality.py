"""The models of Purwins et al. and of Bharucha, and their experiment."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from bayespitch.analysis import (
    KeyMap,
    SequenceMemory,
    constant_q_profiles,
    gate,
    learn_musact,
)
from bayespitch.analysis.experiments.tonality.claims import map_scores
from bayespitch.analysis.experiments.tonality.melodies import notes_right
from bayespitch.analysis.tonality.cadences import chords_on, hertz
from bayespitch.analysis.tonality.key_map import cadence_profiles
from bayespitch.analysis.tonality.learning import DENSITY, learn_chords, on_layer, winner
from bayespitch.cli.main import app
from bayespitch.models.beliefs import Belief
from bayespitch.models.musact import WIRED
from bayespitch.stimuli import pure_tone


def test_a_profile_folds_octaves_and_follows_the_tuning():
    for midi in 40.4, 64.4, 88.4:
        profile = constant_q_profiles(pure_tone(hertz(midi), 2.0, 22050), 22050, 40)[3]
        assert profile[4] > 0.9 * profile.sum()


def test_a_map_orders_keys_only_once_it_is_trained():
    references = cadence_profiles().mean(axis=1)
    scores = [map_scores(KeyMap.trained(references, seed).places(references)) for seed in range(5)]
    assert np.median([one["keys"] for one in scores]) == 24
    assert np.median([one["correlation"] for one in scores]) > 0.8
    untrained = KeyMap(np.random.default_rng(0).normal(size=(252, 12)))
    assert map_scores(untrained.places(references))["keys"] < 16


@pytest.mark.parametrize("seed", range(3))
def test_a_chord_that_was_learnt_at_one_pitch_is_known_at_all(seed):
    clusters = learn_chords([[np.array([66, 70, 73]), np.array([66, 69, 73])]], seed)
    for root in np.arange(0, 12, 0.6):
        for kind, third in enumerate([4, 3]):
            pattern = on_layer(root + np.array([48, 67, 60 + third]))[None]
            assert winner(clusters, pattern) == (kind, round(DENSITY * root))


@pytest.mark.parametrize("seed", range(3))
def test_the_learnt_links_are_the_wired_ones(seed):
    rng = np.random.default_rng(seed)
    passages = [
        np.add(chords_on(rng.integers(6, size=16), 0), rng.uniform(0, 12)) for _ in range(24)
    ]
    links = learn_musact(passages, rng).links
    assert np.corrcoef(links.ravel(), WIRED.links.ravel())[0, 1] > 0.98
    assert np.abs(np.linalg.eigvalsh(links)).max() < 1


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 11), min_size=1, max_size=6), st.integers(0, 11))
def test_the_gate_gives_degrees(degrees, tonic):
    keys = np.tile(np.roll(np.linspace(1, 0.5, 12), tonic), (len(degrees), 1))
    assert (gate(np.eye(12)[np.add(degrees, tonic) % 12], keys) == np.eye(12)[degrees]).all()


def test_surprise_is_greatest_at_a_wrong_note():
    notes = np.array([0, 4, 7, 4, 5, 2, 7, 0])
    memory = SequenceMemory.trained([np.eye(12)[notes]])
    assert memory.surprise(np.eye(12)[notes]).max() < 0.05
    notes[5] = 1
    surprise = memory.surprise(np.eye(12)[notes[:6]])
    assert surprise[5] > 1.5 > 30 * surprise[:5].max()


def test_a_key_mends_notes_in_it_and_spoils_those_out_of_it():
    def hear(midi):  # the wrong note, a semitone up, is a little the likelier only if it is C#
        return Belief(
            np.log(hertz(np.array([midi, midi + 1]))), np.array(chances[midi]), np.zeros(2)
        )

    chances = {60: [0.4, 0.6], 66: [0.6, 0.4]}
    right = notes_right([(0, np.array([60, 66]))], hear)
    assert right[["in_key", "none", "key"]].values.tolist() == [
        [True, False, True],
        [False, True, False],
    ]


def test_the_experiment_sets_the_chapters_claims_beside_a_leaky_memory(tmp_path):
    command = f"experiment tonality --quick --json --jobs 1 --model sacf --out {tmp_path}"
    run = CliRunner().invoke(app, command.split())  # that rival hears the tunes quickly
    findings = pd.DataFrame(map(json.loads, run.stdout.splitlines()))
    observed = findings.set_index(["finding", "model"])["observed"]
    primed = observed["A related chord is primed with no shared partials"]
    assert primed["leaky memory"] < 0.5 < min(primed["MUSACT, wired"], primed["MUSACT, learnt"])
    recognised = observed["A transposed tune is recognised"]
    assert recognised["Jordan network, with the gate"] > 0.7
    assert max(recognised["Jordan network, without the gate"], recognised["leaky memory"]) < 0.4
    assert observed["Probe-tone ratings, major key"].min() > 0.7
