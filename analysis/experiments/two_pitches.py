"""One pitch or two: a mistuned harmonic, two vowels, and two complexes in a low and a high band."""

from collections.abc import Callable
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ... import stimuli
from ...models.arrays import Array
from . import drawing
from .design import Experiment, Finding
from .observers import Observer
from .summaries import Estimate, bootstrap, cents, crossing, share
from .tasks import Count
from .trial import Edits, Trial

_SNR_DB, _LOW_RATE_HZ, _HIGH_RATE_HZ = 30.0, 8000, 16000
"""Only the two complexes need the higher rate, and the lower is several times as quick."""
_PERCENTS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_SEMITONES = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
_FORMANTS_HZ = [
    (250, 2250, 3050),
    (650, 950, 2950),
    (250, 850, 1950),
    (350, 750, 2850),
    (450, 1250, 2650),
]
"""Five vowels like those of Assmann & Summerfield (1990). The values are from memory."""
_BANDS_HZ = {"low": (20.0, 1420.0), "high": (3900.0, 5400.0)}


def _mistuned(ms: int, rank: int, percent: float, _: np.random.Generator) -> Array:
    own: dict[str, Any] = {"mistuned_rank": rank, "mistuning_percent": percent}
    return stimuli.harmonic_complex(200, range(1, 11), ms / 1000, _LOW_RATE_HZ, **own)


def _vowels(
    ms: int, pair: tuple[int, int], f0_hz: tuple[float, ...], _: np.random.Generator
) -> Array:
    held = (np.full(ms * _LOW_RATE_HZ // 1000, hz) for hz in f0_hz)
    each = [
        stimuli.voice(f0, _LOW_RATE_HZ, _FORMANTS_HZ[i]) for f0, i in zip(held, pair, strict=True)
    ]
    return np.sum(each, axis=0)


def _complexes(band: str, f0_hz: tuple[float, ...], rng: np.random.Generator) -> Array:
    make = partial(
        stimuli.harmonic_complex, duration_s=0.2, rate_hz=_HIGH_RATE_HZ, band_hz=_BANDS_HZ[band]
    )
    return np.sum([make(hz, offset_s=rng.random() / hz) for hz in f0_hz], axis=0)


def _trial(
    repeat: int, sound: Callable[..., Array], f0_hz: tuple[float, ...], **condition: Any
) -> Trial:
    rate_hz = _HIGH_RATE_HZ if "band" in condition else _LOW_RATE_HZ

    def presented(rng: np.random.Generator) -> Array:
        return stimuli.add_masker(sound(rng), rate_hz, _SNR_DB, seed=rng)

    condition |= {"first_hz": f0_hz[0], "second_hz": f0_hz[1]}
    edits: Edits = {
        "sound": {"sample_rate_hz": rate_hz},
        "period": {"min_hz": 80.0, "max_hz": 1000.0},
    }
    return Trial(condition, repeat, presented, rate_hz, Count((80.0, 1000.0)), edits)


def _trials(quick: bool) -> list[Trial]:
    trials, durations_ms = [], (50, 410) if quick else (50, 110, 410, 1610)
    cases = [(3, 1), (4, -1)] if quick else [(3, 1), (4, -1), (2, 1), (3, -1)]
    for ms, percent, (repeat, (rank, sign)) in product(durations_ms, _PERCENTS, enumerate(cases)):
        sound, f0_hz = (
            partial(_mistuned, ms, rank, sign * percent),
            (200.0, 2 * rank * (100 + sign * percent)),
        )
        trials.append(_trial(repeat, sound, f0_hz, part="mistuned", ms=ms, percent=percent))
    pairs = list(combinations(range(len(_FORMANTS_HZ)), 2))[:: 5 if quick else 1]
    for ms, semitones, (repeat, pair) in product((50, 200), _SEMITONES, enumerate(pairs)):
        f0_hz = 100.0, 100 * 2 ** (semitones / 12)
        sound = partial(_vowels, ms, pair, f0_hz)
        trials.append(_trial(repeat, sound, f0_hz, part="vowels", ms=ms, semitones=semitones))
    for band, percent, repeat in product(_BANDS_HZ, (4.0, 8.0, 16.0), range(2 if quick else 8)):
        f0_hz = 210.0, 210 * (1 + percent / 100) ** (-1) ** repeat
        sound = partial(_complexes, band, f0_hz)
        trials.append(_trial(repeat, sound, f0_hz, part="complexes", band=band, percent=percent))
    return trials


def _both(rows: pd.DataFrame) -> Array:
    """Whether two pitches were heard, each within 50 cents of its own."""
    given = np.sort(rows[["first_hz", "second_hz"]].to_numpy(float))
    return np.array(
        [
            len(heard) == 2 and np.abs(cents(heard, own)).max() < 50
            for heard, own in zip(rows["candidates_hz"], given, strict=True)
        ]
    )


def _by_percent(rows: pd.DataFrame, ms: float) -> list[Array]:
    own = rows.query("part == 'mistuned' and ms == @ms")
    return [_both(some) for _, some in own.groupby("percent")]


def _threshold(*outcomes: Array) -> float:
    return crossing(np.array(_PERCENTS), 1 - np.array([one.mean() for one in outcomes]))


def _findings(rows: pd.DataFrame, _: Observer) -> list[Finding]:
    def within(
        name: str, expected: str, measure: str, found: Estimate, low: float, high: float
    ) -> Finding:
        criterion = f"From {low:g} to {high:g}."
        return Finding.judged(
            name, expected, measure, found, criterion, lambda value: low <= value <= high
        )

    def both(name: str, expected: str, query: str, low: float, high: float) -> Finding:
        found = share(_both(rows.query(query)))
        return within(name, expected, "Share with both pitches right", found, low, high)

    steps, longest = len(_PERCENTS), rows["ms"].max()
    growth = bootstrap(
        lambda *each: _threshold(*each[:steps]) / _threshold(*each[steps:]),
        [*_by_percent(rows, 50), *_by_percent(rows, longest)],
    )
    close = rows.query("0 < semitones < 1 and ms == 200")
    moore, assmann, carlyon = "Moore et al. (1986)", "Assmann & Paschall (1998)", "Carlyon (1995)"
    return [
        within(
            "A harmonic is heard out",
            f"At 1 to 3% in 410 ms: {moore}.",
            "Mistuning (%) at which half are",
            bootstrap(_threshold, _by_percent(rows, 410)),
            1,
            3,
        ),
        within(
            "A short tone needs more",
            f"3 to 5 times as much in 50 ms as in 1610: {moore}.",
            f"Threshold in 50 ms over that in {longest:g}",
            growth,
            3,
            5,
        ),
        within(
            "Close vowels have one pitch",
            f"Mostly, under a semitone apart: {assmann}.",
            "Share with one pitch",
            share(close["response"] == "1"),
            0.5,
            1,
        ),
        both(
            "Vowels 4 semitones apart",
            f"Two, reliably: {assmann}.",
            "semitones == 4 and ms == 200",
            0.75,
            1,
        ),
        both(
            "Vowels 1 or 2 apart",
            f"Not reliably two: {assmann}.",
            "1 <= semitones <= 2 and ms == 200",
            0,
            0.75,
        ),
        both(
            "Short vowels 4 apart",
            f"Scattered in 50 ms: {assmann}.",
            "semitones == 4 and ms == 50",
            0,
            0.75,
        ),
        both("Two low complexes", f"Two clear pitches: {carlyon}.", "band == 'low'", 0.5, 1),
        both("Two high complexes", f"One crackle: {carlyon}.", "band == 'high'", 0, 0.25),
    ]


def _draw(rows: pd.DataFrame, *axes: Any) -> None:
    layouts = [
        ("mistuned", "percent", "ms", "a harmonic's mistuning (%)", "duration (ms)"),
        ("vowels", "semitones", "ms", "two vowels' difference (semitones)", "duration (ms)"),
        ("complexes", "percent", "band", "two complexes' difference (%)", "band"),
    ]
    for ax, (part, x, by, label, title) in zip(axes, layouts, strict=True):
        for name, own in rows[rows["part"] == part].groupby(by):
            shares = {at: share(_both(some)) for at, some in own.groupby(x)}
            drawing.curve(ax, shares, f"{name:g}" if by == "ms" else name)
        ax.set(xlabel=label, ylabel="share with both pitches right", ylim=(-0.03, 1.03))
        drawing.legend(ax, title)
    axes[0].set_xscale("log")
    axes[0].set_xticks(_PERCENTS, [f"{percent:g}" for percent in _PERCENTS])


def _figure(results: pd.DataFrame) -> Figure:
    return drawing.by_model(results, 3, _draw)


def two_pitches(quick: bool = False) -> Experiment:
    """The model says how many pitches it hears, up to two, and what they are."""
    description = (
        "Every sound is in white noise 30 dB below it. Ten harmonics of 200 Hz have the second, "
        "third or fourth mistuned. Two vowels are at 100 Hz and above. Two complexes are at 210 Hz and "
        "beside it, in one band. A trial counts if both pitches are heard, each within 50 cents. "
        "The listeners' results are from their papers' abstracts, and their tasks were not quite this one."
    )
    about = "two-pitches", "One pitch or two", description, ("several-full",)
    return Experiment(*about, _trials(quick), _findings, _figure)
