"""The options with which commands choose their sounds, and the sounds that they choose."""

import os
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from .terminal import say

if TYPE_CHECKING:
    import xarray as xr

    from ..models.spec import Spec
    from ..stimuli.audio import Window

DEMO = "(demo)"

Start = Annotated[float | None, Option(metavar="S", help="Start of the window, in seconds.")]
Duration = Annotated[float | None, Option(metavar="S", help="Length of the window, in seconds.")]
Channel = Annotated[
    int | None, Option(metavar="N", help="Channel, counted from 0. [default: the strongest]")
]
Seed = Annotated[
    int | None,
    Option(metavar="N", min=0, help="Seed of the nerve's noise. [default: from the file's name]"),
]
Model = Annotated[
    str, Option(metavar="NAME|PATH", help="natural, coupled, uncoupled or a TOML spec.")
]
Gradients = Annotated[
    int, Option(metavar="N", min=1, help="Each sampler's budget at each period, tuning included.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Demo = Annotated[
    bool, Option("--demo", help="Use a built-in sound: 220 Hz without its fundamental.")
]


@dataclass(frozen=True)
class Selection:
    """Which part of each file to hear, and with what nerve noise."""

    start: float | None
    duration: float | None
    channel: int | None
    seed: int | None

    def read(self, file: str, spec: "Spec") -> "Window":
        """The window of one file."""
        from ..models.response import MAX_SAMPLES
        from ..stimuli import audio, synthesis

        if file == DEMO:
            sound = synthesis.harmonic_complex(220, range(3, 9)) + 0.3 * synthesis.noise(slope=1)
            return audio.Window(sound[:, None], 32000, 0.0)
        longest_s = MAX_SAMPLES / spec.sound.sample_rate_hz
        return audio.read_window(file, self.start, self.duration, self.channel, longest_s)

    def hear(
        self, file: str, spec: "Spec", repeats: int = 1
    ) -> "tuple[list[xr.DataArray], dict[str, Any]]":
        """Responses to one file, and the keys that say where they came from. Notes are told."""
        from ..inference.comparison import repeat_seeds
        from ..models.hearing import prepare, respond

        try:
            window = self.read(file, spec)
            prepared = prepare(window.sound, window.rate_hz, spec, self.channel)
            if not prepared.waveform.any():
                raise ValueError("the window is silent, so it has no evidence")
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        notes, seed = [*window.notes, *prepared.notes], self.seed_for(file)
        for note in notes:
            say(f"note: {file}: {note}")
        source = provenance(file, window) | {"seed": seed, "notes": notes}
        return [
            respond(prepared.waveform, spec, s) for s in repeat_seeds(seed, repeats, spec)
        ], source

    def seed_for(self, file: str) -> int:
        """Each file has its own seed, whatever its folder and whichever others come with it."""
        return zlib.crc32(os.fsencode(Path(file).name)) if self.seed is None else self.seed


def provenance(file: str, window: "Window") -> dict[str, Any]:
    """The keys that say which sound a result is of."""
    return {"file": file, "start_s": window.start_s, "duration_s": window.duration_s}


def expand(paths: list[Path] | None, demo: bool = False) -> list[str]:
    """The files named, with those of each folder in its place. An empty folder stays, to be refused."""
    from ..stimuli.audio import audio_files

    files = [
        str(file)
        for path in paths or []
        for file in (path.is_dir() and audio_files(path)) or [path]
    ]
    if not files and not demo:
        raise ValueError("name a sound file or a folder, or try --demo")
    return [DEMO] * demo + files


def refuse_inputs(target: Path | None, files: list[str]) -> None:
    """Refuse an output that is one of the inputs."""
    if target is not None and target.resolve() in [Path(file).resolve() for file in files]:
        raise ValueError(f"{target}: the output would replace an input")


def output_paths(target: Path | None, files: list[str], suffix: str) -> list[Path | None]:
    """A distinct output for each file: `target` itself for one, else named after the files."""
    if target is None:
        return [None] * len(files)
    refuse_inputs(target, files)
    as_folder = target.is_dir() or not target.suffix
    if len(files) == 1 and not as_folder:
        return [target]
    stems = [Path(file).stem for file in files]
    repeated = Counter(stem.casefold() for stem in stems)
    paths: list[Path | None] = []
    for file, stem in zip(files, stems, strict=True):
        if repeated[stem.casefold()] > 1:
            stem += f"-{zlib.crc32(os.fsencode(Path(file).resolve())):08x}"
        named = target.parent / f"{target.stem}-{stem}{target.suffix}"
        paths.append(target / f"{stem}{suffix}" if as_folder else named)
    return paths
