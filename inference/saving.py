"""Write results whole or not at all, with what is needed to read them again."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # commands that only write a sound need neither
    import xarray as xr

    from ..models.spec import Spec

RESULT_FORMAT = 1


def file_attributes(spec: Spec) -> dict[str, Any]:
    """What every saved result holds, so that a later release can open it."""
    return {
        "format_version": RESULT_FORMAT,
        "bayespitch_version": version("bayespitch"),
        "spec": spec.to_toml(),
    }


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Give a temporary path to write to, and move it to `path` once that has succeeded."""
    target = Path(path).resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".bayespitch-") as folder:
            temporary = Path(folder, target.name)
            yield temporary
            temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def write_netcdf(data: xr.Dataset | xr.DataTree, path: str | Path) -> None:
    """The file is made in memory, since HDF5 crashes if a write to disk fails."""
    # The view is released here, since Python may crash if it collects one that a traceback holds.
    with data.to_netcdf(engine="h5netcdf") as content, replacing(path) as temporary:
        temporary.write_bytes(content)
