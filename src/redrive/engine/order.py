"""Parents are written before their children, and deleted after them. Otherwise the file's order holds."""

from collections.abc import Iterable

from redrive.engine.tasks import Route
from redrive.model.target import Operation


def in_delivery_order(routes: Iterable[Route]) -> list[Route]:
    waiting, ordered = list(routes), []
    while waiting:
        free = (route for route in waiting if not any(_must_follow(route, other) for other in waiting))
        ordered.append(next(free, waiting[0]))  # None is free where tables refer to each other.
        waiting.remove(ordered[-1])
    return ordered


def _must_follow(route: Route, other: Route) -> bool:
    deletes = route.operation is Operation.DELETE
    if deletes != (other.operation is Operation.DELETE) or route.target.name == other.target.name:
        return False
    child, parent = (other, route) if deletes else (route, other)
    return child.shape is not None and parent.target.name in child.shape.parents
