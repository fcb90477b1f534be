"""A trained network, and its file, which holds arrays and settings and never code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from scipy import special

from ...inference.saving import replacing
from ...models.arrays import Array
from .design import Design

SUFFIX, _FORMAT = ".npz", 1


def write_arrays(path: str | Path, settings: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Whole, or not at all."""
    text = json.dumps({"format": _FORMAT} | settings).encode()
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, settings=np.array(text), allow_pickle=False, **arrays)


def read_arrays(path: str | Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """What `write_arrays` wrote."""
    try:
        with open(path, "rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        settings = json.loads(arrays.pop("settings").item())
        number = settings.pop("format")
    except BadZipFile, KeyError, ValueError, TypeError, AttributeError:
        raise ValueError(f"{path} is not a file that `bayespitch train` wrote") from None
    if number != _FORMAT:
        raise ValueError(f"{path} is of format {number}, which needs a later release")
    return settings, arrays


@dataclass(frozen=True, eq=False)
class Network:
    """A trained network that names the pitch from a nerve response, as `train_network` returns it.

    Attributes
    ----------
    design
        Its spec, its depth, its window in seconds, and its classes of log f0.
    weights
        Its arrays, by name.
    recipe
        How it was trained.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> _ = analysis.train_network("tiny.npz", steps=2, layers=1)
    >>> analysis.Network.load("tiny.npz").recipe
    {'steps': 2, 'seed': 0}
    """

    design: Design
    weights: dict[str, Array]
    recipe: dict[str, Any]

    def __repr__(self) -> str:
        count = sum(array.size for array in self.weights.values())
        return (
            f"Network: {self.design.layers} layers, {count:,} weights, {self.recipe['steps']} steps"
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a file that `save` wrote."""
        settings, weights = read_arrays(path)
        if "filters" not in weights:
            raise ValueError(f"{path} holds a training that has not finished, and not a network")
        return cls(Design.model_validate(settings["design"]), weights, settings["recipe"])

    def save(self, path: str | Path) -> None:
        """As a NumPy archive."""
        write_arrays(
            path, {"design": self.design.model_dump(), "recipe": self.recipe}, self.weights
        )

    def log_posterior(self, response: Array) -> Array:
        """Over `design.log_f0`, from a response of (time, channel). Its windows' evidence adds up."""
        from .layers import log_posterior

        each = [log_posterior(self.weights, one[None])[0] for one in self.design.windows(response)]
        return special.log_softmax(np.sum(each, axis=0, dtype=float))
