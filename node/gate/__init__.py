"""The gate: a pure function from a request and a policy to a decision.

A policy is an Org or YAML file (`outline`, `yaml_outline`) whose blocks hold s-expressions (`reader`). These are
checked (`checker`) into typed forms (`syntax`) in a tree of domains (`tree`), then compiled (`closures`) and
indexed (`policy`, `index`) as requests need them; `decide` applies them in layers. Deciding touches nothing, and
reading a policy only asks where `~` is: enforcing and logging decisions is the caller's job. docs/gate.md is the
manual.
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
