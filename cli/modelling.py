"""``bayespitch model``, ``simulate`` and ``fit-coupling``."""

import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from . import sounds, terminal
from .outputs import Force, Outputs

Source = Annotated[
    str | None,
    Argument(metavar="[NAME|PATH]", help="A preset, such as natural or coupled, or a TOML spec."),
]


@terminal.refusals()
def model(source: Source = "natural") -> None:
    """Print a resolved spec, with the model's graph as comments: the output is itself a spec."""
    from ..models.loading import load_spec

    spec = load_spec(source or "natural")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as TOML is, whatever the terminal
    print(spec.to_toml(), flush=True)

    from ..models.graph import build_model
    from ..models.outline import outline

    graph = outline(build_model(spec, duration_s=16 / spec.sound.sample_rate_hz))
    print("\n".join(f"# {line}" for line in ["The model's graph:", *graph.splitlines()]))


@terminal.refusals()
def simulate(
    out: Annotated[Path, Option("--out", "--out-dir", metavar="DIR", help="Where to write.")],
    source: Source = None,
    model: Annotated[
        str | None, Option(metavar="NAME|PATH", help="The same as the argument.")
    ] = None,
    draws: Annotated[int, Option(min=1, max=1000, metavar="N", help="How many sounds.")] = 4,
    duration: Annotated[float, Option(metavar="S", help="Their length, in seconds.")] = 0.08,
    f0: Annotated[float | None, Option(metavar="HZ", help="Fix the pitch.")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seed of the draws.")] = 0,
    force: Force = False,
) -> None:
    """Draw sounds from a model: WAV files, a figure, and every variable in draws.nc."""
    from ..inference.saving import file_attributes, write_netcdf
    from ..models.loading import load_spec

    if source and model:
        raise ValueError("name the model once: as the argument, or with --model")
    spec = load_spec(source or model or "natural")
    outputs, recipe = Outputs("simulate", force), f"{spec.to_toml()} {duration} {f0} {seed}"
    table, figure, *waves = (
        outputs.claim(out / name, recipe)
        for name in ["draws.nc", "draws.png", *(f"draw-{i:03d}.wav" for i in range(draws))]
    )

    from ..models import simulation

    with terminal.progress_bar("drawing"):
        drawn = simulation.simulate(spec, duration, draws, f0_hz=f0, seed=seed)
    about = file_attributes(spec) | {"seed": str(seed), "stamp": table.stamp}
    write_netcdf(drawn.assign_attrs(about), table.path)
    for index, wave in enumerate(waves):
        draw = drawn.isel(draw=index)
        wave.write_sound(draw["waveform"].values, spec.sound.sample_rate_hz)
        decay = f"  decay {1000 * draw['decay_s']:6.2f} ms" if draw.get("decay_s") else ""
        print(f"{wave.path}  f0 {draw['f0_hz']:8.2f} Hz{decay}")
    from ..analysis.model_plots import plot_draws

    figure.write_figure(lambda: plot_draws(drawn))


@terminal.refusals()
def fit_coupling(
    files: Annotated[list[Path], Argument(help="Recordings of notes, or folders.", readable=False)],
    out: Annotated[Path | None, Option(metavar="TOML", help="Write a spec with the fit.")] = None,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw centroid against f0.")] = None,
    json: sounds.Json = False,
    force: Force = False,
) -> None:
    """Fit the coupling between f0 and brightness to recordings of notes."""
    names, measured, failed = sounds.expand(files), [], False
    outputs = Outputs("fit-coupling", force, names)
    saved, figure = out and outputs.claim(out, *files), plot and outputs.figure(plot, *files)

    from ..analysis.coupling import CouplingFit
    from ..analysis.notes import measure_notes
    from ..models.messages import printable
    from ..stimuli.files import read_blocks

    with terminal.progress_bar() as progress:
        for done, name in enumerate(names):
            progress("measuring notes", done, len(names))
            try:
                measured += (notes := measure_notes(*read_blocks(name)))
                if not notes:
                    terminal.say(f"note: {name}: no pitched note was found")
            except terminal.USER_ERRORS as error:
                failed = True
                terminal.say(f"error: {name}: {terminal.describe(error)}")
    if failed and not measured:
        raise Exit(1)
    fit = CouplingFit.of(measured)
    if json:
        terminal.emit(fit.summary())
    else:
        print(fit)
    if saved:
        saved.write_text(fit.spec().edit(name=printable(saved.path.stem)).to_toml())
    if figure:
        figure.write_figure(lambda: [fit.plot()])
    if failed:
        raise Exit(1)
