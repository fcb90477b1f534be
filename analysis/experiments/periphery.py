"""A sweep over the ear: what each change does to the limen, as the lowest harmonic rises."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...inference.plots.axes import as_text
from ...models.ears.filters import LowPass
from ...models.loading import load_spec
from . import drawing
from .design import Experiment, Finding
from .five import sounds
from .limens import draw_limens, limen_findings, limen_table, limen_trials
from .observers import Observer
from .trial import Edits, Trial

CHANGES = {
    "phase locking": [f"phase-locking-{hz}" for hz in (50, 320, 1000, 6000)],
    "filters": ["bandwidths-half", "bandwidths-double", "linear-spacing"],
    "fibres": [f"fibres-{count}" for count in (20, 250, 1000)],
}
"""Presets, each of which changes the ear of `coupled` in one way."""

_UNCHANGED = "unchanged"
_REFERENCE_HZ, _MODEL_RATE_HZ = 200.0, 16000
_KEYS = ["model", "change", "rank"]


def _trials(quick: bool) -> Iterator[Trial]:
    for change in [_UNCHANGED, *(name for names in CHANGES.values() for name in names)]:
        ear: Any = load_spec("coupled" if change == _UNCHANGED else change).ear
        edits: Edits = {
            "sound": {"sample_rate_hz": _MODEL_RATE_HZ},
            "ear": ear.model_dump(exclude_defaults=True) | {"kind": "gammatone"},
        }
        # A low cut-off delays the response, so the sound goes on until 50 ms of it have come through.
        delay = LowPass(ear.phase_locking_hz, _MODEL_RATE_HZ).delay
        duration_s = sounds.DURATION_S + delay / _MODEL_RATE_HZ
        for rank in (1, 7, 13) if quick else (1, 4, 7, 10, 13, 16):
            tone = partial(
                sounds.lowest_harmonic, rank, "sine", _REFERENCE_HZ, duration_s=duration_s
            )
            condition, count = {"change": change, "rank": rank}, 6 if quick else 12
            for trial in limen_trials(condition, tone, _REFERENCE_HZ, sounds.RATE_HZ, count, 6):
                yield replace(trial, edits=edits, full_scale_db_spl=sounds.FULL_SCALE_DB_SPL)


def _findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
    best = limen_table(rows[rows["rank"] == 1], _KEYS)
    return limen_findings(best, "{change}", "limen from the first harmonic up, in percent")


def _figure(results: pd.DataFrame) -> Figure:
    models = dict(list(limen_table(results, _KEYS).groupby("model", sort=False)))
    figure, axes = drawing.panels(len(models), len(CHANGES), sharey=True)

    def draw(rows: pd.DataFrame, names: list[str], ax: Axes) -> None:
        for name, own in rows[rows["change"].isin([_UNCHANGED, *names])].groupby(
            "change", sort=False
        ):
            style = {"color": "black"} if name == _UNCHANGED else {}
            draw_limens(ax, own, "rank", name, **style)
        ax.set(xlabel="lowest rank", xticks=np.unique(rows["rank"]), xlim=(0, 21))
        drawing.legend(ax, loc="lower right")

    for (model, rows), row in zip(models.items(), axes, strict=True):
        for (title, names), ax in zip(CHANGES.items(), row, strict=True):
            draw(rows, names, ax)
            ax.set_title(f"{as_text(model)}: {title}")
    return figure


def periphery_sweep(quick: bool) -> Experiment:
    """Each of `CHANGES`, made in turn to the ear of every model that is run."""
    return Experiment(
        "periphery",
        "Changes to the ear",
        f"Limens around {_REFERENCE_HZ:g} Hz for the sine-phase tones of the lowest-harmonic experiment, "
        f"with the model at {_MODEL_RATE_HZ} Hz. A limen that no step reaches is drawn at 100%.",
        ("coupled",),
        list(_trials(quick)),
        _findings,
        _figure,
        lambda results: {"limens": limen_table(results, _KEYS)},
    )
