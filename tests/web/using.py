"""Using a page by keyboard, and leaving it alone."""

from tests.web.looking import tab_to


def press(control, key="Enter"):
    tab_to(control.page, control)
    control.page.keyboard.press(key)


def named(within, name, role="button"):
    return within.get_by_role(role, name=name, exact=True)


def foremost(page, name, role="button"):
    """The first control of that name in the uppermost dialog, or else on the page."""
    scope = page.get_by_role("dialog").last if page.get_by_role("dialog").count() else page
    return scope.get_by_role(role, name=name).first


def downloaded(control):
    """The file that pressing it saves."""
    with control.page.expect_download() as saving:
        press(control)
    return saving.value.path()


def stays_quiet(page):
    """Left alone, it stops asking: its own reading does not count as a change."""
    asked = []

    def note(request):
        asked.append(request.url)

    page.on("request", note)
    for _ in range(20):
        asked.clear()
        page.wait_for_timeout(700)
        if not asked:
            break
    page.remove_listener("request", note)
    assert not asked
