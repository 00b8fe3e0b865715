import math
import random
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from monitor.events.times import parse_times

GREENWICH, PARIS = ZoneInfo("UTC"), ZoneInfo("Europe/Paris")
TEN = 1706695200  # 2024-01-31T10:00:00Z
MIDNIGHT = TEN - 36000


def parse(value, zone=GREENWICH, order=None):
    """A value's seconds or its problem, which must be the same alone and in a mixed column."""
    alone, problems = parse_times([value], zone, order)
    mixed, mixed_problems = parse_times([TEN, "", value, "2024-01-31T10:00:00Z"], zone, order)
    np.testing.assert_array_equal(mixed, [TEN, math.nan, alone[0], TEN])
    assert mixed_problems == ({2: problems[0]} if problems else {})
    assert not problems or math.isnan(alone[0])
    return problems[0] if problems else alone[0]


@pytest.mark.parametrize(
    "value",
    [
        *(kind(TEN * scale) for scale in (1, 10**3, 10**6, 10**9) for kind in (int, float, str)),
        20240131100000,
        "202401311000",
        "2024-01-31T10:00:00Z",
        " 2024-01-31 10:00 ",
        "2024-01-31t10:00:00z",
        "2024-01-31T11:00:00.000000000+01:00",
        "2024-01-31T11:00+01:00[Europe/Paris]",
        "2024-01-31 05:00:00 -0500",
        "2024-01-31 10:00:00 UTC",
        "20240131T100000Z",
        "31/01/2024 10:00",
        "1/31/2024 10:00 AM",
        "1/31/2024, 10:00:00\u202fAM",
        "31.01.2024 10:00:00",
        "2024/1/31 10:00",
        "31-Jan-24 10:00",
        "January 31, 2024 10:00",
        "Wed, 31 Jan 2024 10:00:00 GMT",
        datetime(2024, 1, 31, 10, tzinfo=UTC),
        datetime(2024, 1, 31, 10),
    ],
)
def test_spellings_of_one_moment(value):
    assert parse(value) == pytest.approx(TEN, abs=1e-6)


@pytest.mark.parametrize(
    "value", [20240131, "20240131", "2024-01-31", "31.01.2024", "1/31/2024 12:00 am", date(2024, 1, 31)]
)
def test_a_date_is_midnight_in_the_zone(value):
    assert parse(value, PARIS) == MIDNIGHT - 3600


def test_the_zone_applies_only_where_none_is_written():
    times, _ = parse_times(["2024-01-31T10:00:00", "2024-01-31T10:00:00Z"], PARIS, None)
    assert times.tolist() == [TEN - 3600, TEN]
    assert parse(TEN, PARIS) == TEN


def test_afternoons_fractions_and_elapsed_seconds():
    assert parse("1/31/2024 12:00 PM") == TEN + 7200
    assert parse("1/31/2024 1:00:00.25 PM") == TEN + 10800.25
    assert parse(TEN * 1000 + 250) == TEN + 0.25
    assert parse(60) == 60


@pytest.mark.parametrize("value", [None, "", " ", math.nan, "NaN"])
def test_missing_is_not_bad(value):
    assert math.isnan(parse(value))


def test_day_and_month_are_never_guessed():
    assert "set `date_order`" in parse("01/02/2024")
    assert "set `date_order`" in parse("24/01/31")
    assert parse("01/02/2024", order="day-first") == MIDNIGHT + 86400
    assert parse("1/2/24", order="month-first") == MIDNIGHT - 29 * 86400
    assert parse("01/01/2024") == MIDNIGHT - 30 * 86400
    assert "is not day-first" in parse("1/31/2024", order="day-first")


def test_a_spreadsheets_day_number_is_not_a_time_in_1970():
    assert "spreadsheet" in parse("45322.4166666667")


@pytest.mark.parametrize(
    "value",
    [
        *(True, [TEN], {}, b"1", time(10), 10**400, math.inf, -math.inf, -1, 5e10, 20241331, 31012024, "inf"),
        *("soon", "2024-02-30", "2024-01-31+01:00", "13/13/2024", "1/31/2024 13:00 PM", "10:00", "\ud800", "9" * 5000),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_anything_else_is_bad(value):
    assert isinstance(parse(value), str)


def test_epoch_text_that_fromisoformat_would_take():
    assert parse("1701011200123") == 1701011200.123


def test_no_values():
    times, problems = parse_times([], PARIS, None)
    assert times.shape == (0,)
    assert problems == {}


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S%z", "%d/%m/%Y %I:%M:%S %p", "%Y%m%d%H%M%S"])
def test_round_trip_through_summer_and_winter(form):
    rng = random.Random(3)
    moments = [datetime.fromtimestamp(rng.randrange(10**9, 2 * 10**9), PARIS).replace(fold=0) for _ in range(2000)]
    times, problems = parse_times([moment.strftime(form) for moment in moments], PARIS, "day-first")
    assert problems == {}
    assert times.tolist() == [moment.timestamp() for moment in moments]
