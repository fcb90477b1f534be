from importlib.util import find_spec
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from bayespitch.models import load_spec

matplotlib.use("agg")
settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        (wanted,) = mark.args
        if not (wanted.exists() if isinstance(wanted, Path) else find_spec(wanted)):
            pytest.skip(f"needs {wanted}")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """What `track` remembers of the tests' files stays out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def small():
    """A coupled model that the dense solver can afford: 8 kHz, 16 channels, 4 components."""
    return load_spec("coupled").edit(
        sound={"sample_rate_hz": 8000},
        period={"min_hz": 100.0, "max_hz": 1000.0},
        impulse_response={"decay_periods": [0.2, 1.0], "onsets": 2},
        ear={"channels": 16},
    )


@pytest.fixture(scope="session")
def earless():
    """The default model with no ear, which is quick at full size."""
    return load_spec("natural").edit(ear={"kind": "none"})


@pytest.fixture(scope="module", autouse=True)
def one_core(request):
    """Dense algebra crawls when workers' BLAS threads compete. Two modules keep theirs, to test threads."""
    threaded = request.path.stem in ("test_pitch", "test_machines")
    with threadpool_limits(None if threaded else 1):
        yield
