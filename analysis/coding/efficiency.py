"""Rate against fidelity, for a spike code and for block codes, by the six steps of Lewicki's lecture.

They are: fit the sound, quantise, drop the zeros, take the entropy, rebuild the sound, and take its SNR.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pywt
from scipy import fft, special

from ...models.arrays import Array
from .code import spike_code
from .kernels import Kernels
from .pursuit import Spikes

_STEPS = np.geomspace(30, 0.05, 24)
"""Of the quantisers, beside the sound's RMS."""
_DEAD_ZONES = 0.5, 0.65
"""In steps: a value below this is dropped."""
_TIME_STEPS = 1, 2, 4
_FOURIER_BLOCK, _WAVELET, _LEVELS = 256, "db8", 8
_BEYOND_DB = 3.0
"""The fit goes this far past the highest SNR that is asked about."""

Code = Callable[[Array, float], Iterator[tuple[float, Array]]]
"""From a sound of unit RMS and the highest SNR wanted: each quantiser's bits, and the rebuilt sound."""


def bits(values: Array) -> float:
    """Their number, times their entropy."""
    counts = np.unique(values, return_counts=True)[1]
    return float(values.size * special.entr(counts / max(values.size, 1)).sum() / np.log(2))


def _quantised(values: Array) -> Iterator[tuple[Array, float]]:
    for step in _STEPS:
        for zone in _DEAD_ZONES:
            yield np.sign(values) * np.floor(np.abs(values) / step + 1 - zone), step


def by_spikes(kernels: Kernels) -> Code:
    """A spike costs its amplitude, its kernel, and the time since the last spike."""

    def code(sound: Array, most_db: float) -> Iterator[tuple[float, Array]]:
        starts, numbers, amplitudes = spike_code(
            sound, kernels.rate_hz, most_db + _BEYOND_DB, kernels=kernels
        ).found
        for levels, step in _quantised(amplitudes):
            kept = levels != 0
            for tick in _TIME_STEPS:
                ticks = np.rint(starts[kept] / tick).astype(int)
                spikes = Spikes(
                    tick * ticks, numbers[kept], (step * levels[kept]).astype(np.float32)
                )
                cost = bits(levels[kept]) + bits(numbers[kept]) + bits(np.diff(ticks, prepend=0))
                yield cost, spikes.sound(kernels, sound.size)

    return code


def by_fourier(sound: Array, _: float) -> Iterator[tuple[float, Array]]:
    """Cosines and sines in blocks. The coefficients are pooled, and the zeros say where the rest lie."""
    spectra = fft.rfft(
        np.pad(sound, (0, -sound.size % _FOURIER_BLOCK)).reshape(-1, _FOURIER_BLOCK), norm="ortho"
    )
    scales = np.r_[1, 0, np.full(_FOURIER_BLOCK - 2, 2**0.5), 1, 0]
    for levels, step in _quantised(spectra.view(float) * scales):
        rebuilt = fft.irfft((step * levels / scales.clip(1)).view(complex), norm="ortho")
        yield bits(levels[:, scales > 0]), rebuilt.ravel()[: sound.size]


def by_wavelets(sound: Array, _: float) -> Iterator[tuple[float, Array]]:
    """Daubechies's, pooled in the same way."""
    padded = np.pad(sound, (0, -sound.size % 2 ** (_LEVELS + 4)))
    bands = pywt.wavedec(padded, _WAVELET, "periodization", _LEVELS)
    for levels, step in _quantised(np.concatenate(bands)):
        own = np.split(step * levels, np.cumsum([band.size for band in bands[:-1]]))
        yield bits(levels), pywt.waverec(own, _WAVELET, "periodization")[: sound.size]


def rates(sounds: Sequence[Array], code: Code, snrs_db: Sequence[float]) -> Array:
    """(sound, SNR): the bits for each sample, by the best quantisers. It is NaN past what they reach."""
    rows = []
    for sound in sounds:
        sound = (np.asarray(sound, float) - sound.mean()) / sound.std()
        tried = [(cost, np.mean((sound - own) ** 2)) for cost, own in code(sound, max(snrs_db))]
        costs, errors = np.transpose(sorted(tried))
        best = errors <= np.minimum.accumulate(errors)
        rows.append(
            np.interp(snrs_db, -10 * np.log10(errors[best]), costs[best], right=np.nan) / sound.size
        )
    return np.array(rows)
