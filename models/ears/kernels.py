"""An ear whose filters are given as impulse responses, such as the learnt kernels of a spike code."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
import soxr
from pydantic import Field, model_validator
from scipy import fft

from ..arrays import Array
from ..fields import OneOrMore, Whole, number
from .ear import Ear, Nerve
from .gaussian import GaussianNerve

MOST_KERNELS, MOST_TAPS = 128, 2048
_SPECTRUM = 2**14

Taps = Annotated[
    tuple[Annotated[float, number(-1e6, 1e6)], ...], *OneOrMore, Field(max_length=MOST_TAPS)
]


def tuning_hz(shape: Array, rate_hz: float) -> tuple[float, float]:
    """An impulse response's peak frequency, and the width of the unbroken band within 10 dB of that."""
    powers = np.abs(fft.rfft(shape, size := max(_SPECTRUM, shape.size))) ** 2
    weak, peak = np.flatnonzero(np.pad(powers, 1) < powers.max() / 10) - 1, powers.argmax()
    return float(peak * rate_hz / size), float(
        (weak[weak > peak][0] - weak[weak < peak][-1] - 1) * rate_hz / size
    )


@dataclass(frozen=True, eq=False)
class FiniteBank:
    """Filters with the rows of `taps` as their impulse responses. Arrays are as for `Gammatone`."""

    taps: Array
    _spectra: dict[int, tuple[int, Array]]
    ndims: ClassVar[tuple[int, int]] = (1, 2)

    def _at(self, samples: int) -> tuple[int, Array]:
        if samples not in self._spectra:
            taps = self.taps[:, :samples]
            size = fft.next_fast_len(samples + taps.shape[1], real=True)
            self._spectra[samples] = size, fft.rfft(taps, size)
        return self._spectra[samples]

    def forward(self, waveform: Array) -> Array:
        """Filter (time,) into (time, channel)."""
        size, spectra = self._at(waveform.size)
        return fft.irfft(spectra * fft.rfft(waveform, size), size)[:, : waveform.size].T

    def adjoint(self, channels: Array) -> Array:
        """The transpose of `forward`."""
        size, spectra = self._at(len(channels))
        return fft.irfft(np.vecdot(spectra.T, fft.rfft(channels, size, axis=0)), size)[
            : len(channels)
        ]


class KernelNerve(GaussianNerve):
    """The Gaussian nerve, with `kernels` at `kernel_rate_hz` as its filters. It has no fast form.

    Each has a gain of one at its peak, before `gains` and `gains_db`.
    """

    max_samples = Ear.max_samples

    kernels: Annotated[tuple[Taps, ...], *OneOrMore, Field(max_length=MOST_KERNELS, repr=False)]
    kernel_rate_hz: Annotated[Whole, Field(ge=1000, le=384_000)] = 16000

    @model_validator(mode="after")
    def _none_is_silent(self) -> Self:
        if not all(map(any, self.kernels)):
            raise ValueError("one of the kernels is silent")
        return self

    def uses(self, name: str) -> bool:
        gammatones = ("channels", "min_hz", "max_hz", "spacing", "bandwidth_hz", "bandwidth_factor")
        return name not in gammatones and super().uses(name)

    @cached_property
    def _peaks_hz(self) -> list[float]:
        return [tuning_hz(np.array(one), self.kernel_rate_hz)[0] for one in self.kernels]

    def centre_hz(self, rate_hz: int) -> Array:
        """Two that peak together are set a little apart, since these label the channels."""
        return np.sort(self._peaks_hz).clip(1) + 0.01 * np.arange(len(self.kernels))

    def bank(self, rate_hz: int, gains: Array) -> FiniteBank:
        if rate_hz < self.kernel_rate_hz:
            raise ValueError(
                f"these kernels need a sample rate of {self.kernel_rate_hz} Hz or more"
            )
        longest = max(map(len, self.kernels))
        taps = np.array([np.pad(one, (0, longest - len(one))) for one in self.kernels])
        taps = taps[np.argsort(self._peaks_hz, kind="stable")]
        if rate_hz != self.kernel_rate_hz:
            taps = soxr.resample(taps.T, self.kernel_rate_hz, rate_hz, "VHQ").T
        peaks = np.abs(fft.rfft(taps, max(_SPECTRUM, taps.shape[1]))).max(axis=1)
        return FiniteBank(taps * (gains / peaks)[:, None], {})

    def nerve(self, rate_hz: int, gain: float) -> Nerve:
        return Ear.nerve(self, rate_hz, gain)
