"""Difference limens: of any family of sounds, and of pure tones beside the Cramér-Rao bound."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from ... import stimuli
from ...inference.plots.axes import hertz_axis, round_ticks
from ...models.arrays import Array
from . import drawing
from .design import Experiment, Finding
from .discrimination import CRITERION, Pairs, resampling
from .five.listeners import read_listeners
from .observers import ObserverLike
from .runner import run_experiment
from .summaries import RESAMPLES, Estimate, with_interval
from .tasks import Match
from .trial import Trial

Family = Callable[[float, np.random.Generator], Array]
"""Makes a sound from its frequency and some random numbers."""

_SNR_DB = 0.0
_RATE_HZ = 32000


def limen_trials(
    condition: dict[str, Any],
    family: Family,
    reference_hz: float,
    rate_hz: float,
    count: int,
    span_percent: float,
) -> list[Trial]:
    """Sounds spread evenly around a reference, each matched within half an octave of it."""
    task = Match(reference_hz / 2**0.5, reference_hz * 2**0.5)
    steps = np.linspace(-span_percent, span_percent, count)
    return [
        Trial(condition | {"true_hz": hz}, repeat, partial(family, hz), rate_hz, task)
        for repeat, hz in enumerate((reference_hz * (1 + steps / 100)).tolist())
    ]


def limen_of(rows: pd.DataFrame) -> Estimate:
    """The limen in percent from one model's `limen_trials`, with its bootstrap interval."""
    together = np.zeros(len(rows))
    counts = resampling(together, RESAMPLES, np.random.default_rng(0))
    limens = Pairs(rows["true_hz"], rows["f0_hz"], together).limens(counts)
    return with_interval(limens[0], limens[1:])


def limen_table(results: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A limen and its interval for each combination of the columns `keys`."""
    found = [(*key, *limen_of(rows)) for key, rows in results.groupby(keys, sort=False)]
    return pd.DataFrame(found, columns=[*keys, "limen_percent", "low", "high"])


def limen_findings(
    table: pd.DataFrame, name: str, measure: str, expected: str = ""
) -> list[Finding]:
    """A table's rows as findings with no criterion. `name` and `expected` are filled from each row."""
    return [
        Finding(
            name.format_map(row),
            expected.format_map(row),
            measure,
            row["limen_percent"],
            row["low"],
            row["high"],
            criterion="",
            reproduced=None,
        )
        for row in table.to_dict("records")
    ]


def draw_limens(ax: Axes, table: pd.DataFrame, x: str, label: object, **style: Any) -> None:
    """A table's limens against one of its columns. An infinite one is drawn at 100%."""
    limens = np.minimum(table[["limen_percent", "low", "high"]].to_numpy(), 100)
    drawing.curve(ax, dict(zip(table[x], map(Estimate._make, limens), strict=True)), label, **style)
    ax.set(yscale="log", ylabel="limen (%)")
    round_ticks(ax.yaxis)


def difference_limen(
    family: Family,
    reference_hz: float,
    rate_hz: float,
    model: ObserverLike = "natural",
    *,
    trials: int = 60,
    span_percent: float = 6.0,
    out: str | Path | None = None,
    **running: Any,
) -> Estimate:
    """Measure a model's difference limen: the smallest change of pitch that it can hear.

    This is the difference in frequency, in percent, at which the higher of two sounds is told 70.7% of
    the time.

    Parameters
    ----------
    family
        A function from ``(frequency_hz, rng)`` to a sound.
    reference_hz
        The frequency around which to measure, in Hz.
    rate_hz
        The sounds' sample rate, in Hz.
    model
        A spec or a rival, or its name or file.
    trials, span_percent
        How many sounds to hear, and how far to each side of the reference they reach, in percent. A
        limen beyond twice the span is infinite.
    out
        A folder that keeps the trials, so that a run can resume. It cannot tell if `family` changes.
    running
        `seed`, `force`, `jobs`, `scheduler` and `progress`, as for `run_experiment`.

    Returns
    -------
    Estimate
        `value`, and the bootstrap's 95% interval from `low` to `high`.

    Examples
    --------
    >>> from bayespitch import analysis, stimuli
    >>> def family(f0_hz, rng):
    ...     return stimuli.add_masker(stimuli.harmonic_complex(f0_hz, range(1, 6)), 32000, 0, seed=rng)
    >>> bool(analysis.difference_limen(family, 200, 32000, "sacf", trials=20, jobs=1).value < 1)
    True
    """
    if not 4 <= trials <= 300 or not 0 < span_percent <= 25:
        raise ValueError("a limen needs from 4 to 300 trials, and a span above 0 and at most 25%")
    experiment = Experiment(
        "limen",
        "A difference limen",
        f"Each sound is matched within half an octave of {reference_hz:g} Hz.",
        (),
        limen_trials({}, family, reference_hz, rate_hz, trials, span_percent),
        lambda *_: [],
        lambda results: drawing.by_model(results, 1, _draw_matches),
    )
    with tempfile.TemporaryDirectory() as scratch:
        return limen_of(run_experiment(experiment, out or scratch, [model], **running).trials)


def _draw_matches(rows: pd.DataFrame, ax: Any) -> None:
    ax.plot(rows["true_hz"], rows["f0_hz"], ".")
    ax.set(xlabel="sound (Hz)", ylabel="pitch (Hz)")


def cramer_rao_percent(frequency_hz: Array, samples: Array, rate_hz: float, snr_db: float) -> Array:
    """The least limen for a sine of unknown amplitude and phase in white noise.

    An unbiased estimate of its angular frequency has a variance of at least 12/(SNR·N·(N² − 1)).
    """
    sd_hz = rate_hz / (2 * np.pi) * np.sqrt(12 / 10 ** (snr_db / 10) / samples / (samples**2 - 1.0))
    return 100 * special.ndtri(CRITERION) * np.sqrt(2) * sd_hz / frequency_hz


def _tone(duration_s: float, frequency_hz: float, rng: np.random.Generator) -> Array:
    tone = stimuli.pure_tone(frequency_hz, duration_s, _RATE_HZ, offset_s=rng.random())
    return stimuli.add_masker(tone, _RATE_HZ, _SNR_DB, seed=rng)


def pure_tone_limens(quick: bool, human: str | Path | None = None) -> Experiment:
    """Limens against frequency at 50 ms, and against duration at 1 kHz."""
    listeners = None if human is None else read_listeners(human, "moore_1973_fdl")
    conditions = [(hz, 50.0) for hz in (250.0, 500.0, 1000.0, 2000.0, 4000.0, 8000.0)]
    conditions += [(1000.0, ms) for ms in (12.5, 25.0, 100.0, 200.0)]

    def table(results: pd.DataFrame) -> pd.DataFrame:
        found = limen_table(results, ["model", "frequency_hz", "duration_ms"])
        samples = found["duration_ms"] / 1000 * _RATE_HZ
        return found.assign(
            bound=cramer_rao_percent(found["frequency_hz"], samples, _RATE_HZ, _SNR_DB)
        )

    def figure(results: pd.DataFrame) -> Figure:
        found, (drawn, axes) = table(results), drawing.panels(1, 2, sharey=True)
        views = [("frequency_hz", "duration_ms", 50), ("duration_ms", "frequency_hz", 1000)]
        for ax, (x, held, at) in zip(axes[0], views, strict=True):
            shown = found[found[held] == at].sort_values(x, kind="stable")
            for model, rows in shown.groupby("model", sort=False):
                draw_limens(ax, rows, x, model)
            ax.plot(shown[x], shown["bound"], ":", color="black", label="Cramér-Rao bound")
            ax.set_xlabel(f"{x.replace('_', ' (')})".replace("hz", "Hz"))
            hertz_axis(ax, shown[x].unique())
        if listeners is not None:
            axes[0, 0].plot(
                *listeners[["frequency_hz", "fdl_percent"]].values.T, "k*-", label="Moore (1973)"
            )
        drawn.legend(
            *axes[0, 0].get_legend_handles_labels(),
            loc="outside upper center",
            ncols=4,
            frameon=False,
        )
        return drawn

    return Experiment(
        "limens",
        "Difference limens of pure tones",
        f"Tones in white noise at {_SNR_DB:g} dB SNR: against frequency at 50 ms, and against duration at "
        "1 kHz. The bound is for the waveform itself, before any nerve. Moore's listeners heard longer "
        "tones, in quiet.",
        ("coupled",),
        [
            trial
            for hz, ms in conditions
            for trial in limen_trials(
                {"frequency_hz": hz, "duration_ms": ms},
                partial(_tone, ms / 1000),
                hz,
                _RATE_HZ,
                10 if quick else 60,
                6,
            )
        ],
        lambda rows, _: limen_findings(
            table(rows),
            "{frequency_hz:g} Hz, {duration_ms:g} ms",
            "limen, in percent",
            "The bound is {bound:.2g}.",
        ),
        figure,
        lambda results: {"limens": table(results)},
    )
