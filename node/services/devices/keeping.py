"""Our own card as an item. It is noted first of all, so every device is known before its events are."""

from dag import codec
from dag.errors import Invalid
from identity.card import Card
from node.context import Context
from node.items import Dumped


class OwnCard:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        return Dumped(self._ctx.me.card.encode())

    def merge(self, value: bytes) -> None:
        card = Card.verify(codec.decode_as(value, bytes), self._ctx.node.keys.resolver)
        if card.did != self._ctx.me.did:
            raise Invalid("the card is another identity's")
        self._ctx.learn(card)
