"""`check`: all that can be known of an integration without reading its sources or changing anything."""

from collections.abc import Iterator
from contextlib import contextmanager

from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.route import Route, routes_of
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.views import Check


def check(context: Context, name: str) -> Check:
    context.folder.require(name)
    faults: dict[type, list[str]] = {DefinitionError: [], IntegrationError: []}
    notes: list[str] = []

    @contextmanager
    def noting_faults() -> Iterator[None]:
        try:
            yield
        except (DefinitionError, IntegrationError) as error:
            kind = DefinitionError if isinstance(error, DefinitionError) else IntegrationError
            faults[kind].append(context.folder.secrets.redact(str(error)))

    with Connections(context.folder, dry_run=True) as connections:
        routes: list[Route] = []
        with noting_faults():
            routes = routes_of(context.folder.definition(name), connections).all()
        for route in routes:
            with noting_faults():
                route.check_source()
            with noting_faults():
                notes += route.check_targets()
    broken, unreachable = (list(dict.fromkeys(messages)) for messages in faults.values())
    return Check(name, not (broken or unreachable), broken, unreachable, notes)
