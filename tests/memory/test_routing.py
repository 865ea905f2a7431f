import pytest

from node.services.memex.memory.routing import guess_kind, is_credible, route


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("The boiler is in the cellar.", "the boiler is in the CELLAR", "IGNORE"),
        ("I don't eat meat", "I do not eat meat.", "IGNORE"),
        ("会议在星期二举行。", "会议在星期二举行", "IGNORE"),
        ("it is", "it is", "IGNORE"),
        ("Ann plays the cello", "Ann plays the cello in a quartet", "UPDATE"),
        ("Ann lives in Paris", "Ann now lives in Rome", "UPDATE"),
        ("Ann eats meat", "Ann no longer eats meat", "UPDATE"),
        ("The rent is 900", "Correction: the rent is 950", "UPDATE"),
        ("Ann lives in Paris", "Ann lives in Rome", "CONFLICT"),
        ("Ann likes tea", "Ann doesn't like tea", "CONFLICT"),
        ("My dentist is Dr Okafor", "My dentist is Dr Lindqvist", "CONFLICT"),
        ("The rent is 900", "The rent is 950", "CONFLICT"),
        ("The freezer is at -18", "The freezer is at 18", "CONFLICT"),
        ("The meeting is on Tuesday", "The meeting is on Friday", "CONFLICT"),
        ("Ann likes tea", "Ann likes coffee", "RELATED"),
        ("Ann is a mother", "Ann is now a doctor", "RELATED"),
        ("Ann is tall", "Ann is now a doctor", "RELATED"),
        ("The talk is at 5", "The talk is now in Rome", "RELATED"),
        ("Room 1 is blue", "Room 2 is blue", "RELATED"),
        ("Ann owes Bob 5", "Bob owes Ann 5", "RELATED"),
        ("Ann's dog is sick", "Ann is sick", "RELATED"),
        ("Ann knows C", "Ann knows C++", "RELATED"),
        ("Ann was a nurse", "Ann is a nurse", "RELATED"),
        ("Take vitamin A daily", "Take vitamin daily", "RELATED"),
        ("The fee is $5", "The fee is €5", "CONFLICT"),
        ("Ann plays the cello in a quartet", "Ann plays the cello", "RELATED"),
        ("会议在星期二举行", "会议在星期五举行", "RELATED"),
        ("मुझे काम पसंद है", "मुझे कीम पसंद है", "RELATED"),
        ("Ann likes tea", "The boiler is in the cellar", "NEW"),
    ],
)
def test_routes(old, new, wanted):
    found = route(new, "semantic", ["Bees swarm during May", old])
    assert found == (wanted, None if wanted == "NEW" else 1)


@pytest.mark.parametrize(
    ("said", "by_words", "text", "wanted"),
    [
        ("IGNORE", "RELATED", "I pay 900 a month", True),
        ("IGNORE", "RELATED", "I pay 950 a month", False),
        ("IGNORE", "CONFLICT", "The rent is not 900", False),
        ("NEW", "CONFLICT", "The rent is 950", False),
        ("UPDATE", "CONFLICT", "The rent is 950", True),
    ],
)
def test_a_model_may_not_overlook_what_the_words_show(said, by_words, text, wanted):
    assert is_credible(said, by_words, text, "The rent is 900") == wanted


def test_one_event_never_replaces_another():
    assert route("Ann came to lunch with Bob", "episodic", ["Ann came to lunch"]).route == "RELATED"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Water boils at 100 C", "semantic"),
        ("I met Bob yesterday", "episodic"),
        ("I'm allergic to nuts", "profile"),
        ("Next time, book earlier", "reflection"),
    ],
)
def test_kinds(text, kind):
    assert guess_kind(text) == kind
