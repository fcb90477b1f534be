"""The components of the prior over waveforms (3.10), and where each lies in the mixture."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from .arrays import Array, log_sum_exp
from .backgrounds.background import Fit
from .covariances.forms import Covariances
from .covariances.gaussians import GaussianMixture
from .part import POWER, Window
from .sound import Sound
from .sources.source import Source
from .sources.spectra import Spectrum
from .spec import Spec
from .symbolic.interpreter import Tensor, value_of


@dataclass(frozen=True)
class Component:
    """One Gaussian of the prior, by its place along each axis of the mixture."""

    f0_hz: float
    snr: int
    timbre: int
    shape: int


def log_weights(sound: Sound, source: Source) -> Tensor:
    """(snr, timbre, shape): the components' log prior probabilities."""
    return sound.log_weights()[:, None, None] + source.log_weights()


@lru_cache(maxsize=32)
def _numbers(sound: Sound, source: Source) -> list[Array]:
    return value_of([sound.noise_powers(), log_weights(sound, source)])


@lru_cache(maxsize=512)
def _spectrum(source: Source, window: Window, f0_hz: float) -> Spectrum:
    """Sounds of one length are screened at the same few periods."""
    return source.spectrum(window, f0_hz)


class Mixture:
    """A spec's prior over one window's waveform, along the axes (snr, timbre, shape).

    It holds the parts that the evidence may see, which the period's prior is not.
    """

    def __init__(self, spec: Spec, samples: int) -> None:
        spec.check_numeric()
        self._spec, self.source, self.background = spec, spec.source, spec.background
        self.samples, self.window = samples, Window(samples, spec.sound.sample_rate_hz)
        self.noise_powers, self.log_weights = _numbers(spec.sound, spec.source)
        self.powers, self.shape = POWER - self.noise_powers, self.log_weights.shape
        self.faintest = self.background.faintest(self.window.rate_hz, self.noise_powers)
        # A partial with this share of the power moves the evidence by under 1e-4 nats, even if the
        # whole sound lies on it.
        self.negligible = 1e-4 / (samples * POWER / self.faintest) ** 2

    @cached_property
    def kinds(self) -> list[Mixture]:
        """Those of each of the source's kinds alone."""
        if len(kinds := self.source.kinds) == 1:
            return [self]
        specs = (self._spec.model_copy(update={"impulse_response": kind}) for kind in kinds)
        return [Mixture(spec, self.samples) for spec in specs]

    def kind_of(self, component: Component) -> tuple[Mixture, Component]:
        """The kind that has a component, and the component's place there."""
        kind, timbre = self.source.kind_of(component.timbre)
        return self.kinds[kind], replace(component, timbre=timbre)

    def covariances(self, f0_hz: float) -> Covariances:
        """The source's at one period."""
        return self.source.at(self.window, f0_hz, self.negligible)

    def spectrum(self, f0_hz: float) -> Spectrum:
        """The source's at one period."""
        return _spectrum(self.source, self.window, f0_hz)

    def unfitted(self, power: float = POWER) -> Fit:
        """The background before a sound is heard."""
        return self.background.unfitted(self.window, power)

    def gaussian(
        self, component: Component, fit: Fit | None = None, roughly: bool = False
    ) -> GaussianMixture:
        """The prior over waveforms given one component: `roughly`, if only to find a mode under."""
        only = np.full(self.shape, -np.inf)
        only[component.snr, component.timbre, component.shape] = 0
        fit = fit or self.unfitted(self.noise_powers[component.snr])
        form = self.covariances(component.f0_hz)
        return self.weighted(form.rough if roughly else form, fit, only)

    def at(self, f0_hz: float, fit: Fit | None = None) -> GaussianMixture:
        """The prior over waveforms given the period, and the background if that is fitted."""
        fit = fit or self.background.given(self.window, None)
        # A fitted background's power says something of the SNR.
        weights = self.log_weights + fit.log_weights(self.noise_powers)[:, None, None]
        return self.weighted(self.covariances(f0_hz), fit, weights - log_sum_exp(weights))

    def weighted(self, form: Covariances, fit: Fit, log_weights: Array) -> GaussianMixture:
        """The components that have finite weights here."""
        return GaussianMixture(
            [
                family
                for snrs in fit.sharing(self.powers.size)
                if np.isfinite(log_weights[snrs]).any()
                for family in form.families(
                    fit.noise(self.noise_powers[snrs[0]]), self.powers[snrs], log_weights[snrs]
                )
            ]
        )
