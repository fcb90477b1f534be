"""Pitch strength, as the height of the peak over a quarter tone to each side: 4.1 and 5.5."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .... import stimuli
from ....models.arrays import Array
from .. import drawing
from ..design import Experiment, Finding
from ..observers import Observer
from ..summaries import Estimate, bootstrap, mean, strengths
from ..tasks import Choice
from ..trial import Trial
from .common import masked, trials

_REGIONS_HZ = stimuli.REGIONS_HZ | {"MID": (1375 / 0.88, 1875 / 0.88)}
"""The thesis moves the lower f0 from 88 to 100 Hz, and the middle region with it."""


def _trials(
    condition: dict[str, Any], repeats: int, sound: Array, f0_hz: float, rate_hz: int = 32000
) -> list[Trial]:
    task = Choice((f0_hz / 2 ** (1 / 24), f0_hz, f0_hz * 2 ** (1 / 24)), cents=0)
    return trials(condition, repeats, masked(sound, 0, rate_hz=rate_hz), task, rate_hz, 0.0)


def _heights(rows: pd.DataFrame) -> Array:
    return strengths(rows, 3) @ [-0.5, 1, -0.5]


def _ratio(weak: pd.DataFrame, strong: pd.DataFrame) -> Estimate:
    return bootstrap(lambda a, b: a.mean() / b.mean(), [_heights(weak), _heights(strong)])


def _weakening(
    finding: str, expected: str, measure: str, ratio: Estimate, observer: Observer
) -> Finding:
    """The thesis finds each weakening in listeners and in the coupled model, but not in the uncoupled."""
    if observer.family == "uncoupled":
        flat = "No such weakening without the coupling."
        return Finding.judged(
            finding, flat, measure, ratio, "Over 0.75.", lambda value: value > 0.75
        )
    return Finding.judged(
        finding, expected, measure, ratio, "Under 0.5.", lambda value: value < 0.5
    )


def _figure(x: str, label: str, by: str | None = None) -> Callable[[pd.DataFrame], Figure]:
    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for name, own in rows.groupby(by or "model"):
            points = own.groupby(x, sort=False)
            drawing.curve(ax, {at: mean(_heights(group)) for at, group in points}, name)
        ax.set(xlabel=label, ylabel="peak height")
        ax.set_ylim(bottom=min(0, _heights(rows).min()))
        if by:
            drawing.legend(ax, "f0 (Hz)")

    return lambda results: drawing.by_model(results, 1, draw)


def duration(quick: bool) -> Experiment:
    """Section 4.1."""

    def findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
        groups = [own for _, own in rows.groupby("duration_ms")]
        rises = bool(np.all(np.diff([_heights(own).mean() for own in groups]) > 0))
        return [
            Finding.judged(
                "4.1 duration",
                "The peak sharpens from 20 to 80 ms.",
                "peak height at 80 ms over that at 20 ms",
                _ratio(groups[-1], groups[0]),
                "Higher at every step.",
                lambda value: rises and value > 1,
            )
        ]

    return Experiment(
        "duration",
        "4.1 Duration",
        "A 400 Hz tone in white noise at 0 dB SNR. The peak's height is over a quarter tone to each side.",
        ("uncoupled",),
        [
            trial
            for ms in (20, 40, 60, 80)
            for trial in _trials(
                {"duration_ms": ms}, 2 if quick else 6, stimuli.pure_tone(400, ms / 1000), 400
            )
        ],
        findings,
        _figure("duration_ms", "duration (ms)"),
    )


def lowest_rank(quick: bool) -> Experiment:
    """Section 5.5, after Houtsma and Smurzynski (1990)."""

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        ratio = _ratio(rows[rows["lowest_rank"] >= 16], rows[rows["lowest_rank"] <= 7])
        expected = "Strength drops steeply above a lowest rank of 7, and tails off from 16."
        measure = "peak height from rank 16 up, over that for ranks 4 and 7"
        return [_weakening("5.5 lowest rank", expected, measure, ratio, observer)]

    return Experiment(
        "lowest-rank",
        "5.5 Pitch strength and the lowest harmonic",
        "Eleven harmonics of 250 Hz in white noise at 0 dB SNR. The peak's height is over a quarter "
        "tone to each side.",
        ("coupled", "uncoupled"),
        [
            trial
            for rank in range(4, 26, 3)
            for trial in _trials(
                {"lowest_rank": rank},
                1 if quick else 4,
                stimuli.harmonic_complex(250, range(rank, rank + 11)),
                250,
            )
        ],
        findings,
        _figure("lowest_rank", "lowest rank"),
    )


def spectral_regions(quick: bool) -> Experiment:
    """Section 5.5, after Shackleton and Carlyon (1994)."""

    def findings(rows: pd.DataFrame, observer: Observer) -> list[Finding]:
        of = dict(list(rows.groupby(["region", "fundamental_hz"])))
        regions = dict(list(rows.groupby("region")))
        return [
            _weakening(
                "5.5 MID region",
                "100 Hz, which is unresolved there, is weak, and 250 Hz is strong.",
                "peak height at 100 Hz over that at 250 Hz",
                _ratio(of["MID", 100], of["MID", 250]),
                observer,
            ),
            _weakening(
                "5.5 HIGH region",
                "Both pitches are weak.",
                "peak height in HIGH over that in LOW",
                _ratio(regions["HIGH"], regions["LOW"]),
                observer,
            ),
        ]

    return Experiment(
        "spectral-regions",
        "5.5 Pitch strength in three spectral regions",
        "Harmonics of 100 or 250 Hz from 125 to 625 Hz (LOW), 1.56 to 2.13 kHz (MID) or 3.9 to 5.4 kHz "
        "(HIGH), at 20 kHz in white noise at 0 dB SNR.",
        ("coupled", "uncoupled"),
        [
            trial
            for f0_hz, (region, band_hz) in product((100, 250), _REGIONS_HZ.items())
            for trial in _trials(
                {"fundamental_hz": f0_hz, "region": region},
                1 if quick else 5,
                stimuli.harmonic_complex(f0_hz, rate_hz=20000, band_hz=band_hz),
                f0_hz,
                20000,
            )
        ],
        findings,
        _figure("region", "region", "fundamental_hz"),
    )
