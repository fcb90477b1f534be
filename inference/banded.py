"""Symmetric banded matrices, stored so that all the work is matrix products.

LAPACK's banded routines solve one vector at a time, which is many times slower here.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ..models.arrays import Array

PANEL = 128


def panel_bounds(size: int, band: int) -> list[tuple[int, int, int]]:
    """(first column, first row, last row + 1) of each panel of rows of the lower triangle."""
    reach = -(-band // PANEL) * PANEL
    return [(max(top - reach, 0), top, min(top + PANEL, size)) for top in range(0, size, PANEL)]


def invert_lower(triangle: Array) -> Array:
    """The inverse of a lower triangular matrix."""
    return lapack.dtrtri(triangle.T, lower=False)[0].T


@dataclass(frozen=True, eq=False)
class Cholesky:
    """L with LLᵀ = M, as panels of rows whose diagonal blocks are stored inverted."""

    bounds: list[tuple[int, int, int]]
    panels: list[Array]
    log_det: float

    @classmethod
    def of(cls, bounds: list[tuple[int, int, int]], panels: list[Array]) -> "Cholesky":
        """Factor the lower triangle that `panels` hold, in place."""
        log_det = 0.0
        for (left, top, _), panel in zip(bounds, panels, strict=True):
            known = _substitute(
                bounds, panels, np.ascontiguousarray(panel[:, : top - left].T), left
            )
            diagonal = np.linalg.cholesky(panel[:, top - left :] - known.T @ known)
            log_det += 2 * np.log(np.diag(diagonal)).sum()
            panel[:, : top - left] = known.T
            panel[:, top - left :] = invert_lower(diagonal)
        return cls(bounds, panels, log_det)

    @cached_property
    def _single(self) -> list[Array]:
        # Entries too small to matter would become subnormal, and slow.
        return [np.where(np.abs(p) < 1e-15, 0, p).astype(np.float32) for p in self.panels]

    def whiten(self, columns: Array) -> Array:
        """L⁻¹ times `columns`, in place and in their precision."""
        panels = self._single if columns.dtype == np.float32 else self.panels
        return _substitute(self.bounds, panels, columns, 0)

    def solve(self, vector: Array) -> Array:
        """M⁻¹ times a vector."""
        out = self.whiten(vector.copy())
        for (left, top, end), panel in zip(self.bounds[::-1], self.panels[::-1], strict=True):
            out[top:end] = out[top:end] @ panel[:, top - left :]
            out[left:top] -= out[top:end] @ panel[:, : top - left]
        return out


def _substitute(
    bounds: list[tuple[int, int, int]], panels: list[Array], rows: Array, offset: int
) -> Array:
    """Forward substitution in place, on rows that start at `offset` and are zero before it."""
    first, last = offset // PANEL, -(-(offset + len(rows)) // PANEL)
    for (left, top, end), panel in zip(bounds[first:last], panels[first:last], strict=True):
        start = max(left, offset)
        these = rows[top - offset : end - offset]
        known = panel[:, start - left : top - left] @ rows[start - offset : top - offset]
        np.matmul(panel[:, top - left :], these - known, out=these)
    return rows
