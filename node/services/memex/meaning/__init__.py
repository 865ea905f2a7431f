"""Search by meaning: a vector for each passage of the notes, from the model that `memex.embeddings` names.

It is off until the owner chooses a model. `choosing` makes the setting a model, `vectors` keeps what that gave, and
`embedding` holds the two against the index. Search never fails for want of a model: it goes by words alone.
"""

from typing import Annotated

from msgspec import Meta, Struct

from node.actions import Action, Service

SETTING = "memex.embeddings"
VECTORS = "memex-vectors.db"  # in the home

service = Service("meaning", __name__)


class Embedded(Struct):
    model: str  # as the setting has it
    added: int  # passages, this time
    passages: int  # that have a vector
    waiting: int


@service.action("memex.embed", "admin", "embedding:embed")
class Embed(Action[Embedded]):
    """Give each passage of the notes a vector, or the next `limit` of them. MiniLM is downloaded if it is needed.

    `model` is minilm, a folder, server:NAME or off. It is tried, and then kept as the setting memex.embeddings.
    """

    model: Annotated[str, Meta(min_length=1, max_length=4_096)] | None = None
    limit: Annotated[int, Meta(ge=0)] | None = None


@service.action("memex.embed.watch", "upkeep", "embedding:watch")
class Watch(Action[None]):
    """Embed what changes for as long as the node is online."""


service.attend(Watch(), f"SELECT 1 FROM settings WHERE key = '{SETTING}' AND value != 'off'")
