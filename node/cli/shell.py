"""What every command shares: `--home` and `--json` in any position, and printing that is safe in a terminal."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO, TypeVar

import click

from node.errors import NodeError

T = TypeVar("T")
G = TypeVar("G", bound=click.Group)

# Control characters but tab and newline, the marks that reorder or break a line, and lone surrogates.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def _remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value == "":
        raise click.BadParameter("it is empty.")
    if value:
        ctx.meta[f"passepartout.{option.name}"] = value


class Command(click.Command):
    """A command that also takes `--home` and `--json`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.setdefault("help_option_names", ["-h", "--help"])
        shared: dict[str, Any] = {"expose_value": False, "callback": _remember}
        self.params += [
            click.Option(["--home"], metavar="DIR", help="The node's folder [PASSEPARTOUT_HOME].", **shared),
            click.Option(["--json"], is_flag=True, help="Print JSON, for programs.", **shared),
        ]


class Group(Command, click.Group):
    command_class = Command
    group_class = type

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and not self.get_command(ctx, args[0]):
            from difflib import get_close_matches

            near = get_close_matches(args[0], self.list_commands(ctx), 1)
            ctx.fail(f"There is no command {args[0]!r}." + "".join(f" Did you mean `{n}`?" for n in near))
        return super().resolve_command(ctx, args)

    def summary(self, ctx: click.Context, name: str) -> str:
        """What one of its commands does, in a line."""
        command = self.get_command(ctx, name)
        return command.get_short_help_str(80) if command else ""


class Sections(Group):
    """A group whose help lists its commands under headings."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sections: dict[str, list[str]] = {}
        self._modules: dict[str, str] = {}  # by command, for those that are imported on use

    def add_section(self, title: str, *commands: click.Command | str) -> None:
        """A command given as "module:name" is looked for in that module of this package when it is needed."""
        for command in commands:
            if isinstance(command, str):
                module, _, name = command.partition(":")
                self._modules[name] = module
            else:
                name = str(command.name)
                self.add_command(command)
            self._sections.setdefault(title, []).append(name)

    def sections(self) -> dict[str, list[str]]:
        return self._sections

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in self.sections().values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return super().get_command(ctx, cmd_name)
        members = vars(import_module(f"node.cli.{self._modules[cmd_name]}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, names in self.sections().items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:{width}}", self.summary(ctx, name)) for name in names])


@click.pass_context
def help_if_alone(ctx: click.Context, /) -> None:
    if not ctx.invoked_subcommand:
        click.echo(ctx.get_help())


def menu(kind: type[G]) -> Callable[[Callable[[], None]], G]:
    """Make a group of a function's name and docstring. Given no command, it shows its help and succeeds."""
    return lambda about: kind(
        about.__name__, help=about.__doc__, callback=help_if_alone, invoke_without_command=True
    )


def chosen_home() -> Path | None:
    """The folder given by `--home`, if any."""
    folder = click.get_current_context().meta.get("passepartout.home")
    return Path(folder).expanduser() if folder else None


def wants_json() -> bool:
    return "passepartout.json" in click.get_current_context().meta


def interactive() -> bool:
    """Whether there is a person to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty() and not wants_json()


def plain(text: str) -> str:
    """Make characters that would steer a terminal visible instead."""
    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(text.split())


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align columns. Each cell stays on its own row, whoever wrote it."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def emit(value: T, render: Callable[[T], Iterable[str] | str]) -> None:
    """Print a result: as one line of JSON with `--json`, or else as the lines that `render` gives."""
    if wants_json():
        _write_json(value)
    else:
        lines = render(value)
        _write(sys.stdout, [lines] if isinstance(lines, str) else lines)


def note(text: str) -> None:
    """Tell the user something beside the result."""
    _write(sys.stderr, [text])


def pour(data: bytes) -> None:
    """Give bytes to standard output as they are. Other people's must not reach a terminal this way."""
    _put(sys.stdout, data)


def described(error: NodeError) -> dict[str, str]:
    return {"code": error.code, "message": plain(error.message), "hint": plain(error.hint)}


def report(error: NodeError, *, as_json: bool) -> None:
    with contextlib.suppress(OSError):  # the output itself may be what is full; the exit status still tells
        if as_json:
            _write_json({"error": described(error)})
        else:
            _write(sys.stderr, filter(None, [error.message, error.hint]))


def _write_json(value: object) -> None:
    import msgspec

    _put(sys.stdout, msgspec.json.encode(value) + b"\n")


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    text = "".join(f"{plain(line)}\n" for line in lines)
    _put(stream, text.encode(stream.encoding, "backslashreplace"))


def _put(stream: TextIO, data: bytes) -> None:
    try:
        stream.buffer.write(data)
        stream.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python fails on it again at exit
        if isinstance(error, BrokenPipeError):
            sys.exit(141)  # as if by SIGPIPE
        raise
