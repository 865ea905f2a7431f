"""Proving 1,000 rules, in CPU time."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from bench.table import Row, alone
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


def rows(name: str, source: str) -> Iterator[Row]:
    policy = Policy.parse(source)
    edited = Policy.parse(source + EDIT)
    verdicts, proving = timed(lambda: prove(policy))
    found, comparing = timed(lambda: difference(policy, edited))
    _, clashing = timed(lambda: conflicts(policy))
    assert {verdict.status for verdict in verdicts} == {"proved"}
    assert found.widened
    yield Row(f"Proving {name}", proving, "CPU s", most=TARGET)
    yield Row("... finding what an edit changes", comparing, "CPU s")
    yield Row("... finding conflicts", clashing, "CPU s")


def measure(full: bool) -> Iterator[Row]:
    yield from rows("1,000 boundaries in one domain", text(boundary, 1))
    yield from rows("1,000 boundaries in 100 domains", text(boundary, 100))
    yield from rows("1,000 permits and forbids", text(everyday, 1))


if __name__ == "__main__":
    alone(measure)
