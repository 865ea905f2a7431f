"""The installed services, found through the entry point group `passepartout.services`."""

import logging
from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Any, Self

import msgspec

from node.actions import Action, Declaration, Inbound, Service
from node.errors import BadInput, NodeError

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, services: Iterable[Service]) -> None:
        self.services = list(services)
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
        services = []
        for entry in entry_points(group="passepartout.services"):
            try:
                services.append(entry.load())
            except Exception as error:
                log.error("The service %r did not load, so its actions are missing: %r", entry.name, error)
        return cls(services)

    def decode(self, name: str, arguments: bytes | msgspec.Raw) -> Action[Any]:
        """An action from its name and its arguments in msgpack, checked against its declaration."""
        if name not in self.actions:
            hint = "If its service was installed or upgraded while `serve` ran, restart `serve`."
            raise BadInput(f"There is no action {name!r}.", hint, code="unknown_action")
        try:
            action: Action[Any] = msgspec.msgpack.decode(arguments, type=self.actions[name].arguments)
        except msgspec.DecodeError as error:
            raise BadInput(f"Bad arguments for {name}: {error}.", "Correct them and try again.") from None
        return action
