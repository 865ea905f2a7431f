"""Actions that change the policy by a rule at a time, and those on its snapshot."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from node.actions import Action, Service
from node.gate import Envelopes, Snapshot
from node.gate.findings import Offer

SNAPSHOT = "gate-snapshot"  # the kind of item
MAX_THINGS = 1_000  # in one `gate allow` or `gate forbid`

service = Service("rules", __name__)
service.keep(SNAPSHOT, "keeping:Snapshots")

_Spellings = Annotated[tuple[str, ...], Meta(min_length=1, max_length=4)]
Thing = tuple[Literal["command", "read", "write", "host", "action"], _Spellings]


class ListedRule(Struct):
    name: str
    kind: str
    domain: str
    reason: str
    form: str


class Amended(Struct):
    policy: str
    changed: bool
    added: list[ListedRule]
    removed: list[ListedRule]
    in_file: bool  # false if the policy's file could not take the same edit
    overruled: dict[str, str] = {}  # permits, each with the rule that denies what it names all the same


class Upgrade(Struct):
    offers: list[Offer]
    text: bytes  # of the policy, if they were adopted


@service.action("gate.rules", "read", "handlers:list_rules")
class ListRules(Action[list[ListedRule]]):
    """List the rules in force."""


@service.action("gate.rule.add", "admin", "handlers:add_rule")
class AddRule(Action[Amended]):
    """Add forms to a domain, or to where they meet every action. They are in force at once."""

    form: str
    domain: str | None = None


@service.action("gate.rule.remove", "admin", "handlers:remove_rule")
class RemoveRule(Action[Amended]):
    """Take a rule out of the policy."""

    name: str


@service.action("gate.rule.everyday", "admin", "handlers:add_everyday")
class AddEveryday(Action[Amended]):
    """Permit or forbid someone command prefixes, folders, hosts or actions. Each is given in all its spellings."""

    kind: Literal["permit", "forbid"]
    who: str
    things: Annotated[list[Thing], Meta(max_length=MAX_THINGS)]


@service.action("gate.upgrade.show", "admin", "upgrading:show")
class ShowUpgrade(Action[Upgrade]):
    """List what the shipped policy has gained since yours was made from it. It takes what `gate.upgrade` does."""

    skip: tuple[str, ...] = ()
    overwrite: tuple[str, ...] = ()
    everything: bool = False


@service.action("gate.upgrade", "admin", "upgrading:upgrade")
class UpgradePolicy(Action[Amended]):
    """Adopt what the shipped policy has gained, or decline it. Either way it is not offered again."""

    skip: tuple[str, ...] = ()  # rules to leave as they are
    overwrite: tuple[str, ...] = ()  # rules that you have edited, and that take the shipped form all the same
    everything: bool = False  # also what you removed, edited or declined before
    decline: bool = False


@service.action("gate.snapshot.read", "admin", "handlers:read_snapshot")
class ReadSnapshot(Action[Snapshot]):
    """Show the envelopes, roles and relations that the gate judges with."""


@service.action("gate.snapshot.approve", "admin", "handlers:approve_snapshot")
class ApproveSnapshot(Action[Snapshot]):
    """Replace those parts of the gate's snapshot that are given."""

    envelopes: Envelopes | None = None
    roles: dict[str, tuple[str, ...]] | None = None
    relations: dict[str, dict[str, tuple[str, ...]]] | None = None
