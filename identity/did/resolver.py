"""From a DID to its document, through a cache that strangers cannot grow."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dag.errors import Invalid
from identity.did.document import Document
from identity.did.methods import describes_itself, expand, short_form
from identity.did.syntax import Unresolved, brief, check_did

CACHE_BYTES = 16 * 2**20  # about 5,000 everyday documents

_OVERHEAD = 384  # bytes around each entry, key and endpoint; it also bounds the number of entries


class _Entry(NamedTuple):
    document: Document
    alias: str | None
    size: int


class Resolver:
    """Safe to share between threads. `lookup` is asked about DIDs that do not describe themselves.

    Short forms and learned documents live in the cache, and go when they are the least recently used.
    Whoever needs one for good keeps it behind `lookup`.
    """

    def __init__(
        self, lookup: Callable[[str], dict[str, Any] | None] | None = None, *, cache_bytes: int = CACHE_BYTES
    ) -> None:
        self._lookup = lookup
        self._room = cache_bytes
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._long_forms: dict[str, str] = {}
        self._lock = threading.Lock()

    def resolve(self, did: str) -> Document:
        with self._lock:
            if entry := self._entries.get(did):
                self._entries.move_to_end(did)
                return entry.document
            long_form = self._long_forms.get(did)
        if long_form:
            written = expand(long_form, short=True)
        elif describes_itself(check_did(did)):
            written = expand(did)
        elif self._lookup and (found := self._lookup(did)) is not None:
            written = found
        else:
            raise Unresolved(did)
        return self._keep(did, written, replace=False)

    def learn(self, did: str, document_json: Mapping[str, Any]) -> Document:
        """Take a document that the caller has fetched, in place of any that was cached."""
        if check_did(did).startswith(("did:key:", "did:peer:")):
            raise Invalid(f"the document of {brief(did)} is fixed by the DID itself")
        return self._keep(did, document_json, replace=True)

    def forget(self, did: str) -> None:
        with self._lock:
            if did in self._entries:
                self._drop(did)

    def _keep(self, did: str, written: Mapping[str, Any], replace: bool) -> Document:
        document = Document.from_json(written)
        if document.id != did:
            raise Invalid(f"the document given for {brief(did)} is another DID's")
        entry = _Entry(document, short_form(did), _size(document))
        with self._lock:
            if did in self._entries:
                if not replace:  # another thread was quicker, and may have learned something newer
                    return self._entries[did].document
                self._drop(did)
            self._entries[did] = entry
            self._room -= entry.size
            if entry.alias:
                self._long_forms[entry.alias] = did
            while self._room < 0:
                self._drop(next(iter(self._entries)))
        return document

    def _drop(self, did: str) -> None:
        entry = self._entries.pop(did)
        self._room += entry.size
        if entry.alias:
            del self._long_forms[entry.alias]


def _size(document: Document) -> int:
    texts = [document.id, document.id, *document.authentication, *document.agreement]
    for endpoint in document.endpoints:
        texts += [endpoint.uri, *endpoint.routing_keys]
    return sum(sys.getsizeof(text) + _OVERHEAD for text in texts)
