"""docs/formats.md gives each format's version, as the code has it."""

import re

import msgspec.inspect
import pytest

from dag import store
from node import state
from node.registry import Registry
from relay.storage import schema
from tests.docs import manual

PAGE = "docs/formats.md"
VERSIONED = [row for row in manual.rows(manual.text(PAGE)) if len(row) == 3]


def table_versions():
    services = {f"service {each.name}": each.schema for each in Registry.installed().services if each.schema}
    parts = {"relay": schema.STEPS, "dag": store.SCHEMA, "node": state.SCHEMA} | services
    return {part: len(steps) for part, steps in parts.items()}


def in_code(name):
    """Each way in which a version may be written, given what holds it."""
    name, first, _ = name.partition("[0]")
    owner, _, member = name.rpartition(".")
    if isinstance(owner := manual.named(owner), type):
        (field,) = (field for field in msgspec.inspect.type_info(owner).fields if field.name == member)
        return {str(max(getattr(field.type, "values", [field.default])))}
    match getattr(owner, member):
        case tuple(each):
            return {each[0] if first else str(len(each))}
        case bytes(tag) if len(tag) == 1:
            return {str(tag[0])}
        case other:
            return {str(other), re.search(r"\d+", str(other))[0]}


def found(pattern):
    return {
        (module, hit) for module, source in manual.sources().items() for hit in re.findall(pattern, source)
    }


def listed(heading):
    return {name for names, _ in manual.rows(manual.section(PAGE, heading)) for name in manual.quoted(names)}


@pytest.mark.long
def test_each_version_is_the_codes():
    assert [row for row in VERSIONED if row[1] not in in_code(*manual.quoted(row[2]))] == []


def test_no_versioned_format_is_left_out():
    names = {manual.quoted(name)[0].removesuffix("[0]") for _, _, name in VERSIONED}
    constants = found(r"(?m)^((?:\w*VERSIONS?|MAGIC) = (?!\"[a-z]))")
    structs = found(r"(?m)^class (\w+)\(.*\n(?:(?:    .*)?\n)*?    (v|version): (?:Literal\[\d|int = \d)")
    defined = {f"{module}.{name.split()[0]}" for module, name in constants}
    defined |= {f"{module}.{struct}.{field}" for module, (struct, field) in structs}
    assert len(defined) > 25
    assert defined - names == set()


def test_the_signed_types():
    assert listed("Signed types") == {name for _, name in found(r'(?m)^    TYPE(?:: \S+)? = "([a-z-]+)"')}


def test_the_protocols():
    used = found(r"(?:\{PROTOCOLS\}|https://didcomm\.org)/([a-z-]+/\d+\.\d+)")
    assert listed("DIDComm protocols") == {name for _, name in used}


def test_the_tables():
    stated = manual.rows(manual.section(PAGE, "Tables"))
    assert {part.strip("`"): int(version) for part, version in stated} == table_versions()
