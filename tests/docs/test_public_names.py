"""The names that docs/python.md makes public are there. tests/frozen sees to it that none is ever taken away."""

import inspect
import re

import node
from node import Client
from node.context import Context, Task
from tests.docs import manual

PAGE = "docs/python.md"


def test_the_modules_offer_what_is_listed():
    rows = manual.rows(manual.section(PAGE, "The public names"))
    listed = {module.strip("`"): manual.quoted(names) for module, names in rows if module.startswith("`")}
    assert sorted(listed["node"]) == sorted(node.__all__)
    for module, names in listed.items():
        assert [name for name in names if not hasattr(manual.named(module), name)] == []


def test_the_clients_methods_are_all_listed_with_arguments_that_they_take():
    cells = (cell for cell, _ in manual.rows(manual.section(PAGE, "The client")))
    listed = {
        name: rest for cell in cells for name, *rest in (re.findall(r"\w+", c) for c in manual.quoted(cell))
    }
    assert sorted(listed) == sorted(name for name in dir(Client) if not name.startswith("_"))
    for call in re.findall(r"`(\w+)\((.*?)\)`", manual.section(PAGE, "The client")):
        if keywords := re.findall(r"(\w+)=(?:,|$)", call[1]):
            assert set(keywords) <= set(inspect.signature(getattr(Client, call[0])).parameters), call


async def test_the_clients_parts_and_a_handlers_context_have_what_is_listed(town):
    alice = await town.person("alice")
    for part, cell in manual.rows(manual.section(PAGE, "The client")):
        if part in ("`gov`", "`market`"):
            names = manual.quoted(cell.partition("): ")[2].partition(". ")[0])
            assert names
            assert [name for name in names if not hasattr(getattr(alice, part.strip("`")), name)] == []
    members = {Context: await alice.inside(dir), Task: dir(Task)}
    rows = [row for row in manual.rows(manual.text(PAGE)) if row[0] in ("plain", "async")]
    for kind, (_, _, cell) in zip(members, rows, strict=True):
        assert {re.match(r"\w+", name)[0] for name in manual.quoted(cell)} <= set(members[kind])
