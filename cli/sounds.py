"""The options with which commands choose their sounds, and the sounds that they choose."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..inference.limits import MAX_GRADIENTS
from .terminal import USER_ERRORS, say

if TYPE_CHECKING:
    from ..inference.comparison import Hearings
    from ..models.spec import Spec
    from ..stimuli.window import Window

DEMO = "(demo)"
_NAMED = 8
"""How many of the files that a folder's scan passes over fit on a line."""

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
    str, Option(metavar="NAME|PATH", help="A preset, such as natural or coupled, or a TOML spec.")
]
Gradients = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        max=MAX_GRADIENTS,
        help="A sampler's budget, in gradients of the likelihood. [default: what it needs]",
    ),
]
MaxPitches = Annotated[
    int | None, Option(metavar="N", min=1, max=8, help="Find up to so many pitches at once.")
]
Unmix = Annotated[
    bool,
    Option("--unmix", help="First separate the channels' sources, by ICA, and take each alone."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Demo = Annotated[
    bool, Option("--demo", help="Use a built-in sound: 220 Hz without its fundamental.")
]


def inputs(purpose: str, metavar: str = "FILE") -> Any:
    """The argument that names what a command reads. A file that cannot be read fails alone, later."""
    return Argument(metavar=metavar, help=purpose, readable=False)


@dataclass(frozen=True)
class Item:
    """A sound that a command is to hear: a file, or one of the sources that were `unmixed` from it."""

    file: str
    channel: int | None
    unmixed: Any = None
    """The file with its sources as channels, or the error that unmixing it gave."""

    @property
    def about(self) -> dict[str, Any]:
        """The keys that name it."""
        return {"file": self.file} | ({"source": self.channel} if self._is_source else {})

    @property
    def _is_source(self) -> bool:
        return self.unmixed is not None and self.channel is not None

    @property
    def is_pipe(self) -> bool:
        """Whether it is a named pipe, or a stream such as standard input."""
        path = Path(self.file).absolute()
        return path.is_fifo() or path.parts[1:2] in [("dev",), ("proc",)]

    def __str__(self) -> str:
        return f"{self.file}, source {self.channel}" if self._is_source else self.file

    def output(self, path: Path) -> Path:
        """Its own name for one of its file's outputs."""
        return path.with_stem(f"{path.stem}-source{self.channel}") if self._is_source else path

    def opened(self) -> Any:
        """Its `Recording`."""
        from ..stimuli.files import Recording

        if isinstance(self.unmixed, Exception):
            raise self.unmixed
        return self.unmixed or Recording(self.file)


def items(names: list[str], channel: int | None, unmix: bool = False) -> list[Item]:
    """One for each file, or for each source in each file."""
    if not unmix:
        return [Item(name, channel) for name in names]
    if channel is not None or DEMO in names:
        raise ValueError(
            "--unmix uses all of a file's channels, so it cannot go with --channel or --demo"
        )
    from ..stimuli.unmixing import Unmixed

    found = []
    for name in names:
        try:
            unmixed = Unmixed(name)
            found += [Item(name, source, unmixed) for source in range(unmixed.sources)]
        except USER_ERRORS as error:
            found.append(Item(name, None, error))
    return found


@dataclass(frozen=True)
class Selection:
    """Which part of each file to hear, and with what nerve noise."""

    start: float | None
    duration: float | None
    channel: int | None
    seed: int | None

    def read(self, file: str | Item, spec: Spec, several: bool = False) -> Window:
        """The window of one sound, which is longer by default if it is for several pitches."""
        from ..models.response import MAX_SAMPLES
        from ..stimuli import synthesis, window

        item = file if isinstance(file, Item) else Item(file, self.channel)
        if item.file == DEMO:
            sound = synthesis.harmonic_complex(220, range(3, 9)) + 0.3 * synthesis.noise(slope=1)
            return window.Window(sound[:, None], 32000, 0.0)
        longest_s = MAX_SAMPLES / spec.sound.sample_rate_hz
        lengths_s = longest_s, window.WHOLE_UP_TO_S if several else window.WINDOW_S
        return window.read_window(
            item.opened(), self.start, self.duration, item.channel, *lengths_s
        )

    def hear(self, file: str, spec: Spec, repeats: int = 1) -> tuple[Hearings, dict[str, Any]]:
        """Responses to one file, and the keys that say where they came from. Notes are told."""
        from ..inference.comparison import Hearings
        from ..models.hearing import prepare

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
        return Hearings(prepared.waveform, spec, seed, repeats), source

    def seed_for(self, file: str) -> int:
        """Each file has its own seed, whatever its folder and whichever others come with it."""
        return zlib.crc32(os.fsencode(Path(file).name)) if self.seed is None else self.seed


def provenance(file: str, window: Window) -> dict[str, Any]:
    """The keys that say which sound a result is of."""
    return {"file": file, "start_s": window.start_s, "duration_s": window.duration_s}


def expand(paths: list[Path] | None, demo: bool = False) -> list[str]:
    """The files named, with those of each folder in its place. An empty folder stays, to be refused."""
    from ..stimuli.files import audio_files

    files = []
    for path in paths or []:
        found, others = audio_files(path) if path.is_dir() else ([], [])
        files += found or [path]
        if others:
            names = [str(other.relative_to(path)) for other in others[:_NAMED]]
            more = f" and {len(others) - _NAMED} more" if len(others) > _NAMED else ""
            say(f"note: {path}: passed over {', '.join(names)}{more}, as not sound files")
    if not files and not demo:
        raise ValueError("name a sound file or a folder, or try --demo")
    return [DEMO] * demo + list(dict.fromkeys(map(str, files)))
