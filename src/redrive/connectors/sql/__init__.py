"""Databases as sources and targets."""
