"""Pack plus unpack of a 1 KiB body between did:peer:2 DIDs, beside the `didcomm` library.

Each side is timed in its own process, in CPU time, with its documents cached and the same ciphers. Their
rounds alternate and the best of each counts. Exits 1 if a ratio misses its target.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from identity.didcomm import Message, routes
from tests.identity.parties import Party
from tests.interop.peers import Library, NotInstalled

ROUNDS, COUNT = 30, 40
BODY = {"content": "x" * 1024}
URL = "https://relay.example/"


@contextmanager
def one_core() -> Iterator[None]:
    """Keep us and the peer on the same core where the system allows it, since cores can differ in speed."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def seconds(work: Callable[[], Message]) -> float:
    start = time.process_time()
    for _ in range(COUNT):
        work()
    return (time.process_time() - start) / COUNT


def compare(peer: Library) -> bool:
    relay = Party(uris=[URL])
    alice, bob = Party(uris=[relay.did]), Party(uris=[relay.did])
    message = alice.message(bob.did, body=BODY)
    their_relay = peer.create(uri=URL)
    sender, to = peer.create(uri=their_relay), peer.create(uri=their_relay)
    their_message = json.loads(alice.message(to, sender=sender, body=BODY).encode())
    measure = partial(peer.call, "measure", message=their_message, count=COUNT, to=to)

    def authcrypt() -> Message:
        return bob.packer.unpack(alice.packer.authcrypt(message, bob.did), now=0).message

    def signed() -> Message:
        return bob.packer.unpack(alice.packer.anoncrypt(alice.packer.sign(message), bob.did), now=0).message

    print(f"{'1 KiB, µs to pack and unpack':30}{'ours':>8}{'didcomm':>10}{'ratio':>8}{'target':>8}")
    met = True
    for name, work, mode, target in [
        ("authcrypt", authcrypt, {"authcrypt": True}, 2.5),
        ("anoncrypt(signed)", signed, {"sign": True, "enc": "A256GCM"}, 2.0),
    ]:
        assert work() == message
        rounds = [(seconds(work), measure(**mode)) for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(f"{name:30}{ours * 1e6:8.0f}{theirs * 1e6:10.0f}{theirs / ours:7.1f}×{target:7.1f}×")
        met &= theirs / ours >= target

    envelope = alice.packer.anoncrypt(alice.packer.sign(message), bob.did)
    forward = alice.packer.forward(envelope, bob.did, routes(alice.resolver, bob.did)[0])
    best = min(seconds(lambda: relay.packer.unpack(forward, now=0).message) for _ in range(ROUNDS))
    print(f"{'its forward, to unpack only':30}{best * 1e6:8.0f}")
    return met


def main() -> int:
    try:
        with one_core(), Library("driver.py") as peer:
            return 0 if compare(peer) else 1
    except NotInstalled as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
