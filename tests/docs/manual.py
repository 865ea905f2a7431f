"""Reading the manual's pages, and finding in the code what they name."""

import pkgutil
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
PACKAGES = ("dag", "identity", "governance", "relay", "node")


def text(page):
    return (ROOT / page).read_text()


def section(page, heading):
    return re.split(r"(?m)^## ", text(page).split(f"\n## {heading}\n")[1])[0]


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", text(page), re.DOTALL)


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
