"""One model's probabilities for every row of a table, from what it made of each sound alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

from ....models.arrays import Array
from ....models.beliefs import Belief, Memory
from ..tasks import Match, belief_in
from .decisions import SDS_CENTS, chances, density, guess

_NO_BETTER = 1e-3
"""In nats: a larger decision noise must gain this much to be preferred."""


class Noise(NamedTuple):
    """A decision noise, as its place in `SDS_CENTS`, and a lapse rate."""

    place: int
    lapse: float

    @property
    def sd_cents(self) -> float:
        """That noise."""
        return float(SDS_CENTS[self.place])


def beliefs_by_stimulus(results: pd.DataFrame) -> dict[str, list[Belief]]:
    """From one model's answers, a belief for each repeat."""
    return {
        str(name): list(map(belief_in, own.itertuples()))
        for name, own in results.groupby("stimulus", sort=False)
    }


def _outcomes(
    rows: pd.DataFrame, heard: list[dict[str, Belief]], fresh: Memory, in_order: bool
) -> list[Any]:
    """For each row, `chances`, or for a match the belief. `heard` has those for each place in a trial."""
    memories: dict[str, Memory] = {}
    known: dict[Any, Any] = {}
    out = []
    for row in rows.itertuples():
        key = row.Index if in_order else (row.stimuli, row.task, row.context, row.pause_s)
        if key not in known:
            memory = memories.get(row.listener, fresh)
            for name in row.context:
                memory = memory.after(heard[-1][name])
            memory = memory.later(row.pause_s)
            own = [each[name] for each, name in zip(heard, row.stimuli, strict=False)]
            is_match = isinstance(row.task, Match)
            known[key] = memory.weighed(*own) if is_match else chances(row.task, own, memory)
            for alone in own if in_order else []:
                memories[row.listener] = memory = memory.after(alone)
        out.append(known[key])
    return out


@dataclass(frozen=True, eq=False)
class Predicted:
    """`outcomes` has for each row the probabilities as (sd, response), or for a match the belief."""

    rows: pd.DataFrame
    outcomes: list[Any]

    @classmethod
    def of(
        cls, rows: pd.DataFrame, results: pd.DataFrame, memory: Memory, in_order: bool
    ) -> Predicted:
        """From one model's answers, and its memory before any sound."""
        beliefs, in_order = beliefs_by_stimulus(results), in_order and memory.keeps_anything
        if (
            not memory.keeps_anything
        ):  # the sounds are independent, so their repeats can be pooled first
            pooled = {name: Belief.pooled(own) for name, own in beliefs.items()}
            return cls(rows, _outcomes(rows, [pooled] * 4, memory, in_order))
        count = max(map(len, beliefs.values()))
        repeats = [
            {name: own[r % len(own)] for name, own in beliefs.items()} for r in range(count + 3)
        ]
        runs = [_outcomes(rows, repeats[r : r + 4], memory, in_order) for r in range(count)]
        each = zip(*runs, strict=True)
        return cls(
            rows, [Belief.pooled(o) if isinstance(o[0], Belief) else np.mean(o, 0) for o in each]
        )

    def _of(self, responses: pd.Series) -> Array:
        out = np.full((len(responses), SDS_CENTS.size), np.nan)
        for own, outcome, task, response in zip(
            out, self.outcomes, self.rows["task"], responses, strict=True
        ):
            if isinstance(response, str) and isinstance(task, Match):
                own[:] = density(outcome, np.array([float(response)]))[:, 0]
            elif isinstance(response, str):
                own[:] = outcome[:, task.responses.index(response)]
        return out

    @cached_property
    def given(self) -> Array:
        """(row, sd): the probability of the listener's response, or NaN if there is none."""
        return self._of(self.rows["response"])

    @cached_property
    def counted(self) -> Array:
        """(row, sd): that of the response which the curves count, or NaN for a match."""
        return self._of(self.rows["counted"])

    @cached_property
    def guesses(self) -> Array:
        """Each row's `guess`."""
        return np.array(list(map(guess, self.rows["task"])))

    def with_lapses(self, table: Array, noise: Noise) -> Array:
        """For each row of `given` or `counted`."""
        return table[:, noise.place] + noise.lapse * (self.guesses - table[:, noise.place])

    def pooled_fit(self, lapse: float | None, sd_cents: float) -> Noise:
        """By maximum likelihood, for all the listeners as one. With no responses it is what is given."""
        if not (answered := self.rows["response"].notna().to_numpy()).any():
            return Noise(int(np.abs(SDS_CENTS - sd_cents).argmin()), lapse or 0.0)
        guesses = self.guesses[answered]

        def best(own: Array) -> tuple[float, float]:
            def cost(rate: float) -> float:
                return -float(np.log(own + rate * (guesses - own)).sum())

            rate = lapse or float(optimize.minimize_scalar(cost, bounds=(1e-6, 1)).x)
            return cost(rate), rate

        costs, rates = np.transpose(list(map(best, self.given[answered].T)))
        place = int(np.argmax(costs < costs.min() + _NO_BETTER))
        return Noise(place, float(rates[place]))
