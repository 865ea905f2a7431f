"""What a chain of delegations gives, with no node: never more than any link in it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dag.errors import Invalid
from identity import ucan
from identity.did import did_key
from identity.keylog import DeviceKeys, KeyLog
from identity.keys import SecretKey
from identity.ucan import errors
from node.services.store.sharing.grant import Grant, Scope, authorize, invoke, through

AGREE = SecretKey("X25519", bytes(32)).public


def key(*numbers):
    return SecretKey("Ed25519", bytes(numbers).ljust(32))


ROOTS, DEVICES = ([key(kind, n) for n in range(5)] for kind in (0, 1))
DIDS = [did_key(root.public) for root in ROOTS]
LOGS = {
    did: KeyLog.start(root, DeviceKeys(device.public.raw, AGREE.raw), AGREE, 0)
    for did, root, device in zip(DIDS, ROOTS, DEVICES, strict=True)
}
READ = Scope("/a", frozenset({"read"}), None)


class Unchecked:
    """What a forger would hold in place of a `Grant`."""

    def __init__(self, chain):
        self.chain, self.owner = chain, DIDS[0]


def chain_of(*scopes):
    source = DIDS[0]
    for n, scope in enumerate(scopes):
        source = Grant.issue.__func__(Unchecked, DEVICES[n], source, DIDS[n + 1], scope, b"n")
    return source.chain


def ask(chain, path="/a", right="read", now=0, device=None, logs=LOGS, revoked=()):
    device, links = device or DEVICES[len(chain)], [link.cid for link in chain]
    token = invoke(device, DIDS[0], links, f"/store/{right}/x", {"path": path}, b"n", None)
    return authorize(token, chain, DIDS[0], logs.get, revoked, now)


def allows(*arguments, **options):
    try:
        return bool(ask(*arguments, **options))
    except Invalid:
        return False


SEGMENTS = st.sampled_from(["a", "a", "a", "ab", "*", "a*", "\\", "\\*"])
NAMES = st.lists(SEGMENTS, max_size=2)
RIGHTS = st.sampled_from([{"read"}, {"write"}, {"read", "write"}, {"read", "write"}]).map(frozenset)
EXPIRIES = st.sampled_from([None, 10, 20])


@st.composite
def chains(draw):
    """Each link is an honest narrowing, or has one part forged at random."""
    links = [(draw(NAMES), draw(RIGHTS), draw(EXPIRIES))]
    for _ in range(draw(st.integers(0, 3))):
        names, can, expires = links[-1]
        link = [
            names + draw(st.lists(SEGMENTS, max_size=1)),
            can & draw(RIGHTS) or can,
            expires or draw(EXPIRIES),
        ]
        if (forged := draw(st.integers(0, 5))) < 3:
            link[forged] = draw((NAMES, RIGHTS, EXPIRIES)[forged])
        links.append(tuple(link))
    return links


@settings(max_examples=200)
@given(chains(), st.data())
def test_a_passed_on_grant_never_exceeds_its_parent(links, data):
    chain = chain_of(*(Scope("/" + "/".join(names), can, expires) for names, can, expires in links))
    odd = st.lists(SEGMENTS | st.sampled_from(["..", ".", ""]), max_size=2)
    names = data.draw(st.sampled_from([links[-1][0], links[0][0], []])) + data.draw(odd)
    right, now = data.draw(st.sampled_from(["read", "write"])), data.draw(st.sampled_from([0, 15, 25]))
    path = "/" + "/".join(names)
    names = [] if path == "/" else names

    def gives(link):
        return names[: len(link[0])] == link[0] and right in link[1] and now <= (link[2] or now)

    def narrows(outer, inner):
        lasts = (inner[2] or 99) <= (outer[2] or 99)
        return inner[0][: len(outer[0])] == outer[0] and inner[1] <= outer[1] and lasts

    expected = (
        all(map(gives, links)) and all(map(narrows, links, links[1:])) and not {"..", ".", ""} & {*names}
    )
    assert allows(chain, path, right, now) == expected
    if expected:
        assert all(allows(chain[:length], path, right, now) for length in range(1, len(chain)))

    # By the rules of UCAN alone, too, a link that claims more gains nothing.
    token = invoke(
        DEVICES[len(chain)], DIDS[0], [c.cid for c in chain], f"/store/{right}/x", {"path": path}, b"", None
    )
    if not all(map(gives, links)):
        with pytest.raises(ucan.Refusal):
            ucan.validate(token, chain, now, speaks_for=through(LOGS.get))


def test_a_grant_on_a_gives_nothing_beside_it():
    chain = chain_of(READ)
    assert all(allows(chain, path) for path in ("/a", "/a/b", "/a/b/c", "/a/..b"))
    outside = (
        "/ab",
        "/",
        "/a/../b",
        "/a/./b",
        "/a//b",
        "/a/",
        "a/b",
        "/A",
        "/a/b\0",
        "/a/e\u0301",
        "",
        None,
        ["/a"],
    )
    assert not any(allows(chain, path) for path in outside)


@pytest.mark.parametrize("whose", range(3))
def test_revoking_a_device_voids_what_it_issued_and_all_below(whose):
    chain, did = chain_of(READ, READ, READ), DIDS[whose]
    logs = LOGS | {did: LOGS[did].extend(ROOTS[whose], 1, revoke=[DEVICES[whose].public.raw])}
    states = [Grant(chain[:length]).state(logs.get, (), 0) for length in (1, 2, 3)]
    assert states == ["active"] * whose + ["void"] * (3 - whose)
    assert not allows(chain, logs=logs)


def test_any_live_device_of_the_holder_may_invoke_and_no_other_key():
    chain, later = chain_of(READ), key(2)
    assert not any(allows(chain, device=device) for device in (later, ROOTS[1], DEVICES[2]))
    moved = LOGS[DIDS[1]].extend(
        ROOTS[1], 1, add=[DeviceKeys(later.public.raw, AGREE.raw)], revoke=[DEVICES[1].public.raw]
    )
    assert allows(chain, device=later, logs=LOGS | {DIDS[1]: moved})
    assert not allows(chain, logs=LOGS | {DIDS[1]: moved})


def test_a_link_cannot_leave_a_revoked_parent_for_another():
    chain, other = chain_of(READ, READ), chain_of(READ._replace(prefix="/"))
    with pytest.raises(errors.Revoked):
        ask(chain, revoked={chain[0].cid})
    with pytest.raises(Invalid, match="parent"):
        ask([other[0], chain[1]], revoked={chain[0].cid})


@pytest.mark.parametrize("who", range(5))
def test_only_those_above_a_link_can_revoke_it(who):
    grant = Grant(chain_of(READ, READ, READ))
    middle = grant.upto(grant.links[1])
    revocation = middle.revoke(DEVICES[who], DIDS[who])
    if who < 2:
        assert grant.revoked_by(revocation, LOGS.get) == middle.id
        return
    for forged in (revocation, middle.revoke(DEVICES[who], DIDS[0])):
        with pytest.raises(Invalid, match="not from someone who gave"):
            grant.revoked_by(forged, LOGS.get)


def test_a_revocation_shows_the_path_down_to_the_link_that_it_ends():
    grant = Grant(chain_of(READ, READ))
    assert grant.revoke(DEVICES[1], DIDS[1]).payload.args == {"revoke": grant.id, "path": grant.links}


def test_a_fragment_makes_nobody_someone_else():
    owner, middle = DIDS[0] + "#key", DIDS[1] + "#key"
    first = Grant.issue(DEVICES[0], owner, middle, READ, b"n")
    grant = Grant.issue(DEVICES[1], first, DIDS[2], READ, b"n")
    assert grant.people == DIDS[:3]
    assert grant.revoked_by(grant.revoke(DEVICES[1], middle), LOGS.get) == grant.id
    token = invoke(DEVICES[2], owner, grant.links, "/store/read/x", {"path": "/a"}, b"n", None)
    assert authorize(token, grant.chain, DIDS[0], LOGS.get, (), 0).id == grant.id


def test_a_kept_grant_with_someone_twice_under_a_fragment_opens_and_gives_nothing():
    twice = Grant.issue(DEVICES[1], Grant(chain_of(READ)), DIDS[1] + "#again", READ, b"n")
    assert Grant.load(twice.blocks).state(LOGS.get, (), 0) == "void"
    with pytest.raises(Invalid, match="twice"):
        ask(twice.chain, device=DEVICES[1])
