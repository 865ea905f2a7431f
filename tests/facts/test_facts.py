"""Facts: drawn from notes, hidden with them, and given to the gate only by approval."""

import json

import pytest

from node import BadInput, Denied, NotFound
from node.context import Principal
from node.gate import Request, decide
from node.services.gate import ApplyPolicy
from node.services.gate.rules import AddEveryday, ReadSnapshot
from node.services.home import SetSetting
from node.services.memex.facts import ApproveFacts, ExtractFacts, FindFacts, OfferDomains
from tests.docs.manual import blocks, run
from tests.memex.notebooks import READER
from tests.node.commands import User
from tests.oracle.models import completion, judged

NOTES = {
    "shop.org": ":PROPERTIES:\n:ID: shop\n:END:\n#+title: Web shop\n#+filetags: :work:\n",
    "people.org": """* Ada :lead:
:PROPERTIES:
:WORKS_ON: [[id:web][our team]] [[id:diary][the secret]]
:CITY: 北京
:END:
Ada lives in Turin, near [[https://example.org/map][the river]]. See [[file:diary.org]].
* Web team
:PROPERTIES:
:ID: web
:PART_OF: [[file:shop.org]]
:END:
| Who         | Works on   | Has role |
|-------------+------------+----------|
| agent:coder | [[id:web]] | reviewer |
| Ben         |            |          |

| subject  | predicate | object   |
|----------+-----------+----------|
| Web team | Works on  | Web shop |
#+begin_example
| subject | predicate | object |
|---------+-----------+--------|
| Eve     | works-on  | quoted |
#+end_example
""",
    "diary.org": """:PROPERTIES:
:ID: diary
:MOOD: secret
:END:
#+title: Secret diary
#+filetags: :journal:
Ada told a secret to [[id:web][the team]].
| subject | predicate | object  |
|---------+-----------+---------|
| Ada     | tells     | secrets |
""",
}


async def triples(book, pattern, who="owner"):
    found = await book.owner.node.dispatch(Principal(who), FindFacts(pattern))
    return [(f.subject, f.predicate, f.object) for match in found.items for f in match.facts]


async def approve(book, predicate, **options):
    shown = await book.owner.call(ApproveFacts(predicate, **options))
    return await book.owner.call(ApproveFacts(predicate, **options, digest=shown.digest))


def reading(*facts):
    keys = ("quote", "subject", "predicate", "object")
    return completion(json.dumps({"facts": [dict(zip(keys, fact, strict=True)) for fact in facts]}))


async def test_each_source_gives_facts_grounded_to_a_heading(book):
    await book.add(NOTES, exclude=["diary.org"])
    found = [fact for match in (await book.owner.call(FindFacts("* * *"))).items for fact in match.facts]
    assert [(f.line, f.subject, f.predicate, f.object, f.origin) for f in found] == [
        (1, "Ada", "city", "北京", "property"),
        (1, "Ada", "links-to", "Web team", "link"),
        (1, "Ada", "links-to", "https://example.org/map", "link"),
        (1, "Ada", "tagged", "lead", "tag"),
        (1, "Ada", "works-on", "Web team", "property"),
        (7, "Web team", "links-to", "Web shop", "link"),
        (7, "Web team", "links-to", "Web team", "link"),
        (7, "Web team", "part-of", "Web shop", "property"),
        (7, "Web team", "works-on", "Web shop", "table"),
        (7, "agent:coder", "has-role", "reviewer", "table"),
        (7, "agent:coder", "works-on", "Web team", "table"),
        (1, "Web shop", "tagged", "work", "tag"),
    ]


async def test_patterns_join_and_follow_the_files(book):
    await book.add(NOTES)
    joined = await book.owner.call(FindFacts('?who WORKS_ON ?team, ?team part-of "web shop"', limit=1))
    assert ([match.values for match in joined.items], joined.cut) == (
        [{"who": "Ada", "team": "Web team"}],
        True,
    )
    assert await triples(book, "?x ? ?x") == [("Web team", "links-to", "Web team")]
    assert await triples(book, "A*a c*y *京") == await triples(book, "ada 北") == [("Ada", "city", "北京")]
    assert await triples(book, "Ad*da * *") == await triples(book, '"A*" * *') == []

    book.write({"shop.org": NOTES["shop.org"].replace("Web shop", "Store"), "diary.org": ""})
    assert await triples(book, "* part-of *") == [("Web team", "part-of", "Store")]
    assert not await triples(book, "tells")
    before = await triples(book, "* * *")
    await book.memex.index(rebuild=True)
    assert await triples(book, "* * *") == before


@pytest.mark.parametrize(
    "pattern", ["", "a b c,", '"a', "?a b", ",".join(["a"] * 7), ",".join(["* * *"] * 6)]
)
async def test_a_bad_or_boundless_pattern_is_refused(book, pattern, monkeypatch):
    monkeypatch.setattr("node.services.memex.facts.pattern.MAX_PARTIAL", 1_000)
    await book.add(NOTES)
    with pytest.raises(BadInput):
        await triples(book, pattern)


@pytest.mark.parametrize("by", ["path", "tag"])
async def test_to_an_agent_a_forbidden_note_is_as_if_it_did_not_exist(book, model, by):
    await book.add(NOTES)
    await book.rule(READER)
    await book.owner.call(SetSetting("llm.url", model.url))
    model.replies = [reading(("Ada told a secret", "Ada", "told", "secret"))]
    await book.owner.call(ExtractFacts("tags:journal"))
    assert len(await triples(book, "secret", "agent:a")) == 7
    if by == "path":
        await book.owner.call(AddEveryday("forbid", "agent", [("read", (str(book.folder / "diary.org"),))]))
    else:
        await book.rule('(forbid j "No." :when (and (= action "memex.note") (has-word tags "journal")))')
    seen = await triples(book, "* * *", "agent:a")
    assert "secret" not in str(seen).lower()
    (book.folder / "diary.org").unlink()
    assert await triples(book, "* * *") == seen


async def test_only_approved_facts_move_the_gate(book):
    async def permitted(who):
        policy = await book.owner.inside(lambda ctx: ctx.decisions.in_force().policy)
        return decide(Request("message.inbox", who, facts={"effect": "read"}), policy).permit

    await book.add(NOTES)
    assert (await book.owner.call(ApproveFacts("works-on"))).undeclared == ["(relation works-on)"]
    await book.rule(
        '(relation works-on) (permit staff "Staff." :when (related works-on principal "Web shop"))'
    )
    assert not await permitted("agent:coder")
    assert (await approve(book, "Works on")).in_force
    assert await permitted("agent:coder")

    shown = await book.owner.call(ApproveFacts("works-on"))
    book.write({"x.org": "* agent:eve\n:PROPERTIES:\n:WORKS_ON: Web shop\n:END:\n"})
    with pytest.raises(BadInput, match="changed after you saw"):
        await book.owner.call(ApproveFacts("works-on", digest=shown.digest))
    book.write({"x.org": "* agent:eve :filed:\n:PROPERTIES:\n:WORKS_ON: Web shop\n:END:\n"})
    assert (await approve(book, "works-on")).left_out == 1
    assert not await permitted("agent:eve")
    with pytest.raises(Denied, match="Only the owner"):
        await book.owner.node.dispatch(Principal("agent:coder"), ApproveFacts("works-on"))

    assert (await approve(book, "has-role")).undeclared == ["(role reviewer)"]
    await approve(book, "works-on", withdraw=True)
    snapshot = await book.owner.call(ReadSnapshot())
    assert (snapshot.relations, snapshot.roles) == ({}, {"agent:coder": ("reviewer",)})
    with pytest.raises(NotFound):
        await approve(book, "wroks-on")


async def test_prose_is_marked_grounded_kept_and_lapses_with_its_text(book, model):
    await book.add(NOTES)
    with pytest.raises(BadInput, match="none is set"):
        await book.owner.call(ExtractFacts("Turin"))
    await book.owner.call(SetSetting("llm.url", model.url))
    model.replies = [
        reading(
            ("Ada lives in Turin", "Ada", "Lives in", "Turin"),
            ("Ada lives in Rome", "Ada", "lives in", "Rome"),
            ("Ada lives in Turin", "agent:eve", "lives in", "Turin"),
            ("", "Ada", "is", "Ada"),
        )
    ]
    done = await book.owner.call(ExtractFacts("Turin"))
    assert (done.read, done.facts, done.ungrounded) == (1, 1, 3)
    await book.memex.index(rebuild=True)
    assert ((await book.owner.call(ExtractFacts("Turin"))).known, len(model.asked)) == (1, 1)
    ((fact,),) = (match.facts for match in (await book.owner.call(FindFacts("* lives-in *"))).items)
    assert (fact.object, fact.origin, fact.quote, fact.line) == ("Turin", "prose", "Ada lives in Turin", 1)
    assert not (await approve(book, "lives-in")).added
    assert (await approve(book, "lives-in", prose=True)).added == [fact]

    book.write({"people.org": NOTES["people.org"].replace("Turin", "Paris")})
    assert not await triples(book, "* lives-in *")
    await book.owner.call(ExtractFacts("unmatched"))
    assert not await book.owner.sql("SELECT * FROM facts_prose")


async def test_a_cluster_that_the_oracle_is_asked_about_is_offered_until_it_has_a_rule(book, model):
    boat = {
        f"it's, boat {n}.org": f"* Part {n} :boat:\n[[id:boat]] https://charts.example/{n}\n"
        for n in range(3)
    }
    hub = {"boat.org": ":PROPERTIES:\n:ID: boat\n:END:\n#+title: The *boat* :x:\n[[id:shop]]\n"}
    await book.add(NOTES | boat | hub | {"people.org": "#+filetags: :work:\n" + NOTES["people.org"]})
    await book.owner.call(SetSetting("llm.url", model.url))
    files = sorted(str(book.folder / name) for name in boat | hub)
    asked = [*files[1:], str(book.folder / "people.org")]
    for file in asked:
        facts = {"effect": "outside", "file": file, "in-home": False}
        assert (
            await judged(book.owner, Request("file.read", "agent:a", facts=facts))
        ).decision.layer == "oracle"

    (offer,) = await book.owner.call(OfferDomains())
    assert (offer.name, offer.files, offer.asked, offer.principals) == (
        "Notes on The boat x",
        files,
        3,
        ["agent:a"],
    )
    rule = '#+begin_src lisp\n(permit sailor "It may." :when (= action "file.read"))\n#+end_src\n'
    policy = await book.owner.inside(lambda ctx: ctx.decisions.text())
    await book.owner.call(ApplyPolicy(policy + f"\n{offer.org}{rule}".encode()))
    assert [each.asked for each in await book.owner.call(OfferDomains(asked=1))] == [1]


@pytest.mark.long
def test_the_manuals_example(tmp_path):
    ada = User(tmp_path / "ada").init("ada")
    (tmp_path / "team.org").write_text(blocks("docs/facts.md", "org")[0])
    ada.run("memex", "add", tmp_path)
    assert "Nothing was approved" in ada.run("memex", "approve", "works-on")
    out = run(
        tmp_path, "sh", "-ec", "".join(blocks("docs/facts.md", "sh")[:2]), PASSEPARTOUT_HOME=str(ada.home)
    )
    assert "agent:coder -works-on-> Web team (table)\n  and " in out
    assert ada.json("gate", "snapshot")["relations"]["works-on"]["Web team"] == ["Web shop"]
    assert len(ada.json("memex", "facts", "?who", "works-on", "Web shop")) == 1
    assert ada.json("memex", "domains") == []
    assert ada.error(1, "memex", "domains", "Boats")
