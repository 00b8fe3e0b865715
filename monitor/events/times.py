"""Event times, however they are written, as epoch seconds."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import repeat
from operator import attrgetter, itemgetter, sub
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from monitor.events.records import Times, Values

_NOT_A_TIME = "is not a time: use ISO 8601, such as 2024-01-31T10:00:00Z, or epoch seconds"
_EPOCH = datetime(1970, 1, 1)

# The lowest number of each range of magnitudes, and its ticks a second. A unit's range ends in the year 2286.
# The ranges between are no epoch times, but some hold compact dates.
_NOT_EPOCH = math.nan
_DAY_NUMBERS = (40_000, 50_000)  # How a spreadsheet stores the dates from 2009 to 2036.
_FLOORS, _TICKS = np.array(
    [
        (-math.inf, _NOT_EPOCH),
        (0, 1),
        (_DAY_NUMBERS[0], _NOT_EPOCH),
        (_DAY_NUMBERS[1], 1),
        (1e7, _NOT_EPOCH),  # 20240131
        (1e8, 1),
        (1e10, _NOT_EPOCH),  # 202401311200
        (3e11, 1e3),
        (1e13, _NOT_EPOCH),  # 20240131120000
        (3e14, 1e6),
        (1e16, _NOT_EPOCH),
        (3e17, 1e9),
        (1e19, _NOT_EPOCH),
    ]
).T
_COMPACT = re.compile(r"(19\d\d|2[01]\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?\.0")

# fromisoformat takes any character between date and time, so it would read 1701011200123 as a day in 1701.
_iso_marks = itemgetter(slice(4, 11, 6))
_ISO_MARKS = {"-", "-T", "- "}
_BASIC_ISO = re.compile(r"\d{8}T\d.*")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_WRITTEN = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?
    (\d{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.\s]\s? (\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]\s? (\d{1,4})
    (?: (?:t|,?\s{1,2}) (?P<hour>\d{1,2}) : (?P<minute>\d\d) (?: : (?P<second>\d\d) (?P<fraction>[.,]\d{1,12})? )?
        (?: \s? (?P<half>[ap]) \.?m\.? )?
        (?: \s? (?P<offset> z | utc | gmt | (?:utc|gmt)? [-+]\d\d (?::?\d\d)? ) (?: \sutc | \[[\w/+-]+\] )? )?
    )?""",
    re.VERBOSE,
)


class WrongOrder(str):
    """A fault that `date_order` would mend. The dates that could be read may have been misread."""


class _BadTime(Exception):
    pass


def parse_times(values: Values, zone: ZoneInfo, date_order: str | None) -> tuple[NDArray[np.float64], dict[int, str]]:
    """Epoch seconds, NaN where a value is missing or bad; and for the index of each bad one, what is wrong with it."""
    if isinstance(values, np.ndarray):
        return _from_numbers(values.astype(np.float64), zone)
    if isinstance(values, Times):
        with suppress(OverflowError):
            return _from_moments(values, zone), {}
        values = list(values)
    kinds = set(map(type, values))
    with suppress(ValueError, OverflowError):
        if kinds <= {int, float, type(None)}:
            return _from_numbers(np.array(values, np.float64), zone)
        if kinds == {str}:
            return _from_uniform_text(values, zone)

    seconds = [math.nan] * len(values)
    numbers: dict[int, float] = {}
    problems: dict[int, str] = {}
    for index, value in enumerate(values):
        try:
            read = _read(value, date_order)
            if isinstance(read, datetime):
                seconds[index] = _seconds(read, zone)
            else:
                numbers[index] = read
        except _BadTime as error:
            problems[index] = error.args[0]
        except (ValueError, OverflowError, KeyError):
            problems[index] = _NOT_A_TIME
    times, places = np.array(seconds), list(numbers)
    times[places], bad_numbers = _from_numbers(np.array(list(numbers.values())), zone)
    return times, problems | {places[index]: problem for index, problem in bad_numbers.items()}


def _from_numbers(numbers: NDArray[np.float64], zone: ZoneInfo) -> tuple[NDArray[np.float64], dict[int, str]]:
    seconds = numbers / _TICKS[np.searchsorted(_FLOORS, numbers, side="right") - 1]
    problems = {}
    for index in np.flatnonzero(np.isnan(seconds) & ~np.isnan(numbers)).tolist():
        try:
            seconds[index] = _seconds(_compact_date(float(numbers[index])), zone)
        except ValueError:
            problems[index] = (
                "looks like a spreadsheet's day number: format the column as dates, or use epoch seconds"
                if _DAY_NUMBERS[0] <= numbers[index] < _DAY_NUMBERS[1]
                else "is neither an epoch time, in seconds to nanoseconds, nor a date such as 20240131"
            )
    return seconds, problems


def _from_moments(times: Times, zone: ZoneInfo) -> NDArray[np.float64]:
    """OverflowError if one lies outside the calendar."""
    known = ~np.isnat(times.moments)
    moments = times.moments[known]
    if len(moments) and not all(type(each.astype("M8[D]").item()) is date for each in (moments.min(), moments.max())):
        raise OverflowError
    moments = moments.astype("M8[us]")
    if not times.is_utc and zone.utcoffset(None) != timedelta(0):
        minutes, which = np.unique(moments.astype("M8[m]"), return_inverse=True)
        moments -= np.array(list(map(zone.utcoffset, minutes.tolist())), "m8[us]").take(which)
    seconds = np.full(len(known), np.nan)
    seconds[known] = moments.view(np.int64) / 1e6
    return seconds


def _compact_date(number: float) -> datetime:
    if not (match := _COMPACT.fullmatch(str(number))):
        raise ValueError(number)
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    return datetime(year, month, day, hour, minute, second)


def _from_uniform_text(texts: Sequence[Any], zone: ZoneInfo) -> tuple[NDArray[np.float64], dict[int, str]]:
    """A column that is all ISO 8601 or all numbers; ValueError for any other."""
    if not _ISO_MARKS.issuperset(map(_iso_marks, texts)):
        return _from_numbers(np.fromiter(map(float, texts), np.float64, len(texts)), zone)
    moments = list(map(datetime.fromisoformat, texts))
    if all(map(attrgetter("tzinfo"), moments)):
        return np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments)), {}
    if any(map(attrgetter("tzinfo"), moments)):
        raise ValueError("some times have a zone and some have none")
    elapsed = map(sub, map(sub, moments, repeat(_EPOCH)), map(zone.utcoffset, moments))
    return np.fromiter(map(timedelta.total_seconds, elapsed), np.float64, len(moments)), {}


def _seconds(moment: datetime, zone: ZoneInfo) -> float:
    if moment.tzinfo:
        return moment.timestamp()
    # Several times quicker than attaching the zone.
    elapsed, offset = moment - _EPOCH, zone.utcoffset(moment)
    return (elapsed - offset if offset else elapsed).total_seconds()


def _read(value: object, date_order: str | None) -> datetime | float:
    """A moment, or a number whose unit is yet to be settled."""
    if isinstance(value, str):
        return _read_text(value.strip(), date_order)
    if value is None:
        return math.nan
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    raise _BadTime(_NOT_A_TIME)


def _read_text(text: str, date_order: str | None) -> datetime | float:
    try:
        if _iso_marks(text) in _ISO_MARKS or _BASIC_ISO.fullmatch(text):
            return datetime.fromisoformat(text)
        return float(text or "nan")
    except ValueError:
        return _read_written(text.lower(), date_order)


def _read_written(text: str, date_order: str | None) -> datetime:
    """The forms of spreadsheets and databases: 31/01/2024 10:00, Jan 31, 2024 10:00 AM, 2024-01-31 10:00:00 UTC."""
    if not (match := _WRITTEN.fullmatch(text)):
        raise _BadTime(_NOT_A_TIME)
    day = _calendar_day(match[1], match[2], match[3], date_order)
    hour = int(match["hour"] or 0)
    if match["half"]:
        if hour > 12:
            raise _BadTime(_NOT_A_TIME)
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    offset = (match["offset"].lstrip("zutcgm") or "Z") if match["offset"] else ""
    clock = f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{match['fraction'] or ''}{offset}"
    return datetime.combine(day, time.fromisoformat(clock))


def _calendar_day(first: str, second: str, third: str, date_order: str | None) -> date:
    if first.isdigit() and len(first) == 4:
        return date(int(first), _MONTHS.get(second) or int(second), int(third))
    if len(third) not in (2, 4):
        raise _BadTime(_NOT_A_TIME)
    year = int(third) if len(third) == 4 else datetime.strptime(third, "%y").year
    if first.isalpha():
        return date(year, _MONTHS[first], int(second))
    if second.isalpha():
        return date(year, _MONTHS[second], int(first))
    day, month = int(first), int(second)
    if min(day, month) > 12:
        raise _BadTime(_NOT_A_TIME)
    if date_order is None:
        if len(third) == 2:
            raise _BadTime(WrongOrder("has a two-digit year, so its order is ambiguous: set `date_order`"))
        if day != month and max(day, month) <= 12:
            raise _BadTime(WrongOrder("is ambiguous between day and month: set `date_order`"))
        return date(year, min(day, month), max(day, month))
    if date_order == "month-first":
        day, month = month, day
    if month > 12:
        raise _BadTime(WrongOrder(f"is not {date_order}, as `date_order` says"))
    return date(year, month, day)
