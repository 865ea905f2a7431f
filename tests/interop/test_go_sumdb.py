"""Go's `sumdb/note` and `sumdb/tlog` judge what a running relay signs and proves."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dag.bases import from_base64, to_base64
from relay import client
from tests.relay.people import NETWORK
from tests.relay.running import RelayProcess

GOPATH = Path(os.environ.get("PASSEPARTOUT_GOPATH", "/usr/share/gocode"))


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    if not shutil.which("go") or not (GOPATH / "src/golang.org/x/mod/sumdb").is_dir():
        pytest.skip("needs Go and golang.org/x/mod (Debian: golang-go golang-golang-x-mod-dev)")
    program = tmp_path_factory.mktemp("go") / "gocheck"
    env = os.environ | {"GO111MODULE": "off", "GOPATH": str(GOPATH), "GOFLAGS": "", "CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-o", program], cwd=Path(__file__).parent / "gocheck", env=env, check=True)

    def run(cases):
        done = subprocess.run([program], input=json.dumps(cases).encode(), capture_output=True, check=True)
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    with (
        RelayProcess(tmp_path_factory.mktemp("cosigner")) as cosigner,
        RelayProcess(tmp_path_factory.mktemp("relay"), "--cosigner", cosigner.url) as relay,
    ):
        return asyncio.run(gather_cases(relay))


async def gather_cases(relay):
    cases, notes = [], {}
    for count in (1, 1, 1, 2, 3, 8, 1, 20):
        leaves = [os.urandom(32) for _ in range(count)]
        for leaf, stamp in zip(leaves, await client.stamp(NETWORK, relay.url, leaves), strict=True):
            assert len(stamp.keys) == 2
            cases.append(
                {"Note": stamp.checkpoint, "Leaf": to_base64(leaf), "Index": stamp.index, "Proof": stamp.path}
            )
        notes[stamp.index + 1] = stamp.checkpoint
    for old, size in ((old, size) for old in notes for size in notes if old <= size):
        answer = await NETWORK.request("GET", f"{relay.url}/notary/consistency?old={old}&size={size}")
        cases.append({"Note": notes[size], "Old": notes[old], "Proof": json.loads(answer.body)["hashes"]})
    return [case | {"Key": relay.notary_key} for case in cases]


def flipped(text):
    *head, last = from_base64(text)
    return to_base64(bytes([*head, last ^ 1]))


def changes(case):
    origin, size, root, _, signature, *_ = case["Note"].split("\n")
    payload = signature.split()[2]
    for before, after in [
        (origin, origin + "0"),
        (f"\n{size}\n", f"\n{int(size) + 1}\n"),
        (root, flipped(root)),
        (payload, flipped(payload)),
        (signature + "\n", ""),  # a cosignature is no substitute
    ]:
        yield {"Note": case["Note"].replace(before, after)}
    proof = case["Proof"]
    for at, step in enumerate(proof):
        yield {"Proof": [*proof[:at], flipped(step), *proof[at + 1 :]]}
        yield {"Proof": [*proof[:at], *proof[at + 1 :]]}
    if "Leaf" in case:
        yield from [{"Leaf": flipped(case["Leaf"])}, {"Index": case["Index"] + 1}]


def test_go_accepts_checkpoints_and_both_kinds_of_proof(judge, cases):
    assert judge(cases) == [""] * (37 + 36)


def test_go_refuses_every_changed_one(judge, cases):
    changed = [case | change for case in cases for change in changes(case)]
    assert [case for case, verdict in zip(changed, judge(changed), strict=True) if not verdict] == []
