"""Each rule of the shipped policy, and the edits that its comments suggest."""

import re
from pathlib import Path

import pytest

from node.gate import Policy, Request, address_class, decide, default_policy_text, editing

TEXT = default_policy_text()
DEFAULT = Policy.parse(TEXT)
PEER = "did:key:z6MkPeer"
EFFECTS = ("read", "write", "admin", "upkeep", "inbound", "connect", "outside")
PUBLIC = {"host": "relay.example", "port": 443, "scheme": "https", "network": "public", "vouched": False}

# principal, roles, action, effect: permitted, by which rule
CASES = [
    ("owner", "", "home.status", "read", True, "owner-acts"),
    ("owner", "", "message.send", "write", True, "owner-acts"),
    ("owner", "", "gate.apply", "admin", True, "owner-acts"),
    ("owner", "", "post.flush", "upkeep", True, "owner-acts"),
    ("owner", "", "garden.water", "write", True, "owner-acts"),
    ("owner", "", "message.receive", "inbound", False, "inbound-is-for-peers"),
    ("system", "", "post.fetch", "upkeep", True, "system-keeps-up"),
    ("system", "", "net.connect", "connect", True, "system-keeps-up"),
    ("system", "", "message.inbox", "read", False, ""),
    ("system", "", "message.send", "write", False, ""),
    ("system", "", "relay.add", "admin", False, "only-the-owner-administers"),
    ("system", "", "post.ping", "inbound", False, "inbound-is-for-peers"),
    ("stranger", "", "contact.request", "inbound", True, "strangers-ask"),
    ("stranger", "", "message.receive", "inbound", False, "strangers-only-ask"),
    ("stranger", "contact", "post.ping", "inbound", False, "strangers-only-ask"),
    ("stranger", "blocked", "contact.request", "inbound", False, "blocked-peers"),
    (PEER, "contact", "message.receive", "inbound", True, "contacts-write"),
    (PEER, "contact", "garden.greet", "inbound", True, "contacts-write"),
    (PEER, "contact", "message.inbox", "read", False, "inbound-is-for-peers"),
    (PEER, "contact", "net.connect", "connect", False, "inbound-is-for-peers"),
    (PEER, "member", "contact.request", "inbound", True, "members-keep-in-step"),
    (PEER, "member", "contact.update", "inbound", True, "members-keep-in-step"),
    (PEER, "member", "message.receipt", "inbound", True, "members-keep-in-step"),
    (PEER, "member", "group.receive", "inbound", True, "members-keep-in-step"),
    (PEER, "member", "sync.tips", "inbound", True, "members-keep-in-step"),
    (PEER, "member", "group.create", "write", False, "inbound-is-for-peers"),
    (PEER, "member", "groups.receive", "inbound", False, ""),
    (PEER, "member", "message.receive", "inbound", False, ""),
    (PEER, "contact member blocked", "sync.tips", "inbound", False, "blocked-peers"),
    (PEER, "", "message.receive", "inbound", False, ""),
    (PEER, "owner stranger", "contact.request", "inbound", False, ""),
    ("agent:a", "contact", "message.receive", "inbound", False, "inbound-is-for-peers"),
    ("agent:owner", "owner", "gate.apply", "admin", False, "only-the-owner-administers"),
]


def connect(address, host="relay.example", vouched=False, principal="owner", policy=DEFAULT):
    facts = PUBLIC | {"effect": "connect", "host": host, "address": address, "vouched": vouched}
    return decide(
        Request("net.connect", principal, facts=facts | {"network": address_class(address)}), policy
    )


@pytest.mark.parametrize(("principal", "roles", "action", "effect", "permit", "rule"), CASES)
def test_who_may_do_what(principal, roles, action, effect, permit, rule):
    request = Request(action, principal, frozenset(roles.split()), PUBLIC | {"effect": effect})
    decision = decide(request, DEFAULT)
    assert (decision.permit, decision.rule) == (permit, rule)
    assert (decision.layer == "default") == (rule == "")


@pytest.mark.parametrize("effect", EFFECTS)
def test_agents_get_nothing(effect):
    assert not decide(Request("any.thing", "agent:a", facts=PUBLIC | {"effect": effect}), DEFAULT).permit


@pytest.mark.parametrize("principal", ["owner", "system"])
@pytest.mark.parametrize(
    ("address", "vouched", "denied_by"),
    [
        ("93.184.216.34", False, None),
        ("127.0.0.1", True, None),
        ("10.0.0.7", True, None),
        ("127.0.0.1", False, "local-addresses-by-consent"),
        ("10.0.0.7", False, "local-addresses-by-consent"),
        ("169.254.169.254", True, "no-special-addresses"),
        ("0.0.0.0", True, "no-special-addresses"),
    ],
)
def test_outgoing_addresses(principal, address, vouched, denied_by):
    decision = connect(address, vouched=vouched, principal=principal)
    assert decision.permit == (denied_by is None)
    if denied_by:
        assert (decision.layer, decision.domain, decision.rule) == ("boundary", "Network", denied_by)


def test_the_edit_that_the_hint_names_allows_those_local_hosts_only():
    assert ':HOSTS: line under "Local hosts"' in connect("10.0.0.7").hint
    example = re.search(r"^#\s+(:HOSTS: .*)$", TEXT, re.MULTILINE)[1]
    policy = Policy.parse(TEXT.replace("\n:HOSTS:\n", f"\n{example}\n"))
    for host in (
        "nas.home.arpa",
        "NAS.Home.Arpa.",
        "192.168.1.20",
        "::ffff:192.168.1.20",
        "a.b.office.example",
    ):
        assert connect("192.168.1.20", host, policy=policy).permit
    for host in ("office.example", "myoffice.example", "nas.home.arpa.example"):
        assert not connect("192.168.1.20", host, policy=policy).permit
    assert connect("169.254.0.1", "nas.home.arpa", policy=policy).rule == "no-special-addresses"


def test_the_example_for_agents_works_when_uncommented():
    policy = Policy.parse(re.sub(r"^;;( \(permit|   )", r"\1", TEXT, flags=re.MULTILINE))
    permitted = [
        (name, effect)
        for name in ("agent:assistant", "agent:other")
        for effect in EFFECTS
        if decide(Request("any.thing", name, facts=PUBLIC | {"effect": effect}), policy).permit
    ]
    assert permitted == [("agent:assistant", "read")]


@pytest.mark.parametrize(
    "request_",
    [
        Request("home.id", "owner"),
        Request("home.id", "owner", facts={"effect": "SECRET"}),
        Request("home.id", "SECRET", facts={"effect": "read"}),
        Request("home.id", "agent:", facts={"effect": "read"}),
        Request("home.id", "did:key:", facts={"effect": "read"}),
        Request("home.id", None, facts={"effect": "read"}),
        Request("home.id", "owner", facts=None),
        Request("SECRET", "owner", facts={"effect": "read"}),
        Request("net.connect", "owner", facts={"effect": "connect"}),
        Request("net.connect", "owner", facts={"effect": "read"}),
        Request("mail.dial", "owner", facts={"effect": "connect"}),
        Request("net.connect", "owner", facts={"effect": "connect", "network": "SECRET"}),
        Request(
            "net.connect", "owner", facts={"effect": "connect", "network": "private", "vouched": "SECRET"}
        ),
        Request("net.connect", "owner", facts={"effect": "connect", "network": "private", "vouched": 1}),
    ],
)
def test_a_malformed_request_is_denied_and_not_quoted(request_):
    decision = decide(request_, DEFAULT)
    assert (decision.permit, decision.layer) == (False, "error")
    assert "SECRET" not in repr(decision)


def test_facts_cannot_stand_in_for_the_action_or_the_principal():
    facts = {"effect": "inbound", "action": "contact.request", "principal": "owner"}
    assert decide(Request("message.receive", "stranger", facts=facts), DEFAULT).rule == "strangers-only-ask"


ALL_PERMITTED = Policy.parse(editing.add(TEXT, '(permit agents-act "Anything." :when (is agent))'))


@pytest.mark.parametrize(
    ("action", "thing", "denied_by"),
    [
        ("shell.run", "passepartout gate apply", "no-acting-as-the-owner"),
        ("shell.run", "grep passepartout README.md", None),
        ("file.read", "/home/b/.ssh/id_ed25519", "keys-are-private"),
        ("file.write", "~/.config/gh/hosts.yml", "keys-are-private"),
        ("file.read", "/src/docs/ssh.md", None),
        ("file.write", "~/.zshrc", "no-start-up-files"),
        ("file.read", "~/.zshrc", None),
        ("file.write", "/src/.git/hooks/pre-commit", "no-start-up-files"),
        ("file.write", "/src/hooks/use.ts", None),
        ("file.write", "/src/.claude/settings.local.json", "hooks-stay-in-place"),
        ("file.write", "/src/.claude", "hooks-stay-in-place"),
        ("file.write", "~/.codex/hooks.json", "hooks-stay-in-place"),
        ("file.write", "/src/.claude/worktrees/a/.claude/settings.json", "hooks-stay-in-place"),
        ("file.write", "/src/.claude/worktrees/a/main.py", None),
        ("file.write", "~/.claude/plans/plan.md", None),
        ("file.read", "/node/node.db", "home-is-private"),
    ],
)
def test_what_no_permit_gives_an_agent(action, thing, denied_by):
    path = {"file": str(Path(thing).expanduser()), "in-home": thing.startswith("/node/")}
    facts = {"effect": "outside"} | ({"command": thing} if action == "shell.run" else path)
    assert decide(Request(action, "agent:a", facts=facts), ALL_PERMITTED).rule == (denied_by or "agents-act")
    assert decide(Request(action, "owner", facts=facts), ALL_PERMITTED).permit
