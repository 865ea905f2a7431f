"""`config`."""

import click

from node.cli import session, shell
from node.services.home import GetSetting, ListSettings, SetSetting
from node.state.settings import MAX_VALUE


@click.group(cls=shell.Group, invoke_without_command=True)
@click.pass_context
def config(ctx: click.Context, /) -> None:
    """Read or change settings."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_settings)


@config.command("list")
def list_settings() -> None:
    """List every setting."""
    settings = session.call(ListSettings())
    rows = [(setting.key, setting.value or "-", setting.help) for setting in settings]
    shell.emit({setting.key: setting.value for setting in settings}, lambda _: shell.table(rows))


@config.command("get")
@click.argument("key")
def get_setting(key: str) -> None:
    """Print one setting."""
    shell.emit(session.call(GetSetting(key)), lambda setting: setting.value)


@config.command("set")
@click.argument("key")
@click.argument("value")
def set_setting(key: str, value: str) -> None:
    """Change one setting. A VALUE of - is read from standard input, which keeps a key out of your history."""
    value = session.message_text(value, MAX_VALUE)
    shell.emit(session.call(SetSetting(key, value)), lambda setting: f"{setting.key} = {setting.value}")
