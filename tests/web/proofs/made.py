"""A proof of every shape that nodes make."""

import contextlib
from types import SimpleNamespace

from node.services.credentials import Issue
from node.services.messaging import CreateGroup, File
from relay.server import Settings, running
from tests.node.people import Town, settle
from tests.web.looking import MARKUP

TEXT, PDF = f"Yes, at 5 o'clock.\n{MARKUP} 世界 \u202eevil", b"%PDF the lease"


async def make(folder, authority):
    async with contextlib.AsyncExitStack() as stack:
        town = Town(folder, stack)
        cosigner = await stack.enter_async_context(running(Settings(data=folder / "cosigner", rate=0)))
        settings = Settings(data=folder / "relay", rate=0, cosigners=(cosigner.url,))
        relay = await stack.enter_async_context(running(settings))
        alice, bob, carol = [await town.person(name, relay) for name in ("alice", "bob", "carol")]
        await alice.befriend(bob)
        await alice.befriend(carol)

        unread = await alice.prove((await alice.send("bob", "unread")).id)
        files = [File("lease.pdf", PDF), File(f"{MARKUP}.txt", b"")]
        sent = (await alice.send("bob", TEXT, files=files, notarize=True)).id
        await settle(bob, alice)
        hers = await bob.call(Issue("alice", "Alice Liddell", {"role": MARKUP}))
        his = await alice.call(Issue("bob", MARKUP))
        named = [hers.credential.encode(), his.credential.encode()]

        await alice.call(CreateGroup("club", ["bob", "carol"]))
        await settle(alice, bob, carol)
        to_all = (await alice.send("club", "", files=files[:1])).id
        await settle(bob, alice)
        proofs = {
            "unread": unread,
            "plain": await alice.prove(sent),
            "revealed": await bob.prove(sent, reveal_content=True),
            "checkable": await alice.prove(sent, checkable=True),
            "hidden": await alice.prove(sent, hide_recipient=True),
            "named": await alice.prove(sent, credentials=named),
            "group": await alice.prove(to_all, reveal_content=True, notarize=True),
            "stamped": await alice.prove(to_all, hide_recipient=True, tsa=authority),
        }
        return SimpleNamespace(
            proofs=proofs,
            certificate=await alice.prove(sent, reveal_content=True, credentials=named, html=True),
            notary=relay.notary_key,
            cosigner=cosigner.notary_key,
            alice=alice.did,
            bob=bob.did,
        )
