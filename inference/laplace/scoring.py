"""What a source adds to a background's evidence, for each form that its covariance can take."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np
from scipy import fft, linalg

from ...models.arrays import Array
from ...models.covariances.forms import Covariances, LowRank, Stationary
from ...models.covariances.partials import Columns
from ...models.sources.either import Either
from ...models.sources.spectra import Bands
from ...models.sources.wandering import Pulsing
from .gaussian import Marginal, Measurement
from .wander import Heard, masking
from .wander_spectra import Expected

_STACK_BYTES = 2**21
"""Covariances are made this many at a time, which keeps them in the cache."""


@singledispatch
def gains(
    first: Covariances,
    forms: Sequence[Covariances],
    marginal: Marginal,
    powers: Array,
    wanted: Array,
) -> Array:
    """(form, power, timbre, shape): the gain in log-evidence where it is `wanted`, and else −inf.

    The forms, of which `first` is one, are a source's at several periods.
    """
    raise NotImplementedError


@singledispatch
def explain(
    form: Covariances, marginal: Marginal, power: float, timbre: int, shape: int, roughly: bool
) -> tuple[float, Array, Array]:
    """One component's gain, most probable waveform and most probable source, whatever the curvature.

    `roughly` is for a caller that wants only the last two.
    """
    raise NotImplementedError


@singledispatch
def flops(form: Covariances, samples: int, hidden: bool, counts: Array) -> float:
    """Roughly the arithmetic in `gains` for so many of each (timbre, shape), with its overheads."""
    raise NotImplementedError


def remembered(
    forms: Sequence[Covariances], marginal: Marginal, powers: Array, wanted: Array
) -> Array:
    """`gains`, of which a marginal works each out once. A search comes back to its peaks often."""
    if len(forms) > 1 or forms[0].key is None:
        return gains(forms[0], forms, marginal, powers, wanted)
    key = forms[0].key, powers.tobytes()
    known = marginal.kept.setdefault(key, np.full(wanted.shape, np.nan))
    if (new := wanted & np.isnan(known)).any():
        known[new] = gains(forms[0], forms, marginal, powers, new)[0, new]
    return np.where(wanted, known, -np.inf)[None]


@gains.register
def _low_rank_gains(
    first: LowRank, forms: Sequence[LowRank], marginal: Marginal, powers: Array, wanted: Array
) -> Array:
    out = np.full((len(forms), *wanted.shape), -np.inf)
    # One block from each period at a time, so that the large solve has columns enough.
    for blocks in zip(*(form.blocks(wanted.any(axis=0)) for form in forms), strict=True):
        projections = marginal.project([block.basis for block in blocks], roughly=True)
        for form, block, projection, own in zip(forms, blocks, projections, out, strict=True):
            measured = 0
            for timbre, shapes, size in block.members:
                if size != measured:
                    measurement, measured = projection.leading(size).as_measurement(), size
                stacks = min(shapes.size, 1 + shapes.size * 8 * size**2 // _STACK_BYTES)
                for some in np.array_split(shapes, stacks) if stacks > 1 else [shapes]:
                    covariances = form.covariances(timbre, some)
                    for level in np.flatnonzero(wanted[:, timbre].any(axis=1)):
                        own[level, timbre, some] = measurement.gains(covariances, powers[level])
    return out


@explain.register
def _low_rank_explain(
    form: LowRank, marginal: Marginal, power: float, timbre: int, shape: int, roughly: bool
) -> tuple[float, Array, Array]:
    basis, covariance = form.one(timbre, shape)
    gain, weights = marginal.project([basis], roughly)[0].posterior(power * covariance)
    return gain, marginal.mode_with(source := basis.times(weights)), source


@flops.register
def _low_rank_flops(form: LowRank, samples: int, hidden: bool, counts: Array) -> float:
    counts = counts.sum(axis=1)
    sizes = np.array([form.size(timbre) for timbre in range(counts.size)], float)
    widest, overhead = sizes[counts > 0].max(), 1e7 + 3e7 * np.count_nonzero(counts)
    projecting = samples * widest * (hidden * min(samples, 5000) + 2 * widest)
    return overhead + projecting + (counts + 3 * (counts > 0)) @ sizes**3


def _together(form: Stationary, marginal: Marginal, power: float, timbre: int) -> Marginal:
    """A stationary source and its background are one stationary process."""
    return marginal.observation.against(marginal.noise.plus(power * form.autocovariance(timbre, 0)))


@gains.register
def _stationary_gains(
    first: Stationary, forms: Sequence[Stationary], marginal: Marginal, powers: Array, wanted: Array
) -> Array:
    out = np.full((len(forms), *wanted.shape), -np.inf)
    for form, own in zip(forms, out, strict=True):
        for level, timbre, _ in np.argwhere(wanted):
            own[level, timbre] = _together(form, marginal, powers[level], timbre).log_evidence
    return out - marginal.log_evidence


@explain.register
def _stationary_explain(
    form: Stationary, marginal: Marginal, power: float, timbre: int, shape: int, roughly: bool
) -> tuple[float, Array, Array]:
    fit = _together(form, marginal, power, timbre)
    source = linalg.matmul_toeplitz(power * form.autocovariance(timbre, 0), fit.gradient)
    return fit.log_evidence - marginal.log_evidence, fit.mode, source


@flops.register
def _stationary_flops(form: Stationary, samples: int, hidden: bool, counts: Array) -> float:
    return 1e7 + counts.sum() * float(samples) ** 2 * (samples + 500 if hidden else 15)


@gains.register
def _pulsing_gains(
    first: Pulsing, forms: Sequence[Pulsing], marginal: Marginal, powers: Array, wanted: Array
) -> Array:
    spectra = (form.spectrum for form in forms)
    expected = Expected.of([(np.array([s.lines.f0]), s, s) for s in spectra])
    found = Heard.of(marginal, first.spectrum).gains(expected, powers)
    return np.where(wanted, found.transpose(3, 1, 2, 0).astype(float), -np.inf)


@explain.register
def _pulsing_explain(
    form: Pulsing, marginal: Marginal, power: float, timbre: int, shape: int, roughly: bool
) -> tuple[float, Array, Array]:
    if not roughly:
        return explain(form.exact, marginal, power, timbre, shape, roughly)
    # By Wiener's filter, with the ear's error taken to be stationary.
    samples, noise = marginal.mode.size, masking(marginal)
    own = power * Bands.of(form.spectrum.autocovariance(timbre, shape)[None], 0).periodograms[0]
    heard = fft.rfft(marginal.gradient, 2 * samples) * noise
    source = fft.irfft(heard * own / (own + noise))[:samples]
    return np.nan, marginal.mode_with(source), source


@flops.register
def _pulsing_flops(form: Pulsing, samples: int, hidden: bool, counts: Array) -> float:
    return 1e8  # nearly all of it is overhead


@gains.register
def _either_gains(
    first: Either, forms: Sequence[Either], marginal: Marginal, powers: Array, wanted: Array
) -> Array:
    out = np.full((len(forms), *wanted.shape), -np.inf)
    for place, *own in zip(first.source.places, *(form.forms for form in forms), strict=True):
        if (mask := wanted[:, *place]).any():
            out[..., *place] = remembered(own, marginal, powers, mask)
    return out


@explain.register
def _either_explain(
    form: Either, marginal: Marginal, power: float, timbre: int, shape: int, roughly: bool
) -> tuple[float, Array, Array]:
    kind, own = form.of(timbre)
    return explain(kind, marginal, power, own, shape, roughly)


@flops.register
def _either_flops(form: Either, samples: int, hidden: bool, counts: Array) -> float:
    kinds = zip(form.forms, (counts[place] for place in form.source.places), strict=True)
    return sum(flops(kind, samples, hidden, own) for kind, own in kinds if own.any())


def whole_window(marginal: Marginal, samples: int) -> Measurement:
    """The response as a measurement of all that is added to a background, over √`samples`."""
    return marginal.project([Columns(np.sqrt(samples) * np.eye(samples))])[0].as_measurement()
