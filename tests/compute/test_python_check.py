"""What is refused before it is ordered. None of this builds the guest."""

import importlib.metadata
import re
from pathlib import Path

import pytest

from node.compute import prepare, python
from node.compute.job import MAX_SCRIPT
from node.compute.python_check import MODULES, check_script
from node.errors import BadInput, HomeTrouble

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (b"import json\nimport numpy as np", "numpy (line 2)"),
        (b"import os, socket\nimport scipy.stats\nimport socket", "socket (line 1), scipy.stats (line 2)."),
        (b"def f():\n    from helpers import g", "helpers (line 2)"),
        (b"from . import sibling", ". (line 1)"),
        (b"from urllib import parse, request", "urllib.request (line 1)"),
        (b"from concurrent.futures import ProcessPoolExecutor", "concurrent.futures (line 1)"),
        (b"import json.nonesuch", "json.nonesuch"),
        (b"try:\n    import numpy\nexcept KeyError:\n    pass", "numpy"),
        (b"try:\n    import ujson\nexcept ImportError:\n    import simplejson", ": simplejson (line 4)."),
        (b"x = 1\nprint 'x'", "sweep.py, line 2: Missing parentheses"),
        (b"\nreturn 1", "line 2: 'return' outside function"),
        (b"print('caf\xe9')", "utf-8"),
        ("print(1)".encode("utf-16"), "sweep.py"),
        (b"# coding: nonesuch", "unknown encoding"),
        pytest.param(b"x = " + b"-" * 100_000 + b"1", "sweep.py", id="deep"),
        pytest.param(b"#" * (MAX_SCRIPT + 1), "larger than a script may be", id="large"),
    ],
)
def test_a_script_that_could_not_start_is_refused(source, said):
    with pytest.raises(BadInput, match=re.escape(said)) as refusal:
        prepare("sweep.py", source)
    assert refusal.value.hint


@pytest.mark.parametrize(
    "source",
    [
        b"from os import path\nfrom urllib import parse\nimport xml.etree.ElementTree as tree",
        b"try:\n    import numpy\nexcept (OSError, ImportError):\n    numpy = None",
        b"import typing\nif typing.TYPE_CHECKING:\n    import numpy",
        b"\xef\xbb\xbfimport json\r\nprint('\\d')\r\n",
        b"# coding: latin-1\nprint('caf\xe9')",
        *(path.read_bytes() for path in sorted(ROOT.glob("examples/jobs/*.py"))),
    ],
    ids=lambda source: repr(source[:24]),
)
def test_a_script_that_could_start_is_refused_only_for_an_import_added_to_it(source):
    check_script("sweep.py", source)
    with pytest.raises(BadInput, match=r"have: pandas \(line \d+\)\.$"):
        check_script("sweep.py", source + b"\nimport pandas\n")


def test_the_manual_lists_the_modules():
    section = (ROOT / "docs/python-jobs.md").read_text().partition("## Modules")[2].partition("\n## ")[0]
    listed = {
        name for row in re.findall(r"^\|.*", section, re.MULTILINE) for name in re.findall("`(.+?)`", row)
    }
    assert listed == {name for name in MODULES if name.rpartition(".")[0] not in MODULES} - {"__main__"}


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    def missing(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "version", missing)
    with pytest.raises(BadInput, match="componentize-py") as refusal:
        python.guest(tmp_path)
    assert "[python]" in refusal.value.hint


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    pytest.importorskip("componentize_py")
    (tmp_path / "file").touch()
    with pytest.raises(HomeTrouble, match="Cannot keep the Python guest"):
        python.guest(tmp_path / "file")


def test_a_guest_is_built_once_and_again_if_it_is_damaged(tmp_path, monkeypatch):
    pytest.importorskip("componentize_py")
    builds = iter([b"first", b"second"])
    monkeypatch.setattr(python, "_componentize", lambda work: (work / "guest.wasm").write_bytes(next(builds)))
    assert python.guest(tmp_path) == python.guest(tmp_path) == b"first"
    [kept] = tmp_path.rglob("*.wasm")
    kept.write_bytes(b"fir")
    assert python.guest(tmp_path) == python.guest(tmp_path) == b"second"
