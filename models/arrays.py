"""What the numerical code shares: the array type, and how kernels are compiled."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, event
from numba.extending import is_jitted
from numpy.typing import NDArray

Array = NDArray[Any]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile once per installation, and let threads run the result side by side."""
    compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder can be written, so every run must compile
        compiled._cache = _Cache(function)
    return compiled


class _Cache(caching.FunctionCache):
    """Numba's own watches a kernel's file, but not the kernels and constants that it imports."""

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        return *super()._index_key(*arguments), _ingredients(self._py_func)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(*arguments)


def _ingredients(function: Any) -> str:
    """A digest of all that is compiled into a kernel."""
    digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
    for name in function.__code__.co_names:
        if is_jitted(value := function.__globals__.get(name)):
            digest.update(_ingredients(value.py_func).encode())
        elif isinstance(value, int | float | complex | tuple):
            digest.update(repr(value).encode())
    return digest.hexdigest()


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


def each(draw: Callable[..., Array], size: tuple[int, ...] | None, *vectors: Array) -> Array:
    """A draw for each row of some vectors, in a batch of the `size` that PyMC asks for."""
    batch = np.broadcast_shapes(*(v.shape[:-1] for v in vectors)) if size is None else tuple(size)
    rows = [np.broadcast_to(v, (*batch, v.shape[-1])).reshape(-1, v.shape[-1]) for v in vectors]
    draws = np.array(list(map(draw, *rows, strict=True)))
    return draws.reshape(*batch, *draws.shape[1:])
