"""Singer taps as sources."""

from redrive.connectors.singer.source import connect

__all__ = ["connect"]
