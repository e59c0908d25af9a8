"""Keeps record values out of notices, which travel further than the ledger does.

Redrive's messages put values in quotes, and other systems' words after a colon. So quotes are emptied, and
a text ends at its first colon unless what stands before that shows the next clause to be harmless.
"""

import re

LONGEST = 300

# From the first quote to the last, since a value may have quotes in it.
_QUOTED = re.compile(r"""(?:"|(?<!\w)')(?:.*["']|.*)""")
_DEFINITION = re.compile(r".*\.ya?ml line \d+", re.IGNORECASE)
_PLACE = re.compile(r"\S+|.* line \d+|Cannot (connect to|open|read|list|create) \S+")


def error_without_values(error: str) -> str:
    """What can be said of a run's error to someone who may not see the records."""
    clauses = _clauses(error)
    said = _first(clauses, 2 if _PLACE.fullmatch(clauses[0]) else 1)
    # The quotes in a complaint about a definition hold names from that file.
    return _cut(said if _DEFINITION.fullmatch(clauses[0]) else _QUOTED.sub('"…"', said))


def reason_without_values(reason: str) -> str:
    """A reason is meant to hold none, but may go on in a trigger's or an exception's words."""
    return _cut(_QUOTED.sub('"…"', _first(_clauses(reason), 1)))


def _clauses(text: str) -> list[str]:
    return text.strip().partition("\n")[0].split(": ")


def _first(clauses: list[str], count: int) -> str:
    return ": ".join([*clauses[:count], "…"] if clauses[count:] else clauses)


def _cut(text: str) -> str:
    return f"{text[:LONGEST]}…" if len(text) > LONGEST else text
