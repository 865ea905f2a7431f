"""The README's commands and the manual's programs are run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.node.commands import User

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(folder, *command, **variables):
    env = User(folder / "no home").env | variables
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme(server, tmp_path):
    script = blocks("README.md", "sh")[1].replace("http://127.0.0.1:8470", server.url)
    assert "The proof is valid." in run(tmp_path, "sh", "-ec", script)
    assert "rent" not in (tmp_path / "proof.json").read_text()


def test_the_client_and_a_service_from_its_entry_point(server, tmp_path):
    program, declarations, handlers = blocks("docs/python.md", "python")
    assert run(tmp_path, sys.executable, "-c", program, server.url) == "Ben: Hello\nreceived: True\n"

    site = tmp_path / "site"
    for name, text in {
        "notes/__init__.py": declarations,
        "notes/handlers.py": handlers,
        "notes-1.dist-info/METADATA": "Name: notes\nVersion: 1\n",
        "notes-1.dist-info/entry_points.txt": "[passepartout.services]\nnotes = notes:service\n",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    use = """if True:
        import asyncio, node, notes
        async def main():
            async with node.Client.open("ann") as ann:
                print(await ann.call(notes.AddNote("milk")))
        asyncio.run(main())"""
    assert run(tmp_path, sys.executable, "-c", use, PYTHONPATH=str(site)) == "1\n"
    ann = User(tmp_path / "ann")
    ann.env["PYTHONPATH"] = str(site)
    with ann.serving():
        assert run(tmp_path, sys.executable, "-c", use, PYTHONPATH=str(site)) == "2\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text()
        headings = {
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"(?m)^#+ (.*)", text)
        }
        assert not anchor or anchor in headings, (file, anchor)
