"""Every editable piece moves the draws and the evidence as the dense solver says it should."""

import dense
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import integrate, stats

from bayespitch.inference import Laplace, estimate_pitch, load_result, log_evidence
from bayespitch.inference.solver import ResidualWarning
from bayespitch.models import as_response, build_model, hear, load_spec, simulate
from bayespitch.models.fields import values_of
from bayespitch.models.hearing import prepare
from bayespitch.models.symbolic.interpreter import compile_graph
from bayespitch.stimuli import harmonic_complex, noise

SOUND = harmonic_complex(410, [1, 2, 3], 0.008, 8000) + 0.5 * noise(0.008, 8000)
PULSES = harmonic_complex(410, range(1, 9), 0.008, 8000, phase="cosine") + 0.3 * SOUND
PRIOR_EDITS = {
    "decay_periods": {"impulse_response": {"decay_periods": [0.05, 0.4]}},
    "decay_ms": {"impulse_response": {"decay_ms": [0.2, 3.0]}},
    "onsets": {"impulse_response": {"onsets": 3}},
    "weights": {"impulse_response": {"decay_weights": [1, 30], "onset_weights": [9, 1]}},
    "train": {"impulse_response": {"train": "from-zero"}},
    "scale": {"impulse_response": {"centroid_scale": [20, 90], "centroid_weights": [1, 4]}},
    "exponent": {"impulse_response": {"centroid_exponent": [-0.5, 1.0]}},
    "tilt": {"impulse_response": {"tilt_db_per_octave": [-6, 3]}},
    "odd": {"impulse_response": {"odd_db": [10, -12], "odd_weights": [1, 3]}},
    "odd from zero": {"impulse_response": {"odd_db": -6, "train": "from-zero"}},
    "snr": {"sound": {"snr_db": [-5, 12], "snr_weights": [5, 1]}},
    "envelope": {"envelope": lambda time_s, decay_s: np.e ** (-time_s / decay_s)},
    "kernel": {"kernel": lambda frequency_hz, width_hz: 1 / (1 + (frequency_hz / width_hz) ** 2)},
}


@pytest.mark.parametrize("name", PRIOR_EDITS)
def test_an_edit_to_the_prior(small, name):
    edit, before = PRIOR_EDITS[name], small.edit(ear={"kind": "none"})
    pieces = edit if name in ("envelope", "kernel") else {}
    spec = before.with_pieces(**pieces) if pieces else before.edit(**edit)
    for ear in ({"kind": "none"}, {"kind": "gammatone", "rectifier": "linear"}):
        edited, unedited = spec.edit(ear=ear), before.edit(ear=ear)
        response = hear(PULSES, 8000, edited)
        expected = dense.log_evidence(edited, response, 410.0, **pieces)
        assert log_evidence(response, edited, 410.0).item() == pytest.approx(expected, abs=1e-3)
        assert abs(log_evidence(response, unedited, 410.0).item() - expected) > 0.05

    # The periodic part is linear in the innovations, so the draws' covariance can be had exactly.
    model = build_model(spec.edit(period={"min_hz": 400.0}), duration_s=0.003)
    inputs = [model[name] for name in ("period", "component", "innovation", "is_periodic")]
    outputs = [model["periodic"], model["response"].owner.inputs[-1]]
    periodic, taps = compile_graph(inputs, outputs), np.eye(len(model.coords["tap"]))
    component, expected = list(enumerate(dense.covariances(spec, 24, 410.0, **pieces)))[-2]
    draws = [periodic(1 / 410.0, component, tap, 1) for tap in taps]
    factor, noise_sd = np.array([draw[0] for draw in draws]).T, draws[0][1].item()
    assert_allclose(factor @ factor.T + noise_sd**2 * np.eye(24), expected, atol=1e-3)
    assert_allclose(
        model["component"].owner.inputs[-1].eval(mode="FAST_COMPILE"), dense.weights(spec)
    )


def squarish(z):
    return (z + (z**2 + 0.25) ** 0.5) / 2


def squarish_by_hand(z):
    return squarish(z), 0.5 + 0.5 * z / np.sqrt(z**2 + 0.25), 0.125 * (z**2 + 0.25) ** -1.5


@pytest.mark.parametrize(
    "edit",
    [
        {"channels": 9},
        {"min_hz": 200.0, "max_hz": 1500.0},
        {"bandwidth_factor": 2.0},
        {"spacing": "linear"},
        {"bandwidth_hz": 150.0},
        {"phase_locking_hz": 1600.0},
        {"rectifier": "compressive"},
        {"sharpness": 2.0},
        {"gains": "threshold"},
        {"noise_sd": 0.5},
        None,
    ],
    ids=str,
)
def test_an_edit_to_the_ear(small, edit):
    before = small.edit(sound={"sample_rate_hz": 4000}, impulse_response={"onsets": 1})
    spec = before.edit(ear=edit) if edit else before.with_pieces(rectifier=squarish)
    own = None if edit else squarish_by_hand
    response, starts = hear(SOUND, 8000, spec), [prepare(SOUND, 8000, spec).waveform]
    expected = dense.log_evidence(spec, response, 410.0, starts, rectifier=own)
    assert log_evidence(response, spec, 410.0).item() == pytest.approx(expected, abs=0.3)
    unedited = hear(SOUND, 8000, before).values
    assert unedited.shape != response.shape or np.abs(unedited - response.values).max() > 0.1
    draw, ear = simulate(spec, 0.05, f0_hz=410.0).isel(draw=0), dense.Ear(spec, 200, own)
    residual = draw["response"].values - ear.mean(draw["waveform"].values)
    assert np.mean(residual**2) == pytest.approx(ear.variance, rel=0.1)


def test_a_custom_rectifier_has_the_same_evidence_by_laplace_and_by_sampling(small):
    spec = small.edit(sound={"sample_rate_hz": 4000}, ear={"min_hz": 300.0, "noise_sd": 0.1})
    spec = spec.with_pieces(rectifier=squarish)
    response = hear(SOUND, 8000, spec)
    for method in ("hais", "smc"):
        sampled = log_evidence(response, spec, 410.0, method, gradients=6000)
        assert sampled.item() == pytest.approx(log_evidence(response, spec, 410.0).item(), abs=1)
        assert sampled["converged"].item()


def octave_normal(median_hz, sd):
    return stats.lognorm(sd * np.log(2), scale=1 / median_hz).pdf


PERIOD_EDITS = {
    "log-uniform": ({}, lambda period: 1 / period),
    "log-normal": ({"median_hz": 300, "sd_octaves": 0.3}, octave_normal(300, 0.3)),
    "mixture": (
        {"median_hz": [220, 500], "sd_octaves": [0.2, 0.1], "weights": [3, 1]},
        lambda period: 3 * octave_normal(220, 0.2)(period) + octave_normal(500, 0.1)(period),
    ),
    "table": (
        {"table_hz": [256, 400, 512], "table_density": [0, 4, 1]},
        lambda period: (
            np.interp(-np.log(period), np.log([256, 400, 512]), [0, 4, 1], 0, 0) / period
        ),
    ),
    "pymc": (None, stats.gamma(9, scale=1 / 3000).pdf),
}


@pytest.mark.parametrize("name", PERIOD_EDITS)
def test_an_edit_to_the_period_prior(small, name):
    keys, density = PERIOD_EDITS[name]
    spec = small.edit(ear={"kind": "none"}, period={"min_hz": 200.0, "max_hz": 700.0})
    spec = (
        spec.with_pieces(period=pm.Gamma.dist(9, 3000))
        if keys is None
        else spec.edit(period={"prior": name} | keys)
    )
    periods = np.linspace(1 / 700, 1 / 200, 1500)
    below = integrate.cumulative_trapezoid(density(periods), periods, initial=0)
    period = build_model(spec, duration_s=0.003)["period"]
    draws = pm.draw(period, 400, random_seed=0, mode="FAST_COMPILE")
    assert stats.kstest(draws, lambda at: np.interp(at, periods, below / below[-1])).pvalue > 0.001
    logp = pm.logp(period, 0.003).eval(mode="FAST_COMPILE")
    assert logp == pytest.approx(np.log(density(0.003) / below[-1]), abs=0.01)

    response = hear(SOUND, 8000, spec)
    values = log_evidence(response, spec, 1 / periods).values
    mass = (
        integrate.trapezoid(np.exp(values - values.max()) * density(periods), periods) / below[-1]
    )
    expected = values.max() + np.log(mass)
    assert Laplace(response, spec).posterior().cells.total == pytest.approx(expected, abs=0.1)


def test_a_named_distribution_is_integrated_over_its_quantiles(small, tmp_path):
    (tmp_path / "a.toml").write_text(
        "[sound]\nsample_rate_hz = 8000\n"
        'snr_db = { distribution = "Normal", mu = 3, sigma = 6, nodes = 3 }\n'
        '[ear]\nkind = "none"\n[impulse_response]\nonsets = 1\n'
        'centroid_scale = { distribution = "Gamma", alpha = 8, beta = 0.2, nodes = 2 }'
    )
    spec = load_spec(tmp_path / "a.toml")
    snrs, scales = (
        stats.norm(3, 6).ppf([1 / 6, 1 / 2, 5 / 6]),
        stats.gamma(8, scale=5).ppf([0.25, 0.75]),
    )
    assert_allclose(values_of(spec.sound.snr_db), snrs, rtol=1e-6)
    listed = spec.edit(sound={"snr_db": snrs}, impulse_response={"centroid_scale": scales})
    response = hear(SOUND, 8000, spec)
    expected = dense.log_evidence(listed, response, 410.0)
    assert log_evidence(response, spec, 410.0).item() == pytest.approx(expected, abs=1e-3)
    assert_allclose(
        np.unique(simulate(spec, 0.002, 20, f0_hz=900)["centroid_scale"]), scales, rtol=1e-6
    )
    (tmp_path / "a.toml").write_text(spec.to_toml())
    assert load_spec(tmp_path / "a.toml") == spec


def test_calibrated_levels_are_not_flattened(small):
    spec = small.edit(sound={"full_scale_db_spl": 100.0}, ear={"kind": "none"})
    sine = np.sin(2 * np.pi * 500 * np.arange(800) / 8000)
    powers = [float(hear(10 ** (db / 20) * sine, 8000, spec).var()) for db in (-30, -50)]
    assert_allclose(powers, [20, 0.2])
    assert float(hear((1036 * sine).astype(np.int16), 8000, spec).var()) == pytest.approx(
        20, rel=0.01
    )
    # What the prior expects does not change what the nerve does.
    heard = [
        hear(0.01 * sine, 8000, spec.edit(ear={"kind": "gammatone"}, sound={"expected_db_spl": db}))
        for db in (70.0, 50.0)
    ]
    assert_allclose(*heard, atol=1e-6)


def test_redefining_a_piece_takes_effect_and_leaves_old_specs_alone(small):
    def rectifier(z):
        return pt.softplus(sharpness * z) / sharpness

    specs = []
    for sharpness in (10.0, 2.0):  # noqa: B007
        specs.append(small.with_pieces(rectifier=rectifier))
    for spec, sharpness in zip(specs, (10.0, 2.0), strict=True):
        assert_allclose(
            hear(SOUND, 8000, spec), hear(SOUND, 8000, small.edit(ear={"sharpness": sharpness}))
        )


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ({"rectifier": lambda z: max(z, 0)}, "written with pytensor"),
        ({"rectifier": lambda z: pt.log(z)}, "finite"),
        ({"rectifier": lambda z: pt.switch(z > 1, 1.0, 0.0) + 0 * z}, "continuous"),
        ({"rectifier": lambda z: z * pytensor.shared(2.0)}, "shared variables"),
        ({"envelope": lambda t: t}, "time_s, decay_s"),
        ({"envelope": lambda t, decay: pt.cos(t / decay)}, "not negative"),
        ({"envelope": lambda t, decay: 1 / (1 + t / decay)}, "must fall below"),
        ({"kernel": lambda f, width: width / (width + f)}, "infinite when uncoupled"),
        ({"period": pm.Normal.dist(200, 20)}, "in seconds"),
        ({"period": 0.004}, "PyMC distribution"),
    ],
)
def test_a_bad_piece_is_refused_up_front(small, pieces, cause):
    with pytest.raises(ValueError, match=cause):
        small.with_pieces(**pieces)


def test_a_saved_result_opens_and_knows_that_it_lacks_its_python_piece(small, tmp_path):
    result = estimate_pitch(np.tile(SOUND, 3), 8000, small.with_pieces(rectifier=squarish))
    result.to_netcdf(tmp_path / "a.nc")
    loaded = load_result(tmp_path / "a.nc")
    with pytest.raises(ValueError, match="with_pieces"):
        log_evidence(loaded.response, loaded.spec, 400)
    again = log_evidence(loaded.response, loaded.spec.with_pieces(rectifier=squarish), 400)
    xr.testing.assert_allclose(again, log_evidence(result.response, result.spec, 400))


def test_a_foreign_response_is_checked_then_accepted(small):
    ours = hear(SOUND, 8000, small)
    values, centres = ours.values, ours["channel"].values
    xr.testing.assert_equal(as_response(values[::-1], 8000, centres[::-1], small), ours)
    assert log_evidence(ours.T, small, 410.0) == log_evidence(ours, small, 410.0)
    for arguments, cause in [
        ((values.T, 8000, centres), "shape"),
        ((values, 16000, centres), "at 16000 Hz"),
        ((values, 8000, 1.1 * centres), "centre frequencies"),
        ((values * np.nan, 8000, centres), "NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            as_response(*arguments, small)


@pytest.mark.parametrize("noise_sd", [0.05, 1.0])
def test_residuals_far_from_the_stated_noise_are_flagged(small, noise_sd):
    with pytest.warns(ResidualWarning, match="times the stated nerve noise"):
        log_evidence(hear(SOUND, 8000, small.edit(ear={"noise_sd": noise_sd})), small, 410.0)
    assert Laplace(hear(SOUND, 8000, small), small).misfit is None
