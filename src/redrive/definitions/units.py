"""Quantities as the YAML files spell them."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    match = re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?) ?(ms|s|m|h|d)", str(text).strip())
    if not match:
        raise ValueError(f'"{text}" is not a duration. Write it like 30s, 5m, 3h or 60d.')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
