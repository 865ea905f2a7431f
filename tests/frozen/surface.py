"""All that programs and scripts may lean on, as lines of text. A release may add lines, and never loses one."""

import inspect

import click
import msgspec.inspect

from node import Client
from node.cli import root
from node.gov import Gov
from node.market.client import Market
from node.memex import Memex
from node.proof.verify import Verdict, verify
from node.registry import Registry
from node.store.client import Store
from node.store.peer import Sharing


def lines():
    found = [*_commands(root, "passepartout"), *_actions(), *_signature(verify, "verify")]
    for kind in (Client, Store, Sharing, Gov, Market, Memex):
        for name, member in inspect.getmembers(kind):
            if not name.startswith("_"):
                found += _signature(member, f"{kind.__name__}.{name}")
    return sorted({*found, *_structs(msgspec.inspect.type_info(Verdict), set())})


def _commands(command, path):
    yield f"command {path}"
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            if flag.startswith("-") and flag not in ("--home", "--json"):
                yield f"command {path} {flag}"
    if isinstance(command, click.Group):
        ctx = click.Context(command)
        for name in command.list_commands(ctx):
            yield from _commands(command.get_command(ctx, name), f"{path} {name}")


def _signature(function, name):
    """A parameter keeps its place, and its default if it has one."""
    yield f"python {name}"
    for place, each in enumerate(
        inspect.signature(function).parameters.values() if callable(function) else ()
    ):
        line = f"python {name} {'*' if each.kind is each.KEYWORD_ONLY else place} {each.name}"
        yield from [line] if each.default is each.empty else [line, f"{line} optional"]


def _actions():
    seen = set()
    for declared in Registry.installed().actions.values():
        if declared.effect in ("read", "write", "admin"):
            arguments, result = msgspec.inspect.multi_type_info([declared.arguments, declared.result])
            needed = [field.name for field in arguments.fields if field.required]
            yield " ".join(["action", declared.name, declared.arguments.__name__, "needs", *needed])
            yield from _structs(arguments, seen)
            yield from _structs(result, seen)


def _structs(kind, seen):
    """Each field of each struct within a type: its place, its name, and its JSON key if that differs."""
    if isinstance(kind, msgspec.inspect.StructType):
        if kind.cls not in seen:
            seen.add(kind.cls)
            for place, field in enumerate(kind.fields):
                names = dict.fromkeys([field.name, field.encode_name])
                yield f"struct {kind.cls.__name__} {place} {' '.join(names)}"
                yield from _structs(field.type, seen)
    elif isinstance(kind, msgspec.Struct | tuple):
        for part in kind if isinstance(kind, tuple) else msgspec.structs.astuple(kind):
            yield from _structs(part, seen)
