"""Reading the manual's pages, finding in the code what they name, and running what they show."""

import pkgutil
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.node.commands import User

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
PACKAGES = ("dag", "identity", "governance", "relay", "node")


def text(page):
    return (ROOT / page).read_text()


def section(page, heading):
    return re.split(r"(?m)^## ", text(page).split(f"\n## {heading}\n")[1])[0]


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", text(page), re.DOTALL)


def scripts(page):
    """What a page has its reader type: each `sh` block, and the lines after a prompt in each `console` block."""
    return [
        "".join(re.findall(r"(?m)^\$ (.*\n)", block)) if block.startswith("$ ") else block
        for block in blocks(page, "sh|console")
    ]


def rows(markdown):
    """The cells of every table, without their headings."""
    for body in re.findall(r"(?m)^\|---.*\n((?:\|.*\n)+)", markdown):
        yield from ([cell.strip() for cell in line.strip("|").split("|")] for line in body.splitlines())


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def named(name):
    """What a dotted name stands for."""
    return pkgutil.resolve_name(name)


@cache
def sources():
    """The product's text, by module."""
    files = (file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    return {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file.read_text()
        for file in files
    }


def run(folder, *command, **variables):
    """What a program prints, with this environment's `passepartout` on its path and no home unless one is given."""
    env = User(folder / "no home").env | variables
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
