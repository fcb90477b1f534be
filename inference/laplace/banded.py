"""Symmetric matrices that are a band and, beyond it, a tail of low rank: Cholesky in linear time.

Rows come in panels, so that all the work is matrix products. Panel k is dense over itself and the
few panels before it. Further back, its block against panel j is Uₖ·Aⁱ·B, where i counts the panels
between j and the band. The factor has the same form, with a Qⱼ of its own in place of B.
"""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ...models.arrays import Array, kernel

PANEL = 128


def whole_panels(band: int) -> int:
    """How far back from its first row a panel must be dense, to hold this many diagonals."""
    return max(-(-band // PANEL), 1) * PANEL


def panel_bounds(size: int, band: int) -> list[tuple[int, int, int]]:
    """(first column, first row, last row + 1) of each panel of rows of the lower triangle."""
    reach = whole_panels(band)
    return [(max(top - reach, 0), top, min(top + PANEL, size)) for top in range(0, size, PANEL)]


def invert_lower(triangle: Array) -> Array:
    """The inverse of a lower triangular matrix."""
    return lapack.dtrtri(triangle.T, lower=False)[0].T


@dataclass(frozen=True, eq=False)
class Tail:
    """U as (row, rank), A as (rank, rank), and B as (rank, PANEL)."""

    rows: Array
    decay: Array
    entry: Array


@dataclass(frozen=True, eq=False)
class Cholesky:
    """L with LLᵀ = M: panels whose diagonal blocks are stored inverted, and the tail's U, A and Qⱼ."""

    bounds: list[tuple[int, int, int]]
    panels: list[Array]
    rows: Array
    decay: Array
    entries: Array
    log_det: float

    @classmethod
    def of(cls, bounds: list[tuple[int, int, int]], panels: list[Array], tail: Tail) -> Cholesky:
        """Factor the lower triangle that `panels` and `tail` hold, in place.

        The Schur complement is kept as the columns within the band. All the rows not yet reached are
        combinations of `rank` stand-ins, which lie under each column's last row.
        """
        rank, height = len(tail.decay), max(end - left for left, _, end in bounds)
        entries, corner = np.zeros((len(bounds), rank, PANEL)), np.zeros((rank, rank))
        columns: deque[tuple[int, Array]] = deque()
        log_det = 0.0

        def eliminate(reached: int) -> float:
            """Finish the first column, whose rows are known up to `reached`."""
            top, column = columns.popleft()
            j, width = top // PANEL, column.shape[1]
            diagonal = np.linalg.cholesky(column[:width])
            panels[j][:, -width:] = inverse = invert_lower(diagonal)
            below = column[width : reached - top + rank * (reached < len(tail.rows))] @ inverse.T
            for later, other in columns:
                part = below[later - top - width :]
                block, start = part[: other.shape[1]], top - bounds[later // PANEL][0]
                panels[later // PANEL][:, start : start + width] = block
                other[: len(part)] -= part @ block.T
            if reached < len(tail.rows):
                entries[j] = below[len(below) - rank :]
            return 2 * float(np.log(np.diag(diagonal)).sum())

        for (left, top, end), panel in zip(bounds, panels, strict=True):
            own = np.zeros((height + rank, end - top))
            if left:
                columns[0][1][height:] += tail.entry
                log_det += eliminate(top)
                corner -= entries[left // PANEL - 1] @ entries[left // PANEL - 1].T
                # The stand-ins become this panel's rows, and new stand-ins for the rest.
                turn = np.vstack([tail.rows[top:end], tail.decay])
                for first, column in columns:
                    column[top - first : end - first + rank] = turn @ column[top - first :][:rank]
                turned = turn @ corner
                own[: len(turn)] = turned @ tail.rows[top:end].T
                corner = turned[end - top :] @ tail.decay.T
            columns.append((top, own))
            for first, column in columns:
                column[top - first : end - first] += panel[:, first - left :][:, :PANEL]
        while columns:
            log_det += eliminate(len(tail.rows))
        return cls(bounds, panels, tail.rows, tail.decay, entries, log_det)

    @cached_property
    def _single(self) -> Cholesky:
        def single(values: Array) -> Array:
            """Entries too small to matter would become subnormal, and slow."""
            _flush(values.ravel(), (out := np.empty(values.shape, np.float32)).ravel())
            return out

        tail = {name: single(getattr(self, name)) for name in ("rows", "decay", "entries")}
        return replace(self, panels=list(map(single, self.panels)), **tail)  # type: ignore[arg-type]

    def whiten(self, columns: Array) -> Array:
        """L⁻¹ times `columns`, in place and in their precision."""
        own = self._single if columns.dtype == np.float32 else self
        state = np.zeros((len(own.decay), *columns.shape[1:]), columns.dtype)
        for (left, top, end), panel in zip(own.bounds, own.panels, strict=True):
            rest = columns[top:end] - panel[:, : top - left] @ columns[left:top]
            if left:
                state = own.decay @ state
                state += own.entries[left // PANEL - 1] @ columns[left - PANEL : left]
                rest -= own.rows[top:end] @ state
            np.matmul(panel[:, top - left :], rest, out=columns[top:end])
        return columns

    def colour(self, columns: Array) -> Array:
        """L⁻ᵀ times `columns`, in their precision."""
        own, out = self._single if columns.dtype == np.float32 else self, columns.copy()
        state = np.zeros((len(own.decay), *columns.shape[1:]), columns.dtype)
        for (left, top, end), panel in zip(own.bounds[::-1], own.panels[::-1], strict=True):
            out[top:end] = panel[:, top - left :].T @ out[top:end]
            out[left:top] -= panel[:, : top - left].T @ out[top:end]
            if left:
                state = own.decay.T @ state + own.rows[top:end].T @ out[top:end]
                out[left - PANEL : left] -= own.entries[left // PANEL - 1].T @ state
        return out


@kernel
def _flush(values: Array, out: Array) -> None:
    for i in range(values.size):
        out[i] = values[i] if abs(values[i]) > 1e-15 else 0.0
