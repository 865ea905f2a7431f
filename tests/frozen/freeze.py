"""`python -m tests.frozen.freeze tests/frozen/release-N` keeps what this release writes, for all later ones to open."""

import asyncio
import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from relay.backup import back_up, restore
from relay.server import Settings
from tests.docs.test_formats import table_versions
from tests.frozen import surface
from tests.frozen.answers import QUESTIONS, answer
from tests.frozen.life import live
from tests.frozen.mishaps import suffer
from tests.frozen.place import town_at
from tests.relay.postgres import Cluster

BEGINNING = 1_735_689_600  # of 2025: in the past by any clock, so that nothing frozen is ever dated ahead


async def _run(folder):
    async with town_at(folder, BEGINNING) as town:
        alice, bob, files = await live(town)
        carol = await suffer(town)
        answers = {
            name: [[*question, await answer(person, *question)] for question in QUESTIONS[name]]
            for name, person in (("alice", alice), ("bob", bob), ("carol", carol))
        }
        await back_up(Settings(data=folder / "relay"), folder / "relay.backup")
        facts = {
            "time": time.time(),
            "tables": table_versions(),
            "relay": {"did": town.relay.did, "notary_key": str(town.relay.notary_key)},
            "answers": answers,
        }
    await _on_postgres(folder, facts["time"])
    return files | {"facts.json": json.dumps(facts, indent=1).encode() + b"\n"}


async def _on_postgres(folder, moment):
    """The same relay, moved there and used once more, as the SQL that makes its database again."""
    with Cluster() as cluster:
        await restore(Settings(db=(db := cluster.new_database())), folder / "relay.backup")
        async with town_at(folder, moment, db) as town:
            await (await town.open(folder / "dave")).send("carol", "by way of PostgreSQL", notarize=True)
        (folder / "relay.sql").write_text(cluster.dump(db))


def _kept(member):
    """All but compiled jobs, which are this machine's code."""
    if Path(member.name).name == "cache":
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def freeze(target):
    with tempfile.TemporaryDirectory() as scratch:
        files = asyncio.run(_run(Path(scratch)))
        target.mkdir()  # which fails if it is there: nothing frozen is made again
        with tarfile.open(target / "folders.tar.xz", "w:xz") as tar:
            for name in ("alice", "bob", "carol", "erin", "notes", "relay", "relay.backup", "relay.sql"):
                tar.add(Path(scratch, name), name, filter=_kept)
    for name, data in files.items():
        (target / name).write_bytes(data)
    (target / "surface.txt").write_text("".join(f"{line}\n" for line in surface.lines()))


if __name__ == "__main__":
    (target,) = sys.argv[1:]
    freeze(Path(target))
