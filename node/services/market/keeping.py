"""Credit limits and paid settlements as items (`node.items`). Offers, orders and jobs belong to one device."""

from dag import codec
from node.context import Context
from node.items import Dumped
from node.services.market import Credits as Amount
from node.services.market import ledger, rows


class Credits:
    """The later choice wins."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        return Dumped((key.decode(), *ledger.credit(self._ctx, key.decode())))

    def merge(self, value: bytes) -> None:
        did, limit, decided = codec.decode_as(value, tuple[str, Amount, float])
        if (decided, limit) > ledger.credit(self._ctx, did)[::-1]:
            ledger.give_credit(self._ctx, did, limit, decided)


class Settlements:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        return Dumped(rows.first(self._ctx, ledger.Entry, "market_ledger WHERE id = ?", key))

    def merge(self, value: bytes) -> None:
        ledger.merge(self._ctx, codec.decode_as(value, ledger.Entry))
