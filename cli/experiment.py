"""``bayespitch experiment``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from . import sounds, terminal
from .outputs import folder

if TYPE_CHECKING:
    from ..analysis.experiments.runner import Results

_FOR_BLANKS = "A table's {}, where its rows give none."


@terminal.refusals()
def experiment(
    name: Annotated[
        str,
        Argument(
            metavar="NAME|TRIALS.csv",
            help="thesis, five, limens, periphery, two-pitches, context, tonality, coding, or a table.",
        ),
    ],
    out: Annotated[Path, folder("A new folder, or one to resume or add to.")],
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|PATH", help="A preset, a rival or a TOML spec; repeat it for several."
        ),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Run fewer trials.")] = False,
    json: sounds.Json = False,
    force: Annotated[
        bool,
        Option("--force", help="Replace other results or files, and rerun what a change affects."),
    ] = False,
    human: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The listeners' tables, for five, limens, context and tonality."
        ),
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Seed of the sounds and the nerve.")] = 0,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes. [default: one for each core]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on a Dask cluster.")
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help=_FOR_BLANKS.format("task"))] = None,
    options: Annotated[
        str | None, Option(metavar="HZ,HZ", help=_FOR_BLANKS.format("options_hz"))
    ] = None,
    reference: Annotated[
        float | None, Option(metavar="HZ", help=_FOR_BLANKS.format("reference_hz"))
    ] = None,
    repeats: Annotated[
        int | None,
        Option(
            metavar="N", min=1, help="Nerve responses to each of a table's sounds. [default: 10]"
        ),
    ] = None,
    x: Annotated[
        str | None, Option(metavar="COLUMN", help="The column along a table's curves.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column that tells the curves apart.")
    ] = None,
    lapse: Annotated[
        float | None, Option(metavar="P", help="The listeners' lapse rate. [default: fitted]")
    ] = None,
    fit: Annotated[
        bool,
        Option("--fit", help="Fit each listener's decision noise and lapses, and rank the models."),
    ] = False,
    fit_setting: Annotated[
        str | None,
        Option(
            metavar="KEY=A,B,…",
            help="Also fit one setting over a grid, as in ear.noise_sd=0.5,1,2.",
        ),
    ] = None,
    in_order: Annotated[
        bool, Option("--in-order", help="Each listener's earlier rows are the context of the next.")
    ] = False,
) -> None:
    """Run listening experiments on models, and write a report.

    The thesis's experiments also run alone: pure-tones, duration, missing-fundamental, alternating-phase,
    rippled-noise, pitch-shift, modulated-noise, transposed-tones, edge-pitch, mistuned-harmonics,
    click-trains, modulated-tone, lowest-rank and spectral-regions.
    """
    for_tables: dict[str, Any] = {"x": x, "by": by, "lapse": lapse, "fit_setting": fit_setting}
    for_tables |= {"fit": fit, "in_order": in_order}
    if Path(name).is_file() or Path(name).suffix:
        from ..analysis.experiments.table import read_trials

        if human is not None:
            raise ValueError("--human is not for a table of trials, which has its own responses")
        options = options and options.replace(",", ";")
        defaults = {
            "task": task,
            "options_hz": options,
            "reference_hz": reference and f"{reference:e}",
        }
        repeats = repeats or (3 if quick else 10)
        todo = [read_trials(name, defaults, repeats=repeats, **for_tables)]
    else:
        from ..analysis.experiments.catalogue import built_in

        todo = built_in(name, quick, human)
        given = {"task": task, "options": options, "reference": reference, "repeats": repeats}
        for option, value in (given | for_tables).items():
            if value is not None and value is not False:
                raise ValueError(
                    f"--{option.replace('_', '-')} is for a table of trials, not for '{name}'"
                )
    from ..analysis.experiments import catalogue, runner  # only now, so that a refusal is quick

    with terminal.progress_bar() as progress:
        results = runner.run_experiment(
            todo,
            out,
            model or (),
            title=catalogue.TITLES.get(name),
            seed=seed,
            force=force,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    _show(results, json)


def _show(results: Results, json: bool) -> None:
    from importlib.metadata import version

    from ..analysis.experiments import outputs

    findings = results.findings
    if json:
        for row in findings.to_dict("records"):
            unknown = {
                k: None for k, v in row.items() if isinstance(v, float) and not math.isfinite(v)
            }
            specs = {"version": version("bayespitch"), "spec": results.models.get(row["model"])}
            terminal.emit(row | unknown | specs)
    elif len(findings):
        lines = [("finding", "model", "observed", "reproduced")]
        for f in findings.itertuples():
            lines.append((f.finding, f.model, outputs.observed_text(f), f.verdict))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())
    if kept := outputs.other_releases(results.trials, version("bayespitch")):
        terminal.say(kept)
    for sentence in results.summary:
        terminal.say(sentence)
    terminal.say(f"{outputs.tally(findings)} The report is {results.report}".strip())
