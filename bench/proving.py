"""Proving 1,000 rules, in CPU time, beside reading them. Exits 1 if the proofs take 5 s or more."""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from node.gate import Policy, default_policy_text
from node.gate.proving import conflicts, difference, prove

T = TypeVar("T")

RULES, TARGET = 1000, 5.0
EDIT = """\
* Edit
:PROPERTIES:
:ACTIONS: file.read
:END:
#+begin_src lisp
(permit new "Yes." :when (is agent))
#+end_src
"""


def boundary(n: int) -> str:
    who = f'(= principal "agent:a{n % 50}")'
    when, require, conclusion = [
        (
            f'(under file "/srv/p{n}")',
            f'(under file "/srv/p{n}/out")',
            f'(not (under file "/srv/p{n}/keys"))',
        ),
        (f'(starts command "tool{n}")', '(not (has-word command "-f"))', f'(/= command "tool{n} push -f")'),
        (f'(matches host "*.h{n}.example")', "(one-of port 443 8443)", "(> port 80)"),
        (f'(under file "/srv/p{n}")', '(not (has-segment file "*.pem"))', f'(/= file "/srv/p{n}/a.pem")'),
    ][n % 4]
    when = f"(and {who} (carries {when.split()[1]}) {when})"
    return f'(boundary r{n} "Why." :when {when} :require {require} :conjecture (implies {when} {conclusion}))'


def everyday(n: int) -> str:
    action, test = [
        ("file.write", f'(under file "/srv/p{n}")'),
        ("shell.run", f'(starts command "tool{n} run")'),
        ("net.fetch", f'(matches host "*.h{n}.example")'),
    ][n % 3]
    when = f'(and (= principal "agent:a{n % 50}") (= action "{action}") {test})'
    return f'({"permit" if n % 5 else "forbid"} r{n} "Why." :when {when})'


def text(rule: Callable[[int], str], domains: int) -> str:
    def section(d: int) -> str:
        forms = "\n".join(map(rule, range(d, RULES, domains)))
        actions = "*" if domains == 1 else f"d{d}.*"
        return f"* D{d}\n:PROPERTIES:\n:ACTIONS: {actions}\n:END:\n#+begin_src lisp\n{forms}\n#+end_src\n"

    return default_policy_text() + "".join(map(section, range(domains)))


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def measure(name: str, source: str) -> bool:
    policy, reading = timed(lambda: Policy.parse(source))
    edited = Policy.parse(source + EDIT)
    verdicts, proving = timed(lambda: prove(policy))
    found, comparing = timed(lambda: difference(policy, edited))
    _, clashing = timed(lambda: conflicts(policy))
    assert {verdict.status for verdict in verdicts} == {"proved"}
    assert found.widened
    print(
        f"{name:<34} prove {proving:5.2f} s ({proving / reading:4.1f}x reading them)"
        f"   difference {comparing:5.2f} s   conflicts {clashing:5.2f} s"
    )
    return proving < TARGET


if __name__ == "__main__":
    met = [
        measure("1,000 boundaries in one domain", text(boundary, 1)),
        measure("1,000 boundaries in 100 domains", text(boundary, 100)),
        measure("1,000 permits and forbids", text(everyday, 1)),
    ]
    sys.exit(0 if all(met) else 1)
