"""Looking into a relay's mirrors, and recovering in the test's own process."""

import contextlib
import random
import sqlite3

from node.home import Home
from node.recovery import recover
from node.services.mirror import GetMirrorStatus, Mirror


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def at_relay(town, query, *values, relay="relay"):
    with contextlib.closing(sqlite3.connect(town.folder / relay / "relay.db")) as db, db:
        return db.execute(query, values).fetchall()


def objects(town, kind="", relay="relay"):
    """Of every mirror there, oldest first."""
    query = "SELECT name, data FROM mirror_objects WHERE name GLOB ? ORDER BY seq"
    return dict(at_relay(town, query, f"{kind}*", relay=relay))


async def mirror(person):
    """Bring the mirrors up to date, and say how the first stands."""
    while await person.call(Mirror()):
        pass
    return (await person.call(GetMirrorStatus())).relays[0]


async def recovered(town, text, folder="new", relays=(), **options):
    outcome = await recover(Home(town.folder / folder), text, [relay.url for relay in relays], **options)
    return await town.open(town.folder / folder), outcome
