"""`fit_prior`: a spec's free settings, from recordings whose pitch is known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy import optimize, special

from ...inference.search.screen import Grid
from ...inference.solver import Laplace
from ...inference.threads import Progress, quietly, spread
from ...models.arrays import Array
from ...models.hearing import hear
from ...models.loading import SpecLike, load_spec
from ...models.response import window_of
from ...models.spec import Spec
from .corpus import Conditions, Excerpt, is_held_out, read_labels, sound_files
from .search import Free, maximise
from .tracks import track_scores

Objective = Literal["log-score", "evidence", "track"]

_NEAR = np.log(2) / 24
"""A label stands for the pitches within 50 cents of it."""
_LAPSE = 0.02
"""The share of labels that are taken to be wrong altogether, lest a few of them decide the fit."""
_STEP = np.log(2) / 120
"""Ten cents. A wandering source's peaks, in noise, need no finer grid for their mass."""
_CONFIDENCE = 1e-3, 10.0
"""The range of the factor on log probabilities."""


def _masses(spec: Spec, excerpts: Sequence[Excerpt], everywhere: bool) -> tuple[Array, Array]:
    """(excerpt, cell): log P(sound, pitch) by the screen, and each cell's share that is near the label."""
    direct = spec.edit(ear={"kind": "none"}, actual_ear=None)

    def heard(excerpt: Excerpt) -> tuple[Array, Array]:
        laplace = Laplace(hear(excerpt.sound, excerpt.rate_hz, direct), direct)
        ends = np.log(excerpt.f0_hz) + np.array([-_NEAR, _NEAR])
        grid = Grid(laplace.mixture, *(direct.range_hz if everywhere else np.exp(ends)))
        if everywhere and laplace.is_spectral:
            grid = replace(grid, fineness=min(grid.step / _STEP, 1))
        near = np.diff(np.clip(grid.edges, *ends)) / grid.step
        return laplace.landscape(grid).screened + np.log(grid.step), near

    masses, near = zip(*spread(heard, excerpts), strict=True)
    return np.array(masses), np.array(near)


def evidence(spec: Spec, excerpts: Sequence[Excerpt]) -> float:
    """The mean of log P(sound, label)."""
    return float(special.logsumexp(_masses(spec, excerpts, everywhere=False)[0], axis=1).mean())


def scores(spec: Spec, excerpts: Sequence[Excerpt]) -> dict[str, float]:
    """Means over excerpts, which are seen with no ear, known to have a pitch, and screened.

    `right` is the share whose most probable pitch is the label's.
    `log-score` is log P(label | sound) once every log probability is multiplied by the best
    `confidence`. Without that factor a fit would bend the prior only to make it less sure.
    """
    masses, near = _masses(spec, excerpts, everywhere=True)

    def loss(log_confidence: float) -> float:
        chances = np.sum(special.softmax(np.exp(log_confidence) * masses, axis=1) * near, axis=1)
        return -np.log((1 - _LAPSE) * chances + _LAPSE * near.mean(axis=1)).mean()

    best = optimize.minimize_scalar(loss, bounds=np.log(_CONFIDENCE), options={"xatol": 0.02})
    return {
        "log-score": -float(best.fun),
        "confidence": float(np.exp(best.x)),
        "right": float(np.mean(near[np.arange(len(near)), masses.argmax(axis=1)] > 0.5)),
    }


@dataclass(frozen=True, eq=False)
class PriorFit:
    """A fitted spec, and what the fit gained.

    Attributes
    ----------
    values
        Each free setting's, before and after.
    table
        The `evidence` and `scores` before and after, on the excerpts fitted and on any held out.
    settled
        Whether the search ended at a maximum, and not at its budget or at the end of its reach.
    """

    spec: Spec
    values: dict[str, tuple[Any, Any]]
    table: pd.DataFrame
    settled: bool

    def summary(self) -> dict[str, Any]:
        """As plain data."""
        values = {name: after for name, (_, after) in self.values.items()}
        return {"values": values, "settled": self.settled, "scores": self.table.to_dict("records")}

    def __repr__(self) -> str:
        lines = [
            f"{name} = {after}  (was {before})" for name, (before, after) in self.values.items()
        ]
        lines += ["", self.table.to_string(index=False, float_format="{:.3f}".format)]
        unsettled = "The search had not settled. Fit again, starting from this spec."
        return "\n".join(lines + [unsettled] * (not self.settled))


def fit_prior(
    recordings: Iterable[str | Path],
    free: Iterable[str],
    spec: SpecLike = "ecological",
    *,
    noises: Iterable[str | Path] = (),
    hold_out: Sequence[str] = (),
    by: Objective = "log-score",
    excerpts: int = 400,
    conditions: Conditions = Conditions(),  # noqa: B008  (it is immutable)
    seed: int = 0,
    progress: Progress = quietly,
) -> PriorFit:
    """Fit some of a spec's settings to labelled recordings, starting from the values that it has.

    Parameters
    ----------
    recordings
        Files or folders. Each recording has a CSV file of its own name with `time_s` and `f0_hz`, or a
        row in its folder's ``labels.csv`` with `file` and `f0_hz`.
    free
        The settings' keys. Keys that are joined by ``+`` move together.
    spec
        The model to start from: a `Spec`, a preset's name, or the path of a TOML file.
    noises
        Files or folders of noise to add.
    hold_out
        Shell patterns for the names of recordings and noises to score on, and not to fit.
    by
        Maximise the labels' probability given the sounds, or the sounds' and the labels' together; or
        with ``"track"``, the probability that `track_pitch` gives the labels of whole clips.
    excerpts
        About how many windows or clips to fit, and to score on.
    conditions
        The excerpts' length, and the noise's level.
    seed
        An integer, which chooses the excerpts.
    progress
        Called as the work goes on, with what is being done, the steps done and the steps in all.

    Returns
    -------
    PriorFit
        With the fitted `spec`, its `values`, and a `table` of scores before and after.

    Examples
    --------
    >>> import numpy as np
    >>> from bayespitch import analysis, stimuli
    >>> from pathlib import Path
    >>> stimuli.write_sound("a.wav", stimuli.voice(np.full(8000, 200.0), 16000), 16000)
    >>> with Path("labels.csv").open("w") as table:
    ...     print("file,f0_hz", file=table)
    ...     print("a.wav,200", file=table)
    >>> fit = analysis.fit_prior(["a.wav"], ["snr_db"], "small", by="evidence", excerpts=4)
    >>> fit.spec.sound.snr_db[0] > 0  # the recording is cleaner than the spec expected
    True
    """
    spec, rng = load_spec(spec), np.random.default_rng(seed)
    if by not in get_args(Objective):
        raise ValueError(f"a fit is by 'log-score', 'evidence' or 'track', not by {by!r}")
    groups = [[Free.of(spec, name) for name in names.split("+")] for names in free]
    settings = [one for group in groups for one in group]
    if not settings or len(set(settings)) < len(settings):
        raise ValueError("name at least one setting to fit, and each only once")
    if idle := [one.key for one in settings if one.table == "track" and by != "track"]:
        raise ValueError(f"{idle[0]} bears only on tracks, so it must be fitted by 'track'")
    rate_hz, make = (
        spec.sound.sample_rate_hz,
        conditions.clips if by == "track" else conditions.excerpts,
    )
    window_of(spec, conditions.duration_s * rate_hz)
    labelled, noise_files = read_labels(sound_files(recordings)), sound_files(noises)
    for pattern in hold_out:
        if not any(is_held_out(p, [pattern]) for p in [*noise_files, *(r.path for r in labelled)]):
            raise ValueError(f"no recording or noise has a name like '{pattern}', to be held out")

    def side(held: bool) -> list[Any]:
        own = [r for r in labelled if is_held_out(r.path, hold_out) == held]
        mixed = [path for path in noise_files if is_held_out(path, hold_out) == held]
        if held:  # where only the noises or only the recordings are held out, the others are shared
            own, mixed = own or labelled, mixed or noise_files
        elif noise_files and not mixed:
            raise ValueError("every noise is held out, which leaves none to fit")
        if not (made := make(own, mixed, excerpts, rate_hz, spec.range_hz, rng)):
            raise ValueError(
                f"no recording {'held out' if held else 'left to fit'} has "
                f"{conditions.duration_s:g} s of a pitch within the spec's range"
            )
        return made

    sides = {"fitted": side(False)} | ({"held out": side(True)} if hold_out else {})

    judge = track_scores if by == "track" else scores

    def objective(one: Spec) -> float:
        own = sides["fitted"]
        return evidence(one, own) if by == "evidence" else judge(one, own)["log-score"]

    best, settled = maximise(objective, spec, groups, progress)
    rows = [
        {"excerpts": name, "count": len(own), "spec": when}
        | ({} if by == "track" else {"evidence": evidence(one, own)})
        | judge(one, own)
        for name, own in sides.items()
        for when, one in (("before", spec), ("after", best))
    ]
    values = {
        s.key: tuple(_plain(getattr(getattr(x, s.table), s.key)) for x in (spec, best))
        for s in settings
    }
    return PriorFit(best, values, pd.DataFrame(rows), settled)


def _plain(value: Any) -> Any:
    return np.squeeze(value).tolist()
