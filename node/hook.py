"""Answering a coding agent's hook quickly.

An agent waits for this before each tool call, and opening a node takes several times as long as the answer. So what the
rules settle is judged and logged here, on a bare connection. No handler runs, and no key is needed. Only a request that
is still open goes to the node, as `gate.check`.
"""

import contextlib
import sqlite3
import time

from node.home import Home
from node.outside import Act
from node.outside.judging import Judge, Verdict, not_understood
from node.state.decisions import Decisions, entry
from node.state.private import private_paths

LOCK_WAIT = 20  # seconds


def by_the_rules(
    home: Home, principal: str, user: str, acts: list[Act], unclear: str | None
) -> Verdict | None:
    """None if the node must be asked: the rules leave it open, or the home is not as this release left it."""
    home.require()
    try:
        with contextlib.closing(sqlite3.connect(home.database, LOCK_WAIT, isolation_level=None)) as db:
            decisions = Decisions(db)
            policy, digest = decisions.in_force()
            judge = Judge(policy, principal, user, private_paths(home, db))
            judged = [not_understood(principal, unclear)] if unclear else judge.settling(acts)
            if any(not decision.permit and decision.layer == "default" for _, decision in judged):
                return None
            db.execute("PRAGMA synchronous = FULL")  # the default depends on how SQLite was built
            db.execute("PRAGMA fullfsync = ON")
            db.execute("BEGIN IMMEDIATE")
            first = decisions.last_seq() + 1
            decisions.append([entry(time.time(), *each, digest) for each in judged])
            db.execute("COMMIT")
    except sqlite3.Error:
        return None
    return Verdict.of(*judged[0], first)
