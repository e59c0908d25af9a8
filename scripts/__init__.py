"""Tools for working on Redrive."""
