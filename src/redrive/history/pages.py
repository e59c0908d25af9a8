"""History a page at a time, for the console and the API."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import Literal, TypeVar, Unpack

from redrive.history import causes, export, paging, records, runs
from redrive.history import days as by_day
from redrive.history.paging import PAGE
from redrive.ledger import filters as stored
from redrive.ledger import jobs
from redrive.ledger.ledger import Ledger
from redrive.model.errors import NotFoundError
from redrive.model.selection import (
    HistoryFilters,
    RecordFilters,
    Selection,
    Words,
    choose_records,
    choose_runs,
)
from redrive.model.statuses import OPEN
from redrive.model.views import Cause, Choices, Day, Job, Page, Record, Run

Item = TypeVar("Item")
Format = Literal["csv", "jsonl"]


class History:
    """Each list takes the `next` of the page before as `after`, with the same filters."""

    def __init__(self, ledger: Callable[[], Ledger]) -> None:
        self._ledger = ledger

    def runs(
        self,
        *,
        after: str | None = None,
        limit: int = PAGE,
        status: Words | None = None,
        **filters: Unpack[HistoryFilters],
    ) -> Page[Run]:
        """Newest first."""
        ledger = self._ledger()
        return runs.page(ledger, choose_runs(ledger.clock(), (), status, **filters), after, limit)

    def records(
        self,
        *run: int,
        search: str | None = None,
        after: str | None = None,
        limit: int = PAGE,
        **filters: Unpack[RecordFilters],
    ) -> Page[Record]:
        """Oldest first. A search has no total, and may give a short or empty page with a `next`."""
        return records.page(*self._chosen(run, filters), search, after, limit)

    def record(self, run: int, label: str) -> Record:
        """`OBJECT:NUMBER`, whatever its status."""
        for found in self.records(run, records=[label]).items:
            return found
        raise NotFoundError(f"Run {run} has no record {label}.")

    def causes(
        self, *run: int, after: str | None = None, limit: int = PAGE, **filters: Unpack[RecordFilters]
    ) -> Page[Cause]:
        """Largest first."""
        return causes.page(*self._chosen(run, filters), after, limit)

    def outcomes(
        self, days: int = 14, zone: tzinfo | None = None, **filters: Unpack[HistoryFilters]
    ) -> list[Day]:
        """For each of the last days, oldest first, where the records that were captured on it stand now.

        Days are those of the zone, or of this machine.
        """
        ledger = self._ledger()
        return by_day.outcomes(ledger, choose_runs(ledger.clock(), **filters), days, zone)

    def choices(self) -> Choices:
        """What runs can be filtered by."""
        ledger = self._ledger()
        paths = [folder.split("/") for folder in stored.in_use(ledger, "folder")]
        return Choices(
            integrations=sorted(stored.named(ledger)),
            owners=sorted(stored.in_use(ledger, "owner")),
            folders=sorted({"/".join(path[: at + 1]) for path in paths for at in range(len(path))}),
            apps=sorted({app for apps in stored.in_use(ledger, "apps") for app in apps.split("|") if app}),
        )

    def jobs(self, limit: int = 10, *, before: int | None = None) -> list[Job]:
        """The latest requests to replay, newest first. `before` is the id of a job."""
        start = paging.before(None if before is None else str(before))
        return jobs.latest(self._ledger(), paging.checked(limit), start)

    def job(self, id: int) -> Job:
        return jobs.get(self._ledger(), id)

    def export(self, kind: type[Item], items: Iterable[Item], format: Format = "csv") -> Iterator[str]:
        """Any list but one of records, such as `export(Run, project.runs())`, as chunks of text."""
        return export.as_text(kind, items, format)

    def export_records(
        self, *run: int, format: Format = "csv", search: str | None = None, **filters: Unpack[RecordFilters]
    ) -> Iterator[str]:
        """Chunks of text. A bad request raises now, and not at the first chunk."""
        request = (*self._chosen(run, filters), search)
        if export.is_csv(format):
            return export.records_as_csv(*request)
        return export.as_text(Record, records.find(*request), format)

    def _chosen(self, run: Sequence[int], filters: RecordFilters) -> tuple[Ledger, Selection]:
        ledger = self._ledger()
        return ledger, choose_records(ledger.clock(), run, filters, OPEN)
