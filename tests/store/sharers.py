"""What the tests of sharing have in common."""

import asyncio
import random

import pytest

from dag import blob
from node import Denied
from node.gate import default_policy_text
from node.services.gate import ApplyPolicy
from node.services.home import SetSetting
from node.services.store.sharing import Request, invoking, wire
from node.store.peer import PeerStore, Sharing

BOTH = ["read", "write"]
LARGE = random.Random(4).randbytes(blob.CHUNK + 5)


async def answered(work, *owners):
    """Do something that waits for other people, while they sync."""
    task = asyncio.ensure_future(work)
    while not (await asyncio.wait([task], timeout=0.02))[0]:
        for owner in owners:
            await owner.sync()
    return task.result()


async def denial(work, *owners):
    with pytest.raises(Denied) as caught:
        await answered(work, *owners)
    return caught.value.message


def at_alices(person, **how):
    return PeerStore(person, "alice", **{"timeout": 20} | how)


async def audit(owner):
    return [(v.name, v.operation, v.path, v.outcome) for v in (await Sharing(owner).audit()).items]


async def forbid(owner, test):
    rule = f'\n#+begin_src lisp\n(forbid mine "Not that." :when {test})\n#+end_src\n'
    await owner.call(ApplyPolicy((default_policy_text() + rule).encode()))


async def forge(person, operation, content=None, **arguments):
    """A request to Alice that no client would make, under this person's best grant."""

    def make(ctx):
        owner = ctx.directory.require("alice")
        grant = invoking.choose(ctx, owner, operation, arguments["path"]).grant
        token = invoking.sign(ctx, owner, grant, operation, wire.Arguments(**arguments))
        return Request(token.block, grant.blocks, content)

    return await person.inside(make)


async def send(person, action, to="alice"):
    await person.inside(lambda ctx: ctx.post(ctx.directory.require(to), action))
    await person.sync()


@pytest.fixture
async def granted(alice, bob):
    """Bob may read and write Alice's /a."""
    for person in (alice, bob):
        await person.call(SetSetting("mirror", "off"))  # for speed
    for path in ("/a/1", "/a/sub/2", "/ab", "/b"):
        await alice.store.put_record(path, {"at": path})
    grant = await Sharing(alice).grant("bob", "/a", BOTH)
    await bob.sync()
    return grant


@pytest.fixture
async def carol(town, relay, bob):
    """Bob's contact, and not Alice's."""
    carol = await town.person("carol", relay)
    await bob.befriend(carol)
    return carol
