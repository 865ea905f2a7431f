import pytest
from hypothesis import given
from hypothesis import strategies as st

from node import BadInput
from node.store import paths, records


@pytest.mark.parametrize(
    ("typed", "spelled"),
    [("a/b", "/a/b"), ("/cafe\u0301", "/caf\u00e9"), ("/A b/..c/%2e%2e", "/A b/..c/%2e%2e")],
)
def test_a_path_has_one_spelling(typed, spelled):
    assert paths.path(typed) == paths.prefix(typed + "/") == spelled
    assert paths.is_path(spelled)
    assert paths.is_path(typed) == (typed == spelled)


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "",
            "/",
            "/a/",
            "//a",
            "/a//b",
            "/a/../b",
            "..",
            "/./a",
            "/a\0",
            "/a\nb",
            "/\u202egpj.exe",
            "/\udcff",
        ),
        *("/" + "\u00e9" * 128, "/a" * 65, ("/" + "a" * 200) * 6, "a" * 10**6),
    ],
    ids=lambda typed: ascii(typed[:12]),
)
def test_a_bad_path_is_refused_and_never_mended(typed):
    with pytest.raises(BadInput, match="is not a store path") as refusal:
        paths.path(typed)
    assert len(refusal.value.message) < 200


_paths = st.lists(st.sampled_from(["a", "ab", "a.", "a0", "a b", "\u00e9"]), max_size=3).map(
    lambda s: "/" + "/".join(s)
)


@given(_paths, _paths)
def test_a_prefix_is_whole_segments(outer, inner):
    expected = paths.segments(inner)[: len(paths.segments(outer))] == paths.segments(outer)
    low, high = paths.below(outer)
    assert paths.covers(outer, inner) == (outer in paths.prefixes(inner)) == expected
    assert (inner == outer or low.encode() < inner.encode() < high.encode()) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_editors_save_it_is_a_record(encoding):
    assert records.parse('{\r\n "name": "Zo\u00eb"\r\n}\r\n'.encode(encoding)) == {"name": "Zo\u00eb"}


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "empty"),
        (b'{\n"a": 1,\n}', "line 3"),
        (b"NaN", "not JSON"),
        (b"\xe9", "not UTF-8"),
        (b"[" * 65 + b"]" * 65, "nested"),
        (b"[" * 10**6, "nested"),
        (b" " * (1 << 20) + b"1", "larger"),
    ],
    ids=lambda each: each[:9] if isinstance(each, str) else "",
)
def test_what_is_no_record_is_told_why(data, why):
    with pytest.raises(records.NotARecord, match=why):
        records.parse(data)


RECORD = {
    "n": 1, "price": 0.1, "big": 2**70 + 1, "done": False, "zip": "007", "five": "5", "none": None, "eq": "a=b",
    "who": {"name": "Zo\u00eb"}, "a.b": 2, "tags": ["x", "y"], "rows": [{"k": 1}, {"k": 2}],
}  # fmt: skip


@pytest.mark.parametrize(
    "typed",
    [
        *("n=1", "n = 1.0", "n=+1e0", "price=.10", f"big={2**70 + 1}", "done=False", "done=no", "none=null"),
        *(
            "zip=007",
            "five=5",
            'five="5"',
            "eq=a=b",
            "who.name=Zoe\u0308",
            "a.b=2",
            "tags=y",
            "tags.0=x",
            "rows.k=2",
        ),
    ],
)
def test_a_condition_holds(typed):
    assert records.Condition(typed).holds(RECORD)


@pytest.mark.parametrize(
    "typed",
    [
        "n=true",
        "done=0",
        'n="1"',
        "zip=7",
        f"big={2**70}",
        "gone=null",
        "tags.1=x",
        "tags.9=x",
        "who=x",
        "n.n=1",
    ],
)
def test_a_condition_fails(typed):
    assert not records.Condition(typed).holds(RECORD)


@pytest.mark.parametrize("typed", ["done", "=1", "n>=1", "n!=1"])
def test_what_is_no_condition_is_refused(typed):
    with pytest.raises(BadInput, match="not a condition"):
        records.Condition(typed)
