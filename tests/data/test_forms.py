"""Workbooks, archives, Parquet and frames of other libraries."""

import bz2
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import plsa_cli as plsa
from plsa_cli.data.sources import load_ratings
from plsa_cli.errors import PlsaError

FRAME = pd.DataFrame(
    {
        "user": ["007", "7", "José"],
        "item": [10, 20, 10],
        "rating": [4.5, 3.0, 1.0],
        "date": pd.to_datetime(["2001-09-09 01:46:40", "2001-09-10 00:00:00", "2001-09-11 12:00:00"]),
    }
)
ROWS = [("007", "10", 4.5, 1e9), ("7", "20", 3, 1_000_080_000), ("José", "10", 1, 1_000_209_600)]


def rows(source, **options):
    return list(load_ratings(source, **options).to_frame().itertuples(index=False, name=None))


def test_a_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame([["About these ratings"]]).to_excel(book, sheet_name="Notes", header=False, index=False)
        FRAME.to_excel(book, sheet_name="Ratings", index=False, startrow=2, startcol=1)
        book.sheets["Ratings"]["A1"] = "Ratings of 2001"
    assert rows(path) == ROWS


def test_one_of_several_tables_is_named_as_the_advice_says(tmp_path):
    with (
        pd.ExcelWriter(tmp_path / "book.xlsx") as book,
        zipfile.ZipFile(tmp_path / "all.zip", "w") as archive,
    ):
        for name, part in ("Train", FRAME), ("Test", FRAME[:1]):
            part.to_excel(book, sheet_name=name, index=False)
            archive.writestr(f"data/{name}.csv", part.to_csv())
    for file in "book.xlsx", "all.zip":
        with pytest.raises(PlsaError, match="several tables") as refusal:
            load_ratings(tmp_path / file)
        assert rows(str(refusal.value).split("'")[1]) == ROWS
    assert rows(tmp_path / "all.zip/Test.csv") == rows(tmp_path / "book.xlsx/Test") == ROWS[:1]
    with pytest.raises(PlsaError, match="holds no 'Tset'"):
        load_ratings(tmp_path / "book.xlsx/Tset")


def test_a_zip_with_one_table_and_other_compressions(tmp_path):
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        for name in "data/", "data/README.txt", "__MACOSX/._ratings.csv":
            archive.writestr(name, "")
        archive.writestr("data/ratings.csv", FRAME.to_csv())
    assert rows(tmp_path / "one.zip") == ROWS
    for module in bz2, lzma:
        (tmp_path / "packed").write_bytes(module.compress(FRAME.to_csv().encode()))
        assert rows(tmp_path / "packed") == ROWS


def test_a_folder_of_parquet_parts(tmp_path):
    FRAME.to_parquet(tmp_path / "parts[1]", partition_cols=["user"])
    (tmp_path / "parts[1]/_SUCCESS").touch()
    assert sorted(rows(tmp_path / "parts[1]")) == ROWS


@pytest.mark.parametrize(
    ("users", "ratings", "expected"),
    [
        ([Decimal("7.00"), Decimal("8.50")], [Decimal("4.5"), None], [("7", "x", 4.5)]),
        ([Decimal("7.00"), Decimal("8.50")], [1, 2], [("7", "x", 1), ("8.50", "x", 2)]),
        (["é".encode(), b"\xff\x01"], [True, False], [("é", "x", 1), ("ff01", "x", 0)]),
        ([True, False], [np.nan, 2.0], [("False", "x", 2)]),
        (
            np.float32([0.1, 2]),
            np.float32([3.7, 1]),
            [("0.10000000149011612", "x", float(np.float32(3.7))), ("2", "x", 1)],
        ),
    ],
)
def test_a_frame_and_its_parquet_file_agree(tmp_path, users, ratings, expected):
    table = pa.table({"user": users, "item": ["x", "x"], "rating": ratings})
    pl.from_arrow(table).write_parquet(tmp_path / "file")
    assert rows(table.to_pandas()) == rows(table) == rows(tmp_path / "file") == expected


def test_polars_and_arrow_frames():
    assert rows(pl.from_pandas(FRAME)) == rows(pa.Table.from_pandas(FRAME).to_reader()) == ROWS
    model = plsa.fit(pl.from_pandas(FRAME), "pop", items=pl.DataFrame({"item": [20], "title": ["Up"]}))
    assert model.recommend("007").title.tolist() == ["Up"]
    assert model.predict(pl.from_pandas(FRAME)).prediction.tolist() == pytest.approx([2.75, 3, 2.75])


def test_matrices_in_python():
    dense, expected = np.array([[0, 4, 0], [2, 0, 0]]), [("0", "1", 4), ("1", "0", 2)]
    assert rows(sparse.csr_array(dense)) == rows(dense, layout="matrix") == expected
    pivoted = FRAME.pivot(index="user", columns="item", values="rating")
    for frame in pivoted, pivoted.reset_index(), pivoted.rename_axis(None):
        assert rows(frame, layout="matrix") == [row[:3] for row in ROWS]


@pytest.mark.parametrize(
    "titles",
    [
        pd.DataFrame({"movieId": [20, 10], "title": ["Up", "Heat"]}, index=[10, 20]),
        pd.DataFrame({"title": ["Up", "Heat"]}, index=[20, 10]),
        pd.Series({20: "Up", 10: "Heat"}),
        {20: "Up", 10: "Heat"},
    ],
)
def test_titles_in_python(titles):
    assert load_ratings(FRAME, items=titles).titles == {"10": "Heat", "20": "Up"}


@pytest.mark.parametrize(
    ("users", "cause"), [([2.0**60, 1, 2], "ids may have merged"), ([[1], [2], [3]], "several ids per row")]
)
def test_ids_that_cannot_be_told_apart_are_refused(users, cause):
    with pytest.raises(PlsaError, match=cause):
        load_ratings(FRAME.assign(user=users))
