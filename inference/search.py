"""The search for anchors, from the response and the spec alone.

The posterior over the waveform has many modes, so all periods share the best ones found: fit with
no pitch, screen every period, refit under the leaders, and repeat. The periods that a caller will
ask about play no part, so the evidence for one does not depend on the others.
"""

from dataclasses import replace

import numpy as np

from ..models.aperiodic import AperiodicSource
from ..models.arrays import Array
from ..models.background import Colours
from ..models.gaussians import GaussianMixture
from ..models.harmonics import Harmonics
from ..models.mixture import Component, Mixture
from ..models.response import label
from ..models.source import harmonic_gains
from ..models.spec import MAX_PERIOD_SAMPLES, POWER, Spec
from .anchor import Anchor
from .colour import ColourFit, refit_colour
from .landscape import CONTENTION, Landscape, Peak
from .likelihood import Likelihood, Mode
from .proposals import propose
from .retrieval import retrieve_period, retrieve_phases
from .screen import Grid, envelope_rate
from .threads import Progress, spread

_ROUNDS = 3
_MOSTLY = 0.2
"""With this share of the power above phase locking, the envelope is needed to find the period."""


def search_grid(spec: Spec, samples: int) -> Grid:
    """All periods that the window can show, in the spec's range or not.

    A sound whose period lies outside the range is then explained by its own period.
    """
    rate_hz = spec.sound.sample_rate_hz
    low_hz = max(min(20.0, spec.period.min_hz), rate_hz / MAX_PERIOD_SAMPLES)
    return Grid(spec, samples, max(low_hz, 1.5 * rate_hz / samples), spec.highest_f0_hz)


def _is_multiple(ratio: float) -> bool:
    return any(abs(ratio / rank - 1) < 0.015 for rank in range(1, 5))


class Search:
    """Finds the anchors for one response."""

    def __init__(self, likelihood: Likelihood, mixture: Mixture, progress: Progress) -> None:
        self.likelihood, self.mixture, self.progress = likelihood, mixture, progress
        self.spec, self.samples = mixture.spec, mixture.samples
        self.grid = search_grid(self.spec, self.samples)
        self._bin_hz = self.spec.sound.sample_rate_hz / self.samples

    def run(self) -> list[Anchor]:
        """The anchors, the best for the leading period first."""
        silence = np.zeros(self.samples)
        if self.likelihood.is_gaussian and self.mixture.colours is None:
            return [Anchor(self.mixture, self.likelihood, silence, None)]
        self.progress("finding the waveform", 0, _ROUNDS + 1)
        anchors = self._first_anchors()
        tried = [anchor.f0_hz for anchor in anchors if anchor.f0_hz]
        for done in range(1, _ROUNDS + 1):
            self.progress("finding the waveform", done, _ROUNDS + 1)
            landscape = Landscape(anchors, self.grid, rough=True)
            alone = max(anchor.no_pitch_estimate() for anchor in anchors)
            hopeless = landscape.screened[landscape.summits[0]] < alone - 2 * CONTENTION
            peaks = [] if hopeless else landscape.peaks(least=2, most=3, floor=alone + 3)
            peaks = peaks or [landscape.visit_at(f0_hz) for f0_hz in tried]
            jobs = [
                (anchors[peak.leader[0]], peak.leader[1], peak.log_mass > alone + CONTENTION)
                for peak in self._contenders(peaks, alone)
                if not self._among(peak.leader[1], tried)
            ]
            if not jobs or done == _ROUNDS:
                break
            anchors = self._with(anchors, spread(lambda job: self.refit(*job), jobs))
            tried += [job[1].f0_hz for job in jobs] + [a.f0_hz for a in anchors if a.f0_hz]
        return self._useful(anchors, peaks)

    def _contenders(self, peaks: list[Peak], alone: float) -> list[Peak]:
        """The peaks that might win at their own modes."""
        best = max((peak.log_mass for peak in peaks), default=alone)
        # A background of its own is worth a good share of a period's lead over no pitch.
        margin = max(CONTENTION, 0.15 * (best - alone) if self.mixture.colours else 0)
        # Refitting a period that has barely a lead would only let it bend noise its way.
        return [peak for peak in peaks[:2] if peak.log_mass > max(best - margin, alone + 8)]

    def _with(self, anchors: list[Anchor], refits: list[Anchor]) -> list[Anchor]:
        """Add refits. One in the basin of the fit with no pitch replaces it, if both are white.

        It is then the better guide to every period, even where the other gives higher values.
        """
        first = anchors[0]
        gap = min((abs(refit.base.max() - first.base.max()) for refit in refits), default=np.inf)
        replaced = first.f0_hz is None and first.colour is None and gap < CONTENTION / 2
        return (anchors[1:] if replaced else anchors) + refits

    def _first_anchors(self) -> list[Anchor]:
        """Fit with no pitch, and at the same time under the periods that a first look suggests.

        Above the limit of phase locking the waveform may have the wrong phases, so the envelope
        suggests a period too.
        """
        start, family = self._first_start(), self.mixture.colours
        white = ColourFit.white(family, np.log(POWER)) if family else None
        seen = self._observed(start, white, self.grid)
        cell = int(seen.summits[0])
        lead = seen.screened[cell] - seen.anchors[0].no_pitch_estimate()
        # Against white noise, a coloured one has a lead too, but a period explains little of it.
        whole = 0.5 * start @ seen.anchors[0].marginal(POWER).pull
        clear = seen.gain(cell) > 0.5 * whole if family else lead > 5 * CONTENTION
        seeds = [(f0_hz, True)] if (f0_hz := self._envelope_rate(start)) else []
        leader_hz = float(np.exp(self.grid.nodes[cell]))
        proposed = propose(start, self.grid, family.floor) if family else []
        # A few faint, low harmonics pass for colour, unless the background starts white.
        if clear or (family and lead > CONTENTION / 2):
            # The leader's background serves for its submultiples too.
            agreed = bool(proposed) and _is_multiple(leader_hz / proposed[0][0])
            seeds.append((leader_hz, bool(clear or (agreed and proposed[0][1] > 2 * CONTENTION))))
            proposed = [] if agreed else proposed
        best = max((gain for _, gain in proposed), default=0)
        seeds += [(f0_hz, gain > 2 * CONTENTION) for f0_hz, gain in proposed if gain > 0.9 * best]
        jobs: list[tuple[Component | None, bool]] = []
        for f0_hz, convincing in seeds:
            component = seen.visit_at(f0_hz).leader[1]
            if not self._among(component, [other.f0_hz for other, _ in jobs if other]):
                jobs.append((component, convincing))
        del jobs[2:]
        # With one basin and a white background, a period's fit serves for no pitch too.
        if family or not jobs or self._is_ambiguous(start):
            jobs.append((None, False))
        *refits, last = spread(lambda job: self.settle(job[0], start, job[1]), jobs)
        return self._with([last], refits)

    def adopt(self, anchors: list[Anchor], waveforms: list[Array]) -> list[Anchor]:
        """Add anchors in the basins of waveforms found under other priors, if those fit better."""
        if self.likelihood.is_gaussian:
            return anchors
        best = max(anchor.expansion.value for anchor in anchors)
        better = [x for x in waveforms if self.likelihood.roughly(x)[0] > best + CONTENTION / 2]
        if not better:
            return anchors
        anchors = anchors + spread(lambda x: self.settle(None, x), better)
        for _ in range(2):
            peaks = Landscape(anchors, self.grid, rough=True).peaks(least=2, most=3)
            index, component = peaks[0].leader
            if anchors[index].f0_hz:
                break
            anchors.append(self.refit(anchors[index], component, regrow=False))
        return self._useful(anchors, peaks)

    def _first_start(self) -> Array:
        """A waveform in a good basin, found with no thought of pitch."""
        # Silence is a saddle point above the limit of phase locking, so start beside it.
        start = 1e-3 * np.random.default_rng(0).standard_normal(self.samples)
        ear, prior = self.likelihood.ear, self.prior(None, None)
        mode = self.likelihood.climb(prior, start, steps=12)
        if ear is None or not self._is_ambiguous(mode.waveform):
            return mode.waveform

        def improve(retrieve: bool) -> Mode:
            if not retrieve:
                return self.likelihood.climb(prior, mode.waveform, steps=40)
            retrieved = retrieve_phases(ear, self.likelihood.response, mode.waveform)
            return self.likelihood.climb(prior, retrieved, steps=20)

        return max(spread(improve, [True, False]), key=lambda found: found.height).waveform

    def _observed(self, waveform: Array, colour: ColourFit | None, grid: Grid) -> Landscape:
        """The landscape were the waveform seen directly, which needs no large matrix."""
        earless = self.spec.edit(ear={"kind": "none"})
        seen = Likelihood(label(waveform, earless), earless)
        return Landscape([Anchor(self.mixture, seen, waveform, colour)], grid, rough=True)

    def _among(self, component: Component, tried: list[float]) -> bool:
        """Whether its period is on the same peak as one already tried."""
        lobe = max(2 * self.grid.step, 0.05 * self._bin_hz / component.f0_hz)
        return any(abs(np.log(component.f0_hz / other)) < lobe for other in tried)

    def _useful(self, anchors: list[Anchor], peaks: list[Peak]) -> list[Anchor]:
        """Drop anchors that add under a nat to "no pitch" and to every peak, as each costs time."""
        scores = [np.max(peak.components, axis=(1, 2, 3)) for peak in peaks]
        scores.append(np.array([anchor.base.max() for anchor in anchors]))
        kept: list[int] = []
        for score in scores:
            if score.max() > np.max(score[kept], initial=-np.inf) + 1:
                kept.append(int(score.argmax()))
        return [anchors[index] for index in kept]

    def refit(self, anchor: Anchor, component: Component, regrow: bool) -> Anchor:
        """A new anchor at the component's own mode, starting from where `anchor` expects it.

        `regrow` also tries an exactly periodic start. That leaves its mark on the mode, and would
        give noise a pitch, so it is for periods that are already convincing.
        """
        return self.settle(component, anchor.split(component)[0], regrow)

    def settle(self, component: Component | None, start: Array, regrow: bool = False) -> Anchor:
        """Find the mode of waveform and colour under one component, or under no pitch."""
        colour = None
        if regrow and component is not None and self._is_ambiguous(start, _MOSTLY):
            component, start = self._regrow(component, start)
        if self.mixture.colours:
            component, start, colour = self._fit_colour(self.mixture.colours, component, start)
        prior = self.prior(component, colour)
        # Where modes differ by tens of nats, the last fraction of one is not worth the steps.
        tolerance = 0.5 if self._is_ambiguous(start) else 0.02
        waveform = self.likelihood.climb(prior, start, tolerance=tolerance).waveform
        f0_hz = component.f0_hz if component else None
        anchor = Anchor(self.mixture, self.likelihood, waveform, colour, f0_hz)
        anchor.marginal(self._noise_power(component))  # factor now, while this thread has the work
        return anchor

    def _noise_power(self, component: Component | None) -> float:
        if component is not None:
            return self.mixture.noise_powers[component.snr]
        # A white background is fitted as the periods have it, since most of the scores are theirs.
        return POWER if self.mixture.colours else self.mixture.noise_powers.max()

    def prior(self, component: Component | None, colour: ColourFit | None) -> GaussianMixture:
        """One Gaussian of the mixture, or that of no pitch."""
        values = None if colour is None else colour.values
        if component is None:
            return GaussianMixture.of_noise(self.mixture.noise(self._noise_power(None), values))
        return self.mixture.gaussian(component, values)

    def _fit_colour(
        self, family: Colours, component: Component | None, waveform: Array
    ) -> tuple[Component | None, Array, ColourFit]:
        """Alternate between the waveform, the background, and the component that suits them."""
        # A period starts with the faintest background, which would otherwise keep its harmonics.
        power = POWER if component is None else self.mixture.noise_powers.min()
        colour = ColourFit.white(family, np.log(power))
        cycles = family.frequency_hz / self.spec.sound.sample_rate_hz
        taken = np.zeros(cycles.size)
        for turn in range(3):
            if component is not None and turn < 2:
                component = self._reconsider(component, waveform, colour)
            if component is not None and turn == 0:
                component = replace(component, snr=int(self.mixture.powers.argmax()))
            prior = self.prior(component, colour)
            waveform = self.likelihood.climb(prior, waveform, steps=15).waveform
            error = self.likelihood.error_spectrum(waveform, cycles)
            # Λ vanishes in silent channels above phase locking, though silence is informative.
            error = np.minimum(error, 10 * np.quantile(error, 0.05))
            if component is not None:
                background = family.noise(colour.values, self.samples)
                taken = self._taken(component, cycles, background.spectrum(cycles) + error)
            centre = np.log(self._noise_power(component))
            pull = -prior.log_density(waveform)[1]
            colour = refit_colour(family, colour, centre, pull, error, taken)
        return component, waveform, colour

    def _reconsider(self, component: Component, waveform: Array, colour: ColourFit) -> Component:
        """The best component nearby, were the waveform observed against this background."""
        reach = 0.25 * self._bin_hz
        low_hz, high_hz = component.f0_hz - reach, min(component.f0_hz + reach, self.grid.high_hz)
        nearby = self._observed(waveform, colour, Grid(self.spec, self.samples, low_hz, high_hz))
        return nearby.climb(nearby.visit(int(nearby.screened.argmax()))).leader[1]

    def _taken(self, component: Component, cycles: Array, noise_spectrum: Array) -> Array:
        """The share of the degrees of freedom at each frequency that the harmonics use up."""
        spacing = component.f0_hz / self.spec.sound.sample_rate_hz
        if isinstance(source := self.mixture.source(component.f0_hz), AperiodicSource):
            bands = self.mixture.powers[component.snr] * source.periodograms()[component.scale]
            fine = np.linspace(0, 0.5, bands.size)
            used = np.cumsum(bands / (bands + np.interp(fine, cycles, noise_spectrum))) * fine[1]
            below, above = np.interp([cycles - spacing / 2, cycles + spacing / 2], fine, used)
            return np.minimum((above - below) / spacing, 0.9)
        power = np.pad(harmonic_gains(self.spec, component.f0_hz)[component.scale], 1) ** 2
        power *= self.mixture.powers[component.snr] / power.sum()
        harmonics = spacing * np.arange(power.size)
        leverage = power * self.samples / 2 / np.interp(harmonics, cycles, noise_spectrum)
        share = np.interp(cycles, harmonics, leverage / (1 + leverage)) / (spacing * self.samples)
        return np.minimum(share, 0.9)

    def _is_ambiguous(self, waveform: Array, share: float = 0.05) -> bool:
        """Whether a share of the power lies where the nerve keeps only its envelope."""
        ear = self.likelihood.ear
        if (
            ear is None
            or self.likelihood.is_gaussian
            or ear.gammatone.centre_hz[-1] < ear.low_pass.cutoff_hz
        ):
            return False
        power = np.abs(np.fft.rfft(waveform)) ** 2
        unlocked = (
            np.fft.rfftfreq(self.samples, 1 / ear.low_pass.rate_hz) > 1.2 * ear.low_pass.cutoff_hz
        )
        return bool(power[unlocked].sum() > share * power.sum())

    def _envelope_rate(self, waveform: Array) -> float | None:
        ear = self.likelihood.ear
        if ear is None or not self._is_ambiguous(waveform, _MOSTLY):
            return None
        unlocked = np.array(ear.gammatone.centre_hz) > 1.4 * ear.low_pass.cutoff_hz
        if not unlocked.any():
            return None
        envelopes = self.likelihood.response[:, unlocked]
        rate_hz = envelope_rate(envelopes, self.spec.sound.sample_rate_hz, self.grid.low_hz)
        return rate_hz and float(np.clip(rate_hz, self.grid.low_hz, self.grid.high_hz))

    def _regrow(self, component: Component, waveform: Array) -> tuple[Component, Array]:
        """Fit an exactly periodic waveform to the envelopes, and keep it if it leads higher."""
        f0_hz = component.f0_hz
        rate_hz = self.spec.sound.sample_rate_hz
        basis = Harmonics.below(self.spec.highest_f0_hz, f0_hz, rate_hz, self.samples)
        assert self.likelihood.ear is not None
        periodic = retrieve_period(self.likelihood.ear, self.likelihood.response, waveform, basis)

        def relax(option: tuple[Component, Array]) -> Mode:
            white = self.mixture.colours is None
            prior = self.prior(option[0] if white else None, None)
            return self.likelihood.climb(prior, option[1], steps=20)

        best, factor = self.likelihood.climb_periodic(basis, periodic, steps=30)
        moved_hz = float(np.clip(f0_hz * factor, self.grid.low_hz, self.grid.high_hz))
        options = [(component, waveform), (replace(component, f0_hz=moved_hz), best.waveform)]
        old, new = spread(relax, options)
        # A loud background has phases to be found too, and the harmonics now serve as their reference.
        if best.height < self.likelihood.roughly(waveform)[0] - self.samples:
            retrieved = retrieve_phases(self.likelihood.ear, self.likelihood.response, new.waveform)
            new = max(new, relax((options[1][0], retrieved)), key=lambda mode: mode.height)
        return (
            (options[1][0], new.waveform) if new.height > old.height else (component, old.waveform)
        )
