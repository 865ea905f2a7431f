"""ACL2 as a second prover: each of Z3's verdicts stands only if ACL2 can prove it too."""

import msgspec

from node.gate.acl2.claims import Boundary, boundaries, theorems
from node.gate.findings import Verdict
from node.gate.policy import Policy


def confirm(policy: Policy, verdicts: list[Verdict]) -> list[Verdict]:
    """The same verdicts, with "unknown" for any that ACL2 does not bear out. This blocks while ACL2 runs."""
    by_name = boundaries(policy)
    grounds = [_grounds(verdict, by_name[verdict.rule]) for verdict in verdicts]
    proved = theorems(policy, [claim for claims in grounds for claim in claims])
    return [
        verdict if verdict.status == "unknown" or proved.intersection(claims) else _unconfirmed(verdict)
        for verdict, claims in zip(verdicts, grounds, strict=True)
    ]


def _grounds(verdict: Verdict, boundary: Boundary) -> list[str]:
    """The claims of which any one would bear the verdict out."""
    match verdict.status:
        case "proved":
            return [boundary.holds()]
        case "false" if verdict.counterexample:
            return [boundary.refuted_by(verdict.counterexample)]
        case "vacuous":
            return boundary.vacuous()
    return []


def _unconfirmed(verdict: Verdict) -> Verdict:
    found = "proved it" if verdict.status == "proved" else f"found it {verdict.status}"
    reason = f"Z3 {found}, but ACL2 could not confirm that. {verdict.reason}".strip()
    return msgspec.structs.replace(verdict, status="unknown", reason=reason)
