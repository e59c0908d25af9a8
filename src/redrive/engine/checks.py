"""`check`: all that can be known of an integration without reading its sources or changing anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from redrive.connectors import messages
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.machines import publishing
from redrive.engine.notices import recipients
from redrive.engine.plans.route import Route, routes_of
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.views import Check

_UNPUBLISHED = "This is the folder's version, which is not in force until you run: redrive publish"


def check_folder(context: Context, name: str | None) -> list[Check]:
    """Check the folder's own files, whether or not they are in force. Without a name, check all."""
    drafts = publishing.with_drafts(context)
    found = [check(drafts, each) for each in ([name] if name else drafts.folder.files)]
    unpublished = set(context.folder.differing).difference(drafts.folder.differing)
    return [
        replace(each, notes=[*each.notes, _UNPUBLISHED]) if each.integration in unpublished else each
        for each in found
    ]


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
    with noting_faults():
        _check_notices(context, name)
    broken, unreachable = (list(dict.fromkeys(found)) for found in faults.values())
    return Check(name, not (broken or unreachable), broken, unreachable, notes)


def _check_notices(context: Context, name: str) -> None:
    """A mistake here would otherwise show only when a run has failed, as a notice that does not come."""
    for position, url in enumerate(recipients.urls(context, name), 1):
        if messages.service_at(url) is None:
            raise DefinitionError(
                f"notify: {messages.label(url, position)} is not a URL that Apprise can use. For mail, write "
                "mailtos://USER:PASSWORD@example.com?smtp=smtp.example.com&to=team@example.com"
                " or, with no login, mailto://HOST:25?from=redrive@example.com&to=team@example.com"
            )
