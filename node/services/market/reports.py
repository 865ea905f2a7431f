"""What the market's actions give back. Amounts are whole credits."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

JobState = Literal["waiting", "running", "done", "stopped"]
# Why a job stopped without an answer. Submitting it again takes it up again.
Obstacle = Literal["cancelled", "over_budget", "no_credit", "no_provider", "denied"]


class Peer(Struct):
    did: str
    name: str


class Record(Struct):
    """How a provider has served this device."""

    right: int = 0
    wrong: int = 0  # a false result, or one that did not open its commitment
    silent: int = 0


class Offered(Peer):
    price: int  # for each million fuel, rounded up
    slots: int
    profile: str
    time: datetime
    own: bool = False  # it is this device's
    to: list[str] = []  # the names to which our own is limited
    reach: int = 0  # how many people our own goes to
    credit: int = 0  # what we may still spend with them
    record: Record | None = None
    obstacle: str | None = None  # why they would not be chosen


class Account(Peer):
    balance: int  # negative where we owe
    limit: int  # the credit that we give them
    reserved: int  # by their open orders
    unpaid: int  # work that they ordered and did not pay for, since the limit was last set
    pledged: int  # by our open orders


class Placed(Peer):
    """One order of a job."""

    stage: str  # ordered, committed, asked, revealed, fetching or settled
    verdict: str | None  # once settled: right, wrong, false, silent, inconclusive, declined or cancelled
    cost: int
    reason: str


class JobReport(Struct):
    id: str
    name: str  # of its input
    batch: str
    state: JobState
    time: datetime
    status: str | None  # once done, the engine's: ok, failed, trap, out-of-fuel...
    exit_code: int | None
    detail: str  # of the status or the obstacle; it may be a provider's text
    obstacle: Obstacle | None
    verified: bool
    local: bool  # this device ran it too
    fuel: int
    cost: int
    providers: list[Peer]  # those whose answer was right
    output_cid: str | None
    output_size: int
    orders: list[Placed]
    turn: int  # its place among the jobs that have ended, from 1; for `ListJobs.after`


class Batch(Struct):
    """The jobs of one run: a sweep, or a single one."""

    id: str
    label: str
    note: dict[str, str]
    time: datetime
    total: int
    waiting: int
    running: int
    done: int  # those that failed too
    failed: int  # done, with a status other than ok
    stopped: int
    cost: int
    reserved: int
    max_cost: int | None
    awaited: list[str]  # the names of the providers who have open orders

    @property
    def ended(self) -> int:
        return self.done + self.stopped


class Served(Peer):
    """An order that someone gave this device."""

    id: str
    stage: str  # fetching, queued, committed, revealed or settled
    status: str | None
    fuel: int
    cost: int
    paid: bool
    time: datetime


def short(name: str) -> str:
    """The form of an id that listings show."""
    return name[-10:]
