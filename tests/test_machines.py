"""Other machines and other callers: spawned processes, caches, threads, seeds and limits."""

import os
import shutil
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

from bayespitch import inference, models
from bayespitch.analysis.notes import measure_notes
from bayespitch.inference.threads import cores, own_threads
from bayespitch.models import load_spec
from bayespitch.stimuli import harmonic_complex, read_window

RELEASED = Path(__file__).parents[2] / "shared/released/format-1"


def script(folder, text, check=True, **environment):
    (folder / "script.py").write_text(text)
    return subprocess.run(
        [sys.executable, "script.py"],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
        check=check,
    )


def test_samplers_need_no_main_guard_where_processes_are_spawned(tmp_path, small):
    (tmp_path / "small.toml").write_text(small.to_toml())
    result = script(
        tmp_path,
        """import multiprocessing
multiprocessing.set_start_method("spawn", force=True)
from bayespitch import inference, models, stimuli
from bayespitch.inference.sampling import annealing
response = models.hear(stimuli.harmonic_complex(250, [1, 2], 0.008), 32000, "small.toml")
for annealing._WORK_FOR_PROCESSES in (1e99, 0):
    print(inference.sample_evidence(response, "small.toml", 250, "smc", gradients=1500).log_evidence)
""",
    )
    alone, in_processes = map(float, result.stdout.split())
    assert alone == pytest.approx(in_processes, abs=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the table of processes")
def test_samplers_workers_die_with_their_parent(tmp_path):
    result = script(
        tmp_path,
        """import os, time
from bayespitch.inference.processes import in_processes
results = in_processes([os.getpid] + [lambda: time.sleep(300)] * 2, 2)
print(next(results), flush=True)
os.kill(os.getpid(), 9)
""",
        check=False,
    )  # which returns only once every worker has closed its standard output
    status = Path(f"/proc/{int(result.stdout)}/status")
    time.sleep(0.2)
    assert not status.exists() or "zombie" in status.read_text()


KERNELS = {
    "inner.py": "from bayespitch.models.arrays import kernel\nSCALE = 1\n@kernel\ndef f(): return 1\n",
    "outer.py": "from inner import *\n@kernel\ndef g(): return SCALE * f()\n",
}


def test_a_kernel_follows_changes_to_what_it_imports(tmp_path):
    def value():
        code = "import outer; print(outer.g(), len(outer.g.stats.cache_hits))"
        return script(tmp_path, code, PYTHONDONTWRITEBYTECODE="1").stdout.split()

    for name, text in KERNELS.items():
        (tmp_path / name).write_text(text)
    assert [value(), value()] == [["1", "0"], ["1", "1"]]
    (tmp_path / "inner.py").write_text(KERNELS["inner.py"].replace("1", "3"))
    assert value() == ["9", "0"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    for name, text in (KERNELS | {"__pycache__": ""}).items():
        (tmp_path / name).write_text(text)
    nowhere = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "inner.py")
    )
    assert script(tmp_path, "import outer; print(outer.g())", **nowhere).stdout == "1\n"


def test_overlapping_threads_leave_blas_as_it_was():
    inside, leave, seen = threading.Event(), threading.Event(), []

    def second():
        with own_threads():
            seen.extend([cores(), *{pool["num_threads"] for pool in blas()}])
            inside.set()
            leave.wait()

    def blas():
        return [pool for pool in threadpool_info() if pool["user_api"] == "blas"]

    with threadpool_limits(2):
        with own_threads():
            (thread := threading.Thread(target=second)).start()
            inside.wait()
        leave.set()
        thread.join()
        assert seen == [2, 1] and {pool["num_threads"] for pool in blas()} == {2}


SOUND = harmonic_complex(250, [1, 2], 0.01, 8000)
SEEDED = {
    "hear": lambda r, spec, seed: models.hear(SOUND, 8000, spec, seed).values,
    "simulate": lambda r, spec, seed: models.simulate(spec, 0.01, seed=seed)["waveform"].values,
    "estimate_pitch": lambda r, spec, seed: (
        inference.estimate_pitch(SOUND, 8000, spec, seed).no_pitch
    ),
    "track_pitch": lambda r, spec, seed: inference.track_pitch(SOUND, 8000, "tracking", seed).seed,
    "compare_sounds": lambda r, spec, seed: (
        inference.compare_sounds([(SOUND, 8000)], [spec, spec], repeats=1, seed=seed)[
            "log_evidence"
        ].values
    ),
    "log_evidence": lambda r, spec, seed: (
        inference.log_evidence(r, spec, 250, "hais", gradients=300, seed=seed).values
    ),
}


@pytest.fixture
def named(small, tmp_path):
    (path := tmp_path / "small.toml").write_text(small.edit(period={"min_hz": 220.0}).to_toml())
    return models.hear(SOUND, 8000, small), str(path)


@pytest.mark.filterwarnings("ignore:hais from")
@pytest.mark.parametrize("name", SEEDED)
def test_a_seed_is_an_integer_a_generator_or_none(named, name):
    seeds = [3, np.int64(3), np.random.default_rng(5), np.random.default_rng(5), None, None]
    values = [np.sum(SEEDED[name](*named, seed)) for seed in seeds]
    assert values[0] == values[1] and values[2] == values[3] and values[4] != values[5]


def test_a_spec_may_be_named(named):
    response, name = named
    expected = inference.log_evidence(response, load_spec(name), 250).item()
    assert inference.Laplace(response, name).log_evidence(250)[0] == expected
    assert inference.LaplaceMarginal(response, name, 250)().eval() == pytest.approx(
        expected, abs=0.01
    )
    assert "response" in models.build_model(name, response).named_vars
    assert "log_evidence" in inference.build_collapsed_model(name, response, 250).named_vars
    assert models.as_response(response, 8000, response["channel"], name).equals(response)
    assert np.isfinite(inference.compare_models(response, [name, name], seed=None)["se"]).all()
    assert models.hear(SOUND, 8000, "coupled").shape == (80, 320)


TIMBRE = ["centroid_scale", "centroid_exponent", "tilt_db_per_octave", "odd_db"]
MANY = {"distribution": "Normal", "mu": 1.0, "sigma": 0.1, "nodes": 100}


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (
            lambda s: s.edit(impulse_response=dict.fromkeys(TIMBRE, MANY)),
            "past the limit",
        ),
        (lambda s: s.edit(ear={"noise_sd": 1e-200}), "ear.noise_sd"),
        (lambda s: s.edit(ear={"noise_sd": 1e200}), "ear.noise_sd"),
        (lambda s: s.edit(background={"level_sd_db": 1e-200}), "level_sd_db"),
        (lambda s: s.edit(impulse_response={"centroid_scale": 1e200}), "at most"),
        (lambda s: s.edit(sound={"snr_weights": 1e308}), "snr_weights"),
        (lambda s: read_window("a.wav", start_s=1e308), "the start must be"),
        (lambda s: read_window("a.wav", duration_s=1e308), "past the limit"),
        (lambda s: models.simulate(s, 1e308), "past the limit"),
        (lambda s: models.simulate(s, 4.0, 1000), "past the limit"),
        (lambda s: inference.compare_sounds([(SOUND, 8000)], [s, s], repeats=10**9), "repeats"),
        (lambda s: inference.log_evidence(None, s, 250, "hais", gradients=10**15), "gradients"),
    ],
)
def test_what_is_past_a_limit_is_refused_before_it_is_built(small, ask, cause):
    with pytest.raises(ValueError, match=cause):
        ask(small)


def legato(f0_hz, note_s, rate_hz=8000, vibrato_cents=0):
    contour = np.repeat(f0_hz, round(note_s * rate_hz))
    contour = contour * 2 ** (vibrato_cents / 1200 * np.sin(35 * np.arange(contour.size) / rate_hz))
    phase = 2 * np.pi * np.cumsum(contour) / rate_hz
    return sum(np.sin(k * phase) / k for k in range(1, 6))


@pytest.mark.parametrize("vibrato_cents", [0, 40])
def test_legato_notes_are_told_apart(vibrato_cents):
    f0_hz = [220, 233.1, 293.7, 146.8, 293.7, 277.2]
    notes = measure_notes(legato(f0_hz, 0.4, vibrato_cents=vibrato_cents), 8000)
    assert [note[1] for note in notes] == pytest.approx(f0_hz, rel=0.025)
    assert [note[0] for note in notes] == pytest.approx(0.4 * np.arange(6), abs=0.06 + 1e-9)


def test_notes_are_measured_without_holding_the_recording():
    block = np.append(legato([220], 0.3, 96000), np.zeros(450000))[:, None] * np.ones(8)
    tracemalloc.start()
    notes = measure_notes(lambda: (block for _ in range(12)), 96000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(notes) == 12 and peak < 12 * block.nbytes / 3


@pytest.mark.needs(RELEASED)
def test_released_specs_and_results_open_whole(tmp_path):
    import json
    import tomllib

    folder = shutil.copytree(RELEASED, tmp_path / "released")
    for name in ("resolved", "natural", "tracking", "fitted"):
        saved = tomllib.loads((folder / f"{name}.toml").read_text())
        now = tomllib.loads(load_spec(folder / f"{name}.toml").to_toml())
        for table, keys in saved.items():
            assert (
                keys.items() <= now[table].items() if isinstance(keys, dict) else keys == now[table]
            )
    spec, result = load_spec(folder / "listener.toml"), inference.load_result(folder / "result.nc")
    summary = json.loads(json.dumps(result.summary()))
    assert result.spec == spec == load_spec(folder / "resolved.toml")
    assert json.loads((folder / "result.json").read_text()).items() <= summary.items()
    assert result.response.shape == (12, 200) and result.credible_set()
    drawn = xr.load_dataset(folder / "draws.nc").isel(draw=0)
    assert np.isfinite(inference.log_evidence(drawn["response"], spec, drawn["f0_hz"].item()))
