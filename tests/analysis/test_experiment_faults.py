"""A full disk, a lost scheduler and a killed parent: one message each, and no trial lost."""

import subprocess
import sys
import time

import psutil
import pytest

from bayespitch.analysis import built_in, run_experiment

NAME, MODEL, TRIALS = "modulated-noise", "goldstein", 60
TELLING = """
from bayespitch.analysis.experiments import journal
add = journal.Journal.add
def telling(*row):
    number = add(*row)
    print(number, flush=True)
    if number == 3:
        input()
    return number
journal.Journal.add = telling
"""
"""Prints a line for each answer, and after the third waits to be told to go on."""


def start(out, before, *more):
    code = f"{before}\nfrom bayespitch.cli.main import app; app()"
    arguments = ["experiment", NAME, "--model", MODEL, "--out", out, *more]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", code, *arguments], text=True, **pipes)


def message(run):
    """A failed run's one line."""
    line, *more = run.communicate("\n", timeout=120)[1].splitlines()
    assert not more, "\n".join([line, *more])
    assert run.returncode == 1 and line.startswith("error: ")
    return line


def kept(out):
    """How many trials a resumed run finds finished."""
    steps = []
    results = run_experiment(
        built_in(NAME), out, MODEL, jobs=1, progress=lambda *step: steps.append(step)
    )
    assert len(results.trials) == TRIALS
    return steps[0][1] if steps[0][0] == "trials" else TRIALS


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot limit a file's size")
def test_a_full_disk(tmp_path):
    def limited(size):
        limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
        return f"import resource, matplotlib.font_manager; {limit}"

    assert "make room on the disk" in message(start(tmp_path, limited(200_000), "--jobs", "2"))
    assert 0 < kept(tmp_path) < TRIALS
    before = {path: path.read_bytes() for path in tmp_path.glob("*.csv")}
    line = message(start(tmp_path, limited((tmp_path / "trials.csv").stat().st_size // 2)))
    assert "could not be written (File too large)" in line
    assert before == {path: path.read_bytes() for path in before}
    assert kept(tmp_path) == TRIALS and not list(tmp_path.glob(".*"))


def test_workers_do_not_outlive_a_killed_parent(tmp_path):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    with start(tmp_path, TELLING, "--jobs", "2") as run:
        assert [run.stdout.readline() for _ in range(3)][-1] == "3\n"
        children = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    deadline = time.monotonic() + 20
    while (alive := list(filter(is_alive, children))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in alive:
        process.kill()
    assert len(children) >= 2 and not alive
    assert kept(tmp_path) == 3


@pytest.mark.needs("distributed")
def test_a_scheduler_that_is_lost_and_then_unreachable(tmp_path):
    serving = (
        "from distributed import LocalCluster;"
        "c = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol='tcp://',"
        f" host='127.0.0.1', dashboard_address=None, local_directory={str(tmp_path)!r});"
        "print(c.scheduler_address, flush=True); input()"
    )
    hasty = "from bayespitch.analysis.experiments import workers; workers.SCHEDULER_TIMEOUT_S = 3"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", serving], text=True, **pipes) as scheduler:
        address, out = scheduler.stdout.readline().strip(), tmp_path / "run"
        run = start(out, TELLING + hasty, "--scheduler", address)
        assert [run.stdout.readline() for _ in range(3)][-1] == "3\n"
        scheduler.kill()
    assert f"lost the Dask scheduler at {address}" in message(run)
    assert "no Dask scheduler answers" in message(start(out, hasty, "--scheduler", address))
    assert 3 <= kept(out) < TRIALS
