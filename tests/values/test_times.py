from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redrive.model.types import Kind, ValueType
from tests.values.snapshots import Failed, Saved, converted, mapped

DATE, TIME = ValueType(Kind.DATE), ValueType(Kind.TIME)
WALL, INSTANT = ValueType(Kind.TIMESTAMP), ValueType(Kind.INSTANT)
AMBIGUOUS = Failed("could have the day or the month first. Set date_format")


@pytest.mark.parametrize(
    "cell",
    [
        *("2031-08-23", "2031/8/23", "2031.08.23", "20310823", "23/08/2031", "8/23/2031", "23.8.2031"),
        *("23. 8. 2031", "23-08-2031", "23 Aug 2031", "23-AUG-2031", "23Aug2031", "23rd August, 2031"),
        *(
            "Aug 23, 2031",
            "Saturday, August 23 2031",
            "2031-Aug-23",
            "2031-08-23 00:00:00",
            "2031-08-23T00:00Z",
        ),
    ],
)
def test_the_usual_spellings_of_a_date_are_read(cell):
    assert converted([cell, ""], DATE) == ["2031-08-23", None]


@pytest.mark.parametrize(
    ("cell", "type", "expected"),
    [
        *[
            (cell, DATE, Failed("is not a date"))
            for cell in ("2031-02-29", "2031-13-01", "13/13/2031", "45000")
        ],
        ("0000-01-01", DATE, Failed("is not in the years 1 to 9999")),
        ("23/08/31", DATE, Failed("has a two-digit year. Set date_format")),
        ("2031-08-23 08:00", DATE, Failed("has a time of day")),
        ("2031-08-23 00:00+09:00", DATE, Failed("has an offset")),
        ("2031-08-23", WALL, "2031-08-23 00:00:00"),
        ("2031-08-23 08:00:00", WALL, "2031-08-23 08:00:00"),
        ("8/23/2031 12:05 AM", WALL, "2031-08-23 00:05:00"),
        ("Aug 23, 2031 at 12:05:01\u202fp.m.", WALL, "2031-08-23 12:05:01"),
        ("2031-08-23 13:05 PM", WALL, Failed("is not a date")),
        ("2031-08-23 08:00:60", WALL, Failed("is not a date")),
        ("2031-08-23 08:00:00 EST", INSTANT, Failed("is not a date")),
        ("2031-08-23 08:00:00+25:00", INSTANT, Failed("is not a date")),
        ("2031-08-23 08:00:00,250000000", WALL, "2031-08-23 08:00:00.25"),
        ("2031-08-23 08:00:00.0000001", WALL, Failed("finer than a microsecond")),
        ("1931-08-23 08:00:00.5", ValueType(Kind.TIMESTAMP, scale=0), Failed("has a fraction of a second")),
        ("2031-08-23 08:00:00.1234", ValueType(Kind.INSTANT, scale=3), Failed("more than 3 decimal places")),
        ("2031-08-23 08:00:00+09:00", WALL, Failed("has an offset, which would be lost. Set timezone")),
        ("2031-08-23T08:00:00Z", WALL, "2031-08-23 08:00:00"),
        ("2031-08-23 08:00:00", INSTANT, "2031-08-23 08:00:00+00:00"),
        ("2031-08-23 08:00:00+09:00", INSTANT, "2031-08-22 23:00:00+00:00"),
        ("Sat, 23 Aug 2031 08:00:00 -0330", INSTANT, "2031-08-23 11:30:00+00:00"),
        ("1900-01-01 00:00:00+00:09:21", INSTANT, "1899-12-31 23:50:39+00:00"),
        ("8:00", TIME, "08:00:00"),
        ("1:02:03.5 pm", TIME, "13:02:03.5"),
        ("24:00", TIME, Failed("is not a time of day")),
        ("08:00:00+09:00", TIME, Failed("has an offset")),
    ],
)
def test_no_time_and_no_offset_is_dropped(cell, type, expected, monkeypatch):
    monkeypatch.setenv("TZ", "America/Denver")
    assert converted([cell, ""], type) == [expected, None]


@pytest.mark.parametrize(
    ("cell", "type", "expected"),
    [
        ("2031-08-23 08:00", INSTANT, "2031-08-23 06:00:00+00:00"),
        ("2099-08-23 08:00", INSTANT, "2099-08-23 06:00:00+00:00"),
        ("2031-08-23 08:00Z", INSTANT, "2031-08-23 08:00:00+00:00"),
        ("2031-03-30 02:30", INSTANT, Failed("does not exist in Europe/Paris")),
        ("2031-10-26 02:30", INSTANT, Failed("happens twice in Europe/Paris")),
        ("2031-10-26 03:00", INSTANT, "2031-10-26 02:00:00+00:00"),
        ("2031-03-30 02:30", WALL, "2031-03-30 02:30:00"),
        ("2031-08-23 08:00+09:00", WALL, "2031-08-23 01:00:00"),
        ("2031-10-26 00:30Z", WALL, Failed("happens twice")),
        ("0001-01-01 00:00", INSTANT, Failed("is not in the years")),
    ],
)
def test_timezone_places_wall_times(cell, type, expected):
    assert converted([cell, ""], type, timezone="Europe/Paris") == [expected, None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["05/08/2031", "23/08/2031"], ["2031-08-05", "2031-08-23"]),
        (["05/08/2031", "08/23/2031"], ["2031-05-08", "2031-08-23"]),
        (["05/08/2031", "08/08/2031"], [AMBIGUOUS, "2031-08-08"]),
        (["05/08/2031", "23/08/2031", "08/23/2031"], [AMBIGUOUS, "2031-08-23", "2031-08-23"]),
        (["23/08/2031", "24/08/2031", "08/23/2031"], ["2031-08-23", "2031-08-24", Failed("another order")]),
    ],
)
def test_the_whole_column_decides_the_order(cells, expected):
    assert mapped("a", Saved({"a": cells}, piece=1), DATE) == expected


def test_an_earlier_run_settles_the_order_until_the_data_says_otherwise():
    memory = {}
    mapped("a", Saved({"a": ["23/08/2031"]}, memory=memory), DATE)
    assert mapped("a", Saved({"a": ["05/08/2031"]}, memory=memory), DATE) == ["2031-08-05"]
    assert mapped("a", Saved({"a": ["05/08/2031", "05/23/2031"]}, memory=memory), DATE)[0] == "2031-05-08"


def test_a_spreadsheets_count_of_days_fails_with_advice_that_works():
    assert converted(["48065"], DATE) == [Failed("add it to date '1899-12-30' in a mapping")]
    assert mapped("date '1899-12-30' + a", {"a": ["48065"]}, DATE) == ["2031-08-05"]


def test_iso_dates_cost_no_pass_over_the_snapshot():
    saved = Saved({"a": ["2031-08-05", "soon"]})
    assert mapped("a", saved, DATE) == ["2031-08-05", Failed("is not a date")]
    assert saved.scans == 0


@pytest.mark.parametrize(
    ("format", "cell", "expected"),
    [
        ("%d/%m/%Y", "05/08/2031", "2031-08-05 00:00:00"),
        ("MM/DD/YYYY", "05/08/2031 8:30 PM", "2031-05-08 20:30:00"),
        ("%d/%m/%Y", "2031-08-05", "2031-08-05 00:00:00"),
        ("%d/%m/%Y", "5.8.2031", "2031-08-05 00:00:00"),
        ("%d/%m/%Y", "08/23/2031", Failed("is not a date")),
        ("%d/%m/%Y", "08-23-2031", Failed('does not match date_format "%d/%m/%Y"')),
        ("%d-%b-%y", "05-Aug-31", "2031-08-05 00:00:00"),
        ("%d/%m/%y", "05/08/69", "1969-08-05 00:00:00"),
        ("%Y-%d-%m", "2031-05-08", "2031-08-05 00:00:00"),
        ("%d%m%Y", "1112031", Failed("does not match")),
        ("%Y%m%d%H%M%S", "20310805083000", "2031-08-05 08:30:00"),
        ("%d.%m.%Y %Hh", "05.08.2031 8h", "2031-08-05 08:00:00"),
    ],
)
def test_date_format_says_how_to_read(format, cell, expected):
    assert converted([cell, ""], WALL, date_format=format) == [expected, None]


@settings(max_examples=40)
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1, max_size=10),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %I:%M:%S.%f %p", "%B %d, %Y %H:%M:%S,%f"]),
)
def test_wall_times_agree_with_datetime(times, format):
    times = [*times, datetime(2031, 8, 23)]
    results = converted([time.strftime(format) for time in times], WALL)
    assert [datetime.fromisoformat(result) for result in results] == times


@settings(max_examples=40)
@given(
    st.lists(
        st.datetimes(datetime(2031, 3, 1), datetime(2031, 4, 10))
        | st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)),
        min_size=1,
    ),
    st.sampled_from(["America/New_York", "Australia/Lord_Howe", "Pacific/Apia"]),
)
def test_zones_agree_with_zoneinfo(walls, zone):
    results = converted([wall.isoformat() for wall in walls], INSTANT, timezone=zone)
    for wall, result in zip(walls, results, strict=True):
        readings = {wall.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in (0, 1)}
        assert (
            {datetime.fromisoformat(result)} == readings if len(readings) == 1 else isinstance(result, Failed)
        )
