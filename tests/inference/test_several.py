"""Several pitches by the spectrum's peaks, in one window and through time."""

import csv
from itertools import combinations
from pathlib import Path

import mido
import mir_eval
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from bayespitch.inference import estimate_pitch, estimate_pitches, load_result, track_pitches
from bayespitch.inference.several import lattice, tracks
from bayespitch.inference.several.masking import log_likelihoods
from bayespitch.inference.several.peaks import peaks_of
from bayespitch.inference.several.sets import Sets
from bayespitch.inference.several.spectral import peak_evidence
from bayespitch.models import load_spec
from bayespitch.stimuli import add_ramps, harmonic_complex, noise, pure_tone

NOTES = Path(__file__).resolve().parents[3] / "shared" / "data" / "notes"
RATE = 16000
TRIAD = [261.63, 329.63, 392.0]


def note(f0_hz, duration_s=0.2, rate_hz=RATE, first=1):
    ranks = np.arange(first, min(first + 8, 3500 // f0_hz + 1))
    own = {"amplitudes": 1 / ranks, "phase": "random", "seed": round(f0_hz)}
    return harmonic_complex(f0_hz, ranks.astype(int), duration_s, rate_hz, **own)


def chord(f0_hz, duration_s=0.2, rate_hz=RATE):
    return sum(note(hz, duration_s, rate_hz) for hz in f0_hz)


@pytest.mark.parametrize("duration_s", [0.08, 0.2, 1.0])
@pytest.mark.parametrize("f0_hz", [[220.0], [200.0, 300.0], TRIAD, [98.0, 246.9, 349.2, 440.0]])
def test_a_chord_has_its_notes_and_no_common_period(f0_hz, duration_s):
    found = estimate_pitches(chord(f0_hz, duration_s) + 0.1 * noise(duration_s, RATE), RATE)
    assert found.f0_hz == pytest.approx(f0_hz, rel=0.004)
    assert np.all((found.intervals_hz[:, 0] < f0_hz) & (f0_hz < found.intervals_hz[:, 1]))
    assert found.p_count.argmax() == len(f0_hz) and found.p_count.sum() == pytest.approx(1)


@given(st.floats(60, 1100), st.integers(1, 3))
def test_one_tone_is_one_pitch_with_or_without_its_fundamental(f0_hz, first):
    f0_hz /= first if f0_hz > 500 else 1
    assert estimate_pitches(note(f0_hz, first=first), RATE).f0_hz == pytest.approx(
        [f0_hz], rel=0.004
    )


@pytest.mark.parametrize("hz", [[50.0], [440.0], [4000.0], [440.0, 622.0]])
def test_pure_tones_are_pitches(hz):
    sound = sum(pure_tone(one, 0.2) for one in hz)
    assert estimate_pitches(sound, 32000).f0_hz == pytest.approx(hz, rel=0.01)


def test_two_players_in_unison_are_one_pitch():
    assert estimate_pitches(chord([200, 205]), RATE).f0_hz == pytest.approx([202.5], abs=3)


def test_noise_and_silence_have_no_pitch():
    noises = [noise(0.2, slope=i % 3, band_hz=(20, np.inf), seed=i) for i in range(60)]
    assert sum(estimate_pitches(one, 32000).f0_hz.size > 0 for one in noises) <= 3
    click = np.eye(1, 3200, 1600)[0]
    for sound in (np.zeros(3200), np.ones(3200), click):
        found = estimate_pitches(sound, RATE)
        assert found.f0_hz.size == 0 and found.sounds.shape == (0, 3200)


@pytest.mark.parametrize(("rate_hz", "gain"), [(8000, 1e-200), (22050, 1), (96000, 1e200)])
def test_each_source_comes_back_at_the_sounds_own_rate_and_level(rate_hz, gain):
    parts = np.array([note(hz, rate_hz=rate_hz) for hz in (207.0, 311.0 * 2 ** (1 / 12))])
    found = estimate_pitches(gain * parts.sum(axis=0), rate_hz)
    assert np.all(np.std(found.sounds / gain - parts, axis=1) < 10 ** (-12 / 20))


def test_the_range_and_the_most_are_kept():
    found = estimate_pitches(chord([110.0, 349.2]), RATE, fmin_hz=200)
    assert (
        found.f0_hz == pytest.approx([349.2], rel=0.004) and "110.0 Hz is outside" in found.notes[0]
    )
    assert len(found.sounds) == 1 and found.p_count[1] > 0.9
    assert estimate_pitches(chord(TRIAD), RATE, max_pitches=2).f0_hz.size == 2


def test_the_prior_over_the_count_moves_the_posterior_by_its_odds():
    sound, odds = note(220) + 0.7 * note(440), []
    for weights in ([1, 1], [1, 3]):
        spec = load_spec("several").edit(sources={"count_weights": weights})
        p_count = estimate_pitches(sound, RATE, spec, max_pitches=2).p_count
        odds.append(p_count[2] / p_count[1])
    assert odds[1] / odds[0] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_pitches": 0}, "from 1 to 8"),
        ({"max_pitches": 2.5}, "whole number"),
        ({"evidence": "exact"}, "must be one of"),
        ({"fmin_hz": 5}, "too short"),
    ],
)
def test_what_cannot_be_done_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        estimate_pitches(note(220), RATE, **options)


def test_a_spec_with_an_ear_hears_through_it(small):
    sound = chord([200, 310], 0.1)
    first, second = (estimate_pitches(sound, RATE, small, seed) for seed in (0, 1))
    assert first.f0_hz == pytest.approx([200, 310], rel=0.005) and first.f0_hz[0] != second.f0_hz[0]
    deaf = small.edit(ear={"noise_sd": 1e4})
    assert estimate_pitches(sound, RATE, deaf).f0_hz.size == 0


def test_plain_pitch_names_a_chords_notes_and_saves_them(earless, tmp_path):
    result = estimate_pitch(chord(TRIAD, 0.08), RATE, earless)
    assert (
        result.pitches_hz == pytest.approx(TRIAD, rel=0.004)
        and "several sources" in result.notes[0]
    )
    result.to_netcdf(tmp_path / "chord.nc")
    assert load_result(tmp_path / "chord.nc").pitches_hz == result.pitches_hz


def test_the_search_finds_the_best_of_all_sets():
    evidence, rng, found_it = peak_evidence(load_spec("several"), 3), np.random.default_rng(0), []
    for _ in range(20):
        sound = chord(rng.uniform(100, 800, 3)) + rng.standard_normal(3200)
        sets, found, *_ = evidence.weighed(peaks_of(sound, RATE, 7000))
        every = [sum(some) for k in range(4) for some in combinations(sets.units, k)]
        all_sets = Sets(sets.log_f0, sets.sd, bits := np.array(every), np.zeros(len(every)))
        heights = log_likelihoods(found, bits, evidence.scales)
        heights += evidence.log_priors[all_sets.pitches.sum(axis=1)]
        found_it.append(sets.log_joint.max() > heights.max() - 1e-6)
    assert sum(found_it) >= 19


@pytest.mark.needs(NOTES)
def test_pairs_of_recorded_notes_are_found():
    with (NOTES / "labels.csv").open() as file:
        rows = [
            r for r in csv.DictReader(file) if r["file"] > "p" and 65 < float(r["f0_hz"]) < 1400
        ]
    rng, totals = np.random.default_rng(0), np.zeros(2)
    for _ in range(60):
        pair = rng.choice(rows, 2, replace=False)
        sounds = [soundfile.read(NOTES / row["file"])[0][3200:9600] for row in pair]
        true_hz = np.unique([float(row["f0_hz"]) for row in pair])
        found_hz = estimate_pitches(sum(x / x.std() for x in sounds), 32000).f0_hz
        hits = sum(np.any(np.abs(np.log2(found_hz / hz)) < 1 / 24) for hz in true_hz)
        totals += 2 * hits, found_hz.size + true_hz.size
    assert totals[0] / totals[1] > 0.93


SCORE = [
    (0.2, 1.4, 130.8),
    (0.2, 0.8, 329.6),
    (0.8, 1.4, 349.2),
    (0.5, 1.1, 466.2),
    (1.8, 2.3, 220.0),
]


@pytest.fixture(scope="module")
def piece():
    sound = 0.01 * noise(2.5, RATE)
    for start_s, end_s, hz in SCORE:
        played = add_ramps(note(hz, end_s - start_s), RATE, 0.01)
        sound[round(start_s * RATE) :][: played.size] += played
    return sound


def test_a_track_has_the_scores_frames_notes_and_files(piece, tmp_path):
    found = track_pitches(piece, RATE)
    found.to_text(tmp_path / "a.txt")
    time_s = np.arange(0, 2.4, 0.01)
    true_hz = [np.array([hz for start, end, hz in SCORE if start <= t < end]) for t in time_s]
    for estimate in (
        (found.time_s, found.f0_hz),
        mir_eval.io.load_ragged_time_series(tmp_path / "a.txt"),
    ):
        scores = mir_eval.multipitch.evaluate(time_s, true_hz, *estimate)
        assert scores["Precision"] > 0.85 and scores["Recall"] > 0.95
    notes = found.melody.to_dataframe().sort_values("f0_hz")
    expected = np.array(sorted(SCORE, key=lambda one: one[2]))
    assert list(notes["name"]) == ["C3", "A3", "E4", "F4", "A#4"]
    assert_allclose(notes[["onset_s", "offset_s"]], expected[:, :2], atol=0.07)
    found.to_midi(tmp_path / "a.mid")
    played, now = {}, 0
    for message in mido.MidiFile(tmp_path / "a.mid"):
        now += message.time
        if not message.is_meta:
            played.setdefault(message.note, []).append(now)
    assert_allclose([played[key] for key in (48, 57, 64, 65, 70)], expected[:, :2], atol=0.07)


def test_stretches_and_rates_make_no_difference(piece, monkeypatch):
    whole = track_pitches(piece, RATE)
    monkeypatch.setattr(tracks, "_CORE_S", 0.6)
    monkeypatch.setattr(tracks, "_MARGIN_S", 0.5)
    cut = track_pitches(soxr.resample(piece, RATE, 44100), 44100)
    assert_allclose(cut.time_s, whole.time_s)
    same = [
        a.size == b.size and np.allclose(a, b, 0.01)
        for a, b in zip(cut.f0_hz, whole.f0_hz, strict=True)
    ]
    assert np.mean(same) > 0.95


@pytest.mark.parametrize("sound", [np.zeros(8000), noise(3, RATE), noise(0.002, RATE)])
def test_a_track_of_silence_or_noise_is_empty(sound):
    found = track_pitches(sound, RATE)
    assert found.voiced_frames == 0 and found.melody.sizes["note"] == 0 and found.plot()


def test_a_track_names_what_is_out_of_range_and_can_go_through_an_ear(small):
    found = track_pitches(chord([110, 349.2], 0.5), RATE, fmin_hz=200)
    assert found.f0_hz[6] == pytest.approx([349.2], rel=0.004) and "about 110." in found.notes[0]
    spec = small.edit(sources={"hop_ms": 50.0, "frame_ms": 60.0})
    assert track_pitches(chord([200, 310], 0.1), RATE, spec).f0_hz[1] == pytest.approx(
        [200, 310], rel=0.01
    )


def test_the_chain_is_the_sum_over_all_paths(monkeypatch):
    monkeypatch.setattr(lattice, "_STYLE_ROUNDS", 0)
    rng, prior = np.random.default_rng(0), load_spec("several").sources
    pitches = [[200, 310], [310, 201], [450, 200]]
    heights = rng.normal(0, 2, (3, 4))
    frames = [
        Sets(np.log(hz), np.ones(2), np.arange(4), h)
        for hz, h in zip(pitches, heights, strict=True)
    ]
    held = [
        [{round(hz, -1) for c, hz in enumerate(own) if b >> c & 1} for b in range(4)]
        for own in pitches
    ]
    paths = np.zeros((4, 4, 4))
    for a, b, c in np.ndindex(paths.shape):
        changes = len(held[0][a] ^ held[1][b]) + len(held[1][b] ^ held[2][c])
        paths[a, b, c] = (
            heights[range(3), [a, b, c]].sum() / prior.repeats - prior.change_nats * changes
        )
    middle = special.softmax(paths).sum(axis=(0, 2))
    linked = lattice.linked(frames, np.zeros(3), prior)
    assert_allclose(linked.probabilities[1], [middle[[1, 3]].sum(), middle[[2, 3]].sum()])
