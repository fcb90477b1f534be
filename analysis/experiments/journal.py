"""An output folder's record of finished trials, which survives being killed at any moment."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from .tasks import Answer

FILE = "journal.sqlite"
FORMAT = 2
"""Saved as the settings' "format". A change to the tables needs a new one, and an upgrade."""

_TABLES = (
    "settings (id INTEGER PRIMARY KEY, json TEXT)",
    "texts (id INTEGER PRIMARY KEY, json TEXT UNIQUE)",
    """answers (id INTEGER PRIMARY KEY, key TEXT, json TEXT, seconds REAL, version TEXT,
        details TEXT, seed INTEGER, model INTEGER, files INTEGER, trial INTEGER)""",
    "outputs (name TEXT, digest TEXT, PRIMARY KEY (name, digest))",
)

Key = tuple[str, str, str]
"""The experiment's name, the trial's label and the model's name."""


class Basis(NamedTuple):
    """Everything that decided an answer. Each part is JSON, which many answers share in `texts`."""

    seed: str
    model: str
    files: str
    trial: str


class Record(NamedTuple):
    """An answer, its processor time, the release that gave it, and its trial's details then."""

    answer: Answer
    seconds: float
    version: str
    details: dict[str, Any]


def as_json(value: Any) -> str:
    """JSON, in which NumPy's numbers are plain ones."""
    return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


class Journal:
    """Answers by number. None is ever removed: of those with one key, the last is in use."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def create_tables(self) -> None:
        """Make those that are missing."""
        for table in _TABLES:
            self.database.execute(f"CREATE TABLE IF NOT EXISTS {table}")

    def settings(self) -> dict[str, Any]:
        """The last run's. Those under which nothing was finished, as by a failed try, bind no one."""
        query = "SELECT json FROM settings WHERE EXISTS (SELECT * FROM answers)"
        row = self.database.execute(query).fetchone()
        return json.loads(row[0]) if row else {}

    def begin_run(self, settings: dict[str, Any]) -> None:
        """Save a run's settings, and every change since opening. Later ones are saved at once."""
        text = as_json(settings | {"format": FORMAT})
        self.database.execute("REPLACE INTO settings VALUES (0, ?)", [text])
        self.database.commit()

    def history(self) -> dict[Key, dict[int, Basis]]:
        """The number and the basis of each key's answers, the latest first."""
        texts = dict(self.database.execute("SELECT id, json FROM texts"))
        found: dict[Key, dict[int, Basis]] = {}
        query = "SELECT id, key, seed, model, files, trial FROM answers ORDER BY id DESC"
        for number, key, *parts in self.database.execute(query):
            found.setdefault(tuple(json.loads(key)), {})[number] = Basis(*(texts[p] for p in parts))
        return found

    def record(self, number: int) -> Record:
        """One answer."""
        query = "SELECT json, seconds, version, details FROM answers WHERE id = ?"
        answer, seconds, version, details = self.database.execute(query, [number]).fetchone()
        return Record(Answer(**json.loads(answer)), seconds, version, json.loads(details))

    def add(self, key: Key, record: Record, basis: Basis) -> int:
        """Keep an answer, and return its number."""
        answer, details = as_json(asdict(record.answer)), as_json(record.details)
        row = as_json(key), answer, record.seconds, record.version, details, *map(self._id, basis)
        query = "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        return self.database.execute(query, row).lastrowid or 0

    def renew(self, key: Key, number: int, basis: Basis) -> int:
        """Put an answer back in use, on a basis that means the same, and return its new number."""
        renewed = self.add(key, self.record(number), basis)
        self.database.execute("DELETE FROM answers WHERE id = ?", [number])
        return renewed

    def outputs(self) -> set[tuple[str, str]]:
        """The name and the digest of every file that a run has written."""
        return set(self.database.execute("SELECT name, digest FROM outputs"))

    def add_output(self, name: str, digest: str) -> None:
        """Know a file for a run's own."""
        self.database.execute("INSERT OR IGNORE INTO outputs VALUES (?, ?)", [name, digest])

    def _id(self, text: str) -> int:
        self.database.execute("INSERT OR IGNORE INTO texts VALUES (NULL, ?)", [text])
        return self.database.execute("SELECT id FROM texts WHERE json = ?", [text]).fetchone()[0]


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """Start a folder, or take one up. It is ours till closed, and unchanged till `begin_run`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / FILE, timeout=1, isolation_level=None)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            if tables and not tables >= {"settings", "answers"}:
                raise ValueError(f"{folder / FILE}: is not a run's journal; name a new folder")
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;"
            )
            journal = Journal(database)
            if tables and journal.settings().get("format", FORMAT) > FORMAT:
                raise ValueError(f"{folder}: was made by a later release; upgrade bayespitch")
            if not (tables and journal.settings()):
                database.execute("DROP TABLE IF EXISTS answers")  # empty, and of any format
            journal.create_tables()
            yield journal
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise ValueError(f"{folder}: another run is using this folder") from None
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise OSError(
                f"{folder / FILE}: {error}; finished trials are saved, so make room on the disk "
                "and run the same command again"
            ) from None
        raise ValueError(f"{folder / FILE}: {error}") from None
