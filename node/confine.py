"""Having Linux hold a program, and all that it starts, to a `Reach`.

Landlock limits its files, its signals and the sockets of other programs. A seccomp filter closes what Landlock leaves:
the network, typing into the terminal and, before Landlock's version 9, Unix sockets such as the node's own.
"""

import contextlib
import ctypes
import errno
import os
import platform
import socket
import stat
import struct
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from node.outside.reach import Reach

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _IO_URING_SETUP = 444, 445, 446, 425  # the same on every machine
_SET_SECCOMP, _SET_NO_NEW_PRIVS = 22, 38

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICE, _TRUNCATE, _IOCTL, _UNIX_SOCKETS = 1 << 6 | 1 << 11, 1 << 14, 1 << 15, 1 << 16
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
_READING = _EXECUTE | _READ_FILE | _READ_DIR
_WRITING = ~(_READING | _MAKE_DEVICE | _UNIX_SOCKETS)
_RIGHTS = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}  # from this version of Landlock on, it knows so many
_SCOPES = 0b11  # abstract sockets and signals, from version 6


class _Machine(NamedTuple):
    architecture: int
    socket: int
    ioctl: int


_MACHINES = {"x86_64": _Machine(0xC000003E, 41, 16), "aarch64": _Machine(0xC00000B7, 198, 29)}


def landlock_version() -> int:
    """0 where there is none."""
    try:
        return _syscall(_CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


def shortfalls(version: int, network: bool) -> list[str]:
    """What this machine cannot keep a program from."""
    if not version:
        return ["this system has no Landlock, so it can do whatever you can"]
    filtered = platform.machine() in _MACHINES
    gaps = {
        "it can empty files that it may not write (Linux 6.2 stops that)": version < 3,
        "it can signal your other programs (Linux 6.12 stops that)": version < 6,
        "it can reach the node's socket": version < 9 and not filtered,
        "it can reach the network": not network and not filtered,
    }
    return [gap for gap, there in gaps.items() if there]


@contextlib.contextmanager
def confinement(reach: Reach, version: int) -> Iterator[Callable[[], None]]:
    """Gives what a child process calls on itself, before it becomes the program."""
    known = (1 << max(count for since, count in _RIGHTS.items() if since <= version)) - 1
    attributes = struct.pack("QQQ", known, 0, _SCOPES if version >= 6 else 0)
    ruleset = _syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    families = [] if reach.network else [socket.AF_INET, socket.AF_INET6, socket.AF_PACKET]
    machine = _MACHINES.get(platform.machine())
    code = machine and _filter(machine, [*families, *([socket.AF_UNIX] if version < 9 else [])])

    def enter() -> None:
        _checked(_libc().prctl(*map(ctypes.c_ulong, (_SET_NO_NEW_PRIVS, 1, 0, 0, 0))))
        _syscall(_RESTRICT_SELF, ruleset, 0)
        if code:
            instructions = ctypes.create_string_buffer(code)
            program = struct.pack("HP", len(code) // 8, ctypes.addressof(instructions))
            _checked(_libc().prctl(_SET_SECCOMP, ctypes.c_ulong(2), program))

    try:
        for paths, rights in ((reach.reads, _READING), (reach.writes, _WRITING), (reach.lists, _READ_DIR)):
            for path in paths:
                _grant(ruleset, path, rights & known)
        yield enter
    finally:
        os.close(ruleset)


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:  # it has gone, or is closed to us anyway
        return
    try:
        mode = os.fstat(descriptor).st_mode
        if rights := rights if stat.S_ISDIR(mode) else rights & _OF_FILES:
            _syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    except OSError as error:
        if error.errno != errno.EBADFD:  # a pipe or the like, which Landlock does not govern
            raise
    finally:
        os.close(descriptor)


def _filter(machine: _Machine, families: list[int]) -> bytes:
    """Classic BPF over a call's number (at offset 0), architecture (4) and arguments (16, 24)."""

    def instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
        return struct.pack("HBBI", code, if_true, if_false, value)

    def load(offset: int) -> bytes:
        return instruction(0x20, offset)

    def when(value: int, then: bytes, comparison: int = 0x15) -> bytes:
        return instruction(comparison, value, 0, len(then) // 8) + then

    allow, refuse = instruction(0x06, 0x7FFF0000), instruction(0x06, 0x50000 | errno.EACCES)
    typing = (0x5412, 0x541C)  # TIOCSTI and TIOCLINUX
    calls = (
        load(0)
        + when(1 << 30, refuse, comparison=0x35)  # x32's numbers, from here up
        + when(_IO_URING_SETUP, refuse)  # it can make sockets too
        + when(machine.socket, load(16) + b"".join(when(family, refuse) for family in families) + allow)
        + when(machine.ioctl, load(24) + b"".join(when(request, refuse) for request in typing) + allow)
        + allow
    )
    return load(4) + when(machine.architecture, calls) + refuse


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _syscall(*arguments: int | bytes | None) -> int:
    return _checked(
        _libc().syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    )


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
