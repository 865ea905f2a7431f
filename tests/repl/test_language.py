"""The language itself, with no node behind it."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node import BadInput, NodeError
from node.lisp import Environment, Limits, Malformed, evaluate, show
from node.lisp.completion import complete, usage
from node.lisp.manual import HELPS, manual
from node.lisp.notation import Opened
from tests.repl.conftest import CATALOGUE

SMALL = Limits(steps=20_000, calls=3)


async def echo(action):
    return action


def value(text, **options):
    return evaluate(text, echo, CATALOGUE, limits=SMALL, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", None),
        ("(+ 1 2.5) ; a comment", 3.5),
        ("(list (- 3) (- 7 2 1) (* 2 3) (/ 1 4) (+))", [-3, 4, 6, 0.25, 0]),
        (r'"a\n\"é\" \\ ; ("', 'a\n"é" \\ ; ('),
        ('(list (if "" 1 2) (if (record :items ()) 1) (and 1 2) (or nil 3) (not 0))', [2, None, 2, 3, True]),
        ("(or 1 (unknown))", 1),
        ("(let ((a 1) (f (fn () a)) (a 2)) (list a (f)))", [2, 1]),
        ("(def f (fn (n) (if (< n 2) 1 (* n (f (- n 1)))))) (f 10)", 3_628_800),
        ("(-> (list 3 1 2) (sort-by -) (filter (fn (n) (> n 1))) (reduce + 10))", 15),
        ('(map :a (record :items (list (record :a 1) (record "a" 2)) :cut false))', [1, 2]),
        ("(get (record :a (list 1 (record :b 2))) :a -1 :b)", 2),
        ("(:a (first ()))", None),
        ("(pick (merge (record :a 1 :b 2) (record :a 3)) :a)", {"a": 3}),
        ('(join "," (distinct (concat (split " " "a b") (list "a" 1))))', "a,b,1"),
        ('(list (take 2 "abc") (drop 2 (list 1 2 3)) (last (reverse (list 1 2))))', ["ab", [3], 1]),
        ('(contains (lower "LUNCH") "un")', True),
        ('(parse-json (json (record :a (list nil "é"))))', {"a": [None, "é"]}),
        ('(< (ago "1d") (from-now "1d"))', True),
        ("(try (unknown) (:code error))", "unknown_name"),
        ("(list + message.send)", ["#<function +>", "#<function message.send>"]),
        ('(pick (message.send "bob" "hi" :reply-to "x") :who :reply_to)', {"who": "bob", "reply_to": "x"}),
        ('(:text (-> "hi" (message.send "bob" :wait true)))', "hi"),
        ('(map :id (map message.show (list "a" "b")))', ["a", "b"]),
    ],
)
async def test_values(text, expected):
    assert await value(text) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("(mesage.send)", "Did you mean `message.send`?"),
        ("(message.send)", "missing required field `who`"),
        ('(message.send "bob" :txet "x")', "there is no `txet`"),
        ('(message.send "bob" :wait)', "needs one value"),
        ('(message.send "bob" :wait :notarize true)', "needs one value"),
        ('(message.send "bob" :who "eve")', "given twice"),
        ('(message.send "bob" :files (list (record :nmae "x")))', "there is no `nmae`"),
        ('(message.show "a" "b")', "at most 1"),
        ("(message.inbox :limit 0)", ">= 1"),
        ("(message.show +)", "Bad arguments"),
        ('message.show "a"', "goes in parentheses"),
        ("(:titel (record :title 1))", "Did you mean `title`?"),
        ("(1 2)", "not a function"),
        ("((fn (a) a))", "It takes (a)"),
        ("(let (a 1) a)", "(let ((NAME X)...)"),
        ("(def map 1)", "built in"),
        ("(/ 1 0)", "division by zero"),
        ('(< 1 "a")', "needs a number"),
        ("(count)", "(count LIST)"),
        ('(parse-json "{")', "truncated"),
        ("'(1 2)", "(list 1 2)"),
        ('\n"C:\\Users"', "Line 2"),
        (r'"\ud800"', "not valid Unicode"),
        ("1e999", "too large"),
        ("(" * 40, "nested more than 32"),
    ],
)
async def test_mistakes_are_explained(text, said):
    with pytest.raises(BadInput) as raised:
        await value(text)
    assert said in f"{raised.value.message} {raised.value.hint}"
    assert raised.value.hint


MANY = "(list " + "1 " * 100 + ")"


@pytest.mark.parametrize(
    "text",
    [
        "(def f (fn () (f))) (f)",
        "(def f (fn (x) (try (-> (list x) (sort-by f)) 0))) (f 1)",
        "(def f (fn (n) (if n (do (f (- n 1)) (f (- n 1)))))) (f 15)",
        f"(reduce (fn (a _) (list a a)) 1 {MANY})",
        f"(reduce (fn (a _) (list a)) 1 {MANY})",
        f'(reduce (fn (a _) (str a a)) "x" {MANY})',
        f"(map (fn (_) (try (home.id))) {MANY})",
        f"(map (fn (_) (help)) {MANY})",
    ],
)
async def test_what_would_run_away_is_stopped(text):
    with pytest.raises(BadInput) as raised:
        await value(text)
    assert raised.value.code == "limit"


async def test_a_long_evaluation_can_be_cancelled():
    endless = "(def f (fn (n) (if n (do (f (- n 1)) (f (- n 1)))))) (f 19)"
    task = asyncio.create_task(evaluate(endless, echo, CATALOGUE))
    await asyncio.sleep(0)
    assert task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


async def test_nothing_runs_unless_all_can_be_read():
    with pytest.raises(Malformed):
        await evaluate("(home.id) (home.id", pytest.fail, CATALOGUE)


async def test_a_value_is_never_run():
    words = '") (store.remove "/'
    assert (await value('(message.send "bob" words)', names={"words": words}))["text"] == words


DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**17), 10**17) | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=12,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(DATA, st.sampled_from([None, 20]))
def test_what_is_shown_reads_back(data, width):
    assert asyncio.run(value(show(data, width))) == data


FORMS = st.recursive(
    st.sampled_from([*HELPS, "store.put", "x", ":a", "0", "-1", "1e300", '"a"', '""', "nil", "true", "(x)"]),
    lambda inner: st.builds(
        lambda head, rest: f"({head} {' '.join(rest)})",
        st.sampled_from(list(HELPS)),
        st.lists(inner, max_size=3),
    ),
    max_leaves=6,
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(FORMS)
def test_any_form_gives_data_or_an_explained_error(text):
    try:
        result = asyncio.run(value(text, names={"x": [{"a": 1}]}))
    except NodeError as error:
        assert error.status in (1, 2)  # noqa: PT017
    else:
        assert asyncio.run(value(show(result))) == result


def test_a_reader_of_lines_knows_when_to_wait():
    opened, waits = Opened(), []
    for line in ['(a "b) ; \\"\n', '(" ; )\n', ")\n"]:
        waits.append(opened := opened.after(line))
    assert waits == [Opened(1, string=True), Opened(1), Opened()]


@pytest.mark.parametrize(
    ("before", "words"),
    [
        ("(message.se", ["message.search", "message.send"]),
        ("(map (mark-r", ["message.mark-read"]),
        ("(count mi", ["mine"]),
        ('(store.remove "a" :', [":path", ":recursive", ":purge"]),
        ('(store.remove (str "a") :purge true :p', [":path"]),
        ('(store.remove "message.se', []),
        ("; message.se", []),
    ],
)
async def test_completion(before, words):
    environment = Environment(echo, CATALOGUE.only(lambda entry: entry.name.startswith(("mes", "sto"))))
    await environment.evaluate("(def mine 1)")
    assert [offer.word for offer in complete(environment, before)[1]] == words


def test_help():
    assert usage(Environment(echo, CATALOGUE), '(map (message.show (str "a") ') == "(message.show id)"
    assert "(store.put path [:data] [:uploaded])\n    Write a record" in manual(CATALOGUE, "store")
    assert "message.inbox" in manual(CATALOGUE, "received messages")
    assert all(f"effect  {entry.effect}" in manual(CATALOGUE, name) for name, entry in CATALOGUE.items())
