"""A conversation of 100,000 messages beside one of 100, each on a node of its own, in real Chromium.

Each step is timed from the act to the frame that shows its outcome, and costed as the CPU time of the node and of
the page's thread, to which the target applies. The two take turns, so that a busy moment hits both alike; medians
are reported. Writing the long history takes about two minutes.
"""

import contextlib
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from bench.meters import cpu_of
from bench.table import Row, Unmeasured, alone
from tests.relay.running import RelayProcess
from tests.web.histories import write_history
from tests.web.members import Member, Net

SHORT = 100
TARGET = 1.25

_TIMED = """async ([route, words, selector]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const shown = () => [...document.querySelectorAll(selector)].some((each) => each.textContent.includes(words));
    const start = performance.now();
    if (route) location.hash = route;
    else await (await import("/api.js")).call("message.send", { who: "bob", text: words, timeout: 0.001 });
    do await frame(); while (!shown() && performance.now() < start + 60_000);
    if (!shown()) throw new Error(`"${words}" never came`);
    await frame();
    const took = performance.now() - start;
    await new Promise((resume) => setTimeout(resume, 400)); // for what follows from it
    return took;
}"""


def _round(member: Member, count: int, middle: str, number: int) -> dict[str, tuple[float, float]]:
    """The milliseconds that each step took, of wall time and of CPU."""
    tools = member.page.context.new_cdp_session(member.page)
    tools.send("Performance.enable")

    def spent() -> float:
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return float(metrics["ThreadTime"] + cpu_of(member.process.pid)) * 1000

    def timed(step: tuple[str | None, str, str]) -> tuple[float, float]:
        before = spent()
        return member.page.evaluate(_TIMED, step), spent() - before

    steps = {
        "open the chat": ("#/chats/bob", f"Message {count - 1}.", ".message"),
        "show a new message": (None, f"News {number}.", ".message"),
        "draw the graph": ("#/chats/bob/graph", f"News {number}.", ".dag li"),
        "open it in the middle": (f"#/chats/bob?at={middle}", f"Message {count // 2}.", ".message"),
        "list the chats": ("#/chats", f"News {number}.", ".chats.all li"),
    }
    measured = {label: timed(step) for label, step in steps.items()}
    tools.detach()
    return measured


def _prepare(net: Net, count: int) -> tuple[Member, int, str]:
    alice, bob = net.person("alice"), net.person("bob")
    alice.befriend(bob)
    alice.call("config.set", key="mirror", value="false")  # or it would be sending the history as we measure
    for each in (alice, bob):
        each.stop()
    write_history(alice, bob, range(count))
    found = {"messages": [], "next": None}
    alice.start()
    while not found["messages"]:
        found = alice.call("message.search", who="bob", text=f"Message {count // 2}.", before=found["next"])
    return alice, count, found["messages"][0]["id"]


def measure(full: bool) -> Iterator[Row]:
    many = 100_000 if full else 5_000
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise Unmeasured("put chromium on PATH")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        relay = stack.enter_context(RelayProcess(folder / "relay", "--rate", "0"))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=program)
        net = Net(folder, relay, browser, stack)
        both = [_prepare(net, count) for count in (SHORT, many)]
        rounds = [[_round(*each, number) for each in both] for number in range(15 if full else 7)]
        assert not net.faults, net.faults

    for label in rounds[0][0]:
        short, long = (statistics.median(each[side][label][1] for each in rounds) for side in (0, 1))
        what, beside = f"Among {many:,} messages, {label}", f"among {SHORT}"
        yield Row(what, long, "CPU ms", floor=short, beside=beside, within=TARGET)


if __name__ == "__main__":
    alone(measure)
