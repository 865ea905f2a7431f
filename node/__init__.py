"""A Passepartout node: one person's identity, contacts and messages, behind one gate.

Programs use `Client`, and catch `NodeError`. A service of your own uses `node.actions` and the contexts of
`node.context` (docs/python.md). Everything else here is internal.

The `runtime` opens a `home`. Every surface (`cli`, `client`, `control`, `inbound`, `online`) turns what it
is given into an action and hands it to `dispatch`, which asks the `gate` and then runs a handler of one of
the `services`. Handlers share the tables in `state`.
"""

from typing import TYPE_CHECKING

from node.errors import BadInput, Denied, HomeTrouble, NodeError, NotFound, Unreachable

if TYPE_CHECKING:
    from node.client import Client

__all__ = ["BadInput", "Client", "Denied", "HomeTrouble", "NodeError", "NotFound", "Unreachable"]


def __getattr__(name: str) -> object:
    if name != "Client":
        raise AttributeError(name)
    from node.client import Client  # not above, or `--help` would wait for asyncio

    return Client
