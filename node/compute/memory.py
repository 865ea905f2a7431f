"""A job's linear memory, which we map ourselves.

wasmtime's own limit is for each memory, and it does not say when it refused to grow one. So a job whose `malloc`
failed would look like any other failure, and a host that is short of memory would seem to give a wrong answer.
Here the limit is on the sum, and both kinds of refusal are noted.
"""

import ctypes
import mmap
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import wasmtime
from wasmtime import _bindings as c_api  # the package has no wrapper for a memory creator

MAX_REFUSALS = 10_000

_NO_ACCESS, _READ_WRITE = 0, mmap.PROT_READ | mmap.PROT_WRITE
_SLICE = 1 << 20
_MAP_FAILED = ctypes.c_void_p(-1).value

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class OutOfBounds(Exception):
    """The job gave us an address outside its memory."""


@dataclass(slots=True)
class _Region:
    base: int
    reserved: int
    size: int = 0


class Memory:
    """All the linear memory of the one job that this process runs. It is freed when the process ends."""

    def __init__(self, config: wasmtime.Config) -> None:
        self.limit = 0
        self.refusals = 0  # how often the job asked for more than it may have
        self._give_up: Callable[[], object] = os.abort
        self.host_short = False  # the host refused what the job may have
        self._regions: list[_Region] = []
        self._locate = c_api.wasmtime_memory_get_callback_t(self._on_locate)
        self._grow = c_api.wasmtime_memory_grow_callback_t(_or_refuse(self._on_grow))
        self._create = c_api.wasmtime_new_memory_callback_t(_or_refuse(self._on_create))
        creator = c_api.wasmtime_memory_creator_t(new_memory=self._create)
        c_api.wasmtime_config_host_memory_creator_set(config.ptr(), ctypes.byref(creator))

    def allow(self, limit: int, give_up: Callable[[], NoReturn]) -> None:
        """A refusal costs us time and the job no fuel, and cannot trap. So after too many, `give_up` is called."""
        self.limit, self._give_up = limit, give_up

    def check(self, address: int, length: int) -> None:
        if not self._regions or not 0 <= address <= address + length <= self._regions[0].size:
            raise OutOfBounds

    def read(self, address: int, length: int) -> bytes:
        self.check(address, length)
        return ctypes.string_at(self._regions[0].base + address, length)

    def slices(self, address: int, length: int) -> Iterator[bytes]:
        for offset in range(0, length, _SLICE):
            yield self.read(address + offset, min(_SLICE, length - offset))

    def write(self, address: int, data: bytes) -> None:
        self.check(address, len(data))
        ctypes.memmove(self._regions[0].base + address, data, len(data))

    # wasmtime calls the rest. It names a region by its number, from 1.

    def _on_create(self, _: None, request: Any, made: Any) -> bool:
        # Compiled code has no bounds checks: it counts on every address that it can form being in this mapping.
        reserved, guard = request[0].reserved_size_in_bytes, request[0].guard_size_in_bytes
        start = _libc.mmap(
            None, guard + reserved + guard, _NO_ACCESS, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, 0
        )
        if start == _MAP_FAILED:
            self.host_short = True
            return False
        self._regions.append(_Region(start + guard, reserved))
        number = len(self._regions)
        made[0] = c_api.wasmtime_linear_memory_t(number, self._locate, self._grow)
        return self._on_grow(number, request[0].minimum)

    def _on_grow(self, number: int, size: int) -> bool:
        region = self._regions[number - 1]
        if sum(each.size for each in self._regions) - region.size + size > min(self.limit, region.reserved):
            self.refusals += 1
            if self.refusals > MAX_REFUSALS:
                self._give_up()
            return False
        if size and _libc.mprotect(region.base, size, _READ_WRITE):
            self.host_short = True
            return False
        region.size = size
        return True

    def _on_locate(self, number: int, size: Any, capacity: Any) -> int:
        region = self._regions[number - 1]
        size[0], capacity[0] = region.size, region.reserved
        return region.base


def _or_refuse(attempt: Callable[..., bool]) -> Callable[..., int]:
    """In C a callback returns null, or an error. ctypes would let an exception pass for either."""

    def callback(*arguments: object) -> int:
        try:
            if attempt(*arguments):
                return 0
        except MemoryError:
            pass
        return ctypes.addressof(c_api.wasmtime_error_new(b"memory refused").contents)

    return callback
