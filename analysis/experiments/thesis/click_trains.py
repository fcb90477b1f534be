"""Timbre and the octave heard in alternating click trains: section 5.4."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ....inference.plots.axes import as_text
from ....models.arrays import Array
from ....stimuli import TABLE_5_1, Condition
from ...rivals import RIVALS
from .. import drawing
from ..design import Experiment, Finding
from ..observers import Observer
from ..summaries import Estimate, bootstrap, crossing, share
from ..tasks import Choice
from .common import mostly, near, trials

RATIOS = np.array([1, 1.69, 2.25, 2.89, 4])
LISTENERS = {
    "broad": {2.89: 0.5, 4: 0.1},
    "dark": {1: 1.0, 1.69: 0.7, 2.25: 0.2},
}
"""The shares of "high" responses for which the text of 5.3.2.1 and 5.4.1 gives a number."""
CROSSINGS = {t: crossing(np.array([*at]), np.array([*at.values()])) for t, at in LISTENERS.items()}

CLICK: dict[str, Any] = {"form": "gaussian", "width_s": 0.0005, "noise_order": None}
"""The click's shape and the masker's slope, which the thesis leaves open, from ``benchmarks/sweep.py``."""

_COLOURS = {"broad": "C0", "noisy": "C2", "dark": "C3"}
_MEAN_SNR_DB = -6 * sum(c.timbre == "noisy" for c in TABLE_5_1) / len(TABLE_5_1)


def click_trains(quick: bool, **click: Any) -> Experiment:
    """All 19 conditions of Table 5.1. `click` may replace the keys of `CLICK`."""
    click = CLICK | click

    def sound(condition: Condition, rng: np.random.Generator) -> Array:
        return condition.sound(seed=rng, **click)

    return Experiment(
        "click-trains",
        "5.4 Alternating click trains",
        "Clicks 2 ms apart whose amplitudes alternate, and harmonic tones, for 60 ms at 44 kHz in low-pass "
        "noise. They are broad at 0 dB SNR, noisy at −6 dB, or dark: low-passed, at 0 dB. The choice is "
        'between 250 Hz and 500 Hz, which is "high". Stars are the listeners\' figures that the '
        "thesis's text gives.",
        ("coupled", "uncoupled", *RIVALS),
        [
            trial
            for condition in TABLE_5_1
            for trial in trials(
                {"sound": condition.kind, "timbre": condition.timbre}
                | {"ratio" if condition.kind == "clicks" else "fundamental_hz": condition.value},
                4 if quick else 50,
                partial(sound, condition),
                Choice((250.0, 500.0), cents=0),
                44000,
                _MEAN_SNR_DB,
                decay_ms=np.geomspace(0.1, 4, 8).round(4).tolist(),
            )
        ],
        _findings,
        _figure,
        data={key: str(value) for key, value in click.items()},
    )


def _of_crossings(rows: pd.DataFrame, statistic: Callable[..., float], *timbres: str) -> Estimate:
    """A statistic of the ratios at which these timbres are heard as high and low equally often."""
    groups = [
        near(rows[(rows["timbre"] == timbre) & (rows["ratio"] == ratio)], 500)
        for timbre in timbres
        for ratio in RATIOS
    ]

    def of_groups(*outcomes: Array) -> float:
        curves = np.reshape([group.mean() for group in outcomes], (len(timbres), -1))
        return statistic(*(crossing(RATIOS, curve) for curve in curves))

    return bootstrap(of_groups, groups)


def _crossing(rows: pd.DataFrame, timbre: str) -> Finding:
    observed, target = _of_crossings(rows, float, timbre), CROSSINGS[timbre]
    return Finding.judged(
        f"5.4 {timbre} crossing",
        f"As listeners, at a ratio of {target:.2g}.",
        "the ratio at which half are high, from 1 to 4",
        observed,
        "Within 25%.",
        lambda value: abs(value / target - 1) <= 0.25,
    )


def _order(rows: pd.DataFrame) -> Finding:
    timbres = ("dark", "noisy", "broad")
    observed = _of_crossings(
        rows, lambda dark, noisy, broad: min(noisy / dark, broad / noisy), *timbres
    )
    return Finding.judged(
        "5.4 order of the timbres",
        "As listeners: dark falls to the low pitch first, noisy next and broad last.",
        "the smaller of the two factors between the crossings",
        observed,
        "Over 1.",
        lambda value: value > 1,
    )


def _unlike_listeners(rows: pd.DataFrame, expected: str | None) -> Finding:
    def error(broad: float, dark: float) -> float:
        return 100 * max(abs(broad / CROSSINGS["broad"] - 1), abs(dark / CROSSINGS["dark"] - 1))

    observed = _of_crossings(rows, error, "broad", "dark")
    name, measure = (
        "5.4 crossings against listeners",
        "the larger error of the broad and dark crossings, in %",
    )
    if expected is None:
        return Finding(name, "The thesis did not try this model.", measure, *observed, "", None)
    return Finding.judged(name, expected, measure, observed, "Over 25.", lambda value: value > 25)


def _without_coupling(rows: pd.DataFrame) -> list[Finding]:
    broad = _of_crossings(rows, float, "broad")
    darkening = _of_crossings(rows, lambda dark, broad: broad / dark, "dark", "broad")
    listeners = CROSSINGS["broad"] / CROSSINGS["dark"]
    return [
        Finding.judged(
            "5.4 broad crossing",
            "High up to a ratio of 1.69, but low sooner than listeners.",
            "the ratio at which half are high, from 1 to 4",
            broad,
            f"Between 1.69 and {CROSSINGS['broad']:.3g}.",
            lambda value: 1.69 < value < CROSSINGS["broad"],
        ),
        Finding.judged(
            "5.4 effect of darkening",
            f"Small beside the listeners' factor of {listeners:.2g}.",
            "the broad crossing over the dark",
            darkening,
            f"Under {listeners**0.5:.2f}, half of theirs.",
            lambda value: value < listeners**0.5,
        ),
        _noise_raises(rows),
    ]


def _noise_raises(rows: pd.DataFrame) -> Finding:
    observed = _of_crossings(rows, lambda noisy, broad: noisy / broad, "noisy", "broad")
    return Finding.judged(
        "5.4 effect of noise",
        "More high responses, unlike listeners.",
        "the noisy crossing over the broad",
        observed,
        "Over 1.",
        lambda value: value > 1,
    )


def _findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
    family, uneven, tones = observer.family, rows[rows["ratio"] > 1], rows[rows["sound"] == "tone"]
    right = [
        near(own, own["fundamental_hz"]) for _, own in tones.groupby(["timbre", "fundamental_hz"])
    ]
    worst = share(min(right, key=np.mean))
    steady = Finding.judged(
        "5.4 harmonic tones",
        "The true pitch, whatever the timbre.",
        "share right, in the worst of the four conditions",
        worst,
        "At least 0.9.",
        lambda value: value >= 0.9,
    )
    like_listeners = [_crossing(rows, "broad"), _crossing(rows, "dark"), _order(rows)]
    if family in ("coupled", "listeners"):
        return [*like_listeners, steady]
    if family == "uncoupled":
        return [*_without_coupling(rows), steady]
    if family == "sacf-lowpass":
        bright = tones[(tones["timbre"] == "broad") & (tones["fundamental_hz"] == 250)]
        expected = "62% of the broad 250 Hz tones are judged high, unlike listeners."
        return [*like_listeners, mostly(steady.finding, expected, "share high", near(bright, 500))]
    unlike = _unlike_listeners(rows, "Far from listeners.")
    if family.startswith("wightman"):
        clicks = near(rows[rows["sound"] == "clicks"], 500)
        return [
            unlike,
            mostly(
                "5.4 bias", "High for the click trains, with few exceptions.", "share high", clicks
            ),
        ]
    if family.startswith(("terhardt", "sacf")):
        low = mostly("5.4 bias", "Low for every ratio above 1.", "share low", near(uneven, 250))
        return [unlike, low, *([_noise_raises(rows)] if family == "sacf" else []), steady]
    return [_unlike_listeners(rows, None)]


def _figure(results: pd.DataFrame) -> Figure:
    models = dict(list(results.groupby("model", sort=False)))
    figure, axes = drawing.wrapped(len(models), 4, sharey=True)
    for (model, rows), ax in zip(models.items(), axes, strict=True):
        for nudge, (timbre, colour) in enumerate(_COLOURS.items()):
            own = rows[rows["timbre"] == timbre]
            clicks = {
                r * 1.008 ** (nudge - 1): share(near(at, 500)) for r, at in own.groupby("ratio")
            }
            drawing.curve(ax, clicks, timbre, color=colour)
            for f0_hz, at in own.groupby("fundamental_hz"):
                place = (5.0 if f0_hz == 250 else 6.2) * 1.025 ** (nudge - 1)
                drawing.curve(ax, {place: share(near(at, 500))}, color=colour, marker="s")
            heard = LISTENERS.get(timbre, {})
            ax.plot(
                [*heard], [*heard.values()], "*", color=colour, markersize=12, mec="black", mew=0.5
            )
        ax.set(xscale="log", ylim=(-0.04, 1.04), title=as_text(model), xlabel="amplitude ratio")
        ax.set_xticks([*RATIOS, 5.0, 6.2], [*(f"{r:g}" for r in RATIOS), "250\nHz", "500\nHz"])
        ax.minorticks_off()
        ax.axvline(4.45, color="0.8", linewidth=0.8)
        if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            ax.set_ylabel("share high")
    first = figure.axes[0]
    first.plot([], [], "*", color="0.7", markersize=12, mec="black", mew=0.5, label=" listeners")
    named = [
        pair for pair in zip(*first.get_legend_handles_labels(), strict=True) if pair[1].strip()
    ]
    figure.legend(*zip(*named, strict=True), loc="outside upper center", ncols=4, frameon=False)
    return figure
