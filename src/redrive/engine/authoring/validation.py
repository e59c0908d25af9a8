"""What is wrong with a definition, as far as can be known without reading any record."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from redrive.engine.authoring.columns import header
from redrive.engine.authoring.drafts import file_of
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.imports.tasks import TaskRoute
from redrive.engine.plans.route import Route, routes_of
from redrive.model.authoring import Problem
from redrive.model.errors import DefinitionError, RedriveError


def problems(context: Context, name: str) -> list[Problem]:
    found: list[Problem] = []
    place = re.compile(rf"{re.escape(file_of(context.folder, name))} line (\d+): ")

    @contextmanager
    def noting(*, certain: bool) -> Iterator[None]:
        try:
            yield
        except RedriveError as error:
            message = context.folder.secrets.redact(str(error))
            line = place.match(message)
            found.append(
                Problem(message, line and int(line[1]), certain and isinstance(error, DefinitionError))
            )

    with Connections(context.folder, dry_run=True) as connections:
        routes: list[Route] = []
        with noting(certain=True):
            routes = routes_of(context.folder.definition(name), connections).all()
        for route in routes:
            with noting(certain=True):
                route.check_targets()
            if found:  # A server that does not answer would be waited for again for each object.
                return found
        for route in (route for route in routes if isinstance(route, TaskRoute)):
            with noting(certain=False):  # The next run may bring other fields than the last.
                route.plan(header(context, name, route), None)
    return found
