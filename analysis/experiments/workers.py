"""Run trials: here, on this machine's cores, or on a Dask cluster."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from ...inference.threads import one_thread, reuse_memory
from .design import Trial
from .observers import Observer
from .tasks import Answer

_RESTARTS = 3


@dataclass(frozen=True, eq=False)
class Job:
    """One observer on one trial."""

    experiment: str
    trial: Trial
    observer: Observer
    seed: int

    @property
    def key(self) -> str:
        """Its name in the journal."""
        return f"{self.experiment} {self.trial.label} {self.observer.name}"


Outcome = tuple[str, Answer, float]


def perform(job: Job) -> Outcome:
    """The job's key, its answer and its processor time. One thread gives the same sums anywhere."""
    trial, start = job.trial, time.thread_time()
    for_sound, for_nerve = np.random.SeedSequence(job.seed).generate_state(2).tolist()
    try:
        with one_thread():
            sound = trial.sound(np.random.default_rng(for_sound))
            answer = trial.task.answer(job.observer.listen(sound, trial.rate_hz, trial, for_nerve))
    except ValueError as error:
        condition = ", ".join(f"{key} {value}" for key, value in trial.condition.items())
        raise ValueError(f"{job.experiment}: {condition}: {job.observer.name}: {error}") from error
    return job.key, answer, time.thread_time() - start


def _perform_in_worker(job: Job) -> Outcome:
    reuse_memory()
    return perform(job)


def on_this_machine(jobs: list[Job], workers: int) -> Iterator[Outcome]:
    """Outcomes as they come. If a process dies, new ones take up what was not finished."""
    if workers == 1 or len(jobs) < 2:
        yield from map(perform, jobs)
        return
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    left, fruitless = {job.key: job for job in jobs}, 0
    while left:
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1)
        try:
            for outcome in pool(map(delayed(_perform_in_worker), list(left.values()))):
                del left[outcome[0]]
                fruitless = 0
                yield outcome
        except TerminatedWorkerError:
            if (fruitless := fruitless + 1) == _RESTARTS:
                raise OSError(
                    "the worker processes keep dying, perhaps for want of memory; "
                    "finished trials are saved, so try again with fewer jobs"
                ) from None


def on_cluster(jobs: list[Job], address: str) -> Iterator[Outcome]:
    """Outcomes as they come from a Dask scheduler, which reruns what a lost worker held."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise ValueError("a scheduler needs Dask: install this package's extra `cluster`") from None
    with Client(address, timeout=15, set_as_default=False) as client:
        for worker, theirs in client.run(version, "bayespitch").items():
            if theirs != version("bayespitch"):
                raise ValueError(f"worker {worker} has bayespitch {theirs}, not this version")
        try:
            futures = as_completed(
                client.map(_perform_in_worker, jobs, pure=False), loop=client.loop
            )
            for future in futures:
                yield future.result()
                future.release()
        except KilledWorker:
            raise OSError("a trial killed several workers; finished trials are saved") from None
