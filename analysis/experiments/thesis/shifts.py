"""Pitches that move when partials do: sections 4.4 and 4.7, and Figure 5.15."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .... import stimuli
from ....models.arrays import Array
from .. import drawing
from ..design import Experiment, Finding, Trial
from ..observers import Observer
from ..summaries import bootstrap, cents, mean
from ..tasks import Match
from .common import always, mostly, near, trials

_SAMPLE_CENTS = float(cents(221, 220))
"""One sample of a 200 Hz period at 44 kHz, which is how finely the thesis could see."""
_ONE_SAMPLE = f"within {_SAMPLE_CENTS:.0f} cents, the thesis's resolution,"


def _modulated(carrier_hz: float, depth: float, repeats: int) -> list[Trial]:
    sound = stimuli.modulated_tone(carrier_hz, 200, 0.06, 44000, depth=depth)
    return trials({"carrier_hz": carrier_hz}, repeats, lambda _: sound, Match(165, 245, 2), 44000)


def _peaks_at(rows: pd.DataFrame, ranks: list[int], within_cents: float) -> Array:
    """Whether the three leading peaks include the carrier's subharmonics of these ranks."""
    return np.array(
        [
            all(np.abs(cents([f0, *rivals], carrier / n)).min() <= within_cents for n in ranks)
            for f0, rivals, carrier in rows[["f0_hz", "rivals_hz", "carrier_hz"]].values
        ]
    )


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
                "The next two peaks are at a ninth and an eleventh of the carrier.",
                f"share with both {_ONE_SAMPLE} for the same carriers",
                _peaks_at(inner, [9, 11], _SAMPLE_CENTS),
            ),
            Finding(
                "4.4 jump",
                "The pitch falls from about 210 to about 190 Hz at a carrier of 2100 Hz.",
                "change of pitch in Hz, from 2080 to 2120 Hz",
                *jump,
                "Within a quarter of Schouten's −15.3 Hz.",
                abs(jump.value / (2120 / 11 - 208) - 1) < 0.25,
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
                near(rows, 204, 50) & _peaks_at(rows, [9, 11], 50),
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

    def findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
        slight = rows[rows["mistuning_percent"].abs() <= 3]
        towards = mean(shift(slight) * np.sign(slight["mistuning_percent"]))
        groups = rows.groupby(["rank", "mistuning_percent"])
        largest = max(mean(shift(own) * np.sign(key[1])) for key, own in groups)
        expected = (
            "Listeners' pitch follows a mistuned low harmonic{}. The thesis's model's did not move."
        )
        return [
            Finding(
                "4.7 mistuned harmonic, direction",
                expected.format(""),
                "mean shift towards a mistuning of up to 3%, in % of f0",
                *towards,
                "An interval above zero.",
                towards.low > 0,
            ),
            Finding(
                "4.7 mistuned harmonic, size",
                expected.format(" by up to about 1%"),
                "the largest shift in any condition, in % of f0",
                *largest,
                "Within a factor of two of 1%.",
                0.5 < largest.value < 2,
            ),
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
