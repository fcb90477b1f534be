"""The pitch of noises: sections 4.3, 4.5 and 4.7."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .... import stimuli
from .. import drawing
from ..design import Experiment, Finding
from ..observers import Observer
from ..summaries import cents, share
from ..tasks import Detect, Match
from .common import as_counted, draw_pitches, draw_profiles, grid, mostly, near, trials

_DETECTED = {"4+, pitched or not": 1, "plain, pitched or not": 0}
"""The delayed noise's gain, in the trials that ask whether there is a pitch at all."""


def _within(hz: object) -> str:
    return f"share within a semitone of {hz} Hz"


def _rippled(gain: int, iterations: int, rng: np.random.Generator) -> np.ndarray:
    """The circuit of Figure 2.5 adds the original noise at every stage."""
    shape: Any = {"gain": gain, "iterations": iterations, "network": "add-original"}
    return stimuli.rippled_noise(0.004, 0.1, 20000, low_pass_hz=4000, seed=rng, **shape)


def rippled_noise(quick: bool) -> Experiment:
    """Section 4.3, after Yost (1996)."""

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        of = dict(list(rows.groupby("noise")))
        found = [
            as_counted("4.3 rippled noise 1+", 10, 10, _within(250), near(of["1+"], 250)),
            as_counted("4.3 rippled noise 4+", 10, 10, _within(250), near(of["4+"], 250)),
            as_counted(
                "4.3 rippled noise 1−",
                0,
                25,
                _within("250 or 125"),
                near(of["1−"], 250) | near(of["1−"], 125),
            ),
            mostly(
                "4.3 rippled noise 4−",
                "The pitches cluster around 125 Hz.",
                _within(125),
                near(of["4−"], 125),
            ),
        ]
        if observer.family != "listeners":
            return found
        rippled, plain = (of[name]["response"] == "pitch" for name in _DETECTED)
        sides = near(of["1−"], 250 * 0.88) | near(of["1−"], 250 * 1.14)
        expected = "Listeners hear a pitch to each side of 250 Hz, at 220 or 285 Hz."
        found[2] = mostly("4.3 rippled noise 1−", expected, _within("either 220 or 285"), sides)
        called, expected = "share called pitched", "Listeners hear a pitch in 4+."
        return [
            *found,
            mostly("4.3 rippled noise is pitched", expected, called, rippled),
            mostly("4.3 plain noise is not", "With no ripple they hear none.", "share not", ~plain),
        ]

    def draw(rows: pd.DataFrame, profiles: Axes, pitches: Axes) -> None:
        rows = rows[~rows["noise"].isin(_DETECTED)]
        for name, own in rows.groupby("noise", sort=False):
            draw_profiles(own, profiles, label=name)
        drawing.legend(profiles)
        draw_pitches(rows, "noise", pitches, "iterations and sign")

    return Experiment(
        "rippled-noise",
        "4.3 Iterated rippled noise",
        "100 ms of noise at 20 kHz, delayed by 4 ms and added or subtracted once or four times, then "
        "low-passed at 4 kHz. The candidates run from 99 to 397 Hz.",
        ("uncoupled",),
        [
            trial
            for gain, iterations in product((1, -1), (1, 4))
            for trial in trials(
                {"noise": f"{iterations}{'+' if gain > 0 else '−'}"},
                (2 if quick else 20) * (5 if (gain, iterations) == (-1, 1) else 2) // 2,
                partial(_rippled, gain, iterations),
                grid(250 / 2 ** (1 / 3), 1),
                20000,
            )
        ]
        + [
            trial
            for name, gain in _DETECTED.items()
            for trial in trials(
                {"noise": name},
                2 if quick else 10,
                partial(_rippled, gain, 4),
                Detect((99, 397)),
                20000,
            )
        ],
        findings,
        lambda results: drawing.by_model(results, 2, draw),
    )


def modulated_noise(quick: bool) -> Experiment:
    """Section 4.5."""

    def draw(rows: pd.DataFrame, profile: Axes, pitches: Axes) -> None:
        draw_profiles(rows, profile)
        pitches.hist(cents(rows["f0_hz"], 200) / 100, 25, range=(-6.25, 6.25))
        pitches.set(xlabel="pitch (semitones from 200 Hz)", ylabel="trials")

    return Experiment(
        "modulated-noise",
        "4.5 Amplitude-modulated noise",
        "80 ms of white noise at 24 kHz, modulated at 200 Hz, with an assumed SNR of −9 dB. The "
        "candidates span the octave around 200 Hz.",
        ("uncoupled",),
        trials(
            {"modulation_hz": 200},
            8 if quick else 60,
            lambda rng: stimuli.modulated_noise(200, 0.08, 24000, seed=rng),
            grid(200, 0.5),
            24000,
            -9.0,
        ),
        lambda rows, _: [as_counted("4.5 modulated noise", 19, 20, _within(200), near(rows, 200))],
        lambda results: drawing.by_model(results, 2, draw),
    )


def _edge(edge_hz: float, side: Any, rng: np.random.Generator) -> np.ndarray:
    return stimuli.edge_noise(edge_hz, side=side, seed=rng)


def edge_pitch(quick: bool) -> Experiment:
    """Section 4.7, after Small and Daniloff (1967)."""

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        observed = share(at_edge := near(rows, rows["edge_hz"]))
        if observer.family == "listeners":
            expected = "Listeners hear a pitch just inside the edge."
            return [mostly("4.7 edge pitch", expected, "share within a semitone of it", at_edge)]
        return [
            Finding(
                "4.7 no edge pitch",
                "The model has no pitch at the edge, though listeners hear one.",
                "share within a semitone of the edge",
                *observed,
                "Not clearly above chance, which is 1 in 12.",
                observed.low <= 1 / 12,
                is_decided=observed.low > 1 / 12 or observed.high < 0.5,
            )
        ]

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        sides = dict(list(rows.groupby("side", sort=False)))
        semitones = [cents(own["f0_hz"], own["edge_hz"]) / 100 for own in sides.values()]
        ax.hist(semitones, 13, range=(-13, 13), label=list(sides))
        ax.set(xlabel="pitch (semitones from the edge)", ylabel="trials")
        drawing.legend(ax)

    return Experiment(
        "edge-pitch",
        "4.7 Edge pitch",
        "80 ms of noise with a sheer edge at 0.5, 1 or 2 kHz, matched within an octave of the edge.",
        ("uncoupled",),
        [
            trial
            for side, edge_hz in product(("low-pass", "high-pass"), (500.0, 1000.0, 2000.0))
            for trial in trials(
                {"side": side, "edge_hz": edge_hz},
                1 if quick else 5,
                partial(_edge, edge_hz, side),
                Match(edge_hz / 2, edge_hz * 2),
            )
        ],
        findings,
        lambda results: drawing.by_model(results, 1, draw),
    )
