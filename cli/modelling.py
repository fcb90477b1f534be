"""``bayespitch model``, ``simulate`` and ``fit-coupling``."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from . import sounds, terminal
from .outputs import Force, Outputs, folder
from .sounds import inputs

if TYPE_CHECKING:
    from ..models.spec import Spec

_SPEC = "A preset, such as natural or coupled, or a TOML spec. [default: natural]"
Source = Annotated[str | None, Argument(metavar="[NAME|PATH]", help=_SPEC)]
SameSource = Annotated[str | None, Option(metavar="NAME|PATH", help="The same as the argument.")]

_AUDIBLE_S = 0.5
"""A draw of this length is heard as a note, and not as a blip."""
_RAMP_S = 0.005
_DURATION = "Their length, in seconds. [default: 0.5, or the longest that the model allows]"


def _named(source: str | None, model: str | None) -> Spec:
    from ..models.loading import DEFAULT_PRESET, load_spec

    if source and model:
        raise ValueError("name the model once: as the argument, or with --model")
    return load_spec(source or model or DEFAULT_PRESET)


@terminal.refusals()
def model(source: Source = None, model: SameSource = None) -> None:
    """Print every setting of a model, as a spec that you can edit.

    The model's PyMC graph follows, as comments.
    """
    spec = _named(source, model)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as TOML is, whatever the terminal
    print(spec.to_toml(), flush=True)

    from ..models.graph import build_model
    from ..models.outline import outline

    graph = outline(build_model(spec, duration_s=16 / spec.sound.sample_rate_hz))
    print("\n".join(f"# {line}" for line in ["The model's graph:", *graph.splitlines()]))


@terminal.refusals()
def simulate(
    out: Annotated[Path, folder("Where to write.")],
    source: Source = None,
    model: SameSource = None,
    draws: Annotated[int, Option(min=1, max=1000, metavar="N", help="How many sounds.")] = 4,
    duration: Annotated[float | None, Option(metavar="S", help=_DURATION)] = None,
    f0: Annotated[float | None, Option(metavar="HZ", help="Fix the pitch.")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seed of the draws.")] = 0,
    force: Force = False,
) -> None:
    """Draw sounds from a model, to hear and see what it expects.

    Each sound is a WAV file, and so is its periodic part without the background. draws.png shows
    them with the nerve's response, and draws.nc has every variable.
    """
    from ..inference.saving import file_attributes, write_netcdf
    from ..models import simulation
    from ..stimuli.presentation import add_ramps

    spec = _named(source, model)
    rate_hz = spec.sound.sample_rate_hz
    if duration is None:
        duration = min(_AUDIBLE_S, simulation.longest_draws(spec, draws) / rate_hz)
    outputs, recipe = Outputs("simulate", force), f"{spec.to_toml()} {duration} {f0} {seed}"
    table, figure = (outputs.claim(out / name, recipe) for name in ("draws.nc", "draws.png"))
    waves = [
        [outputs.claim(out / f"draw-{i:03d}{end}.wav", recipe) for end in ("", "-periodic")]
        for i in range(draws)
    ]
    with terminal.progress_bar("drawing"):
        drawn = simulation.simulate(spec, duration, draws, f0_hz=f0, seed=seed)
    about = file_attributes(spec) | {"seed": str(seed), "stamp": table.stamp}
    write_netcdf(drawn.assign_attrs(about), table.path)
    for index, (whole, alone) in enumerate(waves):
        draw = drawn.isel(draw=index)
        whole.write_sound(draw["waveform"].values, rate_hz)
        ramp_s = min(_RAMP_S, duration / 10)
        alone.write_sound(add_ramps(draw["periodic"].values, rate_hz, ramp_s), rate_hz)
        print(f"{whole.path}  f0 {draw['f0_hz']:8.2f} Hz  SNR {draw['snr_db']:5.1f} dB")
    from ..analysis.model_plots import plot_draws

    figure.write_figure(lambda: plot_draws(drawn))


@terminal.refusals()
def fit_coupling(
    files: Annotated[list[Path], inputs("Recordings of notes, or folders.")],
    out: Annotated[Path | None, Option(metavar="TOML", help="Write a spec with the fit.")] = None,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw centroid against f0.")] = None,
    json: sounds.Json = False,
    force: Force = False,
) -> None:
    """Measure how brightness rises with pitch in recorded notes."""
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
