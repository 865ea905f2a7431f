"""The policy as an item (`node.items`). What the owner forbids on one device must hold on all, or a peer would
simply be served by another. The one that was adopted last stands.
"""

import contextlib

from dag import codec, files
from node.context import Context
from node.gate import default_policy_text
from node.items import Dumped
from node.services.gate.handlers import adopt


class Policies:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        return Dumped(self._ctx.decisions.last_adopted())

    def merge(self, value: bytes) -> None:
        time, text = theirs = codec.decode_as(value, tuple[float, bytes])
        ours, path = self._ctx.decisions.last_adopted(), self._ctx.node.home.policy
        if theirs > ours:
            adopt(self._ctx, text, time)
            with contextlib.suppress(OSError):  # the file is only for editing, and an edit is left alone
                if path.read_bytes() == (ours[1] or default_policy_text().encode()):
                    files.replace(path, text)
