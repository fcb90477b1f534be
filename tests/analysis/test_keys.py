"""`estimate_key` and its command."""

import itertools
import json
import pickle

import mir_eval
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from bayespitch.analysis import estimate_key
from bayespitch.analysis.tonality.cadences import CHORD_S, chords_on, melody, played
from bayespitch.analysis.tonality.harmony import WEIGHT, Harmony
from bayespitch.analysis.tonality.profiles import RATE_HZ
from bayespitch.analysis.tonality.tones import FRAME_S, Tones
from bayespitch.cli.main import app
from bayespitch.models.keys import KEYS, key_number
from bayespitch.stimuli import noise, speech_contour, voice


def phrase(key, cents=0.0, degrees=(0, 3, 4, 0, 5, 1, 4, 0)):
    return played((np.array(chords_on(degrees, key_number(key))) + cents / 100).tolist())


@pytest.mark.parametrize("method", ["hmm", "constant-q"])
@pytest.mark.parametrize(("key", "cents"), [("F# minor", 0), ("Eb major", 40), ("C minor", -40)])
def test_a_phrase_has_its_key_and_its_tuning(method, key, cents):
    found = estimate_key(soxr.resample(phrase(key, cents), RATE_HZ, 44100), 44100, method)
    assert found.key == key
    assert found.tuning_cents == pytest.approx(cents, abs=2)
    assert sorted(found.probabilities) == sorted(KEYS)
    assert sum(found.probabilities.values()) == pytest.approx(1)


def test_musact_names_a_major_key_and_no_chords():
    found = estimate_key(phrase("A major"), RATE_HZ, "musact")
    assert pickle.loads(pickle.dumps(found)).key == "A major"
    with pytest.raises(ValueError, match="finds no chords"):
        _ = found.chords


def test_a_key_is_found_in_noise_and_a_tune_and_one_chord():
    sound = phrase("B minor")
    noisy = sound + sound.std() * np.random.default_rng(0).normal(size=sound.size)
    assert estimate_key(noisy, RATE_HZ).key == "B minor"
    assert estimate_key(melody([67, 69, 71, 72, 74, 71, 69, 66, 67]), RATE_HZ).key == "G major"
    assert estimate_key(phrase("E major", degrees=[0, 0]), RATE_HZ).key == "E major"


def test_a_modulation_is_followed_and_the_home_key_kept():
    parts = [phrase("D major"), *[phrase("Bb major")] * 2, phrase("D major"), np.zeros(RATE_HZ)]
    found = estimate_key(np.concatenate(parts), RATE_HZ)
    assert found.key == "D major"
    assert [span.label for span in found.keys] == ["D major", "Bb major", "D major"]
    assert [span.start_s for span in found.keys] == pytest.approx(
        [0, 8 * CHORD_S, 24 * CHORD_S], abs=0.6
    )
    assert [span.label for span in found.chords[:4]] == ["D:maj", "G:maj", "A:maj", "D:maj"]
    assert found.chords[-1].label == "N"


@pytest.mark.parametrize("method", ["hmm", "constant-q", "musact"])
def test_what_is_not_music_has_no_key(method):
    talk = voice(speech_contour(150, 3.0, RATE_HZ, seed=1), RATE_HZ)
    for sound in np.zeros(RATE_HZ), noise(3, RATE_HZ, slope=1), melody([57] * 6), talk, np.ones(40):
        found = estimate_key(sound, RATE_HZ, method)
        assert (found.key, found.probabilities, found.tuning_hz) == (None, {}, None)
        assert [span.label for span in found.keys + found.chords] == ["X", "N"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0, 3), st.floats(0.05, 1)), min_size=1, max_size=12))
def test_frames_hold_each_notes_whole_duration(timings):
    notes = np.array([(start, start + length, 50 + i) for i, (start, length) in enumerate(timings)])
    totals_s = FRAME_S * Tones.of(notes, 4.5).classes.sum(axis=0)
    assert totals_s[notes[:, 2].astype(int) % 12] == pytest.approx(np.diff(notes)[:, 0], abs=1e-3)


def test_the_course_is_that_of_the_dense_chain():
    model, heard = Harmony.fitted(), Tones(*np.random.default_rng(0).random((2, 3, 12)) ** 4)
    states = list(itertools.product(range(2), range(12), range(8)))
    first = np.array([model.entries[mode, chord] for mode, _, chord in states])
    moves = np.array(
        [
            model.moves[m, c, d] * (1 - model.modulations[m].sum())
            if (m, k) == (n, j)
            else model.modulations[m, n, j - k] * model.entries[n, d]
            for (m, k, c), (n, j, d) in itertools.product(states, states)
        ]
    ).reshape(192, 192)
    logs = [
        sum(own @ np.log(np.roll(table[m, c], k)) for own, table in zip(heard, model, strict=False))
        for m, k, c in states
    ]
    a, b, c = np.exp(WEIGHT * np.transpose(logs))
    middle = (first * a) @ moves * b * (moves @ c)
    assert model.course(heard).posterior[1].ravel() == pytest.approx(middle / middle.sum())


def test_the_command_writes_files_that_mir_eval_reads(tmp_path):
    folder, out = tmp_path / "music", tmp_path / "out"
    folder.mkdir()
    soundfile.write(
        folder / "a.flac", 0.05 * np.c_[phrase("F# minor"), phrase("F# minor")], RATE_HZ
    )
    soundfile.write(folder / "b.wav", np.zeros(RATE_HZ), RATE_HZ)
    (folder / "c.wav").write_text("no sound")
    options = [f"--{name}={out}" for name in ("out", "keys", "chords", "plot", "plot-path")]
    command = ["key", str(folder), "--json", *options]
    run = CliRunner().invoke(app, command)
    first, second, third = map(json.loads, run.stdout.splitlines())
    assert (first["key"], second["key"], run.exit_code) == ("F# minor", None, 1)
    assert "not readable" in third["error"]
    assert mir_eval.io.load_key(out / "a.key") == "F# minor"
    assert mir_eval.io.load_labeled_intervals(out / "a.keys.lab")[1] == ["F# minor"]
    labels = mir_eval.io.load_labeled_intervals(out / "a.chords.lab")[1]
    assert mir_eval.chord.triads(labels[:3], ["Gb:min", "B:min", "C#:maj"]).all()
    assert len(list(out.glob("*.png"))) == 4
    (out / "a.key").write_text("G major\n")
    assert "--force" in CliRunner().invoke(app, command).stderr
    assert (out / "a.key").read_text() == "G major\n"
