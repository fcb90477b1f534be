"""``bayespitch pitch``."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from . import sounds, terminal
from .outputs import Force, Outputs, output_paths

if TYPE_CHECKING:
    from ..inference.result import PitchResult

_MANY = "For several sounds, a folder, or a name to which each sound's own is added."


@terminal.refusals()
def pitch(
    files: Annotated[
        list[Path] | None, Argument(help="Sound files or folders.", readable=False)
    ] = None,
    fmin: Annotated[float | None, Option(metavar="HZ", help="Lowest pitch to report.")] = None,
    fmax: Annotated[float | None, Option(metavar="HZ", help="Highest pitch to report.")] = None,
    model: sounds.Model = "natural",
    start: sounds.Start = None,
    duration: sounds.Duration = None,
    channel: sounds.Channel = None,
    seed: sounds.Seed = None,
    json: sounds.Json = False,
    plot: Annotated[Path | None, Option(metavar="PNG", help=f"Draw the result. {_MANY}")] = None,
    out: Annotated[Path | None, Option(metavar="NC", help=f"Save it as netCDF. {_MANY}")] = None,
    periodic: Annotated[
        Path | None, Option(metavar="WAV", help=f"Save the sound without its background. {_MANY}")
    ] = None,
    demo: sounds.Demo = False,
    force: Force = False,
) -> None:
    """Estimate each sound's pitch, with its uncertainty and its rivals.

    A file of up to 200 ms is used whole. Of a longer one, 80 ms that are loud and sustained.
    """
    from ..models.loading import load_spec
    from ..models.spec import with_range

    spec, selection = load_spec(model), sounds.Selection(start, duration, channel, seed)
    with_range(spec, fmin, fmax)  # a bad range is one error, not one for each file
    names = sounds.expand(files, demo)
    outputs = Outputs("pitch", force, [*names, model])
    plots, outs, waves = (
        {
            name: claim(path, Path(name))
            for name, path in zip(names, output_paths(target, names, suffix), strict=True)
        }
        if target
        else {}
        for claim, target, suffix in [
            (outputs.figure, plot, ".png"),
            (outputs.claim, out, ".nc"),
            (outputs.sound, periodic, ".wav"),
        ]
    )
    width, failed = min(max(map(len, [*names, "file"])), 48), False
    header = f"{'file':{width}}  {'pitch (Hz)':>10}  {'95% interval':>19}  P(periodic)  rivals\n"
    for number, name in enumerate(names, 1):
        result = None
        try:
            window = selection.read(name, spec)
            from ..inference.pitch import estimate_pitch  # so that a refusal need not wait for it

            with terminal.progress_bar(f"{Path(name).name} ({number}/{len(names)})") as progress:
                result = estimate_pitch(
                    window.sound,
                    window.rate_hz,
                    spec,
                    selection.seed_for(name),
                    fmin_hz=fmin,
                    fmax_hz=fmax,
                    channel=channel,
                    progress=progress,
                )
            source = sounds.provenance(name, window)
            result = replace(result, source=source, notes=(*window.notes, *result.notes))
            if json:
                terminal.emit(result.summary())
            else:
                print(header + _rows(result, width), flush=True)
                header = ""
            if outs:
                result.to_netcdf(outs[name].path, stamp=outs[name].stamp)
            if waves:
                waves[name].write_sound(result.posterior.periodic.values, spec.sound.sample_rate_hz)
            if plots:
                plots[name].write_figure(result.plot)
        except BrokenPipeError:
            raise
        except terminal.USER_ERRORS as error:
            failed, cause = True, terminal.describe(error)
            if result is not None:
                cause = f"could not write {getattr(error, 'filename', 'the result')}: {cause}"
            elif json:
                terminal.emit({"file": name, "error": cause})
            terminal.say(f"error: {name}: {cause}")
    if failed:
        raise Exit(1)


def _rows(result: PitchResult, width: int) -> str:
    pitch, interval = "no pitch" if result.outside_hz is None else "outside", ""
    if result.interval_hz is not None:
        low, high = result.interval_hz
        digits = min(max(1 - math.floor(math.log10(high - low)), 1), 3)
        pitch, interval = f"{result.f0_hz:.2f}", f"{low:.{digits}f}-{high:.{digits}f}"
    rivals = ", ".join(
        f"{mode.f0_hz:.1f} Hz ({_chance(mode.log_probability)})"
        for mode in result.rivals[: 2 if result.f0_hz else 0]
    )
    row = f"{result.source['file']:{width}}  {pitch:>10}  {interval:>19}  {result.p_periodic:11.3f}"
    return "\n".join([f"{row}  {rivals}".rstrip(), *(f"  note: {note}" for note in result.notes)])


def _chance(log_probability: float) -> str:
    if log_probability > math.log(0.005):
        return f"p = {math.exp(log_probability):.2f}"
    return f"p = 1e{log_probability / math.log(10):.0f}"
