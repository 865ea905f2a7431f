"""The node itself: who it is, how it is doing, and its settings."""

from msgspec import Struct

from node.actions import Action, Seconds, Service
from node.services.post import RelayInfo

service = Service("home", __name__)


class DeviceInfo(Struct):
    id: str  # its did:key
    revoked: bool
    this: bool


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


@service.action("home.mend", "admin", "mending:mend")
class Mend(Action[Identity]):
    """Replace this home's device key and revoke the old one. The phrase is used once, and not kept.

    What the old device wrote in a group and this home has not seen becomes void. So first, for up to `wait`
    seconds, each group is compared with another member; None skips that.
    """

    phrase: str
    wait: Seconds | None = 60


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
