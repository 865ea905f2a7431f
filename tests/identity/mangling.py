"""Ways to damage JSON, for tests that bad input raises nothing but `Invalid`."""

from hypothesis import strategies as st

_WORDS = ["", "#key-1", "did:example:x", "did:peer:2", "AAAA", "X25519", "P-256", "EC", "dm", "é"]

any_json = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.sampled_from(_WORDS)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


@st.composite
def mangled(draw, value):
    """`value` with one part, at any depth, replaced or removed."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 9)) == 9:
        return draw(any_json)
    value = value.copy()
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 4)) == 4:
        del value[place]
    else:
        value[place] = draw(mangled(value[place]))
    return value


@st.composite
def spliced(draw, text):
    """`text`, a `str` or `bytes`, with a short stretch overwritten."""
    start = draw(st.integers(0, len(text)))
    patch = draw(st.text(max_size=3) if isinstance(text, str) else st.binary(max_size=3))
    return text[:start] + patch + text[start + draw(st.integers(0, 4)) :]
