"""What the notes assert: triples, each grounded to a heading. docs/facts.md is the manual.

`drawing` finds them in links, tags, properties and `tables`, and a model finds more in `prose`. They are queried
by a `pattern`, reach the gate only by `approving`, and suggest new domains where they form `clusters`.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from node.actions import Action, Listing, Service
from node.services.memex import Count, Query

service = Service(
    "facts",
    __name__,
    ["CREATE TABLE facts_prose (digest BLOB PRIMARY KEY, sealed BLOB NOT NULL) WITHOUT ROWID"],
)

Origin = Literal["link", "tag", "property", "table", "prose"]
Predicate = Annotated[str, Meta(min_length=1, max_length=80)]


class Fact(Struct, frozen=True):
    subject: str
    predicate: str
    object: str
    origin: Origin  # "prose" is a model's reading, and may be wrong
    file: str
    line: int  # of the heading
    filed: bool = False  # its note holds someone else's words
    quote: str | None = None  # the prose that it rests on


class Match(Struct):
    values: dict[str, str]  # of the pattern's variables
    facts: list[Fact]  # one for each clause


class Approval(Struct):
    predicate: str
    added: list[Fact]
    removed: list[tuple[str, str]]
    kept: int
    left_out: int  # from prose or from filed notes
    undeclared: list[str]  # forms that the policy needs before these count
    digest: str
    in_force: bool


class Extracted(Struct):
    read: int  # notes that the model was shown
    known: int  # that it had read before
    facts: int
    ungrounded: int  # answers that the text does not bear out, which are dropped


class Offer(Struct):
    name: str
    asked: int  # times that the oracle or the owner was asked about it
    permitted: int
    principals: list[str]
    files: list[str]
    hosts: list[str]
    org: str  # the domain, for policy.org


@service.action("memex.facts", "read", "pattern:find")
class FindFacts(Action[Listing[Match]]):
    """Find what the notes assert, by a pattern such as `?who works-on ?team, ?team part-of "Web shop"`.

    A clause is SUBJECT PREDICATE OBJECT, or words to find anywhere. `?name` is a variable and `*` is any text.
    Predicates are `links-to`, `tagged`, and the names of properties and of columns.
    """

    pattern: Query
    limit: Count = 100


@service.action("facts.approve", "admin", "approving:approve")
class ApproveFacts(Action[Approval]):
    """Show how the notes would change one of the gate's relations. Given the `digest` that this gave, change it."""

    predicate: Predicate
    prose: bool = False
    withdraw: bool = False
    digest: str | None = None


@service.action("facts.extract", "admin", "prose:extract")
class ExtractFacts(Action[Extracted]):
    """Have the model read the notes that match a query, and keep the facts that their text bears out."""

    query: Query
    limit: Count = 20
    again: bool = False


@service.action("facts.domains", "admin", "clusters:offer")
class OfferDomains(Action[list[Offer]]):
    """List clusters of notes about which the oracle or the owner is often asked, each as a domain for the policy."""

    asked: Count = 3
