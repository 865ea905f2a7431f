"""How a service declares what can be done.

    service = Service("notes", __name__, schema=["CREATE TABLE notes (text TEXT)"])

    @service.action("notes.add", "write", "handlers:add")
    class AddNote(Action[int]):
        "Keep a note, and say how many there are."
        text: str

A declaration is all that the surfaces and the gate need, so it imports nothing heavy. The handler is
named, and imported when first used.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from importlib import import_module
from itertools import islice
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    get_args,
)

import msgspec

from dag.errors import Invalid

if TYPE_CHECKING:
    from identity.didcomm import Message
    from node.context import Context

R = TypeVar("R")
T = TypeVar("T")
A = TypeVar("A", bound="Action[Any]")

PROTOCOLS = "urn:passepartout:didcomm"  # where the names of our own message types start

Effect = Literal["read", "write", "admin", "upkeep", "inbound", "connect"]
Facts = Mapping[str, str | int | bool]
Limit = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=10**9)]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Action(msgspec.Struct, Generic[R]):
    """The arguments of one thing that can be done. `R` is its result, and the docstring is its help."""

    declared: ClassVar["Declaration"]
    CHORE: ClassVar[bool] = False  # as a timer it may run for long: see `node.chores`
    PLUMBING: ClassVar[bool] = False  # a step in a client's longer work, so not worth a tool of its own

    def facts(self, ctx: "Context") -> Facts:
        """What the gate judges, besides the name, the effect and the principal. It is logged: no content."""
        return {}

    def goes_together(self) -> bool:
        """Whether it may share a call with its like. That can be undone, so none that writes a file should."""
        return bool(self.declared.together)


class Inbound(Action[None]):
    """What a peer's DIDComm message of type `TYPE` asks for. Its fields are the message's body."""

    TYPE: ClassVar[str]
    BUNDLED: ClassVar[bool] = False  # it may share an envelope (`node.bundles`)

    @classmethod
    def from_message(cls, message: "Message") -> "Inbound":
        try:
            return msgspec.convert(message.body, cls)
        except msgspec.ValidationError as error:
            raise Invalid(f"the message's body is malformed: {error}") from None

    @classmethod
    def may_be_bundled(cls, message: "Message") -> bool:
        return cls.BUNDLED

    def absorb(self, earlier: Self) -> bool:
        """Take on the work of the one before it, which is still in the outbox, if one message can do for both."""
        return False

    def asks_contact(self) -> bool:
        """Whether, from someone who is no contact, this is a request to become one."""
        return False


class Declaration(NamedTuple):
    name: str
    effect: Effect
    arguments: type[Action[Any]]
    result: Any
    handler: str  # "module:function"
    together: str | None = None  # likewise, for a list of such actions

    def load(self) -> Callable[..., Any]:
        return _load(self.handler)

    def load_together(self) -> Callable[..., Any]:
        assert self.together
        return _load(self.together)


class Kept(NamedTuple):
    kind: str
    keeper: str  # "module:Class"

    def load(self) -> Callable[..., Any]:
        return _load(self.keeper)


def _load(name: str) -> Callable[..., Any]:
    module, _, member = name.partition(":")
    found: Callable[..., Any] = getattr(import_module(module), member)
    return found


class Service:
    """`schema` is a list of SQL scripts, each run once; append to it to change the tables."""

    def __init__(self, name: str, package: str, schema: Sequence[str] = ()) -> None:
        self.name = name
        self.package = package
        self.schema = schema
        self.actions: list[Declaration] = []
        self.kept: list[Kept] = []
        self.watched: list[tuple[str, Action[Any]]] = []
        self.attended: list[tuple[str, Action[Any]]] = []

    def keep(self, kind: str, keeper: str) -> None:
        """Declare a kind of item that must outlive a device. `keeper` is "module:Class", a `node.items.Kind`."""
        self.kept.append(Kept(kind, f"{self.package}.{keeper}"))

    def watch(self, kind: str, action: Action[Any]) -> None:
        """Have an action set as a timer whenever an item of some kind changes, whichever service keeps it."""
        self.watched.append((kind, action))

    def attend(self, action: Action[Any], needed: str) -> None:
        """Have an action running while the node is online, once the SQL query `needed` gives a row."""
        self.attended.append((needed, action))

    def action(
        self, name: str, effect: Effect, handler: str, *, together: str | None = None
    ) -> Callable[[type[A]], type[A]]:
        """Declare an action. `handler` is "module:function" inside this service's package.

        A plain function gets a `Context` and runs in one transaction. An async one gets a `Task`, which
        may wait for the network but holds no transaction while it does.

        `together` names a plain function that does a list of one principal's actions as `handler` would do each,
        only faster, and lists the results. All are judged first, so none may change another's facts. If it raises,
        it is undone, and each is done alone.
        """

        def declare(arguments: type[A]) -> type[A]:
            (result,) = get_args(arguments.__orig_bases__[0])  # type: ignore[attr-defined]
            handlers = f"{self.package}.{handler}", together and f"{self.package}.{together}"
            arguments.declared = Declaration(name, effect, arguments, result, *handlers)
            self.actions.append(arguments.declared)
            return arguments

        return declare


class Listing(msgspec.Struct, Generic[T]):
    items: list[T]
    cut: bool = False  # there were more than the limit allowed


def listing(items: Iterable[T], limit: int | None, *, reverse: bool = False) -> Listing[T]:
    """The first `limit` items, read no further than needed; then reversed, if they came newest first."""
    found = list(islice(items, limit and limit + 1))
    kept = found[:limit]
    return Listing(kept[::-1] if reverse else kept, len(found) > len(kept))
