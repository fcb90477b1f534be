"""What the built-in ears share: the table ``[ear]``, and the thesis's firing rates (3.19-3.24)."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
import pytensor.tensor as pt
from pydantic import Field

from ..arrays import Array
from ..fields import OverFrequency, Positive, Section, Whole, at_each, number, over_frequency
from ..part import Window
from ..symbolic.interpreter import Tensor
from ..symbolic.ops import Filter
from ..symbolic.pieces import Piece
from .ear import Ear
from .filters import Gammatone, LowPass, erb_hz, erb_spaced_hz, threshold_db
from .rectifier import check_rectifier

MIN_NOISE_SD = 1e-4
"""About 80 dB below the response. Any quieter, and rounding hides the likelihood's slope."""

GainsDb = Annotated[OverFrequency, over_frequency(-200, 60)]
BandwidthFactor = Annotated[OverFrequency, over_frequency(0.1, 10)]
NoiseSd = Annotated[OverFrequency, over_frequency(MIN_NOISE_SD, 1e6)]
PhaseLockingHz = Annotated[float, number(50, 1e6)]


class Cochlea(Ear):
    """The built-in ear up to its noise: gammatone filters, a rectifier and a low-pass filter.

    Its `mean` is the firing rate, and its settings are the keys of a spec's ``[ear]`` table. Subclass
    it and write `noisy` for a nerve with another noise, then give an instance to `Spec.with_parts`.

    Parameters
    ----------
    kind
        Which built-in ear a spec file names. A subclass leaves it alone.
    channels, min_hz, max_hz
        The number of filters, and the lowest and highest centre frequency, in Hz.
    spacing
        Whether the centres are evenly spaced in auditory bandwidths (``"erb"``) or in Hz.
    bandwidth_hz, bandwidth_factor
        One bandwidth in Hz for every filter, in place of a listener's; and a factor on the bandwidths.
    gains, gains_db
        Whether the channels' gains are flat or follow the threshold of hearing; and decibels to add to
        them.
    rectifier, sharpness, compression
        The hair cell's nonlinearity, the sharpness of its knee, and its exponent if it is compressive.
    phase_locking_hz
        The low-pass filter's cut-off, in Hz, above which the nerve follows only envelopes.
    noise_sd
        The standard deviation of the built-in Gaussian noise, in firing rate, at 32 kHz.

    Examples
    --------
    >>> import pymc as pm
    >>> from bayespitch import models
    >>> class Jumpy(models.Cochlea):
    ...     def noisy(self, mean, rate_hz):
    ...         return pm.StudentT.dist(nu=8, mu=mean, sigma=0.2)
    >>> spec = models.load_spec("small").with_parts(ear=Jumpy(channels=12))
    >>> models.simulate(spec, duration_s=0.01)["response"].shape
    (1, 12, 80)
    """

    piece_names = ("rectifier",)

    kind: Literal["gammatone", "poisson", "kernels", "none"] = "gammatone"
    channels: Annotated[Whole, Field(le=1024)] = 80
    min_hz: Positive = 40.0
    max_hz: Positive = 16000.0
    spacing: Literal["erb", "linear"] = "erb"
    bandwidth_hz: Annotated[float, number(10, 4000)] | None = None
    bandwidth_factor: BandwidthFactor = 1.0
    gains: Literal["flat", "threshold"] = "flat"
    gains_db: GainsDb = 0.0
    rectifier: Literal["soft", "linear", "compressive"] = "soft"
    sharpness: Annotated[float, number(0.01, 1000)] = 10.0
    compression: Annotated[float, number(0.01, 1)] = 0.3
    phase_locking_hz: PhaseLockingHz = 3000.0
    noise_sd: NoiseSd = 0.25

    def centre_hz(self, rate_hz: int) -> Array:
        spaced = erb_spaced_hz if self.spacing == "erb" else np.linspace
        return spaced(self.min_hz, min(self.max_hz, rate_hz / 2), self.channels)

    def bank(self, rate_hz: int, gains: Array) -> Any:
        """bᵢ (3.20), with these gains at their centres."""
        centre_hz = self.centre_hz(rate_hz)
        widths_hz = (
            np.full(self.channels, self.bandwidth_hz) if self.bandwidth_hz else erb_hz(centre_hz)
        )
        bandwidth_hz = 1.019 * at_each(self.bandwidth_factor, centre_hz) * widths_hz
        return Gammatone(tuple(centre_hz), tuple(bandwidth_hz), tuple(gains), rate_hz)

    def filters(self, rate_hz: int, gain: float = 1.0) -> tuple[Any, LowPass]:
        """The `bank`, and l."""
        centre_hz = self.centre_hz(rate_hz)
        gains_db = at_each(self.gains_db, centre_hz)
        if self.gains == "threshold":
            gains_db -= np.minimum(threshold_db(centre_hz) - threshold_db(np.array(1000.0)), 120)
        bank = self.bank(rate_hz, gain * 10 ** (gains_db / 20))
        return bank, LowPass(self.phase_locking_hz, rate_hz)

    @property
    def rectify(self) -> Piece:
        """The hair cell's nonlinearity r: the user's, or one of those that a spec can name."""
        return self.piece("rectifier") or _rectifier(
            self.rectifier, self.sharpness, self.compression
        )

    def mean(self, waveform: Tensor, rate_hz: int) -> Tensor:
        """l ∗ r(bᵢ ∗ x) (3.22)."""
        bank, low_pass = self.filters(rate_hz)
        return Filter(low_pass)(self.rectify(Filter(bank)(waveform))).T

    def delay(self, rate_hz: int) -> int:
        return 0 if self.kind == "none" else LowPass(self.phase_locking_hz, rate_hz).delay

    def check_window(self, window: Window) -> None:
        if self.min_hz >= min(self.max_hz, window.rate_hz / 2):
            raise ValueError(
                f"ear.min_hz ({self.min_hz:g}) must be below ear.max_hz and half the sample rate"
            )
        if window.samples <= (delay := self.delay(window.rate_hz)):
            ms = 1000 / window.rate_hz
            raise ValueError(
                f"the window of {window.samples * ms:.3g} ms is too short: with phase locking to "
                f"{self.phase_locking_hz:g} Hz, the nerve takes {delay * ms:.3g} ms to respond"
            )

    def check(self, window: Window) -> None:
        if (piece := self.piece("rectifier")) is not None:
            check_rectifier(piece)
        super().check(window)


@lru_cache(maxsize=16)
def _rectifier(kind: str, sharpness: float, compression: float) -> Piece:
    def rectify(motion: Tensor) -> Tensor:
        if kind == "linear":
            return motion
        rate = pt.softplus(sharpness * motion) / sharpness  # (3.24)
        return rate if kind == "soft" else pt.expm1(compression * pt.log1p(rate)) / compression

    return rectify


class ActualEar(Section):
    """How the ear that hears differs from the one that the listener infers with, as after a new loss."""

    gains_db: GainsDb | None = None
    bandwidth_factor: BandwidthFactor | None = None
    noise_sd: NoiseSd | None = None
    phase_locking_hz: PhaseLockingHz | None = None
