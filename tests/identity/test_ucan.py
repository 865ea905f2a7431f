"""UCAN 1.0: the working group's vectors, and what they leave out."""

import json

import pytest

from dag import codec
from dag.bases import from_base64
from identity import ucan
from identity.did import did_key
from identity.keys import SecretKey
from identity.ucan import Delegation, Invocation, errors, policy, selector

ALICE, BOB, CAROL = (SecretKey("Ed25519", bytes([n]) * 32) for n in (1, 2, 3))


def did(key):
    return did_key(key.public)


def delegation(issuer=ALICE, audience=BOB, **fields):
    said = {"iss": did(issuer), "aud": did(audience), "sub": did(ALICE), "cmd": "/crypto", "pol": []}
    return ucan.sign(Delegation(**said | {"nonce": b"n", "exp": None} | fields), issuer)


def invocation(chain, issuer=BOB, **fields):
    said = {"iss": did(issuer), "sub": did(ALICE), "cmd": "/crypto/sign", "prf": [link.cid for link in chain]}
    return ucan.sign(Invocation(**said | {"args": {}, "nonce": b"n", "exp": None} | fields), issuer)


@pytest.fixture
def folder(vectors):
    return vectors / "dag" / "ucan" / "1.0.0"


def test_the_delegation_vectors_are_read_and_written_byte_for_byte(folder):
    stated = json.loads((folder / "delegation.json").read_text())
    keys = {
        did(k): k for k in (SecretKey("Ed25519", from_base64(p)[2:]) for p in stated["principals"].values())
    }
    assert stated["valid"]
    for case in stated["valid"]:
        token, fields = ucan.verify(from_base64(case["token"]), Delegation), case["envelope"]["payload"]
        assert str(token.cid) == case["cid"]
        assert token.payload == Delegation(**fields | {"nonce": from_base64(fields["nonce"])})
        assert ucan.sign(token.payload, keys[fields["iss"]]) == token


def test_the_invocation_vectors(folder):
    def answer(case):
        blocks = [from_base64(each["/"]["bytes"]) for each in (case["invocation"], *case["proofs"])]
        try:
            proofs = [ucan.verify(block, Delegation) for block in blocks[1:]]
            ucan.validate(ucan.verify(blocks[0], Invocation), proofs, case["time"])
        except ucan.Refusal as refusal:
            return {"name": refusal.name}
        return None

    stated = json.loads((folder / "invocation.json").read_text())
    cases = stated["valid"] + stated["invalid"]
    assert len(cases) >= 20
    assert {c["name"]: answer(c) for c in cases} == {c["name"]: c.get("error") for c in cases}


def test_the_policy_vectors(folder):
    lines = (folder / "policy.json").read_text().splitlines()
    try:
        stated = json.loads("\n".join(lines))
    except json.JSONDecodeError as error:  # as published, one map has a second pair of braces round it
        opening = lines[error.lineno - 1]
        del lines[lines.index(opening.replace("{", "}"), error.lineno)], lines[error.lineno - 1]
        stated = json.loads("\n".join(lines))
    cases = [
        (kind, case["args"], each) for kind in stated for case in stated[kind] for each in case["policies"]
    ]
    assert len(cases) >= 25
    for kind, arguments, each in cases:
        assert policy.matches(each, arguments) == (kind == "valid"), each


DATA = {"to": ["a", "b", "c"], "m": {"x": {"n": 1}, "y": {"n": 2}}, ".": 5, "raw": b"\xd6\xa9", "t": "text"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (".", DATA),
        (".to[1]", "b"),
        (".to.[-1]", "c"),
        (".to[1:]", ["b", "c"]),
        (".to[0:-2]", ["a"]),
        (".to[:99]", ["a", "b", "c"]),
        (".to[]", ["a", "b", "c"]),
        (".to[99]???", None),
        (".m[].n", [1, 2]),
        ('.["."]', 5),
        ('.m["x"].n', 1),
        (".raw[1]", 0xA9),
        (".nothing", None),
        (".nothing.more?", None),
        (".t[]?", None),
    ],
)
def test_selectors(text, value):
    assert selector.select(selector.parse(text), DATA) == value


@pytest.mark.parametrize(
    "text", [".to[3]", ".to[-4]", ".nothing.more", ".to[9].x?", ".t[0]", ".to.x", ".t[]"]
)
def test_a_selector_that_finds_nothing_makes_its_statement_false(text):
    assert not policy.matches([["==", text, None]], DATA)
    assert policy.matches([["!=", text, None]], DATA)


@pytest.mark.parametrize(
    ("statement", "value", "holds"),
    [
        (["==", ".", 1], True, False),
        (["==", ".", [{"a": 0}]], [{"a": False}], False),
        (["==", ".", [{"a": 1}]], [{"a": 1.0}], True),
        ([">", ".", 0], True, False),
        ([">", ".", 0], "1", False),
        (["like", ".", "*"], 1, False),
        (["like", ".", "ab*ba"], "aba", False),
        (["like", ".", "a*b*b"], "ab", False),
        (["like", ".", "a*b*b"], "a\nbb", True),
        (["like", ".", policy.literal("a\\*b") + "/*"], "a\\*b/c", True),
        (["like", ".", policy.literal("a\\*b") + "/*"], "a\\xb/c", False),
        (["all", ".", ["==", ".", 1]], 1, False),
        (["all", ".", ["==", ".", 1]], [], True),
        (["any", ".", ["==", ".", 1]], [], False),
    ],
)
def test_statements(statement, value, holds):
    assert policy.matches([statement], value) == holds


@pytest.mark.parametrize(
    "statement",
    [
        *(["==", text, 1] for text in ("", "a", "..", ".a..b", ".[", ".[:]", '.["\\q"]', ".1", ".a" * 33, 7)),
        *([], "==", ["==", "."], ["<", ".", "1"], ["like", ".", 1], ["and", "x"], ["xor", []], [[], [], []]),
        ["or", [["==", ".", {}], ["unknown"]]],
    ],
)
def test_a_malformed_policy_is_refused_with_its_token(statement):
    with pytest.raises(errors.Malformed):
        delegation(pol=[statement])


def test_limits():
    deep = ["==", ".", 1]
    for _ in range(policy.MAX_DEPTH):
        assert policy.parse([deep])
        deep = ["not", deep]
    with pytest.raises(errors.Malformed, match="deep"):
        policy.parse([deep])
    with pytest.raises(errors.Malformed, match="steps"):
        policy.matches([["all", ".", ["and", [[">", ".", -1]] * 500]]], list(range(500)))
    with pytest.raises(errors.Malformed, match="larger"):
        delegation(meta={"x": bytes(ucan.MAX_TOKEN)})
    chain = [delegation(), *(delegation(BOB, BOB, nonce=bytes([n])) for n in range(ucan.MAX_CHAIN))]
    assert ucan.validate(invocation(chain[:-1]), chain, 0) == chain[:-1]
    with pytest.raises(errors.Malformed, match="at most"):
        ucan.validate(invocation(chain), chain, 0)


@pytest.mark.parametrize("command", ["", "crypto", "/crypto/", "//", "/a//b", "/Crypto"])
def test_a_malformed_command(command):
    with pytest.raises(errors.Malformed):
        delegation(cmd=command)


@pytest.mark.parametrize("command", ["/cryptocurrency", "/", "/stack/pop"])
def test_a_command_gives_only_those_below_it(command):
    chain = [delegation(), delegation(BOB, CAROL, cmd="/")]
    assert ucan.validate(invocation(chain, CAROL), chain, 0)
    with pytest.raises(errors.InvalidClaim):
        ucan.validate(invocation(chain, CAROL, cmd=command), chain, 0)


def test_time_bounds_include_their_ends():
    chain = [delegation(nbf=10, exp=20)]
    assert all(ucan.validate(invocation(chain), chain, now) for now in (10, 20))
    for now, refusal in ((9.5, errors.TooEarly), (20.5, errors.Expired)):
        with pytest.raises(refusal):
            ucan.validate(invocation(chain), chain, now)


def test_alignment_ignores_fragments_and_can_go_through_a_callback():
    chain = [delegation(aud=did(BOB) + "#key")]
    assert ucan.validate(invocation(chain), chain, 0)
    with pytest.raises(errors.Revoked):
        ucan.validate(invocation(chain), chain, 0, revoked={chain[0].cid})
    with pytest.raises(errors.InvalidAudience):
        ucan.validate(invocation(chain, CAROL), chain, 0)
    pairs = {(did(ALICE), did(ALICE)), (did(CAROL), did(BOB))}
    assert ucan.validate(invocation(chain, CAROL), chain, 0, speaks_for=lambda *pair: pair in pairs)
    usurped = [delegation(CAROL, BOB)]
    with pytest.raises(errors.InvalidClaim):
        ucan.validate(invocation(usurped), usurped, 0)


@pytest.mark.parametrize("curve", ["Ed25519", "P-256", "secp256k1"])
def test_no_byte_of_a_token_can_change(curve):
    token = delegation(SecretKey(curve, bytes([7]) * 32), pol=[["==", ".a", 1]], exp=9, meta={"a": 1})
    assert ucan.verify(token.block, Delegation) == token
    for at in range(len(token.block)):
        with pytest.raises(ucan.Refusal):
            ucan.verify(token.block[:at] + bytes([token.block[at] ^ 1]) + token.block[at + 1 :], Delegation)


def test_only_the_expected_envelope_is_read():
    def resigned(signed):
        return codec.encode([ALICE.sign(codec.encode(signed)), signed])

    signed = codec.decode(delegation().block)[1]
    header, fields = signed["h"], signed["ucan/dlg@1.0.0"]
    assert ucan.verify(resigned({"h": header, "ucan/dlg@1.0.0-rc.1": fields}), Delegation)
    for wrong in (
        {"h": header, "ucan/inv@1.0.0": fields},
        {"h": header, "ucan/dlg@2.0.0": fields},
        {"h": header[:-1] + b"\x5f", "ucan/dlg@1.0.0": fields},
        {**signed, "more": 1},
        {"h": header, "ucan/dlg@1.0.0": {**fields, "only": "on Fridays"}},
        {"h": header, "ucan/dlg@1.0.0": {**fields, "exp": 2**53}},
        {"h": header, "ucan/dlg@1.0.0": {key: fields[key] for key in fields if key != "exp"}},
    ):
        with pytest.raises(ucan.Refusal):
            ucan.verify(resigned(wrong), Delegation)


def with_fields(token, key, **more):
    """As another writer might have signed it."""
    signed, tag = codec.decode(token.block)[1], f"ucan/{token.payload.TAG}@1.0.0"
    signed[tag] |= more
    return ucan.verify(codec.encode([key.sign(codec.encode(signed)), signed]), type(token.payload))


def test_a_delegation_may_say_when_it_was_issued_which_binds_nothing():
    chain = [with_fields(delegation(), ALICE, iat=50)]
    assert ucan.validate(invocation(chain), chain, 0) == chain


def test_an_invocation_may_wait_for_its_time():
    chain = [delegation()]
    later = with_fields(invocation(chain), BOB, nbf=10)
    assert ucan.validate(later, chain, 10) == chain
    with pytest.raises(errors.TooEarly):
        ucan.validate(later, chain, 9)
