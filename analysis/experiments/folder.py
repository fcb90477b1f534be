"""Which of a folder's files a run may replace: its own earlier ones, unless it is forced."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...inference.saving import replacing
from .journal import Journal

Stage = Callable[[str], Path]
"""From an output's name to the temporary path at which to write it."""


def digest(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Folder:
    """Where a run writes. Its `inputs` are never replaced."""

    path: Path
    inputs: list[Path]
    force: bool

    def check(self, names: Iterable[str], own: set[tuple[str, str]]) -> None:
        """Refuse to replace a file, unless its name and digest are among the run's `own`."""
        for name in names:
            if not (path := self.path / name).exists():
                continue
            if path.is_dir() or self._is_input(path):
                kind = "a folder" if path.is_dir() else "this run's input"
                raise ValueError(f"{path}: is {kind}, and is never replaced; name another folder")
            if not self.force and (name, digest(path)) not in own:
                raise ValueError(
                    f"{path}: is not as a run wrote it, and would be replaced; "
                    "move it, name another folder, or use --force (force=True in Python)"
                )

    @contextmanager
    def writing(self, journal: Journal) -> Iterator[Stage]:
        """Put outputs in place once all are written, and remove earlier ones that are out of date."""
        own = journal.outputs()
        staged: dict[str, Path] = {}

        def stage(name: str) -> Path:
            self.check([name], own)
            staged[name] = stack.enter_context(replacing(self.path / name))
            return staged[name]

        try:
            with ExitStack() as stack:
                yield stage
                for name, temporary in staged.items():
                    journal.add_output(name, digest(temporary))
        except OSError as error:
            raise OSError(
                f"{self.path}: the results could not be written ({error.strerror or error}); "
                "the trials are saved, so mend that and run the same command again"
            ) from None
        for path in self.path.iterdir():
            digests = {d for name, d in own if name == path.name and name not in staged}
            if digests and path.is_file() and not self._is_input(path) and digest(path) in digests:
                path.unlink()

    def _is_input(self, path: Path) -> bool:
        return any(source.exists() and path.samefile(source) for source in self.inputs)
