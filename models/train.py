"""The smoothed pulse train d(t) (3.1, 5.1), as PyTensor expressions."""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt
from scipy import fft

from .filters import FourierSeries
from .ops import Filter
from .pieces import Tensor, train_gain
from .spec import Spec

_MARGIN_S = 0.04
"""How far a band-limited pulse reaches, to 1e-5 of its peak."""


def pulse_train(
    spec: Spec, taps: int, samples: int, f0_hz: Tensor, onset_s: Tensor, timbre: Sequence[Tensor]
) -> Tensor:
    """d(n/fs − φ) for n from 1 − `taps` to `samples` − 1, given a value of each of `TIMBRE_KEYS`."""
    rate_hz, gain = spec.sound.sample_rate_hz, train_gain(spec)
    if spec.impulse_response.train == "steady":
        frequency_hz = f0_hz * np.arange(1.0, np.ceil(rate_hz / 2 / spec.period.min_hz))
        time_s = np.arange(1 - taps, samples) / rate_hz - onset_s
        waves = pt.cos(2 * np.pi * time_s[:, None] * frequency_hz)
        return pt.dot(waves, gain(frequency_hz, f0_hz, *timbre))
    # Pulses at kΩ for k ≥ 0, summed in frequency on a loop so long that its ends do not meet.
    size = 2 * fft.next_fast_len(int(taps + samples + 3 * _MARGIN_S * rate_hz) // 2, real=True)
    frequency_hz = fft.rfftfreq(size, 1 / rate_hz)
    pulses = pt.floor((samples / rate_hz + _MARGIN_S) * f0_hz) + 1
    # The nudge keeps 0/0 away where a frequency is exactly a harmonic.
    offset = np.pi * (frequency_hz / f0_hz - pt.round(frequency_hz / f0_hz)) + 1e-20
    height = pt.sin(pulses * offset) / pt.sin(offset)
    height *= gain(frequency_hz, f0_hz, *timbre)
    lag = (pulses - 1) * offset + 2 * np.pi * frequency_hz * (onset_s + (taps - 1) / rate_hz)
    series = pt.stack([height * pt.cos(lag), -height * pt.sin(lag)])
    return Filter(FourierSeries(size))(series)[: taps - 1 + samples]
