"""Reading `state.db`, the SQLite file beside a journal."""
import contextlib
import sqlite3
from pathlib import Path
from typing import Optional


def saved(journal: Path, kind: str) -> Optional[bytes]:
    """The values of one kind, or None if there are none.

    It takes no lock, so as not to hold up the broker, and also gives None in the midst of a write.
    """
    try:
        with contextlib.closing(sqlite3.connect(f"file:{journal}/state.db?immutable=1",
                                                uri=True)) as database:
            rows = database.execute("SELECT value FROM items WHERE kind = ? ORDER BY name",
                                    [kind]).fetchall()
    except sqlite3.DatabaseError:
        return None
    return b"".join(value for value, in rows) if rows else None
