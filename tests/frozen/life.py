"""A few days of Alice and Bob, which leave something in every service, and unfinished business for a later release."""

import io
import shutil

from node.archive.writing import export
from node.services import credentials, gate, market, messaging, oracle, voting, web
from node.services.contacts import Invite
from node.services.gate import hardening, rules
from node.services.home import SetSetting
from node.services.memex import memory, provenance
from node.store.peer import PeerStore, Sharing
from node.units import DAY, HOUR
from tests.conftest import ROOT
from tests.market.traders import Market
from tests.node.people import settle
from tests.oracle.models import command, judged

LARGE = bytes(range(256)) * 160  # too large for a row, so it has a file of its own


async def live(town):
    """Gives the two, and the files that they made."""
    alice = await town.person("alice", town.relay)
    bob = await (trade := Market(town, town.relay, alice)).provider("bob")
    (job,) = await trade.run(b"echo", replicas=1)
    files = {"job.receipt": await alice.call(market.Prove(job.id))}
    files |= await _messages(alice, bob)
    files |= await _votes(town, alice, bob)
    await _store(alice, bob)
    await _notes(town, alice)
    await _gate(alice)
    laptop = await town.link(alice, "alice", "laptop", town.relay)
    await settle(alice, laptop, bob)

    await export(alice, (archive := io.BytesIO()).write)
    await bob.send("alice", "waits at the relay")
    await alice.send("bob", "awaits its receipt")
    return alice, bob, files | {"alice.ppa": archive.getvalue(), "sheet.txt": town.sheet("alice").encode()}


async def _messages(alice, bob):
    sent = await alice.send(
        "bob", "kept", files=[messaging.File("a.txt", b"and this")], notarize=True, key="k"
    )
    regretted = await alice.send("bob", "forgotten")
    await alice.call(messaging.CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    await alice.forget(regretted.id)
    await bob.send("alice", "a reply", reply_to=sent.id)
    await bob.send("club", "for all")
    await alice.call(Invite("carol", uses=2))
    await settle(alice, bob)
    vouched = await bob.call(credentials.Issue("alice", "Alice Liddell", forever=True))
    proving = {"id": sent.id, "reveal_content": True, "credentials": [vouched.credential.encode()]}
    return {
        "proof.json": await alice.call(messaging.Prove(**proving)),
        "certificate.html": await alice.call(messaging.Prove(**proving, html=True)),
    }


async def _votes(town, alice, bob):
    await alice.call(voting.Create("coop", ["bob"], areas=["garden"], min_duration=HOUR))
    await alice.call(voting.InviteMembers("coop", [voting.Guest("dan")]))
    await settle(alice, bob)
    await bob.call(voting.Delegate("coop", "alice", area="garden"))
    plan = messaging.File("plan.txt", b"two by three")
    roof = voting.Propose(
        "coop", "The roof", files=[plan], area="garden", options=["Slate", "Tin"], length=HOUR
    )
    ended = await alice.call(roof)
    await settle(alice, bob)
    await alice.call(voting.Vote(ended.id, ["Tin", "Slate"], timeout=0))
    await settle(alice, bob)
    town.clock.ahead += HOUR + 2
    await settle(alice, bob)

    still_open = await alice.call(voting.Propose("coop", "A shed", length=DAY))
    await settle(alice, bob)
    await bob.call(voting.Vote(still_open.id, ["yes"], timeout=0))
    await settle(alice, bob)
    return {"result.car": await alice.call(voting.ExportResult(ended.id))}


async def _store(alice, bob):
    await alice.store.set_schema("/notes", {"type": "object"})
    for draft in (True, False):
        await alice.store.put_record("/notes/1", {"draft": draft})
    await alice.store.put("/files/large", LARGE)
    await Sharing(alice).revoke((await Sharing(alice).grant("bob", "/files", ["read"])).id)
    await Sharing(alice).grant("bob", "/notes", ["read", "write"])
    await settle(alice, bob)
    await PeerStore(bob, "alice", queue=True).put("/notes/2", b"{}")
    await settle(alice, bob)


async def _notes(town, alice):
    (notes := town.folder / "notes").mkdir()
    shutil.copy(ROOT / "examples/provenance/pendulum.org", notes)
    await alice.memex.add(notes, exclude_tags=["private"])
    await alice.call(provenance.Approve("pendulum"))
    await alice.call(memory.Remember("My dentist is Dr Li"))
    await alice.call(memory.Remember("The bilge pump leaks", working=True))


async def _gate(alice):
    await alice.call(SetSetting("outbox.resend", "2h"))
    await alice.call(SetSetting("gate.learn", "false"))
    await alice.call(web.AddToken("agent:coder", forever=True))
    git = '(permit git "It may run git." :when (and (= action "shell.run") (starts command "git")))'
    await alice.call(rules.AddRule(git))
    await judged(alice, command("git push --force"))
    (permitted,) = (await alice.call(gate.ReadGateLog(limit=1, principal="agent:coder"))).items
    await alice.call(hardening.ReportMistake(permitted.seq, "Never rewrite history."))
    await alice.call(hardening.Learn())
    await judged(alice, command("make"))
    assert (await alice.call(oracle.ListPending())).items
