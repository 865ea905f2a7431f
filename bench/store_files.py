"""A large file in and out of a store, and to a peer through a relay, by whole commands.

The floor is one process that reads the same file, hashes it with SHA-256 and encrypts it with AES-256-GCM, a MiB at
a time, and writes nothing. Our times include starting the program, and making every byte durable.
"""

import filecmp
import hashlib
import os
import subprocess
import time
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.node.commands import User
from tests.relay.running import RelayProcess

MIB = 1 << 20
SHARE, MOST_MB = 0.5, 150


def locally(folder: Path, size: int) -> bool:
    user, source, copy = User(folder / "alice").init("alice"), _make(folder, size), folder / "copy"
    floor = min(_floor(source) for _ in range(2))
    runs = {"put": _run(user, "put", "/large", source), "get": _run(user, "get", "/large", "-o", copy)}
    assert filecmp.cmp(source, copy, shallow=False)
    copy.unlink()
    print(f"{f'a file of {size / MIB:,.0f} MiB':28}{'MB/s':>7}{'of the floor':>14}{'CPU s':>8}{'MB held':>9}")
    print(f"{'hashing and encrypting':28}{size / floor / 1e6:7,.0f}{'':14}{floor:8.1f}")
    print(f"{'the disk, copying it':28}{size / _copy(source, copy) / 1e6:7,.0f}")
    for label, (wall, cpu, held) in runs.items():
        figures = f"{size / wall / 1e6:7,.0f}{floor / wall:14.0%}{cpu:8.1f}{held:9.0f}"
        print(f"{label:28}{figures}   (at least {SHARE:.0%}, under {MOST_MB} MB)")
    return all(floor / wall >= SHARE and held < MOST_MB for wall, _, held in runs.values())


def to_a_peer(folder: Path, size: int) -> bool:
    source, copy = _make(folder, size), folder / "copy"
    with RelayProcess(folder / "relay", "--rate", "0") as relay:
        alice, bob = (User(folder / name).init(name, relay) for name in ("alice", "bob"))
        alice.befriend(bob)
        alice.run("store", "grant", "bob", "/large", "--can", "read")
        _run(alice, "put", "/large", source)
        with alice.serving() as serve:
            bob.run("sync")
            wall, cpu, held = _run(bob, "get", "/large", "--from", "alice", "-o", copy)
            serve.terminate()
            _, serving = _reap(serve)
    assert filecmp.cmp(source, copy, shallow=False)
    print(
        f"{size / MIB:,.0f} MiB to a peer, through a relay: {size / wall / 1e6:.1f} MB/s, {cpu:.1f} CPU s in `get`"
    )
    print(f"MB held: {held:.0f} by `get --from`, {serving:.0f} by the owner's `serve`   (under {MOST_MB})")
    return max(held, serving) < MOST_MB


def _make(folder: Path, size: int) -> Path:
    with (source := folder / "large").open("wb") as file:
        for start in range(0, size, MIB):
            file.write(os.urandom(min(MIB, size - start)))
        file.flush()
        os.fsync(file.fileno())
    return source


def _floor(source: Path) -> float:
    cipher, buffer, start = AESGCM(os.urandom(32)), memoryview(bytearray(MIB)), time.perf_counter()
    with source.open("rb", buffering=0) as file:
        while data := buffer[: file.readinto(buffer)]:
            cipher.encrypt(os.urandom(12), data, hashlib.sha256(data).digest())
    return time.perf_counter() - start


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
