"""Readers that turn the bytes of one file into pieces."""
