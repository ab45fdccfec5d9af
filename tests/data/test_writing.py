import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from plsa_cli.data.io.writing import write_csv
from plsa_cli.data.sources import load_ratings
from plsa_cli.errors import PlsaError

AWKWARD = [
    "007",
    "=1+1",
    "a,b",
    '"',
    'a"b"',
    "'",
    "NA",
    "null",
    "#1",
    "<script>",
    "映画",
    "a\nb",
    "a::b;c|d\te",
]
IDS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=8).map(str.strip).filter(bool)
FRAME = pd.DataFrame({"user": ["a", "b"], "rating": [4.0, 0.1], "time": [978300760.0, np.nan]})


@example([(text, text, 1.0, 0) for text in AWKWARD])
@given(st.lists(st.tuples(IDS, IDS, st.floats(-1e15, 1e15), st.integers(-(10**8), 2 * 10**8)), min_size=1))
def test_ratings_read_back_exactly(tmp_path_factory, rows):
    scale = -1e15, 1e15
    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "time"])
    ratings = load_ratings(frame, columns="unit=seconds", scale=scale)
    path = tmp_path_factory.getbasetemp() / "it's [a].csv.gz"
    write_csv(ratings.to_file_frame(), path)
    assert set(ratings.user_ids) == {row[0] for row in rows}
    pd.testing.assert_frame_equal(
        load_ratings(path, scale=scale).to_frame(), ratings.to_frame(), check_exact=True
    )


def test_whole_numbers_have_no_point():
    write_csv(FRAME, stream := io.BytesIO())
    assert stream.getvalue() == b"user,rating,time\na,4,978300760\nb,0.1,\n"


def test_no_rows_give_a_header():
    write_csv(pd.DataFrame({"user": pd.Categorical([]), 'a "b"': np.empty(0)}), stream := io.BytesIO())
    assert stream.getvalue() == b'user,"a ""b"""\n'


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_a_plain_error():
    with Path("/dev/full").open("wb", buffering=0) as full, pytest.raises(PlsaError, match="No space"):
        write_csv(FRAME, full)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    (path := tmp_path / "out.csv").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(PlsaError, match=r"Cannot write.*out\.csv"):
            write_csv(FRAME, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_closed_pipe_passes_through():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError):
        write_csv(FRAME, pipe)
