"""Tells people, and failure flows, what needs their attention."""
