"""JSON Schema, by the jsonschema library. It is slow to import, so only a prefix with a schema loads this module.

A `$ref` may point inside its own schema or at a standard meta-schema. Nothing is ever fetched.
"""

import functools
from collections.abc import Iterable
from itertools import islice
from typing import Any

import jsonschema
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from node.errors import BadInput
from node.store import records

_FAULTS_WEIGHED = 20
_MAX_SAID = 300  # characters of the library's message, which quotes the value


def check_schema(data: bytes) -> None:
    """Raise `BadInput` unless records can be checked against this."""
    _validator(data)


def fault(schema: bytes, data: bytes | None) -> str | None:
    """Why content does not meet a schema, if it does not. None stands for content too large to be a record."""
    if data is None:
        return f"it is larger than {records.MAX_RECORD >> 20} MiB, the most that a record may be"
    try:
        error = best_match(islice(_validator(schema).iter_errors(records.parse(data)), _FAULTS_WEIGHED))
    except records.NotARecord as why:
        return str(why)
    except (RecursionError, Unresolvable):
        return "the schema refers to itself without end, or to a part that it lacks"
    except ArithmeticError:
        return "a number in it is too large to check"
    return _said(error.absolute_path, error.message) if error else None


@functools.lru_cache(maxsize=64)
def _validator(data: bytes) -> Validator:
    try:
        schema = records.parse(data)
    except records.NotARecord as why:
        raise _bad(str(why)) from None
    if not isinstance(schema, dict | bool) or not isinstance(_dialect(schema), str):
        raise _bad("it must be a JSON object, whose $schema, if it has one, is text")
    latest = jsonschema.Draft202012Validator
    kind = jsonschema.validators.validator_for(schema, None) if _dialect(schema) else latest  # type: ignore[arg-type]
    if not kind:
        raise _bad(f"its $schema, {_dialect(schema)[:_MAX_SAID]!r}, is no draft that this release knows")
    try:
        kind.check_schema(schema)  # type: ignore[arg-type]
        resource = specification_with(kind.META_SCHEMA["$schema"]).create_resource(schema)
        _follow_references(resource, REGISTRY.resolver_with_root(resource))
    except jsonschema.SchemaError as error:
        raise _bad(_said(error.absolute_path, error.message)) from None
    except (ValueError, RecursionError, OverflowError) as error:
        raise _bad(f"it cannot be followed ({error})") from None
    return kind(schema, registry=REGISTRY)


def _dialect(schema: dict[str, Any] | bool) -> Any:
    return schema.get("$schema", "") if isinstance(schema, dict) else ""


def _follow_references(resource: Any, resolver: Any) -> None:
    for keyword in ("$ref", "$dynamicRef") if isinstance(resource.contents, dict) else ():
        if isinstance(target := resource.contents.get(keyword), str):
            try:
                found = resolver.lookup(target).contents
            except (Unresolvable, TypeError):
                found = None
            if not isinstance(found, dict | bool):
                why = f"its {keyword} to {target[:_MAX_SAID]!r} names no schema inside it, and nothing is fetched"
                raise _bad(why, "Copy what it refers to under $defs, and refer to that.")
    for inner in resource.subresources():
        _follow_references(inner, resolver.in_subresource(inner))


def _said(place: Iterable[str | int], message: str) -> str:
    if len(message) > _MAX_SAID:
        message = f"{message[: _MAX_SAID // 2]} ... {message[-_MAX_SAID // 2 :]}"
    dotted = ".".join(map(str, place))[:_MAX_SAID]
    return f"at {dotted or 'the top'}, {message}"


def _bad(why: str, hint: str = "Correct it and try again.") -> BadInput:
    return BadInput(f"That is not a usable JSON Schema: {why}.", hint, code="bad_schema")
