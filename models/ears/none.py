"""No ear: the observer sees the waveform itself, and the evidence has a closed form."""

import numpy as np

from ..arrays import Array
from ..part import Window
from .cochlea import Cochlea
from .ear import Declaration


class Transparent:
    """The `Nerve` whose response is the waveform."""

    def mean_response(self, waveform: Array) -> Array:
        """The waveform."""
        return waveform

    def draw(self, waveform: Array, rng: np.random.Generator) -> Array:
        """The waveform."""
        return waveform

    def log_likelihood(self, waveform: Array, response: Array) -> tuple[float, Array]:
        """Nothing: all the density is the prior's."""
        return 0.0, np.zeros_like(waveform)

    def residuals(self, waveform: Array, response: Array) -> Array:
        """None."""
        return np.zeros(0)


class NoEar(Cochlea):
    """It keeps the table's other keys, unused, so that an edit can give the ear back."""

    max_samples = 32768
    is_noisy = False

    def uses(self, name: str) -> bool:
        return name in self.piece_names

    def coordinates(self, window: Window) -> dict[str, Array]:
        return {"time": window.time_s}

    def nerve(self, rate_hz: int, gain: float) -> Transparent:
        return Transparent()

    def declare(
        self,
        window: Window,
        gain: float,
        waveform: Declaration,
        observed: Array | None,
        fused: bool,
    ) -> None:
        import pymc as pm

        pm.Deterministic("waveform", waveform("response", observed).copy(), dims="time")

    def check_window(self, window: Window) -> None:
        pass

    def check(self, window: Window) -> None:
        pass
