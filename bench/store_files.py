"""A large file in and out of a store, and to a peer through a relay, by whole commands.

The floor is one process that reads the same file, hashes it with SHA-256 and encrypts it with AES-256-GCM, a MiB at
a time, and writes nothing. Our times include starting the program, and making every byte durable.
"""

import filecmp
import hashlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from bench.meters import cpu_of
from bench.table import Row
from tests.node.commands import User
from tests.relay.running import RelayProcess

MIB = 1 << 20
MOST_MB = 150


def locally(folder: Path, size: int) -> Iterator[Row]:
    user, source, copy = User(folder / "alice").init("alice"), _make(folder, size), folder / "copy"
    floor = min(_floor(source) for _ in range(2))
    runs = {"put": _run(user, "put", "/large", source), "get": _run(user, "get", "/large", "-o", copy)}
    assert filecmp.cmp(source, copy, shallow=False)
    copy.unlink()
    plain, beside = _copy(source, copy), "a plain synced copy; hashing and encrypting"
    for name, (wall, cpu, held) in runs.items():
        speeds = (size / 1e6 / seconds for seconds in (plain, floor))
        yield Row(f"`{name}` of {size // MIB:,} MiB", size / 1e6 / wall, "MB/s", *speeds, beside, within=2)
        yield Row("... in CPU time", size / 1e6 / cpu, "MB/CPU-s", floor=size / 1e6 / floor)
        yield Row("... peak memory", held, "MB", most=MOST_MB)


def to_a_peer(folder: Path, size: int) -> Iterator[Row]:
    source, copy = _make(folder, size), folder / "copy"
    with RelayProcess(folder / "relay", "--rate", "0") as relay:
        alice, bob = (User(folder / name).init(name, relay) for name in ("alice", "bob"))
        alice.befriend(bob)
        alice.run("config", "set", "mirror", "false")  # or it would be uploading the file as we measure
        alice.run("store", "grant", "bob", "/large", "--can", "read")
        _run(alice, "put", "/large", source)
        with alice.serving() as serve:
            bob.run("sync")
            before = cpu_of(serve.pid) + cpu_of(relay.process.pid)
            wall, cpu, held = _run(bob, "get", "/large", "--from", "alice", "-o", copy)
            cpu += cpu_of(serve.pid) + cpu_of(relay.process.pid) - before
            serve.terminate()
            _, serving = _reap(serve)
    assert filecmp.cmp(source, copy, shallow=False)
    floor, beside = size / 1e6 / _sending_floor(source), "its hashing and encrypting"
    yield Row(f"{size // MIB:,} MiB from a peer, through a relay", size / 1e6 / wall, "MB/s")
    yield Row("... by all three parties", size / 1e6 / cpu, "MB/CPU-s", floor=floor, beside=beside)
    yield Row("... peak memory of either node", max(held, serving), "MB", most=MOST_MB)


def _sending_floor(source: Path) -> float:
    """Each chunk is unsealed, encrypted for the way and decrypted; then hashed, sealed, and unsealed for the output."""
    cipher, nonce, start = AESGCM(os.urandom(32)), os.urandom(12), time.process_time()
    with source.open("rb", buffering=0) as file:
        while data := file.read(MIB):
            hashlib.sha256(data)
            at_rest = cipher.encrypt(nonce, data, None)
            cipher.decrypt(nonce, cipher.encrypt(nonce, cipher.decrypt(nonce, at_rest, None), None), None)
            cipher.decrypt(nonce, at_rest, None)
    return time.process_time() - start


def _make(folder: Path, size: int) -> Path:
    with (source := folder / "large").open("wb") as file:
        for start in range(0, size, MIB):
            file.write(os.urandom(min(MIB, size - start)))
        file.flush()
        os.fsync(file.fileno())
    return source


def _floor(source: Path) -> float:
    cipher, buffer, start = AESGCM(os.urandom(32)), memoryview(bytearray(MIB)), time.process_time()
    with source.open("rb", buffering=0) as file:
        while data := buffer[: file.readinto(buffer)]:
            cipher.encrypt(os.urandom(12), data, hashlib.sha256(data).digest())
    return time.process_time() - start


def _copy(source: Path, copy: Path) -> float:
    start = time.perf_counter()
    with source.open("rb") as file, copy.open("wb", buffering=0) as out:
        while data := file.read(MIB):
            out.write(data)
        os.fsync(out.fileno())
    return time.perf_counter() - start


def _run(user: User, *arguments: object) -> tuple[float, float, float]:
    """The wall seconds, CPU seconds and greatest MB of one command."""
    start = time.perf_counter()
    process = user.start("--json", "store", *arguments, stdout=subprocess.DEVNULL, stderr=None)
    cpu, held = _reap(process)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, cpu, held


def _reap(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (
        1 if os.uname().sysname == "Darwin" else 1024
    ) / 1e6
