"""`gov`. Its commands are in the `gov_` modules."""

import click

from node.cli import (
    gov_communities,
    gov_counts,
    gov_notices,
    gov_proposals,
    gov_results,
    gov_seats,
    gov_votes,
    shell,
)

SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Communities": (*gov_communities.COMMANDS, *gov_seats.COMMANDS),
    "Proposals": gov_proposals.COMMANDS,
    "Voting": gov_votes.COMMANDS,
    "Results": (*gov_results.COMMANDS, gov_counts.tally),
    "News": gov_notices.COMMANDS,
}


class _Sections(shell.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:11}", each.get_short_help_str(80)) for each in commands])


@click.group(
    cls=_Sections,
    commands=[each for section in SECTIONS.values() for each in section],
    invoke_without_command=True,
)
@click.pass_context
def gov(ctx: click.Context) -> None:
    """Found a community; propose, delegate, vote and count.

    Each command fetches your mail first, so nobody has to stay online.
    """
    if not ctx.invoked_subcommand:
        click.echo(ctx.get_help())
