"""Everything as files that need none of our software.

Other people choose their names and their files' names. Each becomes one harmless path component, numbered if
the disk holds that name already; in a CSV it cannot be a formula, nor in a transcript pass for a heading.
"""

import contextlib
import unicodedata
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import count
from pathlib import Path

import msgspec

from dag import files
from node import tables
from node.cli import saving, session, shell
from node.client import Client
from node.errors import BadInput, HomeTrouble, NodeError, NotFound
from node.services.archive import Correspondent, Lack, ListCorrespondents
from node.services.messaging import ListGroups, Message, short
from node.services.store import Entry
from node.store import files as store_files
from node.store.client import Advance, Store, unwatched

UNFINISHED = "UNFINISHED.txt"  # stands in the folder until all is written

_ABOUT = """\
The data of {name} ({did}), from Passepartout. Nothing here is encrypted.

contacts.csv, contacts.json   the people that you know
groups.json                   your groups and their members
conversations/NAME/           messages.txt to read, messages.json for programs, and attachments/
store/                        the current version of each file and record in your store
store-conflicts/VERSION/      every side of a path that two devices wrote at once
missing.json                  what could not be read, if anything

Times are in UTC, by the sender's clock.
"""


class Written(msgspec.Struct):
    folder: str
    contacts: int = 0
    messages: int = 0
    attachments: int = 0
    files: int = 0
    lacks: list[Lack] = []


async def write(client: Client, folder: Path) -> Written:
    """`folder` is new, empty, or left by an export that was stopped."""
    if not _is_free(folder):
        raise BadInput(
            f"{folder} is not empty.", "Name a new folder, so that nothing of yours is overwritten."
        )
    me, done = await client.id(), Written(str(folder))
    _put(folder / UNFINISHED, "This export was stopped. Run the same command again to finish it.\n")
    _put(folder / "README.txt", _ABOUT.format(name=me.name, did=me.did))

    contacts = await client.contacts()
    rows = [(each.name, each.did, each.state, each.since.isoformat()) for each in contacts]
    _put(folder / "contacts.csv", tables.write([("name", "did", "state", "since"), *rows]).decode())
    _put(folder / "contacts.json", _json(contacts))
    _put(folder / "groups.json", _json((await client.call(ListGroups())).items))
    done.contacts = len(contacts)

    everyone, taken = await client.call(ListCorrespondents()), set[str]()
    with session.progress("Conversations", len(everyone)) as advance:
        for number, party in enumerate(everyone, 1):
            await _conversation(client, party, folder / "conversations" / _unique(party.name, taken), done)
            advance(number)
    await _store(client, folder, done)
    _put(folder / "missing.json", _json(done.lacks))
    (folder / UNFINISHED).unlink()
    files.sync_folder(folder)
    return done


async def _conversation(client: Client, party: Correspondent, folder: Path, done: Written) -> None:
    try:
        messages = await client.log(party.did)
    except (HomeTrouble, NotFound) as error:
        _note(done, f"the conversation with {party.name}", error)
        return
    if not messages:
        return
    listed, lines = [], [f"Conversation with {party.name} ({party.did})", ""]
    for message in messages:
        saved = await _attachments(client, message, folder, done)
        listed.append(shown := msgspec.to_builtins(message))
        for file, path in zip(shown["files"], saved, strict=True):
            file["path"] = path
        lines += _transcript(message, saved)
    _put(folder / "messages.json", _json(listed))
    _put(folder / "messages.txt", "".join(f"{shell.plain(line)}\n" for line in lines))
    done.messages += len(messages)


async def _attachments(client: Client, message: Message, folder: Path, done: Written) -> list[str | None]:
    """Where each lies, from the conversation's folder; None if it could not be read."""
    saved: list[str | None] = []
    for number, file in enumerate(message.files):
        try:
            path = await saving.save(
                folder / "attachments" / short(message.id), file.name, client.attachment(message.id, number)
            )
        except (HomeTrouble, NotFound) as error:
            _note(done, f"{short(message.id)} {file.name}", error)
            saved.append(None)
        else:
            saved.append(path.relative_to(folder).as_posix())
            done.attachments += 1
    return saved


def _transcript(message: Message, saved: Sequence[str | None]) -> Iterator[str]:
    answers = f", answering {short(message.reply_to)}" if message.reply_to else ""
    yield shell.one_line(f"{message.time:%Y-%m-%d %H:%M:%S} {message.name} [{short(message.id)}{answers}]")
    if message.text is None:
        yield "  (forgotten)"
    yield from (f"  | {line}" for line in (message.text or "").splitlines())
    for file, path in zip(message.files, saved, strict=True):
        yield f"  File: {path or shell.one_line(file.name) + ' (missing)'}"
    yield ""


async def _store(client: Client, folder: Path, done: Written) -> None:
    store = _Forgiving(client)
    wanted = {folder / "store": (await store.ls()).items}
    for conflict in await store.conflicts():
        for version in (each.version for each in conflict.versions if each.cid and not conflict.schema):
            with contextlib.suppress(NotFound):  # it has been purged meanwhile
                entry = await store.stat(conflict.path, version)
                wanted[folder / "store-conflicts" / version] = [entry]
    for top, entries in wanted.items():
        with session.progress("Store", sum(entry.size for entry in entries)) as advance:
            outcome = await store_files.save_folder(store, entries, "/", top, advance)
        done.files += len(outcome.saved)
        done.lacks += [Lack(each.name, f"{each.reason}.") for each in outcome.skipped]


class _Forgiving(Store):
    """A file that is damaged counts as not found, which a folder's download passes over."""

    async def read(self, entry: Entry, start: int = 0, advance: Advance = unwatched) -> AsyncIterator[bytes]:
        try:
            async for piece in super().read(entry, start, advance):
                yield piece
        except HomeTrouble as error:
            if error.code != "damaged":
                raise
            raise NotFound(error.message) from None


def _is_free(folder: Path) -> bool:
    return not folder.exists() or not any(folder.iterdir()) or (folder / UNFINISHED).is_file()


def _note(done: Written, what: str, error: NodeError) -> None:
    """Something that cannot be read is passed over. A disk that cannot be written is not."""
    if isinstance(error, HomeTrouble) and error.code != "damaged":
        raise error
    done.lacks.append(Lack(what, error.message))


def _unique(name: str, taken: set[str]) -> str:
    """A folder's name that no disk, however it folds case, confuses with an earlier one."""
    wanted = saving.harmless(name.replace("/", "_").replace("\\", "_"))
    for each in (wanted if number == 1 else f"{wanted} ({number})" for number in count(1)):
        if (folded := unicodedata.normalize("NFKC", each).casefold()) not in taken:
            break
    taken.add(folded)
    return each


def _json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def _put(path: Path, text: str) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    files.replace(path, text.encode(), 0o600)
