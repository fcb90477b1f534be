"""An approximation of each frame's evidence from its periodogram, for a spec with no ear.

As in the screen, harmonics are independent and the impulse response's decay is ignored. As in the
full solver, a coloured background is fitted with no pitch and again under the leading period, and
each hypothesis is scored against the better. The priors are all the spec's own.
"""

import numpy as np
from scipy import fft

from ...models.arrays import Array, kernel, log_sum_exp
from ...models.chain import CENT, Chain
from ...models.frames import Frames, effective_samples, frame_taper
from ...models.mixture import Mixture
from ...models.source import harmonic_gains
from ...models.spec import POWER
from .backgrounds import Backgrounds

BATCH = 128
"""Frames scored together: the inner loops run along them."""

_BLOCK_CENTS = 100
_BINS_PER_LOBE = 4
_FAINT = 0.01
"""A harmonic whose prior variance is below this share of its error's is left out."""


class SpectralEvidence:
    """log P(frame | Ω) − log P(frame | no pitch) at a chain's nodes. Arrays are (bin, frame)."""

    def __init__(self, chain: Chain) -> None:
        spec, taper = chain.spec, frame_taper(chain.spec)
        effective, rate_hz = effective_samples(taper), spec.sound.sample_rate_hz
        self._mixture = mixture = Mixture(spec, round(effective))
        self._size = 2 * fft.next_fast_len(round(_BINS_PER_LOBE * effective / 2), real=True)
        frequency_hz = fft.rfftfreq(self._size, 1 / rate_hz)
        weights = np.pad(np.ones(frequency_hz.size - 2), 1, constant_values=0.5)
        self._weights = (weights * effective / self._size).astype(np.float32)
        family = mixture.colours
        self._backgrounds = family and Backgrounds(family, frequency_hz, self._weights)
        self._lobe = np.abs(fft.rfft(taper, 32 * self._size)) ** 2 / np.float32(effective)
        self._spacings = np.exp(chain.nodes) / frequency_hz[1]
        self._log_weights = log_sum_exp(mixture.log_weights, axis=2).astype(np.float32)
        # Neighbouring periods share the harmonics' prior variances.
        width = max(round(_BLOCK_CENTS * CENT / chain.step), 1)
        faintest = family.floor if family else mixture.noise_powers.min()
        self._blocks = []
        for first in range(0, chain.nodes.size, width):
            cells = slice(first, first + width)
            squares = harmonic_gains(spec, np.exp(chain.nodes[cells].mean())) ** 2
            shares = squares / squares.sum(axis=1, keepdims=True)
            heights = effective / 2 * np.multiply.outer(mixture.powers, shares)
            heights = heights.reshape(-1, shares.shape[1]).astype(np.float32)
            self._blocks.append((cells, heights * (heights > _FAINT * faintest)))

    def __call__(self, frames: Frames) -> Array:
        """(frame, cell) for a batch."""
        tapered = frames.samples * frames.taper * frames.gains[:, None].astype(np.float32)
        spectra = np.abs(fft.rfft(tapered, self._size)) ** 2
        spectra = np.ascontiguousarray(spectra.T) + frames.maskers.astype(np.float32)
        if self._backgrounds is None:
            return self._against_white(spectra).T
        periodic, alone = self._against_fit(spectra, *self._backgrounds.fit(spectra))
        gaps = _between_harmonics(spectra, self._spacings[periodic.argmax(axis=0)], self._lobe)
        again, also_alone = self._against_fit(spectra, *self._backgrounds.fit(*gaps))
        return (np.maximum(periodic, again) - np.maximum(alone, also_alone)).T

    def _whittle(self, spectra: Array, noise: Array) -> Array:
        return -self._weights @ (np.log(noise) + spectra / noise)

    def _against_white(self, spectra: Array) -> Array:
        powers, parts = self._mixture.noise_powers, []
        for snr, power in enumerate(powers):
            noise = np.full_like(spectra, power)
            alone = np.where(np.arange(powers.size) == snr, 0, -1e9)[:, None]
            parts.append(self._periodic(spectra, noise, alone + self._whittle(spectra, noise)))
        nothing = self._whittle(spectra, np.full_like(spectra, POWER))
        return log_sum_exp(np.array(parts), axis=0) - nothing

    def _against_fit(
        self, spectra: Array, noise: Array, log_power: Array, log_prior: Array
    ) -> tuple[Array, Array]:
        """The evidence of each period, and that of no pitch."""
        assert self._mixture.colours is not None
        centres = np.log([*self._mixture.noise_powers, POWER]).astype(np.float32)[:, None]
        # A background that the floor hides has whatever power the prior prefers.
        distances = (np.maximum(log_power, centres.min()) - centres) / np.float32(
            self._mixture.colours.level_sd
        )
        alone = self._whittle(spectra, noise) + log_prior - 0.5 * distances**2
        return self._periodic(spectra, noise, alone[:-1]), alone[-1]

    def _periodic(self, spectra: Array, noise: Array, alone: Array) -> Array:
        """(cell, frame): the evidence, given that of the background alone as (snr, frame)."""
        bases = (alone[:, None] + self._log_weights[..., None]).reshape(-1, spectra.shape[1])
        bases, precision = bases.astype(np.float32), 1 / noise
        surprise, out = spectra * precision, np.empty((self._spacings.size, len(bases.T)), "f4")
        for cells, heights in self._blocks:
            spacings = self._spacings[cells]
            shrinkage, inflation = _leverage(precision, spacings.mean(), heights)
            starts = bases - np.log(inflation).sum(axis=0)
            top, rest = _comb(surprise, spacings, heights, shrinkage, starts)
            out[cells] = top + np.log(np.exp(rest, out=rest).sum(axis=1))
        return out


@kernel
def _leverage(precision: Array, spacing: float, heights: Array) -> tuple[Array, Array]:
    """With λ a harmonic's prior variance over its error's: λ/(1 + λ), and products of 1 + λ."""
    (components, teeth), frames = heights.shape, precision.shape[1]
    one = np.float32(1)
    shrinkage = np.empty((components, teeth, frames), np.float32)
    # Four factors cannot overflow, and take a quarter of the logarithms.
    inflation = np.ones(((teeth + 3) // 4, components, frames), np.float32)
    for c in range(components):
        for k in range(teeth):
            if heights[c, k] > 0:
                row = precision[min(round((k + 1) * spacing), len(precision) - 1)]
                height, shrunk, product = heights[c, k], shrinkage[c, k], inflation[k // 4, c]
                for t in range(frames):
                    total = one + height * row[t]
                    shrunk[t] = one - one / total
                    product[t] *= total
    return shrinkage, inflation


@kernel
def _comb(
    surprise: Array, spacings: Array, heights: Array, shrinkage: Array, starts: Array
) -> tuple[Array, Array]:
    """`starts` plus the shrunk surprise at the harmonics: the best component's, and each one less that."""
    (components, teeth), (bins, frames) = heights.shape, surprise.shape
    tops = np.full((spacings.size, frames), -3e38, np.float32)
    out = np.empty((spacings.size, components, frames), np.float32)
    seen = np.empty((teeth, frames), np.float32)
    for g, spacing in enumerate(spacings):
        for k in range(teeth):
            place = min((k + 1) * spacing, bins - 1.0)
            i = min(max(int(place), 1), bins - 3)
            u = place - i  # Lagrange's cubic through four bins
            a, b = np.float32(-u * (u - 1) * (u - 2) / 6), np.float32((u * u - 1) * (u - 2) / 2)
            e, f = np.float32(-u * (u + 1) * (u - 2) / 2), np.float32(u * (u * u - 1) / 6)
            tooth, w, x, y, z = (
                seen[k],
                surprise[i - 1],
                surprise[i],
                surprise[i + 1],
                surprise[i + 2],
            )
            for t in range(frames):
                tooth[t] = a * w[t] + b * x[t] + e * y[t] + f * z[t]
        top = tops[g]
        for c in range(components):
            total, start = out[g, c], starts[c]
            for t in range(frames):
                total[t] = start[t]
            for k in range(teeth):
                if heights[c, k] > 0:
                    shrunk, tooth = shrinkage[c, k], seen[k]
                    for t in range(frames):
                        total[t] += shrunk[t] * tooth[t]
            for t in range(frames):
                top[t] = max(top[t], total[t])
        for c in range(components):
            total = out[g, c]
            for t in range(frames):
                total[t] = max(total[t] - top[t], np.float32(-30))
    return tops, out


@kernel
def _between_harmonics(spectra: Array, spacings: Array, lobe: Array) -> tuple[Array, Array]:
    """What is left of each spectrum without the lobes of its harmonics, and the share that is free."""
    bins, frames = spectra.shape
    rest, free, fineness = spectra.copy(), np.ones_like(spectra), (lobe.size - 1) / (bins - 1)
    for t in range(frames):
        for k in range(1, int((bins - 1) / spacings[t]) + 1):
            place = k * spacings[t]
            nearest = round(place)
            height = spectra[nearest, t] / lobe[round(abs(nearest - place) * fineness)]
            for i in range(
                max(nearest - _BINS_PER_LOBE, 0), min(nearest + _BINS_PER_LOBE + 1, bins)
            ):
                share = lobe[round(abs(i - place) * fineness)]
                rest[i, t] -= height * share
                free[i, t] -= share
    return rest, free
