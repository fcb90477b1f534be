"""Words that messages about users' names share."""

import difflib
from collections.abc import Iterable


def hint(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    nearest = difflib.get_close_matches(word, list(valid), n=1, cutoff=0.5)
    return f"; did you mean '{nearest[0]}'?" if nearest else f"; choose from {', '.join(valid)}"


def printable(name: object) -> str:
    """A file's name as text, with any bytes that are not UTF-8 written as escapes."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")
