"""What the numerical code shares: the array type, and how kernels are compiled."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numba
import numpy as np
from numba.core import caching, event
from numba.extending import _Intrinsic, is_jitted
from numpy.typing import NDArray

Array = NDArray[Any]

_compile = partial(numba.njit, fastmath=True, error_model="numpy", no_cfunc_wrapper=True)


def inline(function: Callable[..., Any]) -> Any:
    """Compile into the kernels that call it. Python cannot, so it may take and give `lanes`."""
    return _compile(forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)


def kernel(function: Callable[..., Any], allocates: bool = True) -> Any:
    """Compile once per installation, and let threads run the result side by side."""
    compiled = _compile(nogil=True, _nrt=allocates)(function)
    with suppress(RuntimeError):  # no folder can be written, so every run must compile
        compiled._cache = _Cache(function)
    return compiled


def filler(function: Callable[..., None]) -> Any:
    """A `kernel` that makes no array, and so need not count references each time it takes a slice."""
    return kernel(function, allocates=False)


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
        elif isinstance(value, _Intrinsic):
            digest.update(_ingredients(value.__wrapped__).encode())
        elif isinstance(value, int | float | complex | tuple):
            digest.update(repr(value).encode())
    return digest.hexdigest()


class _FirstCompilation(event.Listener):
    told: ClassVar[set[Callable[[], None]]] = set()

    def __init__(self, tell: Callable[[], None]) -> None:
        self.tell = tell

    def on_start(self, started: event.Event) -> None:
        is_ours = str(started.data["dispatcher"].py_func.__module__).startswith("bayespitch.")
        if is_ours and self.tell not in self.told:
            self.told.add(self.tell)
            self.tell()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def on_first_compilation(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` if a kernel is not yet in the cache, once in the life of the process."""
    with event.install_listener("numba:compile", _FirstCompilation(tell)):
        yield


@inline
def quick_log(value: float) -> np.float32:
    """In single precision, and unlike the library's, in a form that the compiler can vectorise."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32((bits - 0x3F3504F3) >> 23)  # which leaves the rest within √2 of one
    rest = np.int32(bits - (exponent << 23)).view(np.float32)
    z = (rest - np.float32(1)) / (rest + np.float32(1))
    series = np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(0.4087))
    return np.float32(exponent) * np.float32(0.6931471805599453) + z * series


@inline
def log_add(first: float, second: float) -> np.float32:
    """`numpy.logaddexp` in the same form as `quick_log`, to within 1e-6."""
    gap = np.minimum(abs(first - second), np.float32(16)) * np.float32(1 / 32)
    small = np.float32(1)
    for order in range(7, 0, -1):  # exp(−gap), to be squared five times
        small = np.float32(1) - gap * small * np.float32(1 / order)
    for _ in range(5):
        small *= small
    return max(first, second) + quick_log(np.float32(1) + small)


def log_sum_exp(values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """As SciPy's, at a twentieth of its cost on the small arrays of the inner loops."""
    top = np.max(values, axis=axis, keepdims=True, initial=np.finfo(values.dtype).min)
    with np.errstate(divide="ignore"):
        return np.log(np.sum(np.exp(values - top), axis=axis)) + np.squeeze(top, axis)


def each(draw: Callable[..., Array], size: tuple[int, ...] | None, *vectors: Array) -> Array:
    """A draw for each row of some vectors, in a batch of the `size` that PyMC asks for."""
    batch = np.broadcast_shapes(*(v.shape[:-1] for v in vectors)) if size is None else tuple(size)
    rows = [np.broadcast_to(v, (*batch, v.shape[-1])).reshape(-1, v.shape[-1]) for v in vectors]
    draws = np.array(list(map(draw, *rows, strict=True)))
    return draws.reshape(*batch, *draws.shape[1:])
