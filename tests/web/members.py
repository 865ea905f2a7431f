"""People at a browser: each has a node that serves the page, and a browser profile of their own."""

import json
import select
import urllib.error
import urllib.request
from functools import cached_property
from urllib.parse import urlsplit

from tests.node.commands import User, until


class Net:
    """A relay, the nodes that use it, and what their pages did wrong."""

    def __init__(self, folder, relay, browser, stack):
        self.folder, self.relay, self.browser, self.stack = folder, relay, browser, stack
        self.faults = []

    def person(self, name):
        member = self.newcomer(start=False)
        member.name, member.did = name, member.user.init(name, self.relay).did
        return member.start()

    def newcomer(self, start=True):
        """Someone whose node has no identity yet."""
        folder = self.folder / f"member-{len(list(self.folder.glob('member-*')))}"
        folder.mkdir()
        member = Member(self, User(folder / "home"))
        self.stack.callback(member.stop)
        return member.start() if start else member

    def browser_page(self, **options):
        """A blank page in a new profile."""
        options = {
            "viewport": {"width": 1200, "height": 800},
            "locale": "en-GB",
            "reduced_motion": "reduce",
        } | options
        context = self.browser.new_context(**options)
        self.stack.callback(context.close)
        context.on("console", self._heard)
        context.on("weberror", lambda thrown: self.faults.append(f"uncaught: {thrown.error.stack}"))
        context.on("request", self._asked)
        context.on("dialog", lambda alert: (self.faults.append(f"alert: {alert.message}"), alert.dismiss()))
        return context.new_page()

    def _heard(self, message):
        # Chromium logs each refusal by the API as an error. Those are the page's to handle.
        refusal = message.text.startswith("Failed to load resource") and "/api/" in message.location["url"]
        if message.type == "error" and not (refusal and "status of 500" not in message.text):
            self.faults.append(f"{message.text} ({message.location['url']})")

    def _asked(self, request):
        if request.is_navigation_request() or not request.url.startswith("http"):
            return
        if urlsplit(request.url).netloc != urlsplit(request.frame.url).netloc:
            self.faults.append(f"{request.frame.url} asked for {request.url}")


class Member:
    def __init__(self, net, user):
        self.net, self.user, self.home = net, user, user.home
        self.port, self.process = 0, None

    def start(self):
        """After `stop`, on the same port."""
        with self.user.log.open("ab") as log:
            self.process = self.user.start("--json", "serve", "--web", f"127.0.0.1:{self.port}", stderr=log)
        said = self.process.stdout.readline() if select.select([self.process.stdout], [], [], 90)[0] else b""
        assert said, self.user.log.read_text()
        self.link = json.loads(said)["url"]
        self.url, _, self.token = self.link.partition("/#token=")
        self.port = urlsplit(self.url).port
        return self

    def stop(self):
        if not (process := self.process):
            return
        self.process = None
        with process:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
        assert "Traceback" not in self.user.log.read_text()

    @cached_property
    def page(self):
        page = self.net.browser_page(permissions=["clipboard-read", "clipboard-write"])
        page.goto(self.link)
        page.get_by_role("main").wait_for()
        return page

    def visit(self, route):
        self.page.goto(f"{self.url}/{route}")
        return self.page

    def call(self, action, /, **arguments):
        """Do something behind the page's back."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            f"{self.url}/api/v1/actions/{action}", json.dumps(arguments).encode(), headers
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=120
            ) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            with error:
                raise AssertionError(f"{action}: {error.read().decode()}") from None

    def befriend(self, other):
        other.call("contact.join", url=self.call("contact.invite")["url"])
        until(lambda: any(each["did"] == other.did for each in self.call("contact.list")["items"]))
