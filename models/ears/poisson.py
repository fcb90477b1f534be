"""A nerve that fires spikes. It is written as a user would write an ear, and has no fast form."""

import pytensor.tensor as pt

from ..fields import Positive
from ..symbolic.interpreter import Tensor
from .cochlea import Cochlea


class PoissonNerve(Cochlea):
    """The number of spikes in each sample, from all the fibres of each channel."""

    fibres: Positive = 400.0
    """In a channel: a human nerve's 30,000 or so, over 80 channels."""
    spontaneous_per_s: Positive = 20.0
    driven_per_s: Positive = 200.0
    """What a fibre adds to that for each unit of firing rate."""

    def uses(self, name: str) -> bool:
        return name != "noise_sd" and super().uses(name)

    def mean(self, waveform: Tensor, rate_hz: int) -> Tensor:
        # The low-pass filter can ring below zero, where a count cannot follow.
        drive = self.driven_per_s / self.spontaneous_per_s * super().mean(waveform, rate_hz)
        return self.fibres * self.spontaneous_per_s / rate_hz * pt.softplus(drive + _AT_REST)

    def noisy(self, mean: Tensor, rate_hz: int) -> Tensor:
        import pymc as pm

        return pm.Poisson.dist(mean)


_AT_REST = 0.5413248546
"""Where the softplus is one."""
