"""Worker processes that need no ``__main__`` guard, and never outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import joblib

from .threads import reuse_memory


@cache
def lifeline() -> tuple[Any, Any]:
    """The end of a pipe that workers watch, and the end that this process holds while it lives."""
    return multiprocessing.Pipe(duplex=False)


def follow_parent(watched: Any) -> None:
    """Make this worker exit when the parent does. Every system closes a dead process's pipes."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            watched.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    reuse_memory()
    threading.Thread(target=watch, daemon=True).start()


def in_processes[Result](jobs: Iterable[Callable[[], Result]], workers: int) -> Iterator[Result]:
    """Each job's result, in order. The workers stay for the next call, with their imports."""
    pool = joblib.Parallel(
        workers, return_as="generator", initializer=follow_parent, initargs=lifeline()[:1]
    )
    return pool(joblib.delayed(job)() for job in jobs)
