"""The tracker on sounds that it could be confidently wrong about, and the files that it writes."""

import json
from pathlib import Path

import mido
import mir_eval
import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal
from typer.testing import CliRunner

from bayespitch.cli.main import app
from bayespitch.inference import track_pitch
from bayespitch.inference.tracking.background import background_of
from bayespitch.inference.tracking.track import spectral_evidence
from bayespitch.models import load_spec
from bayespitch.stimuli import harmonic_complex, noise, speech_contour, voice

RATE = 16000
WINDOWS = spectral_evidence(load_spec("tracking")).windows
TUNE = [57, 60, 62, 64, 65, 67, 69, 67]


def seconds(duration_s):
    return np.arange(round(duration_s * RATE)) / RATE


def tone(f0_hz, duration_s=0.5, levels=(1, 0.5, 0.3, 0.2)):
    phase = 2 * np.pi * np.cumsum(f0_hz + 0 * seconds(duration_s)) / RATE
    return sum(level * np.sin(rank * phase + rank**2) for rank, level in enumerate(levels, 1))


def hz(number):
    return 440 * 2 ** ((np.asarray(number) - 69) / 12)


def right(sound, f0_hz, within=50, **options):
    """For each frame, given a pitch or a contour at the sound's rate."""
    track = track_pitch(sound, RATE, **options)
    truth = np.broadcast_to(f0_hz, len(sound))[::160]
    return np.abs(1200 * np.log2(np.maximum(track.f0_hz, 1e-9) / np.maximum(truth, 1))) < within


def test_the_periodograms_of_a_steady_sound_are_scipys():
    sound = (tone(310, 1.0, [1]) + 0.01 * noise(1.0, RATE, seed=0)).astype(np.float32)
    heard = WINDOWS.of(sound)
    for window, duration_s in enumerate(WINDOWS.durations_s):
        size = round(duration_s * RATE)
        frame = sound[8000 - size // 2 : 8000 + size // 2]
        expected = signal.periodogram(frame, 1, np.hanning(size + 2)[1:-1], size * 4 // 3)[1] / 2
        assert_allclose(heard.powers[window, 50], expected[:240], atol=0.02 * expected.max())


def test_the_background_follows_a_noise_that_changes_under_a_voice():
    sound = voice(speech_contour(150, 16, RATE), RATE)
    sound += noise(16, RATE, seed=0) * np.where(seconds(16) < 8, 0.05, 0.5)
    powers = background_of(WINDOWS.of(sound.astype(np.float32))).powers
    errors_db = 10 * np.log10(powers[[300, 1300], 4:].T / [0.05**2, 0.5**2])
    assert errors_db.min() > -6 and errors_db.max() < 2  # it is a low quantile, and not the mean


@given(st.floats(np.log(33), np.log(4900)))
def test_a_sine_is_found_anywhere_in_the_range(log_f0):
    assert right(tone(np.exp(log_f0), levels=[1]), np.exp(log_f0), 15)[10:-10].all()


@pytest.mark.parametrize(
    ("f0_hz", "levels"),
    [
        (41.2, [0.3, 1, 0.4, 0.3, 0.2, 0.1]),
        (147, [0.2, 1, 0.1, 0.9, 0.08, 0.5, 0, 0.4]),
        (2093, [1, 0.2, 0.1]),
        (200, [0, 1, 1, 1]),
        (330, [0, 0, 1, 1, 1, 1]),
        (125, [0, 0, 0, 1, 1, 1, 1, 1, 1]),
    ],
    ids=["bass", "organ", "piccolo", "ranks 2-4", "ranks 3-6", "ranks 4-9"],
)
def test_the_octave_is_the_fundamentals(f0_hz, levels):
    assert right(tone(f0_hz, levels=levels), f0_hz).mean() > 0.9


def test_a_loud_event_spoils_only_its_own_frames():
    for f0_hz in (196 + 0 * seconds(4), np.repeat(hz(TUNE), RATE // 2)):
        sound = tone(f0_hz, 4)
        sound[2 * RATE :][:4000] += 100 * noise(0.25, RATE, seed=0) * np.exp(-12 * seconds(0.25))
        assert np.delete(right(sound, f0_hz), np.s_[195:230]).mean() > 0.95


@pytest.mark.parametrize(
    "level_db",
    [-9 * seconds(4), np.where(seconds(4) < 0.5, 0, -40), 7 * np.sin(8 * seconds(4))],
    ids=["rings", "drops", "swells"],
)
def test_a_note_keeps_its_pitch_as_its_level_changes(level_db):
    sound = (tone(262, 4) + 0.1 * noise(4, RATE, seed=0)) * 10 ** (level_db / 20)
    assert right(sound, 262).mean() > 0.95


def test_a_note_loses_its_pitch_once_it_has_sunk_into_noise():
    found = right(tone(220, 3) * 10 ** (-2 * seconds(3)) + 0.03 * noise(3, RATE, seed=0), 220)
    assert found[3:60].all() and not found[170:].any()


def test_creak_and_a_chirp_are_followed():
    rng = np.random.default_rng(0)
    times_s = np.cumsum(1 + 0.04 * rng.standard_normal(70)) / 66
    creak = np.bincount((RATE * times_s).astype(int))[:RATE].astype(float)
    for formant_hz in (650, 1300):
        poles = np.exp(np.pi / RATE * (-110 + np.array([2j, -2j]) * formant_hz))
        creak = signal.lfilter([1], np.poly(poles).real, creak)
    assert right(creak, 66, 150).mean() > 0.9
    f0_hz = 4200 * 2 ** (-5 * seconds(0.12))
    assert right(np.pad(tone(f0_hz, 0.12, [1]), 1600), np.pad(f0_hz, 1600))[11:22].all()


@pytest.mark.parametrize("hum_db", [-3, -15, -30])
def test_hum_under_speech_is_unvoiced_in_its_pauses(hum_db):
    f0_hz = np.pad(speech_contour(130, 3, RATE), RATE // 2)
    hum = harmonic_complex(50.02, range(1, 12), 4, RATE, phase="random", seed=0)
    sound = voice(f0_hz, RATE) + 10 ** (hum_db / 20) * hum + 1e-3 * noise(4, RATE, seed=0)
    near = np.convolve(f0_hz[::160], np.ones(7), "same") > 0
    assert np.mean(track_pitch(sound, RATE).f0_hz[~near] > 0) < 0.02
    assert right(sound, f0_hz)[f0_hz[::160] > 0].mean() > 0.85


def test_an_octave_that_is_nearly_a_tie_is_not_made_sure_by_a_long_note():
    chances = [
        track_pitch(tone(150, 2, [odd, 1, odd, 0.7, odd, 0.5]), RATE).frames["p_within_50_cents"][
            100
        ]
        for odd in np.geomspace(0.003, 0.5, 25)
    ]
    assert min(chances) < 0.8 and min(chances[0], chances[-1]) > 0.95


@pytest.mark.parametrize(("f0_hz", "side"), [(41.2, "below"), (1320.0, "above")])
def test_a_pitch_outside_the_range_is_reported_as_that(f0_hz, side):
    track = track_pitch(np.append(tone(220), tone(f0_hz)), RATE, fmin_hz=50, fmax_hz=1000)
    (note,) = track.notes
    assert side in note and float(note.split("about ")[1].split()[0]) == pytest.approx(f0_hz, 0.01)
    assert track.f0_hz[5:45].all() and not track.f0_hz[58:].any() and track.p_voiced[70] < 0.1


def test_channels_that_take_turns_are_followed_and_those_that_differ_are_named():
    left, right_ = np.pad(tone(220), (0, 8000)), np.pad(0.5 * tone(330), (8000, 0))
    track = track_pitch(np.column_stack([left, right_]), RATE)
    assert_allclose(track.f0_hz[[25, 75]], [220, 330], 0.01)
    assert "take turns" in track.notes[0]
    assert not track_pitch(np.column_stack([left, right_]), RATE, channel=0).f0_hz[60:].any()
    assert "differ" in track_pitch(np.column_stack([tone(220), tone(330) / 2]), RATE).notes[0]
    assert not track_pitch(np.column_stack([left, -0.5 * left]), RATE).notes


def test_a_second_channel_of_noise_does_not_take_the_pauses():
    sound = np.column_stack([np.pad(tone(220), 8000), 0.1 * noise(1.5, RATE, seed=0)])
    assert "differ" in track_pitch(sound, RATE).notes[0]


@pytest.fixture
def written(tmp_path, monkeypatch):
    """A legato tune with vibrato, whose last note is played twice, and a function that tracks it."""
    monkeypatch.chdir(tmp_path)
    f0_hz = np.repeat(hz([*TUNE, 67]), RATE // 2) * 2 ** (np.sin(35 * seconds(4.5)) / 40)
    dip = 1 - 0.9 * np.exp(-(((seconds(4.5) - 4) / 0.02) ** 2))
    soundfile.write("tune.wav", np.pad(0.3 * dip * tone(f0_hz, 4.5), RATE // 2), RATE)
    words = ["track", "tune.wav", "--out-dir", ".", "--notes", "--midi", "--pitch-tier"]
    return lambda *more: CliRunner().invoke(app, [*words, *more], catch_exceptions=False)


def test_praat_mir_eval_and_mido_read_the_files_back(written):
    assert json.loads(written("--json", "--plot").stdout)["notes"] == []
    notes, onsets_s = pd.read_csv("tune.notes.csv"), 0.5 + 0.5 * np.arange(9)
    assert " ".join(notes["name"]) == "A3 C4 D4 E4 F4 G4 A4 G4 G4"
    truth = np.column_stack([onsets_s, onsets_s + 0.5]), hz([*TUNE, 67])
    found = notes[["onset_s", "offset_s"]].values, notes["f0_hz"].values
    assert mir_eval.transcription.precision_recall_f1_overlap(*truth, *found)[2] == 1
    messages = [one for one in mido.MidiFile("tune.mid") if not one.is_meta]
    assert [one.note for one in messages[::2]] == [*TUNE, 67]
    assert_allclose(np.cumsum([one.time for one in messages]), found[0].ravel(), atol=1e-3)
    tier, table = parselmouth.read("tune.PitchTier"), pd.read_csv("tune.csv")
    assert parselmouth.praat.call(tier, "Get number of points") == (table["f0_hz"] > 0).sum()
    assert parselmouth.praat.call(tier, "Get value at time", 1.25) == table["f0_hz"][125]


def test_a_rerun_keeps_a_midi_file_that_was_edited(written):
    written()
    assert "already" in written().stdout and written("--fmin", "80").exit_code == 0
    Path("tune.mid").write_bytes(edited := Path("tune.mid").read_bytes() + b"mine")
    before, result = Path("tune.csv").read_bytes(), written("--fmin", "300")
    assert result.exit_code == 1 and "tune.mid exists" in result.stderr
    assert Path("tune.mid").read_bytes() == edited and Path("tune.csv").read_bytes() == before


@pytest.mark.parametrize("f0_hz", [55.0, 92.0, 141.0])
def test_a_low_sine_is_in_tune_in_noise_as_strong_as_itself(f0_hz):
    sound = 2**0.5 * tone(f0_hz, 1.0, [1]) + noise(1.0, RATE, seed=3)
    assert right(sound, f0_hz)[5:-5].mean() > 0.97


def test_the_terminal_says_that_a_pitch_is_out_of_range(written):
    assert "note: for " in written("--fmax", "300").stdout


def test_silence_has_no_notes_and_its_files_open(tmp_path):
    track = track_pitch(np.zeros(800), 8000)
    track.to_midi(tmp_path / "a.mid")
    track.to_pitch_tier(tmp_path / "a.PitchTier")
    assert track.melody.sizes["note"] == 0 and mido.MidiFile(tmp_path / "a.mid").length == 0
    tier = parselmouth.read(str(tmp_path / "a.PitchTier"))
    assert parselmouth.praat.call(tier, "Get number of points") == 0


def test_the_plot_zooms_to_the_melody_and_names_its_notes():
    above, _ = track_pitch(np.append(tone(220), tone(330)), RATE).plot()
    assert [text.get_text() for text in above.texts] == ["A3", "E4"]
    assert 150 < above.get_ylim()[0] < 220 and 330 < above.get_ylim()[1] < 450


@pytest.mark.parametrize("levels", [[1], [1, 0.5, 0.3, 0.2]], ids=["sines", "complexes"])
@pytest.mark.parametrize(("f0_hz", "gain"), [(440, 1), (880, 0.1), (110, 0.1), (660, 0.01)])
def test_a_melody_may_leap_far_from_its_register_and_softly(levels, f0_hz, gain):
    contour = np.repeat([220, 247, f0_hz, 220], RATE // 2)
    sound = tone(contour, 2, levels) * np.where(contour == f0_hz, gain, 1)
    assert right(sound, contour)[110:140].all()


def test_a_range_below_the_default_lengthens_the_windows():
    assert right(tone(22, 1.5, 1 / np.arange(1, 30)), 22, fmin_hz=18)[20:-20].all()
