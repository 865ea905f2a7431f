"""The gate: a pure function from a request and a policy to a decision.

A policy is an Org file (`outline`) whose source blocks hold s-expressions (`reader`). These are checked
(`checker`) into a typed tree (`syntax`), compiled (`closures`) and indexed by domain (`policy`); `decide`
applies them in layers. The package keeps no state and touches nothing but its own `default.org`: enforcing
and logging decisions is the caller's job. docs/gate.md is the manual.
"""

from node.gate.addresses import address_class
from node.gate.errors import PolicyError
from node.gate.layers import decide, settle
from node.gate.policy import Policy, default_policy_text
from node.gate.request import Decision, Request
from node.gate.snapshot import Envelopes, Range, Snapshot

__all__ = [
    "Decision",
    "Envelopes",
    "Policy",
    "PolicyError",
    "Range",
    "Request",
    "Snapshot",
    "address_class",
    "decide",
    "default_policy_text",
    "settle",
]
