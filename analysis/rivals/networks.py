"""Trained networks as rivals: one that `bayespitch train` made, and SwiftF0."""

import hashlib
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import soxr

from ...models.arrays import Array
from .rival import RATE_HZ, Rival

if TYPE_CHECKING:  # it brings PyTensor, which the other rivals do without
    from ..network.network import Network

_SWIFT_RATE_HZ = 16000
_SWIFT_WIDTH = 0.01
"""In log f0. It gives one pitch a frame, so the candidates nearest to those are the strongest."""


def _digest(path: str | Path) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@lru_cache(maxsize=8)
def _network(file: str, digest: str) -> Network:
    from ..network.network import Network

    if _digest(file) != digest:
        raise ValueError(f"{file} has changed since it was first read")
    return Network.load(file)


class Trained(Rival):
    """A network's log posterior, from its own ear's response. Beyond its classes that falls away.

    If `flattened`, each channel is scaled to the same mean rate, so that only timing is left.
    """

    file: str
    digest: str
    flattened: bool = False

    @classmethod
    def at(cls, path: str | Path, flattened: bool = False) -> Self:
        """From a network's file."""
        file = str(Path(path).expanduser())
        _network(file, digest := _digest(file))
        return cls(file=file, digest=digest, flattened=flattened)

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        from ...models.hearing import prepare

        network = _network(self.file, self.digest)
        design = network.design
        heard = prepare(waveform, RATE_HZ, design.model).waveform
        response = design.respond(heard, np.random.default_rng(seed))
        if self.flattened:
            means = np.abs(response[design.delay :].mean(axis=0))
            response = response * means.mean() / means
        inside = np.log(f0_hz).clip(*design.log_f0[[0, -1]])
        logs = np.interp(inside, design.log_f0, network.log_posterior(response))
        return logs - 1000 * np.abs(np.log(f0_hz) - inside)


@cache
def _swift() -> Any:
    try:
        from swift_f0 import SwiftF0 as Detector
    except ImportError:
        raise ValueError("the rival 'swiftf0' needs its package: pip install swift-f0") from None
    return Detector(threads=1, spin=False)


class SwiftF0(Rival):
    """It has no ear, and hears nothing above 8 kHz. Its frames vote by confidence."""

    def _strength(self, waveform: Array, f0_hz: Array, seed: int) -> Array:
        sound = soxr.resample(waveform / np.abs(waveform).max() / 2, RATE_HZ, _SWIFT_RATE_HZ)
        found = _swift().detect(sound.astype(np.float32), _SWIFT_RATE_HZ)
        away = (np.log(f0_hz)[:, None] - np.log(found.pitch_hz)) / _SWIFT_WIDTH
        return 1 / (1 + away**2) @ (found.confidence + 1e-6)
