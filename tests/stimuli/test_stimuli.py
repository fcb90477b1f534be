from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from bayespitch.stimuli import (
    REGIONS_HZ,
    TABLE_5_1,
    add_masker,
    add_ramps,
    band_gain,
    click_target,
    click_train,
    edge_noise,
    harmonic_complex,
    modulated_noise,
    modulated_tone,
    noise,
    partials,
    pure_tone,
    rippled_noise,
    shepard_tone,
    tone_target,
    transposed_tone,
)

RATE = 32000


def lines(sound, rate_hz=RATE, floor=1e-9):
    """The complex amplitude, a sine being real, of each line of a sound with whole cycles."""
    spectrum = 2j * np.fft.rfft(sound) / sound.size
    return {
        round(k * rate_hz / sound.size, 6): spectrum[k]
        for k in np.flatnonzero(np.abs(spectrum) > floor)
    }


def band_db(sound, low_hz, high_hz, rate_hz=RATE):
    frequency_hz, density = signal.welch(sound, rate_hz, "blackmanharris", 2048, detrend=False)
    return 10 * np.log10(density[(frequency_hz >= low_hz) & (frequency_hz <= high_hz)].mean())


def correlation(sound, lag):
    return np.mean(sound[lag:] * sound[:-lag])


def residue(mixture, sound):
    """What is left of a mixture without its projection on a sound, and that projection."""
    part = sound * (mixture @ sound) / (sound @ sound)
    return mixture - part, part


def test_partials_have_the_amplitudes_and_phases_given():
    found = lines(partials([100, 250], amplitudes=[3, -4], phases_rad=[0.5, 1.0]))
    assert found == pytest.approx(
        {100: 0.6 * 2**0.5 * np.exp(0.5j), 250: -0.8 * 2**0.5 * np.exp(1j)}
    )
    assert lines(pure_tone(6400)) == pytest.approx({6400: 2**0.5})


@pytest.mark.parametrize(
    ("phase", "expected"),
    [("sine", [1, 1, 1]), ("cosine", [1j, 1j, 1j]), ("alternating", [1j, 1, 1j])],
)
def test_a_complex_has_its_ranks_and_phases(phase, expected):
    found = lines(harmonic_complex(250, [4, 5, 8], phase=phase))
    assert list(found) == [1000, 1250, 2000]
    assert list(found.values()) == pytest.approx(np.sqrt(2 / 3) * np.array(expected))


def test_a_complex_fills_the_band_by_default():
    assert list(lines(harmonic_complex(250, phase="random"))) == list(range(250, 16000, 250))


@pytest.mark.parametrize("order", [1, 4, 7])
def test_the_band_is_scipys_butterworth(order):
    frequency_hz = np.linspace(0, RATE / 2, 200)
    edges = [
        signal.butter(order, f, side, fs=RATE, output="sos")
        for f, side in ((1375, "high"), (1875, "low"))
    ]
    expected = signal.sosfreqz(np.vstack(edges), frequency_hz, fs=RATE)[1]
    assert band_gain(frequency_hz, REGIONS_HZ["MID"], order, RATE) == pytest.approx(expected)


def test_a_band_weights_shifted_partials_where_they_land():
    options = {"band_hz": REGIONS_HZ["MID"], "order": 4, "gain": np.sqrt, "shift_hz": 25}
    found = lines(harmonic_complex(200, range(5, 13), **options))
    frequency_hz = np.arange(1025, 2426, 200)
    expected = np.abs(band_gain(frequency_hz, REGIONS_HZ["MID"], 4, RATE)) * np.sqrt(frequency_hz)
    assert list(found) == list(frequency_hz)
    assert list(found.values()) == pytest.approx(2**0.5 * expected / np.linalg.norm(expected))


def test_one_harmonic_is_mistuned():
    sound = harmonic_complex(200, range(1, 5), 0.5, mistuned_rank=3, mistuning_percent=-3)
    assert list(lines(sound)) == [200, 400, 582, 800]


@pytest.mark.parametrize(("phase", "rate_hz"), [("sine", 250), ("alternating", 500)])
def test_alternating_phase_doubles_the_envelopes_rate(phase, rate_hz):
    sound = harmonic_complex(250, band_hz=REGIONS_HZ["HIGH"], phase=phase)
    envelope = lines(np.abs(signal.hilbert(sound)))
    assert max(envelope.keys() - {0}, key=lambda f: abs(envelope[f])) == rate_hz


@pytest.mark.parametrize("depth", [0.5, 1, 2])
def test_a_sam_tone_has_two_sidebands(depth):
    found = lines(modulated_tone(2040, 200, 0.1, depth=depth))
    assert list(found) == [1840, 2040, 2240]
    assert np.abs(list(found.values())) / abs(found[2040]) == pytest.approx(
        [depth / 2, 1, depth / 2]
    )


def test_sam_noise_is_white_with_a_periodic_power():
    sound = modulated_noise(200, 4.0)
    assert abs(correlation(sound, 160)) < 0.02
    power = np.mean(sound.reshape(-1, 160) ** 2, axis=0)
    assert power == pytest.approx((1 + np.sin(np.pi * np.arange(160) / 80)) ** 2 / 1.5, rel=0.25)


def test_a_transposed_tone_is_the_rectified_and_filtered_product():
    rate_hz, time_s = 960_000, np.arange(96_000) / 960_000
    expected = 0
    for modulator, carrier in ((300, 4000), (400, 6350), (500, 10080)):
        rectified = np.maximum(np.sin(2 * np.pi * modulator * time_s), 0)
        sos = signal.butter(2, carrier / 5, fs=rate_hz, output="sos")
        expected += signal.sosfiltfilt(sos, rectified) * np.sin(2 * np.pi * carrier * time_s)
    middle = expected[24_000:72_000:30]
    sound = transposed_tone(duration_s=0.05, offset_s=0.025)
    # The digital filters differ by the warping of their two rates.
    assert np.std(sound - middle / middle.std()) < 0.005
    whole = transposed_tone()
    assert band_db(whole, 0, 600) < band_db(whole, 3900, 4100) - 60


@pytest.mark.parametrize("gain", [1, -1])
@pytest.mark.parametrize("n", [1, 4])
@pytest.mark.parametrize("network", ["add-same", "add-original"])
def test_rippled_noise_has_the_autocorrelation_of_its_taps(gain, n, network):
    taps = np.array([gain**k * (comb(n, k) if network == "add-same" else 1) for k in range(n + 1)])
    expected = np.append(np.correlate(taps, taps, "full")[n + 1 :], 0) / (taps @ taps)
    sound = rippled_noise(0.004, 4.0, gain=gain, iterations=n, network=network)
    found = [correlation(sound, 128 * k) for k in range(1, n + 2)]
    assert found == pytest.approx(expected, abs=0.02)


def test_a_fractional_delay_falls_between_two_lags():
    sound = rippled_noise(100.25 / RATE, 4.0)
    found = [correlation(sound, lag) for lag in range(98, 104)]
    assert found == pytest.approx(np.sinc(np.arange(98, 104) - 100.25) / 2, abs=0.015)


def test_rippled_noise_is_low_passed():
    plain, dull = (rippled_noise(0.004, 2.0, low_pass_hz=f) for f in (np.inf, 4000))
    drops = [
        band_db(dull, f - 40, f + 40) - band_db(plain, f - 40, f + 40) for f in (500, 4000, 8000)
    ]
    # An octave up is tan(π/4)/tan(π/8) times the cut-off, once warped.
    octave_db = 120 * np.log10(np.tan(np.pi / 8))
    assert np.subtract(drops[1:], drops[0]) == pytest.approx([-3.01, octave_db], abs=0.2)


@pytest.mark.parametrize(("side", "sign"), [("low-pass", 1), ("high-pass", -1)])
def test_edge_noise_ends_at_its_edge(side, sign):
    sound = edge_noise(1000, 1.0, side=side)
    assert sign * (band_db(sound, 700, 900) - band_db(sound, 1100, 1300)) > 80


def test_noise_can_have_an_exact_spectrum():
    def gain(frequency_hz):
        return np.maximum(frequency_hz / 600, 1) ** (-1 / 3)

    sound = noise(0.15, gain=gain, exact_spectrum=True)
    relative = np.abs(np.fft.rfft(sound))[1:] / gain(np.fft.rfftfreq(4800, 1 / RATE)[1:])
    assert relative == pytest.approx(relative[0])
    assert np.abs(sound).max() < 6  # the phases are random, not those of a click


def test_a_shepard_tone_is_octaves_under_a_bell():
    found = lines(shepard_tone(400, centre_hz=800, sd_octaves=2))
    assert list(found) == [25 * 2**k for k in range(10)]
    assert abs(found[200] / found[800]) == pytest.approx(np.exp(-0.5))
    assert shepard_tone(311.1) == pytest.approx(shepard_tone(622.2))


@pytest.mark.parametrize(
    ("form", "shape"),
    [
        ("square", lambda u: np.sign(0.5 - u) * (u > 0) * (u < 1)),
        ("sine", lambda u: np.sin(2 * np.pi * u) * (u > 0) * (u < 1)),
        ("gaussian", lambda u: (0.5 - u) * np.exp(-18 * (u - 0.5) ** 2)),
        ("doublet", lambda u: np.isclose(u, 0) * 1.0 - np.isclose(u, 1)),
        ("unipolar", lambda u: 1.0 * (u > 0) * (u < 1)),
    ],
)
def test_clicks_have_their_form_and_ratio(form, shape):
    rate_hz = 1_000_000
    u = (np.arange(4000) - 1000) / 400
    expected = 2.25 * shape(u) + shape(u - 5)
    sound = click_train(2.25, 0.004, rate_hz, width_s=0.0004, form=form, offset_s=-0.001)
    assert np.corrcoef(sound, expected)[0, 1] > 0.998


@pytest.mark.parametrize("ratio", [1, 1.69, 4])
def test_the_ratio_sets_the_odd_harmonics(ratio):
    found = lines(click_train(ratio, 0.06, 44000), 44000, floor=-1)
    click = {f: np.sin(np.pi * f * 0.00015) ** 2 / f for f in (750, 1000)}
    relative = abs(found[750] / found[1000]) * click[1000] / click[750]
    assert relative == pytest.approx((ratio - 1) / (ratio + 1), abs=1e-9)


def test_dark_clicks_are_the_settled_output_of_a_causal_filter():
    sos = signal.butter(6, 3000, fs=44000, output="sos")
    expected = signal.sosfilt(sos, click_train(2, 0.12, 44000))[2640:]
    assert click_train(2, 0.06, 44000, low_pass_hz=3000) == pytest.approx(expected / expected.std())


@pytest.mark.parametrize(("masker", "fall_db"), [("white", 0), ("pink", 6.02), ("low-pass", 36.6)])
def test_maskers_have_their_level_and_slope(masker, fall_db):
    tone = pure_tone(10000, 8.0)
    rest, part = residue(add_masker(5 * tone, RATE, -6, masker), tone)
    assert 10 * np.log10(part.var() / rest.var()) == pytest.approx(-6, abs=0.1)
    assert band_db(rest, 480, 520) - band_db(rest, 1950, 2050) == pytest.approx(fall_db, abs=1)


def test_a_masker_is_independent_of_a_noise_with_its_seed():
    sound = noise(1.0, seed=3)
    mixed = add_masker(sound, RATE, 0, seed=3)
    assert np.mean(mixed * sound) == pytest.approx(0.5**0.5, abs=0.02)


def test_ramps_are_raised_cosines():
    sound = add_ramps(np.ones(100), 1000, 0.01)
    rise = (1 - np.cos(np.pi * (np.arange(10) + 0.5) / 10)) / 2
    assert sound / sound[50] == pytest.approx(np.r_[rise, np.ones(80), rise[::-1]])


def test_table_5_1_has_its_nineteen_conditions():
    assert len({condition.name for condition in TABLE_5_1}) == 19
    for condition in TABLE_5_1:
        dark = condition.timbre == "dark"
        if condition.kind == "clicks":
            clean = click_train(condition.value, 0.4, 44000, low_pass_hz=3000 if dark else np.inf)
        else:
            ranks = range(1, (3500 if dark else 20000) // condition.value + 1)
            clean = harmonic_complex(condition.value, ranks, 0.4, 44000)
        rest, part = residue(condition.sound(duration_s=0.4), clean)
        snr_db = -6 if condition.timbre == "noisy" else 0
        assert 10 * np.log10(part.var() / rest.var()) == pytest.approx(snr_db, abs=0.7)
        assert band_db(rest, 3000, 20000, 44000) < band_db(rest, 0, 800, 44000) - 40


def test_a_targets_masker_can_have_a_sheer_edge():
    sloping, sheer = (tone_target(500, duration_s=0.5, noise_order=order) for order in (6, None))
    assert band_db(sheer, 1200, 1300, 44000) < band_db(sloping, 1200, 1300, 44000) - 60


def test_a_triplet_has_its_target_between_two_flankers():
    triplet = click_target(2.25, "dark", flanked=True, seed=4)
    first, gap, target, other_gap, last = np.split(triplet, np.cumsum([2640, 4400, 2640, 4400]))
    assert not gap.any() and not other_gap.any() and last.size == 2640
    assert target / first.std() == pytest.approx(click_target(2.25, "dark", seed=4), rel=0.01)
    flanker = harmonic_complex(353, range(2, 21), 0.06, 44000)
    for sound in (first, last):
        assert np.corrcoef(sound, flanker)[0, 1] == pytest.approx(0.5**0.5, abs=0.06)
    assert not np.allclose(first, last)


STEADY = [
    pure_tone,
    shepard_tone,
    lambda f, *timing, **options: harmonic_complex(f, None, *timing, phase="random", **options),
    lambda f, *timing, **options: modulated_tone(3000, f, *timing, **options),
    lambda f, *timing, **options: transposed_tone(f, 4000, *timing, **options),
    lambda f, *timing, **options: click_train(2, *timing, interval_s=1 / f, **options),
]
RANDOM = [
    modulated_noise,
    edge_noise,
    lambda f, *timing, **options: rippled_noise(1 / f, *timing, iterations=3, **options),
    lambda f, *timing, **options: tone_target(f, "noisy", *timing, **options),
]
FREQUENCIES, RATES = st.floats(80, 2000), st.sampled_from([16000, 22050, 44100, 96000])


@pytest.mark.parametrize("make", STEADY)
@given(FREQUENCIES, RATES, st.integers(1, 100))
def test_an_offset_is_a_later_stretch_of_the_same_sound(make, frequency_hz, rate_hz, skipped):
    later = make(frequency_hz, 300 / rate_hz, rate_hz, offset_s=skipped / rate_hz)
    expected = make(frequency_hz, (300 + skipped) / rate_hz, rate_hz)[skipped:]
    assert later == pytest.approx(expected / np.sqrt(np.mean(expected**2)), abs=1e-8)


@pytest.mark.parametrize("make", RANDOM)
@given(FREQUENCIES, RATES, st.integers(0, 2**32))
def test_noises_have_unit_rms_and_follow_their_seed(make, frequency_hz, rate_hz, seed):
    sound, same, other = (make(frequency_hz, 0.02, rate_hz, seed=seed + k) for k in (0, 0, 1))
    assert sound.size == round(0.02 * rate_hz) and np.mean(sound**2) == pytest.approx(1)
    assert np.array_equal(sound, same) and not np.allclose(sound, other)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pure_tone(16000), "Nyquist"),
        (lambda: pure_tone(np.nan), "frequency_hz must be a positive"),
        (lambda: pure_tone(100, 1e-6), "not between 1 and"),
        (lambda: pure_tone(100, 1e6), "not between 1 and"),
        (lambda: harmonic_complex(250, [64]), "harmonic 64.*Nyquist"),
        (lambda: harmonic_complex(250, []), "at least one harmonic"),
        (lambda: harmonic_complex(0.01), "too low"),
        (lambda: harmonic_complex(250, [1], shift_hz=-300), "harmonic 1 must be a positive"),
        (lambda: harmonic_complex(250, [1, 2], amplitudes=[1, 2, 3]), "3 values, but there are 2"),
        (lambda: harmonic_complex(250, [1, 2], mistuning_percent=3), "mistuned_rank"),
        (lambda: harmonic_complex(250, phase="sin"), "one of sine"),
        (lambda: harmonic_complex(250, band_hz=(10, 20), order=None), "silent"),
        (lambda: noise(band_hz=(500, 100)), "must rise"),
        (lambda: modulated_tone(15900, 200), "upper sideband"),
        (lambda: transposed_tone([100, 200], 4000), "2 modulators but 1 carriers"),
        (lambda: rippled_noise(0.1, iterations=8), "past the limit"),
        (lambda: click_train(width_s=0.003), "width_s must be from"),
        (lambda: click_target(2, "bright"), "one of broad"),
        (lambda: add_masker(np.ones((9, 2)), RATE, 0), "one dimension"),
        (lambda: add_ramps(pure_tone(100), RATE, 0.05), "ramp_s must be from"),
    ],
)
def test_impossible_stimuli_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
