"""An action's fields as a command's parameters: the required ones are arguments, and the others are options."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import click
import msgspec
from click.core import ParameterSource
from msgspec import inspect as types

from node.actions import Action
from node.cli import session

MAX_FILE = 16 << 20  # bytes

_EVERY_COMMAND_HAS = ("as", "help", "home", "json")
_TYPED_AS_TEXT = (types.StrType, types.DateType, types.TimeType, types.UUIDType, types.DecimalType)


class Field(NamedTuple):
    name: str  # in JSON
    parameter: click.Parameter


class _Json(click.ParamType[Any]):
    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            self.fail(f"it is not JSON ({error}).", param, ctx)


class _Content(click.ParamType[bytes]):
    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> bytes:
        return session.read_file(value, MAX_FILE)


def fields(arguments: type[Action[Any]]) -> list[Field]:
    struct = types.type_info(arguments)
    assert isinstance(struct, types.StructType)
    last = next((each for each in reversed(struct.fields) if each.required), None)
    return [
        Field(each.encode_name, _parameter(f"field_{number}", each, is_last=each is last))
        for number, each in enumerate(struct.fields)
    ]


def given(declared: Sequence[Field], values: Mapping[str, Any]) -> dict[str, Any]:
    """What was typed, by field. What was not is left to the action's own defaults."""
    source = click.get_current_context().get_parameter_source
    keys = {name: str(parameter.name) for name, parameter in declared}
    typed = {name: values[key] for name, key in keys.items() if source(key) is ParameterSource.COMMANDLINE}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in typed.items()}


def _parameter(key: str, field: types.Field, *, is_last: bool) -> click.Parameter:
    kind, said = _unwrapped(field.type)
    word = field.encode_name.replace("_", "-")
    many = False
    if isinstance(kind, types.CollectionType):
        kind, many = _unwrapped(kind.item_type)[0], True
    is_flag = isinstance(kind, types.BoolType) and not many
    reader = _reader(kind, word)
    if field.required and not is_flag and (is_last or not many):
        metavar = word.upper() + {"json": "-JSON", "file": "-FILE"}.get(reader.name, "") + "..." * many
        return click.Argument([key], type=reader, nargs=-1 if many else 1, required=True, metavar=metavar)
    flag = f"with-{word}" if word in _EVERY_COMMAND_HAS else word
    if type(field.default) in (str, int, float) and field.default != "":
        said = f"{said} [{field.default}]".strip()
    if is_flag:
        names = f"--{flag}" if field.default is False else f"--{flag}/--no-{flag}"
        return click.Option([names, key], is_flag=True, default=None, help=said)
    said = f"{said} Repeatable.".strip() if many else said
    return click.Option([f"--{flag}", key], type=reader, multiple=many, required=field.required, help=said)


def _unwrapped(kind: types.Type, said: str = "") -> tuple[types.Type, str]:
    """A type without its notes or its `| None`, and the description among those notes."""
    match kind:
        case types.Metadata():
            return _unwrapped(kind.type, (kind.extra_json_schema or {}).get("description", said))
        case types.UnionType():
            real = [each for each in kind.types if not isinstance(each, types.NoneType)]
            if len(real) == 1:
                return _unwrapped(real[0], said)
    return kind, said


def _reader(kind: types.Type, word: str) -> click.ParamType[Any]:
    match kind:
        case types.BoolType():
            return click.BOOL
        case types.IntType():
            return click.INT
        case types.FloatType():
            return click.FLOAT
        case types.BytesType():
            return _Content()
        case types.DateTimeType():
            return session.Moment(past=word == "since")
        case types.LiteralType():
            return click.Choice(kind.values)
        case types.EnumType():
            return click.Choice([member.value for member in kind.cls])
    return click.STRING if isinstance(kind, _TYPED_AS_TEXT) else _Json()
