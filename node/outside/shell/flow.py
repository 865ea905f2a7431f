"""Following a line through every branch that it could take.

Each statement takes a `State` and gives the states in which it may succeed, and those in which it may fail. So
`cd a && rm b` removes `a/b`, but `cd a; rm b` may also remove `b`.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from node.outside.acts import READ, WRITE, Act, Place, Unclear
from node.outside.shell import builtins, outputs, programs, wrappers
from node.outside.shell.parsing import Tree, parse
from node.outside.shell.state import ANY, TOKEN, Findings, State, joined, shown, unknown
from node.outside.shell.words import Words

MAX_STEPS = 10_000  # statements followed, counting each turn of a loop
MAX_DEPTH = 12  # wrappers, shells and functions inside each other
MAX_FOLDERS = 16  # that the shell might be in at one point

_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}


class Outcome(NamedTuple):
    ok: list[State]
    failed: list[State]
    printed: str = ANY

    @property
    def either(self) -> list[State]:
        return joined(self.ok + self.failed)


def of_line(line: str, place: Place) -> list[Act]:
    return _acts(place, lambda flow, state: flow.block(parse(line), [state], ANY))


def of_words(words: Sequence[str], place: Place) -> list[Act]:
    """A command that no shell reads."""
    if any(re.search("[\0-\4]", word) for word in words):
        raise Unclear("what a command does that holds a control character")
    return _acts(place, lambda flow, state: flow.command(list(words), state, ANY))


def _acts(place: Place, follow: Callable[["_Flow", State], object]) -> list[Act]:
    found = Findings(place)
    try:
        follow(_Flow(found), State(place.cwd, {"HOME": place.user}))
    except RecursionError:
        raise Unclear("what a line does that is nested so deeply") from None
    return list(found.acts)


class _Flow:
    """`fed` is what a statement's standard input holds, as a word."""

    def __init__(self, found: Findings) -> None:
        self._found = found
        self._words = Words(found, self._substitute)
        self._jumps: list[State] = []  # at each `break`, `continue` and `return`
        self._steps = self._depth = 0

    def block(self, statements: list[Tree], states: list[State], fed: str) -> Outcome:
        outcome = Outcome(states, [])
        for statement in statements:
            # Even what follows `exit` is judged. The first statement may have read any part of the input.
            outcome, fed = self._each(statement, outcome.either or states, fed), ANY
        return outcome if len(statements) == 1 else outcome._replace(printed=ANY)

    def _each(self, statement: Tree, states: list[State], fed: str) -> Outcome:
        self._steps += len(states)
        if self._steps > MAX_STEPS or len(states) > MAX_FOLDERS:
            raise Unclear("what a line does that can go so many ways")
        outcomes = [self._statement(statement, state.copy(), fed) for state in states]
        printed = {outcome.printed for outcome in outcomes}
        ok = joined(state for outcome in outcomes for state in outcome.ok)
        failed = joined(state for outcome in outcomes for state in outcome.failed)
        return Outcome(ok, failed, printed.pop() if len(printed) == 1 else ANY)

    def _substitute(self, statements: list[Tree], state: State) -> str:
        return self.block(statements, [state], ANY).printed.rstrip("\n")

    def _statement(self, statement: Tree, state: State, fed: str) -> Outcome:
        redirects = statement.get("Redirs", ())
        for redirect in redirects:
            fed = self._redirect(redirect, state, fed)
        before = state.copy()
        outcome = self._compound(statement.get("Cmd", {"Type": "CallExpr"}), state, fed)
        if statement.get("Background"):
            return Outcome([before], [before])
        if any(map(_may_fail, redirects)):  # which skips the command
            outcome = Outcome(outcome.ok, [*outcome.failed, before])
        elif not all(
            redirect["Op"] in ("<<", "<<-") or _spelt(redirect) == "2>/dev/null" for redirect in redirects
        ):
            outcome = outcome._replace(printed=ANY)
        return Outcome(outcome.failed, outcome.ok) if statement.get("Negated") else outcome

    def _redirect(self, redirect: Tree, state: State, fed: str) -> str:
        operator, number = redirect["Op"], redirect.get("N", {}).get("Value", "")
        if number.startswith("{"):
            self._found.assign(number.strip("{}"), TOKEN, state)
        if operator in ("<<", "<<-", "<<<"):
            here = operator != "<<<"
            text = (
                self._words.document(redirect, state) if here else self._words.value(redirect["Word"], state)
            )
            text = re.sub(r"(?m)^\t+", "", text) if operator == "<<-" else text
            return text if number in ("", "0") else fed
        for target in self._words.expand(redirect["Word"], state):
            if socket := re.fullmatch(r"/dev/(tcp|udp)/([^/]*)/(.*)", target):
                self._found.url("{}://{}:{}".format(*socket.groups()), state.cwd)
            elif not (operator in (">&", "<&") and re.fullmatch(r"\d*-?", target)):
                for action in {"<": [READ], "<>": [READ, WRITE]}.get(operator, [WRITE]):
                    self._found.file(action, target, state.cwd)
        return ANY if operator.startswith("<") or number == "0" else fed

    def _compound(self, tree: Tree, state: State, fed: str) -> Outcome:
        match tree["Type"]:
            case "CallExpr":
                return self._call(tree, state, fed)
            case "BinaryCmd":
                return self._binary(tree, state, fed)
            case "Block":
                return self.block(tree.get("Stmts", []), [state], ANY)
            case "Subshell":
                self.block(tree.get("Stmts", []), [state], ANY)
            case "TimeClause":
                return self.block([tree["Stmt"]] if "Stmt" in tree else [], [state], fed)
            case "IfClause":
                return _whichever(self._if(tree, [state]))
            case "WhileClause":
                return _whichever(self._repeat([*tree.get("Cond", []), *tree.get("Do", [])], state))
            case "ForClause" if not tree.get("Select"):
                return _whichever(self._for(tree, state))
            case "CaseClause":
                return _whichever(self._case(tree, state))
            case "FuncDecl":
                state.variables[tree["Name"]["Value"] + "()"] = msgspec.json.encode(tree["Body"]).decode()
            case "DeclClause":
                builtins.declare(tree, state, self._words, self._found)
            case "TestClause":
                self._test(tree["X"], state)
            case "ArithmCmd" | "LetClause":
                for expression in tree.get("Exprs") or [tree.get("X")]:
                    self._words.arithmetic(expression, state)
            case _:
                raise Unclear("what `select` or `coproc` would do")
        return _whichever([state])

    def _binary(self, tree: Tree, state: State, fed: str) -> Outcome:
        first = self._each(tree["X"], [state], fed)
        if tree["Op"] in ("&&", "||") and not (first.ok if tree["Op"] == "&&" else first.failed):
            self._each(tree["Y"], [state], ANY)  # it should never run, and is judged all the same
        if tree["Op"] == "&&":
            second = self._each(tree["Y"], first.ok, ANY)
            return Outcome(second.ok, first.failed + second.failed)
        if tree["Op"] == "||":
            second = self._each(tree["Y"], first.failed, ANY)
            return Outcome(first.ok + second.ok, second.failed)
        second = self._each(tree["Y"], [state], first.printed)
        after = [
            state,
            *second.either,
        ]  # zsh, and bash with `lastpipe`, run the last part in the shell itself
        return Outcome(after, after, second.printed)

    def _if(self, tree: Tree, states: list[State]) -> list[State]:
        asked = self.block(tree.get("Cond", []), states, ANY)
        otherwise = self._if(tree["Else"], asked.failed or states) if "Else" in tree else asked.failed
        return self.block(tree.get("Then", []), asked.ok or states, ANY).either + otherwise

    def _case(self, tree: Tree, state: State) -> list[State]:
        self._words.value(tree["Word"], state)
        states, falling = [state], False
        for item in tree.get("Items", ()):
            for pattern in item["Patterns"]:
                self._words.value(pattern, state)
            states = states + self.block(item.get("Stmts", []), states if falling else [state], ANY).either
            falling = falling or item.get("Op", ";;") != ";;"
        return states

    def _for(self, tree: Tree, state: State) -> list[State]:
        loop, body = tree["Loop"], tree.get("Do", [])
        if loop["Type"] == "CStyleLoop":
            self._words.arithmetic(loop.get("Init"), state)
            steps = [{"Cmd": {"Type": "ArithmCmd", "X": loop.get(part)}} for part in ("Cond", "Post")]
            return self._repeat([steps[0], *body, steps[1]], state)
        items = [each for item in loop.get("Items", ()) for each in self._words.expand(item, state)]
        name, states = loop["Name"]["Value"], [state]
        if not items or any(re.search("[\0-\3]", item) for item in items):  # any number of turns
            for item in items or [ANY]:
                states += [
                    after for each in joined(states) for after in self._repeat(body, each, (name, item))
                ]
            return states
        before = len(self._jumps)
        for item in items:
            states = [each.copy() for each in states]
            for each in states:
                self._found.assign(name, item, each)
            states = self._turn(body, states)
        return joined(states + self._jumps[before:])

    def _repeat(self, body: list[Tree], state: State, binding: tuple[str, str] | None = None) -> list[State]:
        """Go round until another turn would show nothing new. The loop may end after any statement."""
        states, seen = [state], list[State]()
        while states != seen:
            seen, turning = states, [each.copy() for each in states]
            if binding:
                for each in turning:
                    self._found.assign(*binding, each)
            for statement in body:
                turning = self._turn([statement], turning)
                states = joined(states + turning)
        return states

    def _turn(self, body: list[Tree], states: list[State]) -> list[State]:
        before = len(self._jumps)
        return joined(self.block(body, states, ANY).either + self._jumps[before:])

    def _test(self, tree: Tree, state: State) -> None:
        if tree["Type"] == "Word":
            self._words.value(tree, state)
            return
        for side in filter(None, map(tree.get, "XY")):
            if tree.get("Op") in _COMPARISONS:
                self._words.arithmetic(side, state)
            elif tree.get("Op") in ("-v", "-R"):
                builtins.require_name(self._words.value(side, state))
            else:
                self._test(side, state)

    def _call(self, tree: Tree, state: State, fed: str) -> Outcome:
        words = [word for argument in tree.get("Args", ()) for word in self._words.expand(argument, state)]
        scope = state.copy() if words else state
        for assignment in tree.get("Assigns", ()):
            if not (words[:1] == ["read"] and assignment["Name"]["Value"] == "IFS"):
                builtins.assign(assignment, scope, self._words, self._found)
        if not words:
            return _whichever([state])
        state.variables.update({name: ANY for name, _ in scope.variables.items() - state.variables.items()})
        if body := state.variables.get(words[0] + "()"):
            return self._function(body, words, state)
        return self.command(words, state, fed)

    def _function(self, body: str, words: list[str], state: State) -> Outcome:
        if unknown(body):
            raise Unclear(f"whether `{shown(words[0])}` is a function by then")
        inner = State(state.cwd, builtins.with_arguments(state.variables, words))
        self._descend()
        after = self._turn([msgspec.json.decode(body)], [inner])
        self._depth -= 1
        for each in after:  # what it set may have been local
            changed = each.variables.items() ^ state.variables.items()
            each.variables.update({name: ANY for name, _ in changed})
        return _whichever(after)

    def command(self, words: list[str], state: State, fed: str) -> Outcome:
        """A simple command, whose words are expanded."""
        if not words or re.search("[\0-\3]", words[0]):
            raise Unclear("which program would run")
        self._descend()
        try:
            return self._command([programs.name(words[0]), *words[1:]], state, fed)
        finally:
            self._depth -= 1

    def _command(self, words: list[str], state: State, fed: str) -> Outcome:
        name = words[0]
        if name in ("cd", "pushd", "popd"):
            return Outcome(*builtins.change_folder(words, state, self._found))
        if name in ("break", "continue", "return"):
            self._jumps.append(state.copy())
        elif name == "exit":
            return Outcome([], [])
        elif name in builtins.SETTERS:
            builtins.set_variables(words, state, self._found)
        elif (inner := wrappers.peel(words, state, fed, self._found)) is not None:
            outcomes = [self._inner(each) for each in inner]
            if name in wrappers.IN_THIS_SHELL and outcomes:
                return Outcome(outcomes[0].ok or [state], outcomes[0].failed or [state])
        else:
            words = programs.judge(words, state, fed, self._found)
            return Outcome([state], [state], outputs.printed(words, state.cwd, fed))
        return _whichever([state])

    def _inner(self, inner: wrappers.Inner) -> Outcome:
        if isinstance(inner.command, str):
            return self.block(parse(inner.command), [inner.state], ANY)
        return self.command(inner.command, inner.state, inner.fed)

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unclear(f"what commands do that are nested over {MAX_DEPTH} deep")


def _whichever(states: list[State]) -> Outcome:
    return Outcome(states, states)


def _spelt(redirect: Tree) -> str:
    """As in `2>/dev/null`, if its target is a plain word."""
    target = "".join(part.get("Value", ANY) for part in redirect["Word"]["Parts"])
    return f"{redirect.get('N', {}).get('Value', '')}{redirect['Op']}{target}"


def _may_fail(redirect: Tree) -> bool:
    return redirect["Op"] not in ("<<", "<<-") and not re.fullmatch(
        r"[12&]?>/dev/null|2>&1", _spelt(redirect)
    )
