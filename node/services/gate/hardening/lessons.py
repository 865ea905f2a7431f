"""The record of learned rules, and the owner's say over each."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from node.actions import Listing, listing
from node.context import Context
from node.errors import NotFound
from node.gate import Policy, editing
from node.gate.learning.drafts import PREFIX
from node.gate.syntax import Rule, show
from node.services.gate.amending import amend
from node.services.gate.hardening import MAX_KEPT, AcceptLesson, Lesson, ListLessons, RollBack
from node.units import when


def learned(policy: Policy) -> dict[str, Rule]:
    return {rule.name: rule for _, rule in editing.rules(policy) if rule.name.startswith(PREFIX)}


def record(ctx: Context, lesson: Lesson) -> Lesson:
    row = (lesson.name, lesson.time.timestamp(), msgspec.json.encode(lesson))
    ctx.db.execute("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?)", row)
    return lesson


def trim(ctx: Context) -> None:
    """A deployed rule whose record is dropped is still listed, and can still be rolled back."""
    query = (
        "DELETE FROM lessons WHERE name IN (SELECT name FROM lessons ORDER BY time DESC LIMIT -1 OFFSET ?)"
    )
    ctx.db.execute(query, (MAX_KEPT,))


def newest_first(ctx: Context) -> Iterator[Lesson]:
    """The policy has the last word on what is deployed: a rule can also come and go by an edit, or another device."""
    in_force = learned(ctx.decisions.in_force().policy)
    rows = ctx.db.execute("SELECT lesson FROM lessons ORDER BY time DESC, rowid DESC").fetchall()
    lessons = [msgspec.json.decode(data, type=Lesson) for (data,) in rows]
    for name in sorted(in_force.keys() - {lesson.name for lesson in lessons}):
        yield _from_elsewhere(ctx, in_force[name])
    for lesson in lessons:
        if lesson.name in in_force:
            yield replace(lesson, state="deployed", waits_because=None)
        else:
            yield replace(lesson, state="rolled-back") if lesson.state == "deployed" else lesson


def list_lessons(ctx: Context, action: ListLessons) -> Listing[Lesson]:
    found = (lesson for lesson in newest_first(ctx) if not action.since or lesson.time >= action.since)
    return listing(found, action.limit, reverse=True)


def accept(ctx: Context, action: AcceptLesson) -> Lesson:
    lesson = _named(ctx, action.name)
    if lesson.state != "deployed":
        amend(ctx, lambda text: editing.add(text, lesson.form))
    return record(ctx, replace(lesson, state="deployed", waits_because=None))


def roll_back(ctx: Context, action: RollBack) -> Lesson:
    lesson = _named(ctx, action.name)
    if lesson.state == "deployed":
        amend(ctx, lambda text: editing.remove(text, lesson.name))
    never_deployed = lesson.state in ("waiting", "rejected")
    return record(
        ctx, replace(lesson, state="rejected" if never_deployed else "rolled-back", waits_because=None)
    )


def _named(ctx: Context, name: str) -> Lesson:
    wanted = PREFIX + name.removeprefix(PREFIX)
    if lesson := next((each for each in newest_first(ctx) if each.name == wanted), None):
        return lesson
    raise NotFound(
        f"There is no learned rule {name[:80]!r}.", "`passepartout gate learn list` shows their names."
    )


def _from_elsewhere(ctx: Context, rule: Rule) -> Lesson:
    adopted = when(ctx.decisions.last_adopted()[0])
    return Lesson(rule.name, adopted, rule.kind, rule.reason, show(rule), None, None, False, None, "deployed")
