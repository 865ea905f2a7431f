"""The gate in ACL2, a prover that shares nothing with Z3.

`books/` holds a model of `decide` and the laws that its layers obey, whatever the policy and the oracle. A
policy is printed as data for that model (`forms`), what Z3 says of its boundaries becomes theorems to attempt
(`claims`, `verdicts`), and a real ACL2 certifies the lot (`process`). Unlike the rest of the gate, this package
starts a program and writes to a temporary folder; no decision depends on it. docs/acl2.md is the manual.
"""

from node.gate.acl2.process import Acl2Error
from node.gate.acl2.verdicts import confirm

__all__ = ["Acl2Error", "confirm"]
