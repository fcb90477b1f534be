"""A pulse train through a random impulse response (3.1-3.10): what its two kinds share."""

from functools import lru_cache
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ..arrays import Array
from ..part import Window, log_shares, vector
from ..symbolic.interpreter import Tensor
from ..symbolic.pieces import Piece, evaluate, require
from .impulse_response import TIMBRE_KEYS, ImpulseResponse

_FURTHEST_REACH = 60
_HEADROOM = 4
"""How much longer than its starting value a decay time that is a variable can be drawn in full."""
_TRIED_DECAYS_S = np.array([[1e-4], [3e-3], [3e-2]])


def gaussian_envelope(time_s: Tensor, decay_s: Tensor) -> Tensor:
    """Variance ψ of the impulse response at a time after its onset (3.4)."""
    return pt.exp(-0.5 * pt.sqr(time_s / decay_s))


@lru_cache(maxsize=16)
def _reach(envelope: Piece) -> float:
    steps = np.arange(0, _FURTHEST_REACH + 0.1, 0.25)
    values = evaluate(envelope, steps * _TRIED_DECAYS_S, _TRIED_DECAYS_S)
    last = steps[(values > 1e-10 * values.max(axis=1, keepdims=True)).any(axis=0)].max()
    if last >= _FURTHEST_REACH:
        raise ValueError(
            f"the envelope must fall below 1e-10 of its peak within {_FURTHEST_REACH} decay times"
        )
    return float(last + 0.25)


class PulseTrain(ImpulseResponse):
    """x = g·(f ∗ d). Its shapes count the onsets φ within the decay times τ."""

    max_samples = 32768

    def pulses(
        self,
        window: Window,
        taps: int,
        f0_hz: Tensor,
        onset_s: Tensor,
        timbre: list[Tensor],
        lowest_hz: float,
    ) -> Tensor:
        """d(n/fs − φ) for n from 1 − `taps` to the window's end, given each of `TIMBRE_KEYS`."""
        raise NotImplementedError

    @property
    def envelope(self) -> Piece:
        """The user's envelope, or the thesis's."""
        return self.piece("envelope") or gaussian_envelope

    @property
    def reach(self) -> float:
        """Decay times after which the envelope is below 1e-10 of its peak, and the response ends."""
        return _FURTHEST_REACH if self.is_free("envelope") else _reach(self.envelope)

    def tap_variances(self, rate_hz: int, decay_s: float) -> Array:
        """ψ[m], as far as it reaches."""
        time_s = np.arange(np.ceil(self.reach * decay_s * rate_hz) + 1) / rate_hz
        return (
            evaluate(self.envelope, time_s, decay_s) + 1e-100
        )  # the first tap, if no other is left

    @property
    def counts(self) -> tuple[int, int]:
        return super().counts[0], len(self.decays_s(1.0)) * self.onsets

    def log_weights(self) -> Tensor:
        decays = log_shares(self.decay_weights, len(self.decays_s(1.0)))
        by_shape = decays[:, None] + log_shares(self.onset_weights, self.onsets)
        return super().log_weights() + by_shape.ravel()

    def labels(self, f0_hz: Tensor, timbre: Tensor, shape: Tensor) -> dict[str, Tensor]:
        return super().labels(f0_hz, timbre, shape) | {
            "decay_s": vector(self.decays_s(1 / f0_hz))[shape // self.onsets],
            "onset_s": (shape % self.onsets) / f0_hz / self.onsets,
        }

    @property
    def broadest(self) -> int | slice:
        return int(np.argmax(self.decays_s(1.0))) * self.onsets

    @property
    def unlike_a_comb(self) -> str | None:
        if self.series != [(0, 2)]:
            return "stiffness" if any(self.timbre_axes[0]) else "a pseudo-octave"
        return "an envelope of your own" if self.piece("envelope") else None

    def needed_shapes(self, log_evidence: Array) -> list[int]:
        onsets = log_evidence.reshape(-1, self.onsets).argmax(axis=1)
        return (onsets + self.onsets * np.arange(onsets.size)).tolist()

    def _train_and_envelope(
        self, window: Window, f0_hz: Tensor, labels: dict[str, Tensor], lowest_hz: float
    ) -> tuple[Tensor, Tensor, int]:
        """Taps and harmonics are sized for the longest period; envelope and taper silence the rest."""
        slowest_s = max(self.numeric.decays_s(1 / lowest_hz))
        slowest_s *= _HEADROOM if self.is_free("decay_periods", "decay_ms") else 1
        taps = int(np.ceil(self.reach * slowest_s * window.rate_hz)) + 1
        timbre = [labels[key] for key in TIMBRE_KEYS]
        train = self.pulses(window, taps, f0_hz, labels["onset_s"], timbre, lowest_hz)  # (3.1, 5.1)
        time_s = pt.as_tensor(np.arange(taps) / window.rate_hz)
        return train, self.envelope(time_s, labels["decay_s"]), taps  # (3.4)

    def matrix(
        self, window: Window, f0_hz: Tensor, timbre: Any, shape: Any, lowest_hz: float
    ) -> Tensor:
        labels = self.labels(f0_hz, timbre, shape)
        train, variances, taps = self._train_and_envelope(window, f0_hz, labels, lowest_hz)
        delayed = train[
            pt.constant(taps - 1 + np.arange(window.samples)[:, None] - np.arange(taps))
        ]
        matrix = pt.dot(delayed * variances, delayed.T)
        return matrix / pt.diag(matrix).mean()

    def declare(
        self,
        window: Window,
        f0_hz: Tensor,
        timbre: Tensor,
        shape: Tensor,
        power: Tensor,
        lowest_hz: float,
        name: str = "periodic",
    ) -> Tensor:
        import pymc as pm
        from pytensor.tensor.signal import convolve1d

        labels = self.labels(f0_hz, timbre, shape)
        train, variances, taps = self._train_and_envelope(window, f0_hz, labels, lowest_hz)
        pm.modelcontext(None).add_coord("tap", np.arange(taps) / window.rate_hz)
        variances = pm.Deterministic("envelope", variances, dims="tap")
        innovation = pm.Normal("innovation", dims="tap")
        impulse = pm.Deterministic("impulse_response", pt.sqrt(variances) * innovation, dims="tap")
        gain = pt.sqrt(power / convolve1d(train**2, variances, mode="valid").mean())
        periodic = gain * convolve1d(train, impulse, mode="valid")  # (3.8)
        return pm.Deterministic(name, periodic, dims="time")

    def impulse_response(self, window: Window, f0_hz: float, shape: int, latent: Array) -> Array:
        decay_s = self.decays_s(1 / f0_hz)[shape // self.onsets]
        return np.sqrt(self.tap_variances(window.rate_hz, decay_s)) * latent

    def check(self, window: Window) -> None:
        super().check(window)
        if (envelope := self.piece("envelope")) is None:
            return
        time_s, decay_s = _TRIED_DECAYS_S * np.linspace(0, 30, 301), _TRIED_DECAYS_S
        values = evaluate(envelope, time_s, decay_s)
        sound = np.isfinite(values) & (values >= 0)
        require(
            sound, "envelope", "a finite variance, not negative", time_s=time_s, decay_s=decay_s
        )
        require(
            values.any(axis=1, keepdims=True), "envelope", "positive somewhere", decay_s=decay_s
        )
        _reach(envelope)
