"""`gov`. Its commands are in the `gov_` modules."""

from node.cli import (
    gov_communities,
    gov_counts,
    gov_drafting,
    gov_notices,
    gov_proposals,
    gov_results,
    gov_seats,
    gov_votes,
    shell,
)


@shell.menu(shell.Sections)
def gov() -> None:
    """Found a community; propose, delegate, vote and count.

    Each command fetches your mail first, so nobody has to stay online.
    """


gov.add_section("Communities", *gov_communities.COMMANDS, *gov_seats.COMMANDS)
gov.add_section("Proposals", *gov_proposals.COMMANDS, *gov_drafting.COMMANDS)
gov.add_section("Voting", *gov_votes.COMMANDS)
gov.add_section("Results", *gov_results.COMMANDS, gov_counts.tally)
gov.add_section("News", *gov_notices.COMMANDS)
