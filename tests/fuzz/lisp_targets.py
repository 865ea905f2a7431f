"""What the REPL and the MCP server read: forms, which may need repair."""

import asyncio

from dag.errors import Invalid
from node import BadInput, NodeError, lisp
from node.catalogue import Catalogue
from node.lisp.completion import complete
from tests.fuzz.registry import target, text

CATALOGUE = Catalogue.of()


async def refuse(action):
    raise BadInput("There is no node.")


@target(
    '(-> (list 1 2.5) (map (fn (n) (record :n (* n 2)))) (sort-by :n) json) ; "',
    '(let ((a "\\u00e9")) (try (provenance.review a :message (str (help home.id))) error',
)
def fuzz_lisp(data):
    environment = lisp.Environment(refuse, CATALOGUE, lisp.Limits(steps=5_000))
    complete(environment, text(data))
    try:
        return lisp.show(asyncio.run(lisp.run(environment, text(data))).value)
    except NodeError as error:
        raise Invalid(error.message) from None
