"""Redrive's own database and snapshot store."""
