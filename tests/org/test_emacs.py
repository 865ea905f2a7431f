"""A real Emacs reads generated files as we do, and finds nothing but text in what we quote."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from node import org
from tests.org.samples import LINES, SAVED, TRICKS, outline

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not shutil.which("emacs"), reason="Emacs is not installed"),
]

OURS = {"headline", "section", "property-drawer", "node-property", "fixed-width"}
TYPOGRAPHY = {
    "bold",
    "italic",
    "underline",
    "strike-through",
    "subscript",
    "superscript",
    "entity",
    "latex-fragment",
}


def emacs(folder, contents):
    paths = [folder / f"{number}.org" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    command = ["emacs", "-Q", "--batch", "--load", Path(__file__).with_name("outline.el"), *paths]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
    return zip(contents, map(json.loads, done.stdout.splitlines()), strict=True)


def test_outlines(tmp_path):
    rng = random.Random(0)
    texts = ["\n".join(rng.choices(LINES, k=25)) + "\n" for _ in range(210)]
    for content, read in emacs(tmp_path, [rng.choice(list(SAVED.values()))(text) for text in texts]):
        assert outline(org.scan(content)) == read["headings"], content


def test_quoted_text_is_inert(tmp_path):
    rng = random.Random(0)
    texts = [*TRICKS, *("".join(rng.choices(TRICKS, k=4)) for _ in range(150))]
    splices = [org.append_entry(org.scan(b""), text, text, properties={"FROM": text}) for text in texts]
    for content, read in emacs(tmp_path, [splice.new for splice in splices]):
        (heading,) = read["headings"]
        assert (heading["todo"], heading["tags"], heading["id"], read["variables"]) == (None, [], None, None)
        assert set(read["kinds"]) <= OURS | TYPOGRAPHY, content
        assert read["kinds"].count("node-property") == 1


def test_the_same_text_unquoted_is_not(tmp_path):
    ((_, read),) = emacs(tmp_path, [b"* -*- a: b -*- src_sh{ls}\n"])
    assert read["variables"]
    assert "inline-src-block" in read["kinds"]
