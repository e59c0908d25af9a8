"""Exact conversion, and SQL expressions over Arrow."""
