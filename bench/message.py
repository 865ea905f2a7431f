"""The whole way of a message and its receipt, beside the cryptography that it cannot do without.

The sender, the relay and the recipient are processes of their own, with the default settings but for the relay's rate
limit. The figure is the CPU time of all three, the kernel's included, until the last receipt is on the sender's disk
and the relay has been told to delete everything.

The floor calls libsodium and OpenSSL directly, and encodes, stores and sends nothing. Each layer covers just the text,
though real ones also hold addresses and a card. In a stream, all but each event and receipt is shared.

The bare path adds to the floor only what makes a lone message safe: three processes, four hops and five synced commits.
"""

import asyncio
import contextlib
import hashlib
import hmac
import itertools
import multiprocessing
import os
import socket
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap, aes_key_wrap
from nacl import bindings as sodium

from bench.meters import best, cpu_of
from bench.table import Row, alone
from dag.database import connect
from node.client import Client
from node.context import SPREAD_AT_LEISURE
from node.services.home import SetSetting
from node.services.messaging import ListOutbox
from node.services.post.collecting import BURST
from tests.node.commands import User
from tests.relay.running import RelayProcess

TEXT = "Sixteen letters." * 64
AT_ONCE = 64  # sends under way, in a stream
WITHIN = 3
QUIET = SPREAD_AT_LEISURE + 1  # seconds in which all is mirrored and acknowledged

_DATA = TEXT.encode()
_HASHED = len(_DATA), 64, 64, 400  # bytes in three commitments and a CID
_SIGNER, _SIGNING = sodium.crypto_sign_keypair()
_READER, _READING = sodium.crypto_box_keypair()


def _signed(data: bytes) -> None:
    sodium.crypto_sign_open(sodium.crypto_sign(data, _SIGNING), _SIGNER)


def _encrypted(data: bytes, cipher: Callable[[bytes, bytes], None]) -> None:
    """Both ends of one layer. Authcrypt's second secret is between lasting keys, so it is worked out only once."""
    secret, key = os.urandom(32), os.urandom(32)
    public = sodium.crypto_scalarmult_base(secret)
    wrapped = aes_key_wrap(hashlib.sha256(sodium.crypto_scalarmult(secret, _READER)).digest(), key)
    cipher(aes_key_unwrap(hashlib.sha256(sodium.crypto_scalarmult(_READING, public)).digest(), wrapped), data)


def _gcm(key: bytes, data: bytes) -> None:
    AESGCM(key).decrypt(key[:12], AESGCM(key).encrypt(key[:12], data, None), None)


def _cbc(key: bytes, data: bytes) -> None:
    cipher = Cipher(algorithms.AES(key), modes.CBC(key[:16]))
    sealed = cipher.encryptor().update(data)
    hmac.compare_digest(hmac.digest(key, sealed, "sha512"), hmac.digest(key, sealed, "sha512"))
    cipher.decryptor().update(sealed)


def _cryptography(together: int) -> None:
    """For so many messages, which share their envelope, its forward and its delivery, as do their receipts."""
    for _ in range(together):
        for size in _HASHED * 2:  # at each end
            hashlib.sha256(_DATA[:size]).digest()
        _signed(_DATA[:400])  # the event
        _signed(_DATA[:160])  # the receipt
    for carried in (_DATA * together, _DATA[:256] * together):  # the messages, and their receipts
        _signed(carried)
        _encrypted(carried, _gcm)  # the envelope
        _encrypted(carried, _gcm)  # the forward
        _encrypted(carried, _cbc)  # the relay's delivery


def _floor(together: int) -> float:
    """Milliseconds for each message."""
    count = 2 * AT_ONCE
    (seconds,) = best(lambda: [_cryptography(together) for _ in range(count // together)], rounds=5)
    return seconds / count * 1e3


def _stop(path: Path, hops: list[tuple[socket.socket, socket.socket]], is_recipient: bool) -> None:
    """Commit what comes, and pass it on. The recipient does everyone's cryptography."""
    (db := connect(path)).execute("CREATE TABLE mail (data BLOB)")
    for source, onward in itertools.cycle(hops):
        data = source.recv(len(_DATA), socket.MSG_WAITALL)
        if is_recipient:
            _cryptography(1)
        db.execute("INSERT INTO mail VALUES (?)", (data,))
        onward.sendall(data)


def _bare_path(folder: Path, count: int = 300) -> Row:
    (sender, near), (far, recipient) = socket.socketpair(), socket.socketpair()
    stops = (
        (folder / "relay.db", [(near, far), (far, near)], False),
        (folder / "bob.db", [(recipient,) * 2], True),
    )
    others = [multiprocessing.Process(target=_stop, args=stop, daemon=True) for stop in stops]
    with sender, near, far, recipient, contextlib.closing(connect(folder / "alice.db")) as db:
        db.execute("CREATE TABLE mail (data BLOB)")

        def spent_after(trips: int) -> float:
            for _ in range(trips):
                db.execute("INSERT INTO mail VALUES (?)", (_DATA,))
                sender.sendall(_DATA)
                db.execute("INSERT INTO mail VALUES (?)", (sender.recv(len(_DATA), socket.MSG_WAITALL),))
            return time.process_time() + sum(cpu_of(other.pid) for other in others)

        for other in others:
            other.start()
        before, after = spent_after(20), spent_after(count)
        for other in others:
            other.kill()
            other.join()
    cost = (after - before) / count * 1e3
    return Row("A bare path for a lone message", cost, "CPU-ms", floor=_floor(1), beside="its cryptography")


async def _in_turn(sender: Client, count: int) -> None:
    for _ in range(count):
        assert (await sender.send("bob", TEXT, wait=True)).status == "delivered"


async def _in_silence(sender: Client, count: int) -> None:
    for _ in range(count):
        await _in_turn(sender, 1)
        await asyncio.sleep(QUIET)


async def _stream(sender: Client, count: int) -> None:
    left = iter(range(count))

    async def send() -> None:
        for _ in left:
            await sender.send("bob", TEXT)

    await asyncio.gather(*(send() for _ in range(AT_ONCE)))
    deadline = time.monotonic() + 120
    while (await sender.call(ListOutbox(limit=1))).items:
        assert time.monotonic() < deadline, "receipts are missing"
        await asyncio.sleep(0.2)


async def _measure(folder: Path, pids: list[int], full: bool) -> list[Row]:
    paces = [
        ("A message and its receipt, one at a time", _in_turn, 1_500 if full else 300, 1),
        (f"… in a stream, {AT_ONCE} at a time", _stream, 15_000 if full else 2_000, AT_ONCE),
        *[(f"… each followed by {QUIET:g} s of silence", _in_silence, 5, 1)] * full,
    ]
    async with Client.open(folder / "alice") as alice, Client.open(folder / "bob") as bob:

        async def cost(work: Callable[[Client, int], Awaitable[None]], count: int, quiet: float) -> float:
            before, unread = sum(map(cpu_of, pids)), (await bob.status()).unread
            await work(alice, count)
            await asyncio.sleep(quiet)
            spent = sum(map(cpu_of, pids)) - before
            assert (await bob.status()).unread == unread + count
            return spent / count * 1e3

        rows = []
        await cost(_stream, 4 * AT_ONCE, QUIET)  # so that every module is loaded
        for mirror in (True, False):
            for what, work, count, together in paces:
                floor = _floor(together)
                ours = await cost(work, count, QUIET if mirror else BURST + 0.5)
                label, within = (what, WITHIN) if mirror else (f"{what}, no mirror", None)
                floor = min(floor, _floor(together))
                rows.append(Row(label, ours, "CPU-ms", floor=floor, beside="its cryptography", within=within))
            for person in (alice, bob):
                await person.call(SetSetting("mirror", "false"))
        return rows


def measure(full: bool) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield _bare_path(folder)
        relay = stack.enter_context(RelayProcess(folder / "relay", "--rate", "0"))
        alice, bob = (User(folder / name).init(name, relay) for name in ("alice", "bob"))
        alice.befriend(bob)
        pids = [relay.process.pid, *(stack.enter_context(user.serving()).pid for user in (alice, bob))]
        yield from asyncio.run(_measure(folder, pids, full))


if __name__ == "__main__":
    alone(measure)
