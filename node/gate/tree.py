"""A checked policy as plain data. It can be stored, so that a process need not read the text again."""

import os

import msgspec

from node.gate.syntax import Declaration, Group, Relation, Role, Rule, Selector

FORMAT = 1  # raise it when the same text would give another tree


class Branch(msgspec.Struct, frozen=True, array_like=True):
    """A domain. `parent` is a position in the tree."""

    name: str
    parent: int | None
    selectors: tuple[Selector, ...]
    names: tuple[Declaration | Role | Group | Relation, ...]
    rules: bytes  # packed, as most processes meet few domains

    def unpacked(self) -> list[Rule]:
        return msgspec.msgpack.decode(self.rules, type=list[Rule])


class Tree(msgspec.Struct, frozen=True, array_like=True):
    format: int
    tilde: tuple[str, ...]  # what `~` stood for; empty if the policy has none
    branches: list[Branch]

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def unpack(data: bytes) -> "Tree | None":
        """None if it was made by another version, or for another user: then the text must be read."""
        try:
            tree = msgspec.msgpack.decode(data, type=Tree)
        except msgspec.DecodeError:
            return None
        return tree if tree.format == FORMAT and (not tree.tilde or tree.tilde == tilde()) else None


def tilde() -> tuple[str, ...]:
    """The user's own folder as it is named and, if a symbolic link leads to it, as it really is."""
    named = os.path.abspath(os.path.expanduser("~"))  # noqa: PTH100, PTH111 (`Path.home` can raise)
    return tuple(dict.fromkeys((named, os.path.realpath(named))))
