"""What earlier sounds do to a pitch: the tritone, hysteresis, and the pull of recent trials.

Each sound is heard once, alone. Sequences of them are then put through the listener's memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ... import stimuli
from ...inference.plots.axes import as_text
from ...inference.tracking.melody import note_name
from ...models.arrays import Array
from ...models.beliefs import Belief, Memory
from . import drawing
from .design import Analysis, Experiment, Finding, Heard
from .observers import Observer
from .responses.decisions import TwoInterval, chances
from .summaries import Estimate, mean
from .tasks import Match, belief_in
from .trial import Trial

_RATE_HZ, _RANGE_HZ, _C_HZ = 16000, (125.0, 4000.0), 261.63
_CLASSES = 24
"""Shepard tones at every quarter tone."""
_PURE_HZ = 500 * 2 ** (np.arange(97) / 48)
_TONES, _PAUSES_S, _TRIAL_S = (0, 1, 2, 5, 10), (0.5, 4.0, 16.0, 32.0, 64.0), 2.0
_DISTANCES = np.array([-2, -1.2, -0.8, -0.5, -0.3, -0.15, 0, 0.15, 0.3, 0.5, 0.8, 1.2, 2])
"""In octaves: the bins of the listeners' table."""
_LISTENERS_FILE = "contraction_bias_by_distance.csv"
_FIXED_HZ, _FIXED_OCTAVES = (_C_HZ * 2, _C_HZ * 2**1.5), 0.35
"""Two listeners' fixed priors, half an octave apart."""

Curves = dict[Any, dict[Any, Estimate]]


@dataclass(frozen=True)
class _Subject:
    """One observer's beliefs about each sound, with a row for each repeat."""

    shepard: list[list[Belief]]
    pure: list[list[Belief]]
    fresh: Memory
    rng: np.random.Generator

    @classmethod
    def of(cls, rows: pd.DataFrame, observer: Observer, seed: int) -> _Subject:
        def beliefs(kind: str) -> list[list[Belief]]:
            own = rows[rows["sound"] == kind].groupby("number")
            return [list(map(belief_in, repeats.itertuples())) for _, repeats in own]

        return cls(
            beliefs("shepard"),
            beliefs("pure"),
            observer.memory(_RANGE_HZ),
            np.random.default_rng(seed),
        )

    def heard(self, repeats: list[Belief]) -> Belief:
        return repeats[self.rng.integers(len(repeats))]

    def tone(self, step: int) -> Belief:
        return self.heard(self.shepard[step % _CLASSES])

    def in_turn(self, pairs: Sequence[tuple[Belief, Belief]], memory: Memory) -> Array:
        """The probability of "up" in each of some trials."""
        rises = []
        for pair in pairs:
            rises.append(chances(TwoInterval(), list(pair), memory)[0, 1])
            memory = memory.after(pair[0]).after(pair[1]).later(_TRIAL_S)
        return np.array(rises)

    def rise(self, first: int, semitones: int, memory: Memory | None = None) -> float:
        return self.in_turn(
            [(self.tone(first), self.tone(first + 2 * semitones))], memory or self.fresh
        )[0]

    def follows(self, first: int, tones: int, pause_s: float) -> float:
        """The probability that a tritone is heard to cross a context, above it or mirrored below."""
        steps, rises = self.rng.integers(1, _CLASSES // 2, tones), []
        for side in (1, -1):
            memory = self.fresh
            for step in steps:
                memory = memory.after(self.tone(first + side * step))
            rises.append(self.rise(first, 6, memory.later(pause_s)))
        return 0.5 + (rises[0] - rises[1]) / 2


def _balanced(by_class: Any) -> Estimate:
    """Each pitch class is taken with its opposite, as a listener's own orientation requires."""
    return mean(np.reshape(by_class, (-1, 2, _CLASSES // 2)).mean(axis=1).ravel())


def _steps(one: _Subject) -> Curves:
    sizes = range(1, 12)
    return {"": {size: _balanced([one.rise(i, size) for i in range(_CLASSES)]) for size in sizes}}


def _context(one: _Subject, cases: dict[Any, tuple[int, float]]) -> Curves:
    firsts = range(4 * _CLASSES)
    return {
        "": {key: _balanced([one.follows(i, *case) for i in firsts]) for key, case in cases.items()}
    }


def _hysteresis(one: _Subject) -> Curves:
    curves = {}
    for name, sizes in {"growing": range(1, 12), "shrinking": range(11, 0, -1)}.items():
        runs = [
            one.in_turn(
                [(one.tone(first), one.tone(first + 2 * size)) for size in sizes], one.fresh
            )
            for first in range(_CLASSES)
        ]
        curves[name] = dict(sorted(zip(sizes, map(_balanced, np.transpose(runs)), strict=True)))
    return curves


def _contraction(one: _Subject, trials: int) -> Curves:
    """Every trial is scored with its step both ways, so that the steps' own signs add no noise."""
    firsts = one.rng.integers(6, _PURE_HZ.size - 6, trials)
    steps, memory, higher = (
        one.rng.integers(1, 7, trials) * one.rng.choice([-1, 1], trials),
        one.fresh,
        [],
    )
    for number, step in zip(firsts, steps, strict=True):
        first, *seconds = (one.heard(one.pure[number + move]) for move in (0, step, -step))
        higher.append(
            np.mean([chances(TwoInterval(), [first, own], memory)[0, 0] for own in seconds])
        )
        memory = memory.after(first).after(seconds[0]).later(_TRIAL_S)
    distances = ((firsts + steps / 2)[:-1] - firsts[1:]) / 48
    bins = np.digitize(distances[distances != 0], _DISTANCES) - 1
    shares, middles = np.array(higher[1:])[distances != 0], (_DISTANCES[1:] + _DISTANCES[:-1]) / 2
    return {"": {middles[number]: mean(shares[bins == number]) for number in np.unique(bins)}}


def _orientation(one: _Subject) -> Curves:
    """Each belief is reweighted by a fixed prior, and no earlier trial counts."""
    curves: Curves = {}
    for median_hz in _FIXED_HZ:

        def weighed(alone: Belief, centre: float = float(np.log2(median_hz))) -> Belief:
            return alone.times(
                np.exp(-0.5 * ((alone.log_f0 / np.log(2) - centre) / _FIXED_OCTAVES) ** 2)
            )

        pairs = ([weighed(one.tone(2 * first + step)) for step in (0, 12)] for first in range(12))
        rises = (chances(TwoInterval(), pair, one.fresh)[0, 1] for pair in pairs)
        curves[f"{median_hz:.0f} Hz"] = {
            i: Estimate(rise, rise, rise) for i, rise in enumerate(rises)
        }
    return curves


def _less(first: Estimate, second: Estimate) -> Estimate:
    value, half = (
        first.value - second.value,
        np.hypot(first.high - first.value, second.high - second.value),
    )
    return Estimate(value, value - half, value + half)


def _findings(found: dict[str, Curves]) -> list[Finding]:
    def above(name: str, expected: str, measure: str, observed: Estimate, least: float) -> Finding:
        return Finding.judged(
            name, expected, measure, observed, f"Over {least:g}.", lambda v: v > least
        )

    steps, tones, pauses, pull = (
        found[name][""] for name in ("steps", "tones", "pauses", "contraction")
    )
    shorter = [
        own if size < 6 else Estimate(*(1 - np.array(own))[[0, 2, 1]])
        for size, own in steps.items()
        if size != 6
    ]
    places = sorted(pull)
    near, far = (_less(pull[places[6 + out]], pull[places[5 - out]]) for out in (1, 4))
    first, second = (
        np.array([own.value for own in curve.values()]) for curve in found["orientation"].values()
    )
    contrast = min(np.ptp(first), np.ptp(second)) * (
        np.corrcoef(first, second)[0, 1] < 0 if np.ptp(first) * np.ptp(second) else 0
    )
    up, follow = 'the share of "up"', "the share that cross the context"
    return [
        Finding.judged(
            "The tritone alone",
            "At chance.",
            up,
            steps[6],
            "From 0.4 to 0.6.",
            lambda v: 0.4 <= v <= 0.6,
        ),
        above(
            "Other steps",
            "They go the shorter way round.",
            "the share that do, at the worst step",
            min(shorter),
            0.5,
        ),
        above(
            "A context decides the tritone",
            "Almost wholly: Chambers et al. (2017).",
            f"{follow} of 10 tones",
            tones[10],
            0.75,
        ),
        above(
            "More tones do more",
            "The bias builds up.",
            f"{follow}, with 10 tones less with 1",
            _less(tones[10], tones[1]),
            0,
        ),
        above(
            "The effect fades",
            "It weakens with time.",
            f"{follow}, after 0.5 s less after 64",
            _less(pauses[0.5], pauses[64.0]),
            0.1,
        ),
        above(
            "Hysteresis",
            "Earlier trials decide the tritone: Chambers & Pressnitzer (2014).",
            f"{up} at the tritone, with growing steps less with shrinking",
            _less(*(curve[6] for curve in found["hysteresis"].values())),
            0.25,
        ),
        above(
            "The first tone is drawn to the last trial",
            "By 0.11 for listeners, at 0.15 to 0.3 octaves.",
            'the share of "first higher", after a higher trial less after a lower',
            near,
            0.03,
        ),
        Finding.judged(
            "The pull saturates",
            "By 0.15 for listeners, at four times that distance.",
            "the same, at 0.8 to 1.2 octaves",
            far,
            "Above 0, and under twice the nearer one.",
            lambda v: 0 < v < 2 * near.value,
        ),
        above(
            "A fixed prior orients the circle",
            "Each listener hears one half of it as higher: Deutsch (1991).",
            f"the range of {up} over pitch classes, if two listeners' orientations are opposed",
            Estimate(contrast, contrast, contrast),
            0.5,
        ),
    ]


_PANELS = {
    "steps": ("step (semitones)", 'share of "up"'),
    "tones": ("context tones", "share that cross the context"),
    "pauses": ("pause after 10 context tones (s)", "share that cross the context"),
    "hysteresis": ("step, in order (semitones)", 'share of "up"'),
    "contraction": ("last trial less this one (octaves)", 'share of "first higher"'),
    "orientation": ("a tritone's first pitch class", 'share of "up"'),
}


def _figure(results: dict[str, dict[str, Curves]], listeners: pd.DataFrame | None) -> Figure:
    figure, axes = drawing.wrapped(len(_PANELS), 3)
    for (name, (x, y)), ax in zip(_PANELS.items(), axes, strict=True):
        for model, found in results.items():
            for label, curve in found[name].items():
                drawing.curve(
                    ax, curve, ", ".join(filter(None, [model * (len(results) > 1), label])) or model
                )
        if name == "contraction" and listeners is not None:
            shares, errors = listeners["p_first_higher"], 1.96 * listeners["sem_over_listeners"]
            middles = listeners.iloc[:, :2].mean(axis=1)
            ax.errorbar(
                middles,
                shares,
                errors,
                fmt="s",
                color="black",
                markersize=4,
                label=as_text(" listeners"),
            )
        if name == "orientation":
            ax.set_xticks(range(0, 12, 2), [note_name(60 + i)[:-1] for i in range(0, 12, 2)])
        ax.axhline(0.5, color="0.8", linewidth=0.8, zorder=0)
        ax.set(xlabel=x, ylabel=y, ylim=(0.35, 0.65) if name == "contraction" else (-0.03, 1.03))
        if len(ax.get_legend_handles_labels()[1]) > 1:
            title = "a further prior at" if name == "orientation" else None
            drawing.legend(ax, title, "upper left" if name == "contraction" else "best")
    return figure


def _analyse(trials: int, listeners: pd.DataFrame | None, heard: Heard) -> Analysis:
    results: dict[str, dict[str, Curves]] = {}
    for model, observer in heard.observers.items():
        heard.progress("hearing sequences", len(results), len(heard.observers))
        one = _Subject.of(heard.of(model), observer, heard.seed)
        results[model] = {
            "steps": _steps(one),
            "tones": _context(one, {count: (count, _PAUSES_S[0]) for count in _TONES}),
            "pauses": _context(one, {pause_s: (_TONES[-1], pause_s) for pause_s in _PAUSES_S}),
            "hysteresis": _hysteresis(one),
            "contraction": _contraction(one, trials),
            "orientation": _orientation(one),
        }
    points = [
        {"model": model, "panel": name, "curve": label, "x": x} | estimate._asdict()
        for model, found in results.items()
        for name, curves in found.items()
        for label, curve in curves.items()
        for x, estimate in curve.items()
    ]
    findings = [(model, one) for model, found in results.items() for one in _findings(found)]
    limits = (
        "A prior over the period only attracts. So it cannot give the repulsion of a tone's pitch class "
        "by its context, the contrary bias after rising or falling scales, or the bias of chords that "
        "have no pitch."
    )
    return Analysis(
        findings,
        {"context": _figure(results, listeners)},
        {"context": pd.DataFrame(points)},
        summary=[limits],
    )


def _sound(kind: str, number: int, _: np.random.Generator) -> Array:
    if kind == "pure":
        return stimuli.pure_tone(_PURE_HZ[number], 0.05, _RATE_HZ)
    return stimuli.shepard_tone(_C_HZ * 2 ** (number / _CLASSES), 0.1, _RATE_HZ, sd_octaves=100)


def context(quick: bool = False, human: str | Path | None = None) -> Experiment:
    """`human` is a folder with the listeners' table of contraction, to be drawn beside the model."""
    listeners = None if human is None else pd.read_csv(Path(human, _LISTENERS_FILE))
    own: dict[str, Any] = {"fixed_sound": True, "keeps_posterior": True}
    trials = [
        Trial(
            {"sound": kind, "number": number},
            repeat,
            partial(_sound, kind, number),
            _RATE_HZ,
            Match(*_RANGE_HZ),
            **own,
        )
        for kind, count in {"shepard": _CLASSES, "pure": _PURE_HZ.size}.items()
        for number in range(count)
        for repeat in range(1 if quick else 4)
    ]
    description = (
        "Shepard tones last 100 ms and have a flat envelope. A context is tones drawn from the half octave "
        "above or below the first. In discrimination, pure tones of 50 ms lie between 500 and 2000 Hz, "
        f"and a pair is 25 to 150 cents apart. Trials are {_TRIAL_S:g} s apart, with no decision noise."
    )
    analyse = partial(_analyse, 1000 if quick else 6000, listeners)
    return Experiment(
        "context", "What came before", description, ("context",), trials, analyse=analyse
    )
