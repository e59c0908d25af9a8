"""demo, init, schema and import: the commands that set a project up."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from redrive.cli import screen
from redrive.cli.commands.integrations import Again, run_and_report
from redrive.cli.display import layout
from redrive.cli.exits import ExitCode
from redrive.cli.group import Group
from redrive.cli.options import Call, DryRun
from redrive.model.errors import UsageError

group = Group("Start")


@group.command("demo")
def demo(
    call: Call,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Default: redrive-demo.")] = Path("redrive-demo"),
    no_serve: Annotated[bool, Option("--no-serve", help="Stop before serving the console.")] = False,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65_535, help="Default: 8000, or any free one.")
    ] = None,
) -> ExitCode:
    """Make an example project with records to fix, and serve its console.

    Running it again starts the example afresh.
    """
    from redrive.cli.demo import tour

    run = tour.give(call, call.folder / folder, serve=not no_serve, port=port)
    return ExitCode.ERROR if run.error else ExitCode.DONE


@group.command("init")
def init(call: Call) -> None:
    """Start an empty project in this folder."""
    from redrive.project import Project

    with Project.init(call.folder) as project:
        if call.json:
            screen.json({"root": str(project.root)})
            return
        screen.say(f"Started a project in {project.root}.")
        screen.say("Name your connections in redrive.yaml, and describe integrations in integrations/.")
        example = call.spell("import", "orders.csv", "--to", "sqlite:///shop.db", "--table", "orders")
        layout.next_steps(("Or load a file", example))


@group.command("schema")
def schema(call: Call) -> None:
    """Let editors complete and check the project's YAML files.

    Writes the JSON Schemas to .schemas/, and starts each file with a line that points there.
    """
    with call.project() as project:
        changed = project.write_schemas()
    if call.json:
        screen.json({"changed": changed})
        return
    screen.say("The schemas in .schemas/ are current.")
    for file in changed:
        screen.say(f"{file} now points at its schema.")


@group.command("import")
def import_file(
    call: Call,
    file: Annotated[Path, Argument(metavar="FILE", help="The file to load.")],
    to: Annotated[str, Option(metavar="URL", help="A database's URL, or a connection's name.")],
    table: Annotated[str, Option(metavar="NAME", help="The table, which is created if it is missing.")],
    key: Annotated[
        list[str] | None, Option(metavar="A,B", help="Update the rows that match on these columns.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The file's encoding, such as cp1252. Default: utf-8.")
    ] = None,
    dry_run: DryRun = False,
    again: Again = False,
) -> ExitCode:
    """Load a file into a table, with no set-up.

    Starts a project if there is none, writes an integration named for the table, and runs it.
    A password in the URL goes to .env.
    """
    from redrive.connectors.files.masks import is_mask
    from redrive.definitions.folder import Folder, find_root
    from redrive.project import Project

    if not (file.exists() or is_mask(str(file))):
        raise UsageError(f"There is no file {file}. Check its name and its folder.")
    try:
        root = find_root(call.folder)
    except UsageError:
        project = Project.init(call.folder)
        screen.tell(f"Started a project in {project.root}.")
    else:
        project = Project.open(root)
    columns = tuple(name.strip() for names in key or () for name in names.split(",") if name.strip())
    with project:
        name = project.add_import(file, to, table, columns, encoding, publish=not dry_run)
        if paths := Folder(project.root).files.get(name):  # Another machine may have published it.
            screen.tell((f"This import is defined in {os.path.relpath(paths[0])}.", "dim"))
        return run_and_report(call, project, name, dry_run, again, unpublished=dry_run)
