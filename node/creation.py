"""Making a home. It is built in a folder of its own and moved into place, so a failure leaves nothing."""

import contextlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from dag import files
from identity.card import Card
from identity.keylog import KeyLog
from identity.phrase import ENTROPY, Phrase, Sheet
from node import home_key, names
from node.context import OWNER, Transaction
from node.errors import BadInput, HomeTrouble, file_trouble
from node.gate import default_policy_text
from node.home import DRAFT, Home
from node.keys import DeviceSecrets
from node.runtime import Node, World
from node.sealing import KEY_SIZE
from node.services.devices import CARD
from node.services.home import Created, Identify
from node.services.post import AddRelay, ListRelays
from node.state.me import Me


async def create(
    home: Home, name: str, relays: Sequence[str], sheet: Path | None = None, world: World | None = None
) -> Created:
    name, world = names.checked(name), world or World()
    phrase, device = Phrase(world.random(ENTROPY)), DeviceSecrets.generate(world.random)
    log = KeyLog.start(phrase.root, device.public, phrase.recovery.public, world.clock())
    require_vacant(home)
    sheet = place_for_sheet(home, sheet, log.did)

    with contextlib.ExitStack() as undo:
        async with drafting(home, device, Card(log).moved(device.sign, name, []), str(sheet), world) as node:
            for url in relays:
                await node.dispatch(OWNER, AddRelay(url))
            urls = [relay.url for relay in await node.dispatch(OWNER, ListRelays())]
            identity = await node.dispatch(OWNER, Identify())
            write_sheet(sheet, Sheet(phrase, name, log.did, urls))
            undo.callback(sheet.unlink)
        undo.pop_all()
    return Created(identity.did, identity.address, str(sheet))


def enrolling(
    home: Home, phrase: Phrase, log: KeyLog, name: str, world: World | None = None
) -> contextlib.AbstractAsyncContextManager[Node]:
    """Draft a home for an identity that exists, with a new device. It has no relay until the block adds one."""
    world = world or World()
    device = DeviceSecrets.generate(world.random)
    card = Card(log.extend(phrase.root, world.clock(), add=[device.public])).moved(device.sign, name, [])
    return drafting(home, device, card, "", world)


@contextlib.asynccontextmanager
async def drafting(
    home: Home, device: DeviceSecrets, card: Card, sheet: str, world: World
) -> AsyncIterator[Node]:
    """A new node, which takes its place in `home` if the block ends well."""

    def introduce(transaction: Transaction) -> None:
        Me.create(transaction.db, device.public.sign, card, sheet)
        transaction.changes.note(CARD, b"")

    require_vacant(home)
    with contextlib.ExitStack() as undo:
        try:
            if not home.folder.is_dir():
                home.folder.mkdir(0o700, parents=True, exist_ok=True)
                undo.callback(_remove_if_empty, home.folder)
            draft = Home(tempfile.mkdtemp(prefix=DRAFT, dir=home.folder))
            undo.callback(shutil.rmtree, draft.folder, ignore_errors=True)
            files.replace(draft.policy, default_policy_text().encode())
            home_key.write(draft, world.random(KEY_SIZE), None)
            async with Node.open(draft, world) as node:
                node.keys.create(device)
                await node.transaction(introduce)
                yield node
                if passphrase := Home(home.folder).passphrase():  # the environment's; nobody is asked
                    node.keys.protect(passphrase)
            move_in(draft, home)
        except OSError as error:
            raise home.trouble(error) from None
        undo.pop_all()


def require_vacant(home: Home) -> None:
    if home.exists() or home.keys.exists():
        raise occupied(home)


def occupied(home: Home) -> HomeTrouble:
    hint = "`passepartout id` shows it. For a second identity, name another folder with --home."
    return HomeTrouble(f"There is already an identity in {home.folder}.", hint, code="home_exists")


def place_for_sheet(home: Home, chosen: Path | None, did: str) -> Path:
    sheet = (chosen or home.folder.with_name(f"{home.folder.name}-recovery-{did[-8:]}.txt")).absolute()
    if sheet.resolve().is_relative_to(home.folder.resolve()):
        hint = "It must outlive the home: choose another place with --recovery-file."
        raise BadInput("The recovery sheet cannot be kept inside the home.", hint)
    if sheet.exists():
        raise BadInput(f"{sheet} exists, and is never overwritten.", "Choose another --recovery-file.")
    return sheet


def write_sheet(path: Path, sheet: Sheet) -> None:
    try:
        files.create_secret(path, sheet.text().encode())
    except OSError as error:
        trouble = file_trouble(error, f"write the recovery sheet {path}")
        if isinstance(trouble, BadInput):
            trouble.hint = "Choose a place with --recovery-file."
        raise trouble from None


def move_in(draft: Home, home: Home) -> None:
    """Moving the keys decides it. If we die after that, `Home.exists` moves the rest."""
    try:
        draft.keys.rename(home.keys)  # of two at once, only one gets past this
    except OSError:
        require_vacant(home)
        raise
    home.finish_moving_in(draft.folder)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
