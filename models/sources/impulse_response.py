"""What the built-in sources share: the table ``[impulse_response]``, and the partials' levels."""

import math
from functools import lru_cache, partial, reduce
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
import pytensor.tensor as pt
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from ..arrays import Array
from ..fields import (
    AS_TUPLE,
    LARGEST,
    Count,
    OneOrMore,
    Positives,
    Uncertain,
    count_of,
    number,
    uncertain,
    values_of,
)
from ..part import Window, check_weights, log_shares, vector
from ..symbolic.interpreter import Tensor
from ..symbolic.pieces import Piece, evaluate, require
from .source import Source
from .spectra import Lines, Spectrum

SERIES_KEYS = ("stiffness", "pseudo_octave")
"""The keys that make partials other than harmonics."""

TIMBRE_KEYS = (*SERIES_KEYS, "centroid_scale", "centroid_exponent", "tilt_db_per_octave", "odd_db")
"""The keys that set the partials' frequencies and expected amplitudes."""

WANDERING_KEYS = ("aperiodicity_percent", "jitter_percent", "glide_octaves_per_s")
"""The keys that, once set, make a source less than periodic."""

_WEIGHTS = {
    "stiffness": "stiffness_weights",
    "centroid_scale": "centroid_weights",
    "odd_db": "odd_weights",
}

MAX_PERIOD_SAMPLES = 4096

PIVOT_HZ = 250.0
"""The f0 at which the coupling's exponent makes no difference."""

TAPER_FROM = 0.95
"""The share of the Nyquist frequency above which partials fade out."""


def stretched(rank: Tensor, stiffness: Tensor, pseudo_octave: Tensor) -> Tensor:
    """A partial's frequency over f0: a stiff string's, or a bar's, whose second is a pseudo-octave up."""
    bar = pt.maximum(rank, 1) ** (pt.log2(pseudo_octave) - 1)
    return rank * bar * pt.sqrt(1 + stiffness * pt.sqr(rank))


def coupling(f0_hz: Tensor, scale: Tensor, exponent: Tensor) -> Tensor:
    """Spectral width λ̂ for a centroid of a·√f0 (5.4-5.6), or another power; vast if uncoupled."""
    finite = pt.minimum(scale, np.float64(LARGEST))  # infinity itself would make every gradient NaN
    return finite * np.sqrt(np.pi * PIVOT_HZ / 2) * (f0_hz / PIVOT_HZ) ** exponent


def gaussian_kernel(frequency_hz: Tensor, width_hz: Tensor, lowest_hz: Tensor) -> Tensor:
    """Gain ĥ (5.2), relative to that at the lowest frequency in the train lest it underflow."""
    return pt.exp(-0.5 * (pt.sqr(frequency_hz / width_hz) - pt.sqr(lowest_hz / width_hz)))


def rank_gain(rank: Tensor, tilt_db_per_octave: Tensor, odd_db: Tensor) -> Tensor:
    """A slope over the harmonics' ranks, and a level for the odd ones beside the even."""
    slope_db = tilt_db_per_octave * pt.log2(pt.maximum(rank, 1))
    return pt.exp(np.log(10) / 20 * (slope_db + odd_db * pt.sqr(pt.sin(np.pi / 2 * rank))))


def taper(frequency_hz: Tensor, rate_hz: float) -> Tensor:
    """A raised cosine over the top of the band, so that harmonics leave it smoothly."""
    position = (2 * frequency_hz / rate_hz - TAPER_FROM) / (1 - TAPER_FROM)
    return 0.5 + 0.5 * pt.cos(np.pi * pt.minimum(pt.maximum(position, 0), 1))


def ranks_below_nyquist(rate_hz: float, f0_hz: float) -> Array:
    """Those of the harmonics that a rate can carry."""
    return np.arange(1.0, np.ceil(rate_hz / 2 / f0_hz))


class Alternative(BaseModel):
    """Another kind of source, as the keys in which it differs from its table's own."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    probability: Annotated[float, number(1e-9, 1)]

    @property
    def changes(self) -> dict[str, Any]:
        """Those keys."""
        return self.__pydantic_extra__


class ImpulseResponse(Source):
    """The mixture over the source's impulse responses (3.4, 3.6), and its coupling to Ω (5.6)."""

    decay_periods: Annotated[tuple[Annotated[float, number(1e-3, 20)], ...], *OneOrMore] = (
        0.1,
        0.215,
        0.464,
        1.0,
    )
    decay_ms: Annotated[tuple[Annotated[float, number(1e-3, 200)], ...], *OneOrMore] | None = None
    decay_weights: Positives | None = None
    onsets: Count = 8
    onset_weights: Positives | None = None
    train: Literal["steady", "from-zero"] = "steady"
    stiffness: Annotated[Uncertain, uncertain(0, 0.1)] = (0.0,)
    stiffness_weights: Positives | None = None
    pseudo_octave: Annotated[Uncertain, uncertain(2, 5)] = (2.0,)
    centroid_scale: Annotated[Uncertain, uncertain(1e-3, math.inf)] = (56.8,)
    centroid_weights: Positives | None = None
    centroid_exponent: Annotated[Uncertain, uncertain(-2, 3)] = (0.5,)
    tilt_db_per_octave: Annotated[Uncertain, uncertain(-24, 12)] = (0.0,)
    odd_db: Annotated[Uncertain, uncertain(-40, 40)] = (0.0,)
    odd_weights: Positives | None = None
    aperiodicity_percent: Annotated[float, number(0, 20)] = 0.0
    jitter_percent: Annotated[float, number(0, 20)] = 0.0
    glide_octaves_per_s: Annotated[tuple[Annotated[float, number(1e-3, 100)], ...], AS_TUPLE] = ()
    p_glide: Annotated[float, number(1e-9, 1 - 1e-9)] = 0.1
    alternatives: Annotated[tuple[Alternative, ...], Field(max_length=8)] = ()

    piece_names = ("kernel", "envelope")

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        check_weights("decay_weights", self.decay_weights, len(self.decays_s(1.0)), "decay times")
        check_weights("onset_weights", self.onset_weights, self.onsets, "onsets")
        for key, name in _WEIGHTS.items():
            check_weights(name, getattr(self, name), count_of(getattr(self, key)), f"in {key}")
        return self

    def decays_s(self, period_s: Any) -> list[Any]:
        """The decay times τ at a period, which may be symbolic."""
        if self.decay_ms is not None:
            return [ms / 1000 for ms in self.decay_ms]
        return [c * period_s for c in self.decay_periods]

    @property
    def timbre_axes(self) -> list[tuple[Any, ...]]:
        """The values of each of `TIMBRE_KEYS`."""
        return [values_of(getattr(self, key)) for key in TIMBRE_KEYS]

    @property
    def series(self) -> list[tuple[Any, ...]]:
        """Every combination of the values of `SERIES_KEYS`."""
        return list(product(*self.timbre_axes[: len(SERIES_KEYS)]))

    @property
    def timbres(self) -> list[tuple[Any, ...]]:
        """(key, timbre): every combination of those values."""
        return list(zip(*product(*self.timbre_axes), strict=True))

    @property
    def counts(self) -> tuple[int, int]:
        return math.prod(count_of(getattr(self, key)) for key in TIMBRE_KEYS), 1

    def log_weights(self) -> Tensor:
        weights = [getattr(self, _WEIGHTS.get(key, ""), None) for key in TIMBRE_KEYS]
        by_key = map(log_shares, weights, map(len, self.timbre_axes), strict=True)
        return reduce(lambda outer, inner: (outer[:, None] + inner).ravel(), by_key)[:, None]

    def labels(self, f0_hz: Tensor, timbre: Tensor, shape: Tensor) -> dict[str, Tensor]:
        return {k: vector(v)[timbre] for k, v in zip(TIMBRE_KEYS, self.timbres, strict=True)}

    def gain(self, rate_hz: int, rank: Tensor, f0_hz: Tensor, *timbre: Tensor) -> Tensor:
        """ĥ·v·w: a partial's amplitude in the smoothed pulse train, given each of `TIMBRE_KEYS`."""
        *series, scale, exponent, tilt, odd = timbre
        frequency_hz, width_hz = (
            f0_hz * stretched(rank, *series),
            coupling(f0_hz, scale, exponent),
        )
        if (kernel := self.piece("kernel")) is None:
            smoothing = gaussian_kernel(frequency_hz, width_hz, self._lowest_partial * f0_hz)
        else:
            smoothing = kernel(frequency_hz, width_hz)
        # Where nothing at all is left, the fundamental is what remains.
        kept = smoothing * rank_gain(rank, tilt, odd) * taper(frequency_hz, rate_hz)
        return kept + (rank < 1.5) * np.float64(1e-100)

    @property
    def _lowest_partial(self) -> float:
        """The rank at which the train's spectrum begins."""
        return 1.0

    def gains(self, rate_hz: int, f0_hz: float) -> tuple[Array, Array]:
        """The partials below the Nyquist frequency: ratios as in `Lines`, and `gain` by timbre."""
        piece, timbres, ratios = _tables(self, rate_hz)
        ratios = ratios[:, : max(np.searchsorted(ratios.min(axis=0), rate_hz / 2 / f0_hz), 1)]
        return ratios, evaluate(piece, np.arange(1.0, ratios.shape[1] + 1), f0_hz, *timbres)

    def lines(self, window: Window, f0_hz: float) -> Lines:
        """Each partial's share of the power."""
        ratios, gains = self.gains(window.rate_hz, f0_hz)
        shares = gains**2 / np.sum(gains**2, axis=1, keepdims=True)
        return Lines(f0_hz / window.rate_hz, ratios, shares)

    def spectrum(self, window: Window, f0_hz: float) -> Spectrum:
        return self.lines(window, f0_hz)

    def check(self, window: Window) -> None:
        if (kernel := self.piece("kernel")) is None:
            return
        frequency_hz = np.geomspace(20, window.rate_hz / 2, 100)
        width_hz = np.array([[100.0], [1000.0], [np.inf]])
        values = evaluate(kernel, frequency_hz, width_hz)
        rule = "finite (the width is infinite when uncoupled)"
        require(np.isfinite(values), "kernel", rule, frequency_hz=frequency_hz, width_hz=width_hz)
        somewhere = values[1:].any(axis=1, keepdims=True)
        require(somewhere, "kernel", "non-zero somewhere", width_hz=width_hz[1:])


@lru_cache(maxsize=32)
def _tables(source: ImpulseResponse, rate_hz: int) -> tuple[Piece, Array, Array]:
    """`gain` as a piece, the timbres to give it, and the ratios of as many partials as there can be."""
    series = np.array(source.series).T[..., None]
    ratios = evaluate(stretched, np.arange(1.0, MAX_PERIOD_SAMPLES), *series)
    return partial(source.gain, rate_hz), np.array(source.timbres)[..., None], ratios
