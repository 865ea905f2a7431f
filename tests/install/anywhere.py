"""Install the product as a user would, outside the checkout, on each Python that it supports: `make test-install`.

It needs a package index. Dependencies are the newest that pyproject.toml allows, and not those of the lock files.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import urllib.request
import zipfile

import pytest

from tests.conftest import ROOT
from tests.install.interpreters import VERSIONS, interpreter

pytestmark = pytest.mark.timeout(1200)  # an index may be slow

PACKAGES = ("dag", "identity", "governance", "relay", "node")
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("PASSEPARTOUT_", "PYTHON"))}


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **{"env": ENV} | options)
    assert done.returncode == status, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree, less what git ignores, in a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    (wheel,) = folder.iterdir()
    return wheel


class Installation:
    def __init__(self, python, folder):
        self.bin, self.work = folder / "an env" / "bin", folder / "work"
        self.env = ENV | {"PATH": os.defpath, "HOME": str(self.work)}  # it is not activated
        self.work.mkdir()
        for name in PACKAGES:
            (self.work / f"{name}.py").write_text("raise SystemExit('a file of the user was imported')")
        run(python, "-m", "venv", self.bin.parent)

    def pip(self, *arguments):
        run(self.bin / "python", "-m", "pip", *arguments, cwd=self.bin)

    def run(self, *arguments, **options):
        return run(self.bin / "passepartout", *arguments, cwd=self.work, env=self.env, input="", **options)

    def json(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options))


@pytest.fixture(scope="session", params=VERSIONS)
def installed(request, wheel, tmp_path_factory):
    if not (python := interpreter(request.param)):
        pytest.skip(f"needs Python {request.param}")
    installed = Installation(python, tmp_path_factory.mktemp(request.param))
    installed.pip("install", "--no-compile", wheel)
    return installed


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == set(run("git", "ls-files", *PACKAGES, cwd=repository).splitlines())


def test_from_the_wheel_and_from_git(installed, repository):
    assert "The proof is valid." in installed.run("demo")
    installed.run("init", "--name", "Ann")
    check_the_pages(installed)
    check_the_gate(installed)
    check_the_extras(installed)

    installed.pip("uninstall", "--yes", "passepartout")
    installed.pip(
        "install", "--no-compile", f"git+{repository.as_uri()}", repository / "examples" / "plug-in"
    )
    assert "The proof is valid." in installed.run("demo")
    installed.run("bookmarks", "add", "https://example.org")
    assert (
        installed.json("repl", "(:url (first (:items (bookmarks.list))))")["value"] == "https://example.org"
    )
    assert "bookmarks" in installed.run("completion", "zsh", "--line", "passepartout boo")


def check_the_pages(installed):
    installed.run("verifier", "-o", "verifier.html")
    assert "<script" in (installed.work / "verifier.html").read_text()
    line = [installed.bin / "passepartout", "serve", "--web", "127.0.0.1:0", "--no-link", "--json"]
    with subprocess.Popen(line, cwd=installed.work, env=installed.env, stdout=subprocess.PIPE) as serve:
        try:
            with urllib.request.urlopen(json.loads(serve.stdout.readline())["url"]) as page:
                assert b"app.js" in page.read()
        finally:
            serve.terminate()


def check_the_gate(installed):
    """It needs a program and a library that come in other wheels: shfmt and Z3."""
    installed.run("gate", "allow", "agent:a", "--command", "echo")
    assert (
        installed.json("gate", "check", "--as", "agent:a", "--shell", "echo 1; echo 2")["decision"]
        == "permit"
    )
    installed.run("gate", "prove")


def check_the_extras(installed):
    """Each is named, and the command that is given for the smallest is run."""
    (installed.work / "job.py").write_text("print(1)")
    needs = {
        "mcp": ["mcp"],
        "python": ["market", "run", "job.py", "--local"],
        "embeddings": ["memex", "embed", "minilm"],
        "postgres": ["relay", "usage", "--db", f"postgresql:///none?host={installed.work}"],
    }
    for extra, command in needs.items():
        hint = installed.json(*command, status=2)["error"]["hint"]
        assert f"passepartout[{extra}]" in hint
    run(*shlex.split(hint.partition(" with: ")[2]), cwd=installed.bin)
    assert "asyncpg" not in installed.json(*command, status=5)["error"]["message"]
