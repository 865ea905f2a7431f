"""The files that would let their reader act as the owner."""

import os
import sqlite3

from node.home import Home


def private_paths(home: Home, db: sqlite3.Connection) -> list[str]:
    """The home, the recovery sheet where `init` left it, and the file that holds the passphrase."""
    sheets = [sheet for (sheet,) in db.execute("SELECT sheet FROM me")]
    paths = [str(home.folder), *sheets, os.environ.get("PASSEPARTOUT_PASSPHRASE_FILE")]
    return [os.path.abspath(path) for path in paths if path]  # noqa: PTH100
