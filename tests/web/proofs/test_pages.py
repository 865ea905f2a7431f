"""The verifier, the certificate and the invitation page, as someone with only a browser meets them."""

import base64
import json
import urllib.request

import pytest
from playwright.sync_api import expect

from node.proof import certificate
from node.proof.verify import verify
from relay.pages import verifier
from tests.frozen.examples import LOG, NEXT_PHRASE, PHONE
from tests.relay.test_pages import link_to
from tests.web.looking import MARKUP, inspect, tab_to
from tests.web.proofs import crafted
from tests.web.proofs.made import PDF, TEXT

pytestmark = pytest.mark.long

DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def page(net):
    page = net.browser_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto(f"{net.relay.url}/verify")
    yield page
    page.close()


def file(data, name="proof.json"):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def give(page, data, verdict):
    page.get_by_label("Proof or certificate").set_input_files(file(data))
    says(page, verdict)


def says(page, verdict):
    expect(page.get_by_role("status").get_by_role("heading")).to_have_text(verdict)


def claim(page, term):
    return page.locator(".claims > div").filter(has=page.locator("dt", has_text=term))


def test_an_arbitrator_checks_a_proof_and_a_document_by_keyboard(net, made, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.on("filechooser", lambda _: None)  # or the key can be pressed before Playwright is listening
    inspect(page, "verify-empty")

    def choose(label, chosen):
        tab_to(page, page.get_by_label(label))
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files(chosen)

    choose("Proof or certificate", file(made.proofs["checkable"]))
    says(page, "This proof is genuine")
    expect(claim(page, "From")).to_contain_text(made.alice)
    expect(claim(page, "When")).to_contain_text("Unknown notary")
    expect(claim(page, "Content")).to_contain_text("Hidden")
    inspect(page, "verify-genuine")

    choose("Documents", file(PDF + b" ", "changed.pdf"))
    says(page, "What you hold does not match")
    expect(page.get_by_text("No match.")).to_be_visible()
    choose("Documents", file(PDF, MARKUP))
    expect(page.get_by_role("status")).to_contain_text(f"“{MARKUP}” is exactly a file that was attached")

    tab_to(page, trust := page.get_by_label("Notaries that you trust"))
    page.keyboard.insert_text(made.cosigner[:-1])
    expect(page.get_by_role("alert")).to_contain_text("not a whole notary key")
    trust.fill(json.dumps({"did": "did:peer:2", "notary_key": made.cosigner}))
    expect(claim(page, "When")).to_contain_text("Trusted notary")
    expect(page.get_by_text("Its time rests on a notary named here.")).to_be_visible()
    page.get_by_label("Text", exact=True).fill(TEXT)
    expect(page.get_by_role("status")).to_contain_text("The text that you gave is exactly")
    inspect(page, "verify-matched")
    page.get_by_role("button", name="Clear both").press("Enter")
    expect(claim(page, "Content")).to_contain_text("Hidden")
    assert not asked


def test_files_dropped_together_are_told_apart(net, made, page):
    page.get_by_label("Documents").wait_for()
    page.evaluate(DROP, {"lease.pdf": PDF.decode(), "proof.json": made.proofs["revealed"].decode()})
    expect(page.get_by_role("status")).to_contain_text("“lease.pdf” is exactly a file")
    page.evaluate(DROP, {"proof.json": made.proofs["plain"].decode()})
    says(page, "What you hold cannot be compared")


def test_a_false_proof_shows_none_of_its_claims(net, made, page):
    give(page, made.proofs["revealed"], "This proof is genuine")
    give(page, made.proofs["revealed"].replace(b"Yes", b"No"), "This proof does not hold")
    expect(page.get_by_role("status")).to_contain_text("What it said fails the check")
    expect(page.get_by_role("main")).not_to_contain_text(made.alice)
    inspect(page, "verify-false")
    give(page, made.proofs["plain"][:-99], "That is not a proof of a message")


def test_what_is_missing_or_unchecked_is_said(net, made, page):
    revoked = crafted.keys_of(LOG.extend(NEXT_PHRASE.root, 0, revoke=[PHONE.public.raw]))
    for data, term, words in (
        (made.proofs["unread"], "Received", "may never have been sent"),
        (made.proofs["hidden"], "To", "does not say to whom"),
        (made.proofs["group"], "Received", "By 1 of 2"),
        (made.proofs["stamped"], "When", "does not check its signature"),
        (crafted.by_issuer("secp256k1"), "Vouched", "cannot check"),
        (crafted.by_issuer("P-256", expirationDate="2021-01-01T00:00:00Z"), "Vouched", "it has expired"),
        (crafted.proof(keys=revoked), "From", "has revoked the device"),
    ):
        page.get_by_label("Proof or certificate").set_input_files(file(data))
        expect(claim(page, term)).to_contain_text(words)
        says(
            page,
            "This proof holds as far as this page can check" if "check" in words else "This proof is genuine",
        )
        expect(page.get_by_role("main")).not_to_contain_text("Zoë")


def test_a_link_hands_over_a_proof_but_no_trust(net, made, page):
    given = base64.urlsafe_b64encode(made.proofs["plain"]).decode().rstrip("=")
    page.goto(f"{page.url}#proof={given}&trust={made.notary}")
    expect(claim(page, "When")).to_contain_text("Unknown notary")
    assert page.url == f"{net.relay.url}/verify"
    page.goto(f"{page.url}#proof=!")
    says(page, "That is not a proof of a message")


def test_a_certificate_reads_prints_and_is_checked_by_its_proof_alone(net, made, page):
    give(page, made.certificate.replace(b"Alice Liddell", b"Mallory"), "This proof is genuine")
    expect(page.get_by_role("status")).to_contain_text("Only the proof inside")
    expect(claim(page, "Vouched").first).to_contain_text(
        "The name of the sender is said to be “Alice Liddell”"
    )
    expect(claim(page, "Content")).to_contain_text(f"{MARKUP} 世界 [U+202E]evil")
    inspect(page, "verify-certificate")

    (saved := net.folder / "certificate.html").write_bytes(made.certificate)
    page.goto(saved.as_uri())
    expect(claim(page, "From")).to_contain_text(f"{made.alice}The certificate's maker calls them “alice”")
    expect(claim(page, "Content")).to_contain_text(f"{MARKUP} 世界 [U+202E]evil")
    expect(page.locator("script")).to_have_count(0)
    inspect(page, "certificate")
    with page.expect_download() as download:
        page.get_by_role("link", name="the proof").click()
    assert verify(download.value.path().read_bytes()).content == TEXT

    saved.write_bytes(certificate.write(made.proofs["plain"], verify(made.proofs["plain"]), {}))
    page.reload()
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_without_https_it_says_to_save_the_page_and_the_copy_works(net, made, page):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page.url) as served:
        body, headers = served.read(), dict(served.headers)
    assert body == verifier().body
    page.route("http://relay.invalid/**", lambda route: route.fulfill(body=body, headers=headers))
    page.goto("http://relay.invalid/verify")
    expect(page.get_by_role("heading", name="Save this page")).to_be_visible()
    expect(page.get_by_label("Proof or certificate")).to_be_hidden()

    page.goto(f"{net.relay.url}/verify")
    with page.expect_download() as download:
        page.get_by_role("link", name="keep a copy").click()
    download.value.save_as(saved := net.folder / download.value.suggested_filename)
    page.context.set_offline(True)
    page.goto(saved.as_uri())
    page.evaluate(
        "(key) => localStorage.setItem('passepartout.notaries', key)", made.notary
    )  # as any file could
    page.reload()
    give(page, made.proofs["plain"], "This proof is genuine")
    expect(claim(page, "When")).to_contain_text("Unknown notary")


def test_an_invitation_explains_how_to_join(net, page):
    page.goto(link := link_to(net.relay.url, label=MARKUP))
    expect(page.get_by_role("main")).to_contain_text(f"gives the name “{MARKUP}” invites you")
    tab_to(page, page.get_by_role("button", name="Copy the link"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == link
    inspect(page, "invitation")
    page.goto(link[:-20])
    expect(page.get_by_role("heading", level=1)).to_have_text("This invitation is not whole")
    inspect(page, "invitation-damaged")
