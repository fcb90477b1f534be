"""The components of the prior over waveforms (3.10), and where each lies in the mixture."""

from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from .aperiodic import AperiodicSource
from .arrays import Array, log_sum_exp
from .background import colours, noise_power
from .fields import values_of
from .gaussians import Family, GaussianMixture
from .harmonics import Basis
from .noise import Noise
from .source import Source
from .spec import POWER, Spec

if TYPE_CHECKING:
    from .transient import TransientSource

    Periodic = Source | TransientSource


@dataclass(frozen=True)
class Component:
    """One Gaussian of the prior, by its place along each axis of the mixture."""

    f0_hz: float
    snr: int
    scale: int
    shape: int


def _log_shares(weights: tuple[float, ...] | None, count: int) -> Array:
    shares = np.array(weights or [1.0] * count)
    return np.log(shares / shares.sum())


class Mixture:
    """The prior's components for one window, along the axes (snr, scale, shape)."""

    def __init__(self, spec: Spec, samples: int) -> None:
        self.spec, self.samples = spec, samples
        self.noise_powers = noise_power(np.array(values_of(spec.sound.snr_db)))
        self.powers = POWER - self.noise_powers
        prior = spec.impulse_response
        by_snr = _log_shares(spec.sound.snr_weights, self.powers.size)
        weights = (prior.centroid_weights, None, None, prior.odd_weights)
        by_key = map(_log_shares, weights, map(len, prior.timbre_axes))
        by_scale = reduce(np.add.outer, by_key).ravel()
        decays = _log_shares(prior.decay_weights, len(prior.decays_s(1.0)))
        by_shape = np.add.outer(decays, _log_shares(prior.onset_weights, prior.onsets)).ravel()
        self.broadest = int(np.argmax(prior.decays_s(1.0))) * prior.onsets
        if spec.aperiodicity:
            by_shape, self.broadest = np.zeros(1), 0
        self.log_weights = by_snr[:, None, None] + by_scale[:, None] + by_shape
        self.shape = self.log_weights.shape
        coloured = spec.background.kind == "coloured"
        self.colours = colours(spec.background, spec.sound.sample_rate_hz) if coloured else None
        floor = self.colours.floor if self.colours else self.noise_powers.min()
        # A harmonic with this share of the power moves the evidence by under 1e-4 nats, even if the
        # whole sound lies on it.
        self.negligible = 1e-4 / (samples * POWER / floor) ** 2

    @property
    def sharing(self) -> list[Array]:
        """The SNRs that have one background between them: all, if it is fitted, else each alone."""
        snrs = np.arange(self.powers.size)
        return [snrs] if self.colours else list(snrs[:, None])

    def source(self, f0_hz: float) -> "Periodic | AperiodicSource":
        """The source at one period."""
        if self.spec.aperiodicity:
            return AperiodicSource(self.spec, self.samples, f0_hz)
        return self._periodic(f0_hz)

    def _periodic(self, f0_hz: float) -> "Periodic":
        if self.spec.impulse_response.train == "steady":
            return Source(self.spec, self.samples, f0_hz, self.negligible)
        from .transient import TransientSource  # its Op takes a moment to import

        return TransientSource(self.spec, self.samples, f0_hz)

    def _bands(self, f0_hz: float) -> Array:
        """(snr, scale, lag): the autocovariance of an aperiodic source at one period."""
        source = AperiodicSource(self.spec, self.samples, f0_hz)
        return self.powers[:, None, None] * source.autocovariances

    def periodic_part(self, component: Component) -> tuple[Basis, Array]:
        """F and the covariance of z for one component of an exactly periodic source."""
        source, wanted = self._periodic(component.f0_hz), np.zeros(self.shape[1:], bool)
        wanted[component.scale, component.shape] = True
        (block,) = source.blocks(wanted)
        (covariance,) = source.covariances(component.scale, np.array([component.shape]))
        return block.basis, self.powers[component.snr] * covariance

    def noise(self, power: float, colour: Array | None) -> Noise:
        """The background with this log power and colour, or else white noise of this power."""
        if self.colours is None or colour is None:
            return Noise.white(power, self.samples)
        return self.colours.noise(colour, self.samples)

    def gaussian(self, component: Component, colour: Array | None = None) -> GaussianMixture:
        """The prior over waveforms given one component."""
        noise = self.noise(self.noise_powers[component.snr], colour)
        if self.spec.aperiodicity:
            bands = self._bands(component.f0_hz)[component.snr, component.scale]
            return GaussianMixture.of_noise(noise.plus(bands))
        basis, covariance = self.periodic_part(component)
        return GaussianMixture([Family(noise, basis, covariance[None], np.zeros(1))])

    def at(self, f0_hz: float, colour: Array | None = None) -> GaussianMixture:
        """The prior over waveforms given the period, and the background if that is coloured."""
        log_weights = self.log_weights
        if self.colours is not None:
            if colour is None:
                raise ValueError(
                    "the fixed-period view of a coloured background needs its `colour`"
                )
            # The background's power says something of the SNR.
            surprise = 0.5 * ((colour[0] - np.log(self.noise_powers)) / self.colours.level_sd) ** 2
            log_weights = log_weights - surprise[:, None, None]
            log_weights -= log_sum_exp(log_weights)
        backgrounds = [(self.noise(self.noise_powers[s[0]], colour), s) for s in self.sharing]
        if self.spec.aperiodicity:
            bands = self._bands(f0_hz)
            return GaussianMixture(
                [
                    Family.of_noise(noise.plus(bands[snr, scale]), log_weights[snr, scale, 0])
                    for noise, snrs in backgrounds
                    for snr, scale in product(snrs, range(self.shape[1]))
                ]
            )
        source, families = self._periodic(f0_hz), []
        for scale in range(self.shape[1]):
            wanted = np.outer(np.arange(self.shape[1]) == scale, np.ones(self.shape[2], bool))
            for basis, [(_, shapes, _)] in source.blocks(wanted):
                unit = source.covariances(scale, shapes)
                for noise, snrs in backgrounds:
                    covariances = np.concatenate([power * unit for power in self.powers[snrs]])
                    weights = log_weights[snrs, scale][:, shapes].ravel()
                    families.append(Family(noise, basis, covariances, weights))
        return GaussianMixture(families)
