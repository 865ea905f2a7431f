"""Other people's services. One that does not fit is set aside with its reason, and the node runs without it.

This guards against mistakes, not malice: a plug-in is code in the node's own process.
"""

import contextlib
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import EntryPoint
from typing import NamedTuple, get_args

import msgspec

from dag.database import TooNew, migrate, savepoint
from node.actions import Effect, Inbound, Service

_ITS_OWN_MISTAKE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)  # any other is the home's trouble


class Unfit(Exception):
    """Why a service cannot be used."""


class Fault(NamedTuple):
    service: str
    reason: str

    def __str__(self) -> str:
        return f"The service {self.service!r} is set aside: {self.reason}."


def load(entry: EntryPoint, others: Sequence[Service]) -> Service:
    """The service that an entry point names, if every surface can offer it beside the `others`."""
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output may be JSON, or a protocol
            service = entry.load()
    except (Exception, SystemExit) as error:
        raise Unfit(f"importing {entry.module} raised {error!r}") from None
    if not isinstance(service, Service):
        raise Unfit(f"{entry.value} is not a Service")
    taken = {claim for other in others for claim in _claims(other)}
    for claim in _claims(service):
        if claim in taken:
            raise Unfit(f"{claim} is taken")
        taken.add(claim)
    _check_actions(service)
    return service


def _claims(service: Service) -> Iterator[str]:
    yield f"the name {service.name}"
    for declared in service.actions:
        yield f"the action {declared.name.replace('_', '.')}"  # MCP writes both alike
    for kept in service.kept:
        yield f"the kind of item {kept.kind}"


def _check_actions(service: Service) -> None:
    for declared in service.actions:
        if declared.effect not in get_args(Effect):
            raise Unfit(f"the effect of {declared.name} is none of {', '.join(get_args(Effect))}")
        if issubclass(declared.arguments, Inbound) and not hasattr(declared.arguments, "TYPE"):
            raise Unfit(f"{declared.name} is inbound, and has no TYPE")
        try:
            msgspec.json.schema_components([declared.arguments, declared.result])
        except (TypeError, NameError, ValueError) as error:
            raise Unfit(f"JSON cannot carry the types of {declared.name} ({error})") from None


def make_tables(db: sqlite3.Connection, service: Service) -> None:
    """Bring its tables up to date and try its queries; or leave the home as it was."""
    try:
        with savepoint(db):
            migrate(db, f"service {service.name}", service.schema)
            for query, _ in service.attended:
                db.execute(query).fetchone()
    except TooNew:
        raise Unfit("a later release of it has used this home") from None
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF not in _ITS_OWN_MISTAKE:
            raise
        raise Unfit(f"its SQL failed ({error})") from None
