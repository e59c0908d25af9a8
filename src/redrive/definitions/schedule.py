"""When an integration runs by itself."""

from redrive.definitions.section import Settings
from redrive.definitions.units import Duration


class Schedule(Settings):
    cron: str | None = None
    timezone: str = "UTC"
    every: Duration | None = None
