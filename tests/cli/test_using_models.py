import io
from pathlib import Path

import pandas as pd
import pytest

RATINGS = "user,item,rating\n007,a,5\n007,b,1\n7,a,1\n7,c,4\n=1+1,b,2\n=1+1,d,3\n"


@pytest.fixture
def trained(run):
    Path("ratings.csv").write_text(RATINGS)
    Path("items.csv").write_text('item,title\na,"Alpha, The"\nb,Beta\nc,=cmd()\nd,Délta\n', encoding="utf-8")
    run("train --dataset ratings.csv --model pop --items items.csv --out m.plsa")


def rows(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype={"user": str}).to_numpy().tolist()


def test_predict_keeps_ids_and_order_and_counts_the_unknown(run, trained):
    Path("pairs.csv").write_text("user,item\n007,c\n7,b\n=1+1,zzz\nnew,a\n007,c\n")
    result = run("predict m.plsa pairs.csv")
    assert result.stdout.startswith("user,item,prediction\n")
    expected = [["007", "c", 4], ["7", "b", 1.5], ["=1+1", "zzz", 16 / 6], ["new", "a", 3], ["007", "c", 4]]
    assert rows(result) == [[*pair, pytest.approx(value)] for *pair, value in expected]
    assert "1 with an unknown user and 1 with an unknown item" in result.stderr
    assert run("predict m.plsa pairs.csv --json")["predictions"][0]["user"] == "007"


def test_recommend_leaves_out_what_was_rated_and_keeps_titles_as_text(run, trained):
    assert rows(run("recommend m.plsa --user 007")) == [
        ["007", 1, "c", 4, "'=cmd()"],
        ["007", 2, "d", 3, "Délta"],
    ]
    assert [row[:3] for row in rows(run("recommend m.plsa --top 1"))] == [
        ["7", 1, "d"],
        ["007", 1, "c"],
        ["=1+1", 1, "c"],
    ]
    assert [row[2] for row in rows(run("recommend m.plsa --user 007 --user new --min-ratings 2"))] == [
        "a",
        "b",
    ]


def test_titles_can_be_added_after_training(run, trained):
    run("train --dataset ratings.csv --model pop --out bare.plsa")
    assert run("recommend bare.plsa --items items.csv").stdout == run("recommend m.plsa").stdout


def test_an_earlier_output_may_be_written_over(run, trained):
    for top in 1, 2:
        run(f"recommend m.plsa --user 7 --top {top} --out lists.csv")
    assert len(pd.read_csv("lists.csv")) == 2
    pd.read_csv("lists.csv").assign(notes="keep").to_csv("lists.csv", index=False)
    run("recommend m.plsa --out lists.csv", code=2)


def test_a_header_with_one_known_name_is_not_scored_as_a_pair(run, trained):
    Path("pairs.csv").write_text("User ID,Film title\nann,a\n")
    assert "no item column" in run("predict m.plsa pairs.csv", code=2).stderr


def test_recommend_serves_a_newcomer(run, trained):
    Path("new.csv").write_text("item,rating\nc,5\nunknown,1\n")
    result = run("recommend m.plsa --ratings new.csv")
    assert {row[2]: row[3] for row in rows(result)} == pytest.approx({"a": 3, "d": 3, "b": 1.5})
    assert "new.csv: left out the ratings of unknown items (1)" in result.stderr


@pytest.mark.parametrize(
    ("row", "cause"), [("zzz,5", "knows none of the items"), ("a,90", "outside the scale of the model")]
)
def test_a_newcomers_useless_ratings_are_refused(run, trained, row, cause):
    Path("new.csv").write_text(f"item,rating\n{row}\n")
    assert cause in run("recommend m.plsa --ratings new.csv", code=2).stderr


def test_describe_tells_ratings_from_models(run, trained):
    facts = run("describe ratings.csv --json")
    assert [facts[key] for key in ("ratings", "users", "items", "scale", "density")] == [6, 3, 4, [1, 5], 0.5]
    run("train --dataset ratings.csv --items items.csv --model prior-plsa --set states=2 --out no-suffix")
    communities = run("describe no-suffix --json")["communities"]
    assert sum(community["users"] for community in communities) == pytest.approx(3, abs=0.11)
    assert "Alpha, The" in run("describe no-suffix").stdout


@pytest.mark.parametrize(
    "command",
    [
        "train --dataset ratings.csv --out ratings.csv",
        "predict m.plsa ratings.csv --out ratings.csv",
        "recommend m.plsa --out ratings.csv",
        "recommend m.plsa --out ''",
    ],
)
def test_no_output_takes_the_place_of_the_ratings(run, trained, command):
    run(command, code=2)
    assert Path("ratings.csv").read_text() == RATINGS


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("user,item,rating\na,x,4\nb,x,good\n", "", "line 3"),
        ("user,item,rating\na,x,4\nb,x,inf\n", "", "line 3"),
        ("user,item,rating\na,x,4\nb,x,9\n", "--scale 1,5", "line 3"),
        ("", "", "empty"),
        ("1,1,4,5\n1,2,3,0\n2,1,2,5\n", "", "decimal comma"),
        ("1,1,97830\n1,2,97831\n2,1,97832\n", "", "olumn 3"),
    ],
)
def test_bad_ratings_exit_with_2(run, content, flags, cause):
    Path("bad.csv").write_text(content)
    assert cause in run(f"train --dataset bad.csv {flags}", code=2).stderr
    assert not Path("model.plsa").exists()


def test_explain_names_the_neighbours(run, trained):
    Path("alike.csv").write_text("user,item,rating\n1,a,5\n1,b,5\n2,a,1\n2,b,1\n3,a,1\n3,c,5\n")
    Path("pairs.csv").write_text("user,item\n3,b\nnew,b\n")
    run("train --dataset alike.csv --items items.csv --model knn-baseline --out knn.plsa")
    explained = [
        row["neighbours"] for row in run("predict knn.plsa pairs.csv --explain --json")["predictions"]
    ]
    assert [text.split(": -")[0] for text in explained] == ["a Alpha, The", ""]
    assert "no neighbours" in run("predict m.plsa pairs.csv --explain", code=2).stderr
