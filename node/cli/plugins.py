"""The commands that plug-ins bring: the action `todo.add` is `passepartout todo add`."""

import contextlib
import functools
import os
import sys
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
    """A glance, for `--help`: asking importlib.metadata would take it half as long again."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder or "."):  # noqa: PTH208
            if name.endswith("-info") and not name.startswith(("passepartout-", "passepartout.")):
                with (
                    contextlib.suppress(OSError),
                    open(f"{folder or '.'}/{name}/entry_points.txt", "rb") as file,
                ):  # noqa: PTH123
                    if b"passepartout.services" in file.read():
                        return True
    return False
