"""The components of the prior over waveforms (3.10), and where each lies in the mixture."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, log_sum_exp
from .background import colours, noise_power
from .gaussians import Family, GaussianMixture
from .harmonics import Harmonics
from .noise import Noise
from .source import Source
from .spec import POWER, Spec


@dataclass(frozen=True)
class Component:
    """One Gaussian of the prior, by its place along each axis of the mixture."""

    f0_hz: float
    snr: int
    scale: int
    shape: int


class Mixture:
    """The prior's components for one window, along the axes (snr, scale, shape)."""

    def __init__(self, spec: Spec, samples: int) -> None:
        self.spec, self.samples = spec, samples
        self.noise_powers = noise_power(np.array(spec.sound.snr_db))
        self.powers = POWER - self.noise_powers
        prior = spec.impulse_response
        shapes = len(prior.decays_s(1.0)) * prior.onsets
        self.shape = (self.powers.size, len(prior.centroid_scale), shapes)
        self.log_weights = np.full(self.shape, -np.log(np.prod(self.shape)))
        self.broadest = int(np.argmax(prior.decays_s(1.0))) * prior.onsets
        coloured = spec.background.kind == "coloured"
        self.colours = colours(spec.background, spec.sound.sample_rate_hz) if coloured else None
        floor = self.colours.floor if self.colours else self.noise_powers.min()
        # A harmonic with this share of the power moves the evidence by under 1e-4 nats, even if the
        # whole sound lies on it.
        self.negligible = 1e-4 / (samples * POWER / floor) ** 2

    def source(self, f0_hz: float) -> Source:
        """The periodic part at one period."""
        return Source(self.spec, self.samples, f0_hz, self.negligible)

    def periodic_part(self, component: Component) -> tuple[Harmonics, Array]:
        """F and the covariance of z for one component."""
        source = self.source(component.f0_hz)
        (covariance,) = source.covariances(component.scale, np.array([component.shape]))
        return source.basis(len(covariance)), self.powers[component.snr] * covariance

    def noise(self, power: float, colour: Array | None) -> Noise:
        """The background with this log power and colour, or else white noise of this power."""
        if self.colours is None or colour is None:
            return Noise.white(power, self.samples)
        return self.colours.noise(colour, self.samples)

    def gaussian(self, component: Component, colour: Array | None = None) -> GaussianMixture:
        """The prior over waveforms given one component."""
        basis, covariance = self.periodic_part(component)
        noise = self.noise(self.noise_powers[component.snr], colour)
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
        source, families = self.source(f0_hz), []
        for snr, scale in np.argwhere(np.isfinite(log_weights).any(axis=2)):
            shapes = np.flatnonzero(np.isfinite(log_weights[snr, scale]))
            noise, basis = (
                self.noise(self.noise_powers[snr], colour),
                source.basis(source.size(scale)),
            )
            covariances = self.powers[snr] * source.covariances(scale, shapes)
            families.append(Family(noise, basis, covariances, log_weights[snr, scale, shapes]))
        return GaussianMixture(families)
