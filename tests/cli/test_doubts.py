"""A file is read right, or refused with advice that leads to the right result."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plsa_cli as plsa
from tests.samples import simulated

CLEAN = simulated(40, 30, 400).to_frame().astype({"user": int, "item": int, "rating": int, "time": int})
TIMELESS = CLEAN.drop(columns="time")
MOMENTS = pd.to_datetime(CLEAN.time, unit="s")
BY_DAY = CLEAN.assign(time=CLEAN.time // 86_400 * 86_400)
ROW = np.arange(len(CLEAN))
_ADVICE = re.compile(r"--(?:columns|missing|layout|scale|encoding)[ =](?:'[^']*'|[\w,=.-]*\w)")


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def checksum_of(frame, **options):
    return plsa.describe(frame, **options)["checksum"]


def describe(run, content, flags="", code=0):
    Path("file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return run(f"describe file --json {flags}", code)


def coded(frame, value, every):
    return frame.assign(rating=frame.rating.astype(object).where(ROW % every != 3, value))


def as_matrix(frame):
    return frame.pivot(index="user", columns="item", values="rating")


CLEAR = {
    "an id beside a title": (csv(CLEAN.rename(columns={"item": "movieId"}).assign(title="A")), CLEAN),
    "a hotel beside a headline": (
        csv(CLEAN.rename(columns={"item": "hotel_id"}).assign(title="Good")),
        CLEAN,
    ),
    "a review's own id": (csv(CLEAN.rename(columns={"item": "title"}).assign(review_id=ROW)), CLEAN),
    "an average that says so": (csv(CLEAN.assign(avg_rating=3.2, rating_count=9)), CLEAN),
    "my rating": (csv(CLEAN.rename(columns={"rating": "My Rating"})), CLEAN),
    "pandas' index": (csv(CLEAN, index=True), CLEAN),
    "a total": (csv(TIMELESS) + "Total,820,25.5,\n", TIMELESS),
    "a total and an average": (csv(CLEAN) + "Grand Total,,1300,\n\nAverage:,,3.2,\n", CLEAN),
    "a date and a packed clock": (
        csv(CLEAN.assign(date=MOMENTS.dt.strftime("%Y-%m-%d"), time=MOMENTS.dt.strftime("%H%M%S"))),
        CLEAN,
    ),
    "a date and a clock": (
        csv(CLEAN.assign(time=MOMENTS.dt.strftime("%I:%M:%S %p"), date=MOMENTS.dt.strftime("%d.%m.%Y"))),
        CLEAN,
    ),
    "a date and a clock between blanks": (
        csv(CLEAN.assign(time=MOMENTS), header=False).replace(",", " "),
        CLEAN,
    ),
    "a date and a duration": (csv(CLEAN.assign(time=ROW % 170, date=MOMENTS)), CLEAN),
    "a timestamp and its date": (csv(CLEAN.assign(date=MOMENTS.dt.date)), CLEAN),
    "packed moments": (csv(CLEAN.assign(time=MOMENTS.dt.strftime("%Y%m%d%H%M%S"))), CLEAN),
    "packed minutes": (
        csv(CLEAN.assign(time=MOMENTS.dt.strftime("%Y%m%d%H%M"))),
        CLEAN.assign(time=CLEAN.time // 60 * 60),
    ),
    "microseconds": (csv(CLEAN.assign(time=CLEAN.time * 10**6)), CLEAN),
    "years": (csv(CLEAN.assign(time=MOMENTS.dt.year)), CLEAN.assign(time=MOMENTS.dt.strftime("%Y-01-01"))),
    "durations": (csv(CLEAN.assign(time=ROW % 170)), TIMELESS),
    "short years, day first": (csv(CLEAN.assign(time=MOMENTS.dt.strftime("%d/%m/%y"))), BY_DAY),
    "7 and 7.0": (csv(CLEAN.assign(user=CLEAN.user.astype(str) + np.where(ROW % 2, ".0", ""))), CLEAN),
    "accents apart and composed": (
        "José,a,1\nJose\u0301,b,2\n",
        pd.DataFrame([["José", "a", 1], ["José", "b", 2]]),
    ),
    "thumbs": (csv(TIMELESS.assign(rating=ROW % 2 * 2 - 1)), TIMELESS.assign(rating=ROW % 2 * 2 - 1)),
    "true and false": (
        csv(TIMELESS.assign(rating=ROW % 2 == 0), header=False),
        TIMELESS.assign(rating=1 - ROW % 2),
    ),
    "a backslash before a quote": (
        'a,"b2\\"",4\nb,"c:\\",2\n',
        pd.DataFrame([["a", 'b2"', 4], ["b", "c:\\", 2]]),
    ),
    "blanks among tabs": (csv(CLEAN, header=False, sep="\t").replace("\t", " ", 500), CLEAN),
    "a blank and a tab": (re.sub(r"(?m)^(\w+)\t", r"\1 ", csv(TIMELESS, sep="\t")), TIMELESS),
    "titles between tabs": (
        "ann\tUp\t4\nbo\tToy Story\t2\n",
        pd.DataFrame([["ann", "Up", 4], ["bo", "Toy Story", 2]]),
    ),
    "Matrix Market": (
        "%%MatrixMarket matrix coordinate real general\n% c\n40 30 400\n"
        + csv(TIMELESS, header=False, sep=" "),
        TIMELESS,
    ),
    "stray quotes between tabs": (
        'user\titem\trating\treview\na\tA\t5\t"Great\na\tB\t3\t"So" so\nb\tA\t4\tsize 32"\n',
        pd.DataFrame([["a", "A", 5], ["a", "B", 3], ["b", "A", 4]]),
    ),
    "subtotals": (
        "ann,A,5\nann,B,2\nann,Average,3.5\nbo,A,4\nbo,Average,4\n",
        pd.DataFrame([["ann", "A", 5], ["ann", "B", 2], ["bo", "A", 4]]),
    ),
    "R's row names": (csv(CLEAN.set_axis(ROW + 1), sep=" ", index=True, index_label=False), CLEAN),
    "NumPy's header": ("# " + csv(CLEAN, sep=" "), CLEAN),
    "a note of counts": ("% bip\n% 400 40 30\n" + csv(CLEAN, sep=" ", header=False), CLEAN),
    "packed months": (
        csv(CLEAN.assign(time=MOMENTS.dt.strftime("%Y%m"))),
        CLEAN.assign(time=MOMENTS.dt.strftime("%Y-%m-01")),
    ),
    "JSON lines": (CLEAN.to_json(orient="records", lines=True), CLEAN),
    "a JSON list": ("\ufeff" + CLEAN.assign(time=MOMENTS.astype(str)).to_json(orient="records"), CLEAN),
}


@pytest.mark.parametrize("case", CLEAR)
def test_a_clear_file_needs_no_flag(run, case):
    content, expected = CLEAR[case]
    assert describe(run, content)["checksum"] == checksum_of(expected)


UNSPARSE = "0 0 3 0 5 0\n4 0 0 2 0 1\n0 5 1 0 0 0\n2 2 0 0 4 0\n"
ENTRIES = [
    (1, 3, 3),
    (1, 5, 5),
    (2, 1, 4),
    (2, 4, 2),
    (2, 6, 1),
    (3, 2, 5),
    (3, 3, 1),
    (4, 1, 2),
    (4, 2, 2),
    (4, 5, 4),
]
SORTED = TIMELESS.sort_values(["user", "item"])
CYRILLIC = TIMELESS.assign(item="Фильм " + TIMELESS.item.astype(str))
CHINESE = TIMELESS.assign(item="电影" + TIMELESS.item.astype(str))

# The file, what the message must say, which piece of its advice fits, and the right result.
DOUBTFUL = {
    "two ratings": (
        csv(CLEAN.rename(columns={"rating": "user_rating"}).assign(rating=3.2)),
        "could be column 'rating' .* or column 'user_rating'",
        1,
        CLEAN,
    ),
    "two columns of one name": (csv(CLEAN.assign(x=1)).replace(",x", ",rating"), "could be", 0, CLEAN),
    "an unknown id beside a title": (
        csv(CLEAN.rename(columns={"item": "listing_id"}).assign(title="Good")),
        "could be column 'listing_id' .* or column 'title'",
        0,
        CLEAN,
    ),
    "two kinds of item": (
        csv(CLEAN.rename(columns={"item": "track_id"}).assign(video_id=1)),
        "could be",
        0,
        CLEAN,
    ),
    "an unknown name": (csv(CLEAN.rename(columns={"rating": "Note finale"})), "no rating column", 0, CLEAN),
    "two times": (csv(CLEAN.assign(date="1977-05-25")), "the time could be", 0, CLEAN),
    "a time third": (csv(CLEAN[["user", "item", "time", "rating"]], header=False), "like times", 0, CLEAN),
    "row numbers": (csv(TIMELESS, header=False, index=True), "counts up", 0, TIMELESS),
    "99": (csv(coded(CLEAN, 99, 50)), "line 5, .*99 stands apart", 0, CLEAN[ROW % 50 != 3]),
    "99 in many rows": (csv(coded(CLEAN, 99, 4)), "99 stands", 0, CLEAN[ROW % 4 != 3]),
    "-1": (csv(coded(CLEAN, -1, 20)), "-1 stands apart", 0, CLEAN[ROW % 20 != 3]),
    "9": (csv(coded(CLEAN, 9, 20)), "9 stands apart", 0, CLEAN[ROW % 20 != 3]),
    "two codes": (
        csv(coded(coded(CLEAN, -9, 20), 98, 7)),
        "apart",
        0,
        CLEAN[(ROW % 20 != 3) & (ROW % 7 != 3)],
    ),
    "a slip of 45": (csv(coded(CLEAN, 45, 999)), r"\(1 such row\)", 0, CLEAN[ROW != 3]),
    "a heap of zeros": (csv(coded(CLEAN, 0, 4)), "0 stands apart", 0, CLEAN[ROW % 4 != 3]),
    "a matrix of zeros": (UNSPARSE, "looks like a matrix", 0, pd.DataFrame(ENTRIES)),
    "a matrix with numbered items": (as_matrix(TIMELESS).to_csv(), "looks like a matrix", 0, SORTED),
    "a matrix with named items": (
        as_matrix(TIMELESS).add_prefix("m").rename_axis(None).to_csv(),
        "looks like a matrix",
        0,
        SORTED.assign(item="m" + SORTED.item.astype(str)),
    ),
    "a matrix with row numbers": (
        as_matrix(TIMELESS).reset_index().to_csv(),
        "looks like a matrix",
        "--layout matrix",
        SORTED,
    ),
    "a matrix with averages": (
        TIMELESS.pivot_table("rating", "user", "item", margins=True).to_csv(),
        "looks like a matrix",
        0,
        SORTED,
    ),
    "a matrix with a row per item": (
        as_matrix(TIMELESS).T.to_csv(sep=";"),
        "looks like a matrix",
        0,
        TIMELESS.sort_values(["item", "user"]),
    ),
    "short years, year first": (
        csv(CLEAN.assign(time=MOMENTS.dt.strftime("%y-%m-%d"))[MOMENTS.dt.year > 2000]),
        "could be",
        -1,
        BY_DAY[MOMENTS.dt.year > 2000],
    ),
    "a time in 2099": (
        csv(CLEAN.assign(time=CLEAN.time.where(ROW != 7, 4.1e9))),
        "line 9.*2099",
        0,
        TIMELESS,
    ),
    "a time in the year 1": (
        csv(CLEAN.assign(time=MOMENTS.astype(str).where(ROW != 7, "0001-01-01"))),
        "line 9.*0001-01-01.? is (decades|not a date)",
        0,
        TIMELESS,
    ),
    "many times of 0": (
        csv(CLEAN.assign(time=CLEAN.time * (ROW % 3 == 0))),
        "1970-01-01 is decades",
        0,
        TIMELESS,
    ),
    "rounded times": (csv(CLEAN.assign(time=CLEAN.time.map("{:.2E}".format))), "lost digits", 0, TIMELESS),
    "Cyrillic": (csv(CYRILLIC).encode("cp1251"), "encoding cannot be told", "--encoding cp1251", CYRILLIC),
    "Chinese": (csv(CHINESE).encode("gbk"), "encoding cannot be told", "--encoding gb18030", CHINESE),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_the_advice_leads_to_the_right_result(run, case):
    content, cause, which, expected = DOUBTFUL[case]
    message = describe(run, content, code=2).stderr
    assert re.search(cause, message)
    advice = which if isinstance(which, str) else _ADVICE.findall(message)[which]
    assert describe(run, content, advice)["checksum"] == checksum_of(expected)


def test_a_survey_with_columns_that_are_no_items(run):
    content = "When,Name,Age,Heat,Up\n2024-03-14,ann,34,5,3\n2024-03-15,bo,27,,2\n"
    assert (
        "'Age' lies off the scale"
        in describe(run, content, "--layout matrix --columns user=Name", code=2).stderr
    )
    expected = pd.DataFrame([["ann", "Heat", 5], ["ann", "Up", 3], ["bo", "Up", 2]])
    assert describe(run, content, "--layout matrix --columns=-,user,-")["checksum"] == checksum_of(expected)


def test_a_code_may_be_declared_a_rating(run):
    content = csv(coded(CLEAN, -1, 20))
    advice = _ADVICE.findall(describe(run, content, code=2).stderr)[1]
    assert describe(run, content, advice)["ratings_by_value"]["-1"] == 20


def test_advice_keeps_the_columns_that_were_given(run):
    content = csv(CLEAN.rename(columns={"user": "Who"}).assign(score=1))
    advice = _ADVICE.findall(describe(run, content, "--columns user=Who", code=2).stderr)[0]
    assert describe(run, content, advice)["checksum"] == checksum_of(CLEAN)


def test_words_and_zero_may_mean_not_rated(run):
    content = csv(coded(coded(CLEAN, "not seen", 7), 0, 20))
    expected = checksum_of(CLEAN[(ROW % 7 != 3) & (ROW % 20 != 3)])
    assert describe(run, content, "--missing 0 --missing 'Not seen'")["checksum"] == expected


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (csv(CLEAN.rename(columns={"rating": "q7"})), "", "If .*q7.* is the rating"),
        (csv(CLEAN.drop(columns="rating")), "--columns user,item,rating", "looks like times"),
        (csv(CLEAN.drop(columns="rating")).replace("time", "rating"), "", "looks like times"),
        (
            csv(CLEAN.assign(time=MOMENTS.dt.strftime("%Y%m%d").where(ROW != 7, "0"))),
            "",
            "line 9.*0 is not a date",
        ),
        ("José,a,4\n".encode() + "José,b,2\n".encode("cp1252"), "", "mixes UTF-8"),
        ("José,a,4\n".encode() + "José,b,2\n".encode("cp1252"), "--encoding cp1252", "mixes UTF-8"),
        (csv(TIMELESS) + "1;99;4\n", "", "line 402.*another separator"),
        (csv(TIMELESS) + "nan,3,4\n", "", "line 402.*'nan' stands for no user"),
        ("1,9.78044E+12,4\n2,9.78044E+12,2\n", "", "line 1.*lost digits"),
        ("3,0,1,2\n1,2,4,4\n5,1,0,4\n", "--layout matrix", "--missing 0.*--scale 0,5"),
        (csv(CLEAN), "--encoding cyrilic", "not an encoding"),
        ("user,A,B,B\nann,5,3,4\n", "--layout matrix", "names an item twice"),
        ("user,item,rating,comment\nann,A,4,5\nann,B,3\n", "", "decimal comma"),
        ("0,1,2\n5,10,5\n5,11,3\n", "", "the one that pandas writes"),
        ("1,20,3,5,4,1000000000\n", "", "more columns than user, item and rating"),
        ("[[1,10,5],[1,11,3]]", "", "a JSON list of lists"),
        (b"SQLite format 3\0", "", "an SQLite database"),
        (b"\x80\x04\x95", "", "a Python pickle"),
        ("<!DOCTYPE html>\n<p>1,2,3", "", "an HTML or XML page"),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "", "Git LFS pointer"),
    ],
    ids=range(20),
)
def test_a_fault_is_named(run, content, flags, cause):
    assert re.search(cause, describe(run, content, flags, code=2).stderr)


def test_one_line_says_what_was_read(run):
    Path("r.csv").write_bytes(
        "Stars;Film;Customer;Date\n4;Léon;a;2005-09-06\n2,5;Up;b;2006-01-01\n".encode("cp1252")
    )
    assert run("describe r.csv").stderr == (
        "Read r.csv: 2 ratings from 2.5 to 4, 2 users and 2 items, 2005-09-06 to 2006-01-01, in cp1252; "
        "user = 'Customer', item = 'Film', rating = 'Stars', time = 'Date'.\n"
    )


@pytest.mark.parametrize(("trained", "tested"), [(1, 2), (2, 1), (20, 1)])
@pytest.mark.parametrize("command", ["--trained model.plsa", "--dataset train.csv --model pop"])
def test_test_ratings_on_another_scale_are_refused(run, trained, tested, command):
    for name, rows, factor in ("train", ROW % 4 > 0, trained), ("test", ROW % 4 == 0, tested):
        Path(f"{name}.csv").write_text(csv(CLEAN.assign(rating=CLEAN.rating * factor)[rows]))
    run("train --dataset train.csv --model pop")
    assert "scale of" in run(f"evaluate {command} --test test.csv", code=2).stderr


def test_durations_are_not_split_by_and_their_unit_makes_them_times(run):
    Path("r.csv").write_text(csv(CLEAN.assign(time=ROW * 200)))
    command = "split --dataset r.csv --protocol last-n --set split.n=1 --out s"
    run(f"{command} {_ADVICE.findall(run(command, code=2).stderr)[0]}")
    tested = plsa.describe("s/repeat-01/test.csv")
    last = (
        CLEAN.assign(time=ROW * 200)
        .groupby("user")
        .filter(lambda rows: len(rows) > 1)
        .groupby("user")
        .tail(1)
    )
    assert tested["checksum"] == checksum_of(last, columns="unit=seconds")


@pytest.mark.parametrize("unit", ["seconds", "days"])
def test_pairs_have_the_unit_of_the_training_times(run, unit):
    ratings = CLEAN.assign(
        time=ROW * (200 if unit == "seconds" else 1) + (0 if unit == "seconds" else 39_800)
    )
    Path("r.csv").write_text(csv(ratings))
    run(f"train --dataset r.csv --model time-factors --columns unit={unit}")
    Path("one.csv").write_text(csv(ratings[ratings.time == 40_000]))
    (alone,), among = (
        run(f"predict model.plsa {file} --json")["predictions"] for file in ("one.csv", "r.csv")
    )
    assert alone == among[200]
    assert (
        alone["prediction"]
        != plsa.load("model.plsa").predict(ratings[200:201].assign(time=None)).prediction[200]
    )


def test_an_id_is_found_however_another_file_spells_it(run):
    Path("r.csv").write_text(csv(CLEAN))
    Path("p.csv").write_text(csv(CLEAN.astype({"user": float, "item": float})))
    run("train --dataset r.csv --model baseline")
    plain, pointed = (run(f"predict model.plsa {file} --json")["predictions"] for file in ("r.csv", "p.csv"))
    assert [row["prediction"] for row in plain] == [row["prediction"] for row in pointed]
    Path("train.csv").write_text(csv(CLEAN[ROW % 4 > 0]))
    Path("test.csv").write_text(csv(CLEAN[ROW % 4 == 0].astype({"item": float})))
    assert run("evaluate --dataset train.csv --test test.csv --model pop --json")["data"]["unknown_items"] < 3


TITLES = {"1": "The Good, the Bad and the Ugly", "2": "1917"}


def titles_of(run, content, flags="", code=0):
    Path("r.csv").write_text("a,1,5\na,2,3\nb,3,4\n")
    Path("t").write_bytes(content if isinstance(content, bytes) else content.encode())
    trained = run(f"train --dataset r.csv --model pop --items t {flags}", code)
    listed = [] if code else run("recommend model.plsa --user b --json")["recommendations"]
    return trained.stderr if code else {str(row["item"]): row["title"] for row in listed}


@pytest.mark.parametrize(
    "content",
    [
        pd.DataFrame({"show_id": TITLES.keys(), "title": TITLES.values()}).to_csv(),
        csv(pd.DataFrame({"movieId": TITLES.keys(), "year": 1999, "movie_name_en": TITLES.values()})),
        csv(pd.DataFrame({"name": TITLES.values(), "genre": "x", "id": [1.0, 2.0]}), sep=";"),
        "My films\n\n" + csv(pd.DataFrame({"code": TITLES.keys(), "title": TITLES.values()})),
        "".join(json.dumps({"item": int(item), "title": title}) + "\n" for item, title in TITLES.items()),
    ],
    ids=range(5),
)
def test_titles_are_found_by_name(run, content):
    assert titles_of(run, content) == TITLES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,The Good, the Bad and the Ugly\n", "line 1: the title seems to hold a comma"),
        ("item,title\n2,Up\n1,The Good, the Bad and the Ugly\n", "line 3: the title seems"),
        ("item,title,genre\n1,The Good, the Bad\n", "line 2: the title seems"),
        ("item,title\n1,10,000 BC\n", "line 2: 3 cells"),
        ('item,title\n1,"Up\n2,Heat\n3,Jaws\n', "line 2: a quoted cell"),
        ('item,title\n1,"Up\n2,Heat\n3,"Jaws\n', "line 2: a quoted cell"),
        ("movieId,name_en,name_fr\n1,Up,Là-haut\n", "could be column 'name_en' or column 'name_fr'"),
        ("0\t1\tUp\n1\t2\tHeat\n", "no titles in column 2"),
        ("1,Брат\n".encode("cp1251"), "--encoding"),
    ],
    ids=range(9),
)
def test_doubtful_titles_are_refused(run, content, cause):
    assert cause in titles_of(run, content, code=2)


def test_one_encoding_flag_leaves_utf_8_alone(run):
    for encoding in "cp1251", "utf-8":
        assert titles_of(run, "1,Брат\n2,Зеркало\n".encode(encoding), "--encoding cp1251") == {
            "1": "Брат",
            "2": "Зеркало",
        }


@pytest.mark.parametrize("axis", [0, 1])
def test_a_matrix_s_summaries_are_no_users_or_items(run, axis):
    def with_lines(**lines):
        matrix = as_matrix(CLEAN).T if axis else as_matrix(CLEAN)
        matrix = matrix.assign(**{name: line(matrix) for name, line in lines.items()})
        return (matrix.T if axis else matrix).to_csv()

    mean, count = (lambda matrix: matrix.mean(axis=1)), (lambda matrix: 10 + matrix.count(axis=1))
    facts = describe(run, with_lines(**{"Avg rating": mean, "Votes": count}), "--layout matrix")
    assert (facts["users"], facts["items"], facts["ratings"]) == (40, 30, 400)
    refusal = describe(run, with_lines(Average=mean, Seen=count), "--layout matrix", 2).stderr
    assert "'Seen' lies off the scale" in refusal
    rounded = with_lines(**{"Club score": lambda matrix: mean(matrix).round(1)})
    assert (
        "'Club score' holds the averages" in describe(run, rounded, "--layout matrix --scale 1,5", 2).stderr
    )


def test_columns_add_up_and_may_be_a_dict(run):
    odd = TIMELESS.set_axis(["Wer", "Was", "rating"], axis=1)
    facts = describe(run, csv(odd), "--columns user=Wer --columns item=Was")
    assert (
        facts["checksum"] == checksum_of(odd, columns={"user": "Wer", "item": "Was"}) == checksum_of(TIMELESS)
    )


def test_ratings_in_a_config_s_place_are_sent_to_dataset(run):
    Path("club.xlsx").write_bytes(b"PK\x03\x04\xaf")
    assert "--dataset" in run("evaluate club.xlsx", 2).stderr


@pytest.mark.parametrize(("users", "items"), [(2, 8), (8, 2)])
def test_a_narrow_matrix_is_read(run, users, items):
    cells = np.arange(users * items).reshape(users, items) % 5 + 1
    matrix = pd.DataFrame(cells).add_prefix("film").add_prefix("person", axis=0)
    assert describe(run, matrix.to_csv(), "--layout matrix")["ratings"] == 16


@pytest.mark.parametrize("name", ["Date watched", "Reviewed on", "When", "Datum"])
def test_dates_under_an_unusual_name_are_pointed_out(run, name):
    Path("dated.csv").write_text(csv(TIMELESS.assign(**{name: MOMENTS, "Release date": "1999-03-31"})))
    (advice,) = _ADVICE.findall(run("describe dated.csv").stderr)
    assert run(f"describe dated.csv {advice} --json")["checksum"] == checksum_of(CLEAN)
    assert "read no times" not in run("describe dated.csv --columns time=none").stderr
