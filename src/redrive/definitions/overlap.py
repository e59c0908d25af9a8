"""How far back from LastSyncTime a run reads again."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import PlainValidator

from redrive.definitions.units import parse_duration


def _parse_overlap(given: object) -> timedelta | int:
    if re.fullmatch(r"[0-9]{1,18}", str(given)):
        return int(str(given))
    try:
        return parse_duration(given)
    except ValueError:
        raise ValueError(
            f'"{given}" is neither a duration, such as 10m, nor a count, such as 1000.'
        ) from None


Overlap = Annotated[timedelta | int, PlainValidator(_parse_overlap)]
