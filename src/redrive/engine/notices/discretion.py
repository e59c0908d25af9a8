"""Keeps record values out of notices, which travel further than the ledger does.

Errors put values in quotes, and other systems' words after a colon. So quotes are emptied, and the text
ends at its first colon unless what stands before it shows that Redrive or the system wrote the rest.
"""

import re

LONGEST = 300

_QUOTED = re.compile(r'".*"|(?<!\w)\'.*\'|["\'](?<!\w\').*')
_DEFINITION = re.compile(r".*\.ya?ml line \d+", re.IGNORECASE)
_HARMLESS_SEQUEL = re.compile(r".* line \d+|Cannot (connect to|open|read|list|create) \S+")


def without_values(text: str) -> str:
    """What can be said of an error, or of a cause's reason, to someone who may not see the records."""
    clauses = text.strip().partition("\n")[0].split(": ")
    kept = 2 if _HARMLESS_SEQUEL.fullmatch(clauses[0]) else 1
    said = ": ".join(clauses[:kept])
    # The quotes in a complaint about a definition hold names from that file.
    if not _DEFINITION.fullmatch(clauses[0]):
        said = _QUOTED.sub('"…"', said)
    return f"{said[:LONGEST]} …" if clauses[kept:] or len(said) > LONGEST else said
