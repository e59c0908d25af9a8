"""Puts the requests that change something in the audit trail, through whichever interface they came."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from redrive.ledger.leases import BusyError
from redrive.model.errors import Interrupted

Method = TypeVar("Method", bound=Callable[..., object])

_SUBJECTS = ("name", "run", "position")
_UNSAID = ("self", "values", "event", "file", "watch", "once", "background")
"""A record's values must not outlast its snapshot, and the others say nothing of what was asked."""


def audited(action: str, only_with: str | None = None) -> Callable[[Method], Method]:
    """For a method of `Project`. A dry run, an error, and a call without `only_with` leave no entry."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def noting(project: Any, *arguments: object, **options: object) -> object:
            given = dict(inspect.signature(method).bind(project, *arguments, **options).arguments)
            if given.get("dry_run") or (only_with and not given.get(only_with)):
                return method(project, *arguments, **options)
            try:
                result = method(project, *arguments, **options)
            except Interrupted:
                project._note(action, *_described(given))
                raise
            except BusyError:
                # A selection can span integrations, and those before the busy one have been changed.
                if "filters" in inspect.signature(method).parameters:
                    project._note(action, *_described(given | {"busy": True}))
                raise
            project._note(action, *_described(given))
            return result

        return cast(Method, noting)

    return decorate


def _described(given: dict[str, Any]) -> tuple[str, str]:
    """Its subject, and the rest as `status=failed`."""
    said = {
        name: ", ".join(map(str, value)) if isinstance(value, list | tuple | set) else str(value)
        for name, value in (given | given.get("filters", {})).items()
        if value and name not in (*_UNSAID, "filters")
    }
    named = next((name for name in _SUBJECTS if name in given and name in said), None)
    subject = said.pop(named) if named else ""
    detail = " ".join(f"{name}={value}" for name, value in said.items())
    return f"run {subject}" if named == "run" else subject, detail
