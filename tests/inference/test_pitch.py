import csv
import gc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from layouts import SAME_SOUND
from numpy.testing import assert_allclose

from bayespitch.inference import estimate_pitch, load_result, log_evidence
from bayespitch.models import hear, load_spec
from bayespitch.stimuli import harmonic_complex, noise, pure_tone

NOTES = Path(__file__).resolve().parents[3] / "shared" / "data" / "notes"


def cents(found_hz, true_hz):
    return abs(1200 * np.log2(found_hz / true_hz))


def note(f0_hz=220.0, duration_s=0.08, rate_hz=32000, ranks=6):
    amplitudes = 1 / np.arange(1, ranks + 1)
    return harmonic_complex(f0_hz, range(1, ranks + 1), duration_s, rate_hz, amplitudes=amplitudes)


@pytest.mark.parametrize("frequency_hz", [50.0, 4800.0])
def test_the_default_model_finds_sines_at_both_ends(frequency_hz):
    assert cents(estimate_pitch(pure_tone(frequency_hz), 32000).f0_hz, frequency_hz) < 10


@pytest.mark.parametrize(("f0_hz", "lowest"), [(243, 18), (200, 22)])
def test_the_default_model_hears_a_missing_fundamental_above_phase_locking(f0_hz, lowest):
    result = estimate_pitch(harmonic_complex(f0_hz, range(lowest, lowest + 7), 0.05), 32000)
    assert cents(result.f0_hz, f0_hz) < 10


@pytest.mark.parametrize("kind", [{"slope": 1}, {"band_hz": (300, 3400)}], ids=str)
def test_the_default_model_gives_noise_no_pitch(kind):
    result = estimate_pitch(noise(**kind), 32000)
    assert result.f0_hz is None and result.p_periodic < 0.5


needs_notes = pytest.mark.needs(NOTES)


@needs_notes
def test_a_period_that_trails_its_octave_can_win_by_a_fit_of_its_own():
    """Its odd harmonics are faint. The seed is the note's number, as in the benchmark."""
    note = soundfile.read(NOTES / "harmonium_Fs2.flac", 2560, 3200)
    found = estimate_pitch(*note, seed=124, fmin_hz=40, fmax_hz=2500)
    assert found.f0_hz == pytest.approx(92.5, rel=0.03)


@needs_notes
def test_a_bright_note_is_climbed_until_its_exact_hessian_is_definite():
    spec = load_spec("coupled")
    response = hear(*soundfile.read(NOTES / "violin_A4.flac", 3500, 8000), spec)
    exact = log_evidence(response, spec, 440.0, curvature="exact").item()
    plain = log_evidence(response, spec, 440.0, curvature="gauss-newton").item()
    assert -np.inf < exact < plain  # it sees silent channels


@needs_notes
def test_recorded_notes(earless):
    with (NOTES / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))[::18]
    right = []
    for row in rows:
        found = estimate_pitch(*soundfile.read(NOTES / row["file"], 2560, 3200), earless).f0_hz
        right.append(found is not None and cents(found, float(row["f0_hz"])) < 50)
    assert np.mean(right) >= 0.9


@given(st.floats(80, 2000), st.sampled_from([11025, 22050, 44100, 96000]), st.integers(0, 99))
def test_any_period_is_found_at_any_rate(earless, f0_hz, rate_hz, seed):
    sound = note(f0_hz, 0.05, rate_hz, ranks=2) + 0.2 * noise(0.05, rate_hz, seed=seed)
    assert cents(estimate_pitch(sound, rate_hz, earless).f0_hz, f0_hz) < 10


@pytest.mark.parametrize("change", [*SAME_SOUND, lambda x: (128 + 50 * x).astype(np.uint8)])
def test_gain_depth_and_layout_do_not_matter(earless, change):
    assert_allclose(hear(change(note()), 32000, earless), hear(note(), 32000, earless), atol=0.1)


@pytest.mark.parametrize("sound", [np.zeros(2000), np.full(2000, 0.1)])
def test_silence_has_no_pitch(sound):
    result = estimate_pitch(sound, 44100)
    assert (result.f0_hz, result.p_periodic, result.credible_set()) == (None, 0.0, [])


@pytest.mark.parametrize(
    ("sound", "limits", "outside_hz"),
    [
        (pure_tone(7000), {}, 7000),
        (note(880), {"fmax_hz": 500}, 880),
        (note(110), {"fmin_hz": 200}, 110),
        (pure_tone(196), {"fmin_hz": 200}, 196),
        (note(26, 0.2), {}, 26),
    ],
)
def test_a_pitch_outside_the_range_is_reported_as_that(earless, sound, limits, outside_hz):
    result = estimate_pitch(sound, 32000, earless, **limits)
    assert result.f0_hz is None and cents(result.outside_hz, outside_hz) < 10
    assert "outside the range" in result.notes[-1]


def test_a_doubled_octave_does_not_raise_the_pitch(earless):
    ranks = np.arange(1, 41)
    amplitudes = np.where(ranks % 2, 0.3 / ranks**1.5, 1 / ranks**0.5)
    sound = harmonic_complex(110, ranks, amplitudes=amplitudes, phase="random")
    assert cents(estimate_pitch(sound, 32000, earless).f0_hz, 110) < 5
    plain = earless.edit(impulse_response={"odd_db": 0.0})
    assert cents(estimate_pitch(sound, 32000, plain).f0_hz, 220) < 5


def test_a_low_note_is_found_in_heavy_noise(earless):
    result = estimate_pitch(note(55, ranks=4) + 10**0.5 * noise(), 32000, earless)
    assert cents(result.f0_hz, 55) < 50 and result.probability_within(50) > 0.9
    assert result.probability_within(0.5) < 0.2


def test_a_pitch_on_the_ranges_edge_is_inside(earless):
    assert cents(estimate_pitch(note(200), 32000, earless, fmin_hz=200).f0_hz, 200) < 1


def test_a_short_sound_is_searched_over_the_periods_that_fit(earless):
    result = estimate_pitch(note(400, 0.012), 32000, earless)
    assert cents(result.f0_hz, 400) < 10 and "167 Hz" in result.notes[0]


@pytest.mark.parametrize(
    ("sound", "rate_hz", "expected"),
    [
        (note(220) + 0.7 * note(311), 32000, "several sources"),
        (note(200) + note(300), 32000, "several sources"),
        (np.column_stack([note(220), 0.5 * note(330)]), 32000, "channels differ"),
        (note(rate_hz=48000) + pure_tone(20000, rate_hz=48000), 48000, "lost in resampling"),
    ],
)
def test_what_the_model_cannot_speak_to_is_named(earless, sound, rate_hz, expected):
    assert any(expected in text for text in estimate_pitch(sound, rate_hz, earless).notes)


def test_a_plain_note_has_no_notes_and_its_octave_as_a_rival(earless):
    result = estimate_pitch(note() + 0.3 * noise(), 32000, earless)
    assert result.notes == ()
    assert result.interval_hz[0] < result.f0_hz < result.interval_hz[1]
    assert cents(result.rivals[0].f0_hz, 110) < 5
    assert sum(mode.probability for mode in result.modes) == pytest.approx(1, abs=1e-3)
    assert cents(result.profile.idxmax().item(), 220) < 5


@pytest.mark.parametrize(
    ("sound", "options", "cause"),
    [
        ([], {}, "empty"),
        ([0.0, np.nan] * 500, {}, "NaN"),
        (np.ones(2), {}, "too short"),
        (note(duration_s=0.02), {"fmin_hz": 50}, "too short for fmin"),
        (np.ones(10**6), {}, "past the limit"),
        (np.array([note(), note()]), {}, "transpose"),
        (note(), {"channel": 1}, "no channel 1"),
        (note(), {"fmin_hz": 500, "fmax_hz": 100}, "must be below"),
        (note() + 0j, {}, "real numbers"),
    ],
)
def test_bad_input_is_refused_with_its_cause(sound, options, cause):
    with pytest.raises(ValueError, match=cause):
        estimate_pitch(sound, 32000, **options)


@pytest.mark.parametrize("sound", [note(300, 0.03, 8000), np.zeros(240)])
def test_a_result_survives_saving_and_can_be_drawn(small, sound, tmp_path):
    result = estimate_pitch(sound, 8000, small, seed=7)
    result.to_netcdf(tmp_path / "result.nc")
    loaded = load_result(tmp_path / "result.nc")
    assert (loaded.summary(), loaded.spec) == (result.summary(), result.spec)
    assert loaded.credible_set() == result.credible_set()
    xr.testing.assert_equal(loaded.profile, result.profile)
    xr.testing.assert_equal(loaded.response, hear(sound, 8000, small, seed=7))
    assert len(loaded.plot()) == 3 and "PitchResult" in repr(loaded)


def test_a_failed_save_keeps_the_old_file(small, tmp_path, monkeypatch):
    def fail(path, _):
        path.write_text("half")
        raise OSError("disk full")

    (tmp_path / "result.nc").write_text("old")
    monkeypatch.setattr(type(tmp_path), "write_bytes", fail)
    with pytest.raises(OSError, match="disk full"):
        estimate_pitch(np.zeros(240), 8000, small).to_netcdf(tmp_path / "result.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    gc.collect()  # the failure left nothing that crashes the collector
