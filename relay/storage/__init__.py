"""All that a relay remembers.

The rules are written once, as jobs: coroutines of a `Transaction` in the modules here. A
`Storage` runs each job atomically and gives its result only once that is durable. There are two, `sqlite`
for one process and `postgres` for many, and they differ in nothing that a job can see.

A job awaits its transaction and nothing else, and may be run again after a conflict, so it has no other
effects. Its SQL is PostgreSQL's, kept to what SQLite shares, plus `= ANY($n)`, `FOR UPDATE` and `FOR SHARE`.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from relay.wire import UNAVAILABLE, Refused

T = TypeVar("T")
P = ParamSpec("P")

Row = Sequence[Any]
Listener = Callable[[Iterable[str] | None], None]  # told which accounts have new mail; None: any may have


class Unavailable(Refused):
    """The database failed. Clients hear only that; `cause` is for the operator."""

    def __init__(self, cause: str) -> None:
        super().__init__(UNAVAILABLE, "the relay cannot use its database just now", retry_after=1)
        self.cause = cause


class Transaction(Protocol):
    async def rows(self, sql: str, *values: object) -> Sequence[Row]:
        """Run one statement."""

    async def each(self, sql: str, rows: Sequence[Row]) -> None:
        """Run one statement for each row of values."""

    def stream(self, sql: str) -> AsyncIterator[Row]:
        """Read more rows than would fit in memory."""

    async def wake(self, accounts: Iterable[str]) -> None:
        """Once this commits, tell the listener of every process. It is only a hint to look."""


Job = Callable[Concatenate[Transaction, P], Coroutine[Any, Any, T]]


class Storage(Protocol):
    async def run(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...

    async def survey(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a long job that only reads, on a snapshot, holding up no other."""

    async def load(self, job: Job[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a long job that writes, with no time limit."""

    async def listen(self, listener: Listener) -> None: ...

    async def close(self) -> None: ...
