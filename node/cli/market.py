"""`market`. Its commands are in the `market_` modules."""

import click

from node.cli import market_jobs, market_offers, market_running, shell


@click.group(cls=shell.Sections, invoke_without_command=True)
@click.pass_context
def market(ctx: click.Context) -> None:
    """Run jobs on other people's machines, and know that the answers are right; or rent out your own."""
    if not ctx.invoked_subcommand:
        click.echo(ctx.get_help())


market.add_section("Running jobs", *market_running.COMMANDS, *market_jobs.COMMANDS)
market.add_section("Offers and credit", *market_offers.COMMANDS)
