"""`market`. Its commands are in the `market_` modules."""

from node.cli import market_jobs, market_offers, market_running, shell


@shell.menu(shell.Sections)
def market() -> None:
    """Run jobs on other people's machines, and know that the answers are right; or rent out your own."""


market.add_section("Running jobs", *market_running.COMMANDS, *market_jobs.COMMANDS)
market.add_section("Offers and credit", *market_offers.COMMANDS)
