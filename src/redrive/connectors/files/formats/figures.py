"""Tells the cells that hold a number, a date or a time, which names and remarks seldom are."""

import re

from redrive.model.types import SHEET_NUMBER

FIGURE = re.compile(rf"{SHEET_NUMBER}.*|[-+]?[0-9][-+0-9.,:/ TZ]*")
