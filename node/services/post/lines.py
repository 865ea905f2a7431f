"""What a node remembers of the relays that it has just posted to, so that the next letter costs less.

Forwards share a connection only if they are for one address, which each of them tells the relay anyway. Nothing
else goes over it, so it never names its sender.
"""

from collections import OrderedDict

from identity.didcomm import Route
from relay.transport import Kept

MAX_LINES = 64


class Line:
    """The way to one address, by one route."""

    def __init__(self) -> None:
        self.kept = Kept()
        self.takes = 1  # envelopes in one forward


class Lines:
    def __init__(self, node: object) -> None:
        self._lines = OrderedDict[tuple[str, str, str, Route], Line]()

    def to(self, address: str, route: Route, principal: str, policy: str) -> Line:
        """A connection serves only the principal for whom the gate admitted it, and only under that policy."""
        key = (principal, policy, address, route)
        if key not in self._lines:
            if len(self._lines) >= MAX_LINES:
                self._lines.popitem(last=False)[1].kept.close()
            self._lines[key] = Line()
        self._lines.move_to_end(key)
        return self._lines[key]

    async def close(self) -> None:
        for line in self._lines.values():
            line.kept.close()
