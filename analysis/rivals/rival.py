"""What every rival is: settings, and a strength for each candidate pitch of a sound."""

from abc import abstractmethod

import numpy as np
import soxr

from ...models.arrays import Array
from ...models.fields import Section
from ...models.seeds import Seed, seed_number
from ...stimuli.sampling import check_range, unit

RATE_HZ = 48000
"""Every rival hears at this rate, so that its answer does not depend on a file's."""

_SHORTEST_S = 0.002


class Rival(Section):
    """A model of pitch. `model_dump` gives its settings."""

    def score(self, sound: Array, rate_hz: float, f0_hz: Array, seed: Seed = 0) -> Array:
        """The strength of each candidate pitch: the strongest is the one heard.

        Parameters
        ----------
        sound
            One channel. Neither its gain nor its mean matters.
        rate_hz
            The sound's sample rate.
        f0_hz
            Any positive frequencies, in any order and shape. Each is scored on its own.
        seed
            For the model's internal noise, if it has any: an integer, a `Generator` or None.
        """
        candidates = np.asarray(f0_hz, float)
        if not np.all((candidates > 0) & (candidates < np.inf)):
            raise ValueError("the candidates must be positive frequencies")
        check_range("rate_hz", rate_hz, 1000, 1e6)
        samples = unit(sound)
        if samples.size < round(_SHORTEST_S * rate_hz):
            raise ValueError(f"the sound must last at least {1000 * _SHORTEST_S:g} ms")
        samples -= samples[0]  # exact for a constant, whose mean may not be
        waveform = unit(soxr.resample(samples - samples.mean(), rate_hz, RATE_HZ, "VHQ"))
        strengths = self._strength(waveform, candidates.ravel(), seed_number(seed))
        return strengths.reshape(candidates.shape)

    @abstractmethod
    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        """`score`, for a waveform at `RATE_HZ` with an RMS of one, and a vector of candidates."""
