"""What the numerical code shares: the array type, and how kernels are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Array = NDArray[Any]

kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
"""Compile once per installation, and let threads run the result side by side."""


class _FirstCompilation(event.Listener):
    seen = False

    def __init__(self, tell: Callable[[], None]) -> None:
        self.tell = tell

    def on_start(self, started: event.Event) -> None:
        is_ours = str(started.data["dispatcher"].py_func.__module__).startswith("bayespitch.")
        if is_ours and not _FirstCompilation.seen:
            _FirstCompilation.seen = True
            self.tell()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def on_first_compilation(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` if a kernel is not yet in the cache, once in the life of the process."""
    with event.install_listener("numba:compile", _FirstCompilation(tell)):
        yield


def log_sum_exp(values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """As SciPy's, at a twentieth of its cost on the small arrays of the inner loops."""
    top = np.max(values, axis=axis, keepdims=True, initial=-1e300)
    with np.errstate(divide="ignore"):
        return np.log(np.sum(np.exp(values - top), axis=axis)) + np.squeeze(top, axis)
