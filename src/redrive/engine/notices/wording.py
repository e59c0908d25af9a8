"""The text of notices. No I/O."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

from redrive.engine.notices.reports import Reason, Report, summed
from redrive.ledger.outbox import Notice, Topic
from redrive.ledger.stored import as_time
from redrive.model.statuses import RunKind, RunStatus, Status
from redrive.model.views import Counts
from redrive.model.words import plural

TOP_CAUSES = 5
LISTED = 10

_MENTION = re.compile(r"@(?=(?:all|channel|everyone|here|room)\b)|(?<=<)@", re.IGNORECASE)

Item = tuple[Notice, Report | None]
"""A notice with the report on its run. A silence has none."""


@dataclass(frozen=True)
class Message:
    title: str
    body: str


def single(item: Item, site: str | None) -> Message:
    notice, report = item
    if report is None:
        advice = ["Check its source and its schedule.", f"redrive runs {_option(notice.integration)}"]
        return _message(notice, _headline(item), [[_sentence(item)], advice, _history(notice, site)])
    return _message(
        notice,
        _headline(item),
        [
            [_sentence(item), *([report.error] if report.error and notice.topic is Topic.RUN else [])],
            [_tally(report.counts)] if report.counts.total else [],
            _causes(report.causes),
            list(_next_steps(report)),
            [report.link] if report.link else [],
        ],
    )


def digest(notices: Sequence[Notice], latest: Sequence[Item], site: str | None) -> Message:
    """It counts all the notices, and takes its details from the latest."""
    first, topics = notices[0], Counter(notice.topic for notice in notices)
    headline = ", ".join(
        f"{plural(topics[topic], noun)} {rest}"
        for topic, noun, rest in (
            (Topic.RUN, "run", "with failures"),
            (Topic.EXPIRY, "run", "about to expire"),
            (Topic.SILENCE, "period", "of silence"),
        )
        if topics[topic]
    )
    # A run and its replays tell of the same records.
    reports = {report.original: report for _, report in latest if report}.values()
    counts = Counts.of(vars(report.counts) for report in reports)
    scope = f"In the latest {len(latest)}, " if len(latest) < len(notices) else ""
    listed = [f"- {_headline(item, with_error=True)}" for item in latest[-LISTED:]]
    unlisted = [f"- and {len(notices) - len(listed):,} earlier"] if len(notices) > len(listed) else []
    command = "Replay: redrive replay" if counts.unresolved else "Details: redrive runs"
    return _message(
        first,
        headline,
        [
            [f"Since {_moment(first.made_at)}, {first.integration} has had {headline}."],
            [*reversed(listed), *unlisted],
            [scope + _tally(counts)] if counts.total else [],
            _causes(summed(cause for report in reports for cause in report.causes)),
            [f"{command} {_option(first.integration)}"],
            _history(first, site),
        ],
    )


def _headline(item: Item, *, with_error: bool = False) -> str:
    notice, report = item
    if report is None:
        return f"no record has arrived since {_moment(as_time(notice.subject))}"
    records = plural(report.counts.unresolved, "unresolved record")
    if notice.topic is Topic.EXPIRY:
        when = f"will expire at {_moment(report.expires_at)}" if report.expires_at else "expired"
        return f"{records} of run {report.run} {when}"
    if report.status is not RunStatus.FAILED:
        return f"{_run(report)} left {records}"
    return f"{_run(report)} failed" + (f": {report.error}" if with_error and report.error else "")


def _sentence(item: Item) -> str:
    notice, report = item
    if report and notice.topic is Topic.RUN:
        return f"In {notice.integration}, {_run(report)} ended as {report.status}."
    return f"In {notice.integration}, {_headline(item)}."


def _run(report: Report) -> str:
    if report.original == report.run:
        return f"run {report.run}"
    kind = "an Autoreplay attempt" if report.kind is RunKind.AUTOREPLAY else "a replay"
    return f"run {report.run} ({kind} of run {report.original})"


def _next_steps(report: Report) -> Iterator[str]:
    yield f"Details: redrive show {report.original}"
    if report.counts.unresolved and report.expires_at:
        yield f"Replay: redrive replay {report.original}"
        yield f"The records are saved until {_moment(report.expires_at)}."
    elif report.status is RunStatus.FAILED and not report.counts.total:
        yield f"Run again: redrive run {shlex.quote(report.integration)}"


def _causes(causes: Sequence[Reason]) -> list[str]:
    lines = [
        f"- {cause.count:,} in {cause.object}{f', step {cause.step}' if cause.step else ''}: "
        + " ".join(filter(None, [cause.column, cause.reason]))
        for cause in causes[:TOP_CAUSES]
    ]
    if others := causes[TOP_CAUSES:]:
        lines.append(f"- {sum(cause.count for cause in others):,} for {plural(len(others), 'other cause')}")
    return ["Causes:", *lines] if lines else []


def _tally(counts: Counts) -> str:
    parts = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
    return f"{plural(counts.total, 'record')}: {parts}."


def _history(notice: Notice, site: str | None) -> list[str]:
    return [f"{site}/runs?{urlencode({'integration': notice.integration})}"] if site else []


def _option(integration: str) -> str:
    return f"--integration {shlex.quote(integration)}"


def _moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _message(notice: Notice, headline: str, paragraphs: Iterable[Sequence[str]]) -> Message:
    body = "\n\n".join("\n".join(map(_inert, lines)) for lines in paragraphs if lines)
    return Message(_inert(f"[Redrive] {notice.integration}: {headline}"), body)


def _inert(text: str) -> str:
    """A name may hold anything. It must not start a line or a mail header, nor call a whole chat room."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", line)
