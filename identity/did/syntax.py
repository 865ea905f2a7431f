"""What a DID looks like. One that passes `check_did` is plain ASCII, and safe to print."""

import re

from dag.errors import Invalid

MAX_DID = 8192  # characters
MAX_KID = MAX_DID + 256  # a kid is a DID, `#`, and a key's name

_DID = re.compile(r"did:[a-z0-9]+:(?:[A-Za-z0-9._:-]++|%[0-9A-Fa-f]{2})++(?<!:)")


class Unresolved(Invalid):
    """We do not have this DID's document. Whoever can fetch it may teach the resolver and try again."""

    def __init__(self, did: str) -> None:
        super().__init__(did)
        self.did = did

    def __str__(self) -> str:
        return f"the document of {brief(self.did)} is not known"


def check_did(text: str) -> str:
    if len(text) > MAX_DID:
        raise Invalid(f"a DID is longer than {MAX_DID} characters")
    if not _DID.fullmatch(text):
        raise Invalid("not a DID: expected did:METHOD:IDENTIFIER")
    return text


def did_of(kid: str) -> str:
    """The DID that a kid belongs to. A DID is returned as it is."""
    return kid.partition("#")[0]


def brief(did: str) -> str:
    """A checked DID, cut to fit in an error."""
    return did if len(did) <= 72 else f"{did[:48]}...{did[-12:]}"
