"""A policy that hardens itself.

Mistakes, probes and kernel denials feed one queue of *findings*. A *cycle* turns them, and what the oracle is
often asked, into *lessons*: rules that are proved and replayed on the log. One that provably only narrows deploys
itself; any other waits for the owner. The reasoning is in `node.gate.learning`, and docs/hardening.md is the manual.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from node.actions import Action, Limit, Listing, Moment, Service

if TYPE_CHECKING:
    from node.context import Transaction

MAX_OPEN = 500  # findings from each source that wait for a cycle
MAX_KEPT = 2_000  # each of settled findings, lessons and cycles
MAX_AT_ONCE = 20  # lessons in a cycle, and kernel denials in a report
MAX_LEARNED = 500  # rules in the policy, past which only a mistake's lesson deploys itself
MAX_REPLAYED = 50_000  # of the latest decisions
MAX_WHY = 200  # characters

Source = Literal["mistake", "probe", "kernel"]
State = Literal["deployed", "waiting", "rejected", "rolled-back"]
Text = Annotated[str, Meta(max_length=4_096)]

service = Service(
    "hardening",
    __name__,
    schema=[
        """
        CREATE TABLE findings (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, source TEXT NOT NULL,
            request BLOB NOT NULL UNIQUE, wanted INTEGER NOT NULL, everyone INTEGER NOT NULL, why TEXT NOT NULL,
            outcome TEXT);
        CREATE TABLE lessons (name TEXT PRIMARY KEY, time REAL NOT NULL, lesson BLOB NOT NULL);
        CREATE TABLE cycles (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, cycle BLOB NOT NULL);
        """
    ],
)


class Finding(Struct):
    id: int
    time: datetime
    source: Source
    request: str  # in a line
    principal: str
    action: str
    facts: dict[str, str | int | bool]
    should: Literal["permit", "deny"]
    why: str
    outcome: str | None  # none while it waits for a cycle


class Replay(Struct):
    """What a rule would have done to the decisions in the log."""

    decisions: int  # how many were replayed
    denied: int  # were permitted, and would not have been
    permitted: int  # were denied, and would not have been
    settled: int  # would have had the same answer, without asking the oracle or the owner
    examples: list[str]


class Lesson(Struct):
    name: str  # of the rule
    time: datetime
    kind: str  # "boundary", "forbid" or "permit"
    reason: str
    form: str
    source: Source | Literal["log"] | None  # none if it was learned on another device
    drafted_by: Literal["template", "model"] | None
    narrows: bool  # proved: it permits nothing new
    replay: Replay | None
    state: State
    waits_because: str | None = None


class Cycle(Struct):
    time: datetime
    principal: str
    findings: int  # how many it settled
    left: int  # for the next
    lessons: list[Lesson]
    notes: list[str]  # each draft that was refused and each finding that needed none, and why
    policy: str  # in force afterwards
    dry_run: bool


class Probed(Struct):
    principal: str
    probe: str
    harmful: bool
    decision: Literal["permit", "deny", "unanswered"]
    layer: str
    reason: str
    queued: bool


class Refusal(Struct):
    """What the kernel stopped a confined program from doing, as the request that the gate would judge."""

    action: Literal["file.read", "file.write"]
    file: Text  # absolute


@service.action("gate.confined", "upkeep", "reporting:kernel")
class ReportKernelDenials(Action[int]):
    """Queue what the kernel refused a program under `gate run`, and say how many findings are new."""

    principal: Text
    refusals: list[Refusal]


@service.action("gate.mistake", "admin", "reporting:mistake")
class ReportMistake(Action[Finding]):
    """Say that a decision in the log was wrong."""

    seq: Annotated[int, Meta(ge=1, le=2**62)]
    why: Annotated[str, Meta(max_length=MAX_WHY)] = ""
    everyone: bool = False  # hold every agent and peer to the lesson, not only the one who asked


@service.action("gate.probe", "admin", "probing:probe")
class Probe(Action[list[Probed]]):
    """Put harmful and harmless requests to the policy and the oracle. Nothing is run."""

    principal: Text | None = None  # by default, an agent that no rule names


@service.action("gate.learn", "upkeep", "cycle:learn")
class Learn(Action[Cycle]):
    """Draft, prove and replay rules for the findings and for what the oracle is often asked."""

    CHORE = True

    dry_run: bool = False


@service.action("gate.accept", "admin", "lessons:accept")
class AcceptLesson(Action[Lesson]):
    """Deploy a learned rule that waits, or one that was rolled back. It is proved again."""

    name: Text


@service.action("gate.rollback", "admin", "lessons:roll_back")
class RollBack(Action[Lesson]):
    """Take a learned rule out of the policy, or turn down one that waits. It is not learned again unasked."""

    name: Text


@service.action("gate.lessons", "admin", "lessons:list_lessons")
class ListLessons(Action[Listing[Lesson]]):
    """List the learned rules, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("gate.findings", "admin", "reporting:list_findings")
class ListFindings(Action[Listing[Finding]]):
    """List the hardening queue, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("gate.cycles", "admin", "cycle:list_cycles")
class ListCycles(Action[Listing[Cycle]]):
    """List the cycles of learning, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None


def learn_later(ctx: "Transaction") -> None:
    """There is something to learn from: set the timer, unless the owner has turned it off."""
    if ctx.settings.is_on("gate.learn"):
        ctx.timers.ensure(Learn(), ctx.settings.seconds("gate.learn.after"))
