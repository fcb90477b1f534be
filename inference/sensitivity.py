"""How a comparison hangs on the SNR that its models assume, and the same with the SNR integrated out."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import xarray as xr
from scipy import optimize

from ..models.arrays import Array, log_sum_exp
from ..models.loading import SpecLike, load_spec
from ..models.mixture import Mixture
from ..models.spec import Spec
from .comparison import distinct_names
from .posterior import integrate
from .search.landscape import best_total, leader
from .search.screen import Grid
from .solver import Laplace, pooled
from .threads import Progress, own_threads, quietly

SNRS_DB = (-10.0, 0.0, 10.0, 20.0, 30.0)
"""Where the models are fitted. The prior is uniform to half a step beyond either end."""

_HALF_STEP_DB = 5.0
_FLOPS = 1e10
"""The most for sampling between a posterior's peaks, and for one height if a peak is to be climbed."""
_PLACED_DB, _WIDTH_DB = 0.05, 0.2
"""How well a peak over SNR is placed, and the step that gives its width. Its SD is 0.12 dB or more."""


def snr_is_open(spec: Spec) -> bool:
    """Whether a spec has the default SNR, which nobody chose."""
    return "snr_db" not in spec.sound.model_fields_set


def snr_sensitivity(
    response: xr.DataArray | Iterable[xr.DataArray],
    specs: Sequence[SpecLike],
    *,
    progress: Progress = quietly,
) -> xr.Dataset:
    """Laplace's log Bayes factors at several assumed SNRs, and with each sound's SNR integrated out.

    A model whose spec sets `sound.snr_db` keeps it.

    Parameters
    ----------
    response
        One response or several, as for `compare_models`.
    specs
        The models: specs, presets' names or TOML files.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    xarray.Dataset
        `log_bayes_factor` along (`model`, `snr_db`), and along `model`, `integrated`, for an SNR that is
        uniform from −15 to 35 dB. Both are against the first model.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import inference, models
    >>> coupled = models.load_spec("small")
    >>> uncoupled = coupled.edit(name="uncoupled", impulse_response={"centroid_scale": np.inf})
    >>> response = models.simulate(coupled, 0.02, f0_hz=250)["response"][0]
    >>> inference.snr_sensitivity(response, [coupled, uncoupled])["log_bayes_factor"].dims
    ('model', 'snr_db')
    """
    responses = [response] if isinstance(response, xr.DataArray) else list(response)
    models = list(map(load_spec, specs))
    totals, integrals = np.zeros((len(SNRS_DB), len(models))), np.zeros(len(models))
    for done, one in enumerate(responses):
        progress("varying the SNR", done, len(responses))
        for model, (heights, integral) in enumerate(_over_snrs(one, models)):
            totals[:, model] += heights
            integrals[model] += integral
    factors = {
        "log_bayes_factor": (("model", "snr_db"), (totals - totals[:, :1]).T),
        "integrated": ("model", integrals - integrals[0]),
    }
    return xr.Dataset(factors, {"model": distinct_names(models), "snr_db": list(SNRS_DB)})


def _over_snrs(response: xr.DataArray, models: list[Spec]) -> list[tuple[Array, float]]:
    """Each model's log P(A) at every SNR, and integrated over the SNR."""
    totals = np.empty((len(models), len(SNRS_DB)))
    best: dict[int, tuple[Laplace, float]] = {}
    for step, snr_db in enumerate(SNRS_DB):
        specs = [m.edit(sound={"snr_db": snr_db}) if snr_is_open(m) else m for m in models]
        todo = [i for i, model in enumerate(models) if snr_is_open(model) or not step]
        totals[:, step] = totals[:, 0]
        for index, fit in zip(todo, pooled(response, [specs[i] for i in todo]), strict=True):
            totals[index, step], f0_hz = _over_periods(fit)
            if totals[index, : step + 1].argmax() == step:
                best[index] = fit, f0_hz
    results = []
    for index, model in enumerate(models):
        fit, f0_hz = best[index]
        integral = _integral(totals[index], fit, f0_hz) if snr_is_open(model) else totals[index, 0]
        results.append((fit.either(totals[index]), float(fit.either(integral))))
    return results


@own_threads()
def _over_periods(fit: Laplace) -> tuple[float, float]:
    """log P(A | periodic), and the leading period."""
    landscape = fit.landscape(Grid(fit.mixture, *fit.spec.range_hz))
    if landscape.flops(cell := int(landscape.maxima[0])) > _FLOPS:
        # A very low pitch, whose hundreds of harmonics stand in for noise, has no sharp peak to climb.
        return (peak := landscape.visit(cell)).log_mass, float(np.exp(peak.log_f0))
    posterior = integrate(landscape, _FLOPS, fit.no_pitch)
    return posterior.cells.total, posterior.hills[0].f0_hz


def _integral(totals: Array, fit: Laplace, f0_hz: float) -> float:
    """A peak may be far narrower than the steps, so the best is climbed at its leading period."""
    step = int(totals.argmax())
    anchor = fit.anchors[leader(fit.components(f0_hz), f0_hz)[0]]

    @cache
    def height(snr_db: float) -> float:
        mixture = Mixture(fit.spec.edit(sound={"snr_db": snr_db}), fit.likelihood.samples)
        everything = np.ones(mixture.shape, bool)
        return best_total(anchor.under(mixture).score([mixture.covariances(f0_hz)], everything))

    ends = SNRS_DB[0] - _HALF_STEP_DB, SNRS_DB[-1] + _HALF_STEP_DB
    near = np.clip(SNRS_DB[step] + 2 * _HALF_STEP_DB * np.array([-1, 1]), *ends)
    options = {"xatol": _PLACED_DB}
    top = optimize.minimize_scalar(lambda db: -height(db), bounds=near, options=options).x
    left, middle, right = (height(top + side * _WIDTH_DB) for side in (-1, 0, 1))
    offsets = (np.linspace(near[0], near[1], 2001) - top) / _WIDTH_DB
    parabola = offsets * (right - left) / 2 + offsets**2 * min(left + right - 2 * middle, 0) / 2
    peak = log_sum_exp(parabola) + np.log(np.ptp(near) / offsets.size)
    peak += totals[step] + middle - height(SNRS_DB[step])
    # The steps beyond it, and the halves of its neighbours' that it does not reach, are taken as flat.
    edges = np.array(SNRS_DB)[:, None] + _HALF_STEP_DB * np.array([-1, 1])
    widths = 2 * _HALF_STEP_DB - np.ptp(np.clip(edges, *near), axis=1)
    rest = totals[widths > 0] + np.log(widths[widths > 0])
    return float(log_sum_exp(np.append(rest, peak)) - np.log(np.ptp(ends)))
