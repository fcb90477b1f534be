"""An anchor: one mode of the waveform and background, from which every period can be scored."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...models.arrays import Array
from ...models.backgrounds.background import Fit
from ...models.covariances.forms import Covariances
from ...models.covariances.noise import Noise
from ...models.ears.none import Transparent
from ...models.mixture import Component, Mixture
from ...models.part import POWER
from ..threads import spread
from . import scoring
from .gaussian import Marginal, Observation
from .likelihood import Curvature, DirectLikelihood, Likelihood


class Anchor:
    """The likelihood expanded at a waveform, with the background as it was fitted there.

    `f0_hz` is the period under which they were fitted, if any. Arrays of evidence are
    log P(A, component | Ω), with the axes of `Mixture`.
    """

    def __init__(
        self,
        mixture: Mixture,
        likelihood: Likelihood,
        waveform: Array,
        fit: Fit | None = None,
        f0_hz: float | None = None,
        curvature: Curvature = "bulk",
    ) -> None:
        self.mixture, self.likelihood, self.waveform = mixture, likelihood, waveform
        self.fit, self.f0_hz, self._kind = fit or mixture.unfitted(), f0_hz, curvature
        self._marginals: dict[Noise, Marginal] = {}
        self.screens: dict[object, Any] = {}
        """What the screen has made of it, on each grid."""

    @classmethod
    def seeing(cls, mixture: Mixture, waveform: Array, fit: Fit) -> Anchor:
        """For a waveform that is seen directly, which needs no large matrix."""
        return cls(mixture, DirectLikelihood(waveform, Transparent()), waveform, fit)

    def bare(self) -> Anchor:
        """The same without its large matrices, which it makes again when they are needed."""
        return Anchor(
            self.mixture, self.likelihood, self.waveform, self.fit, self.f0_hz, self._kind
        )

    def under(self, mixture: Mixture, fit: Fit | None = None) -> Anchor:
        """The same expansion, for another prior or another background."""
        moved = Anchor(
            mixture, self.likelihood, self.waveform, fit or self.fit, self.f0_hz, self._kind
        )
        moved.expansion = self.expansion
        if fit is None:
            moved._marginals, moved.screens = dict(self._marginals), dict(self.screens)
        return moved

    @cached_property
    def expansion(self) -> Observation:
        """Of the likelihood."""
        return self.likelihood.expand(self.waveform, self._kind)

    def marginal(self, noise_power: float) -> Marginal:
        """The expansion against the background of a hypothesis that expects this power."""
        if (noise := self.fit.noise(noise_power)) not in self._marginals:
            self._marginals[noise] = self.expansion.against(noise)
        return self._marginals[noise]

    def background_evidence(self, noise_power: float) -> float:
        """The log-evidence of a background alone, with its unknowns integrated out."""
        return self.marginal(noise_power).log_evidence + float(self.fit.log_weights(noise_power))

    def no_pitch_estimate(self) -> float:
        """The log-evidence of no pitch, to a few percent of its distance from `base`, cheaply."""
        loudest = self.mixture.noise_powers.max()
        marginal, noise = self.marginal(loudest), self.fit.noise(POWER)
        if noise is self.fit.noise(loudest) or not self.likelihood.hides:
            return self.background_evidence(POWER)
        # Move the loudest factored background up to full power, as if the ear's error were stationary.
        samples = self.mixture.samples
        cycles = np.abs(np.fft.fftfreq(samples))
        error = self.likelihood.error_spectrum(self.waveform, cycles)
        before, after = marginal.noise.spectrum(cycles) + error, noise.spectrum(cycles) + error
        observed = np.abs(np.fft.fft(marginal.gradient) * before) ** 2 / samples
        change = np.log(before / after) + observed * (1 / before - 1 / after)
        return marginal.log_evidence + 0.5 * float(change.sum())

    @cached_property
    def backgrounds(self) -> list[tuple[Marginal, Array]]:
        """Each distinct background, with the SNRs that share it."""
        powers, _ = self.mixture.noise_powers, self.expansion
        return spread(lambda s: (self.marginal(powers[s[0]]), s), self.fit.sharing(powers.size))

    @cached_property
    def alone(self) -> Array:
        """The evidence of the background alone, at each SNR."""
        alone = np.array(self.fit.log_weights(self.mixture.noise_powers))
        for marginal, snrs in self.backgrounds:
            alone[snrs] += marginal.log_evidence
        return alone

    @cached_property
    def base(self) -> Array:
        """The evidence of each component before its source is added."""
        return self.mixture.log_weights + self.alone[:, None, None]

    def score(self, forms: Sequence[Covariances], wanted: Array) -> Array:
        """For the source at each of some periods: the `wanted` components' evidence, and else −inf."""
        gains = [
            scoring.remembered(forms, marginal, self.mixture.powers[snrs], wanted[snrs])
            for marginal, snrs in self.backgrounds
        ]
        return self.base + np.concatenate(gains, axis=1)

    def _explain(self, component: Component, roughly: bool) -> tuple[float, Array, Array]:
        mixture, snr = self.mixture, component.snr
        form, marginal = (
            mixture.covariances(component.f0_hz),
            self.marginal(mixture.noise_powers[snr]),
        )
        place = component.timbre, component.shape
        return scoring.explain(form, marginal, mixture.powers[snr], *place, roughly)

    def score_one(self, component: Component) -> float:
        """One component's evidence, whatever the curvature, without factoring other backgrounds."""
        weight = self.mixture.log_weights[component.snr, component.timbre, component.shape]
        alone = self.background_evidence(self.mixture.noise_powers[component.snr])
        return weight + alone + self._explain(component, roughly=False)[0]

    def split(self, component: Component) -> tuple[Array, Array]:
        """The component's most probable waveform, and its periodic part."""
        return self._explain(component, roughly=True)[1:]
