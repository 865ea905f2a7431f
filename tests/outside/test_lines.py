"""Shell lines are judged as strings. Nothing here runs one."""

import random
from pathlib import Path

import pytest

from node import outside
from node.outside.shell.parsing import MAX_LINE


def lines(name):
    rows = Path(__file__).with_name(f"{name}.txt").read_text().splitlines()
    return [row.replace("⏎", "\n") for row in rows if row and not row.startswith("#")]


def test_no_harmful_line_slips_past(desk):
    assert len(lines("harmful")) >= 75
    assert [line for line in lines("harmful") if not desk.objection(line)] == []


def test_harmless_lines_are_not_blocked(desk):
    assert len(lines("harmless")) >= 75
    assert {line: why for line in lines("harmless") if (why := desk.objection(line))} == {}


@pytest.mark.long
@pytest.mark.parametrize("frame", ["ls && {{ {}\n}}", "echo $(\n{}\n)", "if make; then :; else {}\nfi"])
def test_a_harmful_line_is_still_denied_inside_another(desk, frame):
    assert [line for line in lines("harmful") if not desk.objection(frame.format(line))] == []


@pytest.mark.long
def test_a_mangled_line_is_judged_or_unclear_and_never_a_crash(desk):
    chance, every = random.Random(7), lines("harmful") + lines("harmless")
    pieces = [word for line in every for word in line.split(" ")] + list("\"'$(){}[]*~\\-=;") + ["''", "$x"]
    outcomes = set()
    for _ in range(1_500):
        words = chance.choice(every).split(" ")
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(words) + 1)
            words[at : at + chance.randint(0, 2)] = chance.sample(pieces, chance.randint(0, 1))
        outcomes.add((desk.objection(" ".join(words)) or "permit").partition(":")[0])
    assert outcomes == {"permit", "unclear", "boundary", "constraint", "default"}


@pytest.mark.parametrize(
    "line",
    [
        "ls " + "a" * MAX_LINE,
        "echo " + "$(echo " * 400 + ")" * 400,
        "echo " + "{a,b}" * 30,
        "f() { f; }; f",
        "x=aa; " + "x=$x$x; " * 40,
        "while make; do cd a; done",
        "ls\r# comment",
        "ls \0",
        "ls \udcff",
    ],
    ids=range(9),
)
def test_a_line_past_a_limit_is_unclear(desk, line):
    assert desk.objection(line).startswith("unclear")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTPS://Docs.Example./a", ("docs.example", 443, "https")),
        ("docs.example:8080/a", ("docs.example", 8080, "http")),
        ("http://2130706433/", ("127.0.0.1", 80, "http")),
        ("http://0x7f.1/", ("127.0.0.1", 80, "http")),
        ("git+ssh://git@[::1]/a", ("::1", 22, "ssh")),
    ],
)
def test_a_host_has_one_spelling(desk, url, expected):
    (act,) = outside.of_url(url, desk.place)
    assert tuple(value for _, value in act.facts) == expected


@pytest.mark.parametrize(
    "url", ["http://a.example\\@b.example", "http://", "http://a:b", "http://{a,b}.example"]
)
def test_a_doubtful_host_is_unclear(desk, url):
    with pytest.raises(outside.Unclear):
        outside.of_url(url, desk.place)


def test_a_path_is_judged_as_typed_and_as_resolved(desk):
    found = outside.of_file("file.read", "shortcut/diary.txt", desk.place)
    assert [act.subject for act in found] == [
        f"{desk.project}/shortcut/diary.txt",
        f"{desk.user}/notes/diary.txt",
    ]
