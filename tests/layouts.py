"""Other ways to hold one sound in an array."""

import numpy as np

SAME_SOUND = [
    lambda x: 1e-200 * x,
    lambda x: 1e200 * x,
    lambda x: x + 50,
    lambda x: (8000 * x).astype(np.int16),
    lambda x: np.column_stack([x, -x]),
    lambda x: np.column_stack([np.full(x.size, 9.0), x]),
    lambda x: x.tolist(),
]
