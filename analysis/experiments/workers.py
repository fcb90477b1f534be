"""Run trials: here, on this machine's cores, or on a Dask cluster."""

import logging
import multiprocessing
import time
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice

import numpy as np

from ...inference.processes import follow_parent
from ...inference.threads import one_thread, reuse_memory
from .journal import Key
from .observers import Observer
from .tasks import Answer, with_belief
from .trial import Trial

_RESTARTS = 3
_JOBS_IN_HAND = 4
"""For each process: enough that none waits while the parent saves an answer."""
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
"""A process would otherwise start an idle thread for every core."""
SCHEDULER_TIMEOUT_S = 15.0
"""How long a scheduler may take to answer: time for one that was only just started."""


@dataclass(frozen=True, eq=False)
class Job:
    """One observer on one trial."""

    experiment: str
    trial: Trial
    observer: Observer
    seed: int

    @property
    def key(self) -> Key:
        """Its name in the journal."""
        return self.experiment, self.trial.label, self.observer.name


Outcome = tuple[Key, Answer, float]
Outcomes = Generator[Outcome]


def perform(job: Job) -> Outcome:
    """The job's key, its answer and its processor time. One thread gives the same sums anywhere."""
    trial, start = job.trial, time.thread_time()
    for_sound, for_nerve = np.random.SeedSequence(job.seed).generate_state(2).tolist()
    try:
        with one_thread():
            sound = trial.sound(np.random.default_rng(for_sound))
            percept = job.observer.listen(sound, trial.rate_hz, trial, for_nerve)
            answer = trial.task.answer(percept)
            if trial.keeps_posterior:
                answer = with_belief(answer, trial.task, percept)
    except ValueError as error:
        condition = ", ".join(f"{key} {value}" for key, value in trial.condition.items())
        raise ValueError(f"{job.experiment}: {condition}: {job.observer.name}: {error}") from error
    return job.key, answer, time.thread_time() - start


def _perform_in_worker(job: Job) -> Outcome:
    reuse_memory()
    return perform(job)


def _in_processes(jobs: list[Job], workers: int) -> Outcomes:
    from joblib.externals.loky import ProcessPoolExecutor

    theirs, ours = multiprocessing.Pipe(duplex=False)
    pool = ProcessPoolExecutor(
        workers, initializer=follow_parent, initargs=(theirs,), env=_ONE_THREAD
    )
    futures = (pool.submit(_perform_in_worker, job) for job in jobs)
    running: set[Future[Outcome]] = set()
    with theirs, ours, pool:
        try:
            while running := running | {*islice(futures, _JOBS_IN_HAND * workers - len(running))}:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for future in sorted(done, key=lambda future: future.exception() is not None):
                    yield future.result()
        except BaseException:
            ours.close()  # ends the workers at once, without the race in loky's `kill_workers`
            raise


def on_this_machine(jobs: list[Job], workers: int) -> Outcomes:
    """Outcomes as they come. If a process dies, new ones take up what was not finished."""
    if workers == 1 or len(jobs) < 2 or multiprocessing.current_process().daemon:
        yield from map(perform, jobs)
        return
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    left, fruitless = {job.key: job for job in jobs}, 0
    while left:
        try:
            with closing(_in_processes([*left.values()], min(workers, len(left)))) as outcomes:
                for outcome in outcomes:
                    del left[outcome[0]]
                    fruitless = 0
                    yield outcome
        except TerminatedWorkerError:
            if (fruitless := fruitless + 1) == _RESTARTS:
                raise OSError(
                    "the worker processes keep dying, perhaps for want of memory; "
                    "finished trials are saved, so try again with fewer jobs"
                ) from None


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    with ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


def on_cluster(jobs: list[Job], address: str) -> Outcomes:
    """Outcomes as they come from a Dask scheduler, which reruns what a lost worker held."""
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm import CommClosedError
    except ImportError:
        raise ValueError("a scheduler needs Dask: install this package's extra `cluster`") from None
    saved = "finished trials are saved, and the same command resumes the run"
    # The client logs a traceback for each attempt to reach a scheduler that has gone.
    with _silenced("distributed", "distributed.client", "tornado", "asyncio"):
        try:
            client = Client(address, timeout=SCHEDULER_TIMEOUT_S, set_as_default=False)
        except OSError:
            raise OSError(f"no Dask scheduler answers at {address}; {saved}") from None
        with client:
            try:
                for worker, theirs in client.run(version, "bayespitch").items():
                    if theirs != version("bayespitch"):
                        raise ValueError(
                            f"worker {worker} has bayespitch {theirs}, not this version"
                        )
                futures = client.map(_perform_in_worker, jobs, pure=False)
                for future in as_completed(futures, loop=client.loop):
                    yield future.result()
                    future.release()
            except KilledWorker:
                raise OSError(f"a trial killed several workers; {saved}") from None
            except Exception as error:
                # Which error a lost scheduler gives depends on what the client was doing.
                is_cut_off = isinstance(error, CancelledError | CommClosedError)
                if is_cut_off or client.status != "running":
                    raise OSError(f"lost the Dask scheduler at {address}; {saved}") from None
                raise
