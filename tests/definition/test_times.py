from datetime import UTC, datetime, timedelta

import pytest

from headrace.definition.times import due_from, next_cron, parse_duration

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("PT30M", 1800),
        ("P1DT2H3M4.5S", 93784.5),
        ("pt1h", 3600),
        (" PT0S\n", 0),
        ("-PT5S", -5),
        ("PT0,25S", 0.25),
    ],
)
def test_a_duration_counts_days_to_seconds(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("30m", 'Write "PT30M"'),
        ("2 days", 'Write "P2D"'),
        ("P2W", 'Write "P14D"'),
        ("P1M", '"P30D", or minutes, as in "PT1M"'),
        ("P1Y", "years"),
        ("P1H", 'Write "PT1H"'),
        ("PT", "not an ISO 8601 duration"),
        ("", "not an ISO 8601 duration"),
        ("P9999999999999D", "too long"),
        ("P9999999D", "shorter"),
        ("2030-05-01", 'no time of day. Write "2030-05-01T00:00:00Z"'),
        ("2030-05-01T09:00", 'no time zone. Write "2030-05-01T09:00:00Z"'),
        ("01/05/2030", "not an ISO 8601 instant"),
        ("9999-12-31T23:59:59-03:00", "not an ISO 8601 instant"),
    ],
)
def test_a_bad_due_date_says_what_to_write(text, hint):
    with pytest.raises(ValueError, match=hint):
        due_from(text, NOW)


def test_a_due_date_is_an_instant_in_utc_or_a_duration_from_now():
    assert due_from("2030-05-01T09:00:00-03:00", NOW).isoformat() == "2030-05-01T12:00:00+00:00"
    assert due_from("PT90M", NOW).isoformat() == "2030-01-01T01:30:00+00:00"


def firings(expression, zone, after, count):
    moment, found = datetime.fromisoformat(after), []
    for _ in range(count):
        moment = next_cron(expression, zone, moment)
        found.append(moment.strftime("%m-%d %H:%M:%S"))
    return found


@pytest.mark.parametrize("expression", ["30 1 * * *", "0 30 1 * * ?"])
def test_a_time_that_the_clocks_repeat_fires_once(expression):
    assert firings(expression, "America/New_York", "2030-11-03T00:00Z", 2) == [
        "11-03 05:30:00",
        "11-04 06:30:00",
    ]
    assert firings(expression, "America/New_York", "2030-11-03T06:10Z", 1) == ["11-04 06:30:00"]


@pytest.mark.parametrize("expression", ["30 2 * * *", "0 30 2 * * *"])
def test_a_time_that_the_clocks_skip_still_fires(expression):
    assert firings(expression, "America/New_York", "2030-03-10T00:00Z", 2) == [
        "03-10 07:00:00",
        "03-11 06:30:00",
    ]


def test_six_fields_start_with_the_seconds():
    assert firings("*/30 * * * * *", None, "2030-01-01T00:00Z", 2) == ["01-01 00:00:30", "01-01 00:01:00"]


def test_crontab_matches_either_day_field_and_spring_both():
    assert firings("0 0 13 * FRI", None, "2030-01-01T00:00Z", 1) == ["01-04 00:00:00"]
    assert firings("0 0 0 13 * FRI", None, "2030-01-01T00:00Z", 1) == ["09-13 00:00:00"]


@pytest.mark.parametrize(("expression", "zone"), [("61 * * * *", None), ("* *", None), ("@daily", "../Mars")])
def test_a_bad_cron_expression_or_zone_says_what_to_write(expression, zone):
    with pytest.raises(ValueError, match="Write"):
        next_cron(expression, zone, NOW)
