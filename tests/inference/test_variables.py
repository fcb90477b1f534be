"""Any number of the prior as a PyMC variable."""

import numpy as np
import own_parts
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

from bayespitch.inference import Laplace, LaplaceMarginal, StrayWarning, log_evidence, refresh
from bayespitch.inference.collapsed import marginal as collapsed
from bayespitch.models import build_model, simulate
from bayespitch.models.symbolic.interpreter import compile_graph, value_of


def source(**keys):
    return lambda spec, v: spec.edit(
        impulse_response={k: v if x is ... else x for k, x in keys.items()}
    )


def coloured(key):
    return lambda spec, v: spec.edit(
        background={"kind": "coloured", "terms": 4, "p_white": 0.4, key: v}
    )


# How a variable is used, where it starts, where it moves to, and how exactly the Op then follows.
USES = {
    "snr": (lambda s, v: s.edit(sound={"snr_db": v}), 4.0, 7.0, 0.03),
    "one snr of two": (
        lambda s, v: s.edit(sound={"snr_db": [0, v], "snr_weights": [v, 1]}),
        4.0,
        7.0,
        0.03,
    ),
    "tilt": (source(tilt_db_per_octave=...), -1.0, -3.0, 0.03),
    "odd": (source(odd_db=..., centroid_scale=[40, np.inf]), 1.0, -3.0, 0.03),
    "decay": (source(decay_periods=...), 0.5, 0.9, 0.03),
    "decay in ms": (source(decay_ms=...), 2.0, 3.0, 0.03),
    "stiffness": (source(stiffness=...), 2e-4, 1e-3, 0.05),
    "from zero": (source(centroid_scale=..., train="from-zero", onsets=1), 50.0, 70.0, 0.1),
    "aperiodicity": (source(aperiodicity_percent=...), 1.0, 1.3, 0.1),
    "kernel": (
        lambda s, v: s.with_pieces(kernel=lambda f, w: 1 / (1 + (f / w) ** v)),
        2.0,
        3.0,
        0.03,
    ),
    "uncoupled kernel": (
        lambda s, v: source(centroid_scale=[40, np.inf])(s, v).with_pieces(
            kernel=lambda f, w: 1 / (1 + (f / w) ** v)
        ),
        2.0,
        3.0,
        0.03,
    ),
    "envelope": (
        lambda s, v: s.with_pieces(envelope=lambda t, tau: pt.exp(-v * t / tau)),
        1.0,
        1.5,
        0.03,
    ),
    "median": (
        lambda s, v: s.edit(period={"prior": "log-normal", "median_hz": v, "sd_octaves": 0.2}),
        300.0,
        380.0,
        0.03,
    ),
    "period piece": (
        lambda s, v: s.with_pieces(period=pm.LogNormal.dist(v, 0.2)),
        -5.7,
        -5.5,
        0.03,
    ),
    "own period": (
        lambda s, v: s.with_parts(period=own_parts.Rising(min_hz=200.0, max_hz=500.0, power=v)),
        1.0,
        4.0,
        0.03,
    ),
    "p_periodic": (lambda s, v: s.edit(period={"p_periodic": v}), 0.5, 0.1, 0.03),
    "own source": (
        lambda s, v: s.with_parts(source=own_parts.Drifting(roughness=v)),
        2.0,
        2.5,
        0.1,
    ),
    "own background": (
        lambda s, v: s.with_parts(background=own_parts.Rumble(corner_hz=v)),
        1500.0,
        2000.0,
        0.1,
    ),
    "colour": (coloured("colour_sd_db"), 10.0, 13.0, 0.3),
    "level": (coloured("level_sd_db"), 5.0, 3.0, 0.3),
    "floor": (coloured("floor_db"), -10.0, -10.5, 0.3),
    "p_white": (coloured("p_white"), 0.5, 0.1, 0.3),
}


@pytest.fixture(scope="module")
def heard(small):
    spec = small.edit(ear={"rectifier": "linear"}, period={"min_hz": 200.0, "max_hz": 500.0})
    return spec, simulate(spec.edit(sound={"snr_db": 6}), 0.02, f0_hz=310.0, seed=1)["response"][0]


@pytest.mark.parametrize("name", USES)
def test_the_op_follows_a_variable_and_has_its_gradient(heard, name):
    (spec, response), (use, start, moved, tolerance) = heard, USES[name]
    if use(spec, start).background.is_fitted:  # through an ear, a fresh fit wanders by a nat or two
        spec = spec.edit(ear={"kind": "none"})
        response = simulate(spec.edit(sound={"snr_db": 6}), 0.02, f0_hz=310.0, seed=1)["response"][
            0
        ]
    with pm.Model():
        variable = pm.Normal("variable", start, 1)
        marginal = LaplaceMarginal(response, use(spec, variable))()
    function = compile_graph([variable], [marginal, pytensor.grad(marginal, variable)])
    for value in (start, moved):
        laplace = Laplace(response, use(spec, value))
        expected = laplace.posterior().cells.total
        expected = laplace.either(expected) if name == "p_periodic" else expected
        assert function(value)[0] == pytest.approx(
            expected, abs=0.005 if value == start else tolerance
        )
    step = 1e-4 * abs(moved)
    slope = (function(moved + step)[0] - function(moved - step)[0]) / (2 * step)
    assert function(moved)[1] == pytest.approx(slope, rel=1e-3) and abs(slope * moved) > 1e-3


def test_the_three_ways_to_the_evidence_are_one(heard):
    spec, response = heard
    assert (
        value_of(LaplaceMarginal(response, spec, 300)()) == log_evidence(response, spec, 300).item()
    )
    assert (
        value_of(LaplaceMarginal(response, spec)())
        == Laplace(response, spec).posterior().cells.total
    )


def test_a_sampler_that_strays_is_told_and_one_call_mends_it(heard, monkeypatch):
    spec, _ = heard
    stiff = spec.edit(
        impulse_response={"stiffness": 0.02, "centroid_scale": np.inf}, sound={"snr_db": 10}
    )
    response = simulate(stiff, 0.04, f0_hz=310.0)["response"][0]
    expected = Laplace(response, stiff).posterior().cells.total
    monkeypatch.setattr(collapsed, "_FIRST_AUDIT", 5)
    with pm.Model() as model:
        stiffness = pm.HalfNormal("stiffness", 1e-5)
        free = stiff.edit(impulse_response={"stiffness": stiffness})
        function = compile_graph(
            [stiffness], pm.Potential("evidence", LaplaceMarginal(response, free)())
        )
    with pytest.warns(StrayWarning, match="refresh"):
        values = [function(0.02) for _ in range(5)]
    (moved,) = refresh({"stiffness": 0.02}, model)
    assert moved == pytest.approx(values[0] - expected, abs=0.01) and abs(moved) > 2
    assert_allclose([function(0.02) for _ in range(6)], expected, atol=0.01, rtol=0)


def test_nuts_gives_the_posterior_of_a_grid(heard):
    spec, response = heard
    with pm.Model():
        snr_db = pm.Normal("snr_db", 0, 10)
        pm.Potential(
            "evidence", LaplaceMarginal(response, spec.edit(sound={"snr_db": snr_db}), 310.0)()
        )
        draws = pm.sample(400, tune=100, chains=1, random_seed=0, progressbar=False).posterior[
            "snr_db"
        ]
    grid = np.linspace(0, 12, 25)
    heights = np.array(
        [log_evidence(response, spec.edit(sound={"snr_db": g}), 310.0).item() for g in grid]
    )
    weights = np.exp(heights - heights.max() - grid**2 / 200)
    assert float(draws.mean()) == pytest.approx(np.average(grid, weights=weights), abs=0.2)
    assert float(draws.var()) == pytest.approx(np.cov(grid, aweights=weights, ddof=0), rel=0.35)


def test_the_generative_model_follows_variables_too(heard):
    with pm.Model() as outer:
        snr_db, median_hz = pm.Normal("snr_db", 3, 1), pm.Uniform("median_hz", 250, 400)
        period = {"prior": "log-normal", "median_hz": median_hz, "sd_octaves": 0.01}
        model = build_model(
            heard[0].edit(sound={"snr_db": snr_db}, period=period), duration_s=0.002
        )
    drawn = pm.draw([snr_db, model["snr_db"], median_hz, model["f0_hz"]], 5, mode="FAST_COMPILE")
    assert_allclose(drawn[0], drawn[1])
    assert_allclose(drawn[2], drawn[3], rtol=0.04)
    assert np.isfinite(outer.compile_logp(mode="FAST_COMPILE")(outer.initial_point()))


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda s, r, v: s.edit(sound={"snr_db": v}), "snr_db takes one number.*index it"),
        (lambda s, r, v: s.with_pieces(kernel=lambda f, w: f**v), "index it"),
        (lambda s, r, v: s.edit(impulse_response={"decay_weights": pt.exp(v)}), "has 3 values"),
        (lambda s, r, v: s.edit(ear={"noise_sd": pt.exp(v[0])}), "not a number of this prior"),
        (lambda s, r, v: s.edit(period={"min_hz": 200 + v[0]}), "not a number of this prior"),
        (
            lambda s, r, v: log_evidence(r, s.edit(sound={"snr_db": v[0]}), 300),
            "sound.snr_db.*spec.at",
        ),
        (lambda s, r, v: LaplaceMarginal(r, s, 300)(centroid_scale=v), "0 dimensions"),
        (
            lambda s, r, v: LaplaceMarginal(r, s, 300)(log_weights=np.zeros((1, 1, 9))),
            r"shape \(1, 1, 4\)",
        ),
    ],
)
def test_a_wrong_shape_or_place_gets_one_line(heard, misuse, cause):
    with pm.Model(), pytest.raises(ValueError, match=cause) as error:
        misuse(*heard, pm.Normal("v", shape=3))
    assert "\n" not in str(error.value)
