"""Workbooks. Each format has a module that yields sheets of text, and `table` does the rest."""
