"""A person's devices: adding and revoking them, handing over to a new phrase, and keeping them in step."""

from typing import Annotated

from msgspec import Meta, Struct

from node.actions import PROTOCOLS, Action, Inbound, Seconds, Service
from node.services.transfer import AskBlock

CARD = "card"  # the kind of item

SCHEMA = (
    """
    CREATE TABLE siblings (me BLOB NOT NULL, device BLOB NOT NULL, sent INTEGER NOT NULL DEFAULT 0,
        confirmed INTEGER NOT NULL DEFAULT 0, taken INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (me, device));
    CREATE TABLE sibling_pages (letter TEXT PRIMARY KEY, device BLOB NOT NULL);
    """,
    "ALTER TABLE siblings ADD COLUMN max_message INTEGER;",
    """
    -- A home of version 2 refused other devices' records of what stock agents said, so it takes everything again.
    UPDATE siblings SET taken = 0 WHERE EXISTS (SELECT 1 FROM topics WHERE space GLOB 'journal/*');
    """,
)

service = Service("devices", __name__, SCHEMA)
service.keep(CARD, "keeping:OwnCard")

Number = Annotated[int, Meta(ge=0, lt=2**53)]


class Linking(Struct):
    url: str
    device: str


class Changed(Struct):
    did: str
    devices: list[str]  # the did:key of each that was added or revoked
    warnings: list[str]  # what could not be done yet


@service.action("device.link", "admin", "linking:link")
class Link(Action[Linking]):
    """In a home that waits to become a device: make the link that `device.add` takes."""


@service.action("device.add", "admin", "linking:add")
class AddDevice(Action[Changed]):
    """Put the device that made a link into the key log. The phrase is used once, and not kept."""

    link: str
    phrase: str


@service.action("device.revoke", "admin", "authority:revoke")
class RevokeDevices(Action[Changed]):
    """Cut off other devices, each named by its id or enough of it; with none named, all the others.

    What they wrote in a group and this device has not seen becomes void. So first, for up to `wait` seconds,
    each group is compared with another member; None skips that.
    """

    devices: list[str]
    phrase: str
    wait: Seconds | None = 10


@service.action("device.mend", "admin", "authority:mend")
class Mend(Action[Changed]):
    """Replace this home's device key and revoke the old one. It fails if a group does not answer in `wait`."""

    phrase: str
    wait: Seconds | None = 60


@service.action("device.rotate", "admin", "authority:rotate")
class Rotate(Action[Changed]):
    """Hand the identity over to a new phrase, which the caller has already written to the file `sheet`."""

    phrase: str
    new_phrase: str
    sheet: str = ""


@service.action("device.resume", "upkeep", "authority:resume")
class Resume(Action[None]):
    """After a restore: tell everyone of this device, and ask them for what the backup lacked."""


@service.action("device.spread", "upkeep", "siblings:spread")
class Spread(Action[None]):
    """Send what has changed to our other devices, and have the mirror brought up to date."""


@service.action("device.welcome", "inbound", "linking:welcome")
class Welcome(Inbound):
    """Become a device of the person whose key log now holds our key."""

    TYPE = f"{PROTOCOLS}/device/1.0/welcome"


@service.action("device.items", "inbound", "siblings:take_items")
class TakeItems(Inbound):
    """Merge what changed on another device of ours, between two of its numbers."""

    TYPE = f"{PROTOCOLS}/device/1.0/items"

    after: Number
    upto: Number
    items: bytes
    max_message: Number | None = None  # the least that the sender's relays take


@service.action("device.taken", "inbound", "siblings:note_taken")
class Taken(Inbound):
    """Note how far another device of ours has taken our changes."""

    TYPE = f"{PROTOCOLS}/device/1.0/taken"

    upto: Number
    max_message: Number | None = None


@service.action("device.block", "inbound", "siblings:serve_block")
class AskSibling(AskBlock):
    """Give another device of ours a block of any file."""

    TYPE = f"{PROTOCOLS}/device/1.0/block"

    holder: Annotated[bytes, Meta(max_length=256)]
