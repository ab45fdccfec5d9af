from datetime import UTC, datetime

import pandas as pd
import pytest

from plsa_cli.data.reading.times import parse_time
from plsa_cli.data.sources import load_ratings
from plsa_cli.errors import PlsaError


def seconds(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def times_of(cells, columns=None):
    frame = pd.DataFrame({"user": range(len(cells)), "item": 1, "rating": 3, "time": cells})
    return list(load_ratings(frame, columns=columns).times)


@pytest.mark.parametrize(
    "text",
    [
        "843084000",
        "843084000000",
        "1996-09-18 22:00",
        "1996-09-18T22:00:00Z",
        "1996-09-19T00:00:00+02:00",
        "1996-09-18 22:00:00 UTC",
        "1996/09/18 22:00:00",
        "9/18/96 22:00:00",
        "9/18/1996 10:00 PM",
        "18/09/1996 22:00",
        "18.09.1996 22:00",
        "18-Sep-96 22:00",
        "September 18, 1996 22:00",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_time(text) == seconds(1996, 9, 18, 22)


def test_days():
    assert parse_time("20050906") == parse_time("2005-09-06") == seconds(2005, 9, 6)
    if pd.__version__ >= "3":
        assert parse_time("0001-01-01") == seconds(1, 1, 1)
        assert parse_time("9999-12-31") == seconds(9999, 12, 31)
    assert times_of([20050906, 20051231]) == [seconds(2005, 9, 6), seconds(2005, 12, 31)]
    assert parse_time("2001") == seconds(2001, 1, 1)


@pytest.mark.parametrize("text", ["", "now", "infinity", "2005-02-30", "01/02/2024", "1e21", "13/13/2024"])
def test_unclear_times_are_refused(text):
    with pytest.raises(PlsaError, match="2005-09-06"):
        parse_time(text)


def test_day_and_month_are_never_guessed():
    with pytest.raises(PlsaError, match=r"row 2.*'01/02/2024'.*dates=dmy"):
        times_of(["01/01/2024", "01/02/2024"])
    assert times_of(["01/02/2024"], "dates=dmy") == [seconds(2024, 2, 1)]
    assert times_of(["01/02/2024"], "dates=mdy") == [seconds(2024, 1, 2)]
    assert times_of(["01/02/2024", "13/02/2024"]) == [seconds(2024, 2, 1), seconds(2024, 2, 13)]
    with pytest.raises(PlsaError, match=r"row 2.*in dmy order"):
        times_of(["13/02/2024", "02/13/2024"])
