"""A first run compiles one kernel at a time. So another core takes those that a pitch needs last."""

import atexit
import subprocess
import sys

import numpy as np

from ..models.loading import DEFAULT_PRESET, load_spec
from ..models.mixture import Mixture
from .laplace.anchor import Anchor
from .search.screen import Grid, screen
from .several.spectral import sets_in
from .threads import cores


def compile_ahead() -> None:
    """Start a process that leaves them in the cache, and that ends with this one at the latest."""
    if cores() > 1:
        command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        helper = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        atexit.register(helper.wait)
        atexit.register(helper.kill)  # which runs first


def _use_the_last_kernels() -> None:
    """Those of the source's alternatives, and of the check for several sources."""
    spec, waveform = load_spec(DEFAULT_PRESET), np.cos(np.arange(1280) / 10) ** 3
    sets_in(waveform, spec, 2)
    wandering = Mixture(spec, waveform.size).kinds[-1]
    screen(Anchor.seeing(wandering, waveform, wandering.unfitted()), Grid(wandering, 500, 510))


if __name__ == "__main__":
    _use_the_last_kernels()
