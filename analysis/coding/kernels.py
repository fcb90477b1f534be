"""The kernels that a spike code is made of: gammatones, or learnt ones."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from ...models.arrays import Array
from ...models.ears.filters import erb_hz, erb_spaced_hz
from ...models.ears.kernels import MOST_KERNELS, MOST_TAPS, KernelNerve, tuning_hz
from ...models.loading import SpecLike, load_spec
from ...models.spec import Spec

RATE_HZ, BAND_HZ = 16000, (100, 6000)
_CUT = 0.01
"""A gammatone ends where its envelope has fallen to this share of its peak."""
_FIGURES = 5
"""Decimal places that a spec keeps of each value."""


def gammatone(time_s: Array, centre_hz: float, bandwidth_hz: float) -> Array:
    """Of the fourth order and with an equivalent rectangular bandwidth, as a complex signal."""
    return time_s.clip(0) ** 3 * np.exp(
        2 * np.pi * (1j * centre_hz - 1.019 * bandwidth_hz) * time_s.clip(0)
    )


@dataclass(frozen=True, eq=False)
class Kernels:
    """The waveforms from which a spike code builds sounds.

    Parameters
    ----------
    shapes
        The waveforms, of any lengths, each of unit norm. `Kernels.of` scales them.
    rate_hz
        The sample rate, in Hz.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> kernels = analysis.Kernels.gammatones(16)
    >>> len(kernels.shapes), kernels.as_ear().ear.kind
    (16, 'kernels')
    """

    shapes: tuple[Array, ...]
    rate_hz: int = RATE_HZ

    def __repr__(self) -> str:
        centres_hz = self.tuning_hz[0]
        return (
            f"Kernels: {len(self.shapes)}, from {centres_hz.min():.0f} to {centres_hz.max():.0f} Hz"
        )

    @classmethod
    def of(cls, shapes: Iterable[ArrayLike], rate_hz: int = RATE_HZ) -> Self:
        """From any waveforms, which are scaled."""
        own = [np.asarray(shape, float) for shape in shapes]
        if not 0 < len(own) <= MOST_KERNELS or any(
            one.ndim != 1 or one.size > MOST_TAPS or not 0 < one @ one < np.inf for one in own
        ):
            raise ValueError(
                f"kernels must be 1 to {MOST_KERNELS} finite waveforms, "
                f"none silent or over {MOST_TAPS} samples"
            )
        return cls(tuple(one / np.linalg.norm(one) for one in own), rate_hz)

    @classmethod
    @cache
    def gammatones(cls, count: int = 32) -> Self:
        """With human bandwidths, evenly spaced in those from 100 to 6000 Hz."""
        time_s, shapes = np.arange(MOST_TAPS) / RATE_HZ, []
        for centre_hz in erb_spaced_hz(*BAND_HZ, count):
            envelope = np.abs(whole := gammatone(time_s, centre_hz, float(erb_hz(centre_hz))))
            shapes.append(whole.real[: np.flatnonzero(envelope > _CUT * envelope.max())[-1] + 1])
        return cls.of(shapes)

    @classmethod
    def load(cls, spec: SpecLike) -> Self:
        """Those of a spec's ear, such as `as_ear` gives."""
        if not isinstance(ear := load_spec(spec).ear, KernelNerve):
            raise ValueError(f"{spec} has no kernels: its ear must be of kind = 'kernels'")
        return cls.of(ear.kernels, ear.kernel_rate_hz)

    def as_ear(self, spec: SpecLike = "coupled") -> Spec:
        """A spec, at the kernels' rate, whose ear has them as its filters. It is also their file."""
        shapes = [shape.round(_FIGURES).tolist() for shape in self.shapes]
        ear = {"kind": "kernels", "kernels": shapes, "kernel_rate_hz": self.rate_hz}
        return load_spec(spec).edit(sound={"sample_rate_hz": self.rate_hz}, ear=ear)

    @cached_property
    def lengths(self) -> Array:
        """In samples."""
        return np.array([shape.size for shape in self.shapes])

    @cached_property
    def padded(self) -> Array:
        """(kernel, sample), with zeros after each."""
        longest = self.lengths.max()
        return np.array([np.pad(one, (0, longest - one.size)) for one in self.shapes], np.float32)

    @cached_property
    def tuning_hz(self) -> Array:
        """Two rows: each kernel's centre frequency, and the width of its band within 10 dB of the peak."""
        return np.transpose([tuning_hz(shape, self.rate_hz) for shape in self.shapes])

    @cached_property
    def overlaps(self) -> Array:
        """[k, j, longest - 1 + lag]: kernel k's product with kernel j, when j starts so much later."""
        longest = self.padded.shape[1]
        spectra = fft.rfft(self.padded, size := fft.next_fast_len(2 * longest, real=True))
        circular = fft.irfft(spectra[:, None] * spectra.conj(), size)
        return np.roll(circular, longest - 1, axis=2)[..., : 2 * longest - 1].copy()
