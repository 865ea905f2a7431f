"""Group commit, its failures, several processes, and migrations."""

import asyncio
import contextlib
import sqlite3
import sys
import threading

import pytest

from dag import database
from dag.database import Database, TooNew, connect, empty_log, migrate, shrink
from tests.conftest import ROOT


@pytest.fixture
def file(tmp_path):
    return tmp_path / "db"


@pytest.fixture
async def db(file):
    db = Database(connect(file))
    await db.run(lambda c: migrate(c, "test", ["CREATE TABLE t (x)"]))
    yield db
    await db.close()


def on_disk(file):
    with contextlib.closing(sqlite3.connect(file)) as other:
        return [x for (x,) in other.execute("SELECT x FROM t ORDER BY rowid")]


def insert(x, then_raise=None):
    def job(connection):
        connection.execute("INSERT INTO t VALUES (?)", (x,))
        if then_raise:
            raise then_raise
        return x

    return job


async def together(db, *jobs):
    """Run jobs that all wait at once, behind one that holds the thread."""
    started, go = threading.Event(), threading.Event()
    first = db.run(lambda _: started.set() or go.wait())
    started.wait()
    futures = [db.run(job) for job in jobs]
    go.set()
    await first
    return await asyncio.gather(*futures, return_exceptions=True)


async def test_an_error_that_is_kept_holds_no_query_open(db, file):
    def give_up(connection):
        rows = connection.execute("SELECT x FROM t")
        raise KeyError(next(rows))

    def explain(connection):
        try:
            give_up(connection)
        except KeyError:
            raise LookupError from None

    *_, kept = await together(db, insert(1), insert(2), insert(3), explain)
    assert isinstance(kept, LookupError)
    with contextlib.closing(connect(file)) as other:
        insert(4)(other)
    assert await db.run(insert(5)) == 5


async def test_it_is_private_and_durable(db, file):
    assert {path.stat().st_mode & 0o777 for path in file.parent.iterdir()} == {0o600}
    modes = await db.run(
        lambda c: c.execute("SELECT * FROM pragma_journal_mode, pragma_synchronous").fetchone()
    )
    assert modes == ("wal", 2)


async def test_waiting_jobs_run_in_order_and_share_commits(db, file):
    statements, numbers = [], list(range(2 * database.MAX_BATCH))
    await db.run(lambda c: c.set_trace_callback(statements.append))
    statements.clear()
    assert await together(db, *map(insert, numbers)) == on_disk(file) == numbers
    assert statements.count("COMMIT") == 1 + 2


async def test_no_result_is_known_before_the_commit(db, file):
    loop, reached, go = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def pause_at_commit(statement):
        if statement == "COMMIT":
            loop.call_soon_threadsafe(reached.set)
            go.wait()

    future = db.run(lambda c: c.set_trace_callback(pause_at_commit) or insert(1)(c))
    await reached.wait()
    early = future.done(), on_disk(file)
    go.set()
    assert early == (False, [])
    assert (await future, on_disk(file)) == (1, [1])


@pytest.mark.parametrize("error", [KeyError(), StopIteration(), GeneratorExit()], ids=repr)
async def test_a_failing_job_undoes_only_itself(db, file, error):
    one, failure, three = await together(db, insert(1), insert(2, error), insert(3))
    assert error in (failure, failure.__cause__)
    assert [one, three] == on_disk(file) == [1, 3]


async def test_a_savepoint_undoes_only_its_block(db, file):
    def job(connection):
        insert(1)(connection)
        with contextlib.suppress(KeyError), database.savepoint(connection):
            insert(2, KeyError())(connection)
        insert(3)(connection)

    await db.run(job)
    assert on_disk(file) == [1, 3]


async def test_on_a_full_disk_a_job_is_kept_exactly_if_it_is_told_so(db, file):
    await db.run(lambda c: c.execute("PRAGMA max_page_count = 10").fetchone())
    outcomes = await together(db, insert(1), insert(bytes(100_000)), insert(3))
    assert outcomes[1].sqlite_errorcode == sqlite3.SQLITE_FULL
    kept = [outcome for outcome in outcomes if not isinstance(outcome, Exception)]
    assert on_disk(file) == kept
    await db.run(lambda c: c.execute("PRAGMA max_page_count = 1000").fetchone())
    await db.run(insert(bytes(100_000)))
    assert on_disk(file) == [*kept, bytes(100_000)]


async def test_a_failed_commit_fails_every_job_in_it(db, file):
    schema = "CREATE TABLE p (id PRIMARY KEY); CREATE TABLE c (id REFERENCES p DEFERRABLE INITIALLY DEFERRED)"
    await db.run(lambda c: migrate(c, "family", [schema]))
    outcomes = await together(db, insert(1), lambda c: c.execute("INSERT INTO c VALUES (1)"))
    assert [type(outcome) for outcome in outcomes] == [sqlite3.IntegrityError] * 2
    assert [await db.run(insert(2))] == on_disk(file) == [2]


async def test_closing_finishes_what_is_queued_even_if_nobody_waits(db, file):
    db.run(insert(1)).cancel()
    last = db.run(insert(2))
    await db.close()
    assert (last.result(), on_disk(file)) == (2, [1, 2])
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        db.run(insert(3))


COUNTING = """
import asyncio, pathlib, sys
from dag.database import Database, connect, migrate

def count(c):
    (rows,) = c.execute("SELECT count(*) FROM t").fetchone()
    c.execute("INSERT INTO t VALUES (?)", (rows,))

async def main():
    db = Database(connect(pathlib.Path(sys.argv[1])))
    await db.run(lambda c: migrate(c, "test", ["CREATE TABLE t (x)"]))
    for _ in range(30):
        await db.run(count)
    await db.close()

asyncio.run(main())
"""


async def test_processes_that_start_at_once_on_a_new_file_lose_no_update(file):
    command = (sys.executable, "-c", COUNTING, file)
    processes = [await asyncio.create_subprocess_exec(*command, cwd=ROOT) for _ in range(6)]
    assert [await process.wait() for process in processes] == [0] * 6
    assert on_disk(file) == list(range(180))


async def test_each_step_of_a_migration_runs_once(db, file):
    trigger = "CREATE TRIGGER echo AFTER INSERT ON t BEGIN INSERT INTO t VALUES (';'); END; -- a; comment"
    steps = ["CREATE TABLE t (x)", trigger, "INSERT INTO t VALUES ('a;b') -- with no semicolon"]
    for known in (2, 3, 3):
        await db.run(lambda c, known=known: migrate(c, "test", steps[:known]))
    assert on_disk(file) == ["a;b", ";"]
    with pytest.raises(TooNew, match="test tables are version 3, and this release knows 2"):
        await db.run(lambda c: migrate(c, "test", steps[:2]))


@pytest.mark.parametrize("broken", ["NONSENSE", "INSERT INTO t VALUES ('unclosed)"])
async def test_a_failed_migration_changes_nothing(db, file, broken):
    with pytest.raises(sqlite3.OperationalError):
        await db.run(lambda c: migrate(c, "other", ["INSERT INTO t VALUES (1)", broken]))
    await db.run(lambda c: migrate(c, "other", ["INSERT INTO t VALUES (2)"]))
    assert on_disk(file) == [2]


def test_shrinking_gives_back_every_free_page(file):
    with contextlib.closing(connect(file)) as db:
        db.executescript("CREATE TABLE t (x); INSERT INTO t VALUES (zeroblob(400000)); DELETE FROM t")
        shrink(db)
        assert empty_log(db)
        assert file.stat().st_size < 40_000


def test_a_log_that_a_reader_holds_is_not_reported_empty(file, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.02)
    with contextlib.closing(connect(file)) as db, contextlib.closing(connect(file)) as reader:
        db.execute("CREATE TABLE t (x)")
        reader.executescript("BEGIN; SELECT * FROM t")
        assert not empty_log(db)
        reader.execute("COMMIT")
        assert empty_log(db)
        assert file.with_name("db-wal").stat().st_size == 0


def test_a_commit_is_flushed_past_the_drives_cache(file):
    with contextlib.closing(connect(file)) as db:
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "fullfsync")] == [2, 1]


def test_an_sqlite_that_is_too_old_is_named_before_any_file_is_made(file, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(sqlite3.NotSupportedError, match=r"3\.35 or later"):
        connect(file)
    assert not file.exists()
