"""Every part's fast form, its general form and its PyMC declaration are one model.

The window is 30 ms, which is longer than a background's memory.
"""

from itertools import product

import numpy as np
import own_parts
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from bayespitch.inference import Laplace, LaplaceMarginal, log_evidence
from bayespitch.inference.laplace.likelihood import Likelihood
from bayespitch.inference.laplace.nerve import likelihood_of
from bayespitch.models import build_model, load_spec, simulate
from bayespitch.models.ears.ear import GeneralNerve
from bayespitch.models.mixture import Component, Mixture
from bayespitch.models.part import POWER, Window
from bayespitch.models.symbolic.interpreter import compile_draws, compile_graph, value_of

WINDOW, F0_HZ = Window(120, 4000), 317.0
BASE = load_spec("coupled").edit(
    sound={"sample_rate_hz": 4000, "snr_db": [0, 8]},
    period={"min_hz": 250.0, "max_hz": 400.0},
    impulse_response={"decay_periods": [0.3, 1.0], "onsets": 2, "centroid_scale": [30, np.inf]},
    ear={"channels": 8, "min_hz": 150.0, "noise_sd": 1.0},
)
TABLE = {"hz": [300, 1500], "values": [0.8, 2.0]}
SOURCES = {
    "steady": {},
    "stiff": {"stiffness": [0, 4e-3]},
    "from zero": {"train": "from-zero"},
    "aperiodic": {"aperiodicity_percent": 2.0, "stiffness": 1e-3},
    "own": own_parts.Drifting(),
}
PULSING = {"aperiodicity_percent": 2.0, "jitter_percent": 3.0, "glide_octaves_per_s": 5.0}
OTHERS = {
    "bar": {"pseudo_octave": [2.0, 2.756]},
    "jittered": {"jitter_percent": 3.0},
    "pulsing": PULSING,
    "steady or pulsing": {"alternatives": [{"probability": 0.5, "onsets": 1} | PULSING]},
}
"""These are not run in every combination. `test_wandering` holds the spectral evidence to the others."""
BACKGROUNDS = {"white": {}, "coloured": {"kind": "coloured", "terms": 4}, "own": own_parts.Rumble()}
EARS = {
    "gaussian": {},
    "impaired": dict.fromkeys(["gains_db", "bandwidth_factor", "noise_sd"], TABLE),
    "poisson": {"kind": "poisson", "fibres": 2000},
    "none": {"kind": "none"},
    "own": own_parts.TwoWays(),
}
KERNELS = [
    (np.hanning(size) * np.cos(np.arange(size) * 20 / size)).tolist() for size in (9, 60, 24)
]
OTHER_EARS = {"kernels": {"kind": "kernels", "kernels": KERNELS, "kernel_rate_hz": 4000}}
COLOUR = np.array([2.0, 0.3, -0.2, 0.8, -1.0, 0.5, 0.4])


def made(source="steady", background="white", ear="none"):
    spec = BASE
    for table, role, part in [
        ("impulse_response", "source", (SOURCES | OTHERS)[source]),
        ("background", "background", BACKGROUNDS[background]),
        ("ear", "ear", (EARS | OTHER_EARS)[ear]),
    ]:
        spec = (
            spec.edit(**{table: part})
            if isinstance(part, dict)
            else spec.with_parts(**{role: part})
        )
    return spec


def given(model, output, **values):
    """A variable's log density, or an expression's value, at values of other variables."""
    return value_of(output, {model[n]: v for n, v in values.items() if n in model.named_vars})


def log_density(model, name, value, **values):
    variable = model[name]
    return given(model, pm.logp(variable, pt.as_tensor(value), warn_rvs=False).sum(), **values)


def assert_draws_are_normal(draws, mean, covariance):
    white = linalg.solve_triangular(np.linalg.cholesky(covariance), (draws - mean).T, lower=True)
    assert stats.kstest(white.ravel(), "norm").pvalue > 1e-3
    products = white @ white.T / len(draws) - np.eye(len(white))
    assert np.std(products) < 1.1 / np.sqrt(len(draws))


@pytest.mark.parametrize("name", SOURCES | OTHERS)
def test_a_source(name):
    spec = made(source=name).edit(sound={"snr_db": 0})
    source, mixture, noise = spec.source, Mixture(spec, 120), POWER / 2 * np.eye(120)
    model, rng = build_model(spec, duration_s=0.03), np.random.default_rng(0)
    x = 4 * rng.standard_normal(120)
    draw = compile_draws(
        [model[n] for n in ("period", "component", "is_periodic")], model["response"]
    )
    for number, (timbre, shape) in list(enumerate(np.ndindex(source.counts)))[::-5]:
        which, own = source.kind_of(timbre)
        kind, name = source.kinds[which], f"periodic_{which}" if source.kinds[1:] else "periodic"
        general = POWER / 2 * value_of(kind.matrix(WINDOW, pt.as_tensor(F0_HZ), own, shape, F0_HZ))
        fast = mixture.gaussian(Component(F0_HZ, 0, timbre, shape))
        expected = stats.multivariate_normal(cov=general + noise).logpdf(x)
        assert fast.log_density(x)[0] == pytest.approx(expected, abs=1e-3)
        basis, loadings = mixture.covariances(F0_HZ).factor(timbre, shape)
        root = np.array([basis.times(column) for column in loadings.T])
        assert_allclose(POWER / 2 * root.T @ root, general, atol=1e-3)
        if model[name] not in model.free_RVs:  # the declaration is linear in those
            inputs = [model[n] for n in ("period", "component", "innovation")]
            sound = compile_graph(inputs, model[name])
            root = np.array(
                [sound(1 / F0_HZ, number, tap) for tap in np.eye(len(model.coords["tap"]))]
            )
            assert_allclose(root.T @ root, general, atol=1e-3)
        else:
            lower = np.linalg.cholesky(general + 1e-8 * np.eye(120))
            sound, normal = (
                lower @ x / 4,
                stats.multivariate_normal(cov=stats.Covariance.from_cholesky(lower)),
            )
            declared = log_density(model, name, sound, period=1 / F0_HZ, component=number)
            assert declared == pytest.approx(normal.logpdf(sound), abs=0.01)
    assert_draws_are_normal(
        np.array([draw(rng, 1 / F0_HZ, number, 1) for _ in range(200)]), 0, general + noise
    )
    assert_draws_are_normal(np.array([fast.draw(rng) for _ in range(200)]), 0, general + noise)


@pytest.mark.parametrize("is_periodic", [1, 0])
@pytest.mark.parametrize("name", BACKGROUNDS)
def test_a_background(name, is_periodic):
    spec, rng = made(background=name), np.random.default_rng(1)
    model, (mean, x) = build_model(spec, duration_s=0.03), 3 * rng.standard_normal((2, 120))
    power = POWER / 2 if is_periodic else POWER
    fast = spec.background.given(WINDOW, COLOUR).noise(power)
    covariance = linalg.inv(fast.solve(np.eye(120)))
    if not spec.background.is_fitted:
        assert_allclose(power * value_of(spec.background.matrix(WINDOW)), covariance, atol=1e-6)
    values = {"periodic": mean, "component": 0, "is_periodic": is_periodic}
    values |= {"background_log_power": COLOUR[0], "background_colour": COLOUR[1:]}
    expected = stats.multivariate_normal(is_periodic * mean, covariance).logpdf(x)
    assert log_density(model, "response", x, **values) == pytest.approx(expected, abs=1e-5)
    names = [n for n in values if n in model.named_vars]
    draw = compile_draws([model[n] for n in names], model["response"])
    draws = np.array([draw(rng, *map(values.get, names)) for _ in range(200)])
    assert_draws_are_normal(draws, is_periodic * mean, covariance)


@pytest.mark.parametrize("name", [name for name in EARS | OTHER_EARS if name != "none"])
def test_an_ear(name):
    spec, rng = made(ear=name), np.random.default_rng(2)
    drawn = simulate(spec, 0.03, 30, seed=2)
    x, response = drawn["waveform"].values[0], drawn["response"][0]
    fast, model = likelihood_of(response, spec), build_model(spec, duration_s=0.03)
    general = Likelihood(fast.response, GeneralNerve(spec.ear, 4000, 1.0))
    value, gradient = fast(x)
    assert value == pytest.approx(
        log_density(model, "response", response.values, waveform=x), abs=1e-4
    )
    assert value == pytest.approx(general(x)[0], abs=1e-4)
    assert_allclose(gradient, general(x)[1], atol=1e-4)
    step = 1e-5 * rng.standard_normal(120)
    (up, higher), (down, lower) = general(x + step), general(x - step)
    assert up - down == pytest.approx(2 * gradient @ step, rel=1e-4)
    assert_allclose(general.curvature(x, "exact").dense() @ step, (lower - higher) / 2, atol=1e-8)
    for kind in ("gauss-newton", "exact"):
        expected = general.curvature(x, kind).dense()
        assert_allclose(fast.curvature(x, kind).dense(), expected, atol=1e-4 * expected.max())
    waveforms = drawn["waveform"].values
    for responses in (
        drawn["response"].values.swapaxes(1, 2),
        [fast.nerve.draw(w, rng) for w in waveforms],
    ):
        residuals = np.array(list(map(general.nerve.residuals, waveforms, responses, strict=True)))
        assert abs(residuals.mean()) < 0.04 and residuals.std() == pytest.approx(1, abs=0.03)


PERIODS = {
    "uniform": {},
    "log-uniform": {},
    "mixture": {"median_hz": [280, 360], "sd_octaves": 0.1},
    "table": {"table_hz": [260, 300, 390], "table_density": [1, 3, 0]},
    "own": None,
}


@pytest.mark.parametrize("name", PERIODS)
def test_a_period_prior(name):
    own = own_parts.Rising(min_hz=250.0, max_hz=400.0, power=3.0)
    spec = (
        made().with_parts(period=own)
        if name == "own"
        else made().edit(period={"prior": name} | PERIODS[name])
    )
    model, periods = build_model(spec, duration_s=0.002), np.linspace(1 / 400, 1 / 250, 2001)
    density = np.exp(spec.period_prior.continued(1 / periods))
    assert np.trapezoid(density, periods) == pytest.approx(1, abs=2e-3)
    assert log_density(model, "period", periods[700]) == pytest.approx(np.log(density[700]))
    draws, below = simulate(spec, 0.002, 200)["period"], np.cumsum(density) / density.sum()
    assert stats.kstest(draws, lambda at: np.interp(at, periods, below)).pvalue > 1e-3


@pytest.mark.filterwarnings("ignore:(hais|smc) from")
@pytest.mark.parametrize(("source", "background", "ear"), list(product(SOURCES, BACKGROUNDS, EARS)))
def test_every_combination_in_every_method(source, background, ear):
    spec = made(source, background, ear).edit(sound={"snr_db": 6.0})
    if source != "own":
        spec = spec.edit(impulse_response={"decay_periods": 1.0, "onsets": 1, "centroid_scale": 40})
    response = simulate(spec, 0.008, f0_hz=F0_HZ, seed=3)["response"][0]
    expected = Laplace(response, spec).log_evidence(F0_HZ).item()
    with pm.Model():
        snr_db = pm.Normal("snr_db", 6, 1)
        marginal = LaplaceMarginal(response, spec.edit(sound={"snr_db": snr_db}), F0_HZ)()
    assert value_of(marginal, {snr_db: 6.0}) == pytest.approx(expected, abs=0.02)
    places = [*SOURCES].index(source), [*BACKGROUNDS].index(background), [*EARS].index(ear)
    if sum(places) % 5 == 0:  # a Latin square, which holds every pair
        method = "hais" if background == "white" else "smc"
        sampled = log_evidence(response, spec, F0_HZ, method, gradients=1500)
        # Laplace is low with a rectifier, and again where periods share a colour.
        assert -1.5 < sampled.item() - expected < (6 if background == "coloured" else 3)
