"""Parts as a user would write them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespitch.models import Background, Ear, Period, Source


class Drifting(Source):
    """Nearly periodic, and fading."""

    memory_s: float = 0.02
    roughness: float = 2.0

    def covariance(self, first_s, second_s, f0_hz):
        lag_s = first_s - second_s
        cycle = pt.exp(self.roughness * pt.cos(2 * np.pi * f0_hz * lag_s)) - 1
        return cycle * pt.exp(-((lag_s / self.memory_s) ** 2) - 10 * (first_s + second_s))


class Rumble(Background):
    corner_hz: float = 300.0

    def spectrum(self, frequency_hz):
        return 0.05 + 1 / (1 + (frequency_hz / self.corner_hz) ** 2)


class TwoWays(Ear):
    """One channel for each sign of the waveform."""

    noise_sd: float = 0.5

    def centre_hz(self, rate_hz):
        return np.array([1.0, 2.0])

    def mean(self, waveform, rate_hz):
        return pt.softplus(pt.stack([waveform, -waveform]))

    def noisy(self, mean, rate_hz):
        return pm.Normal.dist(mean, self.noise_sd)


class Rising(Period):
    power: float = 1.0

    def log_shape(self, period_s):
        return self.power * pt.log(period_s)
