"""``bayespitch track``."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from . import sounds, terminal
from .outputs import Force, Output, Outputs, output_paths
from .receipts import digest, read_receipt, write_receipt

if TYPE_CHECKING:
    from ..models.spec import Spec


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
    force: Force = False,
) -> None:
    """Track each sound's pitch and voicing through time.

    Each CSV has the columns time_s,f0_hz,p_voiced, with 0 Hz where the sound is unvoiced.
    A rerun skips the sounds that are finished.
    """
    from ..inference.tracking.track import tracking_spec

    spec, names = tracking_spec(model, fmin, fmax), sounds.expand(files)
    if out_dir.exists() and not out_dir.is_dir():
        raise ValueError(f"{out_dir}: --out-dir must be a folder, and this is a file")
    out_dir.mkdir(parents=True, exist_ok=True)
    outputs, failed = Outputs("track", force, [*names, model]), False
    selection, paths = (
        sounds.Selection(None, None, channel, seed),
        output_paths(out_dir, names, ".csv"),
    )
    for number, (name, path) in enumerate(zip(names, paths, strict=True), 1):
        try:
            table = outputs.name(path, Path(name))
            figure = outputs.figure(path.with_suffix(".png"), Path(name)) if plot else None
            job = _Job(Path(name), spec, selection.seed_for(name), channel, columns)
            found = job.finish(table, figure, force, f"{Path(name).name} ({number}/{len(names)})")
            if json:
                terminal.emit({"file": name, "csv": str(path)} | found)
            else:
                counts = f"{found['voiced_frames']} of {found['frames']} frames voiced"
                print(f"{name}: {counts}, {'already ' * found['skipped']}in {path}", flush=True)
        except BrokenPipeError:
            raise
        except terminal.USER_ERRORS as error:
            failed, cause = True, terminal.describe(error)
            if (other := getattr(error, "filename", None)) and other != name:
                cause = f"could not write {other}: {cause}"
            if json:
                terminal.emit({"file": name, "error": cause})
            terminal.say(f"error: {name}: {cause}")
    if failed:
        raise Exit(1)


@dataclass(frozen=True)
class _Job:
    """One sound, and all else that decides its track."""

    file: Path
    spec: Spec
    seed: int
    channel: int | None
    columns: Columns

    def finish(
        self, table: Output, figure: Output | None, force: bool, label: str
    ) -> dict[str, Any]:
        """Write the files unless they are there already, and say what is in them."""
        from importlib.metadata import version

        from ..inference.saving import replacing
        from ..inference.tracking.result import is_track
        from ..inference.tracking.track import track_pitch
        from ..stimuli.files import read_blocks

        receipt = {} if force else read_receipt(table)
        may_replace = force or table.is_free or receipt
        if not (may_replace or is_track(table.path)):
            raise table.refusal("is not a track")
        sound = digest(self.file) if self.file.is_file() else None  # a pipe may hold anything
        settings = [self.spec.to_toml(), self.seed, self.channel, self.columns]
        recipe = [version("bayespitch"), sound, *settings]
        drawn = not figure or (not figure.is_free and receipt.get("figure") == digest(figure.path))
        if sound and drawn and receipt.get("recipe") == recipe:
            return receipt["found"] | {"skipped": True}
        with terminal.progress_bar(label) as progress:
            result = track_pitch(
                *read_blocks(self.file),
                self.spec,
                self.seed,
                channel=self.channel,
                progress=progress,
            )
        with replacing(table.path) as temporary:
            result.to_csv(temporary, self.columns.value)
            if not (may_replace or digest(temporary) == digest(table.path)):
                raise table.refusal("is not known to be this sound's track")
        if figure:
            figure.write_figure(result.plot)
        found = {
            "frames": result.f0_hz.size,
            "voiced_frames": int((result.f0_hz > 0).sum()),
            "model": self.spec.name,
            "range_hz": self.spec.range_hz,
            "evidence": result.evidence,
            "channel": result.channel,
            "seed": result.seed,
        }
        picture = figure and digest(figure.path)
        write_receipt(table, {"recipe": recipe, "found": found, "figure": picture})
        return found | {"skipped": False}
