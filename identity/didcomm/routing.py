"""Where to post a message for a DID, and which mediators must unwrap it on the way."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

from dag.errors import Invalid
from identity.did import Endpoint, Resolver, Unresolved, did_of
from identity.did.document import MAX_ROUTING_KEYS
from identity.did.syntax import brief
from identity.keys import PublicKey

MAX_ROUTES = 16
MAX_MEDIATORS = 2  # DIDs followed, one through the other, to reach a URL


class Route(NamedTuple):
    """`routing_keys` are DIDs or kids, in the order that a message passes them."""

    url: str
    routing_keys: tuple[str, ...] = ()


def agreement_keys(resolver: Resolver, to: str) -> dict[str, PublicKey]:
    """The keys to encrypt to: all of a DID's, or the one that a kid names."""
    document = resolver.resolve(did_of(to))
    keys = {kid: key for kid, key in document.agreement.items() if to in (document.id, kid)}
    if not keys:
        raise Invalid(f"{brief(document.id)} lists no such key to encrypt to")
    return keys


def routes(resolver: Resolver, did: str, schemes: Collection[str] = ("https", "http")) -> list[Route]:
    """The ways to reach `did` over `schemes`, in its order of preference.

    A service that cannot be used is passed over. If that leaves none, and one wanted only a document that
    we lack, `Unresolved` says which.
    """
    unresolved: list[Unresolved] = []

    def through(endpoints: tuple[Endpoint, ...], after: tuple[str, ...], depth: int) -> Iterator[Route]:
        for uri, own_keys in endpoints:
            keys = own_keys + after
            try:
                for key in own_keys:
                    agreement_keys(resolver, key)
                if not uri.startswith("did:"):
                    if len(keys) <= MAX_ROUTING_KEYS and _scheme(uri) in schemes:
                        yield Route(uri, keys)
                elif depth < MAX_MEDIATORS:
                    mediator = resolver.resolve(did_of(uri))
                    if not mediator.agreement:
                        continue
                    if not keys or did_of(keys[0]) != mediator.id:  # some name their mediator both ways
                        keys = (mediator.id, *keys)
                    yield from through(mediator.endpoints, keys, depth + 1)
            except Unresolved as error:
                unresolved.append(error)
            except Invalid:
                continue

    endpoints = resolver.resolve(did_of(did)).endpoints
    found = list(dict.fromkeys(islice(through(endpoints, (), 0), MAX_ROUTES)))
    if unresolved and not found:
        raise unresolved[0]
    return found


def _scheme(url: str) -> str | None:
    """The scheme of a URL that has a host and is safe to print."""
    try:
        parts = urlsplit(url)
        usable = url.isprintable() and " " not in url and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return parts.scheme if usable else None
