"""Pitches that move when partials do: sections 4.4 and 4.7, and Figure 5.15."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .... import stimuli
from ....models.arrays import Array
from .. import drawing
from ..design import Experiment, Finding
from ..observers import Observer
from ..summaries import bootstrap, cents, mean
from ..tasks import Match
from ..trial import Trial
from .common import always, mostly, near, trials

_SAMPLE_CENTS = float(cents(221, 220))
"""One sample of a 200 Hz period at 44 kHz, which is how finely the thesis could see."""
_ONE_SAMPLE = f"within {_SAMPLE_CENTS:.0f} cents, the thesis's resolution,"


def _modulated(carrier_hz: float, depth: float, repeats: int) -> list[Trial]:
    sound = stimuli.modulated_tone(carrier_hz, 200, 0.06, 44000, depth=depth)
    return trials({"carrier_hz": carrier_hz}, repeats, lambda _: sound, Match(165, 245, 2), 44000)


def _off_subharmonics(rows: pd.DataFrame, ranks: list[int]) -> Array:
    """(trial, side mode, rank): how many cents the mode lies from the carrier over that rank."""
    modes = np.array([[*rivals, np.inf, np.inf][:2] for rivals in rows["rivals_hz"]])
    return np.abs(cents(modes[..., None], rows["carrier_hz"].to_numpy()[:, None, None] / ranks))


def _draw_peaks(rows: pd.DataFrame, ax: Axes) -> None:
    carriers = np.array([rows["carrier_hz"].min() - 20, rows["carrier_hz"].max() + 20])
    for rank in range(8, 13):
        ax.plot(carriers, carriers / rank, ":", color="0.6", label=f"{'_' * (rank > 8)}carrier / n")
    sides = rows.explode("rivals_hz").dropna(subset="rivals_hz")
    ax.plot(sides["carrier_hz"], sides["rivals_hz"], "x", color="C1", label="side modes")
    ax.plot(rows["carrier_hz"], rows["f0_hz"], "o", color="C0", label="pitch")
    ax.set(xlabel="carrier (Hz)", ylabel="f0 (Hz)", ylim=(163, 247))
    ax.legend(fontsize="small", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def pitch_shift(quick: bool) -> Experiment:
    """Section 4.4, after Schouten (1940)."""

    def findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
        inner = rows[(rows["carrier_hz"] - 2000).abs() < 100]
        before, after = (rows.loc[rows["carrier_hz"] == hz, "f0_hz"] for hz in (2080, 2120))
        jump = bootstrap(lambda a, b: b.mean() - a.mean(), [before, after])
        return [
            always(
                "4.4 pitch shift",
                "The pitch is a tenth of the carrier, by Schouten's rule.",
                f"share {_ONE_SAMPLE} for carriers from 1920 to 2080 Hz",
                near(inner, inner["carrier_hz"] / 10, _SAMPLE_CENTS),
            ),
            mostly(
                "4.4 side modes",
                "The next two peaks follow the same rule, for ranks higher or lower than ten.",
                f"share of those peaks {_ONE_SAMPLE} for the same carriers",
                _off_subharmonics(inner, [8, 9, 11, 12]).min(axis=2).ravel() <= _SAMPLE_CENTS,
            ),
            Finding.judged(
                "4.4 jump",
                "The pitch falls from about 210 to about 190 Hz at a carrier of 2100 Hz.",
                "change of pitch in Hz, from 2080 to 2120 Hz",
                jump,
                "Within a quarter of Schouten's −15.3 Hz.",
                lambda value: abs(value / (2120 / 11 - 208) - 1) < 0.25,
            ),
        ]

    carriers = [1920, 2000, 2040, 2080, 2120] if quick else range(1880, 2121, 20)
    return Experiment(
        "pitch-shift",
        "4.4 The pitch shift of modulated tones",
        "Three equal partials 200 Hz apart, for 60 ms at 44 kHz, matched between 165 and 245 Hz.",
        ("uncoupled",),
        [trial for hz in carriers for trial in _modulated(hz, 2, 1 if quick else 3)],
        findings,
        lambda results: drawing.by_model(results, 1, _draw_peaks),
    )


def modulated_tone(quick: bool) -> Experiment:
    """Figure 5.15."""

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        name = "5.4 modulated tone"
        if observer.family == "sacf-lowpass":
            expected = "227 Hz, though listeners hear 204 Hz."
            return [mostly(name, expected, "share within 50 cents of 227 Hz", near(rows, 227, 50))]
        return [
            mostly(
                name,
                "204 Hz, with lesser modes near 185 and 227 Hz, as listeners hear.",
                "share with all three within 50 cents",
                near(rows, 204, 50)
                & (_off_subharmonics(rows, [9, 11]).min(axis=1) < 50).all(axis=1),
            )
        ]

    return Experiment(
        "modulated-tone",
        "5.4 The modulated tone of Figure 5.15",
        "2040 Hz, fully modulated at 200 Hz, for 60 ms at 44 kHz, matched between 165 and 245 Hz.",
        ("coupled", "sacf", "sacf-lowpass"),
        _modulated(2040, 1, 2 if quick else 10),
        findings,
        lambda results: drawing.by_model(results, 1, _draw_peaks),
    )


def mistuned_harmonics(quick: bool) -> Experiment:
    """Section 4.7, after Moore, Glasberg and Peters (1985)."""

    def shift(rows: pd.DataFrame) -> Array:
        return np.asarray(100 * (rows["f0_hz"] / 200 - 1))

    def pull(rows: pd.DataFrame) -> Array:
        return np.asarray(shift(rows) * np.sign(rows["mistuning_percent"]))

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        if observer.family == "listeners":
            observed = mean(pull(rows[rows["mistuning_percent"].abs() == 3]))
            return [
                Finding.judged(
                    "4.7 shift from a mistuned harmonic",
                    "Listeners' pitch follows a low harmonic that is mistuned by 3%.",
                    "the mean shift towards such a mistuning, in % of f0",
                    observed,
                    "From 0.5 to 1.",
                    lambda value: 0.5 <= value <= 1,
                )
            ]
        largest = max(mean(pull(own)) for _, own in rows.groupby(["rank", "mistuning_percent"]))
        return [
            Finding.judged(
                "4.7 no shift from a mistuned harmonic",
                "The model's pitch stays at the fundamental, though listeners' moves by about 1%.",
                "the largest shift towards the mistuning in any condition, in % of f0",
                largest,
                "Under 0.1, a tenth of the listeners'.",
                lambda value: value < 0.1,
            )
        ]

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for rank, own in rows.groupby("rank"):
            steps = own.groupby("mistuning_percent")
            drawing.curve(ax, {step: mean(shift(at)) for step, at in steps}, rank)
        ax.set(xlabel="mistuning (%)", ylabel="pitch shift (%)")
        drawing.legend(ax, "rank")

    def mistuned(rank: int, percent: float) -> list[Trial]:
        sound = stimuli.harmonic_complex(
            200, range(1, 13), mistuned_rank=rank, mistuning_percent=percent
        )
        condition = {"rank": rank, "mistuning_percent": percent}
        return trials(condition, 1 if quick else 2, lambda _: sound, Match(180, 220))

    steps = (-3, 3) if quick else (-8, -3, -1, 1, 3, 8)
    return Experiment(
        "mistuned-harmonics",
        "4.7 Mistuned harmonics",
        "Twelve harmonics of 200 Hz, one of them mistuned, matched between 180 and 220 Hz.",
        ("uncoupled",),
        [trial for rank, step in product((2, 4, 6), steps) for trial in mistuned(rank, step)],
        findings,
        lambda results: drawing.by_model(results, 1, draw),
    )
