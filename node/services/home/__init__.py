"""The node itself: who it is, how it is doing, and its settings."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from node.actions import Action, Service
from node.services.mirror import Mirrors
from node.services.post import RelayInfo

SETTING = "setting"  # the kind of item

service = Service("home", __name__)
service.keep(SETTING, "keeping:Settings")


class DeviceInfo(Struct):
    id: str  # its did:key
    revoked: bool
    this: bool
    added: datetime


class Identity(Struct):
    did: str
    name: str
    address: str
    devices: list[DeviceInfo]


class Created(Struct):
    did: str
    address: str
    recovery_file: str


class Status(Struct):
    did: str
    name: str
    home: str
    serving: bool
    relays: list[RelayInfo]
    contacts: int
    requests: int
    unread: int
    outbox: int  # messages that are not yet delivered
    rejected: int  # incoming messages refused in the last week
    warnings: list[str]
    mirror: Mirrors
    passphrase: bool  # whether one protects the keys


class Finding(Struct):
    check: str
    state: str  # "ok", "warn" or "fail"
    message: str
    hint: str = ""


class SettingInfo(Struct):
    key: str
    value: str
    help: str


@service.action("home.id", "read", "about:identify")
class Identify(Action[Identity]):
    """Show who this node is."""


@service.action("home.status", "read", "about:status")
class GetStatus(Action[Status]):
    """Show the state of this node, without using the network."""


@service.action("home.doctor", "read", "doctor:diagnose")
class Diagnose(Action[list[Finding]]):
    """Check the home, the clock, the relays, the outbox and the recovery sheet."""


@service.action("home.passphrase", "admin", "config:set_passphrase")
class SetPassphrase(Action[None]):
    """Protect this home's keys with a passphrase; or, with None, leave them to the disk's own protection."""

    passphrase: Annotated[str, Meta(min_length=1, max_length=1_024)] | None


@service.action("home.sheet.delete", "admin", "sheet:delete")
class DeleteSheet(Action[bool]):
    """Delete the copy of the recovery sheet that lies on this machine, and say whether there was one.

    `phrase` is the sheet or its 24 words, which shows that you have kept them.
    """

    phrase: str


@service.action("config.list", "read", "config:list_settings")
class ListSettings(Action[list[SettingInfo]]):
    """List every setting."""


@service.action("config.get", "read", "config:get_setting")
class GetSetting(Action[SettingInfo]):
    """Read one setting."""

    key: str


@service.action("config.set", "admin", "config:set_setting")
class SetSetting(Action[SettingInfo]):
    """Change one setting."""

    key: str
    value: str
