"""No process outlives its job, no job outlives its time, and the cache can be lost or damaged."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from node.compute import Engine, Limits, wire
from node.compute import engine as engine_module
from node.compute.cache import Cache
from node.compute.job import MAX_FUEL
from tests.compute.jobs import ECHO, FOREVER, job, run


@pytest.fixture
async def engine(tmp_path):
    engine = Engine(tmp_path / "cache")
    yield engine
    await engine.close()


def processes():
    """The parent of each living process."""
    rows = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True).splitlines()
    return {int(pid): int(parent) for pid, parent, state in map(str.split, rows) if state[0] != "Z"}


def children(parent):
    return {pid for pid, its_parent in processes().items() if its_parent == parent}


async def eventually(condition):
    """These processes are not our children, so they can only be polled."""
    async with asyncio.timeout(30):
        while True:
            if found := condition():
                return found
            await asyncio.sleep(0.02)


async def gone(*ids):
    await eventually(lambda: not processes().keys() & ids)


async def endless(engine):
    """Start a job that would run for an hour. Gives its task, and the ids of the fork server and the worker."""
    await run(engine, job(FOREVER), fuel=1)
    server = engine._workers._server[0].pid
    await eventually(lambda: not children(server))
    task = asyncio.create_task(run(engine, job(FOREVER), fuel=MAX_FUEL))
    return task, server, *await eventually(lambda: children(server))


async def test_cancelling_ends_the_process_and_others_run_meanwhile(engine):
    task, _, worker = await endless(engine)
    assert (await run(engine, job(ECHO), b"beside")).output == b"beside"
    task.cancel()
    await gone(worker)


async def test_closing_ends_everything(engine):
    task, server, worker = await endless(engine)
    await engine.close()
    assert not processes().keys() & {server, worker}
    assert not (await task).conclusive


async def test_a_killed_worker_is_inconclusive_and_a_killed_server_is_replaced(engine):
    task, server, worker = await endless(engine)
    os.kill(worker, signal.SIGKILL)
    assert not (await task).conclusive
    os.kill(server, signal.SIGKILL)
    await gone(server)
    assert (await run(engine, job(ECHO), b"again")).output == b"again"


NODE = """
import asyncio, sys, pathlib
from tests.compute.test_processes import Engine, endless

async def main():
    task, *ids = await endless(Engine(pathlib.Path(sys.argv[1])))
    print(*ids, flush=True)
    await task

asyncio.run(main())
"""


async def test_nothing_outlives_a_killed_node(tmp_path):
    root = Path(__file__).parents[2]
    node = await asyncio.create_subprocess_exec(
        sys.executable, "-c", NODE, tmp_path, cwd=root, stdout=subprocess.PIPE
    )
    server, worker = map(int, (await node.stdout.readline()).split())
    node.kill()
    await node.wait()
    await gone(server, worker)


async def test_wall_time_is_capped(engine, monkeypatch):
    monkeypatch.setattr(Limits, "seconds", 0.05)
    outcome = await run(engine, job(FOREVER), fuel=MAX_FUEL)
    assert (outcome.status, outcome.conclusive) == ("timeout", False)
    await eventually(lambda: not children(engine._workers._server[0].pid))


async def test_compile_time_is_capped_and_not_spent_twice(engine, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(wire, "COMPILE_SECONDS", 0)
        patch.setattr(engine_module, "COSTLY", 0)
        outcome = await run(engine, job(""))
    assert ("did not compile" in outcome.detail, outcome.conclusive) == (True, False)
    assert await run(engine, job("")) == outcome
    assert not list((tmp_path / "cache").iterdir())


async def test_a_module_is_loaded_once_until_its_file_is_damaged_or_exposed(engine, tmp_path):
    loads = []

    async def load():
        loads.append(1)
        return job(ECHO)

    async def echoes(engine):
        outcomes = await asyncio.gather(*(engine.run("../echo", load, b"%d" % n, Limits()) for n in range(4)))
        assert [outcome.output for outcome in outcomes] == [b"0", b"1", b"2", b"3"]
        return len(loads)

    assert await echoes(engine) == 1
    restarted = Engine(tmp_path / "cache")
    assert await echoes(restarted) == 1
    await restarted.close()
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:1_000])
    assert await echoes(engine) == 2
    (tmp_path / "cache").chmod(0o777)
    assert await echoes(engine) == 3


async def test_the_cache_may_be_anywhere_and_the_users_folder_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "wasmtime.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    engine = Engine(Path(os.fsdecode(b"caf\xe9 cache")))
    assert (await run(engine, job(ECHO), b"here")).output == b"here"
    await engine.close()


async def test_a_cache_that_cannot_be_used_is_not_the_jobs_fault(engine, tmp_path):
    (tmp_path / "cache").touch()
    outcome = await run(engine, job(""))
    assert ("cache" in outcome.detail, outcome.conclusive) == (True, False)


def test_the_least_recently_used_module_goes_first(tmp_path):
    cache = Cache(tmp_path, most=250)
    places = [cache.place(name, component=False) for name in "abc"]
    for age, place in enumerate(places):
        cache.holds(places[0])
        with cache.draft() as draft:
            draft.write_bytes(bytes(100))
            cache.keep(draft, place)
        os.utime(place, (age, age))
    assert [cache.holds(place) for place in places] == [True, False, True]
