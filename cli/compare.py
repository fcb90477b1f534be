"""``bayespitch compare``."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ..inference.limits import MAX_REPEATS
from . import sounds, terminal
from .outputs import Force, Outputs
from .sounds import inputs

if TYPE_CHECKING:
    import xarray as xr


@terminal.refusals()
def compare(
    files: Annotated[
        list[Path],
        inputs("Sound files, folders, or responses as .nc files."),
    ],
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME|PATH", help="Repeat it for each model. [default: coupled, uncoupled]"),
    ] = None,
    method: Annotated[
        Literal["laplace", "hais", "smc"],
        Option(help="Laplace's method is fast, and the samplers bound its error."),
    ] = "laplace",
    gradients: sounds.Gradients = None,
    repeats: Annotated[
        int,
        Option(min=1, max=MAX_REPEATS, metavar="N", help="Hearings of each sound, with new noise."),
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
    """Say which of some models best explains your sounds.

    Unless a model sets its SNR, the factors are also shown at other SNRs, and with it integrated out.
    """
    import xarray as xr

    from ..inference import comparison, sensitivity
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
            varied = None
            if not sweep and any(map(sensitivity.snr_is_open, models)):
                firsts = (responses[0] for responses in hearings)
                varied = sensitivity.snr_sensitivity(firsts, models, progress=progress)
        records = _records(tables[-1], varied)
        if json:
            for record in records:
                terminal.emit(record | setting | {"method": method, "n_sounds": len(hearings)})
        else:
            print(f"{key} = {value}\n" * bool(sweep) + _text(records), flush=True)
    if figure:
        from ..analysis.model_plots import plot_comparison

        labels = xr.DataArray([str(value) for value in values], dims="value")
        table = xr.concat(tables, labels).assign_attrs(key=key) if sweep else tables[0]
        figure.write_figure(lambda: [plot_comparison(table)])


def _records(table: xr.Dataset, varied: xr.Dataset | None) -> list[dict[str, Any]]:
    rows = table.drop_dims("sound").to_dataframe().reset_index()
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    if varied is not None:
        varied = varied - varied.isel(model=int(table["log_marginal"].values.argmax()))
    for index, record in enumerate(records):
        if table.attrs["method"] == "laplace":
            record["converged"] = None
        if varied is not None:
            factors = varied["log_bayes_factor"][index].to_series()
            record["log_bayes_factor_by_snr_db"] = {f"{db:g}": f for db, f in factors.items()}
            record["log_bayes_factor_any_snr"] = float(varied["integrated"][index])
    return records


def _text(records: list[dict[str, Any]]) -> str:
    width = max(len(name) for name in ["model", *(record["model"] for record in records)])
    lines = [
        f"{'model':{width}}  log evidence    error  log Bayes factor  seed SD  probability   margin"
    ]
    for row in records:
        error = "unknown" if row["se"] is None else f"{row['se']:.2f}"
        spread = "-" if row["seed_sd"] is None else f"{row['seed_sd']:.2f}"
        remark = "" if row["resolved"] else "  unresolved"
        if row["converged"] is False:
            remark += ": the sampler has not converged; raise --gradients"
        lines.append(
            f"{row['model']:{width}}  {row['log_evidence']:12.2f}  {error:>7}  "
            f"{row['log_bayes_factor']:16.2f}  {spread:>7}  {row['probability']:11.3g}  "
            f"{row['margin']:7.2f}{remark}"
        )
    return "\n".join(lines + _snr_lines(records, width))


def _snr_lines(records: list[dict[str, Any]], width: int) -> list[str]:
    if not (snrs := records[0].get("log_bayes_factor_by_snr_db")):
        return []
    lines = [
        "",
        "The log Bayes factor by Laplace, for other values of sound.snr_db than the default, 0:",
    ]
    lines.append(
        f"{'model':{width}}" + "".join(f"{db + ' dB':>10}" for db in snrs) + "  integrated out"
    )
    flips = False
    for row in records:
        factors = [*row["log_bayes_factor_by_snr_db"].values(), row["log_bayes_factor_any_snr"]]
        cells = "".join(f"{factor:10.1f}" for factor in factors[:-1])
        lines.append(f"{row['model']:{width}}{cells}  {factors[-1]:14.1f}")
        flips |= max(factors) > row["margin"]
    return lines + ["Which model wins depends on the SNR."] * flips
