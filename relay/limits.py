"""What keeps one client from using up a relay. A client is an IPv4 address, or an IPv6 /64.

Nothing here is stored or logged, and each process counts for itself.
"""

import asyncio
import contextlib
import functools
import ipaddress
import math
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence

from relay.wire import RATE_LIMITED, UNAVAILABLE, Refused

SMALL = 1 << 16  # bytes that a request or an answer may hold without asking for room
BURST = 20  # seconds' worth of requests that may come at once
MAX_CLIENTS = 65_536  # whose rate is remembered

_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class Clients:
    """Tells who is asking, believing `X-Forwarded-For` only as far as trusted proxies wrote it."""

    def __init__(self, proxies: Sequence[_Network]) -> None:
        self._proxies = proxies
        self.judge = functools.lru_cache(4096)(self._judge)

    def of(self, peer: str, forwarded: Sequence[str]) -> str:
        client, proxy = self.judge(peer)
        if proxy:
            for hop in reversed(",".join(forwarded).split(",")):
                named, proxy = self.judge(hop.strip()[:64])
                client = named or client
                if not proxy:
                    break
        return client

    def _judge(self, text: str) -> tuple[str, bool]:
        """An address's client, empty if it is no address, and whether it is a trusted proxy."""
        if text.startswith("[") or text.count(":") == 1:  # some proxies add the port
            text = text.lstrip("[").partition("]" if text.startswith("[") else ":")[0]
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return "", False
        address = getattr(address, "ipv4_mapped", None) or address
        client = str(address) if address.version == 4 else address.packed[:8].hex()
        return client, any(address in network for network in self._proxies)


class Rate:
    """A token bucket for each client, kept as the time at which it will be full again."""

    def __init__(self, rate: float, clock: Callable[[], float]) -> None:
        self._rate, self._clock = rate, clock
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def wait(self, client: str) -> float:
        """Seconds until the client may ask again."""
        return max(0.0, self._full_at.get(client, -math.inf) - self._clock() - BURST)

    def admit(self, client: str) -> None:
        if wait := self.wait(client):
            raise Refused(RATE_LIMITED, "too many requests have come from this address", wait)
        self.spend(client, 1)

    def spend(self, client: str, cost: float) -> None:
        """Charge for work that is already agreed. The client may go into debt."""
        if self._rate and cost:
            start = max(self._full_at.pop(client, -math.inf), self._clock())
            self._full_at[client] = start + cost / self._rate
            if len(self._full_at) > MAX_CLIENTS:
                self._full_at.popitem(last=False)


class Seats:
    """Counts what each client has open. A limit of 0 is none."""

    def __init__(self, limit: int) -> None:
        self._limit = limit or math.inf
        self._taken: Counter[str] = Counter()

    def take(self, client: str) -> bool:
        if self._taken[client] >= self._limit:
            return False
        self._taken[client] += 1
        return True

    def leave(self, client: str) -> None:
        self._taken[client] -= 1
        if not self._taken[client]:
            del self._taken[client]


class Room:
    """Bytes held for clients who may be slow. One client gets a share, and always one message of any size."""

    def __init__(self, total: int, share: int, wait: float) -> None:
        self._total, self._share, self._wait = total, share, wait
        self._held: Counter[str] = Counter()
        self._used = 0
        self._freed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def hold(self, client: str, size: int, *, wait: bool = True) -> AsyncIterator[None]:
        if size <= SMALL:
            yield
            return
        try:
            async with asyncio.timeout(self._wait if wait else 0):
                while not self._fits(client, size):
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise Refused(UNAVAILABLE, "the relay is busy with other large messages", 5) from None
        self._held[client] += size
        self._used += size
        try:
            yield
        finally:
            self._held -= Counter({client: size})
            self._used -= size
            self._freed.set()

    def _fits(self, client: str, size: int) -> bool:
        held = self._held[client]
        return (not held or held + size <= self._share) and (
            not self._used or self._used + size <= self._total
        )
