"""``bayespitch track``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from . import sounds, terminal


class Columns(StrEnum):
    """The forms of `PitchTrack.to_csv`."""

    standard = "standard"
    full = "full"
    mirex = "mirex"


_COLUMNS = "full adds each frame's interval and more; mirex is time and f0 alone, for mir_eval."


@terminal.refusals()
def track(
    files: Annotated[list[Path], Argument(help="Sound files or folders.", readable=False)],
    out_dir: Annotated[Path, Option(metavar="DIR", help="Where each <stem>.csv is written.")],
    fmin: Annotated[float | None, Option(metavar="HZ", help="Lowest pitch. [default: 50]")] = None,
    fmax: Annotated[
        float | None, Option(metavar="HZ", help="Highest pitch. [default: 2000]")
    ] = None,
    model: Annotated[
        str, Option(metavar="NAME|PATH", help="A preset or a TOML spec. One with an ear is slow.")
    ] = "tracking",
    channel: sounds.Channel = None,
    seed: sounds.Seed = None,
    columns: Annotated[Columns, Option(help=_COLUMNS)] = Columns.standard,
    plot: Annotated[bool, Option("--plot", help="Also draw the posterior, as <stem>.png.")] = False,
    json: sounds.Json = False,
) -> None:
    """Track each sound's pitch and voicing through time.

    Each CSV has the columns time_s,f0_hz,p_voiced, with 0 Hz where the sound is unvoiced.
    """
    from ..inference.tracking.result import check_replaceable
    from ..inference.tracking.track import track_pitch, tracking_spec
    from ..stimuli.audio import read_blocks

    spec, names = tracking_spec(model, fmin, fmax), sounds.expand(files)
    if out_dir.exists() and not out_dir.is_dir():
        raise ValueError(f"{out_dir}: --out-dir must be a folder, and this is a file")
    out_dir.mkdir(parents=True, exist_ok=True)
    selection, failed = sounds.Selection(None, None, channel, seed), False
    paths = sounds.output_paths(out_dir, names, ".csv")
    for number, (name, path) in enumerate(zip(names, paths, strict=True), 1):
        assert path is not None
        try:
            check_replaceable(path)
            with terminal.progress_bar(f"{Path(name).name} ({number}/{len(names)})") as progress:
                result = track_pitch(
                    *read_blocks(name),
                    spec,
                    selection.seed_for(name),
                    channel=channel,
                    progress=progress,
                )
            result.to_csv(path, columns.value)
            if plot:
                terminal.save_figure(result.plot, path.with_suffix(".png"))
            frames, voiced = result.f0_hz.size, int((result.f0_hz > 0).sum())
            if json:
                found = {"file": name, "csv": str(path), "frames": frames, "voiced_frames": voiced}
                used = {"model": spec.name, "range_hz": spec.range_hz, "evidence": result.evidence}
                terminal.emit(found | used | {"channel": result.channel, "seed": result.seed})
            else:
                print(f"{name}: {voiced} of {frames} frames voiced, in {path}", flush=True)
        except BrokenPipeError:
            raise
        except terminal.USER_ERRORS as error:
            failed, cause = True, terminal.describe(error)
            if (other := getattr(error, "filename", None)) and other != name:
                cause = f"could not write {path}: {cause}"
            if json:
                terminal.emit({"file": name, "error": cause})
            terminal.say(f"error: {name}: {cause}")
    if failed:
        raise Exit(1)
