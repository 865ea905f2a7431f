"""`memex embed`: search by meaning."""

from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

import click

from node.cli import session, shell
from node.client import Client
from node.errors import NodeError
from node.services.home import GetSetting
from node.services.memex import meaning

T = TypeVar("T")

STEP = 512  # passages between movements of the bar


@click.command(cls=shell.Command)
@click.argument("model", required=False)
def embed(model: str | None) -> None:
    """Search by meaning as well as by words.

    MODEL is minilm (runs here; needs the embeddings extra and a download of 24 MB), a folder with an ONNX model,
    server:NAME (at llm.url, which is sent your notes) or off. Without it, embed what is new. It is safe to interrupt.
    """
    if model and model not in ("minilm", "off") and Path(model).is_dir():
        model = str(Path(model).resolve())
    shell.emit(session.run(lambda client: _embedding(client, model)), _summary)


async def then_embedding(client: Client, indexing: Awaitable[T]) -> T:
    """The index is good whether or not the model is."""
    indexed = await indexing
    try:
        if (await client.call(GetSetting(meaning.SETTING))).value != "off":
            await _embedding(client)
    except NodeError as error:
        shell.note(f"Some notes are found by words alone. {error.message} {error.hint}")
    return indexed


async def _embedding(client: Client, model: str | None = None) -> meaning.Embedded:
    done = await client.memex.embed(model, limit=0)
    added = 0
    with session.progress("Embedding", done.waiting) as advance:
        while done.waiting:
            done = await client.memex.embed(limit=STEP)
            advance(added := added + done.added)
    return meaning.Embedded(done.model, added, done.passages, done.waiting)


def _summary(done: meaning.Embedded) -> str:
    if done.model == "off":
        return "Search goes by words alone. `passepartout memex embed minilm` adds meaning."
    return f"Passages embedded by {done.model}: {done.passages:,} ({done.added:,} new)."
