"""What must hold once the network has healed and gone quiet.

The checks read each home as it stands, and the story of what its owner did. Where they need to know who is
in a group, or which of its messages are void, they take its creator's word and hold the others to it.
"""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from node.services.messaging import ListGroups, ListOutbox, Log, repair
from node.services.messaging.conversation import CUT
from node.services.messaging.group import ADD, REMOVE, conversation_with
from node.services.messaging.history import History


@dataclass
class Story:
    sent: dict = field(default_factory=dict)  # the author and the text, by id
    withdrawn: set = field(default_factory=set)  # ids that their authors cancelled or forgot
    forgotten: set = field(default_factory=set)  # (person, id)
    copied: set = field(default_factory=set)  # people whose home was restored or cloned


class Replica(NamedTuple):
    events: dict  # by id, in the agreed order
    log: dict  # the messages that are listed, by id, in order
    void: set
    members: list | None  # None for a pair
    creator: str | None


class View(NamedTuple):
    """One person's home."""

    name: str
    did: str
    replicas: dict  # by a group's id, or by a pair's two DIDs
    shown: Counter
    undelivered: dict  # the DIDs that have sent no receipt, by message
    forks: list
    pooled: int
    rejections: list
    revoked: set  # of their own devices

    @classmethod
    async def of(cls, process):
        def read(ctx):
            groups = {group.id: group for group in ctx.dispatch(ListGroups()).items}
            replicas = {}
            for party in ctx.directory.all("contact", "group"):
                group = groups.get(party.did)
                replicas[party.did if group else tuple(sorted([party.did, ctx.me.did]))] = Replica(
                    {str(cid): ctx.dag[cid] for cid in ctx.dag.order(party.did)},
                    {message.id: message for message in ctx.dispatch(Log(party.did)).items},
                    {str(row.event) for row in History(ctx).rows("party = ? AND void", party.id)},
                    group and sorted(member.did for member in group.members),
                    group and group.creator,
                )
            log, undelivered = ctx.me.card.log, defaultdict(set)
            for letter in ctx.dispatch(ListOutbox()).items:
                undelivered[letter.id].add(letter.to)
            return cls(
                process.name,
                ctx.me.did,
                replicas,
                Counter(process.shown),
                undelivered,
                [_slot(fork.one) for fork in ctx.dag.forks()],
                ctx.db.execute("SELECT count(*) FROM pool").fetchone()[0],
                [rejection.reason for rejection in ctx.mailroom.rejections(0)],
                {device for device in log.devices if not log.is_live(device)},
            )

        return await process.inside(read)


def compare_everything(ctx):
    """What `sync --with` starts, for every conversation."""
    for party in ctx.directory.all("contact", "group"):
        repair.compare(conversation_with(ctx, party))


def faults(views, story):
    found = [fault for view in views.values() for fault in _home(view, story)]
    people = {view.did: view for view in views.values()}
    for key in dict.fromkeys(key for view in views.values() for key in view.replicas):
        holders = {did: view.replicas[key] for did, view in people.items() if key in view.replicas}
        check = _pair if isinstance(key, tuple) else _group
        found += check(holders, people, story)
    return found


def _home(view, story):
    if view.pooled:
        yield f"{view.name} has {view.pooled} events in the pool"
    yield from (f"{view.name} met {why}" for why in view.rejections if "a fault in this node" in why)
    yield from (f"{view.name} was shown {story.sent[m][1]} twice" for m, n in view.shown.items() if n > 1)
    listed = {message for replica in view.replicas.values() for message in (*replica.log, *replica.void)}
    for message, (author, text) in story.sent.items():
        if author == view.name and author not in story.copied and message not in listed:
            yield f"{view.name} has lost their own {text}"
    for replica in view.replicas.values():
        yield from _replica(view, replica, story)


def _replica(view, replica, story):
    seen = set()
    for cid, event in replica.events.items():
        if not seen >= set(map(str, event.body.parents)):
            yield f"{view.name} orders an event before its parent"
        seen.add(cid)
    if list(replica.log) != [cid for cid in replica.events if cid in replica.log]:
        yield f"{view.name} lists messages out of their events' order"
    for cid, message in replica.log.items():
        text = story.sent[cid][1]
        erased = (view.name, cid) in story.forgotten
        if message.text not in (
            {text, None} if erased and view.name in story.copied else {None if erased else text}
        ):
            yield f"{view.name} lists {text} as {message.text!r}"
        if view.did not in (message.sender, *message.to):
            yield f"{view.name} can read {text}, which was not for them"
    for slot, rivals in _rivals(replica).items():
        if slot not in view.forks:
            yield f"{view.name} holds {rivals} events under one number, and knows of no fork"


def _pair(holders, people, story):
    """A cancelled message that nothing follows stays with its author, and so does what a revoked device left."""
    (one, ours), (other, theirs) = holders.items()
    shared = [[cid for cid in a.events if cid in b.events] for a, b in ((ours, theirs), (theirs, ours))]
    apart = (ours.events.keys() ^ theirs.events.keys()) - story.withdrawn
    if apart or shared[0] != shared[1]:
        yield f"{people[one].name} and {people[other].name} hold different events: {_names(apart, story)}"
    yield from _delivery(holders, holders, ours.void | theirs.void, people, story)


def _group(holders, people, story):
    creator = next(iter(holders.values())).creator
    if creator not in holders:
        yield f"{people[creator].name} does not hold a group that they made"
        return
    truth = holders[creator]
    if missing := [people[did].name for did in truth.members if did not in holders]:
        yield f"{missing} have not heard of a group that they are in"
        return
    present = {did: holders[did] for did in truth.members}
    for (one, ours), (other, theirs) in combinations(present.items(), 2):
        both = f"{people[one].name} and {people[other].name}"
        if list(ours.events) != list(theirs.events):
            yield f"{both} hold different events: {_names(ours.events.keys() ^ theirs.events.keys(), story)}"
        if ours.members != theirs.members:
            yield f"{both} list different members"
        if disputed := (ours.void & theirs.log.keys()) | (theirs.void & ours.log.keys()):
            yield f"only one of {both} finds void {_names(disputed, story)}"
    whole = _Whole(holders, people, story)
    void = {cid for replica in holders.values() for cid in replica.void if cid not in truth.log}
    void |= {cid for replica in holders.values() for cid in replica.log if cid not in truth.events}
    void -= {cid for replica in present.values() for cid in replica.log}
    for cid in sorted(void - story.withdrawn):
        went_with_a_copy = cid not in truth.events and story.sent[cid][0] in story.copied
        if not went_with_a_copy and not whole.may_be_void(cid):
            yield f"{story.sent[cid][1]} is void or lost, though its author was neither out nor revoked"
    yield from _delivery(holders, present, void, people, story)
    for did in sorted(holders.keys() - present.keys()):
        yield from _removed(people[did], holders[did], truth, whole, story)


class _Whole:
    """Every event of a group that anyone holds, and what follows from those alone, by ancestry."""

    def __init__(self, holders, people, story):
        self.events = {cid: event for replica in holders.values() for cid, event in replica.events.items()}
        self.past = {}
        for cid, event in self.events.items():
            parents = set(map(str, event.body.parents))
            self.past[cid] = parents.union(*(self.past[parent] for parent in parents))
        self._disowned = {
            key for view in people.values() if view.name in story.copied for key in view.revoked
        }

    def of_kind(self, kind):
        return [(cid, event.body.body) for cid, event in self.events.items() if event.body.kind == kind]

    def ends(self, member, seat):
        return {
            cid for cid, body in self.of_kind(REMOVE) if (body["member"], str(body["seat"])) == (member, seat)
        }

    def is_cut_off(self, cid):
        """Its home was copied and then mended, and no cut that stands covers it. With one home, a cut covers all."""
        device = self.events[cid].key
        lasts = ((cut, str(last)) for cut, body in self.of_kind(CUT) for last in body["last"])
        cuts = (
            cut for cut, last in lasts if self.events[last].key == device and cid in {last, *self.past[last]}
        )
        return device in self._disowned and all(map(self.is_cut_off, cuts))

    def may_be_void(self, cid):
        event = self.events[cid].body
        seat = str(event.body["seat"])
        crossed = any(cid not in self.past[end] for end in self.ends(event.author, seat))
        return crossed or self.is_cut_off(cid) or (seat in self.events and self.is_cut_off(seat))


def _delivery(holders, present, void, people, story):
    """What its author or anyone present still has reaches all present whom it is for, and its author knows.

    Two who are both out of a group get none of its creator's cuts, so after a mend they may refuse each other.
    """
    messages = {
        cid: message
        for did, replica in holders.items()
        for cid, message in replica.log.items()
        if message.text is not None and (did in present or did == message.sender)
    }
    for cid, message in messages.items():
        if cid in void or cid in story.withdrawn:
            continue
        text, author = story.sent[cid][1], people[message.sender]
        for did in present.keys() & {message.sender, *message.to}:
            if cid not in present[did].log:
                yield f"{people[did].name} does not list {text}"
            elif did != author.did and not people[did].shown[cid]:
                yield f"{people[did].name} was never shown {text}"
        own = holders[author.did].log.get(cid) if author.did in holders else None
        excused = author.did not in present and not author.undelivered[cid] & present.keys()
        if (
            own
            and own.status != "delivered"
            and not (excused and people[holders[author.did].creator].revoked)
        ):
            yield f"{author.name}'s {text} ended {own.status}: {own.reason}"


def _removed(view, replica, truth, whole, story):
    """They know that they are out, and hold nothing of anyone else's from after the end of every seat they had."""
    seats = [cid for cid, body in whole.of_kind(ADD) if view.did in body["members"]]
    ends = [whole.ends(view.did, seat) for seat in seats]
    if any(cid not in truth.events or whole.is_cut_off(cid) for cid in set(seats).union(*ends)):
        return  # a copy of a home gave or ended a seat, and that was lost or disowned
    if view.did in replica.members:
        yield f"{view.name} has not learned that they are out of a group"
    for cid, event in replica.events.items():
        if event.body.author != view.did and all(whole.past[cid] & each for each in ends):
            yield f"{view.name} holds {_names([cid], story)}, written after their removal was known"


def _slot(event):
    return event.body.topic, event.key, event.body.prev


def _rivals(replica):
    return {slot: n for slot, n in Counter(map(_slot, replica.events.values())).items() if n > 1}


def _names(cids, story):
    return sorted(story.sent[cid][1] if cid in story.sent else f"event {cid[8:14]}" for cid in cids)


def tally(views):
    replicas = [replica for view in views.values() for replica in view.replicas.values()]
    return Counter(
        shown=sum(view.shown.total() for view in views.values()),
        forks=len({slot for view in views.values() for slot in view.forks}),
        void=len({cid for replica in replicas for cid in replica.void}),
    )


def digest(views):
    homes = [
        (list(view.shown), view.rejections, [(list(r.events), r.log) for r in view.replicas.values()])
        for view in views.values()
    ]
    return hashlib.sha256(repr(homes).encode()).hexdigest()
