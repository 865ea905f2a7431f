"""All that a job can learn of the outside, or do to it. Each answer follows from the input and the work done."""

import hashlib
import io

import wasmtime

from node.compute import sandbox
from node.compute.job import MAX_STDERR, Limits, Outcome

EPOCH = 946_684_800 * 10**9  # every job starts at midnight on 1 January 2000, UTC


class Stop(Exception):
    """Ends the job from inside a call to the host."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class World:
    def __init__(self, store: wasmtime.Store, stdin: bytes, limits: Limits) -> None:
        self.stdin = io.BytesIO(stdin)
        self.stdout = bytearray()
        self.stderr = b""
        self._store, self._limits = store, limits
        self._seed = hashlib.sha256(stdin).digest()
        self._draws = self._slept = 0

    @property
    def fuel_used(self) -> int:
        return self._limits.fuel - self._store.get_fuel()

    def charge(self, fuel: int) -> None:
        """Take fuel for work that the host is about to do."""
        left = self._store.get_fuel() - fuel
        if left < 0:
            raise Stop(sandbox.out_of_fuel(self._limits))
        self._store.set_fuel(left)

    def elapsed(self) -> int:
        """Nanoseconds since the start: one for each unit of fuel, and those that the job asked to sleep."""
        return self.fuel_used + self._slept

    def sleep(self, nanoseconds: int) -> None:
        self._slept += max(nanoseconds, 0)

    def random(self, length: int) -> bytes:
        self._draws += 1
        return hashlib.shake_256(self._seed + self._draws.to_bytes(8, "big")).digest(length)

    def print(self, data: bytes) -> None:
        room = self._limits.output - len(self.stdout)
        self.stdout += data[:room]
        if len(data) > room:
            raise Stop(sandbox.too_much_output(self._limits, self.fuel_used))

    def complain(self, data: bytes) -> None:
        self.stderr = (self.stderr + data[-MAX_STDERR:])[-MAX_STDERR:]
