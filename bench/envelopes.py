"""Pack plus unpack of a 1 KiB body between did:peer:2 DIDs, beside the `didcomm` library.

Each side is timed in its own process, in CPU time, with its documents cached and the same ciphers. Their
rounds alternate and the best of each counts.
"""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial

from bench.meters import one_core
from bench.table import Row, Unmeasured, alone
from identity.didcomm import Message
from tests.identity.parties import Party
from tests.interop.peers import Library, NotInstalled

ROUNDS, COUNT = 30, 40
BODY = {"content": "x" * 1024}
URL = "https://relay.example/"


def seconds(work: Callable[[], Message]) -> float:
    start = time.process_time()
    for _ in range(COUNT):
        work()
    return (time.process_time() - start) / COUNT


def compare(peer: Library) -> Iterator[Row]:
    relay = Party(uris=[URL])
    alice, bob = Party(uris=[relay.did]), Party(uris=[relay.did])
    message = alice.message(bob.did, body=BODY)
    their_relay = peer.create(uri=URL)
    sender, to = peer.create(uri=their_relay), peer.create(uri=their_relay)
    their_message = json.loads(alice.message(to, sender=sender, body=BODY).encode())
    theirs = partial(peer.call, "measure", message=their_message, count=COUNT, to=to)

    def authcrypt() -> Message:
        return bob.packer.unpack(alice.packer.authcrypt(message, bob.did), now=0).message

    def signed() -> Message:
        return bob.packer.unpack(alice.packer.anoncrypt(alice.packer.sign(message), bob.did), now=0).message

    for name, work, mode, lead in [
        ("authcrypt", authcrypt, {"authcrypt": True}, 2.5),
        ("anoncrypt(signed)", signed, {"sign": True, "enc": "A256GCM"}, 2),
    ]:
        assert work() == message
        rounds = [(seconds(work), theirs(**mode)) for _ in range(ROUNDS)]
        we, they = (min(times) * 1e6 for times in zip(*rounds, strict=True))
        yield Row(f"Pack and unpack 1 KiB, {name}", we, "CPU µs", they, beside="didcomm 0.3.2", lead=lead)


def measure(full: bool) -> Iterator[Row]:
    try:
        with one_core(), Library("driver.py") as peer:
            yield from compare(peer)
    except NotInstalled as error:
        raise Unmeasured(error) from None


if __name__ == "__main__":
    alone(measure)
