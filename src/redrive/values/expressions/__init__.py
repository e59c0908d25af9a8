"""SQL expressions over batches, worked out by DuckDB on values that Redrive has converted."""

from redrive.values.expressions.database import connect

__all__ = ["connect"]
