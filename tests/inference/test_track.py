import itertools
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import mir_eval
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from layouts import SAME_SOUND
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

from bayespitch.analysis import plot_reliability
from bayespitch.cli.main import app
from bayespitch.inference import track_pitch
from bayespitch.inference.tracking import track as tracker
from bayespitch.inference.tracking.smoothing import smooth, summarise
from bayespitch.models import load_spec
from bayespitch.models.chain import Chain
from bayespitch.stimuli import harmonic_complex, noise, pure_tone, speech_contour, voice

TRACKS = Path(__file__).resolve().parents[3] / "shared" / "data" / "tracks"
VOICES = TRACKS.with_name("voices")
RATE = 16000
SPEC = load_spec("tracking")


def cents(found_hz, true_hz):
    return np.abs(1200 * np.log2(np.maximum(found_hz, 1e-9) / true_hz))


def note(f0_hz=220.0, duration_s=0.5, rate_hz=RATE):
    return harmonic_complex(f0_hz, [1, 2, 3], duration_s, rate_hz, amplitudes=[1, 0.5, 0.3])


def between(track, start_s, end_s):
    return track.f0_hz[(track.time_s >= start_s) & (track.time_s <= end_s)]


def transitions(chain):
    """The dense (from, to) matrix over cells."""
    ratios, heights, balance = chain.moves
    distance = np.abs(np.subtract.outer(*[np.arange(balance.size)] * 2))
    return np.outer(balance / chain.masses, balance) * (ratios ** distance[..., None] @ heights)


@given(st.floats(0.05, 0.95), st.floats(200, 20000), st.integers(0, 99))
def test_the_posterior_is_the_sum_over_every_path(p_periodic, glide, seed):
    period = {"min_hz": 200.0, "max_hz": 207.0, "p_periodic": p_periodic, "prior": "uniform"}
    chain = Chain(SPEC.edit(period=period, track={"glide_cents_per_s": glide}))
    log_ratios = 3 * np.random.default_rng(seed).standard_normal((4, 3)).astype(np.float32)
    step, start = np.kron(chain.switches, transitions(chain)), np.kron(chain.voicing, chain.masses)
    likelihood, expected = np.exp(np.pad(log_ratios, ((0, 0), (3, 0)))), np.zeros((4, 6))
    for path in itertools.product(range(6), repeat=4):
        weight = start[path[0]] * step[path[:-1], path[1:]].prod()
        expected[range(4), path] += weight * likelihood[range(4), path].prod()
    assert_allclose(smooth(chain, log_ratios), expected[:, 3:] / expected[0].sum(), rtol=1e-4)


def test_the_chain_has_the_specs_prior_at_every_frame_and_its_speeds():
    period = {"prior": "log-normal", "median_hz": 200.0, "sd_octaves": 0.5, "p_periodic": 0.3}
    chain = Chain(
        SPEC.edit(
            period=period,
            track={"cell_cents": 5.0, "glide_cents_per_s": 3500.0, "leaps_per_s": 0.001},
        )
    )
    step, octaves = transitions(chain), chain.nodes / np.log(2) - np.log2(200)
    assert_allclose(step.sum(axis=1), 1, atol=1e-6)
    assert_allclose(chain.masses @ step, chain.masses, atol=1e-9)
    assert np.sqrt(chain.masses @ octaves**2) == pytest.approx(0.5, rel=0.01)
    moved = 1200 * np.abs(np.subtract.outer(octaves, octaves))
    assert chain.masses @ (step * moved).sum(axis=1) == pytest.approx(35, rel=0.05)
    assert_allclose(chain.voicing @ chain.switches, [0.7, 0.3])
    assert 0.01 / chain.switches[1, 0] == pytest.approx(SPEC.track.voiced_s)


def test_probabilities_and_intervals_are_calibrated_on_draws_from_the_chain():
    chain, rng = (
        Chain(SPEC.edit(period={"min_hz": 100.0, "max_hz": 400.0})),
        np.random.default_rng(0),
    )
    path = chain.draw(12000, rng)
    # Each cell is measured with unit noise, and the true one has a mean of 2.5.
    seen = 2.5 * np.isclose(path[:, None], np.exp(chain.nodes)) + rng.normal(size=(path.size, 120))
    found = summarise(chain, smooth(chain, (2.5 * seen - 2.5**2 / 2).astype(np.float32)))
    path *= 2 ** (rng.uniform(-10, 10, path.size) / 1200)
    right = cents(found["best_hz"], np.maximum(path, 1)) < 50
    for stated, happened in [(found["p_voiced"], path > 0), (found["p_within_50_cents"], right)]:
        for chosen in (stated < 0.3, (stated > 0.3) & (stated < 0.7), stated > 0.7):
            assert happened[chosen].mean() == pytest.approx(stated[chosen].mean(), abs=0.06)
    held = (found["low_hz"] <= path) & (path <= found["high_hz"])
    assert held[path > 0].mean() == pytest.approx(0.95, abs=0.02)
    points = plot_reliability(found["p_within_50_cents"], right).lines[1].get_xydata()
    assert len(points) > 4 and np.abs(np.diff(points)).max() < 0.15


@given(st.floats(55, 1900), st.sampled_from([8000, 11025, 44100]), st.booleans())
def test_any_steady_pitch_is_found_at_any_rate(f0_hz, rate_hz, pure):
    ranks = [1] if pure else range(1, int(3900 / f0_hz) + 1)
    track = track_pitch(harmonic_complex(f0_hz, ranks, 0.3, rate_hz, phase="random"), rate_hz)
    assert_allclose(track.time_s, 0.01 * np.arange(30))
    assert cents(between(track, 0.04, 0.26), f0_hz).max() < (25 if pure and f0_hz < 100 else 10)


TIME_S = np.arange(2 * RATE) / RATE
CONTOURS = {
    "glide": 80 * 2 ** (1.5 * TIME_S),
    "vibrato": 330 * 2 ** (np.sin(12 * np.pi * TIME_S) / 12),
    "speech": speech_contour(120, 4, RATE),
}


@pytest.mark.parametrize("name", CONTOURS)
def test_contours_are_followed_in_noise(name):
    f0_hz = np.pad(CONTOURS[name], RATE // 4)
    track = track_pitch(voice(f0_hz, RATE) + noise(f0_hz.size / RATE, RATE), RATE)
    scores = mir_eval.melody.evaluate(track.time_s, f0_hz[::160], track.time_s, track.f0_hz)
    assert scores["Raw Pitch Accuracy"] > 0.93 and scores["Overall Accuracy"] > 0.93


@pytest.mark.parametrize(
    "kind",
    [{}, {"slope": 1}, {"slope": 2}, {"band_hz": (300, 3400)}, {"band_hz": (0, 1000)}],
    ids=str,
)
def test_noise_is_unvoiced(kind):
    assert np.mean(track_pitch(noise(3, RATE, **kind), RATE).f0_hz > 0) < 0.01


@pytest.mark.parametrize("hum_db", [-18, -30, -60])
@pytest.mark.parametrize(
    ("mains_hz", "ranks"), [(50.0, range(1, 8)), (60.0, [1]), (60.0, [2, 4, 6])]
)
def test_hum_in_the_pauses_is_unvoiced(hum_db, mains_hz, ranks):
    sound = np.pad(note(220, 1), (RATE, 3 * RATE))
    hum = harmonic_complex(mains_hz, ranks, 5, RATE, phase="random") + 0.03 * noise(5, RATE)
    track = track_pitch(sound + 10 ** (hum_db / 20) * hum, RATE)
    assert not between(track, 0, 0.95).any() and not between(track, 2.05, 5).any()
    assert cents(between(track, 1.03, 1.97), 220).max() < 10


def test_a_voice_is_heard_in_steady_coloured_noise():
    f0_hz = speech_contour(120, 6, RATE)
    sound = voice(f0_hz, RATE) + 2 * noise(6, RATE, slope=1, band_hz=(20, np.inf))
    found, voiced = track_pitch(sound, RATE).f0_hz, f0_hz[::160] > 0
    assert np.mean(cents(found[voiced], f0_hz[::160][voiced]) < 50) > 0.59
    assert np.mean(found[~voiced] > 0) < 0.1


def test_a_low_note_is_not_taken_for_its_strongest_harmonic():
    sound = harmonic_complex(98, range(1, 8), 0.3, RATE, amplitudes=[1, 2, 2, 4, 12, 3, 1])
    assert cents(between(track_pitch(sound, RATE), 0.04, 0.26), 98).max() < 10


def test_a_softer_note_keeps_its_own_pitch():
    track = track_pitch(np.concatenate([note(220), 0.1 * note(277), note(220)]), RATE)
    assert cents(between(track, 0.55, 0.95), 277).max() < 10


def test_a_click_does_not_silence_the_rest():
    sound = note(220, 2)
    sound[RATE] = 3000
    assert np.mean(cents(track_pitch(sound, RATE).f0_hz, 220) < 10) > 0.9


@pytest.mark.parametrize("sound", [np.zeros(800), np.full(800, 0.1)])
def test_silence_is_unvoiced(sound):
    track = track_pitch(sound, 8000)
    assert_array_equal([track.f0_hz, track.p_voiced], np.zeros((2, 10)))


@pytest.mark.parametrize("change", SAME_SOUND)
def test_gain_depth_and_layout_do_not_matter(change):
    assert_allclose(track_pitch(change(note()), RATE).f0_hz, track_pitch(note(), RATE).f0_hz, 1e-4)


def test_stretches_join_without_seams_and_memory_does_not_grow(monkeypatch):
    piece = voice(speech_contour(200, 9, 8000), 8000) + noise(9, 8000)
    spec = SPEC.edit(
        track={"whitening_db": 200}
    )  # or each stretch has its own estimate of the noise
    whole = track_pitch(np.tile(piece, 2), 8000, spec)
    monkeypatch.setattr(tracker, "_STATES", 100_000)
    monkeypatch.setattr(tracker, "_COLUMNS", 100)
    cut = track_pitch(lambda: iter(np.array_split(np.tile(piece, 2)[:, None], 9)), 8000, spec)
    assert_allclose(cut.p_voiced, whole.p_voiced, atol=0.01)
    assert_allclose(cut.posterior.sum("f0_hz"), whole.p_voiced.reshape(100, -1).mean(1), atol=0.01)
    peaks = []
    for repeats in (6, 14):
        tracemalloc.start()
        track_pitch(lambda n=repeats: itertools.repeat(piece[:, None], n), 8000)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The result takes 56 bytes a frame. Keeping every posterior would take 1,280, and the sound 640.
    assert (peaks[1] - peaks[0]) / (8 * 900) < 400


def test_the_specs_priors_decide_what_is_ambiguous():
    sound = pure_tone(400, 1, RATE) + 3 * noise(1, RATE)
    low = SPEC.edit(period={"prior": "log-normal", "median_hz": 200.0, "sd_octaves": 0.02})
    assert cents(np.median(track_pitch(sound, RATE).f0_hz), 400) < 20
    assert cents(np.median(track_pitch(sound, RATE, low).f0_hz), 200) < 20
    assert track_pitch(noise(1, RATE), RATE, SPEC.edit(period={"p_periodic": 1.0})).f0_hz.all()


def test_a_high_range_raises_the_rate():
    assert cents(np.median(track_pitch(pure_tone(4186, 0.2), 32000, fmax_hz=4500).f0_hz), 4186) < 10


def test_a_spec_with_an_ear_works(small):
    spec = small.edit(track={"hop_ms": 40.0, "frame_ms": 30.0})
    track = track_pitch(np.pad(note(310, 0.14, 8000), (0, 800)), 8000, spec)
    assert track.evidence == "full"
    assert cents(track.f0_hz[1:4], 310).max() < 20 and not track.f0_hz[5:].any()


@pytest.mark.parametrize(
    ("sound", "options", "cause"),
    [
        ([], {}, "empty"),
        ([0.0, np.nan] * 500, {}, "NaN"),
        ([0.0, 1.0], {}, "too short"),
        (lambda: iter([note()]), {}, "samples, channels"),
        (note(), {"channel": 1}, "no channel 1"),
        (note(), {"fmin_hz": 500, "fmax_hz": 100}, "must be below"),
        (note(), {"evidence": "exact"}, "must be one of"),
        (note(), {"spec": "natural", "evidence": "spectral"}, "cannot have an ear"),
    ],
)
def test_bad_input_is_refused_with_its_cause(sound, options, cause):
    with pytest.raises(ValueError, match=cause):
        track_pitch(sound, RATE, **options)


@pytest.mark.needs(TRACKS)
def test_recorded_singing_in_heavy_noise():
    sound, rate = soundfile.read(TRACKS / "vocadito_1.flac")
    sound += 10**0.5 * sound.std() * np.random.default_rng(0).standard_normal(sound.size)
    reference = np.loadtxt(TRACKS / "vocadito_1.csv", delimiter=",", skiprows=1).T
    track = track_pitch(sound, rate, fmin_hz=50, fmax_hz=1000)
    assert (
        mir_eval.melody.evaluate(*reference, track.time_s, track.f0_hz)["Overall Accuracy"] > 0.93
    )


@pytest.mark.needs(VOICES)
def test_the_interval_holds_the_pitch_of_speakers_that_were_held_out():
    held = []
    for path in sorted(VOICES.glob("emodb_[FM]1[024]*.flac")):
        time_s, f0_hz = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1).T
        found = track_pitch(*soundfile.read(path)).frames.sel(time_s=time_s, method="nearest")
        inside = (found["low_hz"].values <= f0_hz) & (f0_hz <= found["high_hz"].values)
        held += list(inside[(f0_hz > 0) & (found["f0_hz"].values > 0)])
    assert len(held) > 500 and np.mean(held) == pytest.approx(0.95, abs=0.03)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, f0_hz in [("a/x.wav", 220), ("b/x.flac", 330), ("y.wav", 440)]:
        Path(name).parent.mkdir(exist_ok=True)
        soundfile.write(name, 0.3 * note(f0_hz), RATE)
    return lambda *words: CliRunner().invoke(app, ["track", *words], catch_exceptions=False)


def test_the_command_keeps_stems_apart_and_goes_on_past_a_bad_file(run):
    Path("bad.wav").write_text("not audio")
    result = run("a", "bad.wav", "b/x.flac", "y.wav", "--out-dir", "out.1", "--json")
    first, bad, *rest = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1 and "not readable" in bad["error"]
    assert len(list(Path("out.1").iterdir())) == 3 and Path(rest[1]["csv"]).name == "y.csv"
    for record, f0_hz in zip([first, *rest], [220, 330, 440], strict=True):
        table = np.genfromtxt(record["csv"], delimiter=",", names=True)
        assert table.dtype.names == ("time_s", "f0_hz", "p_voiced")
        assert cents(np.median(table["f0_hz"]), f0_hz) < 5


def test_mir_eval_reads_the_files_and_the_interval_holds_the_pitch(run):
    run("y.wav", "--out-dir", ".", "--columns", "mirex", "--plot")
    time_s, f0_hz = mir_eval.io.load_time_series("y.csv", ",")
    assert Path("y.png").stat().st_size > 5000
    run("y.wav", "--out-dir", ".")
    again = mir_eval.io.load_delimited("y.csv", [float] * 3, ",", comment="time_s")
    assert_array_equal(again[:2], [time_s, f0_hz])
    run("y.wav", "--out-dir", ".", "--columns", "full")
    table = np.genfromtxt("y.csv", delimiter=",", names=True)[5:-5]
    assert np.all((table["low_hz"] > 430) & (table["low_hz"] < 440) & (table["high_hz"] > 440))


def test_an_interrupted_batch_keeps_its_finished_files(run, monkeypatch):
    def interrupt_the_second(*arguments, **options):
        if list(Path("out").iterdir()):
            raise KeyboardInterrupt
        return track_pitch(*arguments, **options)

    monkeypatch.setattr(tracker, "track_pitch", interrupt_the_second)
    assert run("y.wav", "a", "--out-dir", "out").exit_code != 0
    assert [len(path.read_text().splitlines()) for path in Path("out").iterdir()] == [51]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["y.wav", "--out-dir", "."], "is not a track"),
        (["y.wav", "--out-dir", "y.csv"], "must be a folder"),
        (["z.wav", "--out-dir", "out"], "No such file"),
        (["y.wav", "--out-dir", "out", "--fmin", "6000"], "must be below"),
    ],
)
def test_the_command_refuses_with_one_message_and_loses_nothing(run, words, cause):
    Path("y.csv").write_text("time_s,f0_hz\n0,440\n")
    result = run(*words)
    assert result.exit_code == 1 and cause in result.stderr and result.stderr.count("\n") == 1
    assert Path("y.csv").read_text() == "time_s,f0_hz\n0,440\n"


def test_tracking_does_not_import_pymc():
    code = (
        "from bayespitch.inference import track_pitch as t; t([0, 1, 0, -1] * 99, 4000); import sys"
    )
    subprocess.run([sys.executable, "-c", f"{code}; assert 'pymc' not in sys.modules"], check=True)
