"""The command line: each command turns its arguments into an action, and the result into words or JSON.

Only this package prints. A command's module is imported when the command runs, so `--help` stays quick.
"""

import gc
import os
import sys
from typing import Any, NoReturn

import click

from node.cli import plugins, shell
from node.errors import BadInput, NodeError, Unreachable, about_proxies, disk_full, is_disk_full

YOUNG = 20_000  # new objects between collections; most of a command's are imports, which never become garbage

# section -> command -> (its module in this package, what it does)
COMMANDS = {
    "Start": {
        "demo": ("demo", "Watch the whole story on a throw-away local network."),
        "init": ("identity", "Make an identity and a home for it."),
        "id": ("identity", "Show who you are."),
    },
    "People": {
        "invite": ("contacts", "Make a link that lets someone become your contact."),
        "join": ("contacts", "Accept someone's invitation."),
        "contacts": ("contacts", "List, accept, block, rename or remove contacts."),
        "group": ("groups", "List or create groups, and change their members."),
    },
    "Messages": {
        "send": ("sending", "Send a message, with files if you like."),
        "inbox": ("reading", "Fetch your mail and show what is new."),
        "show": ("reading", "Show one message, and save its files."),
        "log": ("reading", "Show a conversation."),
        "outbox": ("sending", "List or cancel what has not been delivered."),
        "forget": ("reading", "Erase a message's content from this node."),
    },
    "Proofs": {
        "prove": ("proofs", "Write a proof of who sent a message, to whom and when."),
        "verify": ("proofs", "Check a proof. Needs no home and no network."),
        "verifier": ("proofs", "Write the page that checks proofs in a browser."),
    },
    "Communities": {
        "gov": ("gov", "Found a community; propose, delegate, vote and count."),
    },
    "Computing": {
        "market": ("market", "Run jobs on other people's machines, checked; rent out your own."),
    },
    "Your data": {
        "store": ("store", "Keep records and files, and share them."),
        "memex": ("memex", "Search your Org notes, and let agents read part of them."),
        "export": ("archive", "Write all that you have to one encrypted archive, or as plain files."),
        "import": ("archive", "Bring back what an archive holds."),
    },
    "Agents": {
        "ask": ("ask", "Have your agent answer from your notes, or act."),
        "repl": ("repl", "Evaluate s-expressions in which every action is a function."),
        "call": ("call", "Do any one action by its name."),
        "mcp": ("repl", "Serve the actions to another agent, behind the gate."),
    },
    "Your identity": {
        "device": ("devices", "List, add or revoke your devices."),
        "recover": ("recover", "Bring your identity back on a new machine, from the recovery sheet."),
        "rotate": ("devices", "Hand your identity over to a new recovery phrase."),
        "passphrase": ("identity", "Protect this home's keys with a passphrase, or stop."),
        "credential": ("credential", "Issue or check a verifiable credential."),
    },
    "Your node": {
        "sync": ("running", "Send what waits, fetch what has come, and exit."),
        "serve": ("running", "Stay online; with --web, serve the page too."),
        "web": ("web", "Get a link to the page, or a token for the HTTP API."),
        "status": ("running", "Show the state of this node."),
        "doctor": ("doctor", "Check this node, and say what to do about each fault."),
        "mend": ("doctor", "Give a copied or restored home a device key of its own."),
        "relays": ("relays", "List, add or remove the relays that hold your mail."),
        "config": ("config", "Read or change settings."),
        "gc": ("running", "Free the space of unfinished transfers and of what nothing uses."),
        "completion": ("completion", "Print the script that makes Tab work in bash, zsh or fish."),
        "gate": ("gate", "Set and prove rules, and guard a coding agent."),
    },
    "Networks": {
        "relay": ("relay", "Run a relay."),
        "testnet": ("testnet", "Run a local network of nodes and relays to test against."),
    },
}
_SUMMARIES = {name: summary for section in COMMANDS.values() for name, (_, summary) in section.items()}


class _Root(shell.Sections):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for title, section in COMMANDS.items():
            self.add_section(title, *(f"{module}:{name}" for name, (module, _) in section.items()))

    def sections(self) -> dict[str, list[str]]:
        added = [name for name in plugins.commands() if name not in _SUMMARIES]
        return super().sections() | ({"Plug-ins": added} if added else {})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = super().get_command(ctx, cmd_name) or plugins.commands().get(cmd_name)
        if not command and (excuse := plugins.excuse(cmd_name)):
            raise BadInput(excuse, "Upgrade or uninstall its package.", code="unknown_action")
        return command

    def summary(self, ctx: click.Context, name: str) -> str:
        return _SUMMARIES.get(name) or super().summary(ctx, name)


@click.command(cls=_Root, invoke_without_command=True)
@click.version_option(package_name="passepartout")
@click.pass_context
def root(ctx: click.Context) -> None:
    """Send private messages through relays, and prove later what was sent, to whom and when."""
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())


def main() -> NoReturn:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed for us
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    gc.set_threshold(YOUNG)
    arguments = sys.argv[1:]
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    try:
        status = _run(arguments)
    except NodeError as error:
        if isinstance(error, Unreachable):
            error.hint += about_proxies()
        shell.report(error, as_json="--json" in options)
        status = error.status
    gc.freeze()  # or Python looks through all that was imported once more as it exits
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    """Run one command. Whatever goes wrong leaves as a `NodeError`."""
    try:
        status = root.main(arguments, prog_name="passepartout", standalone_mode=False)
    except click.ClickException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "passepartout")
        quoting = (
            "Put text in quotes, after `--` if it starts with a dash. " if command.endswith(" send") else ""
        )
        raise BadInput(error.format_message(), f"{quoting}See `{command} --help`.", code="usage") from None
    except click.Abort:
        return 130
    except Exception as error:
        if isinstance(error, NodeError) or os.environ.get("PASSEPARTOUT_DEBUG"):
            raise
        if isinstance(error, OSError) and is_disk_full(error):
            raise disk_full() from None
        hint = "This is a bug. Run it again with PASSEPARTOUT_DEBUG=1, and report what that prints."
        raise NodeError(f"Something unexpected happened: {error!r}", hint) from None
    return status if isinstance(status, int) else 0
