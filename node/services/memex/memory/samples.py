"""Episodes, kept so that a model can later be trained on the good ones. Nothing here trains or sends anything."""

import asyncio
import re
from collections import Counter
from itertools import islice

import msgspec

from node.context import Context, Principal, Task
from node.errors import NotFound
from node.services.memex.memory import Episode, ExportSamples, RecordEpisode, Sample, Samples, Turn, history
from node.services.memex.memory.grounds import Witness
from node.services.memex.sight import Sight, sight

_SECRET = re.compile(
    r"-----BEGIN [A-Z ]{0,20}(PRIVATE KEY|MESSAGE)|\bAGE-SECRET-KEY-|\bAKIA[0-9A-Z]{16}|\beyJ[\w-]{10,200}\.eyJ"
    r"|\b(sk|ghp|gho|github_pat|glpat|xox[abp]|hf)[-_][\w-]{16}|://[^\s/:]{1,99}:[^\s/@]{1,99}@"
    r"|(?i:(password|passphrase|passcode|secret|api[ _-]?key|token|\bpin)\W{0,3}(is\b|[:=]))"
)


async def record(task: Task, action: RecordEpisode) -> None:
    who = Principal.agent(action.agent).name
    try:
        grounds = await asyncio.to_thread(_witness(await sight(task), who).ground, action.sources)
    except NotFound:
        grounds = None
    await task.transact(lambda ctx: history.append(ctx, who, history.Recorded(action.episode, grounds)))


async def export(task: Task, action: ExportSamples) -> Samples:
    who = Principal.agent(action.agent).name if action.agent else None

    def read(ctx: Context) -> list[history.Row[history.Recorded]]:
        return list(islice(history.newest(ctx, history.Recorded, action.since, who), action.limit))

    return await asyncio.to_thread(_filtered, await task.transact(read), await sight(task))


def _filtered(rows: list[history.Row[history.Recorded]], seen: Sight) -> Samples:
    witnesses = {who: _witness(seen, who) for who in {row.who for row in rows}}
    samples: dict[str, Sample] = {}
    left_out = Counter[str]()
    for _, _, who, recorded in rows:
        episode, grounds = recorded.episode, recorded.grounds
        question = " ".join(episode.question.casefold().split())
        faults = {
            "unanswered": not episode.answer,
            "denied": any(step.outcome == "denied" for step in episode.steps),
            "failed": any(step.outcome == "failed" or step.repaired for step in episode.steps),
            "hidden": grounds is None or witnesses[who].sources(grounds) is None,
            "secret": any(_SECRET.search(turn.content) for turn in _turns(episode)),
            "repeated": question in samples,
        }
        if fault := next((name for name, holds in faults.items() if holds), None):
            left_out[fault] += 1
        else:
            samples[question] = Sample(_turns(episode))
    return Samples([*reversed(samples.values())], dict(left_out))


def _turns(episode: Episode) -> list[Turn]:
    turns = [Turn("user", f"{episode.shown}\n\n{episode.question}".strip())]
    for step in episode.steps:
        turns += (
            Turn("assistant", msgspec.json.encode({"form": step.form}).decode()),
            Turn("user", step.result),
        )
    return [*turns, Turn("assistant", msgspec.json.encode({"answer": episode.answer}).decode())]


def _witness(seen: Sight, who: str) -> Witness:
    return Witness(Sight(Principal(who), seen.policy, seen.roots))
