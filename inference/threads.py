"""Use every core once: independent jobs run on threads, each with single-threaded BLAS."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps done, and the steps in all."""

_state = threading.local()


def quietly(task: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Loan:
    """BLAS's limit belongs to the whole process, so one thread at a time sets it and lifts it."""

    lock = threading.Lock()
    threads = 0
    """What the limit was, while it is set."""


def _blas_threads() -> int:
    pools = (pool["num_threads"] for pool in _blas().info())
    return _Loan.threads or min(pools, default=os.cpu_count() or 1)


def cores() -> int:
    """How many jobs to run at once: as many as BLAS may use, so its limits bind us too."""
    return getattr(_state, "cores", 0) or _blas_threads()


@contextmanager
def own_threads() -> Iterator[None]:
    """Take BLAS's threads for `spread`. Also a decorator, and safe to nest."""
    with ExitStack() as undo:
        if not hasattr(_state, "cores"):
            _state.cores = _blas_threads()
            undo.callback(delattr, _state, "cores")
            if _Loan.lock.acquire(blocking=False):
                undo.callback(_Loan.lock.release)
                _Loan.threads = _state.cores
                undo.callback(setattr, _Loan, "threads", 0)
                undo.enter_context(_blas().limit(limits=1))
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Leave the other cores alone, as a job must when others run beside it."""
    with own_threads():
        before, _state.cores = _state.cores, 1
        try:
            yield
        finally:
            _state.cores = before


def reuse_memory() -> None:
    """Free one large block, which teaches glibc to keep freed memory.

    A new process would otherwise map and fault in every gradient's temporaries afresh.
    """
    np.empty(4_000_000)


def _become_worker() -> None:
    _state.cores = 1


def spreading[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result]:
    """`job` of every item, in order, as each is ready. A job's own such calls run one after another."""
    todo = list(items)
    with own_threads():
        workers = min(cores(), len(todo))
        pool = ThreadPoolExecutor(max(workers, 1), initializer=_become_worker)
        try:
            yield from pool.map(job, todo) if workers > 1 else map(job, todo)
        finally:
            pool.shutdown(cancel_futures=True)


def spread[Item, Result](
    job: Callable[[Item], Result],
    items: Iterable[Item],
    progress: Progress = quietly,
    task: str = "",
) -> list[Result]:
    """All the results of `spreading`."""
    todo, results = list(items), []
    with closing(spreading(job, todo)) as ready:
        for result in ready:
            results.append(result)
            progress(task, len(results), len(todo))
    return results
