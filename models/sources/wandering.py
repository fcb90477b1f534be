"""The source when it is not quite periodic: its partials wander, its pulses jitter, and it may glide.

A partial that wanders is a Gaussian band, with an SD in proportion to its frequency. Jitter takes a share
of each partial, which grows with its rank, and makes it a noise that still comes once a period. So low
harmonics are lines, and high ones merge into pulses.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import pytensor.tensor as pt
from pydantic import model_validator

from ..arrays import Array, each
from ..covariances.forms import Covariances, Stationary
from ..covariances.noise import toeplitz
from ..part import Window, log_shares, vector
from ..symbolic.interpreter import Tensor, compile_graph, value_of
from .impulse_response import TIMBRE_KEYS, ImpulseResponse, ranks_below_nyquist, stretched
from .pulse_train import PulseTrain
from .source import Source
from .spectra import Spectrum, Wander, glided
from .steady import train_of

_ORDERS = np.arange(1, 5)
"""The harmonics that the pulses' envelope keeps. Jitter and a resonance's ringing blur any finer detail."""

_STEPS = 512
"""Of the envelope, in the integrals that give those harmonics."""

_DENSE_UP_TO = 6400
"""The longest window whose covariance is made in full."""

_MARGIN = 32
"""Samples beyond a glide's ends, from which it is interpolated."""


class Wandering(PulseTrain):
    """Its shapes are the decays and onsets of its pulses, if it has any, and then its glides."""

    max_samples = _DENSE_UP_TO
    fixed_keys = ("glide_octaves_per_s",)

    @model_validator(mode="after")
    def _is_wide_enough(self) -> Self:
        if 0 < self.aperiodicity_percent < 0.25:
            raise ValueError("aperiodicity_percent must be 0, or from 0.25 to 20")
        if self.glide_octaves_per_s and not self.aperiodicity_percent:
            raise ValueError("glide_octaves_per_s needs an aperiodicity_percent above 0")
        return self

    @property
    def linewidth(self) -> float:
        return self.aperiodicity_percent / 100

    @property
    def unlike_a_comb(self) -> str | None:
        return "jitter or glides" if self.jitter_percent or self.glides else super().unlike_a_comb

    @property
    def glides(self) -> tuple[float, ...]:
        """In octaves a second: each speed, rising and falling."""
        return tuple(sign * speed for speed in self.glide_octaves_per_s for sign in (1, -1))

    @property
    def _steady_shapes(self) -> int:
        """Partials that wander have lost their phases, so only the pulses of jitter tell shapes apart."""
        return super().counts[1] if self.numeric.jitter_percent else 1

    @property
    def counts(self) -> tuple[int, int]:
        return super().counts[0], self._steady_shapes + len(self.glides)

    def log_weights(self) -> Tensor:
        by_timbre = ImpulseResponse.log_weights(self)
        steady = super().log_weights() if self.numeric.jitter_percent else by_timbre
        if not self.glides:
            return steady
        gliding = by_timbre + log_shares(None, len(self.glides)) + pt.log(vector([self.p_glide]))
        return pt.concatenate([steady + pt.log1p(-vector([self.p_glide])), gliding], axis=1)

    def labels(self, f0_hz: Tensor, timbre: Tensor, shape: Tensor) -> dict[str, Tensor]:
        kind = PulseTrain if self.numeric.jitter_percent else ImpulseResponse
        labels = kind.labels(self, f0_hz, timbre, shape % self._steady_shapes)
        speeds = vector([0.0] * self._steady_shapes + [*self.glides])
        return labels | ({"glide_octaves_per_s": speeds[shape]} if self.glides else {})

    @property
    def broadest(self) -> int | slice:
        return slice(None) if self.aperiodicity_percent else super().broadest

    def needed_shapes(self, log_evidence: Array) -> list[int]:
        steady = log_evidence[: self._steady_shapes]
        return super().needed_shapes(steady) if self.jitter_percent else []

    def coherence(self, ratios: Any, xp: Any = pt) -> Any:
        """The share of a partial's power that outlasts the jitter."""
        return xp.exp(-((2 * np.pi / 100 * self.jitter_percent * ratios) ** 2))

    def pulse_harmonics(self, f0_hz: Tensor) -> Tensor:
        """(cosine or sine, shape, order): the Fourier series of the pulses' variance, whose mean is one."""
        cycles = vector(self.decays_s(1 / f0_hz))[:, None] * f0_hz * (self.reach / _STEPS)
        middles = cycles * (np.arange(_STEPS) + 0.5)
        shares = self.envelope(middles / f0_hz, cycles * (_STEPS / self.reach) / f0_hz) + 1e-100
        shares /= shares.sum(axis=1, keepdims=True)
        step = np.pi * cycles * _ORDERS
        # Fejér's weights keep a series that is cut short from going below zero.
        scale = 2 * (1 - _ORDERS / (_ORDERS.size + 1)) * pt.sin(step) / step
        phases = 2 * np.pi * middles[:, None] * _ORDERS[:, None]
        cosine, sine = (
            (scale * (shares[:, None] * wave(phases)).sum(axis=-1))[:, None]
            for wave in (pt.cos, pt.sin)
        )
        turns = np.exp(2j * np.pi * np.outer(np.arange(self.onsets) / self.onsets, _ORDERS))
        both = [cosine * turns.real - sine * turns.imag, cosine * turns.imag + sine * turns.real]
        return pt.stack(both).reshape((2, -1, _ORDERS.size))

    def pulses(
        self,
        window: Window,
        taps: int,
        f0_hz: Tensor,
        onset_s: Tensor,
        timbre: list[Tensor],
        lowest_hz: float,
    ) -> Tensor:
        ratios, gains = self._partials(window.rate_hz, f0_hz, timbre, lowest_hz)
        gains *= self.coherence(ratios / 2**0.5) + 1e-100
        return train_of(
            range(1 - taps, window.samples), window.rate_hz, onset_s, f0_hz * ratios, gains
        )

    def _partials(
        self, rate_hz: int, f0_hz: Tensor, timbre: list[Tensor], lowest_hz: float
    ) -> tuple[Tensor, Tensor]:
        """Their ratios to f0, and their gains, whose squares sum to one."""
        ranks = pt.as_tensor(ranks_below_nyquist(rate_hz, lowest_hz))
        gains = self.gain(rate_hz, ranks, f0_hz, *timbre)
        return stretched(ranks, *timbre[:2]), gains / pt.sqrt(pt.sqr(gains).sum())

    def matrix(
        self, window: Window, f0_hz: Tensor, timbre: Any, shape: Any, lowest_hz: float
    ) -> Tensor:
        if window.samples > _DENSE_UP_TO:
            raise ValueError(
                f"a window of {window.samples} samples is past the limit of {_DENSE_UP_TO} "
                "for the exact covariance of a wandering source"
            )
        if not self.glides:
            return self._steady_matrix(window, f0_hz, timbre, shape, lowest_hz)
        places, longer = self._glided(window)
        own = pt.as_tensor(places)[pt.maximum(shape - self._steady_shapes + 1, 0)]
        offsets = np.pi * (own[:, None] - glided(longer, 0.0)) + 1e-20
        resampling = pt.sin(offsets) / offsets
        steady = self._steady_matrix(longer, f0_hz, timbre, shape, lowest_hz)
        matrix = resampling @ steady @ resampling.T
        return matrix / pt.diag(matrix).mean()

    def _glided(self, window: Window) -> tuple[Array, Window]:
        """Where each glide, after none, takes its samples from a steady sound, and that sound's window."""
        places = np.array([glided(window, speed) for speed in (0.0, *self.glides)])
        beyond = int(np.abs(places).max() - (window.samples - 1) / 2) + _MARGIN
        return places, window._replace(samples=window.samples + 2 * beyond)

    def _steady_matrix(
        self, window: Window, f0_hz: Tensor, timbre: Any, shape: Any, lowest_hz: float
    ) -> Tensor:
        labels = self.labels(f0_hz, timbre, shape)
        settings = [labels[key] for key in TIMBRE_KEYS]
        ratios, gains = self._partials(window.rate_hz, f0_hz, settings, lowest_hz)
        kept = pt.sqr(gains) * self.coherence(ratios)
        if self.numeric.aperiodicity_percent:
            phase = 2 * np.pi * window.time_s[:, None] * (f0_hz * ratios)
            bands = pt.cos(phase) * pt.exp(-0.5 * pt.sqr(self.linewidth * phase))
            lines = toeplitz(pt.dot(bands, kept), window.samples)
        else:
            lines = kept.sum() * super().matrix(window, f0_hz, timbre, shape, lowest_hz)
        if not self.numeric.jitter_percent:
            return lines
        cycle, variances = self._noise(window, f0_hz, ratios, gains, shape, lowest_hz)
        reach = _reach(window, lowest_hz)
        lags = np.arange(window.samples)[:, None] - np.arange(-reach, window.samples + reach)
        spread = cycle[pt.constant(np.minimum(abs(lags), reach + 1))]
        noise = pt.dot(spread * variances, spread.T)
        return lines + (1 - kept.sum()) * noise / pt.diag(noise).mean()

    def _noise(
        self,
        window: Window,
        f0_hz: Tensor,
        ratios: Tensor,
        gains: Tensor,
        shape: Any,
        lowest_hz: float,
    ) -> tuple[Tensor, Tensor]:
        """Half of an even filter, one cycle of what jitter takes; and the variances of its white input."""
        (samples, rate_hz), reach = window, _reach(window, lowest_hz)
        lost = gains * pt.sqrt(1 - self.coherence(ratios) + 1e-100)
        lag_s = np.arange(reach + 2) / rate_hz
        hann = pt.sqr(pt.cos(np.pi / 2 * pt.minimum(lag_s * f0_hz, 1)))
        cycle = hann * train_of(range(lag_s.size), rate_hz, 0.0, f0_hz * ratios, lost)
        taps = np.arange(-reach, samples + reach)
        # With no phases to keep in step with, onsets count from the middle, where they say least of f0.
        origin = (samples - 1) / 2 * bool(self.numeric.aperiodicity_percent)
        phases = 2 * np.pi * np.outer((taps - origin) / rate_hz, _ORDERS) * f0_hz
        cosine, sine = (self.pulse_harmonics(f0_hz)[i, shape % self._steady_shapes] for i in (0, 1))
        swing = (pt.cos(phases) @ cosine + pt.sin(phases) @ sine) * pt.lt(
            shape, self._steady_shapes
        )
        return cycle, 1 + swing

    def declare(
        self,
        window: Window,
        f0_hz: Tensor,
        timbre: Tensor,
        shape: Tensor,
        power: Tensor,
        lowest_hz: float,
        name: str = "periodic",
    ) -> Tensor:
        """Its density is the dense matrix's, but where its settings are numbers it is drawn by FFT."""
        import pymc as pm

        if self.python.free or not self.numeric.aperiodicity_percent:
            return Source.declare(self, window, f0_hz, timbre, shape, power, lowest_hz, name)

        def log_density(value: Tensor, _: Tensor, *given: Tensor) -> Tensor:
            covariance = self.declared_covariance(window, lowest_hz, *given)
            return pm.logp(pm.MvNormal.dist(np.zeros(window.samples), covariance), value)

        def draw(template: Array, *given: Any, rng: np.random.Generator, size: Any) -> Array:
            def one(_: Array, *own: Array) -> Array:
                *component, level = (value.item() for value in own)
                return np.sqrt(level) * self.numeric.draw(window, rng, *component)

            return each(one, size, template, *(np.asarray(value)[..., None] for value in given))

        return pm.CustomDist(
            name,
            *(np.zeros(window.samples), f0_hz, timbre, shape, power),
            logp=log_density,
            random=draw,
            signature="(t),(),(),(),()->(t)",
            class_name="Wandering",
            dims="time",
        )

    def draw(
        self, window: Window, rng: np.random.Generator, f0_hz: float, timbre: int, shape: int
    ) -> Array:
        """One sound that has the covariance of `matrix`, in a time in proportion to the window."""
        from scipy import interpolate, signal  # slow to import

        places, longer = self._glided(window)
        spectrum: Any = self.spectrum(longer, f0_hz)
        sound = spectrum.drawn_bands(timbre, rng)
        if self.jitter_percent:
            half, variances = _noise_at(self, longer, f0_hz, timbre, shape)
            cycle = np.concatenate([half[-2:0:-1], half[:-1]])
            white = np.sqrt(variances) * rng.standard_normal(variances.size)
            lost = spectrum.lines.shares[timbre] @ (1 - spectrum.coherence[timbre])
            power = signal.fftconvolve(variances, cycle**2, "valid").mean()
            sound += np.sqrt(lost / power) * signal.fftconvolve(white, cycle, "valid")
        fine = interpolate.make_interp_spline(
            np.arange(4 * sound.size) / 4 - (sound.size - 1) / 2,
            signal.resample(sound, 4 * sound.size),
        )
        return fine(places[max(shape - self._steady_shapes + 1, 0)])

    impulse_response: ClassVar[Any] = Source.impulse_response

    def at(self, window: Window, f0_hz: float, negligible: float = 1e-16) -> Covariances:
        if not self.aperiodicity_percent:
            return super().at(window, f0_hz)
        form = Pulsing(self, window, f0_hz)
        return form if self.jitter_percent or self.glides else form.rough

    def spectrum(self, window: Window, f0_hz: float) -> Spectrum:
        lines = self.lines(window, f0_hz)
        if not self.aperiodicity_percent:
            return lines
        pulses = _compiled_pulses(self)(f0_hz) if self.jitter_percent else np.zeros((2, 1, 0))
        coherence = self.coherence(lines.frequencies / lines.f0, np)
        return Wander(window, lines, coherence, self.linewidth, pulses, self.glides)


@lru_cache(maxsize=4)
def _noise_at(
    source: Wandering, window: Window, f0_hz: float, timbre: int, shape: int
) -> list[Array]:
    f0, own = pt.as_tensor(np.float64(f0_hz)), [vector(v)[timbre] for v in source.timbres]
    partials = source._partials(window.rate_hz, f0, own, f0_hz)
    return value_of([*source._noise(window, f0, *partials, shape, f0_hz)])


def _reach(window: Window, lowest_hz: float) -> int:
    """The longest period, in samples."""
    return int(np.ceil(window.rate_hz / lowest_hz))


@lru_cache(maxsize=32)
def _compiled_pulses(source: Wandering) -> Callable[[float], Array]:
    run = compile_graph([f0_hz := pt.dscalar()], source.pulse_harmonics(f0_hz))
    if source.decay_ms is not None or source.piece("envelope"):
        return run
    same = run(1.0)  # decays that are shares of the period make the same pulses at every one
    return lambda _: same


@dataclass(frozen=True, eq=False)
class Pulsing(Covariances):
    """A wandering source that is scored by its spectrum, since it has no quick, exact solve."""

    source: Source
    window: Window
    f0_hz: float

    @property
    def key(self) -> Hashable:
        return self.source, f"{self.f0_hz:.10e}"

    def size(self, timbre: int) -> int:
        return self.window.samples

    @cached_property
    def spectrum(self) -> Any:
        """Its `Wander`, by which it is scored."""
        return self.source.spectrum(self.window, self.f0_hz)

    @cached_property
    def exact(self) -> Covariances:
        return Source.at(self.source, self.window, self.f0_hz)

    @cached_property
    def rough(self) -> Stationary:
        return Stationary(self.window.samples, lambda *place: self.spectrum.autocovariance(*place))
