"""log P(A|Ω) by Laplace's method (3.34), for any number of periods."""

import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..models.arrays import Array, log_sum_exp
from ..models.loading import SpecLike, load_spec
from ..models.mixture import Component, Mixture
from ..models.part import POWER
from ..models.response import checked_f0
from ..models.spec import Spec
from .laplace.anchor import Anchor
from .laplace.likelihood import Curvature
from .laplace.nerve import likelihood_of
from .posterior import Posterior, integrate
from .search import tuning
from .search.landscape import Landscape, best_total
from .search.modes import Search
from .search.screen import Grid
from .threads import Progress, own_threads, quietly, spread

_REFIT_MARGIN = 10.0
_COLUMNS = 1200
"""The most that periods put into one solve together."""

_FULL_SIZE = 2560
QUADRATURE_ERROR = 0.1
"""In nats: that of the integral over Ω."""
_QUIET_ERRORS, _ACTIVE_ERRORS = (110.0, 3.0, 0.01), (400.0, 30.0, 0.25)
"""As `Laplace.errors` gives them at full size, without and with power above phase locking."""
_COLOUR_ERROR, _COLOUR_SHARE = 3.0, 0.2
"""What a fitted background adds: in nats, and as a share of a difference, since a loser's colour is
seldom its best."""
_SPECTRAL_ERROR, _SPECTRAL_SHARE = 6.0, 0.3
"""The same for a source that is scored by its spectrum, as the tests find it beside dense matrices."""
_ACTIVE_SHARE = 0.018
"""Of the mode's power. The nerve's noise alone puts about 0.014 there."""


class ResidualWarning(UserWarning):
    """The response does not look as if it came from the spec's ear.

    The best fit leaves residuals that are over about 15% from the nerve's stated noise.

    Examples
    --------
    >>> from bayespitch import inference, models, stimuli
    >>> import warnings
    >>> noisier = models.load_spec("small").edit(ear={"noise_sd": 1.0})
    >>> response = models.hear(stimuli.pure_tone(440, 0.03), 32000, noisier)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = inference.log_evidence(response, "small", 440)
    >>> caught[0].category is inference.ResidualWarning
    True
    """


class Laplace:
    """The evidence for one response under one spec, by Laplace's method, for repeated use.

    Making it finds the modes of the posterior over the waveform, which is the part of the cost that all
    periods share. Evidences are in nats, and pitches in Hz.

    Parameters
    ----------
    response
        The nerve's response, from `hear`, `simulate` or `as_response`.
    spec
        The model: a `Spec`, a preset's name, or the path of a TOML file.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.
    near
        The `anchors` of another `Laplace` with a like spec. Their modes are then refitted, in place of
        a search.
    curvature
        ``"bulk"`` or ``"gauss-newton"``, as for `log_evidence`.

    Examples
    --------
    >>> from bayespitch import inference, models, stimuli
    >>> response = models.hear(stimuli.harmonic_complex(250, range(2, 6), 0.03), 32000, "small")
    >>> laplace = inference.Laplace(response, "small")
    >>> laplace.log_evidence([250, 333]) > laplace.no_pitch + 20
    array([ True, False])
    """

    def __init__(
        self,
        response: xr.DataArray,
        spec: SpecLike,
        progress: Progress = quietly,
        *,
        near: list[Anchor] | None = None,
        curvature: Literal["bulk", "gauss-newton"] = "bulk",
    ) -> None:
        self.spec, self.progress = load_spec(spec), progress
        self.likelihood = likelihood_of(response, self.spec)
        self.mixture = Mixture(self.spec, self.likelihood.samples)
        self.search = Search(
            self.likelihood, Grid.of_all_periods(self.mixture), progress, curvature
        )
        with own_threads():
            self.anchors = spread(self.search.resettle, near) if near else self.search.run()
            spread(lambda anchor: anchor.base, self.anchors)
        if note := self.misfit:
            warnings.warn(note, ResidualWarning, stacklevel=3)

    @cached_property
    def is_spectral(self) -> bool:
        """Whether the source is scored by its spectrum, which `refitted` alone does not do."""
        form = self.mixture.covariances(self.search.grid.high_hz)
        return form.exact is not form

    @property
    def _best(self) -> Anchor:
        return max(self.anchors, key=lambda anchor: anchor.expansion.value)

    @property
    def waveform(self) -> Array:
        """Of the modes that were found, the one that fits the response best."""
        best = self._best
        return best.marginal(POWER).mode if self.likelihood.is_gaussian else best.waveform

    @cached_property
    def _residuals(self) -> Array:
        return self.likelihood.nerve.residuals(self.waveform, self.likelihood.response)

    @property
    def residual_ratio(self) -> float:
        """The best fit's RMS residual over what the stated nerve noise would leave."""
        return float(np.sqrt(np.mean(self._residuals**2))) if self._residuals.size else 1.0

    @property
    def misfit(self) -> str | None:
        """A note, if the residuals are far from the stated noise, and no other ear is meant to hear."""
        size, ratio = self.likelihood.response.size, self.residual_ratio
        slack, unfitted = 0.15 + 4 / np.sqrt(size), np.sqrt(1 - self.likelihood.samples / size)
        if self.spec.actual_ear or unfitted - slack < ratio < 1 + slack:
            return None
        return (
            f"the fit's residuals are {ratio:.2g} times the stated nerve noise, so the evidence is "
            "not to be trusted: check that the response has the spec's noise_sd, ear and level"
        )

    @property
    def errors(self) -> tuple[float, float, float]:
        """How far off it may be: in one evidence; and between two models, in nats and as a share of that.

        Each covers the errors that `benchmarks/evidence.py` finds on sounds of its kind.
        """
        size, unlocked = self.likelihood.samples / _FULL_SIZE, self.likelihood.unlocked
        colour, lost = np.multiply(
            (_COLOUR_ERROR, _COLOUR_SHARE), self.mixture.background.is_fitted
        )
        lost = max(lost, _SPECTRAL_SHARE * self.is_spectral)
        colour += _SPECTRAL_ERROR * self.is_spectral
        if self.likelihood.is_gaussian:
            return QUADRATURE_ERROR + colour, QUADRATURE_ERROR + colour, lost
        active = (
            unlocked and unlocked.share(self._best.waveform, tuning.UNLOCKED_FROM) > _ACTIVE_SHARE
        )
        level, nats, share = _ACTIVE_ERRORS if active else _QUIET_ERRORS
        return (
            max(level * size, 3) + colour,
            max(nats * np.sqrt(size), 1) + colour,
            max(share, lost),
        )

    @own_threads()
    def adopt(self, waveforms: list[Array]) -> None:
        """Also use these modes, found under other priors, so that models compete in the same basins."""
        self.anchors = self.search.adopt(self.anchors, waveforms)
        self.__dict__.pop("no_pitch", None)

    @cached_property
    def no_pitch(self) -> float:
        """log P(A | no pitch)."""
        return max(spread(lambda anchor: anchor.background_evidence(POWER), self.anchors))

    def either(self, periodic: ArrayLike, no_pitch: ArrayLike | None = None) -> Array:
        """log P(A) for a sound that may have no pitch, given log P(A | periodic)."""
        chance, alone = self.spec.period.p_periodic, self.no_pitch if no_pitch is None else no_pitch
        with np.errstate(divide="ignore"):
            return np.logaddexp(
                np.log(chance) + np.asarray(periodic), np.log1p(-chance) + np.asarray(alone)
            )

    def landscape(self, grid: Grid | None = None) -> Landscape:
        """The posterior over periods, by default over all that the window can show."""
        if grid is None and self.spec.period.min_hz < tuning.LOWEST_HZ:
            grid = Grid.of_all_periods(self.mixture, self.spec.period.min_hz)
        return Landscape(self.anchors, grid or self.search.grid, self.spec.period_prior)

    @own_threads()
    def posterior(self, flops: float = 5e11, fineness: int = 1) -> Posterior:
        """The posterior over the spec's own range: its total mass is log P(A | periodic).

        `fineness` divides the spacing of every grid, to show how little that matters.
        """
        grid = Grid(self.mixture, *self.spec.range_hz, fineness)
        return integrate(self.landscape(grid), flops, progress=self.progress)

    def components(self, f0_hz: float) -> Array:
        """log P(A, component | Ω) as (anchor, snr, timbre, shape)."""
        return self._components([f0_hz])[0]

    def _components(self, f0_hz: Iterable[float]) -> Array:
        forms, everything = (
            list(map(self.mixture.covariances, f0_hz)),
            np.ones(self.mixture.shape, bool),
        )
        return np.stack([anchor.score(forms, everything) for anchor in self.anchors], axis=1)

    def log_evidence(self, f0_hz: ArrayLike) -> Array:
        """log P(A|Ω) at each period, from the shared modes."""
        f0, places = np.unique(checked_f0(f0_hz, self.spec), return_inverse=True)
        classes = (np.log2(f0 / f0.min()).round(9) % 1).round(9)
        order = np.lexsort([f0, classes])
        widest = max(map(self.mixture.covariances(f0.min()).size, range(self.mixture.shape[1])))
        together = int(np.clip(min(_COLUMNS // max(widest, 1), f0.size // 4), 1, 12))
        # A batch ends where a chain of octaves does, once it is full.
        starts = [0]
        for index in np.flatnonzero(np.diff(classes[order], prepend=0)).tolist():
            if index - starts[-1] >= together:
                starts.append(index)
        batches = np.split(f0[order], starts[1:])

        def totals(batch: Array) -> list[float]:
            return list(map(best_total, self._components(batch)))

        values = np.empty(f0.size)
        values[order] = np.concatenate(spread(totals, batches, self.progress, "scoring periods"))
        return values[places]

    def refitted(self, f0_hz: Array, curvature: Curvature = "bulk") -> Array:
        """log P(A|Ω) with each component that matters expanded at its own mode."""
        if self.likelihood.is_gaussian and not self.is_spectral:
            return self.log_evidence(f0_hz)
        values = np.empty(f0_hz.size)
        for done, f0 in enumerate(f0_hz):
            self.progress("fitting each period", done, f0_hz.size)
            shared = self.components(f0)
            best = shared.max(axis=0)
            matters = np.argwhere(best > best.max() - _REFIT_MARGIN)
            jobs = [
                (self.anchors[shared[(slice(None), *index)].argmax()], Component(f0, *index))
                for index in matters
            ]
            fits = spread(lambda job: self._own_fit(*job, curvature), jobs)
            values[done] = log_sum_exp(np.array(fits))
        return values

    def _own_fit(self, anchor: Anchor, component: Component, curvature: Curvature) -> float:
        prior = self.search.prior(component, anchor.fit)
        # Above phase locking the posterior is so flat that a point just short of the mode is a saddle.
        tolerance = 1e-7 if curvature == "exact" else 1e-3
        mode = self.likelihood.climb(prior, anchor.split(component)[0], 1000, tolerance)
        own = Anchor(self.mixture, self.likelihood, mode.waveform, anchor.fit, curvature=curvature)
        try:
            return own.score_one(component)
        except np.linalg.LinAlgError:
            raise ValueError(
                f"the exact Hessian at {component.f0_hz:g} Hz is not positive definite, so the "
                "posterior has no Gaussian approximation there; use Gauss-Newton curvature"
            ) from None


def pooled(
    response: xr.DataArray, specs: list[Spec], progress: Progress = quietly
) -> list[Laplace]:
    """Each spec's fit. One's luck in the search for modes must not count as evidence, so they share."""
    fits = [Laplace(response, spec, progress) for spec in specs]
    found = [fit._best.waveform for fit in fits]
    for index, fit in enumerate(fits):
        fit.adopt(found[:index] + found[index + 1 :])
    return fits
