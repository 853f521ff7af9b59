"""Parse a column of dates as Unix times. A time without a zone is taken as UTC."""

import math
import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from ..errors import SourceError

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
).split()
_ZONE_HOURS = {
    **{"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_TIME = re.compile(
    r"(?:\bat |(?<=\d)[t:]|(?<!\d))(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    rf"(?![\d:]) ?(?:(?P<half>[ap])\.?m\b\.?)? ?(?:(?P<zone>{'|'.join(_ZONE_HOURS)})\b)?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?\b)?"
)
# A weekday, an ordinal suffix, and a comment that names the zone.
_REDUNDANT_TEXT = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
    r"|(?<=\d)(?:st|nd|rd|th)\b(?: of\b)?|\([a-z ]+\)$"
)
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:\d{4}|\d{8}|\d{10})?")
_MAX_CELL_LENGTH = 100
_EXCEL_DAYS_BEFORE_1970, _SECONDS_PER_DAY = 25569, 86400
# Two-digit years from this one are in the 20th century, as in POSIX.
_PIVOT_YEAR = 69


class DateColumn:
    """Collects the cells of a column, all of which decide whether the day or the month is first."""

    def __init__(self) -> None:
        self._day_first_times, self._month_first_times = array("d"), array("d")
        # The first cell that is valid only day first, only month first, and in both orders.
        self._day_first_cell = self._month_first_cell = self._ambiguous_cell = ""

    def extend(self, cells: Sequence[str], row_names: Sequence[str]) -> None:
        """Append `cells`. Raise `SourceError`, with one of `row_names`, for one that is no date."""
        for row, cell in enumerate(cells):
            day_first, month_first = _parse_cell(cell.strip())
            self._day_first_times.append(day_first)
            self._month_first_times.append(month_first)
            if day_first == month_first:
                continue
            description = f"{row_names[row]}: the date {cell!r:.60}"
            if math.isnan(day_first) and math.isnan(month_first):
                problem = "cannot be read" if cell.strip() else "is empty"
                raise SourceError(f"{description} {problem}; write it as in 2024-01-31 09:30")
            if math.isnan(month_first):
                self._day_first_cell = self._day_first_cell or description
            elif math.isnan(day_first):
                self._month_first_cell = self._month_first_cell or description
            else:
                self._ambiguous_cell = self._ambiguous_cell or description

    def resolve_times(self) -> Sequence[float]:
        """Return the time of each cell, or raise `SourceError` if the cells show no one order."""
        if self._day_first_cell and self._month_first_cell:
            problem = f"{self._day_first_cell} has the day first, unlike {self._month_first_cell}"
        elif self._ambiguous_cell and not (self._day_first_cell or self._month_first_cell):
            problem = f"{self._ambiguous_cell} may have the day or the month first"
        else:
            return self._month_first_times if self._month_first_cell else self._day_first_times
        raise SourceError(f"{problem}; write the dates as in 2024-01-31")


@lru_cache(1 << 12)
def _parse_cell(cell: str) -> tuple[float, float]:
    """Return the time in `cell` with the day first, and with the month first. NaN is invalid."""
    if len(cell) > _MAX_CELL_LENGTH:
        return math.nan, math.nan
    if re.fullmatch(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?", cell):
        return (_parse_number(float(cell.replace(",", "."))),) * 2
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell)
        return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp(),) * 2
    text = _REDUNDANT_TEXT.sub("", " ".join(cell.lower().split()))
    time = _TIME.search(text)
    fields = re.findall(r"[^\s,./-]+", _TIME.sub(" ", text, count=1))
    day_first, month_first = (_to_time(date, time) for date in _order_fields(fields))
    return day_first, month_first


def _parse_number(number: float) -> float:
    """Return the time of a year, of digits as in 20240131, of an Excel serial, or a Unix time."""
    if number.is_integer() and _COMPACT_DATE.fullmatch(digits := str(int(number))):
        with suppress(ValueError):
            padded = digits + "0101000000"[len(digits) - 4 :]
            return datetime.strptime(padded + "Z", "%Y%m%d%H%M%S%z").timestamp()
    elif 1e4 <= number < 1e5:
        return (number - _EXCEL_DAYS_BEFORE_1970) * _SECONDS_PER_DAY
    # From 1973 to 2286, in seconds, milliseconds, microseconds or nanoseconds.
    seconds = (number / 1000**power for power in range(4))
    return next((value for value in seconds if 1e8 <= value < 1e10), math.nan)


def _order_fields(fields: list[str]) -> tuple[list[str], list[str]]:
    """Return `fields` as year, month and day: if the day is first, and if the month is."""
    for index, field in enumerate(fields):
        for month, name in enumerate(_MONTH_NAMES, 1):
            if len(field) >= 3 and name.startswith(field):
                others = fields[:index] + fields[index + 1 :]
                others = others if others and len(others[0]) == 4 else others[::-1]
                return ([*others[:1], str(month), *others[1:]],) * 2
    if not fields or len(fields[0]) == 4:
        return fields, fields
    return fields[::-1], [fields[-1], *fields[:-1]]


def _to_time(date: list[str], time: re.Match[str] | None) -> float:
    """Return the Unix time of a `date` (year, month, day) and a match of `_TIME`, or NaN."""
    if len(date) == 2 and len(date[0]) == 4:
        date = [*date, "1"]
    parts = time.groupdict("0") if time else dict.fromkeys(_TIME.groupindex, "0")
    hour = int(parts["hour"])
    if parts["half"] != "0" and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    offset = timedelta(hours=int(parts["zone_hours"]), minutes=int(parts["zone_minutes"]))
    offset *= -1 if parts["sign"] == "-" else 1
    try:
        year, month, day = map(int, date)
        if len(date[0]) == 2:
            year += 1900 if year >= _PIVOT_YEAR else 2000
        elif len(date[0]) != 4:
            return math.nan
        zone = timezone(offset + timedelta(hours=_ZONE_HOURS.get(parts["zone"], 0)))
        moment = datetime(year, month, day, hour, int(parts["minute"]), tzinfo=zone)
    except (ValueError, OverflowError):
        return math.nan
    return moment.timestamp() + float(parts["second"])
