"""Nothing is called proved unless ACL2 proved it."""

import re
import shutil
from pathlib import Path

import pytest

from node.gate import Policy, default_policy_text
from node.gate.acl2 import Acl2Error, claims, process

SHIPPED = Policy.parse(default_policy_text())
CERTIFICATES = "for book in *.lisp; do touch ${book%.lisp}.cert; done"


@pytest.fixture
def impostor(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "acl2"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("ACL2", str(program))

    return install


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo Q.E.D.", "did not certify the book `values`"),
        (r"printf 'ACL2 Error \033[2J in\n  X'", r"It said: 'ACL2 Error \\x1b\[2J in X'"),
        (CERTIFICATES, "gave no answer"),
        (f"{CERTIFICATES}; echo '(2 0' > answer", "gave no answer"),
        (f"{CERTIFICATES}; echo '(2 1 0)' > answer", "accepted a false theorem"),
        (f"{CERTIFICATES}; echo '(2 many)' > answer", "failed on an easy theorem"),
        (f"{CERTIFICATES}; echo NIL > answer", "failed on an easy theorem"),
    ],
)
def test_a_program_that_only_seems_to_be_acl2_proves_nothing(impostor, script, cause):
    impostor(script)
    with pytest.raises(Acl2Error, match=cause):
        claims.theorems(SHIPPED, ["nil"])


def test_an_acl2_that_hangs_is_stopped(impostor, monkeypatch):
    impostor("exec sleep 60")
    monkeypatch.setattr(process, "TIMEOUT", 0.1)
    with pytest.raises(Acl2Error, match="did not finish"):
        claims.theorems(SHIPPED, [])


def test_a_missing_acl2_says_how_to_get_one(monkeypatch, tmp_path):
    monkeypatch.setenv("ACL2", str(tmp_path / "absent"))
    with pytest.raises(Acl2Error, match="not found") as raised:
        claims.theorems(SHIPPED, [])
    assert "apt install acl2" in raised.value.hint


@pytest.mark.usefixtures("real_acl2")
def test_a_book_with_a_false_theorem_gets_no_certificate():
    with pytest.raises(Acl2Error, match="did not certify the book `policy`"):
        process.certify([], ["(defthm canary (equal (append x y) (append y x)) :rule-classes nil)"], "nil")


@pytest.mark.long
@pytest.mark.usefixtures("real_acl2")
@pytest.mark.parametrize(
    ("right", "wrong", "law"),
    [
        (
            "(not (equal decision :open))",
            "(member decision '(:permitted :boundary :forbid :error))",
            "ORACLE",
        ),
        ("((equal answer :permit) :permitted)", "(answer :permitted)", "CLEAR-YES"),
        ("((some-rule-fails :permit rules request vocabulary) :error)", "", "ERRORS-DENY"),
        (
            "(forbid (if",
            "((first-word :permit rules request vocabulary) :permitted) (forbid (if",
            "FORBIDS-BIND",
        ),
    ],
)
def test_the_laws_fail_on_a_gate_that_breaks_them(tmp_path, monkeypatch, right, wrong, law):
    books = shutil.copytree(process.BOOKS, tmp_path / "books")
    model = (books / "layers.lisp").read_text()
    assert model.count(right) == 1
    (books / "layers.lisp").write_text(model.replace(right, wrong))
    monkeypatch.setattr(process, "BOOKS", books)
    with pytest.raises(Acl2Error, match=f"did not certify the book `laws`.*{law}"):
        process.certify([*claims.MODEL, "laws"], [], "nil")


def test_the_manual_lists_the_laws_that_the_book_proves():
    manual = (Path(__file__).parents[3] / "docs" / "acl2.md").read_text()
    laws = re.findall(r"^\(defthm (\S+)", (process.BOOKS / "laws.lisp").read_text(), re.MULTILINE)
    assert laws == re.findall(r"^\| `(\w+-[\w-]+)` \|", manual, re.MULTILINE) != []
