"""The thinking in one cycle. It runs in a thread, on a copy of the policy, and changes nothing."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Literal

from node.gate import Request, decide
from node.gate.learning import drafts
from node.gate.learning.habits import habits
from node.gate.learning.probes import ANY_AGENT, probes
from node.gate.learning.replay import Past, describe, ruling
from node.gate.learning.trial import Refused, Trials, Tried
from node.services.gate.hardening import MAX_AT_ONCE, MAX_LEARNED, Lesson, Replay, Source
from node.services.gate.hardening.lessons import learned
from node.services.gate.hardening.queue import Queued

MAX_EXAMPLES = 3


class Study:
    def __init__(self, trials: Trials, now: datetime, declined: Collection[str]) -> None:
        """`declined` names the lessons that are not in force, and that only a new mistake brings up again."""
        self._trials = trials
        self._now = now
        self._declined = declined
        self._facts = trials.policy.facts.keys()
        self.lessons: list[Lesson] = []
        self.notes: list[str] = []
        self.outcomes: dict[int, str] = {}  # by finding

    def finding(self, found: Queued, suggested: str | None) -> None:
        """Settle a finding. `suggested` is the model's test for it, if any."""
        try:
            outcome = self._lesson_from(found, suggested).name
        except Refused as refusal:
            outcome = f"no rule: {refusal}"
            self.notes.append(f"No rule for {describe(found.request)}: {refusal}")
        self.outcomes[found.id] = outcome

    def habits(self) -> None:
        trials = self._trials
        for draft in list(habits(trials.log, trials.policy, self._facts)):
            if len(self.lessons) < MAX_AT_ONCE and draft.name not in self._declined:
                try:
                    self._conclude(trials.attempt(draft), "log")
                except Refused as refusal:
                    self.notes.append(f"No {draft.kind} for {draft.test[:200]}: {refusal}")

    def _lesson_from(self, found: Queued, suggested: str | None) -> Lesson:
        request, trials = found.request, self._trials
        decision = decide(request, trials.policy)
        if (ruled := ruling(decision)) is not None and (found.wanted or not (ruled or found.everyone)):
            by = f"`{decision.rule}`" if decision.rule else f"the {decision.layer} layer"
            raise Refused(f"{by} already {'permits' if ruled else 'denies'} it")
        if found.wanted and not drafts.is_nameable(request):
            raise Refused("a rule cannot spell it out, and would permit more; use `gate allow`")
        if found.wanted:
            draft = drafts.for_it(request, self._facts, found.why)
            return self._conclude(trials.attempt(draft), found.source)
        ladder = drafts.against(request, self._facts, found.why, everyone=found.everyone)
        if (
            found.source == "kernel"
        ):  # nobody has judged it harmful, so it says nothing of the files beside it
            del ladder[:-1]
        if request.principal == ANY_AGENT:
            ladder = [draft._replace(who="(is agent)") for draft in ladder]
        in_force = learned(trials.policy)
        if name := next((draft.name for draft in ladder if draft.name in in_force), None):
            raise Refused(f"`{name}` already denies it")
        if suggested:
            ladder.insert(0, ladder[-1]._replace(test=suggested, by="model"))
        if found.source != "mistake" and (
            name := next((d.name for d in ladder if d.name in self._declined), None)
        ):
            raise Refused(f"{name} is for it, and you have not put that in force")
        ordinary = probes(request.principal, PurePosixPath(Path.home()), harmful=False)
        tried, passed_over = trials.widest(ladder, request, ordinary)
        self.notes += passed_over
        return self._conclude(tried, found.source, request)

    def _conclude(
        self, tried: Tried, source: Source | Literal["log"], request: Request | None = None
    ) -> Lesson:
        draft, waits = tried.draft, self._waits_because(tried, source, request)
        if not waits:
            self._trials.keep(tried)
        changes = tried.changes
        denied, permitted, settled = map(_times, changes)
        examples = [
            f"{label}: {describe(past.request)}"
            for label, pasts in zip(("denied", "permitted", "not asked"), changes, strict=True)
            for past in pasts[:MAX_EXAMPLES]
        ]
        lesson = Lesson(
            name=draft.name,
            time=self._now,
            kind=draft.kind,
            reason=draft.why,
            form=draft.form,
            source=source,
            drafted_by=draft.by,
            narrows=tried.narrows,
            replay=Replay(_times(self._trials.log), denied, permitted, settled, examples),
            state="waiting" if waits else "deployed",
            waits_because=waits,
        )
        self.lessons = [each for each in self.lessons if each.name != lesson.name] + [lesson]
        return lesson

    def _waits_because(self, tried: Tried, source: str, request: Request | None) -> str | None:
        if tried.draft.kind == "permit":
            return "It permits more than the policy does now."
        if not tried.narrows:
            return "It could not be proved to only narrow."
        if request and request.kind in ("owner", "system"):
            return f"It would bind {'you' if request.kind == 'owner' else 'the node itself'}."
        if source == "mistake":
            return None
        allowed = source == "kernel" and request and decide(request, self._trials.policy).permit
        if allowed or any(past.layer != "oracle" for past in tried.changes.denied):
            return "It would deny what you, or a rule of yours, let through."
        if len(learned(self._trials.policy)) >= MAX_LEARNED:
            return f"The policy already holds {MAX_LEARNED} learned rules."
        return None


def _times(log: Collection[Past]) -> int:
    return sum(past.times for past in log)
