"""What the node remembers for its owner and for each agent. docs/memory.md is the manual.

Working memory is a short list in the home, sealed. Durable memory is headings in Org files, which are the truth about
it. Each principal recalls its own memory, and those in the owner's notes that it may read. A memory that was drawn from
notes names them, and is withheld for as long as its reader may not read every one.
"""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from node.actions import Action, Limit, Listing, Moment, Service

MAX_TEXT = 4_000  # characters
MAX_SOURCES = 1_000

Told = Literal["semantic", "episodic", "profile", "reflection"]
Kind = Literal["semantic", "episodic", "profile", "reflection", "procedure"]
Route = Literal["NEW", "UPDATE", "RELATED", "CONFLICT", "IGNORE"]
Stage = Literal["fresh", "rehearsed", "durable"]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Id = Annotated[str, Meta(min_length=1, max_length=200)]
FileName = Annotated[str, Meta(min_length=1, max_length=4_096)]

service = Service(
    "memory",
    __name__,
    [
        """
        CREATE TABLE memory_working (
            id TEXT PRIMARY KEY, who TEXT NOT NULL, sealed BLOB NOT NULL,
            uses INTEGER NOT NULL, used REAL NOT NULL, turn INTEGER NOT NULL
        );
        CREATE INDEX memory_working_by_turn ON memory_working (who, turn);
        CREATE TABLE memory_history (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, who TEXT NOT NULL,
            is_episode INTEGER NOT NULL, sealed BLOB NOT NULL
        );
        CREATE TRIGGER memory_history_only_grows BEFORE UPDATE ON memory_history
        BEGIN SELECT raise(ABORT, 'the history of memory is never rewritten'); END;
        """
    ],
)


class Source(Struct, frozen=True, order=True):
    """A note that a memory was drawn from, by its heading's line at the time."""

    file: FileName
    line: int = 0


Sources = Annotated[list[Source], Meta(max_length=MAX_SOURCES)]


class Procedure(Struct):
    name: str
    template: str  # (fn (PARAMETER...) FORM...)


class Memory(Struct, omit_defaults=True):
    id: str
    text: str
    kind: Kind
    stage: Stage
    by: str
    file: str | None = None  # if it is among the notes
    line: int | None = None
    related: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    procedure: Procedure | None = None


class Remembered(Struct):
    route: Route
    memory: Memory  # on IGNORE, the one that says it already
    other: Memory | None = None  # what it replaced, contradicts or is related to
    by_model: bool = False


class Change(Struct, omit_defaults=True):
    what: Route | Literal["FORGET", "RESET"]
    id: str = ""
    text: str = ""
    file: str = ""
    other: str = ""  # the ID of the memory that it concerned
    before: str = ""  # the text that an UPDATE replaced
    by_model: bool = False


class Happened(Struct):
    seq: int
    time: datetime
    who: str
    change: Change


class Step(Struct):
    form: str
    outcome: Literal["done", "denied", "failed"]
    result: str  # as the model was shown it
    repaired: bool = False


class Episode(Struct):
    """One question to the agent, and what came of it."""

    question: str
    shown: str
    steps: list[Step]
    answer: str | None


class Turn(Struct):
    role: Literal["user", "assistant"]
    content: str


class Sample(Struct):
    messages: list[Turn]


class Samples(Struct):
    samples: list[Sample]
    left_out: dict[str, int]  # by reason


class Judgement(Struct, forbid_unknown_fields=True):
    route: Route
    other: int | None
    kind: Told


class Erased(Struct):
    working: int
    durable: int
    history: int


@service.action("memex.remember", "write", "remembering:remember")
class Remember(Action[Remembered]):
    """Remember one statement for good; or, if `working`, for a while. What is known already is not repeated.

    Name in `sources` the notes that it comes from. It goes in your own memory, unless `to` names an Org file.
    """

    text: Text
    to: FileName | None = None
    kind: Told | None = None
    working: bool = False
    use_model: bool = True
    sources: Sources = field(default_factory=list)


@service.action("memory.teach", "write", "remembering:teach")
class Teach(Action[Remembered]):
    """Remember a procedure: what it is for, and a template like (fn (who) (message.send who "Running late"))."""

    name: Id
    purpose: Text
    template: Text
    sources: Sources = field(default_factory=list)


@service.action("memory.recall", "read", "recalling:recall")
class Recall(Action[list[Memory]]):
    """Recall what you remember about these words, best first; or with none, all of it."""

    query: Text = ""
    kind: Kind | None = None
    limit: Limit = 10


@service.action("memory.forget", "write", "forgetting:forget")
class Forget(Action[Memory]):
    """Take one memory of yours away, by its ID."""

    id: Id


@service.action("memory.inspect", "admin", "recalling:inspect")
class InspectMemory(Action[list[Memory]]):
    """List all that an agent remembers, even what is withheld from it."""

    agent: Id


@service.action("memory.reset", "admin", "forgetting:reset")
class ResetMemory(Action[Erased]):
    """Erase what the home holds of an agent's memory, or of your own. Your notes are left alone."""

    agent: Id | None = None
    history: bool = False


@service.action("memory.history", "admin", "history:read")
class ReadHistory(Action[Listing[Happened]]):
    """List every change to durable memory, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("memory.samples", "admin", "samples:export")
class ExportSamples(Action[Samples]):
    """Give the agents' answers that are fit to train a model on, and count those that are not."""

    agent: Id | None = None
    since: Moment | None = None
    limit: Annotated[int, Meta(ge=1, le=1_000)] = 1_000


@service.action("memory.record", "upkeep", "samples:record")
class RecordEpisode(Action[None]):
    """Add an agent's work on one question to the history."""

    agent: Id
    episode: Episode
    sources: list[Source]


@service.action("memory.judge", "upkeep", "judging:judge")
class JudgeMemory(Action[Judgement | None]):
    """Get the model's opinion, if there is one, of how a new memory stands to old ones."""

    text: Text
    old: list[str]
