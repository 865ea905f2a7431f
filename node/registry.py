"""The installed services, found through the entry point group `passepartout.services`."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import entry_points
from typing import Any, Self

import msgspec

from dag.database import migrate
from node.actions import Action, Declaration, Inbound, Service
from node.errors import BadInput, NodeError
from node.plugins import Fault, Unfit, load, make_tables

log = logging.getLogger(__name__)


class Registry:
    """`plugins` are those of the `services` that are other people's, and `faults` are those that were set aside."""

    def __init__(
        self, services: Iterable[Service], plugins: Sequence[Service] = (), faults: Sequence[Fault] = ()
    ) -> None:
        self.services = list(services)
        self.plugins = plugins
        self.faults = faults
        self.actions: dict[str, Declaration] = {}
        self.inbound: dict[str, type[Inbound]] = {}  # by message type
        self.kinds = {kept.kind: kept for service in self.services for kept in service.kept}
        self.watched = [each for service in self.services for each in service.watched]
        self.attended = [each for service in self.services for each in service.attended]
        for declared in (declared for service in self.services for declared in service.actions):
            if self.actions.setdefault(declared.name, declared) is not declared:
                raise NodeError(f"Two services declare {declared.name}.", "Uninstall one of them.")
            if issubclass(declared.arguments, Inbound):
                self.inbound.setdefault(declared.arguments.TYPE, declared.arguments)
        self.chores = [name for name, declared in self.actions.items() if declared.arguments.CHORE]
        self.effects: dict[str, str] = {name: declared.effect for name, declared in self.actions.items()}

    @classmethod
    def installed(cls) -> Self:
        """Ours come first, so that no plug-in can take one of their names."""
        entries = entry_points(group="passepartout.services")
        ours = [entry.load() for entry in entries if entry.module.startswith("node.")]
        plugins: list[Service] = []
        faults = []
        for entry in sorted(entries, key=lambda entry: entry.name):
            if not entry.module.startswith("node."):
                try:
                    plugins.append(load(entry, [*ours, *plugins]))
                except Unfit as unfit:
                    faults.append(Fault(entry.name, str(unfit)))
        return cls([*ours, *plugins], plugins, faults)

    def with_tables(self, db: sqlite3.Connection) -> Self:
        """Bring each service's tables up to date in a home, and give the services that can work there."""
        unfit: dict[Service, Fault] = {}
        for service in self.services:
            try:
                if service in self.plugins:
                    make_tables(db, service)
                else:
                    migrate(db, f"service {service.name}", service.schema)
            except Unfit as why:
                unfit[service] = Fault(service.name, str(why))
        faults = [*self.faults, *unfit.values()]
        for fault in faults:
            log.warning("%s", fault)
        if not unfit:
            return self
        services, plugins = ([s for s in some if s not in unfit] for some in (self.services, self.plugins))
        return type(self)(services, plugins, faults)

    def decode(self, name: str, arguments: bytes | msgspec.Raw | dict[str, Any]) -> Action[Any]:
        """An action from its name and its arguments, in msgpack or a dict, checked against its declaration."""
        if name not in self.actions:
            hint = "If its service was installed or upgraded while `serve` ran, restart `serve`."
            hint = " ".join([*map(str, self.faults), hint])
            raise BadInput(f"There is no action {name!r}.", hint, code="unknown_action")
        read: Callable[..., Action[Any]] = (
            msgspec.convert if type(arguments) is dict else msgspec.msgpack.decode
        )
        try:
            return read(arguments, type=self.actions[name].arguments)
        except msgspec.DecodeError as error:
            raise BadInput(f"Bad arguments for {name}: {error}.", "Correct them and try again.") from None
