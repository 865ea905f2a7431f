"""WASI preview 1, over a `World`: three standard streams, and no other file or socket.

wasmtime's own WASI reads the real clock and real entropy, so it is never linked. Every call of the specification
can be imported, because a C library imports many that a job never makes; those with no method here give an error.
"""

import struct
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from functools import partial

import wasmtime

from node.compute import sandbox
from node.compute.job import Limits, Outcome
from node.compute.memory import Memory, OutOfBounds
from node.compute.world import EPOCH, Stop, World

NAMESPACE = "wasi_snapshot_preview1"
ARGUMENT = b"job\0"

# wasmtime counts a call as one instruction. These are near to what the host's work would cost as the job's own.
CALL_FUEL, ITEM_FUEL, BYTE_FUEL, RANDOM_BYTE_FUEL = 50_000, 5_000, 1, 8
RANDOM_DRAW = 1 << 20
MAX_ITEMS = 1_024  # buffers or subscriptions in one call

STDIN, STDOUT, STDERR = STREAMS = range(3)
REALTIME, CLOCKS = 0, range(4)

# The calls, by their parameters as `struct` writes them: I is 32 bits and Q is 64.
_CALLS = {
    "": "sched_yield",
    "I": "fd_close fd_datasync fd_sync proc_exit proc_raise",
    "II": "args_get args_sizes_get clock_res_get environ_get environ_sizes_get fd_fdstat_get fd_fdstat_set_flags "
    "fd_filestat_get fd_prestat_get fd_renumber fd_tell random_get sock_shutdown",
    "III": "fd_prestat_dir_name path_create_directory path_remove_directory path_unlink_file sock_accept",
    "IIII": "fd_read fd_write poll_oneoff",
    "IIIII": "path_filestat_get path_symlink sock_send",
    "IIIIII": "path_readlink path_rename sock_recv",
    "IIIIIII": "path_link",
    "IQ": "fd_filestat_set_size",
    "IQI": "clock_time_get",
    "IQQ": "fd_allocate fd_fdstat_set_rights",
    "IQII": "fd_seek",
    "IQQI": "fd_advise fd_filestat_set_times",
    "IIIQI": "fd_pread fd_pwrite fd_readdir",
    "IIIIQQI": "path_filestat_set_times",
    "IIIIIQQII": "path_open",
}
SIGNATURES = {name: parameters for parameters, names in _CALLS.items() for name in names.split()}
_MASKS = {"I": (1 << 32) - 1, "Q": (1 << 64) - 1}


class Errno(IntEnum):
    BADF = 8
    FAULT = 21
    INVAL = 28
    NOTSUP = 58
    SPIPE = 70


class Refused(Exception):
    def __init__(self, errno: Errno) -> None:
        self.errno = errno


class Wasi:
    """Linked once, before the fork, so that no job pays for that."""

    _calls: "Calls"

    def __init__(self, box: sandbox.Sandbox) -> None:
        self._box, self._linker = box, wasmtime.Linker(box.engine)
        for name in SIGNATURES:
            self._linker.define_func(NAMESPACE, name, _type(name), partial(self._call, name))

    def run(self, module: wasmtime.Module, stdin: bytes, limits: Limits) -> Outcome:
        """Run the module's `_start`."""
        store = sandbox.new_store(self._box.engine, limits)
        world = World(store, stdin, limits)
        self._calls = Calls(world, self._box.memory)
        try:
            start = self._linker.instantiate(store, module).exports(store).get("_start")
            if not isinstance(start, wasmtime.Func) or start.type(store).params:
                return sandbox.invalid("it exports no function `_start` without parameters")
            start(store)
            ending = sandbox.exited(0, world.fuel_used)
        except Stop as stop:
            ending = stop.outcome
        except wasmtime.Trap as trap:
            ending = sandbox.trapped(trap, store, limits)
        except wasmtime.WasmtimeError as error:
            ending = sandbox.invalid(error)
        return replace(ending, output=bytes(world.stdout), stderr=world.stderr)

    def _call(self, name: str, *signed: int) -> int:
        unsigned = [value & _MASKS[kind] for value, kind in zip(signed, SIGNATURES[name], strict=True)]
        return self._calls.make(name, unsigned)


def _type(name: str) -> wasmtime.FuncType:
    kinds = {"I": wasmtime.ValType.i32, "Q": wasmtime.ValType.i64}
    results = "" if name == "proc_exit" else "I"
    return wasmtime.FuncType([kinds[c]() for c in SIGNATURES[name]], [kinds[c]() for c in results])


class Calls:
    """A method for each call that can succeed, under the specification's name."""

    def __init__(self, world: World, memory: Memory) -> None:
        self._world, self._memory = world, memory

    def make(self, name: str, arguments: list[int]) -> int:
        """Charge for a call, make it, and give its error number."""
        self._world.charge(CALL_FUEL)
        try:
            getattr(self, name, self._unsupported)(*arguments)
        except Refused as refused:
            return int(refused.errno)
        except OutOfBounds:
            return int(Errno.FAULT)
        return 0

    def proc_exit(self, code: int) -> None:
        raise Stop(sandbox.exited(min(code, 255), self._world.fuel_used))

    def args_sizes_get(self, count_at: int, size_at: int) -> None:
        self._put(count_at, "<I", 1)
        self._put(size_at, "<I", len(ARGUMENT))

    def args_get(self, pointers_at: int, text_at: int) -> None:
        self._put(pointers_at, "<I", text_at)
        self._memory.write(text_at, ARGUMENT)

    def environ_sizes_get(self, count_at: int, size_at: int) -> None:
        self._put(count_at, "<I", 0)
        self._put(size_at, "<I", 0)

    def environ_get(self, _pointers_at: int, _text_at: int) -> None:
        """There are no variables to write."""

    def sched_yield(self) -> None:
        """There is no other thread."""

    def clock_res_get(self, clock: int, result_at: int) -> None:
        _require(clock in CLOCKS, Errno.INVAL)
        self._put(result_at, "<Q", 1)

    def clock_time_get(self, clock: int, _precision: int, result_at: int) -> None:
        self._put(result_at, "<Q", self._now(clock))

    def random_get(self, address: int, length: int) -> None:
        self._memory.check(address, length)
        self._world.charge(length * RANDOM_BYTE_FUEL)
        for offset in range(0, length, RANDOM_DRAW):
            self._memory.write(address + offset, self._world.random(min(RANDOM_DRAW, length - offset)))

    def poll_oneoff(self, subscriptions_at: int, events_at: int, count: int, count_at: int) -> None:
        """Streams are always ready. With none to wait for, the clock jumps to the first alarm."""
        _require(count > 0, Errno.INVAL)
        waits = []
        for tag, kind, clock, time, absolute in self._items(subscriptions_at, count, "<QB7xI4xQ8xH6x"):
            wait = 0 if kind else time - (self._now(clock) if absolute & 1 else 0)
            waits.append((max(wait, 0), tag, kind))
        soonest = min(waits)[0]
        self._world.sleep(soonest)
        events = [struct.pack("<Q2xB21x", tag, kind) for wait, tag, kind in waits if wait == soonest]
        self._memory.write(events_at, b"".join(events))
        self._put(count_at, "<I", len(events))

    def fd_read(self, fd: int, buffers_at: int, count: int, total_at: int) -> None:
        _require(fd == STDIN, Errno.BADF)
        total = 0
        for address, length in self._buffers(buffers_at, count):
            data = self._world.stdin.read(length)
            self._world.charge(len(data) * BYTE_FUEL)
            self._memory.write(address, data)
            total += len(data)
        self._put(total_at, "<I", total)

    def fd_write(self, fd: int, buffers_at: int, count: int, total_at: int) -> None:
        """Takes a slice at a time, so that the host never holds a second copy of the job's memory."""
        _require(fd in (STDOUT, STDERR), Errno.BADF)
        emit = self._world.print if fd == STDOUT else self._world.complain
        buffers = self._buffers(buffers_at, count)
        total = sum(length for _, length in buffers)
        _require(total < 1 << 32, Errno.INVAL)
        self._world.charge(total * BYTE_FUEL)
        for address, length in buffers:
            for piece in self._memory.slices(address, length):
                emit(piece)
        self._put(total_at, "<I", total)

    def fd_fdstat_get(self, fd: int, result_at: int) -> None:
        """A stream is of no known type, so a C library buffers it in full and makes few calls."""
        _require(fd in STREAMS, Errno.BADF)
        may_read, may_write = 1 << 1, 1 << 6
        self._put(result_at, "<8xQ8x", may_read if fd == STDIN else may_write)

    def fd_filestat_get(self, fd: int, result_at: int) -> None:
        _require(fd in STREAMS, Errno.BADF)
        self._put(result_at, "<64x")

    def fd_close(self, fd: int) -> None:
        _require(fd in STREAMS, Errno.BADF)

    def fd_seek(self, fd: int, *_: int) -> None:
        raise Refused(Errno.SPIPE if fd in STREAMS else Errno.BADF)

    fd_tell = fd_pread = fd_pwrite = fd_seek

    def fd_prestat_get(self, *_: int) -> None:
        """This error is how a C library learns that it has been given no folder."""
        raise Refused(Errno.BADF)

    def _unsupported(self, *_: int) -> None:
        raise Refused(Errno.NOTSUP)

    def _now(self, clock: int) -> int:
        _require(clock in CLOCKS, Errno.INVAL)
        return min(self._world.elapsed() + (EPOCH if clock == REALTIME else 0), (1 << 64) - 1)

    def _items(self, address: int, count: int, layout: str) -> Iterator[tuple[int, ...]]:
        _require(count <= MAX_ITEMS, Errno.INVAL)
        self._world.charge(count * ITEM_FUEL)
        return struct.iter_unpack(layout, self._memory.read(address, count * struct.calcsize(layout)))

    def _buffers(self, address: int, count: int) -> list[tuple[int, ...]]:
        buffers = list(self._items(address, count, "<II"))
        for start, length in buffers:
            self._memory.check(start, length)
        return buffers

    def _put(self, address: int, layout: str, *values: int) -> None:
        self._memory.write(address, struct.pack(layout, *values))


def _require(condition: bool, errno: Errno) -> None:
    if not condition:
        raise Refused(errno)
