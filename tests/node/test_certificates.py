"""A certificate says what its proof shows and no more, and only the proof in it counts."""

import re
from collections import Counter

import pytest

from node.proof import certificate
from node.proof.format import embed, unwrap
from node.proof.verify import verify
from node.services.messaging import Prove
from relay.pages import verifier
from tests.frozen.examples import LOG, NEXT_PHRASE, PHONE
from tests.node.commands import User
from tests.web.proofs import crafted


async def test_it_hides_what_the_proof_hides(relay, alice, bob):
    text = "The rent is paid. " + embed(b"{}", "a second proof")
    sent = (await alice.send("bob", text, notarize=True)).id
    await bob.sync()

    page = await alice.prove(sent, html=True)
    assert unwrap(page) == await alice.prove(sent)
    for said in (alice.did, bob.did, ">bob<", relay.notary_key, f"{relay.url}/verify", "who received it"):
        assert said.encode() in page
    assert b"The rent" not in page
    assert verify(await alice.prove(sent, reveal_content=True, html=True)).content == text

    hidden = (await bob.prove(sent, hide_recipient=True, html=True)).decode()
    assert not [said for said in (bob.did, ">bob<", relay.url, "who received it") if said in hidden]
    nameless = (await alice.call(Prove(sent, html=True, hide_names=True))).decode()
    assert not [said for said in (">alice<", ">bob<", relay.url) if said in nameless]


@pytest.mark.long
def test_at_the_command_line(users, tmp_path):
    (alice, _), nobody = users, User(tmp_path / "no home")
    page, copy, notes = tmp_path / "certificate.html", tmp_path / "copy.html", tmp_path / "notes.html"
    sent = alice.json("send", "bob", "a secret")["id"]
    assert "--hide names" in alice.run("prove", sent, "--html", "-o", page)
    shown = alice.json("prove", sent, "--html", "--checkable", "--hide=names", "--hide=recipient", "-o", page)
    assert shown["shows"] == ["from", "checkable"]
    assert "Only the proof inside" in nobody.run("verify", page, "--content", "a secret", "--html", copy)
    assert unwrap(copy.read_bytes()) == unwrap(page.read_bytes())
    assert "a secret" not in copy.read_text()

    notes.write_text("<p>Mine</p>")
    assert "exactly one proof" in nobody.error(2, "verify", notes)["message"]
    nobody.error(2, "verify", page, "--html", notes)
    nobody.error(2, "verifier", "-o", notes)
    nobody.error(1, "verify", page, "--content", "another", "--html", tmp_path / "false.html")
    assert (notes.read_text(), (tmp_path / "false.html").exists()) == ("<p>Mine</p>", False)
    for _ in range(2):
        nobody.run("verifier", "-o", tmp_path / "verify.html")
    assert (tmp_path / "verify.html").read_bytes() == verifier().body


def test_it_says_at_its_head_that_a_signer_was_revoked():
    proof = crafted.proof(keys=crafted.keys_of(LOG.extend(NEXT_PHRASE.root, 0, revoke=[PHONE.public.raw])))
    head, _, rest = certificate.write(proof, verify(proof), {}).partition(b"</header>")
    assert b"has been revoked" in head
    assert b"The proof shows no notary" in rest


def test_the_verifiers_modules_share_no_name():
    names = re.findall(r"(?m)^(?:async )?(?:function|class|const|let) (\w+)", verifier().body.decode())
    assert "verifyProof" in names
    assert [name for name, times in Counter(names).items() if times > 1] == []
