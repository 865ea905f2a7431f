"""`gate`. Its commands are in the `gate_` modules, each imported only when needed: an agent waits for `gate hook`."""

import click

from node.cli import shell


@click.group(cls=shell.Sections, invoke_without_command=True)
@click.pass_context
def gate(ctx: click.Context) -> None:
    """Set and prove rules, and guard a coding agent."""
    if not ctx.invoked_subcommand:
        click.echo(ctx.get_help())


gate.add_section("Rules", "gate_rules:allow", "gate_rules:forbid", "gate_rules:rule", "gate_rules:snapshot")
gate.add_section(
    "The policy", "gate_proving:apply", "gate_proving:prove", "gate_upgrading:upgrade", "gate_pending:repair"
)
gate.add_section("Agents", "gate_hook:hook", "gate_checking:check", "gate_checking:run")
gate.add_section(
    "Decisions", "gate_log:log", "gate_pending:pending", "gate_pending:approve", "gate_pending:reject"
)
gate.add_section("Hardening", "gate_learning:mistake", "gate_learning:probe", "gate_learning:learn")
