"""Models beside listeners on a user's own trials: predictions, likelihoods and curves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

from ...inference.plots.axes import as_text
from ...models.arrays import Array
from ...models.messages import hint
from . import drawing
from .design import Finding
from .observers import Observer
from .spreadsheet import key_of
from .summaries import Estimate, bootstrap, cents, mean, share
from .tasks import Match, Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LISTENERS = "(listeners)"
WINDOW_COLUMNS = ("window_start_s", "window_duration_s", "window_channel")
_MOST_CURVES = 8
_SPREADS_CENTS = np.geomspace(1, 600, 60)


class Fit(NamedTuple):
    """The probability of each response, or for a match its density per cent, and what was fitted."""

    probabilities: Array
    lapse: float
    spread_cents: float


def chance(task: Task) -> float:
    """The probability of a guess, or for a match its density per cent."""
    if isinstance(task, Match):
        return float(1 / cents(task.high_hz, task.low_hz))
    return 1 / len(task.responses)


def fit_responses(
    tasks: list[Task], responses: list[str], answers: list[list[str]], lapse: float | None
) -> Fit:
    """P(response) = (1 − λ)·p + λ·chance, where p is the share of the model's answers that agree.

    For a match, p is a Gaussian in cents around each answer. Its SD and λ maximise the likelihood.
    """
    spreads = _SPREADS_CENTS if any(isinstance(task, Match) for task in tasks) else [np.nan]
    agreement = np.empty((len(spreads), len(tasks)))
    for i, (task, response, own) in enumerate(zip(tasks, responses, answers, strict=True)):
        if isinstance(task, Match):
            z = cents(np.array(own, float), float(response)) / _SPREADS_CENTS[:, None]
            agreement[:, i] = np.exp(-0.5 * z**2).mean(axis=1) / _SPREADS_CENTS / np.sqrt(2 * np.pi)
        else:
            agreement[:, i] = own.count(response) / len(own)
    guesses = np.array(list(map(chance, tasks)))

    def best(p: Array, spread: float) -> Fit:
        def cost(rate: float) -> float:
            return -float(np.log(p + rate * (guesses - p)).sum())

        rate = lapse or float(optimize.minimize_scalar(cost, bounds=(1e-6, 1)).x)
        return Fit(p + rate * (guesses - p), rate, float(spread))

    return max(
        map(best, agreement, spreads, strict=True), key=lambda fit: np.log(fit.probabilities).sum()
    )


@dataclass(frozen=True, eq=False)
class Responses:
    """A table's rows.

    Attributes
    ----------
    rows
        The `stimulus`, `task`, `response` and window of each, with its place `x` on its `curve`.
    written
        The table as the user wrote it.
    """

    rows: pd.DataFrame
    written: pd.DataFrame
    x: str
    lapse: float | None

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        written: pd.DataFrame,
        conditions: pd.DataFrame,
        x: str | None,
        by: list[str] | None,
        lapse: float | None,
    ) -> Responses:
        """Unless they are named, the curves follow the user's own columns that describe the sound."""
        headings = {key_of(heading): heading for heading in conditions}
        for name in [*([x] if x else []), *(by or [])]:
            if key_of(name) not in headings:
                raise ValueError(f"there is no column '{name}'{hint(name, headings.values())}")
        fixed = conditions.groupby(rows["stimulus"]).nunique().max() == 1
        counts = conditions.nunique()
        varied = [c for c in conditions.attrs["own"] if fixed[c] and counts[c] > 1]
        numeric = [c for c in varied if conditions[c].dtype == float]
        # A column with a value for every row is more likely to number the trials than to be a level.
        ranked = sorted(numeric, key=lambda c: (counts[c] < len(rows), counts[c]), reverse=True)
        along = headings[key_of(x)] if x else [*ranked, *varied, headings["file"]][0]
        apart = [headings[key_of(name)] for name in by or []]
        for column in varied if by is None else []:
            groups = conditions.groupby([*apart, column])
            if (
                column != along
                and groups.ngroups <= _MOST_CURVES
                and groups[along].nunique().min() > 1
            ):
                apart.append(column)
        labels = [", ".join(f"{c} {row[c]}" for c in apart) for _, row in written.iterrows()]
        return cls(rows.assign(x=conditions[along], curve=labels), written, along, lapse)

    def _answers(self, results: pd.DataFrame) -> list[list[str]]:
        """One model's responses to each row's stimulus."""
        return list(self.rows["stimulus"].map(results.groupby("stimulus")["response"].agg(list)))

    def _fit(self, results: pd.DataFrame) -> Fit | None:
        given, answers = self.rows.dropna(subset="response"), self._answers(results)
        if given.empty:
            return None
        own = [answers[i] for i in given.index]
        return fit_responses(list(given["task"]), list(given["response"]), own, self.lapse)

    def findings(self, results: pd.DataFrame, observer: Observer) -> list[Finding]:
        """The log-likelihood of the listeners' responses, if the table has any."""
        if (fit := self._fit(results)) is None:
            return []
        logs = np.log(fit.probabilities)
        guessing = np.log(list(map(chance, self.rows.dropna(subset="response")["task"]))).sum()
        note = f"Lapse rate {fit.lapse:.3f}" + ("" if self.lapse else ", fitted") + "."
        if np.isfinite(fit.spread_cents):
            note += f" Matches scatter by {fit.spread_cents:.3g} cents, fitted."
        return [
            Finding(
                "log-likelihood of the responses",
                f"{guessing:.1f} by guessing",
                f"nats, over {logs.size} responses",
                *bootstrap(np.sum, [logs]),
                "Higher is better.",
                None,
                note,
            )
        ]

    def tables(self, results: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each model's prediction for each row, the likelihoods, and the points of the curves."""
        predictions, likelihoods = [], []
        for model, own in results.groupby("model", sort=False):
            answers, fit = self._answers(own), self._fit(own)
            heard = own.groupby("stimulus")["f0_hz"].quantile(0.5, interpolation="lower")
            columns = pd.DataFrame(map(_prediction, self.rows["task"], answers, strict=True))
            columns = self.rows[list(WINDOW_COLUMNS)].assign(model=model).join(columns)
            columns["predicted_f0_hz"] = self.rows["stimulus"].map(heard)
            if fit is not None:
                logs = np.log(fit.probabilities)
                columns.loc[self.rows["response"].notna(), "log_likelihood"] = logs
                totals = {"model": model, "responses": logs.size, "log_likelihood": logs.sum()}
                likelihoods.append(totals | {"lapse": fit.lapse, "spread_cents": fit.spread_cents})
            ours = [*columns, "version", "spec"]
            theirs = self.written.rename(columns={name: f"{name} (table)" for name in ours})
            predictions.append(pd.concat([theirs, columns], axis=1))
        tables = {"predictions": pd.concat(predictions), "psychometric": self._points(results)}
        return tables | ({"likelihoods": pd.DataFrame(likelihoods)} if likelihoods else {})

    def _points(self, results: pd.DataFrame) -> pd.DataFrame:
        """The share of highest responses, or the geometric mean of the matches."""
        sources: list[tuple[Any, pd.DataFrame]] = [(LISTENERS, self.rows.dropna(subset="response"))]
        stimuli = self.rows.drop(columns="response").drop_duplicates(["stimulus", "x", "curve"])
        for model, own in results.groupby("model", sort=False):
            sources.append((model, stimuli.merge(own[["stimulus", "response"]])))
        points = []
        for model, rows in sources:
            measures = pd.Series(list(map(_measure, rows["task"])), rows.index, dtype=object)
            for (measure, curve, x), at in rows.groupby([measures, "curve", "x"], sort=False):
                if isinstance(at["task"].iloc[0], Match):
                    estimate = Estimate(*np.exp(mean(np.log(at["response"].astype(float)))))
                else:
                    estimate = share(
                        [r == t.responses[-1] for t, r in at[["task", "response"]].values]
                    )
                place = {"model": model, "measure": measure, "curve": curve, "x": x, "n": len(at)}
                points.append(place | estimate._asdict())
        return pd.DataFrame(points)

    def figure(self, results: pd.DataFrame) -> Figure:
        """A panel for each curve, with the listeners in black."""
        points = self._points(results)
        if points["x"].dtype == float:
            points = points.sort_values("x", kind="stable")
        else:
            points["x"] = points["x"].map(as_text)
        panels = dict(list(points.groupby(["measure", "curve"], sort=False)))
        figure, axes = drawing.wrapped(len(panels), 3)
        colours = {model: f"C{i}" for i, model in enumerate(results["model"].unique())}
        for ((measure, curve), own), ax in zip(panels.items(), axes, strict=True):
            for model, line in own.groupby("model", sort=False):
                estimates = {p.x: Estimate(p.value, p.low, p.high) for p in line.itertuples()}
                drawing.curve(ax, estimates, model, color=colours.get(model, "black"))
            ax.set(xlabel=as_text(self.x), ylabel=measure, title=as_text(curve))
            if points["x"].dtype != float:
                ax.tick_params("x", labelrotation=60)
            if str(measure).startswith("share"):
                ax.set_ylim(-0.03, 1.03)
            drawing.legend(ax)
        return figure


def _measure(task: Task) -> str:
    return "match (Hz)" if isinstance(task, Match) else "share of highest responses"


def _prediction(task: Task, answers: list[str]) -> dict[str, Any]:
    """The commonest answer and its share, or the median match and the share within 50 cents of it."""
    if not isinstance(task, Match):
        commonest = max(task.responses, key=answers.count)
        return {"prediction": commonest, "p_prediction": answers.count(commonest) / len(answers)}
    middle = sorted(answers, key=float)[(len(answers) - 1) // 2]
    near = np.abs(cents(np.array(answers, float), float(middle))) < 50
    return {"prediction": middle, "p_prediction": near.mean()}
