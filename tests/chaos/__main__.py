"""Run a campaign, print its figures, and exit 1 on any fault."""

import asyncio
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from node.testnet.plan import MAX_NODES
from tests.chaos import campaign
from tests.chaos.audit import KINDS
from tests.relay.postgres import find_binaries

DEFAULT = campaign.Options(seed=0)
SHOWN = 20  # faults


@click.command(context_settings={"show_default": True})
@click.option("--seed", type=int, default=lambda: random.randrange(10**6), show_default="random")
@click.option("--nodes", type=click.IntRange(2, MAX_NODES), default=DEFAULT.nodes)
@click.option("--messages", type=click.IntRange(1), default=DEFAULT.messages)
@click.option(
    "--kill-every", type=click.IntRange(1), default=DEFAULT.kill_every, help="Messages, on average."
)
@click.option("--resend", default=DEFAULT.resend, help="The nodes' outbox.resend.")
def main(**chosen):
    """Send messages while nodes, relays and PostgreSQL are killed, and check that nothing went wrong."""
    if not find_binaries():
        raise click.UsageError("PostgreSQL is not installed: its `initdb` was not found.")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    options, folder = campaign.Options(**chosen), Path(tempfile.mkdtemp(prefix="chaos-"))
    click.echo(f"Seed {options.seed}: {options.nodes} nodes and {options.messages:,} messages, in {folder}")
    outcome = asyncio.run(campaign.run(folder, options, lambda text: click.echo(f"  {text}")))
    click.echo("\n".join(report(outcome)))
    if outcome.faults:
        sys.exit(f"FAILED. The homes and logs are kept in {folder}")
    shutil.rmtree(folder)


def report(outcome):
    found, sent = Counter(fault.kind for fault in outcome.faults), len(outcome.letters)
    kills = ", ".join(f"{outcome.kills[kind]:,} {kind}" for kind in campaign.WEIGHTS)
    yield f"{'sent':14}{sent:,} in {outcome.sending:.0f} s; quiet {outcome.healing:.0f} s later"
    yield f"{'in inboxes':14}{sum(len(held.inbox) for held in outcome.holdings.values()):,}"
    yield f"{'SIGKILLs':14}{kills}; {outcome.repeats:,} calls were cut short and repeated"
    yield from (f"{kind:14}{found[kind]:,}" for kind in KINDS)
    yield from (f"  {fault.kind}: {fault.detail}" for fault in outcome.faults[:SHOWN])


if __name__ == "__main__":
    main()
