"""Λ, the curvature of −log P(A|x): Σᵢ BᵢᵀWᵢBᵢ/σᵢ², with Wᵢ = diag(r′)·LᵀL·diag(r′).

W is only as wide as the low-pass filter. Further from the diagonal, each row of Λ is the gammatone
cascades ringing on from some state, so Λ comes from one sweep for the states and a matrix product.
Far from it, neighbouring channels ring so much alike that a hundred or two functions span them all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import hankel, lapack

from ...models.arrays import Array, kernel
from ...models.covariances.noise import Noise
from ...models.ears.filters import GROUP, STAGES, whole_groups
from ...models.ears.periphery import Periphery
from ...models.lanes import load, store
from ..threads import spread
from .banded import PANEL, Cholesky, Tail, invert_lower, panel_bounds, whole_panels
from .sweep import swept

_RING = 26.0
"""Time constants after which a filter's ringing is negligible."""

_LEAST_SLOPE = 1e-12
"""The products of smaller ones would be subnormal, and slow."""

_TOLERANCE = 1e-4
"""What a basis may leave out of any one of the functions that it spans, as a share of its norm."""

_TOLERANCE_IF_EXACT = 3e-7
"""The same with a linear rectifier, where there is no larger error to hide behind."""


@dataclass(frozen=True, eq=False)
class Bands:
    """Λ[n, n − d]: `near[n, d]` for small d, and `states[n] @ _ringing(ear)[:, d]` beyond."""

    near: Array
    states: Array
    ear: Periphery

    @property
    def width(self) -> int:
        """The number of diagonals below the main one that are not mere ringing."""
        return self.near.shape[1] - 1

    def add_to(self, block: Array, top: int, left: int) -> None:
        """Add Λ's lower triangle to a block of a larger matrix."""
        end, ringing = top + len(block), _ringing(self.ear, self.states.dtype)
        rows, first = np.zeros((len(block), end - left), ringing.dtype), self.width + 1
        while first < min(end - left, ringing.shape[1]):
            lags = slice(first, min(2 * first + 128, end - left, ringing.shape[1]))
            live = _live(self.ear, first)
            np.matmul(self.states[top:end, : 8 * live], ringing[: 8 * live, lags], rows[:, lags])
            first = lags.stop
        _add_diagonals(block, top - left, self.near[top:end], rows)

    def __add__(self, other: Bands) -> Bands:
        return Bands(self.near + other.near, self.states + other.states, self.ear)

    def __mul__(self, factor: float) -> Bands:
        return Bands(factor * self.near, factor * self.states, self.ear)

    def dense(self) -> Array:
        """Λ as a plain matrix."""
        lower = np.zeros((len(self.near),) * 2)
        self.add_to(lower, 0, 0)
        return lower + np.tril(lower, -1).T

    def factor(self, noise: Noise) -> Cholesky:
        """Of Λ + N⁻¹."""
        band = max(self.width, noise.order)
        bounds = panel_bounds(noise.samples, band)

        def panel(bound: tuple[int, int, int]) -> Array:
            left, top, end = bound
            self.add_to(block := np.zeros((end - top, end - left)), top, left)
            noise.add_precision(block, top, left)
            return block

        return Cholesky.of(bounds, spread(panel, bounds), self.tail(whole_panels(band)))

    def tail(self, reach: int) -> Tail:
        """The part of Λ that lies over `reach` columns before the first row of each panel."""
        samples, live = len(self.states), _live(self.ear, reach)
        if not live or samples <= reach + PANEL:
            return Tail(np.zeros((samples, 0)), np.zeros((0, 0)), np.zeros((0, PANEL)))
        coordinates, decay, entry = _shared_ringing(self.ear, reach)
        rows = np.zeros((samples, len(decay)))
        # Row i of a panel has rung for i more samples. A step sums the stages, and turns them by p.
        sums = np.array([np.linalg.matrix_power(np.tri(4), i).T for i in range(PANEL)], complex)
        turns = self.ear.gammatone.poles[:live, None] ** np.arange(PANEL)[:, None, None]

        def fill(top: int) -> None:
            states = self.states[top : top + PANEL].astype(float).view(complex)
            states = states.reshape(len(states), -1, 4)
            rung = states[:, :live] @ sums[: len(states)] * turns[: len(states)]
            rows[top : top + PANEL] = rung.view(float).reshape(len(states), -1) @ coordinates

        spread(fill, range(reach + PANEL, samples, PANEL))
        return Tail(rows, decay, entry)


def curvature(
    ear: Periphery,
    response: Array,
    waveform: Array,
    exact: bool,
    hidden: Callable[[Periphery, Array], Array] | None = None,
) -> Bands:
    """Λ at a waveform. The exact Hessian adds the residuals' product with r″.

    Gauss-Newton's adds whatever `hidden` makes of the filters' outputs, as a curvature in each of them.
    That is an approximation, beside which the rounding of single precision is nothing.
    """
    motion = ear.gammatone.forward(waveform.astype(np.float32 if hidden else float))
    rate, slope = ear.rectifier(motion)
    extra = hidden(ear, motion) if hidden else np.zeros_like(slope)
    if exact:
        residual = response - ear.low_pass.forward(rate)
        extra = -ear.rectifier.bend(motion) * ear.low_pass.adjoint(residual) / ear.noise_sd**2
    slope *= (np.abs(slope) > _LEAST_SLOPE) / ear.noise_sd
    return Bands(*swept(ear, slope, extra, _overlaps(ear), *_shared_smoothing(ear)), ear)


@lru_cache(maxsize=8)
def _overlaps(ear: Periphery) -> Array:
    """[u, e] = (LᵀL)[t − e, t] for a sample t that has u later ones in the window."""
    taps = ear.low_pass.taps
    shifted = np.lib.stride_tricks.sliding_window_view(np.pad(taps, (0, taps.size - 1)), taps.size)
    return np.cumsum(taps[:, None] * shifted, axis=0)


def _reaches(ear: Periphery) -> Array:
    """The lag at which each channel has rung out."""
    return ear.low_pass.taps.size - _RING / np.log(np.abs(ear.gammatone.poles))


def _live(ear: Periphery, lag: int) -> int:
    """How many channels come before all the rest have rung out at a lag, as high ones soon do."""
    return int(np.flatnonzero(_reaches(ear) > lag).max(initial=-1)) + 1


@lru_cache(maxsize=4)
def _ringing(ear: Periphery, dtype: Any = float) -> Array:
    """(channel × 8, lag): the output from each unit state that is set at the last near lag."""
    reach = ear.low_pass.taps.size - 1
    lags = int(_reaches(ear).max()) - reach
    steps = np.arange(1, lags + 1)
    stages = np.array([np.ones(lags), steps, np.cumsum(steps), np.cumsum(np.cumsum(steps))])
    envelopes = np.array([STAGES[j:] @ stages[: 4 - j] for j in range(4)])
    poles = ear.gammatone.poles[:, None] * (steps + reach <= _reaches(ear)[:, None])
    turns = ear.gammatone.coefficients[2, :, None] * np.cumprod(poles, axis=1)
    ringing = np.zeros((len(turns), 4, 2, reach + 1 + lags), dtype)
    for part, own in enumerate([turns.real, -turns.imag]):
        np.multiply(own[:, None], envelopes, out=ringing[:, :, part, reach + 1 :])
    return ringing.reshape(-1, reach + 1 + lags)


def _basis(ear: Periphery, rows: Array) -> Array:
    """Orthonormal rows that span these, whose norms are at most one, by a pivoted Cholesky factor."""
    tolerance = _TOLERANCE_IF_EXACT if ear.rectifier.is_linear else _TOLERANCE
    root, order, rank, _ = lapack.dpstrf(rows @ rows.T, tol=tolerance**2, lower=True)
    if not rank:
        return rows[:0]
    basis = invert_lower(np.tril(root[:rank, :rank])) @ rows[order[:rank] - 1]
    return invert_lower(np.linalg.cholesky(basis @ basis.T)) @ basis  # what rounding left


@lru_cache(maxsize=4)
def _shared_smoothing(ear: Periphery) -> tuple[Array, Array]:
    """Factors of l[d + t]. However long the low-pass filter is, a dozen or two columns span it."""
    later = hankel(ear.low_pass.taps)
    basis = _basis(ear, later / np.linalg.norm(later[0]))
    return basis.T.copy(), basis @ later


@lru_cache(maxsize=4)
def _shared_ringing(ear: Periphery, reach: int) -> tuple[Array, Array, Array]:
    """The ringing beyond a lag, in an orthonormal basis.

    Returns each unit state's coordinates, how a panel's delay turns them, and the basis over the
    panel that is nearest.
    """
    ringing = _ringing(ear)[: 8 * _live(ear, reach)]
    norms = np.linalg.norm(ringing, axis=1, keepdims=True) + 1e-300
    late = np.pad(ringing[:, reach + 1 :], ((0, 0), (0, PANEL))) / norms
    basis = _basis(ear, late)
    decay = basis[:, PANEL:] @ basis[:, :-PANEL].T
    return norms * (late @ basis.T), decay, basis[:, PANEL - 1 :: -1].copy()


@kernel
def _add_diagonals(block: Array, diagonal: int, near: Array, far: Array) -> None:
    for row in range(len(block)):
        for lag in range(min(diagonal + row + 1, far.shape[1])):
            block[row, diagonal + row - lag] += (
                near[row, lag] if lag < near.shape[1] else far[row, lag]
            )


@lru_cache(maxsize=8)
def _spectral_tables(ear: Periphery) -> tuple[Array, Array, Array]:
    rate_hz = ear.gammatone.rate_hz
    frequency_hz = np.geomspace(100, rate_hz / 2 + 100, 400) - 100
    lags = np.arange(ear.low_pass.taps.size)
    cosines = np.cos(2 * np.pi * np.outer(frequency_hz / rate_hz, lags)) * np.where(lags, 2, 1)
    power = np.abs(ear.gammatone.transfer(frequency_hz) / ear.noise_sd) ** 2
    return frequency_hz / rate_hz, power, cosines * _overlaps(ear)[-1]


def curvature_spectrum(ear: Periphery, waveform: Array, cycles_per_sample: Array) -> Array:
    """The diagonal of Λ in frequency: how precisely the response gives each part of the spectrum."""
    grid, power, cosines = _spectral_tables(ear)
    slope = ear.rectifier(ear.gammatone.forward(waveform.astype(np.float32)))[1]
    slopes = whole_groups(slope, np.float32)
    _lagged_sums(slopes, sums := np.zeros((cosines.shape[1], slopes.shape[1]), np.float32))
    passed = cosines @ sums[:, : slope.shape[1]] / len(slope)
    return np.interp(cycles_per_sample, grid, np.sum(power * np.maximum(passed, 0), axis=1))


@kernel
def _lagged_sums(values: Array, sums: Array) -> None:
    for first in range(0, len(values), 16):  # short runs overlap in the processor
        for lag in range(len(sums)):
            for c in range(0, values.shape[1], GROUP):
                own = load(sums, (lag, c), GROUP)
                for t in range(max(first, lag), min(first + 16, len(values))):
                    own = own + load(values, (t, c), own) * load(values, (t - lag, c), own)
                store(sums, (lag, c), own)
