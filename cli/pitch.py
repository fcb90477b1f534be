"""``bayespitch pitch``."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from . import sounds, terminal
from .outputs import MANY, Force, Output, Outputs, output_paths

if TYPE_CHECKING:
    from ..inference.result import PitchResult
    from ..inference.several.result import Pitches

_MODEL = "A preset or a TOML spec. [default: natural, or several with --max-pitches]"
_SOURCES = "With --max-pitches, save each source, as NAME-1.wav and so on from the lowest."


@terminal.refusals()
def pitch(
    files: Annotated[
        list[Path] | None, Argument(help="Sound files or folders.", readable=False)
    ] = None,
    fmin: Annotated[float | None, Option(metavar="HZ", help="Lowest pitch to report.")] = None,
    fmax: Annotated[float | None, Option(metavar="HZ", help="Highest pitch to report.")] = None,
    model: Annotated[str | None, Option(metavar="NAME|PATH", help=_MODEL)] = None,
    max_pitches: sounds.MaxPitches = None,
    unmix: sounds.Unmix = False,
    start: sounds.Start = None,
    duration: sounds.Duration = None,
    channel: sounds.Channel = None,
    seed: sounds.Seed = None,
    json: sounds.Json = False,
    plot: Annotated[Path | None, Option(metavar="PNG", help=f"Draw the result. {MANY}")] = None,
    out: Annotated[Path | None, Option(metavar="NC", help=f"Save it as netCDF. {MANY}")] = None,
    periodic: Annotated[
        Path | None, Option(metavar="WAV", help=f"Save the sound without its background. {MANY}")
    ] = None,
    sources: Annotated[Path | None, Option(metavar="WAV", help=f"{_SOURCES} {MANY}")] = None,
    demo: sounds.Demo = False,
    force: Force = False,
) -> None:
    """Estimate each sound's pitch, with its uncertainty and its rivals.

    A file of up to 200 ms is used whole. Of a longer one, 80 ms that are loud and sustained,
    or 200 ms with --max-pitches.
    """
    from ..models.loading import DEFAULT_PRESET, SEVERAL_PRESET, load_spec
    from ..models.spec import with_range

    if sources and not max_pitches:
        raise ValueError("--sources needs --max-pitches")
    model = model or (SEVERAL_PRESET if max_pitches else DEFAULT_PRESET)
    spec, selection = load_spec(model), sounds.Selection(start, duration, channel, seed)
    with_range(spec, fmin, fmax)  # a bad range is one error, not one for each file
    names = sounds.expand(files, demo)
    outputs, todo = Outputs("pitch", force, [*names, model]), sounds.items(names, channel, unmix)

    def claimed(
        claim: Any, target: Path | None, suffix: str, ending: str = ""
    ) -> dict[Any, Output]:
        paths = dict(zip(names, output_paths(target, names, suffix), strict=True)) if target else {}
        own = {item: item.output(paths[item.file]) for item in todo if paths}
        return {
            item: claim(p.with_stem(p.stem + ending), Path(item.file)) for item, p in own.items()
        }

    plots, outs = claimed(outputs.figure, plot, ".png"), claimed(outputs.claim, out, ".nc")
    waves = claimed(outputs.sound, periodic, ".wav")
    parts = [claimed(outputs.sound, sources, ".wav", f"-{k + 1}") for k in range(max_pitches or 0)]
    width, failed = min(max(len(str(name)) for name in [*todo, "file"]), 48), False
    header = f"{'file':{width}}  {'pitch (Hz)':>10}  {'95% interval':>19}  "
    header += "probability\n" if max_pitches else "P(periodic)  rivals\n"
    for number, item in enumerate(todo, 1):
        result: Any = None
        try:
            window = selection.read(item, spec, several=bool(max_pitches))
            from .. import inference  # so that a refusal need not wait for it

            estimate: Any = inference.estimate_pitches if max_pitches else inference.estimate_pitch
            options = {"fmin_hz": fmin, "fmax_hz": fmax, "channel": item.channel}
            options |= {"max_pitches": max_pitches} if max_pitches else {}
            heard = window.sound, window.rate_hz, spec, selection.seed_for(item.file)
            with terminal.progress_bar(
                f"{Path(item.file).name} ({number}/{len(todo)})"
            ) as progress:
                result = estimate(*heard, **options, progress=progress)
            source = sounds.provenance(item.file, window) | item.about
            result = replace(result, source=source, notes=(*window.notes, *result.notes))
            if json:
                terminal.emit(result.summary())
            else:
                rows = _rows_of_several(result) if max_pitches else [_row(result)]
                lines = [f"{item!s:{width}}  {row}".rstrip() for row in rows]
                print(
                    header + "\n".join([*lines, *(f"  note: {n}" for n in result.notes)]),
                    flush=True,
                )
                header = ""
            if outs:
                result.to_netcdf(outs[item].path, stamp=outs[item].stamp)
            if waves and max_pitches:
                waves[item].write_sound(result.sounds.sum(axis=0), window.rate_hz)
            elif waves:
                waves[item].write_sound(result.posterior.periodic.values, spec.sound.sample_rate_hz)
            if sources:
                _write_sources(result, [one[item] for one in parts])
            if plots:
                plots[item].write_figure(result.plot)
        except BrokenPipeError:
            raise
        except terminal.USER_ERRORS as error:
            failed, cause = True, terminal.describe(error)
            if result is not None:
                cause = f"could not write {getattr(error, 'filename', 'the result')}: {cause}"
            elif json:
                terminal.emit(item.about | {"error": cause})
            terminal.say(f"error: {item}: {cause}")
    if failed:
        raise Exit(1)


def _write_sources(result: Pitches, outputs: list[Output]) -> None:
    """An earlier run may have found more, and its last ones would pass for this one's."""
    for output, sound in zip(outputs, result.sounds, strict=False):
        output.write_sound(sound, round(result.rate_hz))
    for output in outputs[len(result.sounds) :]:
        if not output.is_free and output.is_own:
            output.path.unlink()


def _columns(f0_hz: float, low_hz: float, high_hz: float, probability: float) -> str:
    digits = min(max(1 - math.floor(math.log10(high_hz - low_hz)), 1), 3)
    return f"{f0_hz:10.2f}  {f'{low_hz:.{digits}f}-{high_hz:.{digits}f}':>19}  {probability:11.3f}"


def _row(result: PitchResult) -> str:
    if result.f0_hz is None or result.interval_hz is None:
        word = "no pitch" if result.outside_hz is None else "outside"
        return f"{word:>10}  {result.p_periodic:32.3f}"
    rivals = (
        f"{mode.f0_hz:.1f} Hz ({_chance(mode.log_probability)})" for mode in result.rivals[:2]
    )
    return f"{_columns(result.f0_hz, *result.interval_hz, result.p_periodic)}  {', '.join(rivals)}"


def _rows_of_several(result: Pitches) -> list[str]:
    found = zip(result.f0_hz, *result.intervals_hz.T, result.probabilities, strict=True)
    return [_columns(*one) for one in found] or [f"{'no pitch':>10}  {result.p_count[0]:32.3f}"]


def _chance(log_probability: float) -> str:
    if log_probability > math.log(0.005):
        return f"p = {math.exp(log_probability):.2f}"
    return f"p = 1e{log_probability / math.log(10):.0f}"
