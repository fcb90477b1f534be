"""The search for anchors, from the response, the source, the background and the ear alone.

The posterior over the waveform has many modes, so all periods share the best ones found: fit with
no pitch, screen every period, refit under the leaders, and repeat. Neither the period's prior nor the
periods that a caller will ask about play any part, so they cannot move the evidence.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...models.arrays import Array
from ...models.backgrounds.background import Fit, spectrum_grid
from ...models.covariances.gaussians import GaussianMixture
from ...models.covariances.partials import Harmonics
from ...models.mixture import Component
from ...models.part import POWER
from ..laplace.anchor import Anchor
from ..laplace.likelihood import Curvature, Likelihood, Mode
from ..threads import Progress, spread
from . import tuning
from .landscape import Landscape, Peak
from .peaks import find_peaks
from .proposals import envelope_rate, is_submultiple, propose
from .screen import Grid

Job = tuple[Component | None, Array, bool]
"""What to fit under, where to start, and whether the period is convincing: see `Search.settle`."""


def _is_clear(seen: Landscape) -> bool:
    """Whether the leading period explains most of a waveform that is seen directly."""
    (anchor,) = seen.anchors
    whole = 0.5 * anchor.waveform @ anchor.marginal(POWER).gradient
    return bool(seen.gain(int(seen.maxima[0])) > tuning.CLEAR_SHARE * whole)


def _repeats(peak: Peak, best: Peak) -> bool:
    """Whether its period is a multiple of the best, whose fit it can then copy."""
    return peak is not best and is_submultiple(*np.exp([peak.log_f0, best.log_f0]))


class Search:
    """Finds the anchors for one response."""

    def __init__(
        self, likelihood: Likelihood, grid: Grid, progress: Progress, curvature: Curvature
    ) -> None:
        self.grid, self.curvature, mixture = grid, curvature, grid.mixture
        self.likelihood, self.mixture, self.progress = likelihood, mixture, progress
        self.samples, self.rate_hz = mixture.window
        self._fitted = mixture.background.is_fitted
        self._bin_hz = self.rate_hz / self.samples
        self._cycles = spectrum_grid(self.rate_hz)[0] / self.rate_hz
        self._faint = not self._fitted and mixture.noise_powers.max() < tuning.LOUD_SHARE * POWER
        self._serves = not (self._fitted or self._faint)
        """Whether the periods' background can stand in for that of no pitch, which saves a fit."""

    def run(self) -> list[Anchor]:
        """The anchors, the best for the leading period first."""
        if self.likelihood.is_gaussian and not self._fitted:
            return [Anchor(self.mixture, self.likelihood, np.zeros(self.samples))]
        if len(self.grid.kinds) > 1:
            own = Search(self.likelihood, self.grid.kinds[0], self.progress, self.curvature)
            return self._with_alternatives([anchor.under(self.mixture) for anchor in own.run()])
        self.progress("finding the waveform", 0, tuning.ROUNDS + 1)
        anchors = self._first_anchors()
        tried = [anchor.f0_hz for anchor in anchors if anchor.f0_hz]
        for done in range(1, tuning.ROUNDS + 1):
            self.progress("finding the waveform", done, tuning.ROUNDS + 1)
            landscape = Landscape(anchors, self.grid, rough=True)
            alone = max(anchor.no_pitch_estimate() for anchor in anchors)
            # Against a faint background the mode of no pitch is no guide, so one period is always fitted.
            least = -np.inf if self._faint and not tried else alone
            hopeless = landscape.screened[landscape.maxima[0]] < least - tuning.HOPELESS
            peaks = [] if hopeless else find_peaks(landscape, 2, 3, alone + tuning.BESIDE_THE_FLOOR)
            peaks = peaks or [landscape.visit_at(f0_hz) for f0_hz in tried]
            new = [p for p in self._contenders(peaks, least) if not self._among(p.leader[1], tried)]
            if not new or done == tuning.ROUNDS:
                break
            sure = [
                p.log_mass > alone + tuning.CONTENTION and not _repeats(p, peaks[0]) for p in new
            ]
            jobs = [(anchors[p.leader[0]], p.leader[1], s) for p, s in zip(new, sure, strict=True)]
            anchors = self._with(anchors, spread(lambda job: self.refit(*job), jobs))
            tried += [job[1].f0_hz for job in jobs] + [a.f0_hz for a in anchors if a.f0_hz]
        return self._useful(anchors, peaks)

    def _with_alternatives(self, anchors: list[Anchor]) -> list[Anchor]:
        """Add to the anchors of a source's first kind some for other kinds that may be the better."""
        landscape = Landscape(anchors, self.grid, rough=True)
        alone = max(anchor.no_pitch_estimate() for anchor in anchors)
        best, *_ = peaks = find_peaks(landscape, 1, 4, alone + tuning.BESIDE_THE_FLOOR)
        weak = best.log_mass < alone + tuning.CONVINCING
        if self._fitted and (weak or best.leader[1].snr != self.mixture.powers.argmax()):
            # The colour may have taken all of a source whose partials merge, or a bar's lowest mode.
            start = max(anchors, key=lambda anchor: anchor.base.max()).waveform
            seen = self._observed(start, self.mixture.unfitted(), self.grid)
            leader = seen.visit(int(seen.maxima[0])).leader[1]
            if self.mixture.source.kind_of(leader.timbre)[0] and (weak or _is_clear(seen)):
                return [*anchors, self.settle(leader, start)]
        tried, jobs = [anchor.f0_hz for anchor in anchors if anchor.f0_hz], []
        for peak in peaks:
            others = peak.components.copy()
            others[:, :, self.mixture.source.places[0][0]] = -np.inf
            index, leader = replace(peak, components=others).leader
            margin = tuning.OTHER_KIND if self._among(leader, tried) else tuning.CONTENTION
            mass = peak.log_mass + others.max() - peak.components.max()
            if mass > max(best.log_mass - margin, alone + tuning.LEAST_LEAD):
                jobs.append((mass - best.log_mass + margin, anchors[index], leader))
        jobs.sort(key=lambda job: -job[0])
        return anchors + spread(lambda job: self.refit(*job[1:], convincing=False), jobs[:2])

    def adopt(self, anchors: list[Anchor], waveforms: list[Array]) -> list[Anchor]:
        """Add anchors in the basins of waveforms found under other priors, if those fit better."""
        if self.likelihood.is_gaussian:
            return anchors
        best = max(anchor.expansion.value for anchor in anchors) + tuning.SAME_BASIN
        better = [x for x in waveforms if self.likelihood(x, roughly=True)[0] > best]
        if not better:
            return anchors
        anchors = anchors + spread(lambda x: self.settle(None, x), better)
        for _ in range(tuning.ROUNDS - 1):
            peaks = find_peaks(Landscape(anchors, self.grid, rough=True), 2, 3)
            index, component = peaks[0].leader
            if anchors[index].f0_hz:
                break
            anchors.append(self.refit(anchors[index], component, convincing=False))
        return self._useful(anchors, peaks)

    def resettle(self, anchor: Anchor) -> Anchor:
        """An anchor that was found under another prior, moved to this one's mode in the same basin."""
        if anchor.f0_hz is None:
            return self.settle(None, anchor.waveform)
        seen = self._observed(anchor.waveform, self.mixture.unfitted(), self.grid)
        return self.settle(seen.climb(seen.visit_at(anchor.f0_hz)).leader[1], anchor.waveform)

    def _first_start(self) -> Array:
        """A waveform in a good basin, found with no thought of pitch."""
        # Silence is a saddle point above the limit of phase locking, so start beside it.
        start = 1e-3 * np.random.default_rng(0).standard_normal(self.samples)
        climb, prior = self.likelihood.climb, self.prior(None)
        waveform = climb(prior, start, tuning.FIRST_STEPS).waveform
        if not self._is_unlocked(waveform, tuning.AMBIGUOUS_SHARE):
            return waveform
        phases = self.likelihood.unlocked.phases
        tries = [
            lambda: climb(prior, phases(waveform, afresh=True), tuning.SETTLING_STEPS),
            lambda: climb(prior, waveform, tuning.RETRY_STEPS),
        ]
        return max(spread(lambda one: one(), tries), key=lambda mode: mode.height).waveform

    def _first_anchors(self) -> list[Anchor]:
        """Fit with no pitch, and at the same time under the periods that a first look suggests."""
        start = self._first_start()
        seen = self._observed(start, self.mixture.unfitted(), self.grid)
        jobs: list[Job] = []
        for f0_hz, convincing in [*self._from_envelope(start), *self._from_spectrum(start, seen)]:
            component = seen.visit_at(f0_hz).leader[1]
            if not self._among(component, [other.f0_hz for other, *_ in jobs if other]):
                jobs.append((component, start, convincing))
        del jobs[2:]
        # With one basin and a known, loud background, a period's fit serves for no pitch too.
        if not (self._serves and jobs) or self._is_unlocked(start, tuning.AMBIGUOUS_SHARE):
            jobs.append((None, start, False))
        *refits, last = spread(lambda job: self.settle(*job), jobs)
        return self._with([last], refits)

    def _from_envelope(self, waveform: Array) -> list[tuple[float, bool]]:
        """Above phase locking the waveform may have the wrong phases, but the envelopes are known."""
        if not self._is_unlocked(waveform, tuning.ENVELOPE_SHARE):
            return []
        envelopes = self.likelihood.unlocked.channels(tuning.ENVELOPE_FROM)
        rate_hz = envelopes.size and envelope_rate(envelopes, self.rate_hz, self.grid.low_hz)
        return [(self.grid.clip(rate_hz), True)] if rate_hz else []

    def _from_spectrum(self, waveform: Array, seen: Landscape) -> list[tuple[float, bool]]:
        """Periods worth fitting at once, and whether each is convincing."""
        cell, (anchor,) = int(seen.maxima[0]), seen.anchors
        leader_hz = float(np.exp(self.grid.nodes[cell]))
        lead = seen.screened[cell] - anchor.no_pitch_estimate()
        if not self._fitted:
            return [(leader_hz, True)] if lead > tuning.CLEAR_LEAD else []
        clear, seeds = _is_clear(seen), []
        proposed = propose(waveform, self.grid, self.mixture.faintest)
        if clear or lead > tuning.FAINT_LEAD:
            agreed = bool(proposed) and is_submultiple(proposed[0][0], leader_hz)
            seeds.append(
                (leader_hz, bool(clear or (agreed and proposed[0][1] > tuning.CONVINCING)))
            )
            proposed = [] if agreed else proposed
        least = tuning.NEAR_THE_BEST * max((gain for _, gain in proposed), default=0)
        seeds += [(hz, gain > tuning.CONVINCING) for hz, gain in proposed if gain > least]
        # A colour that is fitted with no pitch can hide a source whole, so one period always gets its own.
        return seeds or [(leader_hz, False)]

    def _contenders(self, peaks: list[Peak], alone: float) -> list[Peak]:
        """The peaks that might win at their own modes."""
        best = max((peak.log_mass for peak in peaks), default=alone)
        lowest = max(best - tuning.CONTENTION, alone + tuning.LEAST_LEAD)
        return [peak for peak in peaks[:2] if peak.log_mass > lowest]

    def _with(self, anchors: list[Anchor], refits: list[Anchor]) -> list[Anchor]:
        """Add refits. One in the basin of the fit with no pitch replaces it, if the background is known.

        It is then the better guide to every period, even where the other gives higher values.
        """
        first = anchors[0]
        gap = min((abs(refit.base.max() - first.base.max()) for refit in refits), default=np.inf)
        replaced = first.f0_hz is None and self._serves and gap < tuning.SAME_BASIN
        return (anchors[1:] if replaced else anchors) + refits

    def _useful(self, anchors: list[Anchor], peaks: list[Peak]) -> list[Anchor]:
        """Those that add to some peak or to "no pitch"."""
        scores = [np.max(peak.components, axis=(1, 2, 3)) for peak in peaks]
        alone = [a.background_evidence(POWER) if self._faint else a.base.max() for a in anchors]
        scores.append(np.array(alone))
        kept: list[int] = []
        for score in scores:
            if score.max() > np.max(score[kept], initial=-np.inf) + tuning.USEFUL:
                kept.append(int(score.argmax()))
        return [anchors[index] for index in kept]

    def _observed(self, waveform: Array, fit: Fit, grid: Grid) -> Landscape:
        """The landscape were the waveform seen directly."""
        return Landscape([Anchor.seeing(grid.mixture, waveform, fit)], grid, rough=True)

    def _among(self, component: Component, tried: list[float]) -> bool:
        """Whether its period is on the same peak as one already tried."""
        lobe = max(2 * self.grid.step, tuning.SAME_PEAK_BINS * self._bin_hz / component.f0_hz)
        return any(abs(np.log(component.f0_hz / other)) < lobe for other in tried)

    def _is_unlocked(self, waveform: Array, share: float) -> bool:
        """Whether a share of the power lies where the nerve keeps only its envelope."""
        unlocked = self.likelihood.unlocked
        return unlocked is not None and unlocked.share(waveform, tuning.UNLOCKED_FROM) > share

    def refit(self, anchor: Anchor, component: Component, convincing: bool) -> Anchor:
        """A new anchor at the component's own mode, starting from where `anchor` expects it."""
        return self.settle(component, anchor.split(component)[0], convincing)

    def settle(self, component: Component | None, start: Array, convincing: bool = False) -> Anchor:
        """Find the mode of waveform and background under one component, or under no pitch.

        A `convincing` period is also tried from an exactly periodic start.
        """
        fit = self.mixture.unfitted()
        if convincing and component is not None and self._is_unlocked(start, tuning.REGROW_SHARE):
            component, start = self._from_one_period(component, start)
        if self._fitted:
            component, start, fit = self._fit_background(component, start)
        ambiguous = self._is_unlocked(start, tuning.AMBIGUOUS_SHARE)
        tolerance = tuning.AMBIGUOUS_TOLERANCE if ambiguous else tuning.TOLERANCE
        mode = self.likelihood.climb(self.prior(component, fit), start, tolerance=tolerance)
        anchor = Anchor(
            self.mixture,
            self.likelihood,
            mode.waveform,
            fit,
            component.f0_hz if component else None,
            self.curvature,
        )
        anchor.marginal(self._noise_power(component))  # factor now, while this thread has the work
        return anchor

    def _noise_power(self, component: Component | None) -> float:
        if component is not None:
            return self.mixture.noise_powers[component.snr]
        return self.mixture.noise_powers.max() if self._serves else POWER

    def prior(self, component: Component | None, fit: Fit | None = None) -> GaussianMixture:
        """One Gaussian of the mixture, or that of no pitch."""
        if component is not None:
            return self.mixture.gaussian(component, fit, roughly=True)
        return GaussianMixture.of_noise(
            (fit or self.mixture.unfitted()).noise(self._noise_power(None))
        )

    def _fit_background(
        self, component: Component | None, waveform: Array
    ) -> tuple[Component | None, Array, Fit]:
        """Alternate between the waveform, the background, and the component that suits them."""
        # A period starts with the faintest background, which would otherwise keep its harmonics.
        mixture, faintest = self.mixture, int(self.mixture.powers.argmax())
        fit = mixture.unfitted(POWER if component is None else mixture.noise_powers[faintest])
        for turn in range(tuning.COLOUR_TURNS):
            if component is not None and turn < tuning.RECONSIDER_TURNS:
                component = self._reconsider(component, waveform, fit)
            if component is not None and turn == 0:
                component = replace(component, snr=faintest)
            prior = self.prior(component, fit)
            waveform = self.likelihood.climb(prior, waveform, tuning.COLOUR_STEPS).waveform
            error = self.likelihood.error_spectrum(waveform, self._cycles)
            cap = tuning.SILENCE_CAP * np.quantile(error, tuning.SILENCE_QUANTILE)
            slope = prior.log_density(waveform)[1]
            fit = self.recoloured(component, fit, slope, np.minimum(error, cap))
        return component, waveform, fit

    def recoloured(self, component: Component | None, fit: Fit, slopes: Array, error: Any) -> Fit:
        """A better background, from the prior's gradient at waveforms seen with this error spectrum."""
        mixture, power, error = self.mixture, self._noise_power(component), error + 0 * self._cycles
        used = 0 * error
        if component is not None:
            kind, own = mixture.kind_of(component)
            source = own.timbre, own.shape, mixture.powers[own.snr], self.samples
            noise = fit.noise(power).spectrum(self._cycles) + error
            used = kind.spectrum(component.f0_hz).used(*source, self._cycles, noise)
        return fit.refitted(power, -slopes, error, np.minimum(used, tuning.MOST_USED))

    def _reconsider(self, component: Component, waveform: Array, fit: Fit) -> Component:
        """The best component of its kind nearby, were the waveform observed against this background."""
        reach = tuning.RECONSIDER_BINS * self._bin_hz
        low_hz, high_hz = component.f0_hz - reach, min(component.f0_hz + reach, self.grid.high_hz)
        kind, own = self.mixture.kind_of(component)
        nearby = self._observed(waveform, fit, Grid(kind, low_hz, high_hz))
        found = nearby.climb(nearby.visit(int(nearby.screened.argmax()))).leader[1]
        return replace(found, timbre=found.timbre + component.timbre - own.timbre)

    def _from_one_period(self, component: Component, waveform: Array) -> tuple[Component, Array]:
        """Fit an exactly periodic waveform to the envelopes, and keep it if it leads higher."""
        unlocked = self.likelihood.unlocked

        def periodic(under: Component) -> tuple[Mode, Component]:
            basis = Harmonics.below(self.grid.high_hz, under.f0_hz, self.rate_hz, self.samples)
            mode, factor = unlocked.periodic(waveform, basis)
            return mode, replace(under, f0_hz=self.grid.clip(under.f0_hz * factor))

        # In noise the fine structure gives the period better than the envelopes did. With nothing
        # below it to hold on to, all of it may have slid in frequency.
        nearby = self._reconsider(component, waveform, self.mixture.unfitted())
        tries = [component, nearby] if self._among(nearby, [component.f0_hz]) else [component]
        best, moved = max(spread(periodic, tries), key=lambda found: found[0].height)

        def relax(under: Component, start: Array) -> Mode:
            prior = self.prior(None if self._fitted else under)
            return self.likelihood.climb(prior, start, tuning.SETTLING_STEPS)

        old, new = spread(lambda job: relax(*job), [(component, waveform), (moved, best.waveform)])
        # A loud background has phases to be found too, and the harmonics now serve as their reference.
        unexplained = self.likelihood.sketch(waveform)[0] - best.height
        if unexplained > tuning.LOUD_BACKGROUND * self.samples:
            new = max(
                new, relax(moved, unlocked.phases(new.waveform)), key=lambda mode: mode.height
            )
        return (moved, new.waveform) if new.height > old.height else (component, old.waveform)
