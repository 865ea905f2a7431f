"""Recall@10 of `memex search` on LoCoMo, by words alone and with MiniLM.

The set is not part of this project: PASSEPARTOUT_DIALOGUES names its `locomo10.json`, or a folder with a JSON file
for each conversation. Each conversation is a memex of its own, in which a turn is a heading: the speaker is its
title and the words are its body. Dates, captions and summaries are left out. A question scores the share of its
evidence that is among ten hits. The ranking was tuned on every other conversation, starting with the first.
"""

import asyncio
import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from bench.table import Row, Unmeasured, alone
from node.client import Client
from node.errors import NodeError

TARGETS = {"off": 0.66, "minilm": 0.71}
UNANSWERABLE = 5  # the category of questions that ask of one speaker what the other said


class Score(NamedTuple):
    held_out: bool
    category: int
    recall: float


def conversations(path: Path) -> list[dict[str, Any]]:
    if path.is_dir():
        return [json.loads(file.read_bytes()) for file in sorted(path.glob("*.json"))]
    return [{**each["conversation"], "qa": each["qa"]} for each in json.loads(path.read_bytes())]


def write(conversation: dict[str, Any], file: Path) -> dict[str, int]:
    """Gives the line of each turn's heading."""
    sessions = [turns for name, turns in conversation.items() if re.fullmatch(r"session_\d+", name)]
    turns = [turn for session in sessions for turn in session]
    file.write_text("".join(f"* {turn['speaker']}\n {' '.join(turn['text'].split())}\n" for turn in turns))
    return {turn["dia_id"]: 2 * place + 1 for place, turn in enumerate(turns)}


async def score(client: Client, questions: list[Any], lines: dict[str, int], held_out: bool) -> list[Score]:
    scores = []
    for asked in questions:
        named = re.findall(r"D\d+:\d+", " ".join(asked.get("evidence", [])))
        if evidence := {lines[turn] for turn in named if turn in lines}:
            hits = await client.memex.search(asked["question"], limit=10)
            found = evidence.intersection(hit.line for hit in hits)
            scores.append(Score(held_out, asked["category"], len(found) / len(evidence)))
    return scores


async def run(path: Path, scratch: Path, model: str) -> list[Score]:
    (notes := scratch / "notes").mkdir()
    await Client.create(scratch / "home", "Bench", recovery_file=scratch / "sheet")
    scores = []
    async with Client.open(scratch / "home") as client:
        await client.memex.add(notes)
        for number, conversation in enumerate(conversations(path)):
            lines = write(conversation, notes / "dialogue.org")
            await client.memex.embed(model)
            scores += await score(client, conversation["qa"], lines, held_out=number % 2 == 1)
    return scores


def rows(model: str, scores: list[Score], full: bool) -> Iterator[Row]:
    groups = defaultdict(list)
    for held_out, category, recall in scores:
        groups["all"].append(recall)
        groups[f"category {category}"].append(recall)
        if category != UNANSWERABLE:
            groups["answerable"].append(recall)
            groups[f"answerable, {'held out' if held_out else 'tuned on'}"].append(recall)
    for name, recalls in sorted(groups.items()):
        least = TARGETS[model] if name in ("all", "answerable") else None
        if least or full:
            what, beside = f"Embeddings {model}: {name}", f"{len(recalls):,} questions"
            yield Row(what, fmean(recalls), "recall@10", beside=beside, least=least)


def measure(full: bool) -> Iterator[Row]:
    if not (path := os.environ.get("PASSEPARTOUT_DIALOGUES")):
        raise Unmeasured("set PASSEPARTOUT_DIALOGUES to a copy of LoCoMo")
    for model in TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                yield from rows(model, asyncio.run(run(Path(path), Path(scratch), model)), full)
            except NodeError as error:
                raise Unmeasured(f"{error.message} {error.hint}") from None


if __name__ == "__main__":
    alone(measure)
