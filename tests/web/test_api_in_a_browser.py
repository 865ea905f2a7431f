"""What only a real browser can show: its own headers, its downloads, and its six connections to a host."""

import http.server
import threading

import pytest

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def ann(net):
    return net.person("ann")


@pytest.fixture
def other_site():
    """An empty page on another port of the same host."""

    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def with_api(page, body):
    return page.evaluate(f"async () => {{ const api = await import('/api.js'); {body} }}")


def test_the_token_leaves_the_address_and_is_no_cookie(ann):
    assert ann.token not in ann.page.url
    assert ann.page.context.cookies() == []
    ann.page.reload()
    assert with_api(ann.page, "return (await api.call('home.id')).name") == "ann"


def test_a_bad_link_signs_nobody_out_and_a_good_one_takes_over(ann):
    mine, fresh = with_api(ann.page, "return (await api.session()).token"), ann.call("web.link")
    for link, token in ((f"{ann.url}/#token=wrong", mine), (fresh["url"], fresh["id"])):
        with ann.page.expect_event("load"):
            ann.page.evaluate("link => { location.href = link }", link)
        assert with_api(ann.page, "return (await api.session()).token") == token
    ann.page.reload()
    assert with_api(ann.page, "return (await api.session()).token") == fresh["id"]


def test_a_page_of_another_origin_gets_nothing_done_even_with_the_token(ann, browser, other_site):
    attempts = """async ([url, token]) => {
        const body = JSON.stringify({path: "/planted", data: "x"}), put = `${url}/api/v1/actions/store.put`;
        const headers = {Authorization: `Bearer ${token}`, "Content-Type": "application/json"};
        const outcomes = await Promise.allSettled([
            fetch(put, {method: "POST", headers, body}),
            fetch(put, {method: "POST", mode: "no-cors", body}),
            import(`${url}/api.js`),
        ]);
        return outcomes.map((each) => each.status);
    }"""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(other_site)
        assert page.evaluate(attempts, [ann.url, ann.token]) == ["rejected"] * 3
    assert "/planted" not in [entry["path"] for entry in ann.call("store.list")["entries"]]


def test_a_page_that_was_uploaded_is_saved_and_never_shown(ann):
    text = "<script>alert(1)</script>"
    with ann.page.expect_download() as saved:
        with_api(
            ann.page,
            f"""const {{uploaded}} = await api.upload(new File([{text!r}], "x.html", {{type: "text/html"}}));
            await api.call("store.put", {{path: "/né.html", uploaded}});
            await api.download("store", {{path: "/né.html"}});""",
        )
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("né.html", text)
    with ann.page.expect_download():  # even when it is gone to, and not asked for as a download
        ann.page.evaluate("url => { location.href = url }", saved.value.url)


def test_more_tabs_than_connections_all_hear_of_changes_even_when_the_listening_one_closes(ann, net):
    tabs = [net.browser_page()]
    tabs += [tabs[0].context.new_page() for _ in range(6)]
    for tab in tabs:
        tab.goto(ann.link)
        with_api(tab, "api.onChange(() => window.heard?.())")
    while len(tabs) > 5:
        tabs.pop().close()
        heard = """await new Promise((resolve) => {
            window.heard = resolve;
            api.call("store.put", {path: "/tick", data: String(Math.random())});
        });
        return true"""
        assert with_api(tabs[0], heard)
    tabs[0].context.close()
