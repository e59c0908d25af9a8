"""Makes a function a command: gives it the shared options, and turns its errors into exit codes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from typing import Any, TypeVar

import typer

from redrive.cli import screen
from redrive.cli.exits import ExitCode
from redrive.model.errors import RedriveError, UsageError, file_trouble

Command = TypeVar("Command", bound=Callable[..., ExitCode | None])


@dataclass(frozen=True)
class Group:
    """Commands that share a heading in the help."""

    title: str
    commands: dict[str, Callable[..., None]] = field(default_factory=dict)
    families: dict[str, str] = field(default_factory=dict)
    """The help for each first word of commands that have two, such as `user add`."""

    def command(self, name: str) -> Callable[[Command], Command]:
        """A parameter whose type is a dataclass stands for all the options that are its fields."""

        def add(function: Command) -> Command:
            self.commands[name] = _for_typer(function)
            return function

        return add


def _for_typer(function: Callable[..., ExitCode | None]) -> Callable[..., None]:
    own = _parameters(function)
    bundles: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}

    def command(context: typer.Context, **given: Any) -> None:
        given["directory"] = given["directory"] or context.obj["directory"]
        raise typer.Exit(_without_tracebacks(lambda: function(**bundled(given))))

    def bundled(given: dict[str, Any]) -> dict[str, Any]:
        for name, bundle in bundles.items():
            given[name] = bundle(**{each.name: given.pop(each.name) for each in _parameters(bundle)})
        return given

    spread = [
        *_parameters(command)[:1],
        *(each for each in own if each.name not in bundles),
        # The most general options come first in a function, and last in its help.
        *(each for bundle in reversed(bundles.values()) for each in _parameters(bundle)),
    ]
    command.__doc__ = function.__doc__
    command.__annotations__ = {each.name: each.annotation for each in spread}
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [each.replace(kind=each.KEYWORD_ONLY) for each in spread]
    )
    return command


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def _without_tracebacks(work: Callable[[], ExitCode | None]) -> ExitCode:
    try:
        return work() or ExitCode.DONE
    except BrokenPipeError:  # Whoever read the list has seen enough.
        screen.abandon()
        return ExitCode.DONE
    except RedriveError as error:
        screen.error(str(error))
        return ExitCode.REFUSED if isinstance(error, UsageError) else ExitCode.ERROR
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        screen.error(f"{where}{file_trouble(error)}")
        return ExitCode.ERROR
    except (KeyboardInterrupt, typer.Abort):
        screen.tell("Stopped.")
        return ExitCode.ERROR
