"""Work, counted so that no test needs a clock."""

import contextlib
import sys
from collections import Counter


def steps_of(db, work):
    """How many instructions SQLite runs."""
    counts = Counter()
    db.set_progress_handler(lambda: counts.update(["steps"]), 1)
    work()
    db.set_progress_handler(None, 1)
    return counts["steps"]


@contextlib.asynccontextmanager
async def counting(person):
    """Within a node's transactions: SQLite's instructions, and the calls of Python functions."""
    counts = {"steps": 0, "calls": 0}

    def step():
        counts["steps"] += 1

    def call(frame, event, argument):
        counts["calls"] += frame.f_code is not step.__code__

    def watch(ctx):
        ctx.db.set_progress_handler(step, 1)
        sys.settrace(call)

    def stop(ctx):
        sys.settrace(None)
        ctx.db.set_progress_handler(None, 1)

    await person.inside(watch)
    try:
        yield counts
    finally:
        await person.inside(stop)
