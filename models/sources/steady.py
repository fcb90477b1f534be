"""The pulse train that began before the window, with the impulse response integrated out.

Train and impulse response together give F·z, where F holds a cosine and a sine at each partial, and z
is Gaussian for each timbre and shape (3.10, 3.17).
"""

import math
from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from scipy import fft

from ..arrays import Array
from ..covariances.forms import Block, LowRank
from ..covariances.noise import Noise
from ..covariances.partials import (
    Basis,
    Harmonics,
    Partials,
    harmonic_covariances,
    significant,
    sinusoids,
    spectrum_at,
    turned_covariances,
)
from ..part import Window, vector
from ..symbolic.interpreter import Tensor
from .impulse_response import ranks_below_nyquist, stretched
from .pulse_train import PulseTrain
from .source import PartialsAt

_MOST_TAPS = 2**17
"""Of an impulse response whose decay time is a variable, however far a sampler throws that."""


def train_of(
    samples: range, rate_hz: int, onset_s: Tensor, frequency_hz: Tensor, gains: Tensor
) -> Tensor:
    """Partials that are in cosine phase at the onset, summed at each sample.

    Each sample is a long step plus a short one, so that the sum of angles saves nearly all the cosines.
    """
    side, angles = math.isqrt(len(samples)) + 1, 2 * np.pi * frequency_hz
    long = (pt.as_tensor(np.array(samples[::side]) / rate_hz) - onset_s)[:, None] * angles
    short = angles[:, None] * (np.arange(side) / rate_hz)
    rows = pt.dot(gains * pt.cos(long), pt.cos(short)) - pt.dot(gains * pt.sin(long), pt.sin(short))
    return pt.specify_shape(rows.ravel()[: len(samples)], len(samples))


class SteadyTrain(PulseTrain):
    """d(t) = Σₖ gainₖ·cos(2π·νₖ·t), where νₖ is k·f0 unless the source is stiff."""

    def pulses(
        self,
        window: Window,
        taps: int,
        f0_hz: Tensor,
        onset_s: Tensor,
        timbre: list[Tensor],
        lowest_hz: float,
    ) -> Tensor:
        ranks = pt.as_tensor(ranks_below_nyquist(window.rate_hz, lowest_hz))
        gains = self.gain(window.rate_hz, ranks, f0_hz, *timbre)
        frequency_hz = f0_hz * stretched(ranks, *timbre[:2])
        return train_of(
            range(1 - taps, window.samples), window.rate_hz, onset_s, frequency_hz, gains
        )

    def at(self, window: Window, f0_hz: float, negligible: float = 1e-16) -> SteadyCovariances:
        return SteadyCovariances(self, window, f0_hz, negligible)

    @property
    def as_partials(self) -> SteadyTrain:
        return self

    def ratios(self, count: int) -> list[Tensor]:
        """As `SumOfPartials.ratios`: one for each of `series`."""
        ranks = pt.as_tensor(np.arange(1.0, count + 1))
        return [stretched(ranks, *(vector([value]) for value in one)) for one in self.series]

    def partials(
        self, window: Window, f0_hz: Tensor, ratios: Tensor, series: int, shapes: Array
    ) -> PartialsAt:
        """As `SumOfPartials.partials`."""
        size, f0_hz = self.counts[0] // len(self.series), f0_hz[:, None]
        timbres = [vector(values[series * size :][:size])[:, None] for values in self.timbres]
        ranks = np.arange(1.0, ratios.type.shape[0] + 1)
        gains = self.gain(window.rate_hz, pt.as_tensor(ranks), f0_hz[..., None], *timbres)
        phases = 2 * np.pi * (shapes % self.onsets / self.onsets)[:, None] * ratios[None]
        used, decays = np.unique(shapes // self.onsets, return_inverse=True)
        every_s = self.decays_s(1 / f0_hz)
        decay_s = pt.stack([every_s[decay] + pt.zeros_like(f0_hz) for decay in used], axis=1)
        taps = pt.minimum(pt.ceil(self.reach * window.rate_hz * decay_s.max()) + 1, _MOST_TAPS)
        variances = self.envelope(pt.arange(taps.astype("int64")) / float(window.rate_hz), decay_s)
        angles = 2 * np.pi / window.rate_hz * f0_hz * ratios
        phases += pt.zeros_like(f0_hz)[..., None]
        return PartialsAt(angles, gains, phases, variances + 1e-100, tuple(decays.tolist()))


class SteadyCovariances(LowRank):
    """The Gaussians over z at one period, each scaled to give F·z a mean square of one."""

    def __init__(
        self, source: SteadyTrain, window: Window, f0_hz: float, negligible: float
    ) -> None:
        self.source, self.window, self.f0_hz, self.counts = source, window, f0_hz, source.counts
        self._step, self._negligible = 2 * np.pi * f0_hz / window.rate_hz, negligible
        self._tables: dict[int, tuple[Array, Array]] = {}
        self._stretched: dict[int, tuple[Array, Array]] = {}
        self._series = np.arange(self.counts[0]) * len(source.series) // self.counts[0]

    @property
    def key(self) -> Hashable:
        return self.source, f"{self.f0_hz:.10e}", self._negligible

    @cached_property
    def _partials(self) -> tuple[Array, Array]:
        return self.source.gains(self.window.rate_hz, self.f0_hz)

    @property
    def _ratios(self) -> Array:
        return self._partials[0]

    @cached_property
    def _gains(self) -> list[Array]:
        """Timbres of one coupling keep as many as each other, and so share the solver's factors."""
        gains, variants = self._partials[1], math.prod(map(len, self.source.timbre_axes[-2:]))
        counts = significant(gains, self._negligible).reshape(-1, variants).max(axis=1)
        return [row[:count] for row, count in zip(gains, counts.repeat(variants), strict=True)]

    def size(self, timbre: int) -> int:
        return 2 * self._gains[timbre].size

    def _is_harmonic(self, series: int) -> bool:
        return self._ratios[series, -1] == self._ratios.shape[1]

    def _basis(self, series: int, count: int) -> Partials:
        if self._is_harmonic(series):
            return Harmonics.of(self.window.samples, self._step, count)
        return Partials(self.window.samples, self._step * self._ratios[series, :count])

    def blocks(self, wanted: Array) -> Iterator[Block]:
        """One for each series. A darker timbre uses the first columns of a brighter one's basis."""
        for series in range(len(self._ratios)):
            timbres = np.flatnonzero(wanted.any(axis=1) & (self._series == series)).tolist()
            if members := [(t, np.flatnonzero(wanted[t]), self.size(t)) for t in timbres]:
                yield Block(self._basis(series, max(size for *_, size in members) // 2), members)

    def covariances(self, timbre: int, shapes: Array) -> Array:
        gains, series = self._gains[timbre], self._series[timbre]
        if not self._is_harmonic(series):
            units, gram = self._moments_of_series(series)
            turns = gains * self._turns(series, shapes)[:, : gains.size]
            return turned_covariances(units, shapes // self.source.onsets, turns, gram)[0]
        moments, mean_phasors = self._moments(gains.size)
        moments = moments[shapes]
        # The mean square is Σₙ Σₘ ψ[m]·d²(n − m)/T, a sum over the harmonics of d².
        half = fft.next_fast_len(2 * gains.size + 1, real=True)
        train = fft.irfft(np.append(0.0, gains), 2 * half) * half
        square = fft.rfft(train**2).real[: 2 * gains.size + 1] / half
        square[0] /= 2
        power = (moments.conj() @ (square * mean_phasors)).real
        return harmonic_covariances(moments / power[:, None], gains)

    def factor(self, timbre: int, shape: int) -> tuple[Basis, Array]:
        """The latent is the impulse response's innovation."""
        gains, series = self._gains[timbre], self._series[timbre]
        basis, taps = self._basis(series, gains.size), self._variances[shape // self.source.onsets]
        turns = gains * self._turns(series, np.array([shape]))[0, : gains.size]
        waves = sinusoids(basis.angles, taps.size).view(complex) * np.sqrt(taps)[:, None]
        loadings = (waves * turns).view(float).T
        return basis, loadings / np.sqrt(np.sum(self._gram(basis) @ loadings * loadings))

    @cached_property
    def _variances(self) -> list[Array]:
        decays_s = self.source.decays_s(1 / self.f0_hz)
        return [self.source.tap_variances(self.window.rate_hz, decay_s) for decay_s in decays_s]

    def _turns(self, series: int, shapes: Array) -> Array:
        """(shape, partial): the phasor of each onset."""
        onsets = shapes % self.source.onsets / self.source.onsets
        return np.exp(2j * np.pi * np.outer(onsets, self._ratios[series]))

    def _gram(self, basis: Partials) -> Array:
        """FᵀF/T."""
        return basis.gram(Noise.white(self.window.samples, self.window.samples))

    def _moments_of_series(self, series: int) -> tuple[Array, Array]:
        """The covariance of z for each decay if every gain were one, and `_gram`."""
        if series not in self._stretched:
            count = max(
                g.size for g, s in zip(self._gains, self._series, strict=True) if s == series
            )
            basis = self._basis(series, count)
            waves = sinusoids(basis.angles, max(map(len, self._variances)))
            rows = [waves[: taps.size] * np.sqrt(taps)[:, None] for taps in self._variances]
            self._stretched[series] = np.array([own.T @ own for own in rows]), self._gram(basis)
        return self._stretched[series]

    def _moments(self, count: int) -> tuple[Array, Array]:
        """For all sums and differences q of so many harmonics, which are harmonics too.

        Returns (shape, q): Σₘ ψ[m]·exp(iqθₘ), where θₘ is the phase of tap m within the period; and the
        mean of exp(iqωn) over the window.
        """
        if count not in self._tables:
            ranks, onsets, samples = (
                np.arange(2 * count + 1),
                self.source.onsets,
                self.window.samples,
            )
            spectra = np.array([spectrum_at(taps, self._step * ranks) for taps in self._variances])
            turns = np.exp(2j * np.pi * np.outer(np.arange(onsets) / onsets, ranks))
            cycles = (self._step * ranks / (2 * np.pi) + 0.5) % 1 - 0.5
            centring = np.exp(1j * np.pi * (samples - 1) * cycles)
            means = np.sinc(samples * cycles) / np.sinc(cycles) * centring
            self._tables[count] = (spectra[:, None] * turns).reshape(-1, ranks.size), means
        return self._tables[count]
