"""The prior that earlier sounds set: its declaration, its memory, and sequences of sounds."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from bayespitch.inference import estimate_pitch, estimate_sequence, load_result
from bayespitch.models import load_spec
from bayespitch.models.beliefs import CENT, Belief
from bayespitch.models.period import PeriodPrior
from bayespitch.stimuli import shepard_tone

PERIOD = {
    "prior": "context",
    "min_hz": 100.0,
    "max_hz": 1600.0,
    "width_cents": 150.0,
    "p_new": 0.25,
}
SPEC = load_spec("coupled").edit(period=PERIOD)
GRID = np.linspace(np.log(100), np.log(1600), 4801)


def plain(heard_hz, weights, fixed=1.0):
    """The density over the grid, written out."""
    near = stats.laplace.pdf(GRID[:, None], np.log(heard_hz), 150 * CENT) @ np.array(weights, float)
    density = fixed * (1 / 3 / np.log(16) + near)
    return density / np.trapezoid(density, GRID)


def test_the_declared_density_is_the_mixture_and_follows_a_variable():
    heard = {"heard_hz": [200, 700], "heard_weights": [0.5, 2]}
    with pm.Model() as model:
        width = pm.Normal("width", 200, 10)
        spec = SPEC.edit(period=heard | {"width_cents": width})
        period = PeriodPrior(spec.period.symbolic(), spec.range_hz).declare()
    model.rvs_to_transforms[period], model.rvs_to_values[period].name = None, "period"
    log_density = model.compile_logp([period], mode="FAST_COMPILE")
    for index in (1000, 1210, 3400):
        point = {"width": 150.0, "period": np.exp(-GRID[index])}
        found = log_density(point)
        assert found - GRID[index] == pytest.approx(
            np.log(plain([200, 700], [0.5, 2])[index]), abs=2e-3
        )


def test_a_memory_fades_and_expects_what_the_declared_prior_does():
    memory = SPEC.period.memory().after(Belief.sure(200)).later(7).after(Belief.sure(700))
    weights = np.exp(-np.array([7.5, 0.25]) / SPEC.period.memory_s)
    flat = Belief(GRID, np.full(GRID.size, 1 / GRID.size), 0 * GRID)
    expected = plain([200, 700], weights)
    assert memory.weighed(flat).chances == pytest.approx(expected / expected.sum(), rel=0.06)
    declared = SPEC.edit(period=memory.as_settings()).period_prior.continued(np.exp(GRID)) - GRID
    assert np.exp(declared) == pytest.approx(expected, rel=0.06)


def test_a_pairs_joint_posterior_has_the_declared_conditional_and_no_favoured_order():
    spec = SPEC.edit(period={"median_hz": 300.0, "sd_octaves": 1.0, "step_s": 0.0})
    fixed = stats.norm.pdf(GRID, np.log(300), np.log(2))
    firsts, seconds = [400, 1600, 2800], [1000, 2200]
    alone = [
        Belief(GRID[own], fixed[own] / fixed[own].sum(), 0 * GRID[own]) for own in (firsts, seconds)
    ]
    conditional = np.array([plain([250, np.exp(GRID[u])], [1, 1], fixed)[seconds] for u in firsts])
    _, joint = spec.period.memory().after(Belief.sure(250)).steps(*alone)
    rows = joint / joint.sum(axis=1, keepdims=True)
    assert rows == pytest.approx(conditional / conditional.sum(axis=1, keepdims=True), rel=0.02)
    fresh = spec.period.memory()
    assert fresh.steps(*alone)[1] == pytest.approx(fresh.steps(*alone[::-1])[1].T)


def test_another_prior_drops_the_contexts_keys():
    assert SPEC.edit(period={"prior": "log-uniform"}).period.memory().as_settings() == {}


def test_earlier_sounds_decide_a_tritone_until_they_are_forgotten(tmp_path):
    def heard(steps, **options):
        tones = [shepard_tone(440 * 2 ** (step / 12), 0.1, 16000, sd_octaves=100) for step in steps]
        return estimate_sequence(tones, 16000, "context", **options), tones

    (_, alone), tones = heard([0, 6])
    above, below = (heard([3 * side, 3 * side, 0, 6])[0][-1] for side in (1, -1))
    assert above.p_rise > alone.p_rise + 0.1 and alone.p_rise > below.p_rise + 0.1
    late = heard([3, 0, 6], pauses_s=[0, 500, 0])[0]
    assert late[-1].p_rise == pytest.approx(alone.p_rise, abs=0.01) and late[0].p_rise is None
    assert (
        late[0].p_periodic > 0.9
        and estimate_pitch(tones[0], 16000, "context").f0_hz == late[1].f0_hz
    )
    above.to_netcdf(tmp_path / "a.nc")
    saved = load_result(tmp_path / "a.nc")
    assert saved.p_rise == above.p_rise and saved.spec == above.spec
