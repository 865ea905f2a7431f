"""A whole node catching up from another, through a relay: what `bench.sync` costs with everything around it.

That is envelopes, the gate, the group's rules and the outbox; and for messages, also checking their content,
listing them, and signing and checking a receipt for each. Both nodes run in this process, whose CPU time is
reported. The relay has its own. There is no target.
"""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from nacl.bindings import crypto_sign_open

from bench.table import Row, alone
from identity.keys import SecretKey
from node.context import Context
from node.services.messaging import AddMembers, CreateGroup, Send, sending
from tests.node.people import Person, Town, settle
from tests.relay.running import RelayProcess


async def run(folder: Path, relay: RelayProcess, count: int) -> tuple[float, float]:
    async with contextlib.AsyncExitStack() as stack:
        town = Town(folder, stack)
        alice, bob, carol = [await town.person(name, relay) for name in ("alice", "bob", "carol")]
        await alice.befriend(bob)
        await alice.befriend(carol)
        await alice.call(CreateGroup("club", ["bob"]))
        await settle(alice, bob)
        await alice.inside(partial(_write_what_the_relay_loses, count))

        await alice.send("club", "which shows Bob the gap")
        messages = await _rate(count, alice, bob)
        assert (await bob.status()).unread == count + 1
        await alice.call(AddMembers("club", ["carol"]))
        bare = await _rate(count, alice, carol)
        assert await carol.sql("SELECT count(*) FROM events") == [(count + 3,)]
    return bare, messages


def _write_what_the_relay_loses(count: int, ctx: Context) -> None:
    for number in range(count):
        (delivery,) = ctx.outbox.of(str(sending._queue(ctx, Send("club", f"Message number {number}."))))
        ctx.outbox.relayed(delivery)


async def _rate(count: int, *people: Person) -> float:
    start = time.process_time()
    await settle(*people)
    return count / (time.process_time() - start)


def _floor(count: int) -> float:
    key = SecretKey("Ed25519", bytes(32))
    sample, start = key.sign(bytes(450)) + bytes(450), time.process_time()
    for _ in range(count):
        crypto_sign_open(sample, key.public.raw)
    return count / (time.process_time() - start)


def measure(full: bool) -> Iterator[Row]:
    count = 20_000 if full else 3_000
    with (
        tempfile.TemporaryDirectory() as folder,
        RelayProcess(Path(folder) / "relay", "--rate", "0") as relay,
    ):
        bare, messages = asyncio.run(run(Path(folder), relay, count))
    floor, beside = _floor(count), "verifying their signatures"
    yield Row(f"A newcomer takes {count:,} events", bare, "/CPU-s", floor=floor, beside=beside)
    yield Row(
        "A member takes them, with content and receipts", messages, "/CPU-s", floor=floor, beside=beside
    )


if __name__ == "__main__":
    alone(measure)
