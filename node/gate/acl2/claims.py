"""What can be claimed of a boundary, in the terms of books/conjectures.lisp, and which claims ACL2 proves."""

from collections.abc import Sequence

from node.gate.acl2 import process
from node.gate.acl2.forms import Printer
from node.gate.policy import Domain, Policy
from node.gate.request import Request
from node.gate.syntax import TRUE, Call, Rule

MODEL = ("values", "tests", "layers")  # the books, each after those that it includes

# Every run attempts these too, in the same way as the rest. The second is false for one value of `size`.
_AT_MOST = """(equal (truth '(<= (fact "size" :int) '{}) request *vocabulary*) t)"""
_TRUE_CANARY = f"(implies {_AT_MOST.format(9)} {_AT_MOST.format(10)})"
_FALSE_CANARY = f"(implies {_AT_MOST.format(10)} {_AT_MOST.format(9)})"


class Boundary:
    """The claims about one boundary. In each, `request` is free: it is a claim about every request."""

    def __init__(self, rule: Rule, domain: Domain, printer: Printer) -> None:
        self._printer = printer
        self._rule = "'" + printer.rule(rule, domain)
        self._conjecture = "'" + printer.test(_conjecture(rule))

    def holds(self) -> str:
        return f"(not {self._refutes('request')})"

    def refuted_by(self, request: Request) -> str:
        return self._refutes("'" + self._printer.request(request))

    def vacuous(self) -> list[str]:
        """Any one is enough: nothing crosses it, nothing passes it, or the conjecture holds without it."""
        tests = ("crosses", "passes", f"threatens {self._conjecture}")
        return [f"(not ({test} {self._rule} request *vocabulary*))" for test in tests]

    def _refutes(self, request: str) -> str:
        return f"(refutes {self._conjecture} {self._rule} {request} *vocabulary*)"


def boundaries(policy: Policy) -> dict[str, Boundary]:
    printer = Printer(policy)
    return {
        rule.name: Boundary(rule, domain, printer)
        for domain in policy.domains
        for rule in domain.rules
        if rule.kind == "boundary"
    }


def theorems(policy: Policy, claims: Sequence[str]) -> set[str]:
    """Those of the claims that ACL2 proves, in a run in which it also certifies the laws of the layers."""
    attempts = list(dict.fromkeys([_TRUE_CANARY, _FALSE_CANARY, *claims]))
    book = [
        '(include-book "conjectures")',
        f"(defconst *vocabulary* '{Printer(policy).vocabulary()})",
        *(f"(attempt claim-{number} {claim})" for number, claim in enumerate(attempts)),
    ]
    answer = process.certify([*MODEL, "laws", "conjectures"], book, f"(proved {len(attempts)} (w state))")
    numbers = set(answer)
    proved = {claim for number, claim in enumerate(attempts) if str(number) in numbers}
    if _FALSE_CANARY in proved:
        raise process.untrusted("ACL2 accepted a false theorem that was put to it as a check")
    if _TRUE_CANARY not in proved:
        raise process.untrusted("ACL2 failed on an easy theorem that was put to it as a check")
    return proved.intersection(claims)


def _conjecture(rule: Rule) -> Call:
    match rule.conjecture:
        case None:
            return Call("implies", (rule.scope, rule.require or TRUE))
        case Call("implies") as whole:
            return whole
    return Call("implies", (TRUE, rule.conjecture))
