"""The compute market: what connects `node.market` and `node.compute` to the home, the post and the gate.

A batch or a job is named by its id, long or short. Nothing here but `Wait` fetches mail: `Sync` does.
docs/market-protocol.md describes what nodes say to each other.
"""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct, field

from node.actions import PROTOCOLS, Action, Facts, Inbound, Limit, Listing, Moment, Seconds, Service
from node.services.market.reports import Account as Account
from node.services.market.reports import Batch as Batch
from node.services.market.reports import JobReport as JobReport
from node.services.market.reports import Offered as Offered
from node.services.market.reports import Peer as Peer
from node.services.market.reports import Placed as Placed
from node.services.market.reports import Record as Record
from node.services.market.reports import Served as Served
from node.services.market.reports import short as short
from node.services.market.schema import SCHEMA
from node.services.transfer import PIECE, AskBlock, Uploaded

if TYPE_CHECKING:
    from node.context import Context

MAX_INPUTS = 1_000  # in one `Submit`
MAX_STATEMENT = 128  # settlements in one letter
CREDIT, SETTLEMENT = "market-credit", "market-settlement"  # items

service = Service("market", __name__, SCHEMA)
service.keep(CREDIT, "keeping:Credits")
service.keep(SETTLEMENT, "keeping:Settlements")

Credits = Annotated[int, Meta(ge=0, le=10**15)]
Positive = Annotated[int, Meta(ge=1, lt=2**53)]
Text = Annotated[str, Meta(max_length=4_096)]
Id = Annotated[str, Meta(max_length=128)]


class Input(Struct):
    name: Text
    data: bytes | Uploaded


def job_facts(fuel: int | None, memory: int | None, model: str | None, parameters: dict[str, float]) -> Facts:
    stated = {"fuel": fuel, "memory": memory, "model": model}
    return {
        **{name: value for name, value in stated.items() if value is not None},
        **{f"param.{name}": repr(value) for name, value in parameters.items()},
    }


# Providing


@service.action("market.offer", "admin", "offering:set_offer")
class SetOffer(Action[Offered]):
    """Offer this device's CPU, to the contacts and communities named, or else to all contacts."""

    price: Annotated[int, Meta(ge=0, le=10**7)]  # credits for each million fuel
    to: list[str] = field(default_factory=list)
    slots: Annotated[int, Meta(ge=1, le=64)] | None = None  # by default, half of the cores

    def facts(self, ctx: "Context") -> Facts:
        return {"price": self.price}


@service.action("market.withdraw", "admin", "offering:withdraw")
class WithdrawOffer(Action[bool]):
    """Take no more orders, and say whether there was an offer. Those already taken are finished."""


@service.action("market.credit", "admin", "accounts:set_credit")
class SetCredit(Action[Account]):
    """Set how much someone may owe you. That also forgives work of theirs that went unpaid."""

    who: str
    limit: Credits


@service.action("market.balance", "read", "accounts:list_accounts")
class ListAccounts(Action[list[Account]]):
    """List everyone with whom you have a balance, an open order, or a credit limit."""


@service.action("market.served", "read", "selling:list_served")
class ListServed(Action[Listing[Served]]):
    """List the orders that others have lately given this device, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None


# Requesting


@service.action("market.offers", "read", "sellers:list_offers")
class ListOffers(Action[list[Offered]]):
    """List your own offer, and then those made to you, cheapest first."""


@service.action("market.run", "write", "batches:submit")
class Submit(Action[Batch]):
    """Have a program run on each input. Submitting to a batch again adds to it, and resumes what had stopped.

    Work that has been done, or is under way, is not ordered again. With no `replicas`, two providers run each
    job, or one and this device. `local` alone runs it only here; with `replicas` or `providers`, here too.
    With no `fuel`, a job gets the default, or as much of it as the budget and the credit can cover.
    """

    module: bytes | Uploaded
    inputs: Annotated[list[Input], Meta(max_length=MAX_INPUTS)]
    script: bytes | None = None
    key: Text | None = None  # names the batch; by default, all that is submitted does
    label: Text = ""  # for listings
    note: Annotated[dict[Id, Text], Meta(max_length=16)] = field(default_factory=dict)  # for the client's use
    replicas: Annotated[int, Meta(ge=1, le=8)] | None = None
    providers: list[str] = field(default_factory=list)
    local: bool = False
    fuel: Positive | None = None
    memory: Positive | None = None  # bytes
    output: Positive | None = None  # bytes
    max_cost: Credits | None = None  # of the whole batch, with what it has already spent
    patience: Seconds = 30  # of a provider's silence, before the job goes on without them
    again: bool = False  # even if another batch has done it
    model: Id | None = None
    parameters: Annotated[dict[Id, float], Meta(max_length=64)] = field(default_factory=dict)

    def facts(self, ctx: "Context") -> Facts:
        return job_facts(self.fuel, self.memory, self.model, self.parameters)


@service.action("market.wait", "read", "reading:wait")
class Wait(Action[Batch]):
    """Take mail and run jobs until all of a batch has ended, or more than `ended` of it, or the time is up."""

    batch: str
    timeout: Seconds = 60
    ended: int | None = None


@service.action("market.batches", "read", "reading:list_batches")
class ListBatches(Action[Listing[Batch]]):
    """List your batches, oldest first; or just one, which any of its jobs can name too."""

    batch: str | None = None
    limit: Limit | None = None
    since: Moment | None = None


@service.action("market.jobs", "read", "reading:list_jobs")
class ListJobs(Action[Listing[JobReport]]):
    """List a batch's jobs, or one job. With `after`, those that ended after that turn, in their order."""

    id: str
    after: Annotated[int, Meta(le=2**63 - 1)] | None = None
    limit: Limit | None = None
    skip: Annotated[int, Meta(ge=0, le=10**9)] = 0  # this many at the start
    troubled: bool = False  # only those that failed or were stopped


@service.action("market.output", "read", "reading:read_output")
class ReadOutput(Action[bytes]):
    """Read a piece of what a job wrote to stdout."""

    job: str
    offset: Annotated[int, Meta(ge=0)] = 0
    size: Annotated[int, Meta(ge=0, le=PIECE)] = PIECE


@service.action("market.logs", "read", "reading:read_stderr")
class ReadStderr(Action[bytes]):
    """Read what a job wrote to stderr."""

    job: str


@service.action("market.prove", "read", "reading:prove")
class Prove(Action[bytes]):
    """Make a job's receipt or, with `fraud`, the proof of a wrong result, which shows the program and input."""

    job: str
    fraud: bool = False


@service.action("market.cancel", "write", "batches:cancel")
class Cancel(Action[Batch]):
    """Stop a job, or all of a batch that has not ended. With `forget`, erase the batch and its outputs too."""

    id: str
    forget: bool = False


# Upkeep


@service.action("market.publish", "upkeep", "offering:publish")
class Publish(Action[None]):
    """Tell our offer, and our latest settlements, to each device that should have them and has not."""


@service.action("market.review", "upkeep", "reviewing:review")
class Review(Action[None]):
    """Go on without the providers whose answers are overdue."""


@service.action("market.arrived", "upkeep", "reviewing:arrived")
class Arrived(Action[None]):
    """Go on with whatever waited for a module, an input or an output."""


@service.action("market.tidy", "upkeep", "selling:tidy")
class Tidy(Action[None]):
    """Write off orders that were never settled, and erase what old ones left."""


@service.action("market.work", "upkeep", "working:work")
class Work(Action[None]):
    """Run the job of an order that we have taken."""

    CHORE = True

    order: bytes


@service.action("market.rerun", "upkeep", "working:rerun")
class Rerun(Action[None]):
    """Run one of our own jobs here."""

    CHORE = True

    job: str


service.watch("party", Publish())
service.watch(CREDIT, Publish())

# Letters

_MARKET = f"{PROTOCOLS}/market/1.0"


@service.action("market.terms", "inbound", "sellers:take_terms")
class TakeTerms(Inbound):
    """Take a provider's offer, and the credit that it gives us."""

    TYPE = f"{_MARKET}/terms"

    number: Positive  # of a device's terms, those with the highest stand
    offer: bytes | None  # None if it is withdrawn, or no longer for us
    credit: Credits


@service.action("market.noted", "inbound", "offering:noted")
class Noted(Inbound):
    """Stop sending terms or a statement."""

    TYPE = f"{_MARKET}/noted"


@service.action("market.order", "inbound", "selling:take_order")
class TakeOrder(Inbound):
    """Take an order, or decline it."""

    TYPE = f"{_MARKET}/order"
    BUNDLED = True

    order: bytes
    job: bytes
    contents: Annotated[list[bytes], Meta(max_length=3)] = field(default_factory=list)  # its small blobs


@service.action("market.admit", "inbound", "selling:admit")
class Admit(Inbound):
    """What an order asks for, as the gate judges it."""

    TYPE = f"{_MARKET}/admit"

    fuel: int
    memory: int
    size: int
    price: int
    cost: int
    module: str
    model: str | None = None
    parameters: dict[str, float] = field(default_factory=dict)

    def facts(self, ctx: "Context") -> Facts:
        facts = job_facts(self.fuel, self.memory, self.model, self.parameters)
        return {**facts, "size": self.size, "price": self.price, "cost": self.cost, "module": self.module}


@service.action("market.decline", "inbound", "buying:take_decline")
class Decline(Inbound):
    """Learn that a provider will not run an order."""

    TYPE = f"{_MARKET}/decline"
    BUNDLED = True

    order: Id
    code: Id  # closed, denied, price, credit or busy
    reason: Annotated[str, Meta(max_length=300)]


@service.action("market.working", "inbound", "buying:take_sign_of_life")
class Working(Inbound):
    """Learn that a provider is still there."""

    TYPE = f"{_MARKET}/working"
    BUNDLED = True

    def absorb(self, earlier: "Working") -> bool:
        return True


@service.action("market.commit", "inbound", "buying:take_commitment")
class Commit(Inbound):
    """Take a provider's commitment to its answer."""

    TYPE = f"{_MARKET}/commit"
    BUNDLED = True

    order: Id
    commitment: Annotated[bytes, Meta(max_length=32)]


@service.action("market.reveal", "inbound", "selling:reveal")
class Reveal(Inbound):
    """Give a requester the answer to which we committed."""

    TYPE = f"{_MARKET}/reveal"
    BUNDLED = True

    order: Id


@service.action("market.result", "inbound", "buying:take_result")
class TakeResult(Inbound):
    """Take a provider's signed answer."""

    TYPE = f"{_MARKET}/result"
    BUNDLED = True

    order: Id
    result: bytes
    stderr: bytes = b""
    detail: Annotated[str, Meta(max_length=1_000)] = ""
    output: bytes | None = None  # if it is small


@service.action("market.settle", "inbound", "selling:take_settlement")
class Settle(Inbound):
    """Close an order: paid, if the settlement names our result."""

    TYPE = f"{_MARKET}/settle"
    BUNDLED = True

    settlement: bytes
    result: bytes | None = None


@service.action("market.statement", "inbound", "accounts:take_statement")
class TakeStatement(Inbound):
    """Take settlements that a lost device of ours may not have passed on."""

    TYPE = f"{_MARKET}/statement"

    entries: Annotated[list[tuple[bytes, bytes]], Meta(max_length=MAX_STATEMENT)]  # settlement and result


@service.action("market.content", "inbound", "buying:serve_content")
class AskContent(AskBlock):
    """Give a provider a block of the module, script or input of an open order."""

    TYPE = f"{_MARKET}/content"

    blob: Id


@service.action("market.fetch", "inbound", "selling:serve_output")
class AskOutput(AskBlock):
    """Give a requester a block of an output that we have revealed."""

    TYPE = f"{_MARKET}/output"

    order: Id
