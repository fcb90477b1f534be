"""Each frame's evidence by the full solver, as `estimate_pitch` finds it, with or without an ear."""

from itertools import pairwise

import numpy as np

from ...models.arrays import Array
from ...models.chain import Chain
from ...models.hearing import respond
from ..solver import Laplace
from .frames import Frames

_PLAIN_FLOPS = 1e9


def full_evidence(chain: Chain, frames: Frames, rng: np.random.Generator) -> Array:
    """(frame, cell): log P(frame | Ω in the cell) − log P(frame | no pitch)."""
    rows = []
    for frame in range(len(frames)):
        laplace = Laplace(respond(frames.waveform(frame, rng), chain.spec, rng), chain.spec)
        cells = laplace.posterior(_PLAIN_FLOPS).cells
        masses = np.array([cells.within(*ends).total for ends in pairwise(chain.edges)])
        rows.append(np.maximum(masses - np.log(chain.masses) - laplace.no_pitch, -1e30))
    return np.array(rows, np.float32)
