"""What must hold after a schedule. It is judged from the relays' records and from all that was signed.

The dishonest witness is taken to have signed anything that would help: three honest votes or receipts are a quorum.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from governance import result
from governance.testimony import Checkpoint, Held, Receipt, Seal, Vote
from tests.governance.simulation.story import Story

ENOUGH = 3  # honest witnesses, to make a quorum with the other


class Outcome(NamedTuple):
    seed: int
    faults: list[str]
    tally: Counter
    head: str

    def __str__(self):
        again = f"python -m tests.governance.simulation --seed {self.seed} --schedules 1"
        return "\n".join([f"{again} fails:", *self.faults])


def play(seed):
    story = Story(seed).play()
    audit = Audit(story)
    faults = sorted({*audit.agreement(), *audit.promises(), *audit.endings()})
    audit.count_attacks()
    return Outcome(seed, faults, +audit.tally, str(story.honest[0].state.head))


class Audit:
    def __init__(self, story):
        self.story, self.tally = story, story.network.tally
        self.node = max(story.honest, key=lambda node: node.state.number)
        self.votes, self.seals, self.receipts = defaultdict(set), defaultdict(set), defaultdict(set)
        for each in story.network.said.values():
            match each.body:
                case Vote(number=number, round=turn, phase=phase, checkpoint=checkpoint):
                    self.votes[phase, number, turn, checkpoint].add(each.key)
                case Seal(proposal=proposal, closes=closes):
                    self.seals[proposal, closes, each.key].add(each.cid)
                case Receipt(proposal=proposal, events=events):
                    for event in events:
                        self.receipts[proposal, event].add(each.key)

    def agreement(self):
        certifiable = {
            (v[1], v[3]) for v, keys in self.votes.items() if v[0] == "commit" and len(keys) >= ENOUGH
        }
        certified = {(c.state.number, c.state.head) for node in self.story.honest for c in node.certified}
        if _has_twins(number for number, _ in certifiable | certified):
            yield "two checkpoints of one number can be certified"
        for proposal in self.story.proposals:
            ends = [(node, ended) for node in self.story.honest if (ended := node.ended(proposal))]
            if len({(ended.how, ended.events, ended.keys, ended.enacted) for _, ended in ends}) > 1:
                yield "a proposal has two final results"

    def promises(self):
        if _has_twins((*vote[:3], key) for vote, keys in self.votes.items() for key in keys):
            yield "an honest witness voted twice in one phase of a round"
        if any(len(seals) > 1 for seals in self.seals.values()):
            yield "an honest witness sealed twice"

    def endings(self):
        for proposal in self.story.proposals:
            if not all(node.ended(proposal) for node in self.story.honest):
                yield "a proposal never ended, though a quorum could talk"
            if (ended := self.node.ended(proposal)) and ended.how == "closed":
                self.tally["final results"] += 1
                yield from self._ballots(ended)

    def _ballots(self, ended):
        story, opened = self.story, ended.opened
        witnesses = [node for node in story.honest if node.person.seat in opened.roll.witnesses]
        counted = result.of(self.node.library, opened, ended.events, ended.keys)
        standing = {cid for cids in counted.standing.values() for cid in cids}
        ballots = [ballot for ballot in story.ballots if ballot.said.proposal == ended.proposal]
        if not standing <= {ballot.event.cid for ballot in ballots}:
            yield "a ballot counted for another proposal"

        def in_time(block, skewed=True):
            times = ((node.accepted[block], node.skew) for node in witnesses if block in node.accepted)
            return sum(time - (0 if skewed else skew) <= opened.closes for time, skew in times)

        for ballot in ballots:
            cid, did = ballot.event.cid, ballot.voter.did
            self.tally["ballots judged by a wrong clock"] += in_time(ballot.event.block) != in_time(
                ballot.event.block, skewed=False
            )
            if not in_time(ballot.event.block):
                self.tally["backdated ballots under the cheat's seal"] += cid in self._sealed_by_cheat(opened)
                if cid in ended.events:
                    yield "a backdated ballot counted"
            elif ballot.stolen:
                if story.revocation and in_time(story.revocation) >= ENOUGH:
                    self.tally["ballots of a device revoked during the vote"] += 1
                    if cid in standing:
                        yield "a ballot counted although a quorum knew that its device was revoked"
            elif len(self.receipts[ended.proposal, cid]) >= ENOUGH:
                self.tally["ballots with a quorum of receipts"] += 1
                rivals = [b for b in ballots if b.voter is ballot.voter and b.event.cid in ended.events]
                is_last = not any(b.stolen or cid in b.said.replaces for b in rivals)
                if cid not in ended.events or (is_last and counted.ballots.get(did) != ballot.said.grades):
                    yield "a ballot with a quorum of receipts did not count"
                self.tally["ballots of a member removed during the vote"] += did not in self._members_at(
                    ended
                )

    def _members_at(self, ended):
        """Just before the checkpoint that ended it."""
        place = next(place for place, each in enumerate(self.node.certified) if ended in each.ended)
        return self.node.certified[place - 1].state.roll.members

    def _sealed_by_cheat(self, opened, among=None):
        library = self.story.cheat.library
        seals = self.story.cheat.seals.get((opened.proposal, opened.closes), [])
        sets = (library.signed(seal, Seal).body.held for seal in seals if among is None or seal in among)
        return {cid for held in sets for cid in library.plain(held, Held).events}

    def count_attacks(self):
        """Only those that reached an honest witness."""
        story, cheat, tally = self.story, self.story.cheat, self.tally
        seen = {cid for node in story.honest for cid in node.blocks}
        tally["double seals"] += sum(len(seen.intersection(seals)) > 1 for seals in cheat.seals.values())
        tally["closings with another proposal's seals"] += len(cheat.replayed & seen)
        tally["closers who vanished"] += bool(cheat.gone)
        for (number, turn), cids in cheat.proposed.items():
            prepared = {cid for cid in cids if ("prepare", number, turn, cid) in self.votes}
            tally["closers who equivocated"] += (
                sum(bool(cheat.checkpoint(cid).closes) for cid in prepared) > 1
            )
            locks = {vote[3] for vote in self.votes if vote[:2] == ("commit", number) and vote[2] < turn}
            tally["proposals against a lock"] += bool(locks and seen.intersection(cids) - locks)
        for certified in self.node.certified:
            self._count_in(certified, self.node.library.plain(certified.state.head, Checkpoint))
        ends = [self.node.ended(proposal) for proposal, said in story.proposals.items() if said.change]
        decided = [
            ended for ended in ends if ended and (ended.enacted or ended.obstacle or ended.how == "void")
        ]
        tally["concurrent changes to the charter"] += len(decided) > 1
        tally["passed changes that could not be made"] += any(ended.obstacle for ended in decided)

    def _count_in(self, certified, checkpoint):
        tally, cheat = self.tally, self.story.cheat
        tally["checkpoints"] += 1
        tally["proposals made void by new witnesses"] += sum(ended.how == "void" for ended in certified.ended)
        tally["deadlines put off"] += sum(closing.until is not None for closing in checkpoint.closes)
        if any(certified.state.head in cids for cids in cheat.proposed.values()):
            seals = {seal for closing in checkpoint.closes for seal in closing.seals}
            for ended in (ended for ended in certified.ended if ended.how == "closed"):
                left_out = set(ended.events) - self._sealed_by_cheat(ended.opened, seals)
                receipted = (len(self.receipts[ended.proposal, cid]) >= ENOUGH for cid in left_out)
                tally["closers who omitted a receipted ballot"] += any(receipted)


def _has_twins(values):
    return any(count > 1 for count in Counter(values).values())
