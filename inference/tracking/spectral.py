"""An approximation of each frame's evidence from its periodogram, for a spec with no ear.

As in the screen, harmonics are independent and the impulse response's decay is ignored. As in the
full solver, a coloured background is fitted with no pitch, and again under the leading period. Every
period is scored against the second. The priors are all the spec's own.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from ...models.arrays import Array, log_sum_exp
from ...models.chain import CENT, Chain
from ...models.mixture import Mixture
from ...models.part import POWER
from .combs import BINS_PER_LOBE, GROUP, OFFSETS, between_harmonics, comb, leverage, teeth
from .frames import Frames, effective_samples, frame_taper

BATCH = 128
"""Frames scored together: the inner loops run along them."""

_BLOCK_CENTS = 300
_FAINT = 0.01
"""A harmonic whose prior variance is below this share of its error's is left out."""


class _Block(NamedTuple):
    """Neighbouring periods, which share the prior variances of their harmonics."""

    spacing: float
    rows: Array
    heights: Array
    groups: Array


class SpectralEvidence:
    """log P(frame | Ω) − log P(frame | no pitch) at a chain's nodes. Arrays are (bin, frame)."""

    def __init__(self, chain: Chain) -> None:
        spec, taper = chain.spec, frame_taper(chain.spec)
        effective, rate_hz = effective_samples(taper), spec.sound.sample_rate_hz
        self._mixture = mixture = Mixture(spec, round(effective))
        self._size = 2 * fft.next_fast_len(round(BINS_PER_LOBE * effective / 2), real=True)
        frequency_hz = fft.rfftfreq(self._size, 1 / rate_hz)
        weights = np.pad(np.ones(frequency_hz.size - 2), 1, constant_values=0.5)
        self._weights = (weights * effective / self._size).astype(np.float32)
        self._backgrounds = spec.background.for_frames(mixture.window, frequency_hz, self._weights)
        self._known = (
            mixture.unfitted().noise(1.0).spectrum(frequency_hz / rate_hz).astype(np.float32)
        )
        self._lobe = np.abs(fft.rfft(taper, 32 * self._size)) ** 2 / np.float32(effective)
        self._spacings = np.exp(chain.nodes) / frequency_hz[1]
        self._log_weights = log_sum_exp(mixture.log_weights, axis=2).astype(np.float32)
        # Finding the leading period takes only the likelier timbres, at the highest SNR.
        by_timbre, loudest = self._log_weights[0], mixture.powers == mixture.powers.max()
        self._likelier = np.outer(loudest, by_timbre > by_timbre.max() - 1)
        places = np.arange(chain.edges[0], np.log(rate_hz / 2) + chain.step, chain.step / OFFSETS)
        self._ends = np.exp(places) / frequency_hz[1]
        cells = np.arange(chain.nodes.size)
        blocks = np.array_split(cells, -(-cells.size // round(_BLOCK_CENTS * CENT / chain.step)))
        self._blocks = [self._block(chain, block) for block in blocks]

    def _block(self, chain: Chain, cells: Array) -> _Block:
        mixture, middle = self._mixture, cells[cells.size // 2]
        lines: Any = mixture.spectrum(np.exp(chain.nodes[middle]))
        shares = np.pad(lines.shares, ((0, 0), (0, -lines.shares.shape[1] % GROUP)))
        ranks = 1 + np.arange(shares.shape[1])
        heights = mixture.samples / 2 * np.multiply.outer(mixture.powers, shares)
        heights = heights.astype(np.float32)
        counts = np.max((heights > _FAINT * mixture.faintest) * ranks, axis=-1)
        rows = np.rint(OFFSETS * (cells[:, None] + np.log(ranks) / chain.step)).astype(int)
        rows = np.minimum(rows, self._ends.size - 1)
        return _Block(self._spacings[middle], rows, heights, -(-counts // GROUP))

    def __call__(self, frames: Frames) -> Array:
        """(frame, cell) for a batch."""
        tapered = frames.samples * frames.taper * frames.gains[:, None].astype(np.float32)
        spectra = np.abs(fft.rfft(tapered, self._size)) ** 2
        spectra = np.ascontiguousarray(spectra.T) + frames.maskers.astype(np.float32)
        if self._backgrounds is None:
            return self._against_known(spectra).T
        # A colour fitted with no pitch would hide a low period's harmonics, so look against white.
        # Its level is that between the peaks, from the geometric mean, and never very faint.
        white = (
            np.zeros_like(spectra)
            + np.exp(np.log(spectra).mean(axis=0) + np.euler_gamma)
            + POWER / 4
        )
        nothing = np.zeros((1, len(frames)), np.float32)
        leaders = self._periodic(spectra, self._likelier, white, nothing).argmax(axis=0)
        gaps = between_harmonics(spectra, self._spacings[leaders], self._lobe)
        noise, alone = self._fitted(spectra, *gaps)
        periodic = self._periodic(spectra, np.ones_like(self._likelier), noise, alone[:-1])
        return (periodic - np.maximum(alone[-1], self._fitted(spectra, spectra)[1][-1])).T

    def _whittle(self, spectra: Array, noise: Array) -> Array:
        return -self._weights @ (np.log(noise) + spectra / noise)

    def _against_known(self, spectra: Array) -> Array:
        parts, unit = [], np.zeros_like(spectra) + self._known[:, None]
        for snr, power in enumerate(self._mixture.noise_powers):
            noise, wanted = np.float32(power) * unit, np.zeros_like(self._likelier)
            wanted[snr] = True
            parts.append(
                self._periodic(spectra, wanted, noise, self._whittle(spectra, noise)[None])
            )
        nothing = self._whittle(spectra, POWER * unit)
        return np.logaddexp.reduce(parts) - nothing

    def _fitted(
        self, spectra: Array, rest: Array, free: Array | None = None
    ) -> tuple[Array, Array]:
        """The background that fits `rest`, and its evidence alone: by SNR, and last with no pitch."""
        powers = np.append(self._mixture.noise_powers, POWER)
        noise, fits = self._backgrounds.fit(rest, free, POWER if free is None else powers.min())
        return noise, self._whittle(spectra, noise) + fits.log_weights(powers[:, None]).astype(
            np.float32
        )

    def _periodic(self, spectra: Array, wanted: Array, noise: Array, alone: Array) -> Array:
        """(cell, frame): the evidence of the `wanted` (snr, timbre), given the background's by SNR."""
        bases, precision = (alone[:, None] + self._log_weights[..., None])[wanted], 1 / noise
        seen, blocks = teeth(spectra * precision, self._ends), []
        for block in self._blocks:
            heights, groups = block.heights[wanted], block.groups[wanted]
            shrinkage, inflation = leverage(precision, block.spacing, heights, groups)
            starts = bases - np.log(inflation).sum(axis=0, dtype=np.float32)
            top, factor = comb(seen, block.rows, shrinkage, groups, starts)
            blocks.append(top + np.log(factor))
        return np.vstack(blocks)
