import asyncio

import pytest

from identity.phrase import Phrase, Sheet
from node import finding
from node.errors import BadInput, Denied, HomeTrouble, NotFound, Unreachable
from node.services.devices import Rotate
from node.services.messaging import File
from node.services.mirror import GetMirrorStatus
from relay import client
from relay.server import Settings, running
from tests.node.mirrors import at_relay, mirror, noise, objects, recovered
from tests.node.people import settle


def words(text):
    return " ".join(f"{n}) {word.upper()}\r\n" for n, word in enumerate(Sheet.parse(text).phrase.words, 1))


async def test_the_bare_words_bring_everything_back_and_contacts_go_on(town, relay, alice, bob):
    scan = File("scan.bin", noise(1_500_000), "application/octet-stream")
    await alice.send("bob", "one")
    await bob.sync()
    sent = await bob.send("alice", "two", files=[scan])
    await settle(alice, bob)
    await alice.store.put_record("/note", {"a": 1})
    await mirror(alice)
    await bob.send("alice", "three")  # which reaches the old device, and not its mirror
    await alice.lose_mail()

    with pytest.raises(BadInput, match="which relay"):
        await recovered(town, words(town.sheet("alice")))
    new, outcome = await recovered(town, words(town.sheet("alice")), relays=[relay])
    assert (outcome.did, outcome.name, outcome.contacts, outcome.warnings) == (alice.did, "alice", 1, [])
    assert (await new.files(sent.id), await new.store.get_record("/note")) == ([scan], {"a": 1})
    await settle(new, bob)
    await bob.send("alice", "four")
    await settle(new, bob)
    assert await new.history("bob") == ["one", "two", "three", "four"]

    again, repeated = await recovered(town, town.sheet("alice"))
    assert (repeated.address, len((await again.id()).devices)) == (outcome.address, 2)


async def test_after_a_hand_over_only_the_new_phrase_recovers(town, relay, alice):
    await alice.store.put("/before", b"old epoch")
    await mirror(alice)
    fresh = " ".join(Phrase(noise(32)).words)
    await alice.call(Rotate(town.sheet("alice"), fresh))
    await alice.store.put("/after", b"new epoch")
    await mirror(alice)
    with pytest.raises(BadInput, match="has replaced it"):
        await recovered(town, town.sheet("alice"), empty=True)
    assert not (town.folder / "new").exists()
    new, outcome = await recovered(town, fresh, relays=[relay], revoke_others=True, name="Alice B.")
    assert (new.did, outcome.name, len(outcome.revoked), outcome.other_devices) == (
        alice.did,
        "Alice B.",
        1,
        [],
    )
    assert [await new.store.get(path) for path in ("/before", "/after")] == [b"old epoch", b"new epoch"]
    assert (await mirror(alice)).revoked


@pytest.mark.long
async def test_relays_make_up_for_each_other_and_one_may_be_down(town, relay, new_relay):
    small = await new_relay("small", mirror_quota=100_000)
    async with running(Settings(data=town.folder / "gone")) as gone:
        alice = await town.person("alice", gone, relay, small)
        await alice.store.put("/film", noise(500_000))
        await mirror(alice)
    for name in objects(town, "s"):
        at_relay(town, "UPDATE mirror_objects SET data = substr(data, 1, 99) WHERE name = ?", name)
    new, outcome = await recovered(town, town.sheet("alice"))
    assert await new.store.get("/film") == noise(500_000)
    assert [each for each in outcome.warnings if "does not decrypt" in each and relay.url in each]
    assert [each for each in outcome.warnings if each.startswith(f"{gone.url} was left out")]

    _, outcome = await recovered(town, words(town.sheet("alice")), "other", [small])
    assert [each for each in outcome.warnings if each.endswith(f"--relay {relay.url}")]
    with pytest.raises(Unreachable, match="refused the connection"):
        await recovered(town, words(town.sheet("alice")), "none", [gone])


async def test_a_damaged_segment_or_chunk_is_reported_and_the_rest_goes_on(town, alice, relay):
    for name, size in (("/kept", 10), ("/film", 100_000), ("/lost", 10)):
        await alice.store.put(name, noise(size))
        await mirror(alice)
    spoiled = [list(objects(town, kind))[-1] for kind in "sc"]
    sound = objects(town)
    for name in spoiled:
        at_relay(town, "UPDATE mirror_objects SET data = ? WHERE name = ?", sound[name][:-1] + b"!!", name)
    new, outcome = await recovered(town, town.sheet("alice"))
    assert [name in warning for name, warning in zip(spoiled, outcome.warnings, strict=True)] == [True] * 2
    assert (await new.store.get("/kept"), outcome.missing_files, outcome.missing_bytes) == (
        noise(10),
        1,
        100_000,
    )

    for name in spoiled:
        at_relay(town, "UPDATE mirror_objects SET data = ? WHERE name = ?", sound[name], name)
    new, outcome = await recovered(town, town.sheet("alice"))
    assert (outcome.warnings, await new.store.get("/lost"), await new.store.get("/film")) == (
        [],
        noise(10),
        noise(100_000),
    )


async def test_with_no_mirror_it_says_what_can_be_done(town, new_relay):
    alice = await town.person("alice", await new_relay("relay", mirror_quota=0))
    with pytest.raises(NotFound, match="no mirror") as caught:
        await recovered(town, town.sheet("alice"))
    assert ("--empty" in caught.value.hint, (town.folder / "new").exists()) == (True, False)
    new, outcome = await recovered(town, town.sheet("alice"), empty=True)
    assert (new.did, outcome.mirror_date) == (alice.did, None)


async def test_it_refuses_a_wrong_word_and_someone_elses_home(town, alice, bob):
    sheet = town.sheet("alice")
    with pytest.raises(BadInput, match="word 7, 'qqqq'"):
        await recovered(town, sheet.replace(" 7. " + Sheet.parse(sheet).phrase.words[6], " 7. qqqq"))
    with pytest.raises(HomeTrouble, match="another identity"):
        await recovered(town, sheet, "bob")
    assert len((await bob.id()).devices) == 1


async def test_a_private_relay_needs_its_token_again(town, new_relay):
    relay = await new_relay("relay", tokens=("let-me-in",))
    invited = relay._replace(url=f"{relay.url}/#let-me-in")
    await mirror(await town.person("alice", invited))
    with pytest.raises(Denied, match="would not take you"):
        await recovered(town, town.sheet("alice"))
    assert (await (await town.open(town.folder / "new")).call(GetMirrorStatus())).recovering
    new, outcome = await recovered(town, town.sheet("alice"), relays=[invited])
    assert (len(outcome.other_devices), (await new.call(GetMirrorStatus())).recovering) == (1, False)


@pytest.mark.parametrize(
    ("url", "address", "admitted"),
    [
        ("http://relay.test:81/mirror", "10.0.0.1", True),
        ("https://moved.test/", "8.8.8.8", True),
        ("http://relay.test:82/", "127.0.0.1", False),
        ("http://relay.test:81/", "169.254.0.1", False),
    ],
)
async def test_with_no_home_only_public_addresses_and_the_named_relay_are_admitted(url, address, admitted):
    (outcome,) = await asyncio.gather(
        finding.admission("http://relay.test:81/#token")(url, address), return_exceptions=True
    )
    assert isinstance(outcome, client.Unreachable) != admitted
