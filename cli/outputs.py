"""The one rule for files: a command replaces only its own earlier output for the same input.

An output says whose it is by a stamp, which is kept wherever its format has room for a remark.
"""

import hashlib
import mmap
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Force = Annotated[
    bool, Option("--force", help="Replace files that are not this command's own for this input.")
]

MANY = "With several sounds, give a folder, or a name to which each sound's name is added."

_REMARKS = {".png": "Comment", ".pdf": "Keywords", ".svg": "Description", ".jpg": "", ".jpeg": ""}
"""The formats of figures, and where Matplotlib keeps a remark in each. JPEG's is Pillow's."""


def folder(purpose: str) -> Any:
    """The option that names the folder into which a command writes."""
    return Option("--out", "--out-dir", metavar="DIR", help=purpose)


@dataclass(frozen=True)
class Output:
    """A path that a command may write, and the stamp that the file is to carry."""

    path: Path
    stamp: str

    @property
    def is_free(self) -> bool:
        """Whether there is nothing there to lose."""
        return not self.path.exists() or not self.path.stat().st_size

    @property
    def is_own(self) -> bool:
        """Whether the file has the stamp. Text must also be unchanged, since people edit it."""
        with (
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            if content[:1] == b"#":
                return content[:] == self._signed(content[:].partition(b"\n")[2])
            return content.find(self.stamp.encode()) >= 0

    def refusal(self, why: str = "is not this command's output for the same input") -> ValueError:
        """The error that keeps the file."""
        return ValueError(f"{self.path} exists and {why}; choose another name, or add --force")

    def _signed(self, text: bytes) -> bytes:
        return f"# {self.stamp}, checksum {zlib.crc32(text):08x}\n".encode() + text

    def write_text(self, text: str) -> None:
        """Write a spec or a table, in which # begins a comment."""
        from ..inference.saving import replacing

        with replacing(self.path) as temporary:
            temporary.write_bytes(self._signed(text.encode()))

    def write_sound(self, sound: Any, rate_hz: int, as_it_is: bool = False) -> None:
        """Write a WAV or FLAC file."""
        from ..inference.saving import replacing
        from ..stimuli.files import write_sound

        with replacing(self.path) as temporary:
            write_sound(temporary, sound, rate_hz, self.stamp, as_it_is=as_it_is)

    def write_figure(self, draw: Callable[[], list[Axes]]) -> None:
        """Draw without a display."""
        import matplotlib

        matplotlib.use("agg")
        import matplotlib.pyplot as plt

        from ..inference.saving import replacing

        key = _REMARKS[self.path.suffix.lower()]
        remark = {"metadata": {key: self.stamp}} if key else {"pil_kwargs": {"comment": self.stamp}}
        plt.sca(draw()[0])
        with replacing(self.path) as temporary:
            plt.savefig(temporary, dpi=130, **remark)
        plt.close()


class Outputs:
    """Gives a command its outputs, or refuses them before any long work.

    Parameters
    ----------
    inputs
        Everything that the command reads, which not even `force` replaces.
    """

    def __init__(self, command: str, force: bool, inputs: Iterable[str | Path] = ()) -> None:
        self.command, self.force = command, force
        self._inputs = {_identity(Path(name)) for name in inputs if os.path.exists(name)}
        self._given: set[Path] = set()

    def name(self, path: Path, *sources: Path | str) -> Output:
        """An output of some files, or of settings given as text, whatever is at its path now."""
        if path.exists() and _identity(path) in self._inputs:
            raise ValueError(f"{path}: the output would replace an input")
        if path.exists() and not path.is_file():
            raise ValueError(f"{path}: an output must be an ordinary file")
        if (resolved := path.resolve()) in self._given:
            raise ValueError(f"{path}: two outputs have this name")
        self._given.add(resolved)
        # Files count by where they lie beside the output, so that the two can be moved together.
        names = [_beside(s.resolve(), resolved) if isinstance(s, Path) else s for s in sources]
        digest = hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()
        return Output(path, f"bayespitch {self.command} of {digest[:16]}")

    def claim(self, path: Path, *sources: Path | str) -> Output:
        """The same, if the rule allows it."""
        output = self.name(path, *sources)
        if not (self.force or output.is_free or output.is_own):
            raise output.refusal()
        return output

    def sound(self, path: Path, *sources: Path | str) -> Output:
        """The same, in a format that holds a sound and its stamp."""
        if path.suffix.lower() not in (".wav", ".flac"):
            raise ValueError(f"{path}: a sound's name must end in .wav or .flac")
        return self.claim(path, *sources)

    def figure(self, path: Path, *sources: Path | str) -> Output:
        """The same, in a format that Matplotlib writes."""
        if path.suffix.lower() not in _REMARKS:
            raise ValueError(f"{path}: a figure's name must end in .png, .pdf, .svg or .jpg")
        return self.claim(path, *sources)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every link to a file, and every spelling of its name."""
    return (status := path.stat()).st_dev, status.st_ino


def _beside(source: Path, output: Path) -> str:
    same_drive = source.drive == output.drive
    return Path(os.path.relpath(source, output.parent) if same_drive else source).as_posix()


def output_paths(target: Path, files: list[str], suffix: str) -> list[Path]:
    """A distinct output for each file: `target` itself for one, else named after the files."""
    as_folder = target.is_dir() or not target.suffix
    if len(files) == 1 and not as_folder:
        return [target]
    stems = [Path(file).stem for file in files]
    repeated, paths = Counter(stem.casefold() for stem in stems), []
    for file, stem in zip(files, stems, strict=True):
        if repeated[stem.casefold()] > 1:
            stem += f"-{zlib.crc32(os.fsencode(Path(file).resolve())):08x}"
        named = target.parent / f"{target.stem}-{stem}{target.suffix}"
        paths.append(target / f"{stem}{suffix}" if as_folder else named)
    return paths
