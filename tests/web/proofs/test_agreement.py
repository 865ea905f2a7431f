"""The browser's verifier and `verify` share no code, and must give the same verdict on everything."""

import base64
import hashlib
import json
import random
from collections import Counter
from pathlib import Path

import pytest

from dag.checkpoint import MAX_TIME
from node import BadInput
from node.proof.format import embed
from node.proof.verify import verify
from relay.pages import verifier
from tests.node.test_proofs import others, places, replaced
from tests.web.proofs import crafted
from tests.web.proofs.made import PDF, TEXT

pytestmark = pytest.mark.long

IN_THE_BROWSER = """async (batch) => {
    const [files, options] = JSON.parse(batch);
    const verdicts = [];
    for (const file of files) {
        const bytes = Uint8Array.from(atob(file), (each) => each.charCodeAt(0));
        verdicts.push(await verifyProof(bytes, options).catch((error) => error.constructor.name));
    }
    return JSON.stringify(verdicts, (_, each) => (each instanceof Map ? undefined : each));
}"""


def in_python(data, text=None, files=(), trust=()):
    """What `verify` finds, in the browser's terms."""
    try:
        verdict = verify(data, text=text, files=[(f["name"], f["sha256"]) for f in files], trust=trust)
    except BadInput:
        return "NotAProof"
    if verdict.failed:
        return verdict.failed.claim

    def timed(time):
        return time and {"time": time.time.timestamp()} | named(time, "trusted notary witnesses")

    return named(verdict, "valid id content checkable matched") | {
        "from": verdict.sender,
        "to": [verdict.to] if isinstance(verdict.to, str) else verdict.to,
        "files": verdict.files and [named(file, "name type size sha256") for file in verdict.files],
        "claimed_time": verdict.claimed_time.timestamp(),
        "notarized": timed(verdict.notarized),
        "tsa": verdict.tsa and {"time": verdict.tsa.time.timestamp(), "trusted": verdict.tsa.trusted},
        "signer": named(verdict.signer, "did key_log revoked"),
        "receipts": [
            named(r, "did key_log revoked") | {"notarized": timed(r.notarized)} for r in verdict.receipts
        ],
        "credentials": [named(each, "status issuer subject name unchecked") for each in verdict.credentials],
    }


def named(value, names):
    return {name: getattr(value, name) for name in names.split()}


@pytest.fixture(scope="module")
def in_browser(net):
    (path := net.folder / "verify.html").write_bytes(verifier().body)
    page = net.browser_page(offline=True)
    page.goto(path.as_uri())
    page.get_by_label("Proof or certificate").wait_for()

    def verdicts(files, /, **options):
        for start in range(0, len(files), 500):
            batch = [base64.b64encode(data).decode() for data in files[start : start + 500]]
            for each in json.loads(page.evaluate(IN_THE_BROWSER, json.dumps([batch, options]))):
                yield each["failed"]["claim"] if isinstance(each, dict) and not each["valid"] else each

    return verdicts


@pytest.fixture(scope="module")
def agreed(in_browser):
    """Put files to both. Gives how many were valid, and how many failed on each claim."""

    def tally(files, /, **options):
        files = list(files)
        found = list(in_browser(files, **options))
        wanted = [in_python(data, **options) for data in files]
        assert [
            (at, *pair) for at, pair in enumerate(zip(found, wanted, strict=True)) if pair[0] != pair[1]
        ] == []
        return Counter(each if isinstance(each, str) else "valid" for each in found)

    return tally


def test_on_good_proofs_of_every_shape_whoever_is_trusted(made, agreed):
    kept = Path(__file__).parents[2] / "frozen"
    frozen = [*kept.rglob("proof*.json"), *kept.rglob("certificate.html")]
    files = [*(file.read_bytes() for file in frozen), made.certificate, *made.proofs.values()]
    for trust in ([], [made.notary], [made.cosigner], [made.cosigner, made.notary]):
        assert agreed(files, trust=trust) == {"valid": len(files)}


def test_on_what_someone_holds(made, agreed):
    lease = {"name": "mine.pdf", "sha256": hashlib.sha256(PDF).hexdigest()}
    files = [made.proofs[shape] for shape in ("revealed", "checkable", "plain")]
    for held in ({"text": TEXT}, {"files": [lease]}, {"text": TEXT, "files": [lease]}):
        assert agreed(files, **held) == {"valid": 2, "content": 1}
    as_a_file = {"name": "text", "sha256": TEXT}
    for held in (
        {"text": TEXT + " "},
        {"text": ""},
        {"text": lease["sha256"]},
        {"files": [lease, as_a_file]},
    ):
        assert agreed(files, **held) == {"content": 3}


def changes(data, within):
    proof = json.loads(data)
    for path, value in places(proof):
        for other in [*others(value), ...] if path[0] in within else []:
            if other != value or type(other) is not type(value):
                yield json.dumps(replaced(proof, path, other)).encode()


@pytest.mark.parametrize(
    ("shape", "members"),
    [
        ("revealed", "format version shows from to content checkable tsa"),
        ("plain", "time"),
        ("checkable", "content checkable"),
        ("named", "shows credentials"),
        ("group", "to receipts"),
        ("stamped", "shows to tsa receipts"),
    ],
)
def test_on_every_changed_field_and_the_claim_that_it_spoils(made, agreed, shape, members):
    found = agreed(changes(made.proofs[shape], members.split()))
    assert found.total() > 200
    assert found.keys().isdisjoint({"valid", "NotAProof"})


def test_on_parts_of_another_true_proof(made, agreed):
    one, other = (json.loads(made.proofs[shape]) for shape in ("revealed", "group"))
    spliced = [
        json.dumps(one | {part: other[part]}).encode() for part in ("to", "content", "time", "receipts")
    ]
    assert agreed(spliced) == {"to": 1, "content": 1, "time": 1, "receipt": 1}


def test_on_blocks_that_are_well_signed_but_odd(agreed):
    found = agreed([*crafted.odd_blocks(), *crafted.odd_encodings()])
    assert min(found[each] for each in ("valid", "from", "to", "receipt")) > 0


def test_on_a_key_under_which_anyone_could_sign(agreed):
    assert agreed([crafted.signed_by_nobody()]) == {"from": 1}


def test_on_tangled_key_logs(agreed):
    seeded = random.Random(9)
    found = agreed(crafted.tangled_log(seeded) for _ in range(600))
    assert min(found["valid"], found["from"]) > 100


def test_on_every_place_in_small_logs(agreed):
    cases = [(at, size) for size in range(1, 18) for at in range(size)]
    assert agreed(crafted.stamped(at, size, at) for at, size in cases) == {"valid": len(cases)}
    assert agreed(crafted.stamped(at, size, at + 1) for at, size in cases) == {"time": len(cases)}


def test_on_the_largest_logs(agreed):
    assert agreed(map(crafted.stamped_last, (2**53, 2**53 + 1, 2**63 - 1))) == {"valid": 3}
    assert agreed(map(crafted.stamped_last, (2**63, 2**63 + 1))) == {"time": 2}


def test_on_which_times_are_dates(agreed):
    assert agreed(crafted.stamped_last(1, time) for time in (1, MAX_TIME)) == {"valid": 2}
    assert agreed(crafted.stamped_last(1, time) for time in (0, MAX_TIME + 1)) == {"time": 2}


def test_on_credentials(agreed):
    found = agreed(crafted.odd_credentials())
    assert min(found["valid"], found["credential"]) > 50


def test_a_credential_that_webcrypto_cannot_check_is_not_read(in_browser):
    files = [crafted.by_issuer("secp256k1"), crafted.vouched('{"name": "The Queen"}')]
    for verdict in in_browser(files):
        assert verdict["credentials"] == [{"status": "unchecked", "subject": verdict["from"]}]


def test_on_files_as_people_save_them(made, agreed):
    proof, page = made.proofs["revealed"].decode(), made.certificate.decode()
    whole = [text.encode(coding) for text in (proof, page) for coding in ("utf-8-sig", "utf-16", "utf-16-be")]
    whole += [text.replace("\n", "\r\n").encode() for text in (proof, page)]
    whole += [f"```json\n{proof}```\n".encode(), page.replace("Alice Liddell", "Mallory").encode()]
    whole.append(page.encode("cp1252", errors="replace"))
    assert agreed(whole) == {"valid": len(whole)}

    link = embed(proof.encode(), "")
    broken = [
        "",
        " ",
        "7",
        "{}",
        "[" * 100_000,
        proof[:-200],
        proof + "{}",
        "<html>",
        page + link,
        link[:-40],
    ]
    broken += [proof.replace('"version": 1', '"version": 1, "version": 1'), embed(page.encode(), "")]
    files = [*map(str.encode, broken), b"\xff\x00", PDF, verifier().body]
    assert agreed(files) == {"NotAProof": len(files)}
