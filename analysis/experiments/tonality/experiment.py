"""`experiment tonality`: Bharucha's and Purwins's claims, listeners' ratings, and a tonal prior."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .... import stimuli
from ....models.arrays import Array
from ....models.keys import KEYS, MODES, PROBE_TONES
from ....models.musact import WIRED
from ...tonality.cadences import HARMONICS, hertz, tune
from ...tonality.key_map import KeyMap, cadence_profiles
from ...tonality.learning import learn_musact
from ...tonality.plots import draw_map
from ...tonality.profiles import RATE_HZ, standardised
from .. import drawing
from ..design import Analysis, Experiment, Finding, Heard
from ..summaries import Estimate, bootstrap, mean, share
from ..tasks import Match, belief_in
from ..trial import Trial
from . import claims
from .claims import Responses
from .listeners import BASELINE, listeners
from .melodies import PRIORS, notes_right

_WIRED, _LEARNT, _MAP = "MUSACT, wired", "MUSACT, learnt", "map of keys"
_CHORD_FILE = "krumhansl_1990_chord_ratings.csv"
_NOTES, _NOTE_S, _SNR_DB = range(57, 82), 0.04, -15.0
"""Notes are brief, since nearly all of those that last 80 ms are right with no tonal prior."""
_RANGE_HZ = 200.0, 1000.0
_CHROMATIC = 0.05
"""The share of a tune's notes that are out of its key."""
_WIDTHS = 3.5, 1.2, 1.2, 3.5, 1.2
"""Of the models' curves, some of which lie on others."""

Named = Iterator[tuple[str, Finding]]
Criterion = tuple[str, Callable[[float], bool]]


def _finding(about: tuple[str, str, str], value: Estimate, criterion: Criterion | None) -> Finding:
    return (
        Finding.judged(*about, value, *criterion)
        if criterion
        else Finding(*about, *value, "", None)
    )


def _over(least: float) -> Criterion:
    return f"Over {least:g}.", lambda value: value > least


def _correlation(first: Any, second: Any) -> float:
    return float(np.corrcoef(first, second)[0, 1])


def _chapter(found: dict[str, Responses]) -> Named:
    """The chapter's claims are of MUSACT, so the other models have no verdict."""
    measures: list[tuple[tuple[str, str, str], str, Callable[[Any], float], float]] = [
        (
            (
                "Activation falls round the circle of fifths",
                "At every step.",
                "steps of 12 that fall",
            ),
            "chord",
            claims.falling_steps,
            11,
        ),
        (
            (
                "A related chord is primed with no shared partials",
                "Bharucha & Stoeckig (1987).",
                "the lead of chords a tone away over those a semitone away, in SDs",
            ),
            "unshared",
            claims.priming,
            0.5,
        ),
        (
            (
                "Diatonic tones lead",
                "After one major chord.",
                "the share of chromatic tones that an unsounded diatonic one leads",
            ),
            "chord",
            claims.diatonic_lead,
            0.95,
        ),
    ]
    for about, case, measure, least in measures:
        for name, own in found.items():
            value = mean(list(map(measure, getattr(own, case))))
            yield name, _finding(about, value, _over(least) if name in (_WIRED, _LEARNT) else None)
    about = "It behaves as the wired network", "So Bharucha.", "r over the 24 chords, after a chord"
    for name in _LEARNT, BASELINE:
        pairs = zip(found[name].chord, found[_WIRED].chord, strict=True)
        value = mean([_correlation(own.chords, wired.chords) for own, wired in pairs])
        yield name, _finding(about, value, _over(0.95) if name == _LEARNT else None)


def _transposition(rights: dict[str, Array]) -> Named:
    about = "A transposed tune is recognised", "After the gate alone.", "the share of learnt tunes"
    criteria = {"with the gate": _over(0.75), "without the gate": ("Under 0.4.", lambda v: v < 0.4)}
    for name, right in rights.items():
        model = name if name == BASELINE else f"Jordan network, {name}"
        yield model, _finding(about, share(right, len(right)), criteria.get(name))


def _ratings(found: dict[str, Responses], chords: pd.DataFrame | None) -> Named:
    for mode, tones in zip(MODES, PROBE_TONES, strict=True):
        rated = {"tones": ("Probe-tone ratings", tones)}
        if chords is not None:
            own = chords[[f"{mode}_key_{quality}_chord" for quality in MODES]]
            rated["chords"] = "Chord ratings", own.to_numpy().T.ravel()
        for part, (title, values) in rated.items():
            about = f"{title}, {mode} key", "Krumhansl's listeners.", "r, after cadences"
            for name, fits in found.items():
                each = [_correlation(getattr(fit, part), values) for fit in getattr(fits, mode)]
                yield name, _finding(about, mean(each), None)


def _maps(maps: list[KeyMap]) -> Named:
    references = cadence_profiles().mean(axis=1)
    scores = pd.DataFrame(claims.map_scores(one.places(references)) for one in maps)
    about = (
        "Related keys are neighbours",
        "Purwins et al., figure 6.",
        "seeds of 10 in which every key's dominant, relative and parallel are nearer than its tritone",
    )
    yield _MAP, _finding(about, Estimate(*[float(sum(scores["keys"] == 24))] * 3), _over(8))
    about = "Distances between keys", "Those of listeners' profiles.", "r over the 276 pairs"
    yield _MAP, _finding(about, mean(scores["correlation"]), None)


def _gains(right: pd.DataFrame) -> Iterator[Finding]:
    for prior in PRIORS[1:]:
        for rows, notes in (right, "all notes"), (right[~right["in_key"]], "notes out of key"):
            gains = (rows[prior].astype(int) - rows["none"]).groupby(rows["melody"])
            sums = gains.agg(["sum", "size"]).to_numpy()
            value = bootstrap(lambda own: 100 * own[:, 0].sum() / own[:, 1].sum(), [sums])
            measure = (
                f"more right in 100 than the {100 * rows['none'].mean():.0f} with no tonal prior"
            )
            is_claimed = rows is right and prior != "semitones"
            about = f"The prior '{prior}', on {notes}", "A gain." * is_claimed, measure
            yield _finding(about, value, _over(0) if is_claimed else None)


def _figure(
    found: dict[str, Responses], key_map: KeyMap, rights: dict[str, pd.DataFrame]
) -> Figure:
    figure, axes = drawing.panels(2, 3)
    (circle, major, minor), (torus, inside, outside) = axes
    names = np.array([key.split()[0] for key in KEYS[:12]])
    for width, (name, own) in zip(_WIDTHS, found.items(), strict=True):
        chords = np.mean([fit.chords[claims.FIFTHS] for fit in own.chord], axis=0)
        circle.plot(names[claims.FIFTHS], standardised(chords), label=name, linewidth=width)
        for ax, fits in (major, own.major), (minor, own.minor):
            ax.plot(
                names, standardised(np.mean([fit.tones for fit in fits], axis=0)), linewidth=width
            )
    circle.set(xlabel="major chord, after C major", ylabel="fit (standardised)")
    drawing.legend(circle, loc="upper center")
    for ax, mode, rated in zip((major, minor), MODES, standardised(PROBE_TONES), strict=True):
        ax.plot(names, rated, "ks", markersize=4, label="listeners")
        ax.set(xlabel=f"tone, after a cadence in C {mode}")
        drawing.legend(ax)
    draw_map(torus, key_map, cadence_profiles().mean(axis=1))
    for ax, side, label in (inside, True, "in key"), (outside, False, "out of key"):
        for model, right in rights.items():
            rows = right[right["in_key"] == side]
            drawing.curve(ax, {prior: share(rows[prior]) for prior in PRIORS}, model, linestyle="")
        ax.set(xlabel="tonal prior", ylabel=f"share right, of notes {label}", ylim=(0, 1.03))
        drawing.legend(ax, loc="lower left")
    return figure


def _in_noise(rows: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    beliefs = {midi: list(map(belief_in, own.itertuples())) for midi, own in rows.groupby("midi")}
    keys = rng.integers(24, size=count)
    tunes = [(key, 63 + (key - 3) % 12 + tune(key // 12, 24, rng, _CHROMATIC)) for key in keys]
    return notes_right(tunes, lambda midi: beliefs[midi][rng.integers(len(beliefs[midi]))])


def _analyse(quick: bool, chords: pd.DataFrame | None, heard: Heard) -> Analysis:
    rng = np.random.default_rng(heard.seed)
    heard.progress("learning chords and keys", 0, 4)
    networks = {_WIRED: WIRED, _LEARNT: learn_musact(claims.lessons(rng), rng)}
    heard.progress("hearing cadences", 1, 4)
    found = claims.responses(listeners(networks), range(0, 12, 5 if quick else 1))
    heard.progress("learning tunes and maps", 2, 4)
    maps = [KeyMap.trained(cadence_profiles().reshape(-1, 12), rng) for _ in range(10)]
    findings = [*_chapter(found), *_transposition(claims.recognitions(8 if quick else 32, rng))]
    findings += [*_ratings(found, chords), *_maps(maps)]
    heard.progress("hearing tunes in noise", 3, 4)
    count = 40 if quick else 200
    rights = {model: _in_noise(heard.of(model), count, heard.seed) for model in heard.observers}
    findings += [(model, one) for model, right in rights.items() for one in _gains(right)]
    summary = ["MUSACT's constants are from memory of its papers."]
    summary += [f"Chord ratings need --human, with {_CHORD_FILE}."] * (chords is None)
    table = pd.concat(rights, names=["model"]).reset_index("model")
    figures = {"tonality": _figure(found, maps[0], rights)}
    return Analysis(findings, figures, {"tunes": table}, summary=summary)


def _sound(midi: int, rng: np.random.Generator) -> Array:
    ranks = np.array(HARMONICS)
    tone = stimuli.partials(
        hertz(midi + rng.normal(0, 0.1)) * ranks, _NOTE_S, RATE_HZ, amplitudes=1 / ranks
    )
    return tone * 10 ** (_SNR_DB / 20) + stimuli.noise(_NOTE_S, RATE_HZ, seed=rng)


def tonality(quick: bool = False, human: str | Path | None = None) -> Experiment:
    """`human` is a folder with Krumhansl's chord ratings. The models that are named hear the tunes."""
    chords = None if human is None else pd.read_csv(Path(human, _CHORD_FILE))
    trials = [
        Trial(
            {"midi": midi},
            repeat,
            partial(_sound, midi),
            RATE_HZ,
            Match(*_RANGE_HZ),
            keeps_posterior=True,
        )
        for midi in _NOTES
        for repeat in range(2 if quick else 20)
    ]
    description = (
        "Chords are of harmonic tones, and MUSACT and the hidden Markov model are given the pitches that "
        "are inferred in them. The baseline is a leaky memory of the constant-Q profile. Noisy tunes "
        f"wander over a scale, with {_CHROMATIC:.0%} of their notes out of key. Each note lasts "
        f"{1000 * _NOTE_S:g} ms, in white noise at {_SNR_DB:g} dB."
    )
    analyse = partial(_analyse, quick, chords)
    return Experiment(
        "tonality", "Keys and chords", description, ("faint",), trials, analyse=analyse
    )
