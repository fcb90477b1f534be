"""What the numerical code shares: the array type, and how kernels are compiled."""

from typing import Any

import numba
from numpy.typing import NDArray

Array = NDArray[Any]

kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
"""Compile once per installation, and let threads run the result side by side."""
