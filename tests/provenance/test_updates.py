"""A peer's update is checked, tried on our own measurements, and adopted only by the owner's word."""

import pytest
from msgspec.structs import replace

from dag.errors import Invalid
from node import BadInput, org
from node.gate import Range
from node.provenance import reading, update
from node.provenance.model import Bound, Parameter
from node.services.devices import RevokeDevices
from node.services.gate.rules import ReadSnapshot
from node.services.memex import provenance as p
from tests.memex.notebooks import Notebook
from tests.node.people import settle
from tests.provenance.conftest import PENDULUM

TEXTBOOK = reading.model_in(org.scan(PENDULUM.encode()).headings[0])
GOOD = replace(TEXTBOOK, parameters={"g": Parameter(9.78, True, ""), "offset": Parameter(0.012, True, "")})


@pytest.fixture
async def notes(town, bob):
    book = Notebook(bob, town.folder.resolve() / "bob-org")
    await book.add({"lab.org": PENDULUM})
    return book.folder / "lab.org"


def signed_by(person, model, time=1, author=None):
    body = update.Update(author or person.did, time, model, 0, None)
    return person.inside(lambda ctx: update.seal(body, ctx.me.signer, ctx.me.card.log))


async def adopt(person, data, **options):
    return await person.call(p.Adopt((await person.call(p.Review(data))).cid, data, **options))


async def test_an_update_is_sent_reviewed_and_adopted(town, alice, bob, notes):
    await Notebook(alice, town.folder / "alice-org").add({"lab.org": PENDULUM})
    for what in ("parameters", "envelope"):
        await alice.call(p.Record("pendulum", what))
    shared = await alice.call(p.Share("pendulum", ["bob"]))
    await settle(alice, bob)
    found = await bob.call(p.Review(message=(message := (await bob.inbox())[0].id)))
    assert (found.cid, found.name, found.doubts, len(found.changes)) == (shared.cid, "alice", [], 3)
    assert (found.trial.rows, found.trial.theirs < found.trial.ours / 5) == (36, True)
    with pytest.raises(BadInput, match="not the update that you reviewed"):
        await bob.call(p.Adopt("0" * 12, message=message))
    assert notes.read_text() == PENDULUM

    assert not (await bob.call(p.Adopt(found.cid[-12:], message=message))).approved
    (ours,), (theirs,) = await bob.call(p.ListModels()), await alice.call(p.ListModels())
    assert (ours.parameters, ours.envelope) == (theirs.parameters, theirs.envelope)
    assert (ours.sources["amplitude"], found.cid in notes.read_text()) == ("alice: measured", True)
    assert not (await bob.call(ReadSnapshot())).envelopes


@pytest.mark.long
async def test_what_our_own_evidence_doubts_takes_force(town, alice, bob, notes):
    await adopt(bob, await signed_by(alice, GOOD, time=5))
    reckless = replace(GOOD, tolerance="50%", envelope={"amplitude": Bound(Range("0", "90"), "")})
    broken = replace(GOOD, parameters=GOOD.parameters | {"g": Parameter(-1, True, "")})
    near = replace(GOOD, parameters=GOOD.parameters | {"g": Parameter(9.779, True, "")})
    before = notes.read_text()
    for data, doubt in (
        (await signed_by(alice, TEXTBOOK, 6), "worse than your own"),
        (await signed_by(alice, broken, 6), "no value at some"),
        (await signed_by(alice, near, 4), "a later update"),
        (await signed_by(await town.person("eve"), near, 6), "not a contact"),
        (await signed_by(alice, reckless, 6), "misses 6 of your 42"),
    ):
        with pytest.raises(BadInput, match=doubt):
            await adopt(bob, data)
    with pytest.raises(BadInput, match="formula"):
        await adopt(bob, await signed_by(alice, replace(near, predicts="period = g + offset")), force=True)
    assert notes.read_text() == before
    await adopt(bob, data, force=True)
    (ours,) = await bob.call(p.ListModels())
    assert (ours.tolerance, ours.envelope) == (
        "0.5%",
        {"length": Range("0.3", "1.2"), "amplitude": Range("0", "90")},
    )


@pytest.mark.parametrize("name", ["pendulum", "new"])
async def test_a_peers_sources_make_no_heading_property_row_or_formula(alice, bob, notes, name):
    text = ":=(error) | 9 |\n:END:\n* Heading\n:PROPERTIES:\n:MODEL: x\n:END:\n| g | 1 |\n[[elisp:(error)]]"
    parameters = {key: replace(each, source=text) for key, each in GOOD.parameters.items()}
    envelope = GOOD.envelope | {"wind": Bound(Range(high="3"), text)}
    model = replace(GOOD, name=name, source=text, parameters=parameters, envelope=envelope)
    await adopt(bob, await signed_by(alice, model), to=str(notes))
    document = org.read(notes)
    (ours,) = await bob.call(p.ListModels(name))
    assert (ours.parameters, ours.envelope) == (model.values, model.ranges)
    assert len(document.headings) == 2 + (name == "new")
    cells = [
        cell.text
        for entry in document.entries
        for table in entry.tables
        for row in table.rows
        for cell in row
    ]
    assert not [entry.links for entry in document.entries if entry.links]
    assert not [cell for cell in cells if cell.startswith((":=", "="))]


@pytest.mark.long
async def test_no_byte_of_an_update_can_change_and_nobody_signs_for_another(alice, bob):
    data = await signed_by(alice, GOOD)
    forged = [data[:n] + bytes([data[n] ^ 1]) + data[n + 1 :] for n in range(len(data))]
    forged += [data[:-1], data + b"\0", await signed_by(bob, GOOD, author=alice.did)]
    forged.append(await signed_by(alice, replace(GOOD, envelope={"x": Bound(Range("1e999"), "")})))
    for each in forged:
        with pytest.raises(Invalid):
            update.check(each)
    with pytest.raises(BadInput, match="cannot be trusted"):
        await bob.call(p.Review(forged[-2]))


@pytest.mark.long
async def test_a_stolen_device_cannot_hide_its_revocation(town, relay, alice, bob):
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone, bob)
    data = await signed_by(phone, GOOD)
    assert (await bob.call(p.Review(data))).name == "alice"
    await alice.call(RevokeDevices([], town.sheet("alice")))
    await settle(alice, bob)
    with pytest.raises(BadInput, match="live device"):
        await bob.call(p.Review(data))
