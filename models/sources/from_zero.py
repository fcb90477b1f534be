"""The pulse train that starts at t = 0, as the thesis's does (3.1).

The sound then builds up, so harmonics do not span it: each component has its own basis, with one
column for each tap of its impulse response.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Self

import numpy as np
import pytensor.tensor as pt
from pydantic import model_validator
from scipy import fft, linalg

from ..arrays import Array
from ..covariances.forms import Factored
from ..covariances.noise import FourierSeries
from ..part import Window
from ..symbolic.interpreter import Tensor, compile_graph
from ..symbolic.ops import Filter
from .impulse_response import SERIES_KEYS, TIMBRE_KEYS, WANDERING_KEYS
from .pulse_train import PulseTrain

_MARGIN_S = 0.04
"""How far a band-limited pulse reaches, to 1e-5 of its peak."""


class TrainFromZero(PulseTrain):
    """Band-limited pulses at kΩ, for k ≥ 0."""

    @model_validator(mode="after")
    def _is_harmonic(self) -> Self:
        for key in (*WANDERING_KEYS, *SERIES_KEYS):
            if getattr(self, key) != type(self).model_fields[key].default or self.is_free(key):
                raise ValueError(f"{key} needs train = 'steady'")
        return self

    @property
    def _lowest_partial(self) -> float:
        return 0.0

    @property
    def unlike_a_comb(self) -> str:
        return "a train from zero"

    def pulses(
        self,
        window: Window,
        taps: int,
        f0_hz: Tensor,
        onset_s: Tensor,
        timbre: list[Tensor],
        lowest_hz: float,
    ) -> Tensor:
        # They are summed in frequency, on a loop so long that its ends do not meet.
        samples, rate_hz = window
        size = 2 * fft.next_fast_len(int(taps + samples + 3 * _MARGIN_S * rate_hz) // 2, real=True)
        frequency_hz = fft.rfftfreq(size, 1 / rate_hz)
        pulses, rank = pt.floor((samples / rate_hz + _MARGIN_S) * f0_hz) + 1, frequency_hz / f0_hz
        # The nudge keeps 0/0 away where a frequency is exactly a harmonic.
        offset = np.pi * (rank - pt.round(rank)) + 1e-20
        height = pt.sin(pulses * offset) / pt.sin(offset) * self.gain(rate_hz, rank, f0_hz, *timbre)
        lag = (pulses - 1) * offset + 2 * np.pi * frequency_hz * (onset_s + (taps - 1) / rate_hz)
        series = pt.stack([height * pt.cos(lag), -height * pt.sin(lag)])
        return Filter(FourierSeries(size))(series)[: taps - 1 + samples]

    def at(self, window: Window, f0_hz: float, negligible: float = 1e-16) -> Factored:
        variances = [self.tap_variances(window.rate_hz, tau) for tau in self.decays_s(1 / f0_hz)]

        def factor(timbre: int, shape: int) -> Array:
            decay, onset = divmod(shape, self.onsets)
            taps, settings = variances[decay], [values[timbre] for values in self.timbres]
            room = 1 << taps.size.bit_length()  # so that few lengths need compiling
            train = _compiled_train(self, window, room)(
                f0_hz, onset / self.onsets / f0_hz, *settings
            )
            delayed = linalg.toeplitz(train[room - 1 :], train[room - 1 :: -1][: taps.size])
            return delayed * np.sqrt(taps) / np.abs(train).max()

        return Factored(self.counts, max(map(len, variances)), factor)


@lru_cache(maxsize=32)
def _compiled_train(source: TrainFromZero, window: Window, taps: int) -> Callable[..., Array]:
    f0_hz, onset_s, *timbre = inputs = [pt.dscalar() for _ in range(2 + len(TIMBRE_KEYS))]
    return compile_graph(inputs, source.pulses(window, taps, f0_hz, onset_s, timbre, 0.0))
