"""The commands that plug-ins bring: the action `todo.add` is `passepartout todo add`."""

import contextlib
import functools
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from node.registry import Registry


@functools.cache
def commands() -> dict[str, click.Command]:
    if not (registry := _registry()):
        return {}
    from node.cli import call

    return call.commands_of(registry.plugins)


def excuse(name: str) -> str | None:
    """Why there is no such command, if it is because its plug-in is broken."""
    faults = registry.faults if (registry := _registry()) else ()
    return next((str(fault) for fault in faults if fault.service == name), None)


@functools.cache
def _registry() -> "Registry | None":
    if not any(map(_may_hold_one, sys.path)):
        return None
    from node.registry import Registry

    return Registry.installed()


def _may_hold_one(folder: str) -> bool:
    """A glance, since `--help` should not wait for importlib.metadata."""
    with contextlib.suppress(OSError):
        listed = Path(folder).glob("*-info/entry_points.txt")
        others = (f for f in listed if not f.parent.name.startswith(("passepartout-", "passepartout.")))
        return any(b"passepartout.services" in file.read_bytes() for file in others)
    return False
