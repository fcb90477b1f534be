"""Bharucha's gate, which turns pitch classes into degrees of the key, and his memory for sequences."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...models.arrays import Array
from ...models.keys import transposed
from ...models.musact import leaky
from ...models.seeds import Seed, seed_number

_HIDDEN, _EPOCHS = 24, 400
_CONTEXT_KEPT = 0.6
"""Of the context units' activation, from one event to the next."""


def gate(classes: ArrayLike, keys: ArrayLike) -> Array:
    """Turn pitch classes into degrees of the most active key, so that a tune is the same in every key.

    Each gating unit multiplies one pitch class by one key. Only the most active key passes anything on.

    Parameters
    ----------
    classes
        (event, pitch class from C): how strongly each sounds.
    keys
        (event, key): the activations of the 12 key units at each event.

    Returns
    -------
    numpy.ndarray
        (event, semitones above the tonic).

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis
    >>> note_b, key_of_g = np.eye(12)[[11]], np.eye(12)[[7]]
    >>> int(analysis.gate(note_b, key_of_g).argmax())  # a major third
    4
    """
    centres = np.eye(12)[np.argmax(keys, axis=-1)]
    return np.einsum("...kd,...k->...d", transposed(classes)[..., -np.arange(12), :], centres)


def _contexts(events: ArrayLike) -> Array:
    return np.pad(leaky(events, _CONTEXT_KEPT), ((1, 0), (0, 0)))[:-1]


@dataclass(frozen=True, eq=False)
class SequenceMemory:
    """A network that learns sequences, such as tunes, and is surprised by others (Jordan's).

    Its context units hold the decaying events so far, and its output is the next event. The context is
    what was heard, and not what was expected, so it learns by plain backpropagation.

    Attributes
    ----------
    network
        The fitted scikit-learn regressor. Make one with `trained`.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis
    >>> tune, other = np.eye(12)[[0, 2, 4, 5, 7]], np.eye(12)[[0, 7, 2, 9, 4]]
    >>> memory = analysis.SequenceMemory.trained([tune])
    >>> bool(memory.surprise(other).sum() > memory.surprise(tune).sum())
    True
    """

    network: Any

    @classmethod
    def trained(cls, sequences: Sequence[ArrayLike], seed: Seed = 0) -> Self:
        """On sequences of (event, unit), such as `gate` gives."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        network = MLPRegressor(
            hidden_layer_sizes=[_HIDDEN],
            activation="tanh",
            solver="lbfgs",
            max_iter=_EPOCHS,
            random_state=seed_number(seed) % 2**32,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return cls(
                network.fit(np.vstack(list(map(_contexts, sequences))), np.vstack(sequences))
            )

    def expected(self, events: ArrayLike) -> Array:
        """(event, unit): what it expects in the place of each event, from those before."""
        return self.network.predict(_contexts(events))

    def surprise(self, events: ArrayLike) -> Array:
        """At each event: the squared error, from which it also learns."""
        return np.sum((self.expected(events) - events) ** 2, axis=1)
