"""For anyone but the owner, adding to an Org file is `file.write` of it, besides the action that they are doing."""

import asyncio
import os
from pathlib import Path

from node.consulting import consult, denial
from node.context import Task
from node.outside.acts import WRITE, Act
from node.outside.judging import Judge
from node.services.memex.sight import Sight


async def require_write(task: Task, eyes: Sight, path: Path) -> None:
    if eyes.is_owners:
        return
    judge = Judge(eyes.policy, eyes.principal.name, str(Path.home()), [str(task.node.home.folder)])
    names = str(path), await asyncio.to_thread(os.path.realpath, path)
    acts = [Act(WRITE, (("file", name),)) for name in dict.fromkeys(names)]
    ruling = await consult(task, [request for request, _ in judge.settling(acts)], str(path))
    if not ruling.decision.permit:
        raise denial(ruling.request, ruling.decision)
