"""What `track` remembers of its files. A CSV has no room for a stamp, so that is in the user's cache.

A receipt that is lost or cannot be written costs only time: the track is made again, and compared.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from .outputs import Output


def digest(path: Path) -> str:
    """Of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _path(output: Output) -> Path:
    name = hashlib.sha256(f"{output.stamp} {digest(output.path)}".encode()).hexdigest()
    return platformdirs.user_cache_path("bayespitch") / "tracks" / f"{name}.json"


def read_receipt(output: Output) -> dict[str, Any]:
    """What was kept when this very content was written for the same input, or else nothing."""
    with suppress(OSError, ValueError):
        return json.loads(_path(output).read_text())
    return {}


def write_receipt(output: Output, receipt: dict[str, Any]) -> None:
    """Keep something for `read_receipt`."""
    with suppress(OSError):
        (path := _path(output)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(receipt))
