"""Each frame's evidence by the full solver, as `estimate_pitch` finds it, with or without an ear."""

from itertools import pairwise

import numpy as np

from ...models.arrays import Array
from ...models.chain import Chain
from ...models.hearing import respond
from ..solver import Laplace

_PLAIN_FLOPS = 1e9


def full_evidence(chain: Chain, waveform: Array, rng: np.random.Generator) -> Array:
    """For each cell: log P(frame | Ω in the cell) − log P(frame | no pitch)."""
    laplace = Laplace(respond(waveform, chain.spec, rng), chain.spec)
    cells = laplace.posterior(_PLAIN_FLOPS).cells
    masses = np.array([cells.within(*ends).total for ends in pairwise(chain.edges)])
    return np.maximum(masses - np.log(chain.masses) - laplace.no_pitch, -1e30).astype(np.float32)
