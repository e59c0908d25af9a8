"""Keeping target tables equal to source objects."""
