"""Making a home. It is built in a folder of its own and moved into place, so a failure leaves nothing."""

import contextlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dag import files
from identity.card import Card
from identity.keylog import KeyLog
from identity.phrase import ENTROPY, Phrase, Sheet
from node import names
from node.context import OWNER
from node.errors import BadInput, HomeTrouble, file_trouble
from node.gate import default_policy_text
from node.home import Home
from node.keys import DeviceSecrets
from node.runtime import Node, World
from node.services.home import Created, Identify
from node.services.post import AddRelay, ListRelays
from node.state.me import Me


async def create(
    home: Home, name: str, relays: Sequence[str], sheet: Path | None = None, world: World | None = None
) -> Created:
    name, world = names.checked(name), world or World()
    phrase, device = Phrase(world.random(ENTROPY)), DeviceSecrets.generate(world.random)
    log = KeyLog.start(phrase.root, device.public, phrase.recovery.public, world.clock())
    _require_vacant(home)
    sheet = _place_for_sheet(home, sheet, log.did)

    with contextlib.ExitStack() as undo:
        try:
            if not home.folder.is_dir():
                home.folder.mkdir(0o700, parents=True, exist_ok=True)
                undo.callback(_remove_if_empty, home.folder)
            draft = Home(tempfile.mkdtemp(prefix=".new-", dir=home.folder))
            undo.callback(shutil.rmtree, draft.folder, ignore_errors=True)
            files.replace(draft.policy, default_policy_text().encode())
            async with Node.open(draft, world) as node:
                node.keys.create(device)
                card = Card(log).moved(device.sign, name, [])
                await node.transaction(lambda transaction: Me.create(transaction.db, card, str(sheet)))
                for url in relays:
                    await node.dispatch(OWNER, AddRelay(url))
                urls = [relay.url for relay in await node.dispatch(OWNER, ListRelays())]
                identity = await node.dispatch(OWNER, Identify())
            _write_sheet(sheet, Sheet(phrase, name, log.did, urls))
            undo.callback(sheet.unlink)
            _move_in(draft, home)
        except OSError as error:
            raise home.trouble(error) from None
        undo.pop_all()
    return Created(identity.did, identity.address, str(sheet))


def _require_vacant(home: Home) -> None:
    if home.exists() or home.keys.exists():
        hint = "`passepartout id` shows it. For a second identity, name another folder with --home."
        raise HomeTrouble(f"There is already an identity in {home.folder}.", hint, code="home_exists")


def _place_for_sheet(home: Home, chosen: Path | None, did: str) -> Path:
    sheet = (chosen or home.folder.with_name(f"{home.folder.name}-recovery-{did[-8:]}.txt")).absolute()
    if sheet.resolve().is_relative_to(home.folder.resolve()):
        hint = "It must outlive the home: choose another place with --recovery-file."
        raise BadInput("The recovery sheet cannot be kept inside the home.", hint)
    if sheet.exists():
        raise BadInput(f"{sheet} exists, and is never overwritten.", "Choose another --recovery-file.")
    return sheet


def _write_sheet(path: Path, sheet: Sheet) -> None:
    try:
        files.create_secret(path, sheet.text().encode())
    except OSError as error:
        trouble = file_trouble(error, f"write the recovery sheet {path}")
        if isinstance(trouble, BadInput):
            trouble.hint = "Choose a place with --recovery-file."
        raise trouble from None


def _move_in(draft: Home, home: Home) -> None:
    try:
        draft.keys.rename(home.keys)  # of two at once, only one gets past this
    except OSError:
        _require_vacant(home)
        raise
    if not home.policy.exists():
        draft.policy.rename(home.policy)
    draft.database.rename(home.database)
    files.sync_folder(home.folder)
    shutil.rmtree(draft.folder, ignore_errors=True)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
