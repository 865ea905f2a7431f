"""A whole node catching up from another, through a relay: what `bench.sync` costs with everything around it.

That is envelopes, the gate, the group's rules and the outbox; and for messages, also checking their content,
listing them, and signing and checking a receipt for each. Both nodes run in this process, whose CPU time is
reported. The relay has its own. The mirror is off, and is then turned on to be timed by itself.
"""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from nacl.bindings import crypto_sign_open

from bench.meters import best
from bench.table import Row, alone
from identity.keys import SecretKey
from node.context import Context
from node.services.home import SetSetting
from node.services.messaging import AddMembers, CreateGroup
from tests.node.people import Person, Town, queue, settle
from tests.relay.running import RelayProcess

SAMPLE = 500  # signatures timed for a floor, before and after each step


async def run(folder: Path, relay: RelayProcess, count: int) -> list[Row]:
    async with contextlib.AsyncExitStack() as stack:
        town = Town(folder, stack)
        alice, bob, carol = [await town.person(name, relay) for name in ("alice", "bob", "carol")]
        for person in (alice, bob, carol):
            await person.call(SetSetting("mirror", "false"))
        await alice.befriend(bob)
        await alice.befriend(carol)
        await alice.call(CreateGroup("club", ["bob"]))
        await settle(alice, bob)
        await alice.inside(partial(_write_what_the_relay_loses, count))

        await alice.send("club", "which shows Bob the gap")
        messages, signing, verifying = await _costs(count, alice, bob)
        assert (await bob.status()).unread == count + 1
        what, beside = f"A member takes {count:,} messages, and gives receipts", "one signing, two verifyings"
        rows = [Row(what, 1 / messages, "/CPU-s", floor=1 / (signing + 2 * verifying), beside=beside)]

        await bob.call(SetSetting("mirror", "true"))
        rows.append(Row("... and then mirrors them", 1 / (await _costs(count, bob))[0], "/CPU-s"))

        await alice.call(AddMembers("club", ["carol"]))
        events, _, verifying = await _costs(count, alice, carol)
        assert await carol.sql("SELECT count(*) FROM events") == [(count + 3,)]
        what, beside = "A newcomer takes their events", "verifying"
        return [*rows, Row(what, 1 / events, "/CPU-s", floor=1 / verifying, beside=beside)]


def _write_what_the_relay_loses(count: int, ctx: Context) -> None:
    for number in range(count):
        (delivery,) = ctx.outbox.of(str(queue(ctx, "club", f"Message number {number}.")))
        ctx.outbox.relayed(delivery)


async def _costs(count: int, *people: Person) -> tuple[float, float, float]:
    """The CPU seconds of one event, and meanwhile of making a signature and of verifying one."""
    before, start = _signatures(), time.process_time()
    await settle(*people)
    each = (time.process_time() - start) / count
    return each, *((one + other) / 2 for one, other in zip(before, _signatures(), strict=True))


def _signatures() -> list[float]:
    key, content = SecretKey("Ed25519", bytes(32)), bytes(450)  # about as long as an event
    sample = key.sign(content) + content
    times = best(
        lambda: [key.sign(content) for _ in range(SAMPLE)],
        lambda: [crypto_sign_open(sample, key.public.raw) for _ in range(SAMPLE)],
        rounds=3,
    )
    return [seconds / SAMPLE for seconds in times]


def measure(full: bool) -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as folder,
        RelayProcess(Path(folder) / "relay", "--rate", "0") as relay,
    ):
        yield from asyncio.run(run(Path(folder), relay, 20_000 if full else 3_000))


if __name__ == "__main__":
    alone(measure)
