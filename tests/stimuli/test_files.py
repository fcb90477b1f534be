"""Audio files as they are really saved: all of each is read, or a message says why not."""

import os
import signal
import threading
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayespitch.inference import estimate_pitch, track_pitch
from bayespitch.stimuli import harmonic_complex, read_blocks, read_window
from bayespitch.stimuli.files import audio_files

RATE = 16000
FAULTS = Path(__file__).parents[3] / "shared/faults"
posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and signals")


def tone(f0_hz=220, duration_s=2.0, rate_hz=RATE):
    noise = 0.003 * np.random.default_rng(0).standard_normal(round(duration_s * rate_hz))
    return 0.1 * harmonic_complex(f0_hz, [1, 2, 3], duration_s, rate_hz) + noise


def whole(path):
    return np.vstack(list(read_blocks(path)[0]()))


def peak_hz(window):
    spectrum = np.abs(np.fft.rfft(window.sound[:, 0] * np.hanning(len(window.sound)), 2**16))
    return spectrum[: round(2**16 * 330 / window.rate_hz)].argmax() * window.rate_hz / 2**16


def encode(path, sound, rate_hz, codec, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate_hz, layout="mono")
        frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = rate_hz
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("channels", [1, 2, 12])
@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", s) for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")]
    + [("a.aiff", "PCM_16"), ("a.w64", "PCM_24"), ("a.caf", "FLOAT"), ("a b:%d.wav", "PCM_16")],
)
def test_the_samples_are_those_that_another_decoder_gives(tmp_path, name, subtype, channels):
    sound = np.random.default_rng(1).uniform(-0.9, 0.9, (30000, channels))
    soundfile.write(path := tmp_path / name, sound, RATE, subtype)
    expected = soundfile.read(path, always_2d=True)[0]
    assert_array_equal(whole(path), expected)
    assert_array_equal(read_window(path, 1.25).sound, expected[20000:21280])


@pytest.fixture(scope="module", params=["a.wav", "a.flac", "a.mp3", "a.ogg"])
def long(request, tmp_path_factory):
    soundfile.write(path := tmp_path_factory.mktemp("long") / request.param, tone(220, 20), RATE)
    return path, whole(path)


@given(first=st.integers(0, 20 * RATE - 800))
def test_any_window_equals_that_part_of_a_whole_read(long, first):
    path, sound = long
    assert len(sound) == 20 * RATE
    assert_array_equal(read_window(path, first / RATE, 0.05).sound, sound[first : first + 800])


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.m4a", "aac", {}),
        ("a.webm", "libopus", {"live": "1"}),
        ("a.opus", "libopus", {}),
        ("a.mp3", "libmp3lame", {"write_xing": "0"}),
    ],
)
def test_phone_recordings_and_files_with_no_length_are_read_to_the_end(
    tmp_path, name, codec, options
):
    sound = np.append(np.zeros(96000), tone(220, 1, 48000))
    path = encode(tmp_path / name, sound, 48000, codec, **options)
    assert 0 <= len(whole(path)) - sound.size < 3000
    window = read_window(path)
    assert window.start_s > 2 and peak_hz(window) == pytest.approx(220, abs=1)
    assert audio_files(tmp_path) == ([path], [])


@pytest.mark.parametrize("claimed", [0, 8, 1000, 10**6, 2**32 - 1])
@pytest.mark.parametrize(
    ("name", "chunk", "order"), [("a.wav", b"data", "little"), ("a.aiff", b"SSND", "big")]
)
def test_a_header_with_the_wrong_length_loses_nothing(tmp_path, name, chunk, order, claimed):
    soundfile.write(path := tmp_path / name, tone(), RATE)
    expected, content = whole(path), bytearray(path.read_bytes())
    place = content.index(chunk) + 4
    content[place : place + 4] = claimed.to_bytes(4, order)
    path.write_bytes(content)
    assert_array_equal(whole(path), expected)
    assert_array_equal(read_window(path, 1.5).sound, expected[24000:25280])
    assert path.read_bytes() == content


@pytest.mark.parametrize("after", [b"LIST\x04\0\0\0INFO", b"TAG" + bytes(125), b"\0\0"])
def test_what_follows_the_samples_is_not_taken_for_sound(tmp_path, after):
    soundfile.write(path := tmp_path / "a.wav", tone(), RATE)
    path.write_bytes(path.read_bytes() + after)
    assert len(whole(path)) == 2 * RATE


def test_a_file_that_cannot_seek_has_a_window(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", tone(150, 1, 8000), 8000, "GSM610")
    assert peak_hz(read_window(path, 0.5)) == pytest.approx(150, abs=1)


@posix
def test_a_pipe_is_read_like_a_file(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", tone(), RATE)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    assert_array_equal(read_window(pipe).sound, read_window(path).sound)


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.ogg"])
def test_damage_is_refused_with_its_place_and_a_cut_end_is_not(tmp_path, name):
    soundfile.write(path := tmp_path / name, tone(220, 10, 44100), 44100)
    content, sound = path.read_bytes(), whole(path)
    middle, junk = len(content) // 2, np.random.default_rng(0).bytes(1500)
    path.write_bytes(content[:middle] + junk + content[middle + len(junk) :])
    with pytest.raises(ValueError, match=r"damaged at [345]\.\d+ s"):
        track_pitch(*read_blocks(path))
    path.write_bytes(content[:middle])
    kept = whole(path)[:-2000]
    assert len(kept) > 3 * 44100
    assert_allclose(kept, sound[: len(kept)])
    with pytest.raises(ValueError, match=r"outside the file, which lasts [345]\."):
        read_window(path, 8.0)


@posix
def test_ctrl_c_is_never_lost(long):
    blocks, before = (
        read_blocks(long[0])[0],
        signal.signal(signal.SIGUSR1, signal.default_int_handler),
    )
    try:
        for delay_s in np.linspace(0.001, 0.01, 10):
            timer = threading.Timer(delay_s, os.kill, [os.getpid(), signal.SIGUSR1])
            with pytest.raises(KeyboardInterrupt):
                timer.start()
                while timer.is_alive():
                    list(blocks())
                list(blocks())
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_refusal_for_nan_says_where(tmp_path):
    sound = np.column_stack([tone(220, 20)] * 2)
    sound[round(18.5 * RATE), 1] = np.nan
    soundfile.write(path := tmp_path / "a.wav", sound, RATE, "FLOAT")
    for read in (
        lambda: read_window(path),
        lambda: read_window(path, 18.45),
        lambda: track_pitch(*read_blocks(path)),
        lambda: track_pitch(sound, RATE),
    ):
        with pytest.raises(ValueError, match=r"NaN.* at 18\.500 s in channel 1"):
            read()
    with pytest.raises(ValueError, match=r"at 0\.050 s"):
        estimate_pitch(sound[round(18.45 * RATE) :][:1280], RATE)
    assert read_window(path, 1.0).duration_s == 0.08


def transient(kind):
    time_s = np.arange(round(0.15 * RATE)) / RATE
    noise = np.random.default_rng(2).standard_normal(time_s.size)
    return {
        "click": 30 * noise * (time_s < 0.002),
        "plosive": 6 * noise * (time_s < 0.04),
        "thump": 12 * np.sin(2 * np.pi * 60 * time_s) * np.exp(-time_s / 0.03),
    }[kind]


@pytest.mark.parametrize("kind", ["click", "plosive", "thump"])
@pytest.mark.parametrize("at_s", [0.0, 0.2, 0.45, 0.9, 1.8])
@pytest.mark.parametrize("decay_s", [np.inf, 0.6])
def test_a_transient_before_in_or_after_a_note_does_not_win(tmp_path, kind, at_s, decay_s):
    sound = 1e-3 * np.random.default_rng(3).standard_normal(2 * RATE)
    sound[8000:24000] += 10 * tone(220, 1) * np.exp(-np.arange(RATE) / RATE / decay_s)
    extra = np.zeros_like(sound)
    extra[round(at_s * RATE) :][:2400] = transient(kind)
    soundfile.write(path := tmp_path / "a.wav", sound + extra, RATE, "FLOAT")
    span = slice(first := round(read_window(path).start_s * RATE), first + 1280)
    assert sound[span].var() > 0.1 and extra[span].var() < 0.3 * sound[span].var()


def test_a_short_note_beats_the_noise_around_it(tmp_path):
    sound = 0.01 * np.random.default_rng(4).standard_normal(2 * RATE)
    sound[16000:17600] += tone(220, 0.1)
    soundfile.write(path := tmp_path / "a.wav", sound, RATE)
    assert 0.99 < read_window(path).start_s < 1.03


@pytest.mark.needs(FAULTS)
@pytest.mark.parametrize(
    ("name", "duration_s", "f0_hz"),
    [
        ("files/no-length.mp3", 4.5, 220),
        ("files/no-length.flac", 1, 220),
        ("files/gsm.wav", 1, 150),
        ("files/unfinished-header.wav", 2, None),
        ("pitch/plosive-then-note.flac", None, 220),
        ("pitch/thump-then-note.flac", None, 220),
    ],
)
def test_the_reported_files(earless, name, duration_s, f0_hz):
    window = read_window(FAULTS / name)
    if duration_s:
        assert len(whole(FAULTS / name)) / window.rate_hz == pytest.approx(duration_s, abs=0.05)
    if f0_hz:
        found = estimate_pitch(window.sound, window.rate_hz, earless).f0_hz
        assert found == pytest.approx(f0_hz, rel=0.01)


def test_every_window_of_a_short_flac_is_read(tmp_path):
    """FFmpeg cannot seek to some places near the end of one."""
    for seed in range(6):
        sound = 0.3 * np.sin(np.arange(16000) / 9) * np.exp(-np.arange(16000) / 3000 * (seed % 3))
        sound += 10.0 ** -(1 + seed) * np.random.default_rng(seed).standard_normal(16000)
        soundfile.write(path := tmp_path / f"{seed}.flac", sound, 32000)
        whole = soundfile.read(path)[0]
        for first in range(0, 15700, 997):
            window = read_window(path, first / 32000, 0.01)
            assert np.array_equal(window.sound[:, 0], whole[first : first + 320])
