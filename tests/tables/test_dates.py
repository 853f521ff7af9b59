from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.errors import SourceError
from spamnb.tables.dates import DateColumn


def parse_dates(*cells):
    column = DateColumn()
    for row, cell in enumerate(cells, 2):
        column.extend([cell], [f"t.csv:{row}"])
    return [datetime.fromtimestamp(time, UTC) for time in column.resolve_times()]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T15:00:00",
        " 2024-01-31 15:00 ",
        "2024-01-31T15:00:00.000000000Z",
        "2024-01-31 17:00:00+02",
        "2024-01-31 15:00:00 UTC",
        "2024-01-31 09:30:00 -05:30",
        "2024/1/31 15:00",
        "20240131150000",
        "202401311500",
        "45322.625",
        "45322,625",
        "1706713200",
        "1706713200.0",
        "1706713200000",
        "1.7067132E+12",
        "1706713200000000000",
        "31.01.2024 15:00",
        "1/31/24 3:00 PM",
        "1/31/2024, 3:00:00\u202fp.m.",
        "31-Jan-24 15:00",
        "January 31st, 2024 at 3:00pm",
        "Wed, 31 Jan 2024 10:00:00 -0500 (EST)",
        "Wednesday 31 January 2024 07:00 PST",
        "Wed Jan 31 15:00:00 +0000 2024",
        "Wed Jan 31 2024 16:00:00 GMT+0100 (Central European Time)",
        "31/Jan/2024:16:00:00 +0100",
    ],
)
def test_formats_give_the_same_time(cell):
    assert parse_dates(cell) == [datetime(2024, 1, 31, 15, tzinfo=UTC)]


@pytest.mark.parametrize(
    "cell", ["2024", "2024-01", "Jan 2024", "20240101", "1/1/24", "1/1/2024 12:00 AM", "45292"]
)
def test_missing_fields_are_the_first_of_their_range(cell):
    assert parse_dates(cell) == [datetime(2024, 1, 1, tzinfo=UTC)]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y %I:%M %p"])
def test_the_last_cell_decides_the_order_of_day_and_month(pattern):
    expected = [datetime(1999, 3, 1, tzinfo=UTC) + timedelta(days) for days in range(13)]
    assert parse_dates(*(moment.strftime(pattern) for moment in expected)) == expected


@pytest.mark.parametrize(
    ("cells", "expected_message"),
    [
        (["1/1/2024", "3/4/2024"], "t.csv:3: the date '3/4/2024' may have the day or the month"),
        (["13/1/2024", "1/13/2024"], "t.csv:2: .* day first, unlike t.csv:3: the date '1/13/2024'"),
        (["2024-01-31", ""], "t.csv:3: the date '' is empty"),
        *(
            (["2024-01-31", cell], f"t.csv:3: the date '{cell}' cannot be read")
            for cell in (
                *("soon", "NaT", "0", "7", "15:00", "3/14", "March", "March 14", "2024-02-30"),
                *("20241301", "1/2/3/2024", "2024-01-31 25:00", "2024-01-31 15:00 XYZ"),
            )
        ),
    ],
)
def test_refusal_names_the_row_and_the_value(cells, expected_message):
    with pytest.raises(SourceError, match=expected_message):
        parse_dates(*cells)


@given(st.text("0123456789:/-+., TZepmar²٣", max_size=30))
def test_any_cell_gives_a_time_or_a_source_error(cell):
    column = DateColumn()
    try:
        column.extend([cell], ["t.csv:2"])
        assert abs(column.resolve_times()[0]) < 1e12
    except SourceError as error:
        assert str(error).startswith("t.csv:2: ")
