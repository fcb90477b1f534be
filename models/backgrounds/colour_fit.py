"""Laplace's approximation over a coloured background's level and colour, by Whittle's likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import fft

from ..arrays import Array
from ..covariances.noise import Noise
from ..part import POWER, Window
from .background import Fit, Unknowns, noise_of
from .whittle import CORNER_HZ, EDGE_MEANS, EDGE_SD, Shapes, descend, log_posteriors, log_slopes

_POOL = 0.006
"""For a sampler, high frequencies are pooled in bands of this relative width. It corrects for that."""
_EDGE_STARTS = 30
"""For a sampler: about a quarter of an octave apart."""
_TOLERANCE = 0.02
"""In nats: a fit stops when a step promises less."""

_PINNED = 100.0
"""The posterior precision of an edge that the data have placed, where the prior's is one."""


@dataclass(frozen=True, eq=False)
class Colour(Fit):
    """The most probable log power and colour, given a prior `centre` for the log power.

    For a track's frames, every array has a first axis more.

    Attributes
    ----------
    figures
        The negative log-likelihood, the log determinant of `precision`, and the log power's variance.
    data
        The counts, sums and error that it was fitted to, as `descend` takes them.
    """

    shapes: Shapes
    p_white: Any
    centre: float
    values: Any
    precision: Any
    figures: Any
    data: tuple[Array, ...] = ()

    @classmethod
    def of_prior(cls, window: Window, shapes: Shapes, p_white: float, centre: float) -> Colour:
        """The prior itself."""
        size, variance = 3 + len(shapes.basis), shapes.level_sd**2
        values, precision = (
            np.pad([centre], (0, size - 1)),
            np.diag([1 / variance] + [1] * (size - 1)),
        )
        figures = np.array([0, -np.log(variance), variance])
        return cls(window, shapes, p_white, centre, values, precision, figures)

    def pinned(self, values: Array) -> Colour:
        return replace(self, p_white=0.0, values=values, figures=np.zeros(3))

    def unknowns(self) -> list[Unknowns]:
        kinds = [(self.values.size, 1 - self.p_white), (1, self.p_white)]
        return [self._first(size, chance) for size, chance in kinds if chance > 0]

    def _first(self, size: int, chance: float) -> Unknowns:
        """The kind in which only so many of the values are free, and the rest are zero."""
        shapes, data = self._pooled()

        def padded(rows: Array) -> Array:
            return np.pad(rows, ((0, 0), (0, self.values.size - size)))

        def log_density(rows: Array) -> tuple[Array, Array]:
            heights, slopes = log_posteriors(shapes, padded(rows), self.centre, *data)
            return heights, slopes[:, :size]

        fits = self._modes() if size > 1 else self._level_alone()
        constant = np.log(chance) - 0.5 * size * np.log(2 * np.pi)
        return Unknowns(constant, fits.values, fits.precision, log_density, padded)

    def _pooled(self) -> tuple[Shapes, tuple[Array, ...]]:
        """The shapes and the data on fewer points."""
        shapes, (counts, sums, error) = self.shapes, self.data
        places = np.cumsum(1 / np.maximum(_POOL * np.arange(error.size), 1))
        firsts = np.flatnonzero(np.diff(np.floor(places), prepend=0))
        total = partial(np.add.reduceat, indices=firsts, axis=-1)
        basis, frequency_hz, error = (
            total(values) / total(np.ones(error.size))
            for values in (shapes.basis, shapes.frequency_hz, error)
        )
        pooled = shapes._replace(
            basis=basis, frequency_hz=frequency_hz, weights=total(shapes.weights)
        )
        return pooled, (total(counts), total(sums), error)

    def _from(self, starts: Array) -> Colour:
        counts, sums, error = self.data
        return self.fitted(starts, np.exp(self.centre), counts, sums, error)

    def _level_alone(self) -> Colour:
        """By the same steps, with no colour to move."""
        plain = replace(self, shapes=self.shapes._replace(basis=self.shapes.basis[:0]))
        return plain._from(self.values[None, :1])

    def _modes(self) -> Colour:
        """An edge has a mode beside any strong partial, so each edge in turn is tried everywhere."""
        places, found = np.linspace(0, 1, _EDGE_STARTS + 2)[1:-1], self.values[None]
        best = self.values
        for edge in (0, 1, 0):
            starts = np.tile(best, (1 + places.size, 1))
            starts[:, 1 + edge] = [0, *((places - EDGE_MEANS[edge]) / EDGE_SD)]
            fits = self._from(np.vstack([best, starts]))
            best, found = fits._best().values, np.vstack([found, fits.values])
        return self._from(found)

    def searched(self) -> Colour:
        return self._modes()._best()

    def _best(self) -> Colour:
        """Of several fits."""
        best = np.argmax(self.log_weights(np.exp(self.centre)) - self.figures[0])
        found = {key: getattr(self, key)[best] for key in ("values", "precision")}
        return replace(self, **found, figures=self.figures[:, best])

    @cached_property
    def _varying(self) -> tuple[Array, Array]:
        slopes, varying = (np.empty((n, self.shapes.weights.size)) for n in (self.values.size, 1))
        log_slopes(self.shapes, self.values, slopes, varying[0])
        return varying[0], slopes

    @property
    def spectrum(self) -> Array:
        """The power spectrum on the grid."""
        return self._varying[0] + self.shapes.floor

    @cached_property
    def _noise(self) -> Noise:
        return noise_of(self.spectrum, self.window)

    def noise(self, power: float) -> Noise:
        return self._noise

    def sharing(self, count: int) -> list[Array]:
        return [np.arange(count)]

    def log_weights(self, powers: Any, background: Any = None) -> Any:
        if background is None:
            with np.errstate(divide="ignore"):
                return self._log_weights(np, powers)
        moved, change = self._under(background)
        return moved._log_weights(pt, powers) + change

    def _log_weights(self, xp: Any, powers: Any) -> Any:
        """Prior density times posterior volume, for a background that is coloured or that is white."""
        (_, log_det, variance), level_sd = self.figures, self.shapes.level_sd
        offset, colour = self.values[..., 0] - self.centre, self.values[..., 1:]
        shift = (
            xp.log(powers) - self.centre
        ) / level_sd**2  # what the prior's new mean adds to its slope
        height = shift * offset - xp.log(level_sd) - 0.5 * (colour**2).sum(axis=-1)
        height -= 0.5 * ((offset / level_sd) ** 2 + (shift * level_sd) ** 2)
        coloured = xp.log1p(-self.p_white) + 0.5 * (shift**2 * variance - log_det)
        # White is the same Gaussian with no colour, integrated over the level alone.
        coupled = (self.precision[..., 1:] * colour[..., None, :]).sum(axis=-1)
        own, across = self.precision[..., 0, 0], (coupled[..., 1:] * colour).sum(axis=-1)
        white = xp.log(self.p_white) + 0.5 * (
            (coupled[..., 0] + shift) ** 2 / own - across - xp.log(own)
        )
        return height + xp.maximum(coloured, white) + xp.log1p(xp.exp(-abs(coloured - white)))

    def _under(self, background: Any) -> tuple[Colour, Any]:
        """The fit had the settings been these tensors, and what its likelihood then gains.

        The values take one Newton step, and the log spectrum is taken to be linear in them.
        """
        (varying, slopes), (counts, sums, error) = self._varying, self.data
        total, terms = self.spectrum + error, len(self.shapes.basis)
        prior = Colour.of_prior(self.window, self.shapes, self.p_white, self.centre)
        ratio = background.colour_sd_db / background.numeric.colour_sd_db
        units = pt.concatenate([np.ones(3), ratio * np.ones(terms)])  # new prior SDs, in old ones
        expected = pt.concatenate([pt.stack([background.level_sd**-2.0]), np.ones(2 + terms)])

        def information(shares: Any) -> Any:
            return pt.dot(slopes * (counts * pt.sqr(shares)), slopes.T)

        def with_prior(curvature: Any) -> Any:
            return curvature * pt.outer(units, units) + pt.diag(expected)

        curvature, raised = self.precision - prior.precision, background.floor - self.shapes.floor
        slope = prior.precision @ (self.values - prior.values)
        slope -= raised * (slopes @ (counts * varying / total**2))
        pull = slope * units - expected * (self.values / units - prior.values)
        step = pt.dot(pt.linalg.inv(with_prior(curvature)), pull)
        moved = varying * pt.exp(pt.dot(step * units, slopes))
        now = moved + background.floor + error
        gain = pt.sum(counts * pt.log(total / now) + sums / total - sums / now)
        precision = with_prior(curvature + information(moved / now) - information(varying / total))
        spread = pt.linalg.inv(precision)
        figures = 0, 2 * pt.log(pt.diag(pt.linalg.cholesky(precision))).sum(), spread[0, 0]
        shapes, values = (
            self.shapes._replace(level_sd=background.level_sd),
            self.values / units + step,
        )
        p_white = pt.as_tensor(background.p_white).astype("float64")
        return Colour(self.window, shapes, p_white, self.centre, values, precision, figures), gain

    def fitted(
        self, starts: Array, power: float, counts: Array, sums: Array, error: Array
    ) -> Colour:
        """From each row of `starts` to its mode."""
        centre, values = float(np.log(power)), np.array(starts, float, order="C")
        counts, sums = (
            np.array(np.broadcast_to(a, (len(values), error.size)), float, order="C")
            for a in (counts, sums)
        )
        precision, _, figures = descend(
            self.shapes, values, centre, counts, sums, error, _TOLERANCE
        )
        return replace(self, centre=centre, values=values, precision=precision, figures=figures)

    def refitted(self, power: float, gradient: Array, error: Array, used: Array) -> Colour:
        samples, size = gradient.shape[-1], 2 * (self.shapes.weights.size - 1)
        periodogram = np.mean(np.abs(fft.rfft(np.atleast_2d(gradient), 2 * samples)) ** 2, axis=0)
        lags = fft.irfft(periodogram)[: min(samples, size // 2)] / samples
        observed = (2 * fft.rfft(lags, size).real - lags[0]) * (self.spectrum + error) ** 2
        bins = self.shapes.weights * samples / 2
        data = bins * (1 - used), bins * observed, error
        starts = np.array([self.values, *self._edged(observed, error)])
        return replace(self.fitted(starts, power, *data)._best(), data=data)

    def _edged(self, observed: Array, error: Array) -> list[Array]:
        """Small steps cannot reach a sheer edge, so also start where the power sinks to the floor."""
        floor, frequency_hz = self.shapes.floor, self.shapes.frequency_hz
        # The band is the run that stands clear of the floor by most, one peak counting little.
        clear = min(2.5 * np.sqrt(POWER / floor), 8)
        excess = np.cumsum(np.minimum(observed / (floor + error), 200) - clear)
        last = np.argmax(excess - np.minimum.accumulate(excess))
        ends_hz = frequency_hz[[np.argmin(excess[: last + 1]), last]]
        edged = np.array([ends_hz[0] > 100, ends_hz[1] < 0.97 * frequency_hz[-1]])
        is_band = ends_hz[1] > 1.3 * ends_hz[0] + 150  # and not a tone
        if not is_band or np.all(np.diag(self.precision)[1:3][edged] > _PINNED):
            return []
        edges = (np.arcsinh(ends_hz / CORNER_HZ) / self.shapes.span - EDGE_MEANS) / EDGE_SD
        level = np.log(self.shapes.weights @ observed)
        return [np.pad([level, *np.where(edged, edges, 0)], (0, len(self.shapes.basis)))]
