"""UCAN 1.0: delegations, invocations, the policy language, and the check of a chain of proofs.

Nothing here reads a clock, draws a nonce or resolves a DID: the caller gives the time and the nonces, an
issuer is a did:key, and a callback says which keys speak for a principal. What is refused raises a `Refusal`.
"""

from identity.ucan.chain import MAX_CHAIN, check_chain, validate
from identity.ucan.errors import Refusal
from identity.ucan.token import MAX_TOKEN, Delegation, Invocation, Token, covers, load, sign, verify

__all__ = [
    "MAX_CHAIN",
    "MAX_TOKEN",
    "Delegation",
    "Invocation",
    "Refusal",
    "Token",
    "check_chain",
    "covers",
    "load",
    "sign",
    "validate",
    "verify",
]
