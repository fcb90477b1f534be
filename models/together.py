"""The prior over waveforms given several periods: sources add, and so do their covariances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array
from .covariances.forms import Block, Covariances, Factored, LowRank
from .covariances.noise import Noise
from .covariances.partials import Basis, Columns
from .mixture import Component, Mixture

MAX_COLUMNS = 6000
"""Of all the sources' bases together, whose products are dense."""


class Option(NamedTuple):
    """One way that one source may be: F·z for some columns of F, with z ~ N(0, share·power·C)."""

    f0_hz: float
    timbre: int
    shape: int
    share: float
    log_weight: float
    columns: slice
    covariance: Array


@dataclass(frozen=True, eq=False)
class _SideBySide(Columns):
    """Bases that keep their own quick products with a noise."""

    bases: list[Basis]

    def weighted(self, noise: Noise, dtype: type = np.float64) -> Array:
        return np.hstack([basis.weighted(noise, dtype) for basis in self.bases])


def _low_rank(form: Covariances, mixture: Mixture, plain: Noise) -> LowRank:
    def columns(timbre: int, shape: int) -> Array:
        basis, loadings = form.factor(timbre, shape)
        return basis.weighted(plain) @ loadings

    counts, samples = mixture.source.counts, mixture.samples
    return form if isinstance(form, LowRank) else Factored(counts, samples, columns)


def options_at(
    mixture: Mixture, f0_hz: Sequence[float], shares: Array
) -> tuple[Columns, list[list[Option]]]:
    """The sources' bases side by side, and each source's options."""
    plain, bases, matrices, sources, used = Noise.white(1, mixture.samples), [], [], [], 0
    weights = np.logaddexp.reduce(mixture.log_weights) - np.log(shares.size)
    for hz in f0_hz:
        form, options = _low_rank(mixture.covariances(hz), mixture, plain), []
        for basis, members in form.blocks(np.isfinite(weights)):
            bases.append(basis)
            matrices.append(basis.weighted(plain))
            for timbre, shapes, size in members:
                for shape, one in zip(shapes, form.covariances(timbre, shapes), strict=True):
                    own = weights[timbre, shape], slice(used, used + size), one
                    options += [Option(hz, timbre, shape, share, *own) for share in shares]
            if (used := used + matrices[-1].shape[1]) > MAX_COLUMNS:
                raise ValueError(
                    f"these sources together have over {MAX_COLUMNS} degrees of freedom, past the "
                    "limit: use a shorter window, a lower sample rate or fewer components"
                )
        sources.append(options)
    return _SideBySide(np.hstack(matrices), bases), sources


def joined(options: Sequence[Option], size: int) -> Array:
    """The covariance of all of z, at a power of one."""
    covariance = np.zeros((size, size))
    for option in options:
        covariance[option.columns, option.columns] = option.share * option.covariance
    return covariance


@dataclass(frozen=True, eq=False)
class _Sum(LowRank):
    basis: Columns
    choices: list[tuple[Option, ...]]

    def size(self, timbre: int) -> int:
        return self.basis.matrix.shape[1]

    @property
    def counts(self) -> tuple[int, int]:  # type: ignore[override]
        return 1, len(self.choices)

    def blocks(self, wanted: Array) -> Iterator[Block]:
        if wanted.any():
            yield Block(self.basis, [(0, np.flatnonzero(wanted[0]), self.size(0))])

    def covariances(self, timbre: int, shapes: Array) -> Array:
        return np.array([joined(self.choices[shape], self.size(0)) for shape in shapes])


class Together(Mixture):
    """Some choices of an option for every source, as the shapes of one source, which any engine takes.

    Its periods are fixed, so the period that it is asked at is only a label.
    """

    def __init__(
        self, alone: Mixture, basis: Columns, choices: list[tuple[Option, ...]], rest: float = 0.0
    ) -> None:
        """`rest` is added to the log weights, to stand for the choices that were left out."""
        vars(self).update(vars(alone), kinds=[self])
        self._alone, self._form = alone, _Sum(basis, choices)
        by_choice = [sum(option.log_weight for option in choice) for choice in choices]
        by_snr = np.logaddexp.reduce(alone.log_weights.reshape(self.powers.size, -1), axis=1)
        self.log_weights = np.add.outer(by_snr, by_choice)[:, None] + rest
        self.shape = self.log_weights.shape

    def kind_of(self, component: Component) -> tuple[Mixture, Component]:
        return self, component

    def covariances(self, f0_hz: float) -> Covariances:
        return self._form

    def spectrum(self, f0_hz: float) -> Any:
        return self

    def used(self, timbre: int, shape: int, power: float, *window_and_noise: Any) -> Array:
        """As `Lines.used`."""
        each = [
            self._alone.spectrum(o.f0_hz).used(
                o.timbre, o.shape, o.share * power, *window_and_noise
            )
            for o in self._form.choices[shape]
        ]
        return np.sum(each, axis=0)
