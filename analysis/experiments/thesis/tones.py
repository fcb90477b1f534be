"""The pitch of steady tones: sections 4.1, 4.2 and 4.6."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .... import stimuli
from ....inference.plots.axes import hertz_axis
from .. import drawing
from ..design import Experiment, Finding
from ..observers import Observer
from ..summaries import cents, mean, share, strengths
from ..tasks import Choice, Match
from .common import STEP_CENTS, always, draw_pitches, masked, mostly, near, trials

_HALF_STEP = f"share within {STEP_CENTS / 2:g} cents, half a step of the thesis's grid"


def _three_octaves(f0_hz: float, probes: tuple[float, ...] = ()) -> Match:
    return Match(f0_hz / 2**1.5, min(f0_hz * 2**1.5, 15000), 0, tuple(f0_hz * p for p in probes))


def _support(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """How much of the tone's lead over the tritone above it the octaves below and above have."""
    own, below, above, tritone = strengths(rows, 4).T
    lead = np.where(own > tritone, own - tritone, np.inf)  # with no lead there is none to share
    return (below - tritone) / lead, (above - tritone) / lead


def pure_tones(quick: bool) -> Experiment:
    """Section 4.1."""

    def findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
        below, above = _support(rows)
        return [
            always(
                "4.1 pure tones",
                "The true frequency in every case, from 50 Hz to 6.4 kHz.",
                _HALF_STEP,
                near(rows, rows["frequency_hz"], STEP_CENTS / 2),
            ),
            Finding.judged(
                "4.1 octave ambiguity",
                "A strong ambiguity with the octave below, but not above.",
                "the octave below's share of the tone's lead over a tritone",
                mean(below),
                "Over half, and under half for the octave above.",
                lambda value: value > 0.5 > above.mean(),
                f"The octave above has {above.mean():.2f}.",
            ),
        ]

    def draw(rows: pd.DataFrame, errors: Axes, octaves: Axes) -> None:
        errors.plot(rows["frequency_hz"], cents(rows["f0_hz"], rows["frequency_hz"]), ".")
        errors.set(xlabel="tone (Hz)", ylabel="error (cents)")
        for side, name in enumerate(["octave below", "octave above"]):
            groups = rows.groupby("frequency_hz")
            drawing.curve(octaves, {hz: mean(_support(own)[side]) for hz, own in groups}, name)
        octaves.set(xlabel="tone (Hz)", ylabel="share of the tone's lead")
        drawing.legend(octaves)
        hertz_axis(errors)
        hertz_axis(octaves)

    return Experiment(
        "pure-tones",
        "4.1 Pure tones",
        "80 ms tones in white noise at 6 dB SNR, matched within three octaves around the tone.",
        ("uncoupled",),
        [
            trial
            for hz in (50.0 * 2 ** np.arange(8)).tolist()
            for trial in trials(
                {"frequency_hz": hz},
                1 if quick else 3,
                masked(stimuli.pure_tone(hz), 6),
                _three_octaves(hz, (1, 0.5, 2, 2**0.5)),
                snr_db=6.0,
            )
        ],
        findings,
        lambda results: drawing.by_model(results, 2, draw),
    )


def missing_fundamental(quick: bool) -> Experiment:
    """Section 4.2, after Houtsma and Smurzynski (1990)."""

    def findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
        expected = "250 Hz for every lowest rank from 4 to 22."
        return [
            always("4.2 missing fundamental", expected, _HALF_STEP, near(rows, 250, STEP_CENTS / 2))
        ]

    return Experiment(
        "missing-fundamental",
        "4.2 The missing fundamental",
        "Eleven harmonics of 250 Hz in white noise at 0 dB SNR, matched within three octaves.",
        ("uncoupled",),
        [
            trial
            for rank in range(4, 23, 3)
            for trial in trials(
                {"lowest_rank": rank},
                1 if quick else 4,
                masked(stimuli.harmonic_complex(250, range(rank, rank + 11)), 0),
                _three_octaves(250),
                snr_db=0.0,
            )
        ],
        findings,
        lambda results: drawing.by_model(
            results, 1, lambda rows, ax: draw_pitches(rows, "lowest_rank", ax, "lowest rank")
        ),
    )


def alternating_phase(quick: bool) -> Experiment:
    """Section 4.2, after Shackleton and Carlyon (1994)."""

    def findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
        doubles = (rows["region"] == "HIGH") & (rows["phase"] == "alternating")
        others = [near(own, 250) for _, own in rows[~doubles].groupby(["region", "phase"])]
        return [
            mostly(
                "4.2 alternating phase, unresolved",
                "The pitch doubles to 500 Hz.",
                "share of trials at 500 Hz",
                near(rows[doubles], 500),
            ),
            mostly(
                "4.2 sine phase, or resolved",
                "The pitch stays at 250 Hz.",
                "share of trials at 250 Hz, in the worst of the three conditions",
                min(others, key=np.mean),
            ),
        ]

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for nudge, (phase, own) in enumerate(rows.groupby("phase", sort=False)):
            regions = enumerate(own.groupby("region", sort=False))
            shares = {i + 0.1 * nudge - 0.05: share(near(at, 500)) for i, (_, at) in regions}
            drawing.curve(ax, shares, phase, linestyle="")
        ax.set_xticks([0, 1], rows["region"].unique())
        ax.set(xlabel="region", ylabel="share at 500 Hz", ylim=(-0.03, 1.03), xlim=(-0.5, 1.5))
        drawing.legend(ax, "phase")

    phases: tuple[Any, ...] = ("sine", "alternating")
    return Experiment(
        "alternating-phase",
        "4.2 Alternating phase",
        "Harmonics of 250 Hz below 625 Hz (LOW) or from 3.9 to 5.4 kHz (HIGH), in white noise at "
        "0 dB SNR. The choice is between 250 and 500 Hz.",
        ("uncoupled",),
        [
            trial
            for region, phase in product(("LOW", "HIGH"), phases)
            for trial in trials(
                {"region": region, "phase": phase},
                3 if quick else 12,
                masked(
                    stimuli.harmonic_complex(250, phase=phase, band_hz=stimuli.REGIONS_HZ[region]),
                    0,
                ),
                Choice((250.0, 500.0), cents=0),
                snr_db=0.0,
            )
        ],
        findings,
        lambda results: drawing.by_model(results, 1, draw),
    )


def transposed_tones(quick: bool) -> Experiment:
    """Section 4.6, after Oxenham, Bernstein and Penagos (2004)."""
    transposed = stimuli.transposed_tone()
    sounds = {
        "transposed, alone": lambda _: transposed,
        "transposed": masked(transposed, 0, "pink"),
        "harmonic": masked(stimuli.harmonic_complex(100, [3, 4, 5]), 0, "pink"),
    }

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        low = {name: near(own, 100) for name, own in rows.groupby("sound")}
        at = "share within a semitone of 100 Hz"
        control = mostly("4.6 harmonic control", "A pitch of 100 Hz.", at, low["harmonic"])
        if observer.family in ("sacf", "sacf-running"):
            expected = "Autocorrelation finds 100 Hz (Figure 4.9), though listeners do not."
            found = mostly(
                "4.6 transposed tones", expected, f"{at}, alone", low["transposed, alone"]
            )
            return [replace(found, note=f"In noise: {low['transposed'].mean():.2f}."), control]
        expected, away = "No pitch at 100 Hz.", "share over a semitone from 100 Hz, in noise"
        return [always("4.6 transposed tones", expected, away, ~low["transposed"]), control]

    return Experiment(
        "transposed-tones",
        "4.6 Transposed tones",
        "300, 400 and 500 Hz, as harmonics or as the envelopes of carriers at 4, 6.35 and 10.08 kHz, in "
        "pink noise at 0 dB SNR or alone, matched between 70 Hz and 5 kHz.",
        ("uncoupled", "sacf"),
        [
            trial
            for name, sound in sounds.items()
            for trial in trials(
                {"sound": name},
                1 if "alone" in name else 2 if quick else 10,
                sound,
                Match(70, 5000),
                snr_db=0.0,
            )
        ],
        findings,
        lambda results: drawing.by_model(
            results, 1, lambda rows, ax: draw_pitches(rows, "sound", ax, "")
        ),
    )
