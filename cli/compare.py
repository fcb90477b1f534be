"""``bayespitch compare``."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ..inference.limits import MAX_REPEATS
from . import sounds, terminal
from .outputs import Force, Outputs

if TYPE_CHECKING:
    import xarray as xr


@terminal.refusals()
def compare(
    files: Annotated[
        list[Path],
        Argument(help="Sound files, folders, or responses as .nc files.", readable=False),
    ],
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME|PATH", help="Repeat it for each model. [default: coupled, uncoupled]"),
    ] = None,
    method: Annotated[
        Literal["laplace", "hais", "smc"], Option(help="How to integrate.")
    ] = "laplace",
    gradients: sounds.Gradients = 50_000,
    repeats: Annotated[
        int, Option(min=1, max=MAX_REPEATS, metavar="N", help="Nerve-noise seeds for each sound.")
    ] = 3,
    sweep: Annotated[
        str | None,
        Option(metavar="KEY=VALUES", help="Vary a prior setting, as in sound.snr_db=-10,0,10."),
    ] = None,
    start: sounds.Start = None,
    duration: sounds.Duration = None,
    channel: sounds.Channel = None,
    seed: sounds.Seed = None,
    json: sounds.Json = False,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw the Bayes factors.")] = None,
    force: Force = False,
) -> None:
    """Compare models by their evidence, summed over the sounds."""
    import xarray as xr

    from ..inference import comparison
    from ..models.loading import load_spec
    from ..models.response import load_response

    specs = [load_spec(name) for name in model or ["coupled", "uncoupled"]]
    key, values = comparison.parse_sweep(sweep) if sweep else ("", [None])
    variants = comparison.swept(specs, key, values) if sweep else [specs]
    names, selection = sounds.expand(files), sounds.Selection(start, duration, channel, seed)
    figure = plot and Outputs("compare", force, [*names, *(model or [])]).figure(plot, *files)
    hearings: list[Sequence[xr.DataArray]] = []
    for name in names:
        if not name.lower().endswith(".nc"):
            hearings.append(selection.hear(name, comparison.shared_ear(specs), repeats)[0])
        elif (start, duration, channel) == (None, None, None):
            hearings += [[response] for response in load_response(name)]
        else:
            raise ValueError(
                f"{name}: a response is used whole, with no --start, --duration or --channel"
            )
    tables = []
    for value, models in zip(values, variants, strict=True):
        setting = {"key": key, "value": str(value) if value == math.inf else value} if sweep else {}
        with terminal.progress_bar(f"{key} = {value}" if sweep else "") as progress:
            tables.append(
                comparison.compare_repeats(hearings, models, method, gradients, seed or 0, progress)
            )
        if json:
            for record in _records(tables[-1]):
                terminal.emit(record | setting | {"method": method, "n_sounds": len(hearings)})
        else:
            print(f"{key} = {value}\n" * bool(sweep) + _text(tables[-1]), flush=True)
    if figure:
        from ..analysis.model_plots import plot_comparison

        labels = xr.DataArray([str(value) for value in values], dims="value")
        table = xr.concat(tables, labels).assign_attrs(key=key) if sweep else tables[0]
        figure.write_figure(lambda: [plot_comparison(table)])


def _records(table: "xr.Dataset") -> list[dict[str, Any]]:
    rows = table.drop_dims("sound").to_dataframe().reset_index()
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def _text(table: "xr.Dataset") -> str:
    records = _records(table)
    width = max(len(name) for name in ["model", *(record["model"] for record in records)])
    lines = [f"{'model':{width}}  log evidence  MC error  log Bayes factor  seed SD  probability"]
    for row in records:
        spread = "-" if row["seed_sd"] is None else f"{row['seed_sd']:.2f}"
        remark = "" if row["resolved"] else "  unresolved"
        remark += "" if row["converged"] else ": the sampler has not converged; raise --gradients"
        lines.append(
            f"{row['model']:{width}}  {row['log_evidence']:12.2f}  {row['se']:8.2f}  "
            f"{row['log_bayes_factor']:16.2f}  {spread:>7}  {row['probability']:11.3g}{remark}"
        )
    return "\n".join(lines)
