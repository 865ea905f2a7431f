"""Every script in the manual is run as it is written, here or beside its subject's tests, or has a reason not to be."""

import asyncio
import os
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from node import Client
from tests.docs import manual
from tests.relay.running import free_port


class Trial(NamedTuple):
    """Alice types `script`, in which `@N` is the page's Nth. She has a contact, Bob, and notes in ~/org."""

    script: str
    shows: str  # a pattern for what it prints
    swaps: tuple[tuple[str, str], ...] = ()  # what a reader has to put in for themselves


MESSAGE = "id=$(passepartout --json send bob hello | field id); bob sync; passepartout sync\n"
SERVED = "trap 'kill $!; wait' EXIT; until curl -so /dev/null http://127.0.0.1:$PORT/; do sleep 0.1; done\n"

TRIALS = {
    "agent": Trial("@0", "every morning"),
    "api": Trial(
        "@0", r'\{"items":\[\]', (("--web &\n", f"--web 127.0.0.1:$PORT &\n{SERVED}"), (":7480", ":$PORT"))
    ),
    "archive": Trial("@0\nls backup.car my-data", "backup.car"),
    "counting": Trial(
        """community=$(passepartout --json gov create Club --min-duration 1s | field id)
        id=$(passepartout --json gov propose Club Tea --closes 2s | field id)
        passepartout gov result $id --wait
        @0""",
        "result is valid",
        (("COMMUNITY_ID", "$community"), (" ID", " $id")),
    ),
    "credentials": Trial(
        MESSAGE + "@0\npassepartout verify proof.json",
        "(?s)proof is valid.*Alice Liddell",
        (
            ("passepartout credential issue", "bob credential issue"),
            ("did:key:z6Mk...", "$(bob --json id | field did)"),
            (" ID", " $id"),
        ),
    ),
    "devices": Trial(
        "@0\npassepartout --json id",
        r'"devices":\[\{.*\},\{',
        (
            (
                "passepartout device link --relay URL",
                "link=$(passepartout --home new device link --relay $RELAY)",
            ),
            ("'LINK'", '"$link"'),
            ("SHEET", "sheet.txt"),
        ),
    ),
    "gate": Trial("@0@1passepartout gate check --as agent:coder --shell 'git push' || echo $?", "3\n$"),
    "hardening": Trial(
        "passepartout gate allow agent:coder --command git\n@0",
        r"(?s)deployed; from a mistake.*Never rewrite shared history\. \(decision \d+\).*\n3\n$",
        (
            ('main"\n', 'main" | tee said\n'),
            ("mistake 5", "mistake $(grep -o '[0-9]*)$' said | tr -d ')')"),
            ('push -f"', 'push -f" 2>&1 || echo $?'),
        ),
    ),
    "jobs": Trial("@0", "magneti[sz]ation", (("pip install ziglang\n", ""),)),
    "mcp": Trial("@0@1", "Read the tides"),
    "memory": Trial("@0@1bob inbox", "(?s)Dr Li.*Running late"),
    "mirror": Trial(
        """passepartout sync; lost=$(passepartout --json id | grep -o '"devices":\\[{"id":"[^"]*' | cut -d'"' -f6)
        export PASSEPARTOUT_HOME=new
        @0passepartout --json id""",
        '"revoked":true',
        (("did:key:z6Mk…", "$lost"),),
    ),
    "org": Trial(
        MESSAGE
        + """passepartout memex add ~/org; echo '{"clear": true}' | passepartout store put /health/scan.json
        @0@1bob sync; bob store shared; cat ~/org/*.org""",
        "(?s)/notes/boat.*clear",
        (("4kq7zt2mxa", "$id"),),
    ),
    "proofs": Trial(MESSAGE + "@0passepartout verify certificate.html", "proof is valid", ((" ID", " $id"),)),
    "python-jobs": Trial("@0", '"r0": 1.8', (("pip install '.[python]'\n", ""),)),
    "relay": Trial(
        "@0@3head -c 15 relay.backup",
        "(?s)ready http.*SQLite format 3",
        (
            ("passepartout relay\n", f"passepartout relay --data data --listen 127.0.0.1:$PORT &\n{SERVED}"),
            ("ssh relay.example sudo -u passepartout /opt/passepartout/bin/", ""),
            ("/var/lib/passepartout-relay", "data"),
        ),
    ),
    "search": Trial("@1", "agent:embedder"),
    "store": Trial(
        "mkdir photos; echo sea > photos/a\n@0cat copy/a", "(?s)/notes/1.json.*/notes/1.json.*sea"
    ),
    "testnet": Trial("trap 'passepartout testnet down --dir net' EXIT\n@0", r"from alice\n +\| hi\n"),
    "web": Trial(
        f"@0{SERVED}until grep token said; do sleep 0.1; done",
        "/#token=",
        (("--web\n", "--web 127.0.0.1:$PORT > said &\n"),),
    ),
}

# Pages whose scripts need more around them: which ones, and the test that runs them.
ELSEWHERE = {
    "README": ([1], "docs/test_examples.py"),
    "facts": ([0, 1], "facts/test_facts.py"),
    "governance": ([0, 1, 2, 3], "voting/test_processes.py"),
    "market": ([0, 1, 2, 3], "market/test_processes.py"),
    "memex": ([0], "memex/test_searching.py"),
    "provenance": ([0], "provenance/test_notes.py"),
    "repl": ([0], "repl/test_commands.py"),
}

# These are only parsed, by test_commands_exist.py.
NOT_RUN = {
    (
        "README",
        0,
    ): "it makes the environment that the tests run in; `make test-install` does as much elsewhere",
    ("acl2", 0): "it installs a system package; tests/gate/acl2 runs the prover",
    ("finality", 0): "a campaign of many minutes, of which tests/governance/simulation runs a slice",
    (
        "python-jobs",
        1,
    ): "it takes colleagues and minutes; tests/stories/test_sweep.py runs a sweep of its size",
    ("relay", 1): "it sets up a server, as root, and asks for a real certificate",
    ("relay", 2): "a file of settings, and no command",
    ("relay", 4): "it names a database on another host; tests/relay runs relays on PostgreSQL",
    ("search", 0): "it downloads a model, which tests/memex/test_meaning.py does once",
    ("search", 2): "it needs a data set that this project does not carry",
    ("testnet", 1): "it listens on an address of the reader's network",
    ("testnet", 2): "it needs a container engine",
    ("testnet", 3): "a campaign of many minutes, of which tests/chaos runs a slice",
}

PRELUDE = """
bob() { passepartout --home bob "$@"; }
field() { python -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1"; }
"""
NOTES = """* Water the tomatoes every morning
* Read the tides
* Boat\n:PROPERTIES:\n:ID: boat\n:END:
* Health\n:PROPERTIES:\n:ID: health\n:END:
"""


def test_every_script_is_accounted_for():
    shown = {(Path(page).stem, n) for page in manual.PAGES for n in range(len(manual.scripts(page)))}
    here = [(page, int(n)) for page, trial in TRIALS.items() for n in re.findall(r"@(\d)", trial.script)]
    elsewhere = [(page, n) for page, (numbers, _) in ELSEWHERE.items() for n in numbers]
    assert sorted([*here, *elsewhere, *NOT_RUN]) == sorted(shown)
    for page, (_, test) in ELSEWHERE.items():
        assert f'{page}.md", "sh")' in manual.text(f"tests/{test}")


@pytest.mark.long
@pytest.mark.parametrize("page", TRIALS)
def test_a_page(page, server, tmp_path):
    trial, scripts = TRIALS[page], manual.scripts(f"docs/{page}.md")
    script = re.sub(r"@(\d)", lambda number: scripts[int(number[1])], trial.script)
    for shown, typed in trial.swaps:
        assert shown in script
        script = script.replace(shown, typed)
    for module in {"jobs": ["ziglang"], "python-jobs": ["componentize_py"]}.get(page, []):
        pytest.importorskip(module)
    asyncio.run(_furnish(tmp_path, server.url))
    said = manual.run(
        tmp_path,
        *("timeout", "150", "bash", "-ec", PRELUDE + script),
        HOME=str(tmp_path),
        XDG_CACHE_HOME=os.environ.get(
            "XDG_CACHE_HOME", str(Path.home() / ".cache")
        ),  # compilers keep their work
        PASSEPARTOUT_HOME=str(tmp_path / "alice"),
        PORT=str(free_port()),
        RELAY=server.url,
    )
    assert re.search(trial.shows, said), said


async def _furnish(folder, relay):
    (folder / "examples").symlink_to(manual.ROOT / "examples")
    (folder / "org" / "journal").mkdir(parents=True)
    (folder / "org" / "notes.org").write_text(NOTES)
    await Client.create(folder / "alice", "alice", [relay], folder / "sheet.txt")
    await Client.create(folder / "bob", "bob", [relay])
    async with Client.open(folder / "alice") as alice, Client.open(folder / "bob") as bob:
        await bob.join((await alice.invite()).url)
        await alice.sync()
