"""The actions as JSON sees them, for every surface that is given names and values instead of Python objects.

Arguments and results are plain JSON. Bytes are the one thing that it lacks: they are a string where they are
UTF-8 text, and `{"base64": ...}` where they are not. So a result can always be passed on as an argument.
"""

import base64
import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
from msgspec import inspect as types

from node.actions import Action, Declaration
from node.errors import BadInput
from node.registry import Registry

Schema = dict[str, Any]

_BINARY: Schema = {"type": "object", "properties": {"base64": {"type": "string"}}, "required": ["base64"]}


class Entry:
    """One action."""

    def __init__(self, declared: Declaration) -> None:
        self.name = declared.name
        self.effect = declared.effect
        self.plumbing = declared.arguments.PLUMBING
        self.is_plugins = not declared.arguments.__module__.startswith("node.")
        self.help = inspect.cleandoc(declared.arguments.__doc__ or "")
        self.summary = " ".join(self.help.partition("\n\n")[0].split())
        self._declared = declared

    @cached_property
    def parameters(self) -> dict[str, bool]:
        """Their names in order, and whether each is required."""
        return {each.encode_name: each.required for each in msgspec.structs.fields(self._declared.arguments)}

    @cached_property
    def usage(self) -> str:
        """Such as `(message.send who text [:wait])`."""
        words = (name if required else f"[:{name}]" for name, required in self.parameters.items())
        return f"({' '.join([self.name, *words])})"

    @cached_property
    def schema(self) -> Schema:
        """The JSON Schema of its arguments."""
        whole = schema_of(self._declared.arguments)
        whole.pop("description", None)
        return whole | {"additionalProperties": False}

    @cached_property
    def result_schema(self) -> Schema:
        return schema_of(self._declared.result)

    def action(self, named: Mapping[str, Any], ordered: Sequence[Any] = ()) -> Action[Any]:
        """Check arguments against the declaration. Those that are `ordered` fill the first parameters."""
        given = dict(zip(self.parameters, ordered, strict=False))
        try:
            if len(ordered) > len(given):
                raise ValueError(f"it takes at most {len(given)}")
            if twice := given.keys() & named.keys():
                raise ValueError(f"`{min(twice)}` is given twice")
            kind = self._declared.arguments
            action: Action[Any] = msgspec.convert(_prepared({**given, **named}, self._type), kind)
            msgspec.msgpack.encode(action)  # a lone surrogate or a huge number stops here, not at the socket
        except (ValueError, TypeError, OverflowError, RecursionError, msgspec.ValidationError) as error:
            raise BadInput(f"Bad arguments for {self.name}: {error}.", f"It is {self.usage}.") from None
        return action

    @cached_property
    def _type(self) -> types.Type:
        return types.type_info(self._declared.arguments)


class Catalogue(Mapping[str, Entry]):
    """Actions by name. Being listed permits nothing: the gate judges each call."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.name)}

    @classmethod
    def of(cls, registry: Registry | None = None) -> Self:
        """Every action but the inbound ones, which only a peer's message can ask for."""
        declared = (registry or Registry.installed()).actions.values()
        return cls(Entry(each) for each in declared if each.effect != "inbound")

    def only(self, wanted: Callable[[Entry], bool]) -> Self:
        return type(self)(filter(wanted, self.values()))

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def plain(result: object) -> Any:
    """An action's result as JSON data."""
    return _without_bytes(msgspec.to_builtins(result, builtin_types=(bytes,), str_keys=True))


def guess(word: str, known: Iterable[str]) -> str:
    """A question that offers the nearest of the `known` words, with a space after it; or nothing."""
    return "".join(f"Did you mean `{near}`? " for near in difflib.get_close_matches(word[:80], known, 1))


def _without_bytes(value: Any) -> Any:
    match value:
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return {"base64": base64.b64encode(value).decode()}
        case dict():
            return {key: _without_bytes(each) for key, each in value.items()}
        case list() | tuple():
            return [_without_bytes(each) for each in value]
    return value


def _prepared(value: Any, kind: types.Type) -> Any:
    """Make bytes where they are wanted, and refuse a field that is not declared. msgspec checks the rest."""
    match kind, value:
        case types.Metadata(), _:
            return _prepared(value, kind.type)
        case types.UnionType(), _:
            for each in sorted(kind.types, key=lambda each: not isinstance(each, types.BytesType)):
                if (prepared := _prepared(value, each)) is not value:
                    return prepared
        case types.BytesType(), str():
            return value.encode()
        case types.BytesType(), {"base64": str(text)} if len(value) == 1:
            return base64.b64decode(text, validate=True)
        case types.StructType(), dict():
            fields = {field.encode_name: field.type for field in kind.fields}
            if unknown := value.keys() - fields.keys() - {kind.tag_field}:
                raise ValueError(f"there is no `{min(unknown)[:80]}`")
            return {key: _prepared(each, fields.get(key, types.AnyType())) for key, each in value.items()}
        case types.DictType(), dict():
            return {key: _prepared(each, kind.value_type) for key, each in value.items()}
        case types.CollectionType(), list():
            return [_prepared(each, kind.item_type) for each in value]
        case types.TupleType(), list() if len(value) == len(kind.item_types):
            return list(map(_prepared, value, kind.item_types))
    return value


def schema_of(kind: Any) -> Schema:
    """With its definitions written out in place, since many clients of models cannot follow a `$ref`."""
    whole = msgspec.json.schema(kind)
    defined = whole.pop("$defs", {})

    def written(part: Any, within: tuple[str, ...] = ()) -> Any:
        match part:
            case {"$ref": str(reference), **rest}:
                if (name := reference.rpartition("/")[2]) in within:
                    return {}  # it contains itself
                body = {key: each for key, each in defined[name].items() if key != "title"}
                return written(body | rest, (*within, name))
            case {"contentEncoding": "base64"}:
                return {"anyOf": [{"type": "string"}, _BINARY]}
            case dict():
                return {key: written(each, within) for key, each in part.items()}
            case list():
                return [written(each, within) for each in part]
        return part

    schema: Schema = written(whole)
    return schema
