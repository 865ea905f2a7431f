"""The README's first session and the manual's programs are run as they are written."""

import sys

from tests.docs.manual import blocks, run
from tests.node.commands import User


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
