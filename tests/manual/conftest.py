"""The manual's code runs in a folder with synthetic stand-ins for the recordings that it names."""

import shutil
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest

from bayespitch import stimuli
from bayespitch.analysis.tonality.cadences import chords_on, played

RATE = 32000


def note(f0_hz, duration_s=0.5):
    ranks = np.arange(1, 9)
    tone = stimuli.harmonic_complex(f0_hz, ranks, duration_s, amplitudes=1 / ranks)
    return stimuli.add_masker(tone, RATE, 30)


def write_samples(folder):
    contour = stimuli.speech_contour(140, 2.0, RATE)
    speech, chord = stimuli.voice(contour, RATE), note(261.6) + note(329.6) + note(392.0)
    melody = np.concatenate([note(f0_hz) for f0_hz in (220, 247, 277, 294)])
    sounds = {
        "violin.flac": note(440),
        "song.flac": melody,
        "speech.flac": speech,
        "lecture.wav": speech,
        "chord.flac": chord,
        "quartet.flac": np.concatenate([chord, chord]),
        "two-microphones.wav": np.column_stack([melody + speech, melody - 0.5 * speech]),
        "recordings/low.flac": note(196),
        "recordings/high.flac": note(311),
        "notes/cello.flac": note(110),
        "notes/flute.flac": note(523),
        "notes/violin.flac": note(440),
        "voices/speech.flac": speech,
        "noises/rain.flac": stimuli.noise(1.0, slope=1),
        "noises/traffic.flac": stimuli.noise(1.0, slope=2, band_hz=(50, 8000)),
        "sounds/dark-1.69.wav": stimuli.click_target(1.69, "dark", rate_hz=RATE),
        "sounds/dark-4.wav": stimuli.click_target(4, "dark", rate_hz=RATE),
    }
    for name, sound in sounds.items():
        (folder / name).parent.mkdir(exist_ok=True)
        stimuli.write_sound(folder / name, sound, RATE)
    stimuli.write_sound(folder / "prelude.flac", played(chords_on([0, 3, 4, 0], key=18)), 16000)
    labels = "file,f0_hz\ncello.flac,110\nflute.flac,523\nviolin.flac,440\n"
    (folder / "notes/labels.csv").write_text(labels)
    rows = np.column_stack([np.arange(0, 2, 0.01), contour[:: RATE // 100]])
    np.savetxt(folder / "voices/speech.csv", rows, "%.3f", ",", header="time_s,f0_hz", comments="")
    (folder / "trials.csv").write_text("file,task,options_hz\nsounds/dark-4.wav,choice,250 500\n")


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


@pytest.fixture(autouse=True)
def among_samples(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work"))
    with warnings.catch_warnings():
        yield
    plt.close("all")
