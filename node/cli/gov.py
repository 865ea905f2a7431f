"""`gov`."""

import click

from node.cli import shell


@click.group(cls=shell.Group, invoke_without_command=True)
@click.pass_context
def gov(ctx: click.Context) -> None:
    """Found a community; propose, delegate, vote and count."""
    if not ctx.invoked_subcommand:
        click.echo(ctx.get_help())
