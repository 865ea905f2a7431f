"""S-expressions to the typed tree. Every name must be known, so that a slip cannot switch a rule off.

Declarations, roles and groups hold throughout the policy, wherever they stand.
"""

from collections.abc import Collection, Iterable

from dag.errors import Invalid
from node.gate import values
from node.gate.errors import PolicyError, unknown
from node.gate.reader import Form, Word, quote
from node.gate.request import KINDS, Value
from node.gate.syntax import (
    TRUE,
    Call,
    Carries,
    Constant,
    Declaration,
    Expression,
    Fact,
    Group,
    Is,
    Matches,
    OneOf,
    Role,
    Rule,
    Statement,
    Within,
)
from node.gate.values import BOOL, INT, PRINCIPAL, STR, Type

MAX_NAME = 80

# Each form: how it is written, and the fewest and most arguments that it takes.
_Shapes = dict[str, tuple[str, int, int | None]]
_STATEMENTS: _Shapes = {
    "boundary": ('NAME "reason" [:when TEST] :require TEST [:hint "next step"]', 2, None),
    "permit": ('NAME "reason" :when TEST', 2, None),
    "forbid": ('NAME "reason" :when TEST [:hint "next step"]', 2, None),
    "declare": ("FACT TYPE", 2, 2),
    "role": ("NAME", 1, 1),
    "group": ("NAME MEMBER…", 1, None),
}
_CONNECTIVES: _Shapes = {
    **dict.fromkeys(("and", "or"), ("TEST…", 1, None)),
    **dict.fromkeys(("implies", "iff"), ("TEST TEST", 2, 2)),
    "not": ("TEST", 1, 1),
}
_TESTS: _Shapes = {
    **_CONNECTIVES,
    **dict.fromkeys(("=", "/="), ("VALUE VALUE", 2, 2)),
    **dict.fromkeys(("<", "<=", ">", ">="), ("NUMBER NUMBER", 2, 2)),
    "one-of": ("FACT VALUE…", 2, None),
    "matches": ('FACT "pattern"…', 2, None),
    "carries": ("FACT", 1, 1),
    "is": ("NAME", 1, 1),
    "within": ('"domain"', 1, 1),
}
# The options of each kind of rule. The first is required.
_OPTIONS = {"boundary": (":require", ":when", ":hint"), "permit": (":when",), "forbid": (":when", ":hint")}
_TRUTHS = {"true": True, "false": False}


class Checker:
    """Knows the names that a policy's forms introduce, and checks those forms."""

    def __init__(self, forms: Iterable[Form], domains: Collection[str]) -> None:
        self.facts = {name: Fact(name, type_) for name, type_ in values.BUILT_IN.items()}
        self._domains = domains
        self._who = dict.fromkeys(KINDS, "kind of principal")
        rules: dict[str, int] = {}
        for form in forms:
            head, arguments = _split(form, _STATEMENTS, "form")
            name = _name(arguments[0])
            if head == "declare":
                fact = Fact(name, _type(arguments[1]))
                if name in _TRUTHS or self.facts.setdefault(name, fact) != fact:
                    raise PolicyError(form.line, f"`{name}` already has another type")
            elif head in ("role", "group"):
                if self._who.setdefault(name, head) != head:
                    raise PolicyError(form.line, f"`{name}` is already a {self._who[name]}")
            elif name in rules:
                raise PolicyError(form.line, f"the rule on line {rules[name]} is already named `{name}`")
            else:
                rules[name] = form.line

    def statement(self, form: Form) -> Statement:
        head, (first, *rest) = _split(form, _STATEMENTS, "form")
        name = _name(first)
        match head:
            case "declare":
                return Declaration(self.facts[name])
            case "role":
                return Role(name)
            case "group":
                principals = [str(_constant(item, PRINCIPAL)) for item in rest if not _is_word(item)]
                includes = [self._someone(item) for item in rest if _is_word(item)]
                return Group(name, tuple(principals), tuple(includes))
        return self._rule(head, name, rest[0], rest[1:], form.line)

    def _rule(self, kind: str, name: str, reason: Form, rest: list[Form], line: int) -> Rule:
        options: dict[str, Form] = {}
        if not isinstance(reason.value, str) or not _prose(reason):
            raise _misuse(reason.line, kind, _STATEMENTS)
        for position in range(0, len(rest), 2):
            key = rest[position]
            if not isinstance(key.value, Word) or position + 1 == len(rest):
                raise _misuse(key.line, kind, _STATEMENTS)
            if key.value.name not in _OPTIONS[kind]:
                raise unknown(key.line, f"option of a {kind}", key.value.name, _OPTIONS[kind])
            if key.value.name in options:
                raise PolicyError(key.line, f"`{key.value.name}` is given twice")
            options[key.value.name] = rest[position + 1]
        if _OPTIONS[kind][0] not in options:
            raise _misuse(line, kind, _STATEMENTS)
        return Rule(
            kind,
            name,
            _prose(reason),
            hint=_prose(options[":hint"]) if ":hint" in options else "",
            when=self._typed(options[":when"], BOOL) if ":when" in options else TRUE,
            require=self._typed(options[":require"], BOOL) if ":require" in options else None,
        )

    def _typed(self, form: Form, expected: Type) -> Expression:
        found = self._type_of(form)
        if found is None:
            return Constant(_constant(form, expected))
        if found.base is not expected.base:
            what = f"`{form.value.name}`" if isinstance(form.value, Word) else "this test"
            raise PolicyError(form.line, f"{what} has type {found.name}, but {expected.name} is needed here")
        return self._fact(form) if _is_word(form) else self._test(form)

    def _type_of(self, form: Form) -> Type | None:
        """None for a constant, which takes its type from what it is compared with."""
        if isinstance(form.value, list):
            return BOOL
        return self._fact(form).type if _literal(form) is None else None

    def _test(self, form: Form) -> Expression:
        head, arguments = _split(form, _TESTS, "test")
        first, rest = arguments[0], arguments[1:]
        match head:
            case "is":
                return Is(self._someone(first))
            case "within":
                if (domain := _prose(first)) not in self._domains:
                    raise unknown(first.line, "domain", domain, self._domains)
                return Within(domain)
            case "carries":
                return Carries(self._fact(first))
            case "one-of":
                fact = self._fact(first)
                return OneOf(fact, tuple(_constant(item, fact.type) for item in rest))
            case "matches":
                fact = self._fact(first)
                if fact.type not in (values.ACTION, values.HOSTNAME):
                    raise PolicyError(first.line, "only `action` and hostnames have patterns; use `one-of`")
                patterns = [checked_pattern(fact.type, _prose(item), item.line) for item in rest]
                return Matches(fact, tuple(patterns))
            case "=" | "/=":
                compared = self._type_of(first) or self._type_of(rest[0])
                if compared is None:
                    raise PolicyError(form.line, "this compares two constants; a fact's name takes no quotes")
            case _:
                compared = BOOL if head in _CONNECTIVES else INT
        return Call(head, tuple(self._typed(argument, compared) for argument in arguments))

    def _fact(self, form: Form) -> Fact:
        if (name := _name(form)) not in self.facts:
            raise unknown(form.line, "fact", name, self.facts)
        return self.facts[name]

    def _someone(self, form: Form) -> str:
        if (name := _name(form)) not in self._who:
            raise unknown(form.line, "kind, role or group", name, self._who)
        return name


def checked_pattern(type_: Type, text: str, line: int) -> str:
    try:
        return values.pattern(type_, text)
    except Invalid as error:
        raise PolicyError(line, f"{quote(text[:MAX_NAME])} can match nothing: {error}") from None


def _split(form: Form, shapes: _Shapes, what: str) -> tuple[str, list[Form]]:
    """The head of a list and its arguments, of which there are as many as it takes."""
    if not isinstance(form.value, list) or not form.value or not isinstance(form.value[0].value, Word):
        raise PolicyError(
            form.line, f"expected `(` and one of: {' '.join(shapes)} (a comment starts with `;`)"
        )
    head, arguments = form.value[0].value.name, form.value[1:]
    if head not in shapes:
        raise unknown(form.line, what, head, shapes)
    _, fewest, most = shapes[head]
    if not fewest <= len(arguments) <= (most or len(arguments)):
        raise _misuse(form.line, head, shapes)
    return head, arguments


def _misuse(line: int, head: str, shapes: _Shapes) -> PolicyError:
    return PolicyError(line, f"`{head}` is written ({head} {shapes[head][0]})")


def _is_word(form: Form) -> bool:
    return isinstance(form.value, Word)


def _name(form: Form) -> str:
    if not isinstance(form.value, Word):
        raise PolicyError(form.line, "expected a name, without quotes or parentheses")
    name = form.value.name
    if len(name) > MAX_NAME or not (name[0].isalpha() and name.replace("-", "_").isidentifier()):
        raise PolicyError(
            form.line,
            f"`{name[:MAX_NAME]}` is neither a whole number nor a name (a letter, then letters, digits, "
            f"- or _, up to {MAX_NAME}); a string needs double quotes",
        )
    return name


def _type(form: Form) -> Type:
    if isinstance(form.value, list):
        head, choices = _split(form, {"one-of": ('"choice"…', 1, None)}, "type")
        return Type(head, str, tuple(str(_constant(choice, STR)) for choice in choices))
    if (name := _name(form)) not in values.DECLARABLE:
        raise unknown(form.line, "type", name, values.DECLARABLE)
    return values.DECLARABLE[name]


def _literal(form: Form) -> Value | None:
    if isinstance(form.value, Word):
        return _TRUTHS.get(form.value.name)
    return None if isinstance(form.value, list) else form.value


def _constant(form: Form, type_: Type) -> Value:
    value = _literal(form)
    if value is None:
        raise PolicyError(form.line, "expected a string in double quotes, a whole number, true or false")
    try:
        return values.canonical(type_, value)
    except Invalid as error:
        raise PolicyError(form.line, f"`{str(value)[:MAX_NAME]}` does not fit here: {error}") from None


def _prose(form: Form) -> str:
    """A string whose line breaks and indentation mean nothing."""
    if not isinstance(form.value, str):
        raise PolicyError(form.line, "expected a string in double quotes")
    return " ".join(form.value.split())
