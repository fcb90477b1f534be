"""``bayespitch track``."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import sounds, terminal
from .batch import Job, Told, each_sound
from .outputs import Force, Output, Outputs, folder, output_paths
from .receipts import digest, read_receipt, write_receipt
from .sounds import inputs

if TYPE_CHECKING:
    from ..inference.threads import Progress
    from ..models.spec import Spec


class Columns(StrEnum):
    """The forms of `PitchTrack.to_csv`."""

    standard = "standard"
    full = "full"
    mirex = "mirex"


_WRITERS = {".notes.csv": "melody_to_csv", ".mid": "to_midi", ".PitchTier": "to_pitch_tier"}
"""The method of `PitchTrack` that writes each further file."""

_MODEL = "A preset or a TOML spec. One with an ear is slow. [default: tracking, or several]"
_COLUMNS = "full adds each frame's interval and more; mirex is time and f0 alone, for mir_eval."


@terminal.refusals()
def track(
    files: Annotated[list[Path], inputs("Sound files or folders.")],
    out_dir: Annotated[Path, folder("Where each <stem>.csv is written.")],
    fmin: Annotated[float | None, Option(metavar="HZ", help="Lowest pitch. [default: 30]")] = None,
    fmax: Annotated[
        float | None, Option(metavar="HZ", help="Highest pitch. [default: 5000]")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME|PATH", help=_MODEL)] = None,
    max_pitches: sounds.MaxPitches = None,
    unmix: sounds.Unmix = False,
    channel: sounds.Channel = None,
    seed: sounds.Seed = None,
    columns: Annotated[Columns, Option(help=_COLUMNS)] = Columns.standard,
    plot: Annotated[bool, Option("--plot", help="Also draw the posterior, as <stem>.png.")] = False,
    notes: Annotated[
        bool, Option("--notes", help="Also list the notes, as <stem>.notes.csv.")
    ] = False,
    midi: Annotated[bool, Option("--midi", help="Also write the notes, as <stem>.mid.")] = False,
    pitch_tier: Annotated[
        bool, Option("--pitch-tier", help="Also write <stem>.PitchTier, for Praat.")
    ] = False,
    json: sounds.Json = False,
    force: Force = False,
) -> None:
    """Follow the pitch through a recording of any length.

    Each CSV has the columns time_s,f0_hz,p_voiced, with 0 Hz where the sound is unvoiced.
    With --max-pitches there is a <stem>.txt in its place, with each frame's time and pitches.
    A rerun skips the sounds that are finished.
    """
    from ..inference.choices import widened
    from ..models.loading import SEVERAL_PRESET, TRACKING_PRESET

    if max_pitches and (pitch_tier or columns is Columns.full):
        raise ValueError("--pitch-tier and --columns full hold one pitch, so not --max-pitches")
    model = model or (SEVERAL_PRESET if max_pitches else TRACKING_PRESET)
    spec, names = widened(model, fmin, fmax), sounds.expand(files)
    todo, kind = sounds.items(names, channel, unmix), "txt" if max_pitches else "csv"
    if out_dir.exists() and not out_dir.is_dir():
        raise ValueError(f"{out_dir}: --out must be a folder, and this is a file")
    out_dir.mkdir(parents=True, exist_ok=True)
    outputs = Outputs("track", force, [*names, model])
    selection = sounds.Selection(None, None, channel, seed)
    paths = dict(zip(names, output_paths(out_dir, names, f".{kind}"), strict=True))
    suffixes = [s for s, wanted in zip(_WRITERS, (notes, midi, pitch_tier), strict=True) if wanted]

    def job_for(item: sounds.Item) -> Job:
        name, path = item.file, item.output(paths[item.file])
        try:
            table, *others = (
                outputs.name(path.with_suffix(s), Path(name)) for s in [path.suffix, *suffixes]
            )
            figure = outputs.figure(path.with_suffix(".png"), Path(name)) if plot else None
        except terminal.USER_ERRORS as error:
            return partial(_refused, error)
        job = _Job(item, spec, selection.seed_for(name), columns, max_pitches)
        return partial(job.tell, table, dict(zip(suffixes, others, strict=True)), figure, force)

    each_sound(todo, list(map(job_for, todo)), json)


def _refused(error: Exception, progress: Progress) -> Iterator[Told]:
    """The job of a sound whose outputs cannot be had, which stops no other."""
    raise error


@dataclass(frozen=True)
class _Job:
    """One sound, and all else that decides its track."""

    item: sounds.Item
    spec: Spec
    seed: int
    columns: Columns
    most: int | None

    def tell(self, table: Output, *rest: Any) -> Iterator[Told]:
        """`finish`, and say so."""
        found = self.finish(table, *rest)
        counts = f"{found['voiced_frames']} of {found['frames']} frames voiced"
        line = f"{self.item}: {counts}, {'already ' * found['skipped']}in {table.path}"
        yield Told({table.path.suffix[1:]: str(table.path)} | found, [line, *found["notes"]])

    def finish(
        self,
        table: Output,
        others: dict[str, Output],
        figure: Output | None,
        force: bool,
        progress: Progress,
    ) -> dict[str, Any]:
        """Write the files unless they are there already, and say what is in them."""
        from importlib.metadata import version

        from .. import inference
        from ..inference.saving import replacing
        from ..inference.tracking.result import is_track
        from ..inference.tracking.track import track_pitch

        file, files = Path(self.item.file), {".csv": table} | others
        receipts = {suffix: {} if force else read_receipt(one) for suffix, one in files.items()}
        strange = [s for s, one in files.items() if not (force or one.is_free or receipts[s])]
        if ".csv" in strange and not is_track(table.path):
            raise table.refusal("is not a track")
        sound = digest(file) if file.is_file() else None  # a pipe may hold anything
        settings = [self.spec.to_toml(), self.seed, self.item.channel, self.columns, self.most]
        recipe, receipt = [version("bayespitch"), sound, *settings], receipts[".csv"]
        drawn = not figure or (not figure.is_free and receipt.get("figure") == digest(figure.path))
        if sound and drawn and all(one.get("recipe") == recipe for one in receipts.values()):
            return receipt["found"] | {"skipped": True}
        follow: Any = inference.track_pitches if self.most else track_pitch
        options = {"channel": self.item.channel} | ({"max_pitches": self.most} if self.most else {})
        recording = self.item.opened()
        result = follow(
            recording, recording.rate_hz, self.spec, self.seed, **options, progress=progress
        )
        with ExitStack() as written:  # all of them, or none
            for suffix, output in files.items():
                temporary = written.enter_context(replacing(output.path))
                if output is table and self.most:
                    result.to_text(temporary)
                elif output is table:
                    result.to_csv(temporary, self.columns.value)
                else:
                    getattr(result, _WRITERS[suffix])(temporary)
                if suffix in strange and digest(temporary) != digest(output.path):
                    raise output.refusal("is not known to be this sound's track")
        if figure:
            figure.write_figure(result.plot)
        found = {
            "frames": result.time_s.size,
            "voiced_frames": result.voiced_frames,
            "model": self.spec.name,
            "range_hz": self.spec.range_hz,
            "evidence": result.evidence,
            "channel": result.channel,
            "seed": result.seed,
            "notes": result.notes,
        }
        picture = figure and digest(figure.path)
        for output in files.values():
            write_receipt(output, {"recipe": recipe, "found": found, "figure": picture})
        return found | {"skipped": False}
