"""Opening a relay's storage and finding its seed.

On SQLite the seed is a private file beside the database. On PostgreSQL it is in the database, so that
processes keep nothing of their own.
"""

import contextlib
import fcntl
import os
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from dag import files
from relay.keys import SEED_SIZE, notary_signer
from relay.settings import BadSetting, CannotStart, NoDriver, Settings
from relay.storage import Storage, Unavailable, facts
from relay.storage.sqlite import SQLite

DATABASE, KEY = "relay.db", "relay.key"
SEED, NOTARY_KEY = "seed", "notary_key"  # facts

_KEY_FORMAT = "passepartout-relay-key-1"


@contextlib.asynccontextmanager
async def opened(settings: Settings, *, create: bool = True) -> AsyncIterator[Storage]:
    """A relay's storage. Unless `create` is set, the relay must have run before."""
    place = "the database" if settings.db else str(folder_of(settings))
    absent = BadSetting(f"There is no relay in {place}.", "Give the --data or --db that the relay runs with.")
    try:
        if settings.db:
            storage = await _postgres(settings.db)
        elif create or (folder_of(settings) / DATABASE).exists():
            storage = await SQLite.open(_made(folder_of(settings)) / DATABASE)
        else:
            raise absent
        try:
            if not create and not await storage.run(facts.get, NOTARY_KEY):
                raise absent
            yield storage
        finally:
            await storage.close()
    except Unavailable as error:
        hint = "Check --db and the server." if settings.db else "Check the folder, the disk and the release."
        raise CannotStart(f"Cannot use {place}: {error.cause}.", hint) from None


async def _postgres(url: str) -> Storage:
    if not re.match("postgres(ql)?://", url):
        raise BadSetting("--db is not a PostgreSQL URL.", "Write it like postgresql://USER@HOST/NAME.")
    try:
        from relay.storage.postgres import Postgres
    except ImportError:
        raise NoDriver("PostgreSQL needs asyncpg.", "Install the extra passepartout[postgres].") from None
    return await Postgres.open(url)


def folder_of(settings: Settings) -> Path:
    if settings.data is None:
        raise BadSetting("The relay has nowhere to keep its data.", "Give --data or --db.")
    return settings.data


def _made(folder: Path) -> Path:
    with _file_trouble(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


@contextlib.contextmanager
def _file_trouble(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotStart(f"Cannot use {path}: {error.strerror}.", "Check the path and the disk.") from None


@contextlib.contextmanager
def alone(settings: Settings) -> Iterator[None]:
    """Keep other relay processes off a SQLite folder: they would miss each other's live mail."""
    if settings.db:
        yield
        return
    folder = _made(folder_of(settings))
    with _file_trouble(folder):
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            hint = "Stop it, choose another --data, or share a PostgreSQL database with --db."
            raise CannotStart(f"A relay is already running on {folder}.", hint) from None
        yield
    finally:
        os.close(descriptor)


async def seed_of(settings: Settings, storage: Storage) -> bytes:
    """The relay's seed, made if the relay is new."""
    fresh = os.urandom(SEED_SIZE)
    if settings.db:
        seed = bytes.fromhex(await storage.run(facts.settle, SEED, fresh.hex()))
    else:
        if not await storage.run(facts.get, NOTARY_KEY):
            keep_seed(folder_of(settings), fresh)
        seed = read_seed(folder_of(settings))
    key = str(notary_signer(seed).key)
    if await storage.run(facts.settle, NOTARY_KEY, key) != key:
        raise CannotStart("The relay's key is not the one that its database was made with.", _PUT_BACK)
    return seed


_PUT_BACK = f"Put the right {KEY} back, or restore a backup into an empty folder."


def keep_seed(folder: Path, seed: bytes) -> None:
    """Write the key file, unless there is one."""
    with _file_trouble(folder / KEY), contextlib.suppress(FileExistsError):
        files.create_secret(folder / KEY, f"{_KEY_FORMAT} {seed.hex()}\n".encode())


def read_seed(folder: Path) -> bytes:
    try:
        text = (folder / KEY).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise CannotStart(f"Cannot read {folder / KEY}: {error.strerror}.", _PUT_BACK) from None
    if match := re.fullmatch(rf"{_KEY_FORMAT} ([0-9a-f]{{{2 * SEED_SIZE}}})", text.strip()):
        return bytes.fromhex(match[1])
    raise CannotStart(f"{folder / KEY} is not a relay's key.", _PUT_BACK)
