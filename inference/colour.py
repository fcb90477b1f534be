"""Laplace's approximation over the background's level and colour, by Whittle's likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..models.arrays import Array
from ..models.background import Colours
from ..models.spec import POWER


@dataclass(frozen=True, eq=False)
class ColourFit:
    """The most probable log power and colour, given a prior `centre` for the log power."""

    values: Array
    centre: float
    precision: Array

    @classmethod
    def white(cls, family: Colours, centre: float) -> "ColourFit":
        """The prior itself."""
        precision = np.diag([family.level_sd**-2] + [1.0] * family.size)
        return cls(np.pad([centre], (0, family.size)), centre, precision)

    def log_weights(self, family: Colours, centres: Array) -> Array:
        """Prior density times posterior volume, had the log power's prior each of these centres."""
        prior = ColourFit.white(family, self.centre)
        offset = self.values - prior.values
        volume = np.linalg.slogdet(prior.precision)[1] - np.linalg.slogdet(self.precision)[1]
        shift = (centres - self.centre) / family.level_sd**2
        spread = np.linalg.inv(self.precision)
        unresolved = family.level_sd**2 - spread[0, 0]
        moved = shift * offset[0] - 0.5 * shift**2 * unresolved
        # White's Bayes factor is the posterior density at no colour over the prior's (Savage-Dickey).
        means = self.values[1:] + np.multiply.outer(shift, spread[0, 1:])
        distance = np.sum(means @ np.linalg.inv(spread[1:, 1:]) * means, axis=-1)
        white = family.log_or_white(-0.5 * (distance + np.linalg.slogdet(spread[1:, 1:])[1]))
        return 0.5 * (volume - offset @ prior.precision @ offset) + moved + white


def refit_colour(
    family: Colours, fit: ColourFit, centre: float, pull: Array, error: Array, taken: Array
) -> ColourFit:
    """Improve a fit by Fisher scoring.

    Parameters
    ----------
    centre
        The prior mean of the log power.
    pull
        The prior's precision, with the background of `fit`, times the mode. Its spectrum is that of
        the residual, already whitened, so that strong parts do not leak into weak ones.
    error
        The ear's equivalent noise, on the family's frequencies.
    taken
        The share of the degrees of freedom that the periodic part uses up, on the same frequencies.
    """
    samples, size = pull.size, 2 * (family.frequency_hz.size - 1)
    lags = fft.irfft(np.abs(fft.rfft(pull, 2 * samples)) ** 2)[: min(samples, size // 2)] / samples
    whitened = 2 * fft.rfft(lags, size).real - lags[0]
    observed = whitened * (family.compiled_spectrum(fit.values) + error) ** 2
    whittle = _Whittle(family, centre, family.weights * samples / 2, observed, error, 1 - taken)
    fits = [whittle.descend(fit.values)]
    # A sheer edge cannot be reached by small steps, so also start where the power sinks to the floor.
    clear = min(2.5 * np.sqrt(POWER / family.floor), 8)
    excess = np.cumsum(np.minimum(observed / (family.floor + error), 200) - clear)
    last = np.argmax(excess - np.minimum.accumulate(excess))
    first = np.argmin(excess[: last + 1])
    ends_hz = family.frequency_hz[[first, last]]
    edged = np.array([ends_hz[0] > 100, ends_hz[1] < 0.97 * family.frequency_hz[-1]])
    if edged.any() and ends_hz[1] > 1.3 * ends_hz[0] + 150 and not _has_edges(fit, edged):
        start = ColourFit.white(family, np.log(family.weights @ observed)).values
        start[1:3] = np.where(edged, family.edges_at(ends_hz), 0)
        fits.append(whittle.descend(start))
    return max(fits, key=whittle.log_evidence)


def _has_edges(fit: ColourFit, edged: Array) -> bool:
    """Whether the data already pin these edges down."""
    return bool(np.all(np.diag(fit.precision)[1:3][edged] > 100))


@dataclass(frozen=True, eq=False)
class _Whittle:
    """Independent exponential bins, of which a `free` share is left to the background."""

    family: Colours
    centre: float
    bins: Array
    observed: Array
    error: Array
    free: Array

    def misfit(self, spectrum: Array) -> float:
        total = spectrum + self.error
        return self.bins @ (self.free * np.log(total) + self.observed / total)

    def log_evidence(self, fit: ColourFit) -> float:
        misfit = self.misfit(self.family.compiled_spectrum(fit.values))
        return float(fit.log_weights(self.family, np.array(self.centre))) - misfit

    def descend(self, values: Array) -> ColourFit:
        family, prior = self.family, ColourFit.white(self.family, self.centre)

        def cost(values: Array) -> tuple[float, Array]:
            spectrum, offset = family.compiled_spectrum(values), values - prior.values
            return self.misfit(spectrum) + 0.5 * offset @ prior.precision @ offset, spectrum

        before, spectrum = cost(values)
        for _ in range(30):
            total = spectrum + self.error
            slopes = family.slopes(values, spectrum) / total
            precision = prior.precision + (slopes * (self.bins * self.free)) @ slopes.T
            gradient = slopes @ (self.bins * (self.observed / total - self.free))
            step = np.linalg.solve(precision, gradient - prior.precision @ (values - prior.values))
            step /= max(1.0, np.abs(step @ slopes).max() / 4)
            for _ in range(8):
                after, proposed = cost(values + step)
                if after < before:
                    values, spectrum = values + step, proposed
                    break
                step /= 2
            if not after < before - 0.03:
                break
            before = after
        return ColourFit(values, self.centre, precision)
