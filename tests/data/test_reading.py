import gzip
import logging
import os
import threading

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plsa_cli import cores
from plsa_cli.data.io import streams, table
from plsa_cli.data.io.database import connect
from plsa_cli.data.reading.values import Precedent
from plsa_cli.data.sources import load_pairs, load_predictions, load_ratings
from plsa_cli.errors import PlsaError

BODY = "José,Amélie,4.5,1000000000\n007,Léon,3,1000000060\n7,Léon,1,1000000120\n"
CLEAN = "user,item,rating,time\n" + BODY
ROWS = [("José", "Amélie", 4.5, 1e9), ("007", "Léon", 3, 1e9 + 60), ("7", "Léon", 1, 1e9 + 120)]


def rows(ratings):
    return list(ratings.to_frame().itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="ratings.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "colons": BODY.replace(",", "::"),
    "blanks": "  " + BODY.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": BODY.replace(",", ";")
    .replace("4.5", "4,5")
    .replace(";3;", ";3,0;")
    .replace(";1;", ";1,0;"),
    "byte-order mark": "\ufeff" + BODY,
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("060\n", "060\r").rstrip(),
    "title": "Ratings, as exported\nOn,2024\n\n" + CLEAN,
    "notes": "% bip weighted\n# 3 2 1, or so\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing commas": "user,item,rating,time\n" + BODY.replace("\n", ",\n"),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "extra column": "User ID,Movie-Id,Stars,Timestamp,tags\n" + BODY.replace("\n", ",a;b|c\n"),
    "grouped digits": BODY.replace(",", "\t").replace("1000000", "1,000,000,"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ratings(save, form):
    assert rows(load_ratings(save(FORMS[form]))) == ROWS


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("RATING,title,movieId,userId\n4,Up,2,1\n", None, [("1", "2", 4)]),
        (",user_id:token,item_id:token,rating:float\n0,1,2,4\n", None, [("1", "2", 4)]),
        ("2,x,1,4\n", "item,-,user,rating", [("1", "2", 4)]),
        ("a,b,c\n2,1,4\n", "item,user,rating", [("1", "2", 4)]),
        ("Who,What,stars,When\n1,2,4,9\n", "user=who,item=What,time=When", [("1", "2", 4, 9)]),
        ("user,item,rating,time\n1,2,4,soon\n", "time=none", [("1", "2", 4)]),
        ("1,2,5000\n", "user,item,rating", [("1", "2", 5000)]),
        ("#1,'a,4\n#2,b',5\n3,c,1\n", None, [("#1", "'a", 4), ("#2", "b'", 5), ("3", "c", 1)]),
        ("user,book,5\nNA,null,3\n", None, [("user", "book", 5), ("NA", "null", 3)]),
        ('1 "a  b" 4\n', None, [("1", "a  b", 4)]),
        ("1;2;3,125\n", None, [("1", "2", 3.125)]),
        ("user,item,rating\n1,2,3", None, [("1", "2", 3)]),
        ("1,2,3,a|b|c|d|e|f\n2,2,4,a|b|c|d|e\n", None, [("1", "2", 3), ("2", "2", 4)]),
        ("1,2,3,a;b\n", None, [("1", "2", 3)]),
    ],
)
def test_columns_and_cells(save, text, columns, expected):
    assert rows(load_ratings(save(text), columns=columns)) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            'Title\n\nuser,item,rating\n1,"a\nb",3\n\n \n2,c,good\n',
            {},
            "line 8, column 'rating': 'good' is not",
        ),
        ("1,2,good\n2,2,3\n", {}, "line 1, column 3: 'good'"),
        ("1::2::3\n\n2::2::inf\n", {}, "line 3, column 3: inf cannot"),
        ("1,2,-2e15\n", {}, "within ±1e15"),
        ("1,2,3\n1,3,6\n", {"scale": (1, 5)}, "line 2, column 3: 6 is outside the scale 1 to 5"),
        ("1,2,3\n", {"scale": (5, 1)}, "lowest rating and then"),
        ("1,2,978300760,4\n", {}, "column 3 looks like times"),
        ('1,2,"1,234"\n', {}, "decimal or a thousands comma"),
        ("1,2,3\n,2,3\n", {}, "line 2, column 1: no user"),
        ("1,2,3,1e21\n", {}, "line 1, column 4: the time is outside the years"),
        ('user,item,rating\n1,"a\nb",3\n2,Good, Bad,3\n', {}, "line 4: 4 cells"),
        ("user,item,rating\n1,2,3\n1,3,3,,,x\n", {}, "line 3: 6 cells"),
        ('user,item,rating\n1,2,3\n1,"a,3\n2,b,4\n', {}, "line 3: a quoted cell"),
        ('user,item,rating\n1,"a,3\n2,"b",4\n3,c,5\n', {}, "line 2: a quoted cell"),
        ("", {}, "is empty"),
        ("user,item,rating\n", {}, "no rows"),
        ("user,item,rating\n1,2,NA\n", {}, "no ratings"),
        ("user,item,q7\n1,2,3\n", {}, "no rating column.*rating=none"),
        ("a,b,c\n1,200,3\n", {}, "no user column"),
        ("user,item,rating,Rating\n1,2,3,4\n", {}, "could be column 'rating'.* or column 'Rating'"),
        (CLEAN, {"columns": "user,items,rating"}, "Did you mean 'item'"),
        (CLEAN, {"columns": "rating=ratin"}, "Did you mean 'rating'"),
        (CLEAN, {"columns": "user=item,item=item,rating=rating"}, "two roles"),
        (BODY, {"columns": "user=Who"}, "no header"),
        (b"PK\x03\x04", {}, "workbook"),
        (b"PAR1\x15 cut short", {}, "Cannot read"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut short"),
        (b"1,2,3\n\0\0\0", {}, "not plain text"),
    ],
)
def test_mistakes_are_named(save, content, options, message):
    with pytest.raises(PlsaError, match=message):
        load_ratings(save(content), **options)


def test_missing_sources_are_named(tmp_path):
    with pytest.raises(PlsaError, match="Did you mean 'movielens'"):
        load_ratings("movilens")
    with pytest.raises(PlsaError, match=r"no file.*gone\.csv"):
        load_ratings(tmp_path / "gone.csv")
    with pytest.raises(PlsaError, match="is a folder"):
        load_ratings(tmp_path)


def test_the_latest_repeat_wins_and_what_is_dropped_is_counted(save, caplog):
    text = "user,item,rating,timestamp\na,x,1,30\nb,x,2,10\na,x,3,20\nc,y,,5\nb,x,4,10\nb,x,5,\nd,y\n"
    ratings = load_ratings(save(text))
    assert rows(ratings) == [("a", "x", 1, 30), ("b", "x", 4, 10)]
    assert (list(ratings.user_ids), list(ratings.item_ids)) == (["a", "b"], ["x"])
    assert "skipped 2 rows with no rating" in caplog.text
    assert "dropped 3 rows of repeated pairs" in caplog.text


def test_doubtful_readings_are_noted(save, caplog):
    caplog.set_level(logging.INFO, "plsa")
    assert rows(load_ratings(save("My ratings\n1.0,2,3,44269\n"))) == [
        ("1.0", "2", 3, 1_615_680_000)
    ]  # 14 March 2021
    for note in ("starts on line 2", "2021-03-14 (unit=spreadsheet)"):
        assert note in caplog.text


def test_many_blocks_and_batches(save, monkeypatch):
    monkeypatch.setattr(streams, "_FIRST_BLOCK", 1000)
    monkeypatch.setattr(streams, "BLOCK", 777)
    monkeypatch.setattr(table, "_VECTORS_PER_BATCH", 1)
    expected = [(f"é{row % 97}", str(row), row % 5) for row in range(7000)]
    text = "".join(f"{user},{item},{rating}\r\n" for user, item, rating in expected)
    ratings = load_ratings(save(text))
    assert rows(ratings) == expected
    assert list(ratings.item_ids) == [str(row) for row in range(7000)]
    with pytest.raises(PlsaError, match="line 7001, column 3"):
        load_ratings(save(text + "a,b,c\r\n"))
    with pytest.raises(PlsaError, match="line 7001: 4 cells"):
        load_ratings(save(text + "a,b,1,2\r\n"))


def test_a_path_is_neither_a_pattern_nor_sql(save):
    save("9,9,1\n", "it's 1.csv")
    assert rows(load_ratings(save(CLEAN, "it's [0-9].csv"))) == ROWS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(CLEAN.encode())], daemon=True).start()
    assert rows(load_ratings(pipe)) == ROWS


def test_frames_and_parquet_spell_whole_ids_without_a_point(tmp_path):
    when = pd.to_datetime(["2001-09-09 03:46:40+02:00", None])
    frame = pd.DataFrame(
        {"user": [1.0, 20.0], 'a"b': 0, "item": [2**62, 3], "rating": [4, 2.5], "date": when}
    )
    duckdb.from_df(frame).write_parquet(str(tmp_path / "ratings"))
    for source in (frame, frame.convert_dtypes(), frame.set_index("user"), tmp_path / "ratings"):
        ratings = load_ratings(source)
        assert [row[:3] for row in rows(ratings)] == [("1", str(2**62), 4), ("20", "3", 2.5)]
        np.testing.assert_array_equal(ratings.times, [1e9, np.nan])


def test_frames_of_text_and_their_mistakes():
    frame = pd.DataFrame([[1, "x", "4"], ["1", "y", 2.5], ["b", "y", None]])
    assert rows(load_ratings(frame)) == [("1", "x", 4), ("1", "y", 2.5)]
    with pytest.raises(PlsaError, match="row 2, column 'user': no user"):
        load_ratings(pd.DataFrame({"user": ["a", None], "item": 1, "rating": 3}))
    with pytest.raises(PlsaError, match="no ratings"):
        load_ratings(pd.DataFrame(columns=["user", "item", "rating"]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("item,rating\nx,4\n", ("new", "x", 4)),
        ("1;4,5\n2;3,5\n", ("new", "1", 4.5)),
        ("x,4,1970-01-02\n", ("new", "x", 4, 86400)),
        ("me,x,4\n", ("me", "x", 4)),
    ],
)
def test_a_newcomer_needs_no_user_column(save, text, expected):
    precedent = Precedent("the model", 1, 5, 100, None, True, False)
    assert rows(load_ratings(save(text), precedent=precedent, default_user="new"))[0] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b,x\na,y\n,\nb,x\n", [("b", "x"), ("a", "y"), ("b", "x")]),
        ("1,2,5\n", [("1", "2")]),
        ("user,item,rating\n1,2,unknown\n", [("1", "2")]),
        ("1,2,1000000000\n", [("1", "2", 1e9)]),
        ("1,2,5,1000000000\n", [("1", "2", 1e9)]),
        ("1:\n30\n7\n2:\n30\n", [("30", "1"), ("7", "1"), ("30", "2")]),
        ("1:\n30,1970-01-02\n", [("30", "1", 86400)]),
    ],
)
def test_pairs_keep_every_row(save, text, expected):
    assert rows(load_pairs(save(text))) == expected


def test_predictions(save):
    pairs, predictions, _ = load_predictions(save("user,item,rating,prediction\n1,2,5,3.5\n1,2,5,4\n"))
    assert (rows(pairs), list(predictions)) == ([("1", "2"), ("1", "2")], [3.5, 4])
    for bad in ("", "nan", "inf"):
        with pytest.raises(PlsaError, match=r"line 2.*missing or not finite"):
            load_predictions(save(f"1,2,3\n1,3,{bad}\n"))


@pytest.mark.parametrize(
    "text",
    [
        'title,movieId\n"Good, Bad (1966)",007\nUp,8\n',
        "007::Good, Bad (1966)::Western|Drama\n",
        "007|Good, Bad (1966)|01-Jan-1966|0|1\n",
        "007,1966,Good, Bad\n",
    ],
)
def test_titles(save, text):
    ratings = load_ratings(save("1,007,3\n1,7,3\n"), items=save(text, "titles"))
    assert ratings.titles == {"007": "Good, Bad (1966)"}


def test_simulated_and_loaded_ratings():
    ratings = load_ratings("simulated:users=30,items=20,ratings=100")
    assert (len(ratings), ratings.caveat) == (100, "simulated")
    assert load_ratings(ratings) is ratings
    assert load_ratings(ratings, scale=(0, 10)).scale == (0, 10)
    with pytest.raises(PlsaError, match="outside the scale"):
        load_ratings(ratings, scale=(0, 1))
    with pytest.raises(PlsaError, match="Did you mean 'users'"):
        load_ratings("simulated:user=3")


def test_the_database_keeps_to_the_cap_on_cores():
    with cores.capped(1), connect() as database:
        assert database.sql("SELECT current_setting('threads')").fetchall() == [(1,)]


PIECES = [
    *',;\t| "\n\r#:.-\\',
    "::",
    "1",
    "23",
    "a",
    "é",
    "1:\n",
    "user,item,rating\n",
    "1,2,3\n",
    "1/2/2003",
]
CONTENTS = st.binary(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@given(CONTENTS)
def test_any_content_is_read_or_refused(save, content):
    path = save(content)
    for load in (load_ratings, load_pairs, lambda path: load_ratings("simulated:ratings=9", items=path)):
        try:
            pairs = load(path)
        except PlsaError:
            continue
        assert all(user and item for user, item, *_ in rows(pairs))
