"""Evaluation: left to right, with lexical scope, and within limits.

Whatever is made or walked is paid for in steps by its size. So a short text cannot take much time or memory,
not even by doubling a list that shares its halves.
"""

import asyncio
import inspect
from collections import ChainMap
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from node.actions import Action
from node.catalogue import Catalogue, Entry, guess, plain
from node.errors import BadInput, NodeError
from node.lisp import library
from node.lisp.library import LIBRARY, Builtin, truth
from node.lisp.manual import SPECIAL_FORMS, manual
from node.lisp.notation import Form, Keyword, Name, read

Call = Callable[[Action[Any]], Awaitable[Any]]
Scope = ChainMap[str, Any]

MAX_DEPTH = 64  # of evaluations within evaluations, and of a value
MAX_NAMES = 1_000  # that an environment keeps
CHARACTERS_A_STEP = 16
_WORDING = 1_000  # steps that a page of help costs, or an error that is caught
_BREATH = 10_000  # steps between chances for other tasks to run, and to cancel this one


class Limits(NamedTuple):
    """For one text."""

    steps: int = 2_000_000
    calls: int = 1_000


@dataclass(frozen=True, eq=False)
class _Closure:
    name: str
    parameters: list[str]
    body: Sequence[Form]
    scope: Scope


class Environment:
    """Names that `def` binds last from one text to the next."""

    def __init__(self, call: Call, catalogue: Catalogue | None = None, limits: Limits | None = None) -> None:
        self.call = call
        self.catalogue = Catalogue.of() if catalogue is None else catalogue
        self.limits = limits or Limits()
        self.defined: dict[str, Any] = {}

    def names(self) -> Iterator[str]:
        return iter({*self.defined, *self.catalogue, *LIBRARY, *SPECIAL_FORMS})

    async def evaluate(self, text: str, call: Call | None = None) -> Any:
        """The value of the last form, as JSON data. All are read before any runs; a failure raises `NodeError`."""
        forms, evaluation = read(text), _Evaluation(self, call or self.call)
        if forms[1:] and isinstance(forms[0], Name):
            raise BadInput("A call goes in parentheses.", f"Write ({forms[0].text[:80]} ...).")
        return evaluation.data(await evaluation.do(forms, ChainMap(self.defined)))


async def evaluate(
    text: str,
    call: Call,
    catalogue: Catalogue | None = None,
    *,
    names: Mapping[str, Any] | None = None,
    limits: Limits | None = None,
) -> Any:
    """Evaluate one text. `names` are bound as values, so other people's words need never be pasted into it."""
    environment = Environment(call, catalogue, limits)
    environment.defined.update(names or {})
    return await environment.evaluate(text)


class _Exceeded(BadInput):
    """`try` does not catch it."""

    code = "limit"


class _Evaluation:
    def __init__(self, environment: Environment, call: Call) -> None:
        self._environment = environment
        self._call = call
        self._steps = self._calls = self._depth = self._breathed = 0

    async def value(self, form: Form, scope: Scope) -> Any:
        self._spend(1)
        if isinstance(form, Name):
            return self._look_up(form.text, scope)
        if isinstance(form, Keyword):
            return form.text
        if not isinstance(form, list):
            return form
        if self._depth >= MAX_DEPTH:
            raise _Exceeded(f"Calls are nested more than {MAX_DEPTH} deep.", "Use `map` or `reduce` to loop.")
        if self._steps > self._breathed + _BREATH:
            self._breathed = self._steps
            await asyncio.sleep(0)
        self._depth += 1
        try:
            return await self._compound(form, scope)
        finally:
            self._depth -= 1

    async def do(self, forms: Sequence[Form], scope: Scope) -> Any:
        result = None
        for form in forms:
            result = await self.value(form, scope)
        return result

    def data(self, value: Any) -> Any:
        """A value as it leaves the language, where a function is only its name."""
        match value:
            case dict():
                return {key: self.data(each) for key, each in value.items()}
            case list():
                return [self.data(each) for each in value]
            case Entry() | Builtin() | _Closure():
                return f"#<function {value.name}>"
        return value

    async def _compound(self, form: list[Form], scope: Scope) -> Any:
        match form:
            case []:
                return []
            case [Name(head), *rest] if head in SPECIAL_FORMS:
                return await self._special(head, rest, scope)
        return await self._invoke(form, scope)

    async def _invoke(self, form: list[Form], scope: Scope, *piped: Any) -> Any:
        function = await self.value(form[0], scope)
        if not isinstance(function, Entry):
            return await self._apply(function, *[await self.value(each, scope) for each in form[1:]], *piped)
        ordered, named, rest = [], {}, iter(form[1:])
        for each in rest:
            if not isinstance(each, Keyword):
                ordered.append(await self.value(each, scope))
                continue
            name = each.text if each.text in function.parameters else each.text.replace("-", "_")
            if name in named or isinstance(given := next(rest, each), Keyword):
                raise BadInput(f"`:{each.text[:80]}` needs one value.", f"It is {function.usage}.")
            named[name] = await self.value(given, scope)
        return await self._act(function, [*ordered, *piped], named)

    async def _apply(self, function: Any, *arguments: Any) -> Any:
        self._spend(1)
        match function:
            case Entry():
                return await self._act(function, arguments, {})
            case Builtin():
                return await self._compute(function, arguments)
            case str() if len(arguments) == 1:
                return await self._compute(LIBRARY["get"], (*arguments, function))
            case _Closure(_, parameters, body, scope):
                if len(arguments) != len(parameters):
                    usage = f"It takes ({' '.join(parameters)})."
                    raise BadInput(f"`{function.name}` was given {len(arguments)} arguments.", usage)
                return await self.do(body, scope.new_child(dict(zip(parameters, arguments, strict=True))))
        raise BadInput(f"That is {library.kind_of(function)}, not a function.", "Write a list as (list 1 2).")

    async def _act(self, entry: Entry, ordered: Sequence[Any], named: dict[str, Any]) -> Any:
        self._weigh([list(ordered), named])
        action = entry.action(named, ordered)
        self._calls += 1
        if self._calls > (most := self._environment.limits.calls):
            raise _Exceeded(
                f"That is more than {most:,} actions.", "The earlier ones were done. Do it in parts."
            )
        return plain(await self._call(action))

    async def _compute(self, builtin: Builtin, arguments: Sequence[Any]) -> Any:
        if not builtin.peeks:
            self._weigh(list(arguments))
        try:
            if inspect.iscoroutinefunction(builtin.work):
                result = await builtin.work(self._apply, *arguments)
            else:
                result = builtin.work(*arguments)
        except (TypeError, ValueError, ArithmeticError) as error:
            cause = "those are the wrong arguments" if isinstance(error, TypeError) else error
            raise BadInput(f"In `{builtin.name}`: {cause}.", builtin.help) from None
        return result if builtin.peeks else self._weigh(result)

    async def _special(self, head: str, rest: list[Form], scope: Scope) -> Any:
        result: Any
        match head, rest:
            case "if", [test, then, *otherwise] if len(otherwise) < 2:
                return await self.do([then] if truth(await self.value(test, scope)) else otherwise, scope)
            case "and" | "or", _:
                result = head == "and"
                for form in rest:
                    if truth(result := await self.value(form, scope)) == (head == "or"):
                        break
                return result
            case "do", _:
                return await self.do(rest, scope)
            case "def", [Name(name), form]:
                self._define(name, await self.value(form, scope))
                return None
            case "let", [list(bindings), *body] if (pairs := _bindings(bindings)) is not None:
                for name, form in pairs:
                    scope = self._extended(scope, name, await self.value(form, scope))
                return await self.do(body, scope)
            case "fn" | "lambda", [list(words), *body] if all(isinstance(each, Name) for each in words):
                self._spend(len(words))
                return _Closure("fn", [each.text for each in words if isinstance(each, Name)], body, scope)
            case "->", [first, *stages] if [] not in stages:
                result = await self.value(first, scope)
                for stage in stages:
                    result = await self._invoke(stage if isinstance(stage, list) else [stage], scope, result)
                return result
            case "try", [form, *otherwise] if len(otherwise) < 2:
                return await self._try(form, otherwise, scope)
            case "help", [] | [Name(_)] | [str()]:
                topic = "".join(each.text if isinstance(each, Name) else str(each) for each in rest)
                self._spend(_WORDING)
                return manual(self._environment.catalogue, topic)
        raise BadInput(f"That `{head}` is malformed.", SPECIAL_FORMS[head])

    async def _try(self, form: Form, otherwise: list[Form], scope: Scope) -> Any:
        try:
            return await self.value(form, scope)
        except NodeError as error:
            if error.code in (_Exceeded.code, "needs_approval"):
                raise
            self._spend(_WORDING)
            failure = {"code": error.code, "message": error.message}
        return await self.do(otherwise, self._extended(scope, "error", failure))

    def _extended(self, scope: Scope, name: str, value: Any) -> Scope:
        self._spend(len(scope.maps))
        return scope.new_child({name: value})

    def _define(self, name: str, value: Any) -> None:
        defined = self._environment.defined
        if name in self._environment.catalogue or name in LIBRARY or name in SPECIAL_FORMS:
            raise BadInput(f"`{name}` is built in, and stays what it is.", "Choose another name.")
        if len(defined) >= MAX_NAMES and name not in defined:
            raise _Exceeded(f"{MAX_NAMES:,} names are defined already.", "Use one of them again.")
        defined[name] = replace(value, name=name) if isinstance(value, _Closure) else value

    def _look_up(self, name: str, scope: Scope) -> Any:
        self._spend(len(scope.maps) // 8)
        for names in (*scope.maps, LIBRARY, self._environment.catalogue):
            if name in names:
                return names[name]
        hint = f"{guess(name, self._environment.names())}(help) lists what there is. Text goes in quotes."
        raise BadInput(f"There is no `{name[:80]}`.", hint, code="unknown_name")

    def _weigh(self, value: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise _Exceeded(f"A value is nested more than {MAX_DEPTH} deep.", "Use a flatter one.")
        self._spend(1 + len(value) // CHARACTERS_A_STEP if isinstance(value, str) else 1)
        if isinstance(value, dict | list):
            for each in (*value, *value.values()) if isinstance(value, dict) else value:
                self._weigh(each, depth + 1)
        return value

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > (most := self._environment.limits.steps):
            raise _Exceeded(f"That takes more than {most:,} steps.", "Ask for less, as with :limit.")


def _bindings(forms: list[Form]) -> list[tuple[str, Form]] | None:
    pairs = []
    for form in forms:
        match form:
            case [Name(name), value]:
                pairs.append((name, value))
            case _:
                return None
    return pairs
