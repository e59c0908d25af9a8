"""Puts the commands together, and runs one."""

import signal
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from redrive.cli import process, screen
from redrive.cli.commands import access, background, backups, history, integrations, repairs, replicas, start
from redrive.cli.options import DIRECTORY

GROUPS = (
    start.group,
    integrations.group,
    history.group,
    repairs.group,
    replicas.group,
    background.group,
    access.group,
    backups.group,
)


class _Commands(TyperGroup):
    """Help in plain text, which needs a fraction of the time that rich takes to load."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for group in GROUPS:
            names = dict.fromkeys(name.split()[0] for name in group.commands)
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(80)) for name in names]
            with formatter.section(group.title):
                formatter.write_dl(rows)


class _Command(TyperCommand):
    """Arguments as the manual spells them, without typer's braces and type names."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(str(each.metavar) for each in self.params if isinstance(each, TyperArgument)), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            if isinstance(each, TyperArgument):
                sections["Arguments"].append((str(each.metavar).strip("[]."), str(each.help)))
            elif row := each.get_help_record(ctx):
                sections["Options"].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        screen.write(f"redrive {version('redrive')}\n")
        raise typer.Exit


def _before_the_command(
    context: typer.Context,
    directory: Annotated[Path | None, DIRECTORY] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Moves records between files, databases and APIs. A bad record never stops the good ones:
    it is kept, to be fixed and replayed."""
    context.obj = {"directory": directory}


def build() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        callback=_before_the_command,
        epilog="Every command takes --json and --help. New here? Try: redrive demo",
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for group in GROUPS:
        parents = {"": app}
        for word, about in group.families.items():
            parents[word] = typer.Typer(help=about, no_args_is_help=True)
            app.add_typer(parents[word], name=word)
        for words, command in group.commands.items():
            family, _, name = words.rpartition(" ")
            parents[family].command(name, cls=_Command)(command)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and gives its exit code."""
    screen.prepare()
    if arguments is None:
        process.tune()
    previous = signal.signal(signal.SIGTERM, _as_ctrl_c)
    try:
        typer.main.get_command(build()).main(arguments, prog_name="redrive")
    except SystemExit as stop:
        return int(stop.code or 0)
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    # A shell starts background jobs with SIGINT ignored, so raising that signal would not do.
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)
