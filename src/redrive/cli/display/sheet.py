"""Runs as CSV, safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from typing import TextIO

from redrive.history.export import guarded
from redrive.model.views import Counts, Run

_ABOUT = ("id", "integration", "kind", "replay_of", "status", "started_at", "finished_at", "started_by")
_COUNTS = tuple(each.name for each in fields(Counts))


def write(runs: Iterable[Run], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow([*_ABOUT, *_COUNTS, "state", "unresolved", "next_attempt_at", "error"])
    for run in runs:
        now = (run.snapshot.state, run.snapshot.counts.unresolved) if run.snapshot else (None, None)
        about, counts = (getattr(run, name) for name in _ABOUT), (run.counts[name] for name in _COUNTS)
        writer.writerow(map(_cell, [*about, *counts, *now, run.next_attempt_at, run.error]))


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return guarded(value) if isinstance(value, str) else value
