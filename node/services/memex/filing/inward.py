"""Filing what someone else may have written. All of it is quoted, so it makes one plain entry and nothing more."""

import asyncio
import codecs
import os
import textwrap
import uuid
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from node import org, units
from node.context import Task
from node.errors import BadInput, NotFound
from node.services import messaging, store
from node.services.memex.filing import FileAway, Filed
from node.services.memex.looking import look
from node.services.memex.reading import located
from node.services.memex.sight import Sight, sight
from node.services.memex.writing import require_write

INBOX = "inbox.org"
TAG = "filed"  # marks words that are not the owner's
MAX_TEXT = 256 << 10  # bytes
MAX_TITLE = 72  # characters that are taken from a message


class Item(NamedTuple):
    cid: str
    title: str
    content: bytes  # at least one more than `MAX_TEXT`, if there is more
    properties: dict[str, str]


async def file(task: Task, action: FileAway) -> Filed:
    item = await (_record if action.source.startswith("/") else _message)(task, action.source)
    eyes = await sight(task)
    path = await _destination(task, eyes, action)
    await require_write(task, eyes, path)
    identifier = await task.transact(lambda ctx: str(uuid.UUID(bytes=ctx.random(16), version=4)))
    return await asyncio.to_thread(_write, eyes, path, item, identifier, action)


async def _message(task: Task, message_id: str) -> Item:
    message = await task.dispatch(messaging.Show(message_id))
    if message.text is None:
        raise NotFound("That message has been forgotten.", "Only its sender and time are left: see `show`.")
    properties = {"FROM": message.sender, "FROM_NAME": message.name, "SENT": _stamp(message.time)}
    if message.group:
        properties["GROUP"] = message.conversation
    if message.files:
        properties["FILES"] = ", ".join(
            f"{each.name} ({units.show_size(each.size)})" for each in message.files
        )
    opening = " ".join(message.text[: 10 * MAX_TITLE].split()) or properties.get("FILES", "")
    title = textwrap.wrap(f"{message.name}: {opening}", MAX_TITLE)[0]
    return Item(message.id, title, message.text.encode(), properties)


async def _record(task: Task, path: str) -> Item:
    entry = await task.dispatch(store.Stat(path))
    content = await task.dispatch(store.Read(entry.path, entry.version, size=MAX_TEXT + 1))
    properties = {"STORE_PATH": entry.path, "VERSION": entry.version, "WRITTEN": _stamp(entry.time)}
    return Item(entry.cid, entry.path, content, properties)


def _stamp(moment: datetime) -> str:
    """Inactive, and so in no agenda. It is in UTC if its writer's clock was at the end of time."""
    local = moment.astimezone() if datetime.min.year < moment.year < datetime.max.year else moment
    return f"[{local:%Y-%m-%d %a %H:%M}]"


async def _destination(task: Task, eyes: Sight, action: FileAway) -> Path:
    if not eyes.roots:
        raise BadInput("The memex has no folders.", "Add one with `passepartout memex add DIR`.")
    if (under := action.under) and not action.to:
        return Path((await look(task, lambda view: located(view, under))).file)
    name = action.to or INBOX
    if name.isprintable() and name.endswith(".org"):
        path = await asyncio.to_thread(_within, eyes, name)
        if path:
            return path
    hint = "Name a file that ends in .org, in one of the folders that `passepartout memex folders` lists."
    raise BadInput(f"Nothing can be filed in {name[:200]!r}.", hint)


def _within(eyes: Sight, name: str) -> Path | None:
    """The owner may file into what is excluded. Nobody may reach out of the folders, as by `..`."""
    path = Path(os.path.normpath(Path(eyes.roots[0].folder, name)))
    path = Path(os.path.realpath(path.parent), path.name)
    among_notes = any(path.is_relative_to(root.folder) for root in eyes.roots)
    return path if among_notes and (eyes.is_owners or eyes.allows(path)) else None


def _write(eyes: Sight, path: Path, item: Item, identifier: str, action: FileAway) -> Filed:
    document = org.read(path, missing_ok=True)
    seen = [entry for entry in document.entries if eyes.is_owners or eyes.allows(path, entry.all_tags)]
    wanted = action.under and action.under.removeprefix("id:")
    parent = next((entry for entry in seen if (entry.id == wanted if wanted else not entry.level)), None)
    if not parent and wanted:
        raise NotFound(
            f"No heading in {path} has the ID {wanted!r}.", "Give the ID of the heading to file under."
        )
    if not parent:
        raise BadInput(f"Nothing can be filed in {str(path)!r}.", "Name another file.")
    text, whole = _text(item.content)
    for entry in seen:
        if entry.properties.get("CID") == item.cid:
            return Filed(str(path), entry.line, entry.id, item.cid, "already", whole)
    splice = org.append_entry(
        document,
        action.title or item.title,
        text,
        under=parent,
        tags=list(dict.fromkeys([TAG, *action.tags])),
        properties={"ID": identifier, "CID": item.cid, **item.properties},
    )
    org.rewrite(path, document.data, [splice])
    line = 1 + (document.data[: splice.start] + splice.new.partition(b"*")[0]).count(b"\n")
    return Filed(str(path), line, identifier, item.cid, "filed", whole)


def _text(content: bytes) -> tuple[str, bool]:
    """As much as is filed, and whether that is all."""
    whole = len(content) <= MAX_TEXT
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(content[:MAX_TEXT], final=whole)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        return "(This is not text.)", False
    return (text, True) if whole else (f"{text}\n(Cut at {units.show_size(MAX_TEXT)}.)", False)
