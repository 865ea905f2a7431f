"""The post: relays, sending the outbox, collecting mail, timers, and the small talk of DIDComm."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from node.actions import Action, Facts, Inbound, Seconds, Service
from node.errors import BadInput
from node.units import DAY

if TYPE_CHECKING:
    from node.context import Context

PATIENCE = 10.0  # seconds for which a command waits on another person's relay before it leaves that for later
RETIREMENT = 30 * DAY  # for which a mailbox that we have left is still emptied

SCHEMA = ["CREATE TABLE moves (address TEXT PRIMARY KEY, time REAL NOT NULL)"]  # when each became ours

service = Service("post", __name__, SCHEMA)


class RelayInfo(Struct):
    url: str
    did: str
    notary_key: str | None


class Probed(Struct):
    fault: str | None = None
    changed: bool = False  # it has another DID than when we joined it
    skew: float | None = None  # seconds by which our clock is ahead of its


class Trouble(Struct):
    about: str | None  # a relay's URL, or a sender
    reason: str


class Fetched(Struct):
    received: int = 0  # letters acted on, receipts among them
    rejected: list[Trouble] = []
    unreachable: list[Trouble] = []
    reached: int = 0  # relays that answered


class Synced(Fetched):
    sent: int = 0
    waiting: list[Trouble] = []  # for each recipient whose mail is still queued, why


@service.action("net.connect", "connect", "sending:connect")
class Connect(Action[None]):
    """Open a connection for a URL, to an IP address that its host resolved to."""

    url: str
    address: str

    def facts(self, ctx: "Context") -> Facts:
        from node.gate import address_class
        from relay.transport import Target, Unreachable

        try:
            target, network = Target.parse(self.url), address_class(self.address)
        except Unreachable as error:
            raise BadInput(f"{error}.", "Check its scheme, host and port.") from None
        return {
            "scheme": self.url.partition(":")[0].lower(),
            "host": target.host,
            "port": target.port,
            "address": self.address,
            "network": network,
            "vouched": ctx.relays.is_vouched(target, network) or ctx.settings.is_llm_endpoint(self.url),
        }


@service.action("post.flush", "upkeep", "sending:flush")
class Flush(Action[int]):
    """Send what is due, to one party or all, and count what relays took. `hurry` skips the wait after a failure."""

    party: int | None = None
    hurry: bool = True
    patience: Seconds | None = None  # for each small letter; by default, as long as the network allows


@service.action("post.fetch", "upkeep", "collecting:fetch")
class Fetch(Action[Fetched]):
    """Collect and act on the mail that waits at our relays."""

    hurry: bool = True


@service.action("post.listen", "upkeep", "collecting:listen")
class Listen(Action[None]):
    """Take live mail from one relay, for as long as it is ours."""

    url: str


@service.action("post.replay", "upkeep", "collecting:replay")
class Replay(Action[None]):
    """Act on the mail that was held for a party; or, with none, on what could not be read when it came."""

    party: int | None


@service.action("post.timers", "upkeep", "rounds:run_timers")
class RunTimers(Action[None]):
    """Run the timers that are due."""

    hurry: bool = True


@service.action("post.sync", "upkeep", "rounds:sync")
class Sync(Action[Synced]):
    """Collect mail, run timers and send the outbox."""

    hurry: bool = True  # try again at once what has failed lately
    patience: Seconds | None = None  # for the timers, and for each small letter


@service.action("relay.list", "read", "relays:list_relays")
class ListRelays(Action[list[RelayInfo]]):
    """List the relays that our address names."""


@service.action("relay.add", "admin", "relays:add")
class AddRelay(Action[list[RelayInfo]]):
    """Take mail at one more relay, named by its URL or DID, and tell contacts."""

    url: str


@service.action("relay.remove", "admin", "relays:remove")
class RemoveRelay(Action[list[RelayInfo]]):
    """Stop naming a relay, and tell contacts. Mail that still comes there is collected for 30 days.

    Removing it again stops that too.
    """

    url: str


@service.action("relay.probe", "upkeep", "relays:probe")
class Probe(Action[Probed]):
    """See whether one of our relays works for us."""

    url: str


@service.action("relay.announce", "upkeep", "relays:announce")
class Announce(Action[None]):
    """Register our newest address at our relays, and then tell everyone who writes to us."""


@service.action("post.complain", "upkeep", "small_talk:complain")
class Complain(Action[None]):
    """Tell a contact why their message was not acted on."""

    party: int
    device: bytes
    thread: str
    reason: str
    denied: bool
    about: str | None = None  # the id of the message, where `thread` may be an earlier one's


@service.action("post.ping", "inbound", "small_talk:ping")
class Ping(Inbound):
    """Answer a trust ping. A node pings to greet an inviter, and to show its new card."""

    TYPE = "https://didcomm.org/trust-ping/2.0/ping"

    response_requested: bool = True


@service.action("post.pong", "inbound", "small_talk:pong")
class Pong(Inbound):
    """Note that a ping of ours arrived."""

    TYPE = "https://didcomm.org/trust-ping/2.0/ping-response"


@service.action("post.features", "inbound", "small_talk:disclose")
class QueryFeatures(Inbound):
    """Say which protocols this node speaks."""

    TYPE = "https://didcomm.org/discover-features/2.0/queries"


@service.action("post.problem", "inbound", "small_talk:problem")
class Problem(Inbound):
    """Note that a peer refused a message of ours."""

    TYPE = "https://didcomm.org/report-problem/2.0/problem-report"

    code: str = ""
    comment: Any = None
    args: Any = None
