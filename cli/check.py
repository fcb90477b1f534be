"""``bayespitch check``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..inference.limits import check_sampled
from . import sounds, terminal
from .outputs import Force, Outputs, output_paths
from .sounds import inputs


@terminal.refusals()
def check(
    file: Annotated[Path, inputs("A sound file.")],
    f0: Annotated[
        list[float], Option(metavar="HZ", help="A pitch to check; repeat it for several.")
    ],
    model: sounds.Model = "steady",
    gradients: sounds.Gradients = None,
    start: sounds.Start = None,
    duration: sounds.Duration = None,
    channel: sounds.Channel = None,
    seed: sounds.Seed = None,
    json: sounds.Json = False,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw the estimates.")] = None,
    out: Annotated[Path | None, Option(metavar="NC", help="Save every run as netCDF.")] = None,
    force: Force = False,
) -> None:
    """Check the fast estimate of the evidence against two samplers.

    The estimate is by Laplace's method, and the samplers are annealed importance sampling (HAIS)
    and sequential Monte Carlo (SMC).
    Each pitch takes some minutes on the default 80 ms, and about half a minute on 20 ms.
    """
    from ..models.loading import load_spec
    from ..models.messages import printable

    spec, name, outputs = load_spec(model), str(file), Outputs("check", force, [file, model])
    figure = plot and outputs.figure(*output_paths(plot, [name], ".png"), file)
    saved = out and outputs.claim(*output_paths(out, [name], ".nc"), file)
    (response,), source = sounds.Selection(start, duration, channel, seed).hear(name, spec)

    check_sampled(response.sizes["time"])  # before the wait for PyMC
    from ..inference.sampling.check import check_evidence

    with terminal.progress_bar() as progress:
        result = check_evidence(
            response, spec, f0, gradients=gradients, seed=source["seed"], progress=progress
        )
    if json:
        for summary in result.summaries():
            terminal.emit(source | {"model": spec.name} | summary)
    else:
        text = repr(result).replace(", or choose another `start`", "")
        print(text.replace("`gradients`", "--gradients"), flush=True)
    if saved:
        about = {key: printable(value) for key, value in source.items()}
        result.to_netcdf(saved.path, stamp=saved.stamp, **about)
    if figure:
        figure.write_figure(result.plot)
