"""The thesis's ear: firing rates with Gaussian noise (3.22, 3.23)."""

from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..fields import at_each
from ..symbolic.interpreter import Tensor
from .cochlea import Cochlea
from .ear import Nerve
from .periphery import Periphery
from .rectifier import compile_rectifier


class GaussianNerve(Cochlea):
    """Its fast form is `Periphery`."""

    max_samples = 32768

    def noise_sds(self, rate_hz: int) -> Array:
        """Of each channel, such that the noise's density does not change with the rate."""
        return at_each(self.noise_sd, self.centre_hz(rate_hz)) * np.sqrt(rate_hz / 32000)

    def noisy(self, mean: Tensor, rate_hz: int) -> Tensor:
        import pymc as pm

        return pm.Normal.dist(mean, self.noise_sds(rate_hz)[:, None])

    def nerve(self, rate_hz: int, gain: float) -> Nerve:
        return _periphery(self, rate_hz, gain)


@lru_cache(maxsize=16)
def _periphery(ear: GaussianNerve, rate_hz: int, gain: float) -> Periphery:
    bank, low_pass = ear.filters(rate_hz, gain)
    return Periphery(bank, compile_rectifier(ear.rectify), low_pass, ear.noise_sds(rate_hz))
