"""``bayespitch pitch``."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import sounds, terminal
from .batch import Job, Told, claimed, each_sound
from .outputs import MANY, Force, Output, Outputs
from .sounds import inputs

if TYPE_CHECKING:
    from ..inference.result import PitchResult
    from ..inference.several.result import Pitches
    from ..models.spec import Spec

_LIGHT_S = 0.2
"""A longer window takes too much memory for each core to have one."""

_MODEL = "A preset or a TOML spec. [default: natural, or several with --max-pitches]"
_SOURCES = "With --max-pitches, save each source, as NAME-1.wav and so on from the lowest."


@terminal.refusals()
def pitch(
    files: Annotated[list[Path] | None, inputs("Sound files or folders.")] = None,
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
    """Estimate the pitch of a short sound, with its uncertainty.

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

    wanted = claimed(outputs, todo, {".png": plot, ".nc": out, ".wav": periodic})
    parts = [
        claimed(outputs, todo, {".wav": sources}, f"-{k + 1}") for k in range(max_pitches or 0)
    ]
    width = min(max(len(str(name)) for name in [*todo, "file"]), 48)
    header = f"{'file':{width}}  {'pitch (Hz)':>10}  {'95% interval':>19}  "
    header += "probability\n" if max_pitches else "P(periodic)  rivals\n"
    hearing = _Hearing(spec, selection, fmin, fmax, max_pitches, width)
    jobs: list[Job] = [
        partial(hearing.of, item, own, [part[".wav"] for part in its if part])
        for item, own, *its in zip(todo, wanted, *parts, strict=True)
    ]
    each_sound(todo, jobs, json, header, together=(duration or 0) <= _LIGHT_S)


@dataclass(frozen=True)
class _Hearing:
    """All but the sound that decides a result, and the width of the table's first column."""

    spec: Spec
    selection: sounds.Selection
    fmin_hz: float | None
    fmax_hz: float | None
    most: int | None
    width: int

    def of(
        self, item: sounds.Item, outputs: dict[str, Output], sources: list[Output], progress: Any
    ) -> Iterator[Told]:
        window = self.selection.read(item, self.spec, several=bool(self.most))
        from .. import inference  # so that a refusal need not wait for it
        from ..inference.compiling import compile_ahead
        from ..models.arrays import on_first_compilation

        estimate: Any = inference.estimate_pitches if self.most else inference.estimate_pitch
        options = {"fmin_hz": self.fmin_hz, "fmax_hz": self.fmax_hz, "channel": item.channel}
        options |= {"max_pitches": self.most} if self.most else {}
        heard = window.sound, window.rate_hz, self.spec, self.selection.seed_for(item.file)
        with nullcontext() if self.most else on_first_compilation(compile_ahead):
            result = estimate(*heard, **options, progress=progress)
        source = sounds.provenance(item.file, window) | item.about
        result = replace(result, source=source, notes=(*window.notes, *result.notes))
        rows = _rows_of_several(result) if self.most else [_row(result)]
        table = "\n".join(f"{item!s:{self.width}}  {row}".rstrip() for row in rows)
        yield Told(result.summary(), [table, *result.notes])
        if saved := outputs.get(".nc"):
            result.to_netcdf(saved.path, stamp=saved.stamp)
        if (wave := outputs.get(".wav")) and self.most:
            wave.write_sound(result.sounds.sum(axis=0), window.rate_hz)
        elif wave:
            wave.write_sound(result.posterior.periodic.values, self.spec.sound.sample_rate_hz)
        if sources:
            _write_sources(result, sources)
        if figure := outputs.get(".png"):
            figure.write_figure(result.plot)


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
