"""didkit checks ours, and we check didkit's."""

import http.server
import json
import subprocess
import sys
import threading

import pytest

from dag.bases import to_base64url
from identity.credential.model import V1
from identity.did import did_key
from node import BadInput
from node.proof.credentials import verify
from tests.credentials.issuers import SUBJECT, document, key, ours

pytest.importorskip("didkit")

JWT = json.dumps({"proofFormat": "jwt"})
SCHEMA = {"name": "https://schema.org/name", "employer": "https://schema.org/employer"}
CALL = """
import asyncio, didkit, os, sys
async def main():
    print(await getattr(didkit, sys.argv[1])(*sys.argv[2:]), flush=True)
    os._exit(0)
asyncio.run(main())"""


def didkit(*arguments):
    return subprocess.check_output([sys.executable, "-c", CALL, *arguments], text=True).strip()


def theirs(signer, options, **changes):
    jwk = signer.public.jwk | {"d": to_base64url(signer.raw)}
    method = f"{did_key(signer.public)}#{signer.public.multibase}"
    unsigned = document(signer, **{"@context": [V1, SCHEMA]} | changes)
    return didkit(
        "issue_credential", *map(json.dumps, (unsigned, options | {"verificationMethod": method}, jwk))
    )


def check(credential):
    return verify(json.dumps(credential).encode())


def test_didkit_verifies_ours_and_refuses_a_changed_or_expired_one():
    def errors(text):
        return json.loads(didkit("verify_credential", text, JWT))["errors"]

    good = ours(ends=4 * 10**9, name="Zoë", role="treasurer")
    assert json.loads(didkit("verify_credential", good, JWT)) == {
        "checks": ["JWS"],
        "warnings": [],
        "errors": [],
    }
    assert errors(f"{ours().rpartition('.')[0]}.{good.rpartition('.')[2]}")
    assert errors(ours(starts=1, ends=2))


@pytest.mark.parametrize("curve", ["Ed25519", "P-256", "secp256k1"])
@pytest.mark.parametrize("form", ["jwt", "ldp"])
def test_we_verify_didkits(curve, form):
    signer = key(5, curve)
    found = verify(theirs(signer, {"proofFormat": form}).encode())
    assert (found.valid, found.issuer, found.subject, found.name) == (
        True,
        did_key(signer.public),
        SUBJECT,
        "Zoë",
    )


def test_a_linked_data_credential_cannot_be_changed():
    credential = json.loads(theirs(key(5), {"type": "Ed25519Signature2020"}))
    assert check(credential).valid
    for changes in ({"name": "Eve"}, {"undefined": "term"}):
        assert not check(credential | {"credentialSubject": credential["credentialSubject"] | changes}).valid
    assert check(credential | {"issuer": did_key(key(6).public)}).status == "forged"


def test_respelling_the_json_of_the_same_graph_gains_nothing():
    subject, ended = {"id": SUBJECT, "employer": "The Bank"}, "2021-01-01T00:00:00Z"
    credential = json.loads(theirs(key(5), {}, credentialSubject=subject, expirationDate=ended))
    assert check(credential).status == "expired"

    renamed = credential | {"@context": [V1, {"name": SCHEMA["employer"]}]}
    found = check(renamed | {"credentialSubject": {"id": SUBJECT, "name": "The Bank"}})
    assert (found.name, found.claims) == (None, {"<https://schema.org/employer>": "The Bank"})

    del credential["expirationDate"]
    typed = {"@value": ended, "@type": "http://www.w3.org/2001/XMLSchema#dateTime"}
    hidden = credential | {"https://www.w3.org/2018/credentials#expirationDate": typed}
    assert not json.loads(didkit("verify_credential", json.dumps(hidden), "{}"))["errors"]
    with pytest.raises(BadInput, match="another name"):
        check(hidden)


def test_nothing_is_fetched():
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        status = {"id": f"{url}#1", "type": "StatusList2021Entry", "statusPurpose": "revocation"}
        status |= {"statusListIndex": "1", "statusListCredential": url}
        contexts = {"@context": [V1, "https://w3id.org/vc/status-list/2021/v1", SCHEMA]}
        credential = json.loads(theirs(key(5), {}, credentialStatus=status, **contexts))
        found = check(credential)
        assert (found.valid, len(found.unchecked)) == (True, 1)
        with pytest.raises(BadInput, match="none is fetched"):
            check(credential | {"@context": [V1, url]})
        server.shutdown()
    assert asked == []


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    text = theirs(key(5), {})
    monkeypatch.setitem(sys.modules, "didkit", None)
    with pytest.raises(BadInput) as refused:
        verify(text.encode())
    assert "passepartout[didkit]" in refused.value.hint
    assert verify(ours().encode()).valid
