"""Settings as items (`node.items`): they are the person's, and the latest choice on any device stands."""

from dag import codec
from node.context import Context
from node.items import Dumped
from node.services.home import SETTING


class Settings:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        return Dumped(self._chosen(key.decode()))

    def merge(self, value: bytes) -> None:
        key, time, chosen = choice = codec.decode_as(value, tuple[str, float, str])
        if choice > self._chosen(key):
            self._ctx.settings.set(key, chosen, time)
            self._ctx.changes.note(SETTING, key.encode())

    def _chosen(self, key: str) -> tuple[str, float, str]:
        return key, self._ctx.settings.chosen_at(key), self._ctx.settings.get(key)
