"""An anchor: one mode of the waveform and background, from which every period can be scored."""

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy import linalg

from ..models.aperiodic import AperiodicSource
from ..models.arrays import Array
from ..models.harmonics import Basis
from ..models.mixture import Component, Mixture
from ..models.spec import POWER
from .colour import ColourFit
from .curvature import Curvature
from .gaussian import Marginal, Projection
from .likelihood import Likelihood
from .screen import Grid, Periodogram, spectrum_axis
from .threads import spread

if TYPE_CHECKING:
    from ..models.mixture import Periodic

_STACK_BYTES = 2**21


class Anchor:
    """The likelihood expanded at a waveform, with the background's colour if that is unknown.

    `f0_hz` is the period under which they were fitted, if any. Arrays of evidence are
    log P(A, component | Ω), with the axes of `Mixture`.
    """

    def __init__(
        self,
        mixture: Mixture,
        likelihood: Likelihood,
        waveform: Array,
        colour: ColourFit | None,
        f0_hz: float | None = None,
        curvature: Curvature = "gauss-newton",
    ) -> None:
        self.f0_hz = f0_hz
        self.mixture, self.likelihood, self.colour = mixture, likelihood, colour
        self.expansion = likelihood.expand(waveform, curvature)
        self._marginals: dict[float | None, Marginal] = {}
        self._screens: dict[Grid, Array] = {}

    def marginal(self, noise_power: float) -> Marginal:
        """The expansion against one background. A fitted colour serves every SNR."""
        key = None if self.colour else noise_power
        if key not in self._marginals:
            noise = self.mixture.noise(noise_power, self.colour.values if self.colour else None)
            self._marginals[key] = Marginal(self.expansion, noise)
        return self._marginals[key]

    def background_evidence(self, noise_power: float) -> float:
        """The log-evidence of a background alone, with its colour integrated out."""
        value = self.marginal(noise_power).log_evidence
        if self.colour is None or self.mixture.colours is None:
            return value
        return value + float(self.colour.log_weights(self.mixture.colours, np.log(noise_power)))

    def no_pitch_estimate(self) -> float:
        """The log-evidence of no pitch, to a few percent of its distance from `base`, cheaply."""
        if self.colour or self.likelihood.ear is None:
            return self.background_evidence(POWER)
        # Move the loudest factored background up to full power, as if the ear's noise were white.
        power = self.mixture.noise_powers.max()
        marginal, samples = self.marginal(power), self.mixture.samples
        cycles = np.abs(np.fft.fftfreq(samples))
        error = self.likelihood.error_spectrum(self.expansion.waveform, cycles)
        before, after = power + error, POWER + error
        observed = np.abs(np.fft.fft(marginal.pull) * before) ** 2 / samples
        change = np.log(before / after) + observed * (1 / before - 1 / after)
        return marginal.log_evidence + 0.5 * float(change.sum())

    @cached_property
    def _groups(self) -> list[tuple[Marginal, Array]]:
        """Each distinct background, with the SNRs that share it."""
        powers, groups = self.mixture.noise_powers, self.mixture.sharing
        return spread(lambda snrs: (self.marginal(powers[snrs[0]]), snrs), groups)

    @cached_property
    def base(self) -> Array:
        """The evidence of each component before its periodic part is added."""
        alone = np.empty(self.mixture.powers.size)
        for _, snrs in self._groups:
            alone[snrs] = [self.background_evidence(p) for p in self.mixture.noise_powers[snrs]]
        return self.mixture.log_weights + alone[:, None, None]

    def score(self, sources: "list[Periodic | AperiodicSource]", wanted: Array) -> Array:
        """At each source's period, the evidence of the `wanted` components, and −inf for the rest."""
        if isinstance(sources[0], AperiodicSource):
            return self.base + self._band_gains(cast("list[AperiodicSource]", sources), wanted)
        return self.base + self._harmonic_gains(cast("list[Periodic]", sources), wanted)

    def _band_gains(self, sources: list[AperiodicSource], wanted: Array) -> Array:
        gains = np.full((len(sources), *self.mixture.shape), -np.inf)
        for source, own in zip(sources, gains, strict=True):
            for snr, scale, _ in np.argwhere(wanted):
                own[snr, scale] = self._add(source, snr, scale)[0]
        return gains

    def _harmonic_gains(self, sources: "list[Periodic]", wanted: Array) -> Array:
        gains = np.full((len(sources), *self.mixture.shape), -np.inf)
        for marginal, snrs in self._groups:
            shapes = wanted[snrs].any(axis=0)
            # One block from each source at a time, so that the large solve has columns enough.
            for blocks in zip(*(source.blocks(shapes) for source in sources), strict=True):
                projections = self._project(marginal, [block.basis for block in blocks])
                for i, (block, projection) in enumerate(zip(blocks, projections, strict=True)):
                    measured = 0
                    for scale, members, size in block.members:
                        if size != measured:
                            measurement, measured = projection.leading(size).as_measurement(), size
                        stacks = min(members.size, 1 + members.size * 8 * size**2 // _STACK_BYTES)
                        for some in np.array_split(members, stacks):
                            covariances = sources[i].covariances(scale, some)
                            for snr in snrs[wanted[snrs, scale].any(axis=1)]:
                                power = self.mixture.powers[snr]
                                gains[i, snr, scale, some] = measurement.gains(covariances, power)
        return gains

    def _add(self, source: AperiodicSource, snr: int, scale: int) -> tuple[float, Marginal]:
        """An aperiodic source and its background are one stationary process: its gain, and its fit."""
        alone = self.marginal(self.mixture.noise_powers[snr])
        bands = self.mixture.powers[snr] * source.autocovariances[scale]
        together = Marginal(self.expansion, alone.noise.plus(bands))
        return together.log_evidence - alone.log_evidence, together

    def screen(self, grid: Grid) -> Array:
        """(node, snr, scale): the approximate gain of each class of components over `base`."""
        if grid not in self._screens:
            axis = spectrum_axis(self.mixture.samples)
            error = self.likelihood.error_spectrum(self.expansion.waveform, axis)
            parts = []
            for marginal, snrs in self._groups:
                periodogram = Periodogram.of(self.expansion, marginal, error)
                parts.append(grid.scores(periodogram, self.mixture.powers[snrs]))
            self._screens[grid] = np.concatenate(parts, axis=1)
        return self._screens[grid]

    def project(self, component: Component, basis: Basis, exact: bool = False) -> Projection:
        """The projection onto `basis` against the component's background."""
        marginal = self.marginal(self.mixture.noise_powers[component.snr])
        return (marginal.project([basis]) if exact else self._project(marginal, [basis]))[0]

    def _project(self, marginal: Marginal, bases: list[Basis]) -> list[Projection]:
        """In single precision, at half the time, where that errs far less than Laplace's method."""
        rough = not self.likelihood.is_gaussian and marginal.pull @ marginal.mode < 1e4
        return marginal.project(bases, np.float32 if rough else np.float64)

    def project_all(self, basis: Basis) -> list[Projection]:
        """The projection onto `basis` against each SNR's background."""
        groups = [(marginal.project([basis])[0], snrs) for marginal, snrs in self._groups]
        return [projection for projection, snrs in groups for _ in snrs]

    def score_one(self, component: Component) -> float:
        """One component's evidence, whatever the curvature, without factoring other backgrounds."""
        if isinstance(source := self.mixture.source(component.f0_hz), AperiodicSource):
            gain = self._add(source, component.snr, component.scale)[0]
        else:
            basis, covariance = self.mixture.periodic_part(component)
            gain = self.project(component, basis, exact=True).posterior(covariance)[0]
        weight = self.mixture.log_weights[component.snr, component.scale, component.shape]
        return weight + self.background_evidence(self.mixture.noise_powers[component.snr]) + gain

    def split(self, component: Component) -> tuple[Array, Array]:
        """The component's most probable waveform, and its periodic part."""
        if isinstance(source := self.mixture.source(component.f0_hz), AperiodicSource):
            _, fit = self._add(source, component.snr, component.scale)
            bands = self.mixture.powers[component.snr] * source.autocovariances[component.scale]
            return fit.mode, linalg.matmul_toeplitz(bands, fit.pull)
        basis, covariance = self.mixture.periodic_part(component)
        weights = self.project(component, basis).posterior(covariance)[1]
        marginal = self.marginal(self.mixture.noise_powers[component.snr])
        return marginal.mode_with(periodic := basis.times(weights)), periodic
