"""What a network hears and what it can answer: all of it but its weights."""

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from ...models.arrays import Array
from ...models.fields import Section, Whole, number
from ...models.loading import spec_from_toml
from ...models.spec import Spec

CLASS = np.log(2) / 192
"""In log f0: a sixteenth of a semitone, as in Saddler et al. (2021)."""
_RATE_HZ = 8000
"""The response is averaged down to about this rate, which carries all that is phase-locked."""


class Design(Section):
    """`spec` is TOML. Its range of pitches gives the classes, and its ear the input."""

    spec: str
    layers: Annotated[Whole, Field(le=6)] = 3
    duration_s: Annotated[float, number(0.04, 0.25)] = 0.05

    @cached_property
    def model(self) -> Spec:
        """The spec."""
        return spec_from_toml(self.spec)

    @cached_property
    def log_f0(self) -> Array:
        """The middle of each class."""
        low, high = np.log(self.model.range_hz)
        return np.arange(low, high + CLASS / 2, CLASS)

    @property
    def rate_hz(self) -> int:
        """Of the waveform and of the response."""
        return self.model.sound.sample_rate_hz

    @property
    def samples(self) -> int:
        """In one window."""
        return round(self.duration_s * self.rate_hz)

    @cached_property
    def delay(self) -> int:
        """The samples that the ear takes to respond."""
        return self.model.hearing_ear.delay(self.rate_hz)

    def respond(self, waveform: Array, rng: np.random.Generator) -> Array:
        """(time, channel): the response to a waveform at the model's level, until all has come through."""
        nerve = self.model.hearing_ear.nerve(self.rate_hz, self.model.sound.gain)
        padding = max(self.samples - waveform.size, 0) + self.delay
        return nerve.draw(np.pad(waveform.astype(np.float32), (0, padding)), rng)

    def windows(self, response: Array) -> Array:
        """(window, channel, step): the inputs that cover a response of (time, channel)."""
        rates = response.reshape(len(response), -1)[self.delay :].T
        count, pooled = -(-rates.shape[1] // self.samples), max(self.rate_hz // _RATE_HZ, 1)
        firsts = np.linspace(0, rates.shape[1] - self.samples, count).astype(int)
        rates = np.array([rates[:, first : first + self.samples] for first in firsts], np.float32)
        steps = self.samples // pooled
        return np.mean([rates[..., i::pooled][..., :steps] for i in range(pooled)], axis=0)
