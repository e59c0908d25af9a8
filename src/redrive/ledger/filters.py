"""A filter of runs as SQL."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from redrive.ledger.fragments import listed, marks
from redrive.ledger.ledger import Ledger
from redrive.model.selection import RunFilter


class Condition(NamedTuple):
    sql: str
    parameters: tuple[object, ...] = ()

    @classmethod
    def all(cls, conditions: Iterable[Condition]) -> Condition:
        given = list(conditions)
        sql = " and ".join(each.sql for each in given) or "true"
        return cls(sql, tuple(value for each in given for value in each.parameters))

    @classmethod
    def among(cls, column: str, values: Collection[object]) -> Condition:
        return cls(f"{column} in ({marks(values)})", tuple(values)) if values else cls("false")


def of_runs(ledger: Ledger, chosen: RunFilter) -> list[Condition]:
    """Conditions on a row of `runs`. A replay is in the state of its original."""
    state = "coalesce(state, (select original.state from runs original where original.id = runs.replay_of))"
    compared = {
        "started_at >= ?": chosen.since,
        "started_at < ?": chosen.before,
        "integration = ?": chosen.integration,
        "owner = ?": chosen.owner,
        "replay_of = ?": chosen.replay_of,
        "job = ?": chosen.job,
    }
    conditions = [Condition(sql, (value,)) for sql, value in compared.items() if value not in (None, "")]
    words = {"runs.status": chosen.statuses, "runs.kind": chosen.kinds, state: chosen.states}
    conditions += [Condition(f"{column} in ({quoted(some)})") for column, some in words.items() if some]
    if chosen.ids:
        conditions.append(Condition(f"runs.id in ({listed(chosen.ids)})"))
    if chosen.name:
        conditions.append(Condition.among("integration", named(ledger, chosen.name)))
    if chosen.folder:
        top = chosen.folder.strip("/") + "/"
        conditions.append(_described(ledger, "folder", lambda folder: f"{folder}/".startswith(top)))
    if chosen.app:
        conditions.append(_described(ledger, "apps", lambda apps: f"|{chosen.app}|" in apps))
    return conditions


def named(ledger: Ledger, part: str = "") -> list[str]:
    """The integrations that have runs, and whose names hold the text in any letter case."""
    return [name for name in distinct(ledger, "runs", "integration") if part.casefold() in name.casefold()]


def distinct(ledger: Ledger, table: str, column: str, where: str = "true", *parameters: object) -> list[str]:
    """For a column with few values in many rows. It leaps from one value to the next in their index."""
    lowest = f"select min({column}) from {table} where {where}"
    rows = ledger.database.rows(
        f"""
        with recursive found (value) as (
            {lowest}
            union all
            select ({lowest} and {column} > value) from found where value is not null
        )
        select value from found where value is not null
        """,
        *parameters * 2,
    )
    return [row["value"] for row in rows]


def in_use(ledger: Ledger, column: str) -> list[str]:
    """Each `owner`, `folder` or `apps` that a run has had."""
    sql = f"select distinct {column} from descriptions where {column} <> ''"
    return [row[column] for row in ledger.database.rows(sql)]


def using(ledger: Ledger, index: str) -> str:
    """To follow a table's name. SQLite keeps no statistics here, so it is told which index suits."""
    return f"indexed by {index}" if ledger.database.is_sqlite else ""


def quoted(words: Iterable[str]) -> str:
    """Redrive's own words, written out so that the planner can match them with a partial index."""
    return ", ".join(f"'{word}'" for word in sorted(words)) or "null"


def _described(ledger: Ledger, column: str, fits: Callable[[str], bool]) -> Condition:
    return Condition.among(column, [each for each in in_use(ledger, column) if fits(each)])
