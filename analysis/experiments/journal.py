"""An output folder's record of finished trials, which survives being killed at any moment."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .tasks import Answer

FILE = "journal.sqlite"


class Journal:
    """Answers by key. Each is committed as it comes, and a key is never held twice."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, key: str, answer: Answer, seconds: float) -> None:
        """Keep one trial's answer."""
        row = key, json.dumps(asdict(answer)), seconds
        self._database.execute("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", row)

    def answers(self) -> dict[str, tuple[Answer, float]]:
        """Every answer so far, with the processor time that it took."""
        rows = self._database.execute("SELECT * FROM answers")
        return {key: (Answer(**json.loads(text)), seconds) for key, text, seconds in rows}


@contextmanager
def open_journal(folder: Path, settings: dict[str, Any]) -> Iterator[Journal]:
    """Start a folder, or take up one that was made with the same settings. It is ours till closed."""
    path = folder / FILE
    if not path.exists() and folder.exists() and any(folder.iterdir()):
        raise ValueError(f"{folder}: holds other files, which might be replaced; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as database:
        try:
            database.executescript(
                """
                PRAGMA locking_mode = EXCLUSIVE;
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS settings (id INTEGER PRIMARY KEY, json TEXT);
                CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, json TEXT, seconds REAL);
                COMMIT;
                """
            )
        except sqlite3.DatabaseError as error:
            busy = error.sqlite_errorname == "SQLITE_BUSY"
            why = "another run is using this folder" if busy else f"{FILE}: {error}"
            raise ValueError(f"{folder}: {why}") from None
        text = json.dumps(settings)
        # Settings under which nothing was finished, such as a failed first try's, bind no one.
        database.execute("DELETE FROM settings WHERE NOT EXISTS (SELECT * FROM answers)")
        database.execute("INSERT OR IGNORE INTO settings VALUES (0, ?)", [text])
        (saved,) = database.execute("SELECT json FROM settings").fetchone()
        if changed := _difference(json.loads(saved), json.loads(text)):
            raise ValueError(
                f"{folder}: was made with other settings or files ({': '.join(changed)}); "
                "restore them to resume it, or name a new folder"
            )
        yield Journal(database)


def _difference(old: Any, new: Any) -> list[str]:
    """The path to the first key that differs, and how it does."""
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        key = next(key for key in old | new if old.get(key) != new.get(key))
        if key not in old or key not in new:
            return [f"{key} was {'not ' * (key in new)}there"]
        return [key, *_difference(old[key], new[key])]
    return [f"was {old}, is {new}" if len(f"{old}{new}") < 50 else "changed"]
