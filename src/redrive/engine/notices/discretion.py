"""Keeps record values out of notices, which travel further than the ledger does.

Redrive's messages put values in quotes, and other systems' words after a colon. So quotes are emptied, and
a text ends at its first colon, except where the words around them show that they hold no value.
"""

import re

LONGEST = 300

_DEFINITION = re.compile(r"[^:]*\.ya?ml line \d+: ", re.IGNORECASE)
# In a file that lacks its header, the names of the columns are its first record.
_SOURCE_COLUMNS = re.compile(r" (?:Choose from:|The source has) .*")
_PLACE = re.compile(r"\S+|.* line \d+|Cannot (connect to|open|read|list|create) \S+")
_COLON = re.compile(r"(?<![Ss]et format): (?!redrive )")
"""Not one in advice, such as `Set format: json` or `Use: redrive replay 7`."""
_NAME = r'(?:Did you mean|has no (?:sheet|column|stream called)|has nothing at) "[^"]*"'
# From the first quote to the last, since a value may have quotes in it.
_NAME_OR_VALUE = re.compile(rf"""({_NAME})|(?:"|(?<!\w)')(?:.*["']|.*)""")


def error_without_values(error: str) -> str:
    """What can be said of a run's error to someone who may not see the records."""
    line = _first_line(error)
    if _DEFINITION.match(line):  # Its quotes and colons come from that file.
        return _cut(_SOURCE_COLUMNS.sub("", line))
    return _clauses(line, 2 if _PLACE.fullmatch(line.partition(": ")[0]) else 1)


def reason_without_values(reason: str) -> str:
    """A reason is meant to hold none, but may go on in a trigger's or an exception's words."""
    return _clauses(_first_line(reason), 1)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _clauses(line: str, count: int) -> str:
    """The first few, with their values emptied."""
    clauses = _COLON.split(line)
    said = ": ".join([*clauses[:count], "…"] if clauses[count:] else clauses)
    return _cut(_NAME_OR_VALUE.sub(lambda found: found[1] or '"…"', said))


def _cut(text: str) -> str:
    return f"{text[:LONGEST]}…" if len(text) > LONGEST else text
