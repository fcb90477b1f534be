"""How many gradients a run may take, and how it spends them in rounds."""

import threading
from dataclasses import dataclass, replace

from ..laplace.likelihood import Likelihood

_OVERHEAD = 6000
"""What a gradient costs besides its arithmetic, in values of the response."""
_WORK, _PER_SAMPLE = 3.5e9, 70
"""A default budget is the larger of two: this many values of the response, which take half a minute on
two cores, and this many gradients for each sample, which at full size take four minutes."""
_FOR_A_RATIO = 0.16
"""The share of that which at full size keeps a ratio within two minutes."""
_LEAST = 3000
"""A default round is never smaller, since tuning has already cost as much."""
_HOPELESS, _TOKEN = 12, 0.1
"""A run that would need so many times its default budget gets only this share of it."""

_lock = threading.Lock()


@dataclass
class Budget:
    """A user's budget is spent whole. A default one is a limit, and a run stops when it is precise."""

    most: int
    is_given: bool
    spent: int = 0

    @classmethod
    def of(cls, gradients: int | None, likelihood: Likelihood) -> Budget:
        """So many gradients, or else the default for this size of response."""
        if gradients is not None:
            return cls(gradients, True)
        most = max(_WORK / (likelihood.response.size + _OVERHEAD), _PER_SAMPLE * likelihood.samples)
        return cls(int(most), False)

    @classmethod
    def of_ratio(cls, gradients: int | None, likelihood: Likelihood) -> Budget:
        """The same for a ratio, whose path is shorter."""
        whole = cls.of(gradients, likelihood)
        return whole if whole.is_given else cls(int(_FOR_A_RATIO * whole.most), False)

    @property
    def left(self) -> int:
        """What has not been spent."""
        return self.most - self.spent

    def spend(self, gradients: float) -> None:
        """Count some more, from any thread."""
        with _lock:
            self.spent += int(gradients)

    def copy(self) -> Budget:
        """One for a second run, which shares the tuning so far."""
        return replace(self)

    def round(self, wanted: float) -> tuple[float, bool]:
        """What to spend now on a run that seems to want so much, and whether it is the last round."""
        if self.is_given:
            return self.left, True
        if wanted > _HOPELESS * self.most:
            return min(_TOKEN * self.most, self.left), True
        wanted = max(wanted, _LEAST)
        return (wanted, False) if 3 * wanted < self.left else (min(1.5 * wanted, self.left), True)
