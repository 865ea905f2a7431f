"""Proofs about policies, by Z3. Pure, like the rest of the gate; imported only when there is something to prove.

A request becomes variables (`unknown`, `texts`), and a policy terms over them (`reading`). The variables cover every
request, and a few that cannot exist. So "there is none" is a proof, and "here is one" is believed only once the
gate's own closures confirm it. docs/proofs-of-rules.md is the manual.
"""

from node.gate.proving.clashes import conflicts
from node.gate.proving.comparing import difference
from node.gate.proving.conjectures import prove

__all__ = ["conflicts", "difference", "prove"]
