"""A whole node catching up from another, through a relay: what `bench.sync` costs with everything around it.

That is envelopes, the gate, the group's rules and the outbox; and for messages, also checking their content,
listing them, and signing and checking a receipt for each. Both nodes run in this process, whose CPU time is
reported. The relay has its own. There is no target.
"""

import asyncio
import contextlib
import sys
import tempfile
import time
from pathlib import Path

from nacl.bindings import crypto_sign_open

from identity.keys import SecretKey
from node.context import Context
from node.services.messaging import AddMembers, CreateGroup, Send, sending
from tests.node.people import Person, Town, settle
from tests.relay.running import RelayProcess

MESSAGES = 20_000


async def run(folder: Path, relay: RelayProcess) -> dict[str, float]:
    async with contextlib.AsyncExitStack() as stack:
        town = Town(folder, stack)
        alice, bob, carol = [await town.person(name, relay) for name in ("alice", "bob", "carol")]
        await alice.befriend(bob)
        await alice.befriend(carol)
        await alice.call(CreateGroup("club", ["bob"]))
        await settle(alice, bob)
        await alice.inside(_write_what_the_relay_loses)

        await alice.send("club", "which shows Bob the gap")
        messages = await _rate(alice, bob)
        assert (await bob.status()).unread == MESSAGES + 1
        await alice.call(AddMembers("club", ["carol"]))
        bare = await _rate(alice, carol)
        assert await carol.sql("SELECT count(*) FROM events") == [(MESSAGES + 3,)]
    return {"events alone, as for a newcomer": bare, "messages, with receipts": messages}


def _write_what_the_relay_loses(ctx: Context) -> None:
    for number in range(MESSAGES):
        (delivery,) = ctx.outbox.of(str(sending._queue(ctx, Send("club", f"Message number {number}."))))
        ctx.outbox.relayed(delivery)


async def _rate(*people: Person) -> float:
    start = time.process_time()
    await settle(*people)
    return MESSAGES / (time.process_time() - start)


def _floor() -> float:
    key = SecretKey("Ed25519", bytes(32))
    sample, start = key.sign(bytes(450)) + bytes(450), time.process_time()
    for _ in range(MESSAGES):
        crypto_sign_open(sample, key.public.raw)
    return MESSAGES / (time.process_time() - start)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, RelayProcess(Path(folder) / "relay") as relay:
        rates = asyncio.run(run(Path(folder), relay))
    floor = _floor()
    print(f"{MESSAGES:,} events{'per CPU-second':>36}")
    for name, rate in {**rates, "the signature floor": floor}.items():
        print(f"{name:36}{rate:13,.0f}{rate / floor:7.0%}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
