import pickle
import subprocess
import sys

import numpy as np
import pytest
from gammatone import filters
from hypothesis import given
from hypothesis import strategies as st
from lauscher.transformations.hair_cell import HairCell
from scipy import signal, stats

from bayespitch.analysis.rivals import (
    RIVALS,
    Goldstein,
    LagWeights,
    MeddisNerve,
    Nerve,
    SummaryAutocorrelation,
    Terhardt,
    TonalAnalysis,
    Wightman,
)
from bayespitch.analysis.rivals.lags import at_periods
from bayespitch.analysis.rivals.nerve import NERVE_RATE_HZ, hair_cell
from bayespitch.analysis.rivals.rival import RATE_HZ
from bayespitch.analysis.rivals.terhardt import spectral_weights, virtual_pitches
from bayespitch.analysis.rivals.tonal import Partials, bark, excess_db
from bayespitch.models import load_spec
from bayespitch.models.ears.filters import threshold_db
from bayespitch.stimuli import (
    REGIONS_HZ,
    add_masker,
    click_target,
    click_train,
    harmonic_complex,
    modulated_noise,
    modulated_tone,
    noise,
    partials,
    pure_tone,
    rippled_noise,
    transposed_tone,
)


def heard(rival, sound, low_hz, high_hz, rate_hz=32000):
    f0_hz = np.geomspace(low_hz, high_hz, 3000)
    return f0_hz[RIVALS.get(rival, rival).score(sound, rate_hz, f0_hz).argmax()]


def fraction_high(rival, ratio, timbre):
    sounds = [click_target(ratio, timbre, seed=seed) for seed in range(10)]
    return np.mean([RIVALS[rival].score(s, 44000, [250, 500]).argmax() for s in sounds])


@pytest.mark.parametrize("name", RIVALS)
def test_every_rival_hears_a_missing_fundamental(name):
    sound = add_masker(harmonic_complex(237.3, range(2, 9)), 32000, 20)
    assert heard(name, sound, 130, 900) == pytest.approx(237.3, rel=0.01)


@pytest.mark.parametrize("name", RIVALS)
def test_gain_offset_and_rate_do_not_matter(name):
    f0_hz, rival = np.geomspace(100, 1000, 500), RIVALS[name]
    slow, fast = (harmonic_complex(210, range(2, 9), 0.08, rate) for rate in (16000, 96000))
    expected = rival.score(fast, 96000, f0_hz)
    assert rival.score(1e-200 * (fast + 3), 96000, f0_hz) == pytest.approx(expected, abs=1e-4)
    assert rival.score(slow, 16000, f0_hz) == pytest.approx(expected, abs=0.01 * np.ptp(expected))


@pytest.mark.parametrize("name", RIVALS)
@given(st.floats(0.002, 0.04), st.sampled_from([16000, 22050, 44100, 96000]), st.floats(-40, 60))
def test_any_candidate_has_a_finite_score_of_its_own(name, duration_s, rate_hz, snr_db):
    sound = add_masker(harmonic_complex(700, [1, 2, 3], duration_s, rate_hz), rate_hz, snr_db)
    f0_hz = np.array([[1e-300, 3.0, 350.0], [700.0, 3e4, 1e300]])
    scores = RIVALS[name].score(sound, rate_hz, f0_hz)
    assert scores.shape == (2, 3) and np.isfinite(scores).all()
    assert RIVALS[name].score(sound, rate_hz, [700.0]) == pytest.approx(scores[1, 0])


@pytest.mark.parametrize("rival", RIVALS.values(), ids=RIVALS)
def test_a_rival_is_its_settings(rival):
    assert pickle.loads(pickle.dumps(rival)) == rival == type(rival)(**rival.model_dump())


@pytest.mark.parametrize(
    ("sound", "f0_hz", "message"),
    [
        (np.full(999, 0.1), 100, "silent"),
        (np.full(999, np.nan), 100, "NaN"),
        (np.ones((999, 2)), 100, "one dimension"),
        (np.arange(9), 100, "at least 2 ms"),
        (np.arange(999), [100, 0], "positive"),
    ],
)
def test_what_cannot_be_scored_is_refused(sound, f0_hz, message):
    with pytest.raises(ValueError, match=message):
        RIVALS["sacf"].score(sound, 32000, f0_hz)


def test_the_rivals_do_not_import_pytensor():
    code = "import sys, bayespitch.analysis.rivals; sys.exit('pytensor' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_nerve_is_the_bayesian_models_with_a_sharp_rectifier():
    spec = load_spec("coupled").edit(sound={"sample_rate_hz": RATE_HZ}, ear={"sharpness": 1000.0})
    sound = 10 * noise(0.03, RATE_HZ)
    expected = spec.nerve.mean_response(sound)[::2]
    np.testing.assert_allclose(Nerve().respond(sound), expected, atol=1e-3)


def test_the_filters_are_slaneys():
    nerve, sound = Nerve(), noise(0.1, RATE_HZ)
    expected = filters.erb_filterbank(sound, filters.make_erb_filters(RATE_HZ, nerve.centre_hz))
    # His filters are a sample ahead, and approximate the gammatone less well towards Nyquist.
    ours, theirs = nerve.gammatone.forward(sound)[1:], expected.T[:-1]
    assert ours.std(axis=0) == pytest.approx(theirs.std(axis=0), rel=0.01)
    envelopes = np.abs(signal.hilbert([ours, theirs], axis=1))
    assert stats.pearsonr(*envelopes).statistic.min() > 0.98


@pytest.mark.parametrize("rms", [0, 10, 1000])
def test_the_hair_cell_is_lauschers(rms):
    motion = rms * pure_tone(1000, 0.1, 20000)
    expected = 20000 * HairCell(x=66.31)._meddis(motion, 20000)
    np.testing.assert_allclose(hair_cell(motion[:, None], 20000.0)[:, 0], expected, rtol=1e-9)


def test_30_db_spl_drives_the_hair_cell_with_an_rms_of_one():
    nerve, tone = MeddisNerve(level_db=30), pure_tone(1000, 0.1, RATE_HZ)
    expected = hair_cell(nerve.gammatone.forward(tone), RATE_HZ)[-960:].std(axis=0).max()
    assert nerve.respond(tone)[-480:].std(axis=0).max() == pytest.approx(expected, rel=0.02)


def test_a_rival_takes_every_form_of_seed():
    seeds = (np.random.default_rng(1), np.random.default_rng(1), None, None)
    sound = harmonic_complex(200, [2, 3, 4])
    a, b, c, d = (RIVALS["goldstein"].score(sound, 32000, [200], seed)[0] for seed in seeds)
    assert a == b and c != d


def test_the_meddis_nerve_rests_and_then_saturates():
    tone = pure_tone(1000, 0.3, RATE_HZ)
    quiet, loud, louder = (
        MeddisNerve(level_db=level).respond(tone)[-1200:].mean(axis=0).max()
        for level in (10, 100, 120)
    )
    assert quiet == pytest.approx(64.77, abs=0.05) and 95 < loud < louder < 102


@pytest.mark.parametrize("name", [name for name in RIVALS if name.startswith("sacf")])
def test_the_summary_is_that_of_leaky_integrators(name):
    rival = RIVALS[name]
    rates = rival.nerve.respond(noise(0.03, RATE_HZ))
    lags = np.array([0, 7, 48, 96, 400])
    centred, centre_hz = rates - rival.remove_mean * rates.mean(axis=0), rival.nerve.centre_hz
    products = np.array([np.pad(centred[k:] * centred[: 720 - k], ((k, 0), (0, 0))) for k in lags])
    keep, keep_slowly = 1.0, 0.0
    if rival.window_s:
        window_s = np.maximum(rival.window_s, rival.window_cycles / centre_hz)
        keep, products = np.exp(-1 / (NERVE_RATE_HZ * window_s)), products / window_s
    if rival.smoothing_s:
        keep_slowly = np.exp(-1 / (NERVE_RATE_HZ * rival.smoothing_s))
    fast = slow = 0
    for t in range(720):
        fast = keep * fast + products[:, t]
        trapezoid = fast - bool(rival.smoothing_s) * products[:, t] / 2
        slow = keep_slowly * slow + (1 - keep_slowly) * trapezoid
    weights = rival.weights.at(centre_hz, lags / NERVE_RATE_HZ).T if rival.weights else 1
    expected = np.sum(weights * slow, axis=1)
    # Two integrators in a row differ a little from their continuous form.
    tolerance = 5e-3 if rival.smoothing_s else 1e-12
    assert rival.summary(rates)[lags] == pytest.approx(expected, abs=tolerance * expected[0])


def test_lag_weights_fade_into_a_shared_tail():
    weights = LagWeights().at(np.array([3000.0, 6000.0]), np.array([0.001, 11.8 / 3000, 0.04]))
    tail = 0.13 * (1 - 11.8 / 99)
    assert weights == pytest.approx(np.array([[4, (4 + tail) / 2, 0], [16, tail, 0]]))


def test_lags_are_read_between_samples_and_past_the_first_trough():
    f0_hz = np.geomspace(300, 20000, 999)
    found = at_periods(np.cos(np.pi * np.arange(200) / 4), 24000, f0_hz)
    assert found == pytest.approx(np.cos(2 * np.pi * 3000 / np.minimum(f0_hz, 6000)), abs=1e-3)


def test_autocorrelation_finds_a_period_to_a_fiftieth_of_a_sample():
    period = 32000 / heard("sacf", harmonic_complex(32000 / 100.4, range(3, 12)), 300, 340)
    assert period == pytest.approx(100.4, abs=0.02)


@pytest.mark.parametrize("f0_hz", [110.0, 173.0, 320.0])
def test_autocorrelation_agrees_with_slaneys_correlogram(f0_hz):
    toolbox = pytest.importorskip("python_auditory_toolbox.auditory_toolbox")
    sound = harmonic_complex(f0_hz, range(4, 9), 0.2, shift_hz=0.15 * f0_hz)
    channels = toolbox.ErbFilterBank(sound, toolbox.MakeErbFilters(32000, 80, 40))
    frame = toolbox.CorrelogramFrame(np.maximum(channels, 0), 400)
    expected = toolbox.CorrelogramPitch(frame[None], 400, 32000, 80, 1000)[0][0]
    assert 32000 / heard("sacf", sound, 80, 1000) == pytest.approx(32000 / expected, abs=1)


@pytest.mark.parametrize(
    ("sound", "expected_hz"),
    [
        (transposed_tone(), 100),
        (modulated_tone(2040, 200), 204),
        (modulated_noise(200, 0.5, band_hz=(4000, 12000)), 200),
        (rippled_noise(0.004, 0.3, iterations=4), 250),
        (rippled_noise(0.004, 0.3, iterations=4, gain=-1), 125),
        (harmonic_complex(125, band_hz=REGIONS_HZ["LOW"], phase="alternating"), 125),
        (harmonic_complex(125, band_hz=(6000, 8000), phase="alternating"), 250),
    ],
)
def test_autocorrelation_hears_what_section_2_4_2_says(sound, expected_hz):
    assert heard("sacf", sound, 80, 1000) == pytest.approx(expected_hz, rel=0.01)


def test_lag_weights_weaken_only_an_unresolved_pitch():
    low, high = (harmonic_complex(200, range(n, n + 5)) for n in (3, 20))
    plain, weighted = (
        RIVALS[name].score(high, 32000, 200) / RIVALS[name].score(low, 32000, 200)
        for name in ("sacf", "sacf-weighted")
    )
    assert plain > 0.95 and weighted < 0.1


def test_the_low_pass_form_is_biased_upwards_as_in_figure_5_14_and_if_loud_5_15():
    tone = modulated_tone(2040, 200, 0.06)
    loud = RIVALS["sacf-lowpass"].model_copy(update={"nerve": MeddisNerve(level_db=75)})
    assert heard(loud, tone, 150, 300) == pytest.approx(2040 / 9, rel=0.005)
    assert heard("sacf-lowpass", tone, 150, 300) == pytest.approx(2040 / 10, rel=0.005)
    broad, dark = (fraction_high("sacf-lowpass", 2.25, timbre) for timbre in ("broad", "dark"))
    assert broad > 0.5 > dark and fraction_high("sacf-lowpass", 4, "broad") < 0.5


def test_wightman_transforms_the_profile():
    class Rippled(Nerve):
        def respond(self, waveform):
            return 1 + np.cos(2 * np.pi * self.centre_hz / 800)[None]

    lag_ms = np.array([1.25, 2.0, 2.5])
    found = Wightman(nerve=Rippled(channels=512)).score(noise(), 32000, 1000 / lag_ms)
    assert found == pytest.approx([0.5, 0, 0], abs=0.002)


def test_wightman_needs_resolved_harmonics():
    resolved, unresolved = (harmonic_complex(250, range(n, n + 12)) for n in (4, 20))
    assert heard("wightman", resolved, 50, 800) == pytest.approx(250, rel=0.01)  # Figure 2.22
    strengths = [RIVALS["wightman"].score(s, 32000, 250) for s in (resolved, unresolved)]
    assert abs(strengths[1]) < 0.1 * strengths[0]
    assert fraction_high("wightman", 4, "broad") == 1  # section 5.4.3


@pytest.mark.parametrize("duration_s", [0.06, 0.08, 0.5])
def test_partials_are_found_with_their_levels(duration_s):
    sound = partials([403, 1207, 3011, 6000], duration_s, RATE_HZ, amplitudes=[7, 5, 1, 5])
    found = TonalAnalysis(level_db=60).partials(sound)
    assert found.frequency_hz == pytest.approx([403, 1207, 3011], abs=0.3)
    # A partial between two bins loses up to 1.42 dB.
    assert found.level_db == pytest.approx(40 + 20 * np.log10([7, 5, 1]) - 0.71, abs=0.72)


def test_the_excess_is_over_threshold_noise_and_neighbours():
    frequency_hz, level_db = np.array([1000.0, 1200.0]), np.array([70.0, 60.0])
    alone = excess_db(frequency_hz[:1], level_db[:1], 0)
    assert alone == pytest.approx(70 - threshold_db(frequency_hz[:1]))
    assert excess_db(frequency_hz[:1], level_db[:1], 1e5) == pytest.approx(20, abs=1e-3)
    assert bark(frequency_hz) == pytest.approx([8.51, 9.70], abs=0.01)
    apart = np.ptp(bark(frequency_hz))
    expected = [10 + 27 * apart, -10 + (24 + 0.23 - 14) * apart]
    assert excess_db(frequency_hz, level_db, 0) == pytest.approx(expected, abs=0.02)


def test_a_partial_is_masked_by_the_noise_within_half_a_bark():
    sound = add_masker(pure_tone(2000, 1.0, RATE_HZ), RATE_HZ, 0)
    found = TonalAnalysis().partials(sound)
    grid_hz = np.arange(1500.0, 2500.0)
    band_hz = np.sum(np.abs(bark(grid_hz) - bark(2000.0)) <= 0.5) - 5 * 12.5
    assert found.excess_db == pytest.approx([10 * np.log10(24000 / band_hz)], abs=0.7)


def test_terhardts_weights_for_two_partials():
    weights = spectral_weights(Partials(np.array([700.0, 1400.0]), None, np.array([15.0, 1e3])))
    assert weights == pytest.approx([1 - 1 / np.e, 1.1575**-0.5])
    pitch_hz, virtual = virtual_pitches(np.array([600.0, 816.0]), np.array([0.9, 0.4]))
    assert pitch_hz[0, 2] == 200 and virtual[0, 0] == 0
    assert virtual[0, 2] == pytest.approx(0.6 / 12**0.5 * (1 - 16 / 816 / 0.08) / (1 + 0.25**4))


def test_terhardt_hears_the_true_period_of_clean_clicks_and_no_pure_tone():
    for ratio, expected_hz in ((1, 500), (1.69, 250)):
        assert heard("terhardt", click_train(ratio), 60, 900) == pytest.approx(expected_hz, abs=1)
    assert not RIVALS["terhardt"].score(pure_tone(440), 32000, [220, 440]).any()
    assert heard(Terhardt(spectral_weight=0.5), pure_tone(440), 60, 900) == pytest.approx(
        440, abs=1
    )


def test_only_dominant_partials_propose_a_pitch():
    sound = partials([600, 4220])
    every, dominant = (Terhardt(dominance=d).score(sound, 32000, 4220 / 7) for d in (0.0, 0.7))
    assert dominant < 0.6 * every


def test_goldstein_is_equation_2_8_near_its_peaks():
    model, measured_hz = Goldstein(spurious=1e-30), np.array([1840.0, 2040.0, 2240.0])
    f0_hz = np.array([185.0, 203.0, 204.5, 227.0])
    mean_hz = f0_hz[:, None, None] * (np.arange(1, 16)[:, None] + np.arange(3))
    expected = stats.norm.logpdf(measured_hz, mean_hz, 0.01 * mean_hz / np.sqrt(mean_hz / 1000))
    expected = expected.sum(axis=2).max(axis=1) - 3 * np.log(1e-30 / 5000)
    assert model.log_likelihood(measured_hz, f0_hz) == pytest.approx(expected)


def test_goldsteins_estimates_scatter_as_his_theory_says():
    frequency_hz, f0_hz = np.array([600, 800, 1000]), np.linspace(192, 208, 400)
    sound, model = partials(frequency_hz), RIVALS["goldstein"]
    estimates = [f0_hz[model.score(sound, 32000, f0_hz, seed).argmax()] for seed in range(200)]
    expected = 200 / np.linalg.norm(frequency_hz / model.sd_hz(frequency_hz))
    assert np.std(estimates) == pytest.approx(expected, rel=0.15)  # three standard errors


def test_goldstein_passes_over_a_spurious_partial():
    sound = partials([130, 600, 800, 1000, 1200])
    assert heard(Goldstein(noisy=False), sound, 60, 900) == pytest.approx(200, abs=0.2)


def test_smoothing_needs_a_running_window():
    with pytest.raises(ValueError, match="set window_s"):
        SummaryAutocorrelation(smoothing_s=0.1)
