"""S-expressions to the typed tree. Every name must be known, so that a slip cannot switch a rule off.

Declarations, roles, groups and relations hold throughout the policy, wherever they stand.
"""

from collections.abc import Collection, Iterable

from node.gate import constants, values
from node.gate.errors import PolicyError, unknown
from node.gate.reader import Form, Word
from node.gate.request import KINDS
from node.gate.syntax import (
    TRUE,
    Call,
    Carries,
    Constant,
    Declaration,
    Expression,
    Fact,
    Group,
    HasSegment,
    HasWord,
    Is,
    Matches,
    OneOf,
    Related,
    Relation,
    Role,
    Rule,
    Selector,
    Starts,
    Statement,
    Under,
    Within,
)
from node.gate.tree import tilde
from node.gate.values import BOOL, INT, PATH, PRINCIPAL, STR, WORDS, Type

MAX_NAME = 80

# Each form: how it is written, and the fewest and most arguments that it takes.
_Shapes = dict[str, tuple[str, int, int | None]]
_STATEMENTS: _Shapes = {
    "boundary": (
        'NAME "reason" [:when TEST] :require TEST [:conjecture TEST] [:spares-owner] [:hint "next step"]',
        2,
        None,
    ),
    "permit": ('NAME "reason" :when TEST', 2, None),
    "forbid": ('NAME "reason" :when TEST [:hint "next step"]', 2, None),
    "declare": ("FACT TYPE", 2, 2),
    "role": ("NAME", 1, 1),
    "group": ("NAME MEMBER…", 1, None),
    "relation": ('NAME ("from" "to")…', 1, None),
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
    "under": ('FACT "/folder"…', 2, None),
    "has-segment": ('FACT "name"…', 2, None),
    "starts": ('FACT "first words"…', 2, None),
    "has-word": ('FACT "word"…', 2, None),
    "related": ("RELATION FACT VALUE", 3, 3),
    "carries": ("FACT", 1, 1),
    "is": ("NAME", 1, 1),
    "within": ('"domain"', 1, 1),
}
# The options of each kind of rule. The first is required.
_OPTIONS = {
    "boundary": (":require", ":when", ":hint", ":conjecture", ":spares-owner"),
    "permit": (":when",),
    "forbid": (":when", ":hint"),
}
_SUBJECTS = {
    "under": PATH,
    "has-segment": PATH,
    "starts": WORDS,
    "has-word": WORDS,
}  # the type of each one's fact


class Checker:
    """Knows the names that a policy's forms introduce, and checks those forms."""

    def __init__(self, forms: Iterable[Form], domains: Collection[str]) -> None:
        self.facts = {name: Fact(name, type_) for name, type_ in values.BUILT_IN.items()}
        self.tilde: tuple[str, ...] = ()  # what `~` stands for, once a path has needed it
        self._domains = domains
        self._relations: set[str] = set()
        self._in_boundary = False
        self._who = dict.fromkeys(KINDS, "kind of principal")
        rules: dict[str, int] = {}
        for form in forms:
            head, arguments = _split(form, _STATEMENTS, "form")
            name = _name(arguments[0])
            if head == "declare":
                fact = Fact(name, _type(arguments[1]))
                if name in constants.TRUTHS or self.facts.setdefault(name, fact) != fact:
                    raise PolicyError(form.line, f"`{name}` already has another type")
            elif head in ("role", "group"):
                if self._who.setdefault(name, head) != head:
                    raise PolicyError(form.line, f"`{name}` is already a {self._who[name]}")
            elif head == "relation":
                self._relations.add(name)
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
                principals = [str(constants.constant(item, PRINCIPAL)) for item in rest if not _is_word(item)]
                includes = [self._someone(item) for item in rest if _is_word(item)]
                return Group(name, tuple(principals), tuple(includes))
            case "relation":
                return Relation(name, tuple(map(_link, rest)))
        return self._rule(head, name, rest[0], rest[1:], form.line)

    def selector(self, head: str, fact: Fact, items: list[Form]) -> Selector:
        """A test that a heading's property can make too."""
        if head == "under":
            return Under(fact, tuple(path for item in items for path in self._paths(item)))
        if head == "starts":
            return Starts(fact, tuple(map(constants.prefix, items)))
        return Matches(
            fact, tuple(constants.pattern(fact.type, constants.prose(item), item.line) for item in items)
        )

    def _rule(self, kind: str, name: str, reason: Form, rest: list[Form], line: int) -> Rule:
        options: dict[str, Form] = {}
        if not isinstance(reason.value, str) or not constants.prose(reason):
            raise _misuse(reason.line, kind, _STATEMENTS)
        waiting = rest[::-1]
        while waiting:
            key = waiting.pop()
            if key.value == Word(":spares-owner") and not (
                waiting and constants.literal(waiting[-1]) is not None
            ):
                waiting.append(Form(Word("true"), key.line))
            if not isinstance(key.value, Word) or not waiting:
                raise _misuse(key.line, kind, _STATEMENTS)
            if key.value.name not in _OPTIONS[kind]:
                raise unknown(key.line, f"option of a {kind}", key.value.name, _OPTIONS[kind])
            if key.value.name in options:
                raise PolicyError(key.line, f"`{key.value.name}` is given twice")
            options[key.value.name] = waiting.pop()
        if _OPTIONS[kind][0] not in options:
            raise _misuse(line, kind, _STATEMENTS)
        self._in_boundary = kind == "boundary"
        return Rule(
            kind,
            name,
            constants.prose(reason),
            hint=constants.prose(options[":hint"]) if ":hint" in options else "",
            when=self._typed(options[":when"], BOOL) if ":when" in options else TRUE,
            require=self._typed(options[":require"], BOOL) if ":require" in options else None,
            conjecture=self._typed(options[":conjecture"], BOOL) if ":conjecture" in options else None,
            spares_owner=":spares-owner" in options
            and bool(constants.constant(options[":spares-owner"], BOOL)),
        )

    def _typed(self, form: Form, expected: Type) -> Expression:
        found = self._type_of(form)
        if found is None:
            return Constant(self._paths(form)[0] if expected == PATH else constants.constant(form, expected))
        if found.base is not expected.base or (found != expected and {found, expected} & {PATH, WORDS}):
            what = f"`{form.value.name}`" if isinstance(form.value, Word) else "this test"
            raise PolicyError(form.line, f"{what} has type {found.name}, but {expected.name} is needed here")
        return self._fact(form) if _is_word(form) else self._test(form)

    def _type_of(self, form: Form) -> Type | None:
        """None for a constant, which takes its type from what it is compared with."""
        if isinstance(form.value, list):
            return BOOL
        return self._fact(form).type if constants.literal(form) is None else None

    def _test(self, form: Form) -> Expression:
        head, arguments = _split(form, _TESTS, "test")
        first, rest = arguments[0], arguments[1:]
        match head:
            case "is":
                return Is(self._someone(first))
            case "within":
                if (domain := constants.prose(first)) not in self._domains:
                    raise unknown(first.line, "domain", domain, self._domains)
                return Within(domain)
            case "carries":
                return Carries(self._fact(first))
            case "one-of":
                fact = self._fact(first)
                if fact.type == PATH:
                    return OneOf(fact, tuple(path for item in rest for path in self._paths(item)))
                return OneOf(fact, tuple(constants.constant(item, fact.type) for item in rest))
            case "matches":
                fact = self._fact(first)
                if fact.type not in (values.ACTION, values.HOSTNAME):
                    raise PolicyError(first.line, "only `action` and hostnames have patterns; use `one-of`")
                return self.selector(head, fact, rest)
            case "under" | "starts":
                return self.selector(head, self._subject(head, first), rest)
            case "has-segment":
                return HasSegment(self._subject(head, first), tuple(map(constants.segment, rest)))
            case "has-word":
                return HasWord(self._subject(head, first), tuple(map(constants.word, rest)))
            case "related":
                return self._related(*arguments)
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

    def _subject(self, head: str, form: Form) -> Fact:
        if (fact := self._fact(form)).type != _SUBJECTS[head]:
            cause = f"`{fact.name}` has type {fact.type.name}, but `{head}` needs {_SUBJECTS[head].name}"
            raise PolicyError(form.line, cause)
        return fact

    def _related(self, name: Form, source: Form, target: Form) -> Related:
        if self._in_boundary:
            cause = "a boundary cannot use `related`: its proof must hold as links change; write a forbid"
            raise PolicyError(name.line, cause)
        if (relation := _name(name)) not in self._relations:
            raise unknown(name.line, "relation", relation, self._relations)
        start = self._fact(source)
        goal = self._fact(target) if _is_word(target) else Constant(constants.constant(target, STR))
        for side in (start, goal):
            if isinstance(side, Fact) and side.type not in (STR, PRINCIPAL, values.ACTION):
                raise PolicyError(name.line, f"`{side.name}` has type {side.type.name}, but links join text")
        return Related(relation, start, goal)

    def _paths(self, form: Form) -> list[str]:
        """Each spelling of a path: one, unless it starts with `~` and a symbolic link leads there."""
        text = str(constants.constant(form, STR))
        if "*" in text:
            raise PolicyError(form.line, "a path has no `*`; name the folder, or use `has-segment`")
        if text.partition("/")[0] != "~":
            return [str(constants.constant(form, PATH))]
        self.tilde = self.tilde or tilde()
        return [
            str(constants.constant(Form(f"{folder}/{text[1:]}", form.line), PATH)) for folder in self.tilde
        ]

    def _someone(self, form: Form) -> str:
        if (name := _name(form)) not in self._who:
            raise unknown(form.line, "kind, role or group", name, self._who)
        return name


def _link(form: Form) -> tuple[str, str]:
    match form.value:
        case [Form(str(source)), Form(str(target))]:
            return source, target
    raise _misuse(form.line, "relation", _STATEMENTS)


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
        return Type(head, tuple(str(constants.constant(choice, STR)) for choice in choices))
    if (name := _name(form)) not in values.DECLARABLE:
        raise unknown(form.line, "type", name, values.DECLARABLE)
    return values.DECLARABLE[name]
