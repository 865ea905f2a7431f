"""`gate`. Its commands are in the `gate_` modules, each imported only when needed: an agent waits for `gate hook`."""

from node.cli import shell


@shell.menu(shell.Sections)
def gate() -> None:
    """Set and prove rules, and guard a coding agent."""


gate.add_section("Rules", "gate_rules:allow", "gate_rules:forbid", "gate_rules:rule", "gate_rules:snapshot")
gate.add_section(
    "The policy", "gate_proving:apply", "gate_proving:prove", "gate_upgrading:upgrade", "gate_pending:repair"
)
gate.add_section("Agents", "gate_hook:hook", "gate_checking:check", "gate_checking:run")
gate.add_section(
    "Decisions", "gate_log:log", "gate_pending:pending", "gate_pending:approve", "gate_pending:reject"
)
gate.add_section("Hardening", "gate_learning:mistake", "gate_learning:probe", "gate_learning:learn")
