"""Links lead somewhere, and the README leads to every page."""

import re

import pytest

from tests.docs import manual


@pytest.mark.parametrize("page", manual.PAGES)
def test_links_lead_somewhere(page):
    path = manual.ROOT / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        text = (path.parent / file if file else path).read_text()
        headings = {
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"(?m)^#+ (.*)", text)
        }
        assert not anchor or anchor in headings, (file, anchor)


def test_the_readme_lists_every_page():
    table = manual.section("README.md", "Documentation")
    assert [page for page in manual.PAGES[1:] if f"]({page})" not in table] == []
