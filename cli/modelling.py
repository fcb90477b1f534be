"""``bayespitch model``, ``simulate`` and ``fit-coupling``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from . import sounds, terminal

Source = Annotated[
    str | None,
    Argument(metavar="[NAME|PATH]", help="A preset, such as natural or coupled, or a TOML spec."),
]


@terminal.refusals()
def model(source: Source = "natural") -> None:
    """Print a resolved spec, with the model's graph as comments: the output is itself a spec."""
    from ..models.loading import load_spec

    spec = load_spec(source or "natural")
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
) -> None:
    """Draw sounds from a model: WAV files, a figure, and every variable in draws.nc."""
    from ..inference.saving import file_attributes, replacing
    from ..models.loading import load_spec

    if source and model:
        raise ValueError("name the model once: as the argument, or with --model")
    spec = load_spec(source or model or "natural")
    if taken := sorted(out.glob("draw*.*")):
        raise ValueError(f"{out} already holds {taken[0].name}; choose another folder")

    from ..analysis.model_plots import plot_draws
    from ..models import graph
    from ..stimuli.audio import write_sound

    with terminal.progress_bar("drawing"):
        drawn = graph.simulate(spec, duration, draws, f0_hz=f0, seed=seed)
    with replacing(out / "draws.nc") as temporary:
        drawn.assign_attrs(file_attributes(spec), seed=str(seed)).to_netcdf(
            temporary, engine="h5netcdf"
        )
    for index in range(draws):
        draw, path = drawn.isel(draw=index), out / f"draw-{index:03d}.wav"
        with replacing(path) as temporary:
            write_sound(temporary, draw["waveform"].values, spec.sound.sample_rate_hz)
        decay = f"  decay {1000 * draw['decay_s']:6.2f} ms" if "decay_s" in draw else ""
        print(f"{path}  f0 {draw['f0_hz']:8.2f} Hz{decay}")
    terminal.save_figure(lambda: plot_draws(drawn), out / "draws.png")


@terminal.refusals()
def fit_coupling(
    files: Annotated[list[Path], Argument(help="Recordings of notes, or folders.", readable=False)],
    out: Annotated[Path | None, Option(metavar="TOML", help="Write a spec with the fit.")] = None,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw centroid against f0.")] = None,
    json: sounds.Json = False,
) -> None:
    """Fit the coupling between f0 and brightness to recordings of separate notes."""
    from ..analysis.coupling import CouplingFit, measure_notes
    from ..inference.saving import replacing
    from ..stimuli.audio import read_whole

    names, measured, failed = sounds.expand(files), [], False
    sounds.refuse_inputs(out, names)
    terminal.check_figure_path(plot)
    with terminal.progress_bar() as progress:
        for done, name in enumerate(names):
            progress("measuring notes", done, len(names))
            try:
                measured += (notes := measure_notes(*read_whole(name)))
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
    if out:
        with replacing(out) as temporary:
            temporary.write_text(fit.spec().edit(name=out.stem).to_toml(), encoding="utf-8")
    if plot:
        terminal.save_figure(lambda: [fit.plot()], plot)
    if failed:
        raise Exit(1)
