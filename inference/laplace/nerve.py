"""The likelihood's fast form for the Gaussian nerve, and the choice of form for any ear."""

from functools import cached_property

import numpy as np
import xarray as xr

from ...models.arrays import Array
from ...models.ears.none import Transparent
from ...models.ears.periphery import Periphery
from ...models.part import Window
from ...models.response import checked
from ...models.spec import Spec
from .curvature import Bands, curvature, curvature_spectrum
from .likelihood import Curvature, DirectLikelihood, Likelihood
from .retrieval import Unlocked
from .silence import hidden_curvature
from .sketch import Sketch


class NerveLikelihood(Likelihood):
    """Its curvature is banded, and it knows which channels have lost the waveform's phase."""

    curvature_cost = 40

    def __init__(self, response: Array, nerve: Periphery) -> None:
        super().__init__(response, nerve)
        self._single, self.is_gaussian = self.response.astype(np.float32), nerve.rectifier.is_linear
        self._locked = int(np.searchsorted(nerve.gammatone.centre_hz, nerve.low_pass.cutoff_hz))

    @property
    def unlocked(self) -> Unlocked | None:
        """It is not kept, since the two would then wait for the garbage collector."""
        has_any = self._locked < len(self.nerve.gammatone.centre_hz) and not self.is_gaussian
        return Unlocked(self, self.nerve) if has_any else None

    def __call__(self, waveform: Array, roughly: bool = False) -> tuple[float, Array]:
        return self.nerve.log_likelihood(waveform, self._single if roughly else self.response)

    @cached_property
    def _sketch(self) -> Sketch | None:
        low_pass = self.nerve.low_pass
        pays = low_pass.step > 1 and low_pass.taps.size < self.samples / 4
        return Sketch(self.nerve, self.response) if pays else None

    def sketch(self, waveform: Array) -> tuple[float, Array]:
        return (self._sketch or super().sketch)(waveform)

    def curvature(self, waveform: Array, kind: Curvature = "bulk") -> Bands:
        hidden = hidden_curvature if kind == "bulk" and not self.is_gaussian else None
        return curvature(self.nerve, self.response, waveform, kind == "exact", hidden)

    def precision_spectrum(self, waveform: Array, cycles_per_sample: Array) -> Array:
        return curvature_spectrum(self.nerve, waveform, cycles_per_sample)

    def with_one_mode(self) -> Likelihood:
        """That of the phase-locked channels."""
        channels = slice(0, max(self._locked, 1))
        return NerveLikelihood(self.response[:, channels], self.nerve.part(channels))


_FAST_FORMS: dict[type, type[Likelihood]] = {
    Periphery: NerveLikelihood,
    Transparent: DirectLikelihood,
}


def likelihood_of(response: xr.DataArray, spec: Spec) -> Likelihood:
    """A response's likelihood under a spec's ear, in the fastest form that the ear has."""
    values, nerve = checked(response, spec).values.T, spec.nerve
    spec.ear.check_window(Window(len(values), spec.sound.sample_rate_hz))
    return _FAST_FORMS.get(type(nerve), Likelihood)(values, nerve)
