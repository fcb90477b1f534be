"""The spike code, its learning, reverse correlation, and their ties to the model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from typer.testing import CliRunner

from bayespitch.analysis import Kernels, fit_gammatone, reverse_correlation, spike_code
from bayespitch.analysis.coding import code, efficiency
from bayespitch.analysis.coding.pursuit import pursue
from bayespitch.analysis.experiments.coding import recovered
from bayespitch.analysis.rivals import LATER_RIVALS
from bayespitch.cli.main import app
from bayespitch.inference import estimate_pitch
from bayespitch.models import hear, load_spec
from bayespitch.models.ears.filters import LowPass
from bayespitch.models.ears.poisson import PoissonNerve
from bayespitch.stimuli import add_masker, harmonic_complex, speech_contour, voice

SPEECH = Path(__file__).resolve().parents[3] / "shared/data/voices/arctic_bdl_a0001.flac"


def talk(duration_s=1.0, rate_hz=16000):
    return voice(speech_contour(140, duration_s, rate_hz), rate_hz)


def snr_db(sound, rebuilt):
    return 10 * np.log10(np.var(sound) / np.mean((sound - rebuilt) ** 2))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(3, 300), min_size=1, max_size=4), st.integers(1, 700))
def test_the_spikes_are_those_of_plain_matching_pursuit(lengths, samples):
    rng = np.random.default_rng(samples)
    kernels = Kernels.of(rng.normal(size=length) for length in lengths)
    left = np.pad(rng.normal(size=samples), (0, 300))
    found = pursue(left[:samples], kernels, np.inf, min(samples, 12))
    for start, number, amplitude in zip(*found, strict=True):
        products = np.array([np.correlate(left, shape)[:samples] for shape in kernels.shapes])
        assert amplitude == pytest.approx(products[number, start], abs=1e-4)
        assert abs(amplitude) == pytest.approx(np.abs(products).max(), abs=1e-4)
        left[start : start + lengths[number]] -= amplitude * kernels.shapes[number]


@pytest.mark.needs(SPEECH)
def test_a_sentence_takes_the_spikes_that_mptk_needs():
    sound, rate_hz = soundfile.read(SPEECH)
    assert len(spike_code(sound, rate_hz).spikes) / sound.size * rate_hz == pytest.approx(
        1354, abs=2
    )


@pytest.mark.parametrize(
    ("rate_hz", "gain", "wanted_db"), [(16000, 1, 30), (44100, 1e-4, 10), (8000, 3e4, 20)]
)
def test_the_resynthesis_has_the_sounds_rate_scale_and_mean(rate_hz, gain, wanted_db):
    sound = gain * (talk(0.5, rate_hz) + 0.3)
    found = spike_code(np.c_[0 * sound, sound], rate_hz, wanted_db)
    assert wanted_db <= found.snr_db < wanted_db + 0.1
    assert snr_db(sound, found.resynthesise()) == pytest.approx(wanted_db, abs=0.3)
    assert found.spikes["time_s"].is_monotonic_increasing


def test_a_long_sound_is_coded_in_stretches_at_little_cost(monkeypatch):
    sound = talk(4.0) * np.repeat([1, 0.02, 0, 1], 16000)
    whole = spike_code(sound, 16000)
    monkeypatch.setattr(code, "_STRETCH", 8192)
    cut = spike_code(sound, 16000)
    assert snr_db(sound, cut.resynthesise()) == pytest.approx(20.05, abs=0.1)
    assert len(cut.spikes) < 1.1 * len(whole.spikes)


@pytest.mark.parametrize("place", [0, 900, 1699])
def test_a_click_is_coded_wherever_it_lies(place):
    (click,) = np.eye(1, 1700, place)
    assert snr_db(click, spike_code(click, 16000, 6).resynthesise()) >= 5.9


def test_what_cannot_be_coded_is_said():
    silent = spike_code(np.zeros(500), 16000)
    assert (len(silent.spikes), silent.snr_db, silent.resynthesise().any()) == (0, None, False)
    assert (
        "above the kernels' band"
        in spike_code(np.cos(2.0 * np.arange(24000)) + talk(0.5, 48000), 48000).notes[0]
    )
    narrow = Kernels.of([np.hanning(200)])
    assert "reach only" in spike_code(talk(0.3), 16000, kernels=narrow).notes[0]
    with pytest.raises(ValueError, match="snr_db"):
        spike_code(talk(), 16000, np.nan)
    with pytest.raises(ValueError, match="has no kernels"):
        spike_code(talk(), 16000, kernels="coupled")


def test_planted_kernels_are_learnt_again():
    assert recovered(np.random.default_rng(0), 150).min() > 0.95


@pytest.mark.parametrize("block_code", [efficiency.by_fourier, efficiency.by_wavelets])
def test_white_noise_costs_what_a_uniform_quantiser_must(block_code):
    """A quarter of a bit over Shannon's bound, at high rates (Gish & Pierce)."""
    (rate,) = efficiency.rates([np.random.default_rng(0).normal(size=2**15)], block_code, [25.0])[0]
    assert rate == pytest.approx(25 / 20 * np.log2(10) + 0.254, abs=0.03)


def test_a_sound_of_a_few_kernels_costs_little_as_spikes():
    sound = np.tile(np.pad(Kernels.gammatones().shapes[15], (0, 777)), 16)
    spikes = efficiency.rates([sound], efficiency.by_spikes(Kernels.gammatones()), [15.0])
    assert spikes < efficiency.rates([sound], efficiency.by_fourier, [15.0]) / 10


@pytest.mark.parametrize("centre_hz", [400.0, 1500.0, 7000.0])
def test_reverse_correlation_finds_a_fibres_filter_only_where_it_is_phase_locked(centre_hz):
    rng, ear = np.random.default_rng(0), PoissonNerve(channels=1, min_hz=centre_hz, fibres=100.0)
    noise = 4 * rng.normal(size=20 * 32000)
    counts = ear.nerve(32000, 1.0).draw(noise, rng)[:, 0].astype(int)
    revcor = reverse_correlation(noise, 32000, np.repeat(np.arange(noise.size), counts) / 32000)
    fit = fit_gammatone(revcor, 32000)
    assert (fit.explained > 0.9) if centre_hz < 3000 else (fit.explained < 0.2)
    if centre_hz < 3000:
        assert fit.centre_hz == pytest.approx(centre_hz, rel=0.03)
        assert fit.bandwidth_hz == pytest.approx(24.7 + 0.108 * centre_hz, rel=0.15)


def test_a_gammatone_of_scipys_is_fitted():
    fit = fit_gammatone(
        np.pad(signal.gammatone(700, "fir", numtaps=600, fs=16000)[0], (16, 0)), 16000
    )
    assert fit[:4] == pytest.approx((700, 24.7 + 0.108 * 700, 0.001, 1), rel=0.01)


def test_a_long_low_pass_filter_is_still_a_convolution():
    low_pass, (x, y) = LowPass(100.0, 16000), np.random.default_rng(0).normal(size=(2, 900, 3))
    assert low_pass.forward(x) == pytest.approx(signal.lfilter(low_pass.taps, 1, x, axis=0))
    assert np.sum(low_pass.forward(x) * y) == pytest.approx(np.sum(x * low_pass.adjoint(y)))


def test_an_ear_of_gammatone_kernels_hears_as_the_gammatone_ear_does():
    table = {"channels": 12, "min_hz": 100.0, "max_hz": 6000.0, "noise_sd": 0.25}
    spec = load_spec("coupled").edit(sound={"sample_rate_hz": 16000}, ear=table)
    own, sound = (
        Kernels.gammatones(12).as_ear(spec),
        harmonic_complex(310, range(2, 7), 0.02, 16000),
    )
    ours, theirs = (one.nerve.mean_response(4 * sound) for one in (own, spec))
    assert np.abs(ours - theirs).max() < 0.02 * theirs.max()
    assert estimate_pitch(sound, 16000, own).f0_hz == pytest.approx(310, rel=0.005)
    assert own.edit(ear={"kind": "gammatone"}).ear == spec.ear


@pytest.mark.parametrize("name", LATER_RIVALS)
@pytest.mark.parametrize("f0_hz", [131.0, 237.3])
def test_the_later_rivals_hear_a_missing_fundamental(name, f0_hz):
    if name == "swiftf0":
        pytest.importorskip("swift_f0")
    sound, tried_hz = (
        add_masker(harmonic_complex(f0_hz, range(2, 9), 0.2), 32000, 20),
        np.geomspace(80, 900, 2000),
    )
    assert tried_hz[LATER_RIVALS[name].score(sound, 32000, tried_hz).argmax()] == pytest.approx(
        f0_hz, rel=0.01
    )
    assert np.isfinite(LATER_RIVALS[name].score(sound[:99], 32000, [1e-300, 1e300])).all()


def test_the_commands_learn_kernels_and_code_with_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("talk.wav", sound := 0.05 * talk(2.0), 16000, "FLOAT")

    def run(line):
        done = CliRunner().invoke(app, line.split())
        assert done.exit_code == 0, done.output
        return done.stdout

    run("learn-kernels talk.wav --out own.toml --count 16 --steps 80 --plot own.png")
    line = "spikes talk.wav --snr 12 --json --out a.csv --plot a.png --resynthesis a.wav"
    fixed, learnt = (json.loads(run(line + more)) for more in ("", " --kernels own.toml"))
    assert learnt["spikes"] == len(pd.read_csv("a.csv", comment="#")) < fixed["spikes"]
    assert snr_db(sound, soundfile.read("a.wav")[0]) == pytest.approx(12, abs=0.1)
    for _ in range(2):  # the second spec is compared with the first, which has been used
        assert hear(sound[:800], 16000, "own.toml").sizes["channel"] == 16
