"""All that is made of a table's trials once its sounds are heard: predictions, fits, curves and words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ....models.beliefs import Belief
from ..design import Analysis, Finding, Heard
from ..observers import Observer
from ..outputs import shown
from ..setting_grid import SettingGrid
from ..summaries import Estimate, bootstrap
from ..tasks import Match
from . import curves, figures
from .decisions import between
from .hierarchy import Fitted, ranking
from .layout import MATCH, WINDOW_COLUMNS, Layout
from .predictions import Noise, Predicted

_SURE = 2.0
"""In standard errors: a smaller difference between two models is too close to call."""


@dataclass(frozen=True, eq=False)
class Study:
    """A table, and how its responses are to be fitted."""

    layout: Layout
    lapse: float | None
    in_order: bool
    fit: bool
    grid: SettingGrid | None

    @property
    def rows(self) -> pd.DataFrame:
        """The layout's."""
        return self.layout.rows

    def variants(self, observer: Observer) -> list[Observer]:
        """Those that must hear the sounds for one model."""
        return self.grid.variants(observer) if self.grid else [observer]

    def analyse(self, heard: Heard) -> Analysis:
        """Every output."""
        found = Analysis()
        predicted: dict[str, Predicted] = {}
        noises: dict[str, Noise] = {}
        for name, observer in heard.observers.items():
            heard.progress("predicting the responses", len(predicted), len(heard.observers))
            memory = observer.memory(np.quantile(self.layout.ranges_hz, [0, 1]).tolist())
            predicted[name] = Predicted.of(self.rows, heard.of(name), memory, self.in_order)
            noises[name] = predicted[name].pooled_fit(self.lapse, observer.decision_sd_cents)
            if not memory.keeps_anything and (self.in_order or self.rows["context"].any()):
                found.summary.append(f"{name} has no memory, so it hears each sound alone.")
        points = [*curves.observed(self.rows)]
        for name, own in predicted.items():
            points += curves.modelled(name, own, noises[name])
        tables = [
            self._predictions(name, heard.of(name), predicted[name], noises[name])
            for name in noises
        ]
        found.tables |= {"predictions": pd.concat(tables), "psychometric": pd.DataFrame(points)}
        models = {name: (own, noises[name].sd_cents) for name, own in predicted.items()}
        found.figures["psychometric"] = figures.pooled(
            self.rows, pd.DataFrame(points), models, self.layout.x
        )
        if (self.rows["measure"] == MATCH).any():
            found.tables["matches"] = pd.concat(self._matches(models))
        if self.rows["response"].notna().any():
            self._add_pooled(found, predicted, noises)
        else:
            found.summary.append(
                "The table has no responses, so these are the models' predictions."
            )
        if self.fit:
            self._add_listeners(found, heard, predicted)
        return found

    def _predictions(
        self, model: str, answers: pd.DataFrame, predicted: Predicted, noise: Noise
    ) -> pd.DataFrame:
        rows = self.rows
        likeliest = (
            _likeliest(*pair, noise) for pair in zip(rows["task"], predicted.outcomes, strict=True)
        )
        columns = rows[list(WINDOW_COLUMNS)].assign(model=model).join(pd.DataFrame(likeliest))
        pitches = answers.groupby("stimulus")["f0_hz"].quantile(0.5, interpolation="lower")
        columns["predicted_f0_hz"] = rows["stimuli"].str[0].map(pitches)
        if rows["response"].notna().any():
            columns["log_likelihood"] = np.log(predicted.with_lapses(predicted.given, noise))
        ours = [*columns, "version", "spec"]
        theirs = self.layout.written.rename(columns={name: f"{name} (table)" for name in ours})
        return pd.concat([theirs, columns], axis=1)

    def _matches(self, models: dict[str, tuple[Predicted, float]]) -> Iterator[pd.DataFrame]:
        rows = self.rows[self.rows["measure"] == MATCH]
        for model, (predicted, sd_cents) in models.items():
            for (curve, x), at in rows.groupby(["curve", "x"], sort=False):
                hz, shares = curves.matches(predicted, at, sd_cents)
                table = pd.DataFrame(
                    {"model": model, "curve": curve, "x": x, "f0_hz": hz, "share": shares}
                )
                yield table[shares > 1e-4]

    def _add_pooled(
        self, found: Analysis, predicted: dict[str, Predicted], noises: dict[str, Noise]
    ) -> None:
        answered, totals = self.rows["response"].notna(), []
        for model, own in predicted.items():
            noise = noises[model]
            logs = np.log(own.with_lapses(own.given, noise)[answered])
            fitted = {"lapse": noise.lapse, "spread_cents": noise.sd_cents}
            totals.append(
                {"model": model, "responses": logs.size, "log_likelihood": logs.sum()} | fitted
            )
            expected = f"{np.log(own.guesses[answered]).sum():.1f} by guessing"
            words = "log-likelihood of the responses", expected, f"nats, over {logs.size} responses"
            note = f"Decision noise {noise.sd_cents:.3g} cents, lapse rate {noise.lapse:.3f}."
            finding = Finding(*words, *bootstrap(np.sum, [logs]), "Higher is better.", None, note)
            found.findings += [] if self.fit else [(model, finding)]
        found.tables["likelihoods"] = pd.DataFrame(totals)
        best = max(totals, key=lambda row: row["log_likelihood"])
        if not self.fit:
            found.summary.append(
                f"With all listeners as one, {best['model']} makes the responses likeliest, with a "
                f"decision noise of {shown(best['spread_cents'])} cents and lapses of {best['lapse']:.3f}."
            )

    def _add_listeners(
        self, found: Analysis, heard: Heard, predicted: dict[str, Predicted]
    ) -> None:
        fits: dict[str, Fitted] = {}
        points: list[Any] = []
        thresholds: list[Any] = []
        for model, names in heard.variants.items():
            heard.progress("fitting the listeners", len(fits), len(heard.variants))
            grid = self.grid if len(names) > 1 else None
            fits[model] = Fitted.of(
                [predicted[name] for name in names], grid, self.lapse, heard.seed
            )
            own = curves.by_listener(model, fits[model], heard.seed)
            points, thresholds = points + own[0], thresholds + own[1]
            found.traces[f"fit-{len(fits)}"] = fits[model].trace
            fits[model].trace.attrs["model"] = model
        listeners = pd.concat(fit.listeners().assign(model=model) for model, fit in fits.items())
        first = ["listener", "model"]
        found.tables["listeners"] = listeners[[*first, *listeners.columns.drop(first)]]
        found.tables["comparison"] = ranks = ranking(fits)
        for name, table in {"listener-curves": points, "thresholds": thresholds}.items():
            found.tables |= {name: pd.DataFrame(table)} if table else {}
        figure = figures.by_listener(self.rows, pd.DataFrame(points), fits, self.layout.x)
        found.figures = {"listeners": figure} | found.figures
        found.summary += _in_words(ranks, fits, listeners)
        found.findings += [(row.model, _rank(row, fits[row.model])) for row in ranks.itertuples()]
        found.shown["Each listener, with 95% intervals"] = _for_the_page(
            listeners, thresholds, self.layout.x
        )


def _likeliest(task: Any, outcome: Any, noise: Noise) -> dict[str, Any]:
    """The likeliest response and its probability, or the median match and that of one within 50 cents."""
    if not isinstance(task, Match):
        chances = outcome[noise.place]
        return {"prediction": task.responses[chances.argmax()], "p_prediction": chances.max()}
    own: Belief = outcome
    hz = np.exp(np.quantile(own.log_f0, 0.5, weights=own.chances, method="inverted_cdf"))
    near = between(own, hz * 2 ** (np.array([-1, 1]) / 24), np.array([noise.sd_cents]))[0, 1]
    return {"prediction": f"{hz:.8g}", "p_prediction": near}


def _rank(row: Any, fit: Fitted) -> Finding:
    gap = -abs(row.elpd_diff)
    return Finding(
        "prediction of each response from the others",
        "0 for the best model",
        "nats beside the best" + f", with a standard error of {shown(row.dse)}" * bool(row.dse),
        *Estimate(
            gap + 0.0, *((gap - 1.96 * row.dse, gap + 1.96 * row.dse) if row.dse else [np.nan] * 2)
        ),
        "Higher is better.",
        None,
        fit.doubt,
    )


def _span(values: Any) -> str:
    return " to ".join(dict.fromkeys(map(shown, (min(values), max(values)))))


def _in_words(ranks: pd.DataFrame, fits: dict[str, Fitted], listeners: pd.DataFrame) -> list[str]:
    best, *others = ranks.itertuples()
    words, own, fit = [], listeners[listeners["model"] == best.model], fits[best.model]
    if others:
        gap = f"{shown(abs(others[0].elpd_diff))} nats, with a standard error of {shown(others[0].dse)}"
        close = (
            ""
            if abs(others[0].elpd_diff) > _SURE * others[0].dse
            else " That is too close to call."
        )
        words.append(
            f"{best.model} predicts the responses best: ahead of {others[0].model} by {gap}.{close}"
        )
    words.append(
        f"Under {best.model}, the decision noise of the {len(own)} listener{'s' * (len(own) > 1)} is "
        f"{_span(own['decision_sd_cents'])} cents, and the lapse rate is {_span(own['lapse'])}."
    )
    if fit.grid:
        words.append(f"{fit.grid.key} is {_text(own.iloc[0], fit.grid.key)}.")
    words.append(
        "Dots are the listeners' responses. Bands hold 95% of what each fitted model would give."
    )
    if len(own) > figures.MOST_PANELS:
        words.append(f"The first {figures.MOST_PANELS} curves are drawn.")
    return words + [f"{model}: {one.doubt}" for model, one in fits.items() if one.doubt]


def _text(row: Any, name: str, ends: tuple[str, str] | None = None) -> str:
    low, high = (row[end] for end in ends or (f"{name}_low", f"{name}_high"))
    return "not reached" if np.isnan(low) else f"{shown(row[name])} ({shown(low)} to {shown(high)})"


def _for_the_page(
    listeners: pd.DataFrame, thresholds: list[dict[str, Any]], x: str
) -> pd.DataFrame:
    columns = {"Decision noise (cents)": "decision_sd_cents", "Lapse rate": "lapse"}
    rows = {
        (row["listener"], row["model"]): {
            title: _text(row, name) for title, name in columns.items()
        }
        for row in listeners.to_dict("records")
    }
    for one in thresholds:
        if one["quantity"] == "threshold":
            title = ", ".join(filter(None, [f"Threshold in {x}", one["curve"]]))
            rows[one["listener"], one["model"]][title] = _text(one, "value", ("low", "high"))
    table = pd.DataFrame.from_dict(rows, "index").fillna("")
    return table.rename_axis(["Listener", "Model"]).reset_index()
