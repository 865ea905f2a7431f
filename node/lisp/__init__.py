"""A small language of s-expressions in which every action is a function.

    (map :text (filter (fn (m) (contains (:text m) "lunch")) (message.inbox :all true)))

Values are JSON data (`node.catalogue`), so one action's result is the next one's argument. The language has no way to
a file, the network or Python: all that it can touch is the `call` that it is given, behind which stands the gate.
Steps, calls, depth and sizes are bounded. docs/repl.md is the manual.
"""

from node.lisp.evaluator import Call, Environment, Limits, evaluate
from node.lisp.mending import Approve, Outcome, run
from node.lisp.notation import Malformed, show

__all__ = ["Approve", "Call", "Environment", "Limits", "Malformed", "Outcome", "evaluate", "run", "show"]
