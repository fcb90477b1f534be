"""What an observer is asked. Every task but `Detect` and `Count` forces a pitch as its answer."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...models.beliefs import CENT, Belief
from .percepts import Percept


@dataclass(frozen=True)
class Answer:
    """One trial's outcome.

    Attributes
    ----------
    f0_hz
        The pitch heard, or the option chosen.
    response
        As a listener would give it: the option, "higher" or "lower", or the matching pitch.
    rivals_hz
        The next best peaks, if the task asked for them.
    candidates_hz, strengths
        Every pitch that was scored, and its strength.
    quantiles_hz
        If a match was a draw from the posterior, equally likely values of it.
    guessed
        Whether a rival scored the best candidates alike, and one was taken at random. None if the
        release that gave the answer did not record it.
    posterior_hz, posterior, posterior_sd_cents
        If the trial keeps it, the posterior as a mixture: each part's pitch, probability and SD.
    """

    f0_hz: float
    response: str
    rivals_hz: list[float] = field(default_factory=list)
    candidates_hz: list[float] = field(default_factory=list)
    strengths: list[float] = field(default_factory=list)
    quantiles_hz: list[float] = field(default_factory=list)
    guessed: bool | None = False
    posterior_hz: list[float] = field(default_factory=list)
    posterior: list[float] = field(default_factory=list)
    posterior_sd_cents: list[float] = field(default_factory=list)


def with_belief(answer: Answer, task: Task, percept: Percept) -> Answer:
    """An answer with the posterior behind it, if the observer has one."""
    belief = percept.belief(task.reaches_hz if isinstance(task, Choice) else [task.range_hz])
    if belief is None:
        return answer
    columns = np.exp(belief.log_f0), belief.chances, np.sqrt(belief.variances) / CENT
    hz, chances, sds = ([float(f"{value:.8g}") for value in column] for column in columns)
    return replace(answer, posterior_hz=hz, posterior=chances, posterior_sd_cents=sds)


def belief_in(answer: Any) -> Belief:
    """That of an `Answer` or a row of results. One with no posterior is sure of its pitch."""
    if not answer.posterior:
        return Belief.sure(answer.f0_hz)
    variances = (CENT * np.array(answer.posterior_sd_cents)) ** 2
    return Belief(np.log(answer.posterior_hz), np.array(answer.posterior), variances)


def _check_range(low_hz: float, high_hz: float) -> None:
    if not 0 < low_hz < high_hz < np.inf:
        raise ValueError(f"{low_hz:g} to {high_hz:g} Hz is not a range of pitches")


@dataclass(frozen=True)
class Choice:
    """A task: choose among some pitches.

    Parameters
    ----------
    options_hz
        The pitches, in Hz.
    cents
        Each option answers for the pitches within this many cents of it.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> analysis.Choice((250, 500)).responses
    ['250', '500']
    """

    options_hz: tuple[float, ...]
    cents: float = 50.0

    def __post_init__(self) -> None:
        if len(self.options_hz) < 2 or len(set(self.options_hz)) < len(self.options_hz):
            raise ValueError("a choice needs two or more options, all different")
        _check_range(min(self.options_hz), max(self.options_hz))

    @property
    def _reach(self) -> float:
        """Options never overlap."""
        gap = np.diff(np.log2(np.sort(self.options_hz))).min()
        return float(2 ** min(self.cents / 1200, gap / 2))

    @property
    def range_hz(self) -> tuple[float, float]:
        """The lowest and the highest pitch that the task considers."""
        return min(self.options_hz) / self._reach, max(self.options_hz) * self._reach

    @property
    def reaches_hz(self) -> list[tuple[float, float]]:
        """The pitches that each option answers for."""
        return [(hz / self._reach, hz * self._reach) for hz in self.options_hz]

    @property
    def responses(self) -> list[str]:
        """The possible responses."""
        return [f"{hz:.10g}" for hz in self.options_hz]

    def answer(self, percept: Percept) -> Answer:
        """The strongest option."""
        options = np.array(self.options_hz, float)
        if self.cents:
            strengths = np.array([percept.peaks(*ends, 1)[0][1] for ends in self.reaches_hz])
        else:
            strengths = percept.strength(options)
        best, guessed = percept.strongest(strengths)
        scored = options.tolist(), strengths.tolist()
        return Answer(options[best], self.responses[best], [], *scored, guessed=guessed)


@dataclass(frozen=True)
class Match:
    """A task: give the pitch, anywhere within a range.

    Parameters
    ----------
    low_hz, high_hz
        The range, in Hz.
    rivals
        How many other peaks to report.
    probes_hz
        Pitches in Hz whose strengths are recorded too.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> analysis.Match(100, 400, rivals=2).range_hz
    (100, 400)
    """

    low_hz: float
    high_hz: float
    rivals: int = 0
    probes_hz: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        _check_range(self.low_hz, self.high_hz)

    @property
    def range_hz(self) -> tuple[float, float]:
        """The lowest and the highest pitch that the task considers."""
        return min([self.low_hz, *self.probes_hz]), max([self.high_hz, *self.probes_hz])

    def answer(self, percept: Percept) -> Answer:
        """The strongest peak."""
        peaks = percept.peaks(self.low_hz, self.high_hz, 1 + self.rivals)
        found, heights = map(list, zip(*peaks, strict=True))
        probed = percept.strength(np.array(self.probes_hz)).tolist() if self.probes_hz else []
        strengths = probed + [float(height) for height in heights]
        scored, quantiles = [*self.probes_hz, *found], percept.quantiles(self.low_hz, self.high_hz)
        guessed = percept.is_level(self.low_hz, self.high_hz)
        return Answer(found[0], f"{found[0]:.8g}", found[1:], scored, strengths, quantiles, guessed)


@dataclass(frozen=True)
class HigherOrLower:
    """A task: say whether the pitch is above or below a reference.

    Parameters
    ----------
    reference_hz
        The reference, in Hz.
    octaves
        The pitch is sought within this many octaves of it.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> analysis.HigherOrLower(200).range_hz
    (100.0, 400.0)
    """

    reference_hz: float
    octaves: float = 1.0
    responses = ("lower", "higher")

    def __post_init__(self) -> None:
        _check_range(*self.range_hz)

    @property
    def range_hz(self) -> tuple[float, float]:
        """The lowest and the highest pitch that the task considers."""
        return self.reference_hz / 2**self.octaves, self.reference_hz * 2**self.octaves

    def answer(self, percept: Percept) -> Answer:
        """The side on which the strongest peak lies."""
        low_hz, high_hz = self.range_hz
        if guessed := percept.is_level(low_hz, high_hz):
            # The side is guessed first, since the sample rate may cut the higher one short.
            higher, _ = percept.strongest(np.zeros(2))
            low_hz, high_hz = sorted([self.reference_hz, self.range_hz[higher]])
        ((f0_hz, strength),) = percept.peaks(low_hz, high_hz, 1)
        side = self.responses[int(f0_hz > self.reference_hz)]
        return Answer(f0_hz, side, [], [f0_hz], [float(strength)], guessed=guessed)


@dataclass(frozen=True)
class Detect:
    """A task: say whether the sound has a pitch.

    Parameters
    ----------
    range_hz
        The lowest and highest pitch, in Hz. The answer also holds the best pitch within them.

    Examples
    --------
    >>> from bayespitch import analysis
    >>> analysis.Detect((50, 2000)).responses
    ('no pitch', 'pitch')
    """

    range_hz: tuple[float, float]
    responses = ("no pitch", "pitch")

    def __post_init__(self) -> None:
        _check_range(*self.range_hz)

    def answer(self, percept: Percept) -> Answer:
        """The more probable of the two."""
        ((f0_hz, strength),) = percept.peaks(*self.range_hz, 1)
        return Answer(f0_hz, self.responses[percept.is_pitched()], [], [f0_hz], [float(strength)])


@dataclass(frozen=True)
class Count:
    """Say how many pitches there are, up to `most`. They are the answer's candidates."""

    range_hz: tuple[float, float]
    most: int = 2

    def __post_init__(self) -> None:
        _check_range(*self.range_hz)

    @property
    def responses(self) -> list[str]:
        """The possible responses."""
        return list(map(str, range(self.most + 1)))

    def answer(self, percept: Percept) -> Answer:
        """Its `f0_hz` is the lowest, or 0 if there is none."""
        f0_hz, chances = percept.pitches(self.most)
        return Answer(min(f0_hz, default=0.0), str(len(f0_hz)), [], f0_hz, chances)


Task = Choice | Match | HigherOrLower | Detect | Count
