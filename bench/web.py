"""A conversation of 100,000 messages beside one of 100, each on a node of its own, in real Chromium.

Wall time in the page, from the act to the frame that shows its outcome. The two take turns, so that a busy moment
hits both alike; the median is reported.
"""

import contextlib
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.relay.running import RelayProcess
from tests.web.histories import write_history
from tests.web.members import Member, Net

SHORT, LONG = 100, 100_000
ROUNDS = 21
TARGET = 1.25

_TIMED = """async ([route, words, selector]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const shown = () => [...document.querySelectorAll(selector)].some((each) => each.textContent.includes(words));
    await new Promise((resume) => setTimeout(resume, 250));
    const start = performance.now();
    if (route) location.hash = route;
    else await (await import("/api.js")).call("message.send", { who: "bob", text: words, timeout: 0.001 });
    do await frame(); while (!shown());
    await frame();
    return performance.now() - start;
}"""


def _round(member: Member, count: int, middle: str, number: int) -> dict[str, float]:
    steps = {
        "open the chat": ("#/chats/bob", f"Message {count - 1}.", ".message"),
        "show a new message": (None, f"News {number}.", ".message"),
        "draw the graph": ("#/chats/bob/graph", f"News {number}.", ".dag li"),
        "open it in the middle": (f"#/chats/bob?at={middle}", f"Message {count // 2}.", ".message"),
        "list the chats": ("#/chats", f"News {number}.", ".chats.all li"),
    }
    return {label: member.page.evaluate(_TIMED, step) for label, step in steps.items()}


def _prepare(net: Net, count: int) -> tuple[Member, int, str]:
    alice, bob = net.person("alice"), net.person("bob")
    alice.befriend(bob)
    alice.call("config.set", key="mirror", value="false")  # or it would be sending the history as we measure
    for each in (alice, bob):
        each.stop()
    write_history(alice, bob, count)
    found = {"messages": [], "next": None}
    alice.start()
    while not found["messages"]:
        found = alice.call("message.search", who="bob", text=f"Message {count // 2}.", before=found["next"])
    return alice, count, found["messages"][0]["id"]


def main() -> int:
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        sys.exit("This needs chromium on PATH.")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        relay = stack.enter_context(RelayProcess(folder / "relay", "--rate", "0"))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=program)
        net = Net(folder, relay, browser, stack)
        both = [_prepare(net, count) for count in (SHORT, LONG)]
        rounds = [[_round(*each, number) for each in both] for number in range(ROUNDS)]
        assert not net.faults, net.faults

    print(f"{'messages':24}{SHORT:>10,}{LONG:>10,}   (at most {TARGET}x)")
    ratios = []
    for label in rounds[0][0]:
        short, long = (statistics.median(each[label] for each in side) for side in zip(*rounds, strict=True))
        ratios.append(long / short)
        print(f"{label:24}{short:7.0f} ms{long:7.0f} ms{long / short:7.2f}x")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
