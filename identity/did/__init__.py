"""DIDs, and the keys and endpoints that they stand for.

`did:key`, `did:peer:0`, `did:peer:2` and long `did:peer:4` describe themselves and resolve with no help. The
document of any other DID is handed in by the caller: nothing here opens a socket or a file.
"""

from identity.did.document import Document, Endpoint
from identity.did.methods import device_id, did_key, expand, key_of, peer2, short_form
from identity.did.resolver import Resolver
from identity.did.syntax import MAX_DID, Unresolved, check_did, did_of

__all__ = [
    "MAX_DID",
    "Document",
    "Endpoint",
    "Resolver",
    "Unresolved",
    "check_did",
    "device_id",
    "did_key",
    "did_of",
    "expand",
    "key_of",
    "peer2",
    "short_form",
]
