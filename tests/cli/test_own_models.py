import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.samples import SMALL

ITEM_MEANS = """
class Means:
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, ratings):
        self.mean, self.means = ratings.rating.mean(), ratings.groupby("item").rating.mean()

    def predict(self, pairs):
        assert "rating" not in pairs
        return pairs.item.map(self.means).fillna(self.mean) + self.shift
"""


@pytest.fixture
def write_module(run, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source, path="mine.py"):
        sys.modules.pop("mine", None)
        Path(path).write_text(source)

    yield write
    sys.modules.pop("mine", None)


def test_a_class_gets_what_our_own_models_get(run, write_module):
    Path("study").mkdir()
    write_module(ITEM_MEANS, "study/mine.py")
    Path("study/c.yaml").write_text(
        "models: {Mine: 'mine:Means', pop: , High: {model: 'mine:Means', shift: 99}}"
    )
    mine, pop, high, _ = run(f"evaluate study/c.yaml --dataset {SMALL} --top 3 --json")["results"]
    assert (mine["rmse"], mine["ndcg"]) == pytest.approx((pop["rmse"], pop["ndcg"]), abs=1e-6)
    assert high["mae"] < 2  # Clipped to five stars.


def test_a_reordered_series_is_put_back_and_exponents_are_numbers(run, write_module):
    write_module(ITEM_MEANS.replace("pairs.item.map", "pairs.item.sort_values().map"))
    command = f"evaluate --dataset {SMALL} --model mine:Means --model pop --set mine:Means.shift=1e-9 --json"
    mine, pop = run(command)["results"]
    assert mine["rmse"] == pytest.approx(pop["rmse"], abs=1e-6)


def test_an_edited_class_is_run_again(run, write_module):
    errors = []
    for source in ITEM_MEANS, ITEM_MEANS.replace("shift=0", "shift=1"):
        write_module(source)
        errors.append(run(f"evaluate --dataset {SMALL} --model mine:Means --json")["results"][0]["rmse"])
    assert errors[0] < errors[1]


def test_a_class_is_run_again_unless_the_user_asks(run, write_module):
    write_module(ITEM_MEANS.replace("+ self.shift", "+ float(open('shift.txt').read())"))
    errors = []
    for shift, flag in ("0", ""), ("1", ""), ("2", "--reuse"):
        Path("shift.txt").write_text(shift)
        errors.append(
            run(f"evaluate --dataset {SMALL} --model mine:Means {flag} --json")["results"][0]["rmse"]
        )
    assert errors[0] < errors[1] == errors[2]


def test_a_fit_is_timed_without_its_wait_for_another(run, write_module):
    write_module(
        "import time\n" + ITEM_MEANS.replace("        assert", "        time.sleep(0.4)\n        assert")
    )
    (result,) = run(f"evaluate --dataset {SMALL} --model mine:Means --repeats 4 --json")["results"]
    assert result["fit_seconds"] < result["predict_seconds"] / 4


@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        (("class Means", "class Other"), "", "should name a class"),
        (("ratings.rating.mean()", "1 / 0"), "", "mine.py, line 7): ZeroDivisionError"),
        (("+ self.shift", "[:5]"), "", "one finite number for each"),
        (("+ self.shift", "* float('nan')"), "", "one finite number for each"),
        (("class Means:", "class Means"), "", "SyntaxError"),
        (("", ""), "--set mine:Means.shfit=1", "shfit"),
    ],
)
def test_a_faulty_class_is_named(run, write_module, change, flags, cause):
    write_module(ITEM_MEANS.replace(*change))
    assert cause in run(f"evaluate --dataset {SMALL} --model mine:Means {flags}", code=2).stderr


def test_a_file_is_never_mistaken_for_another_of_its_name(run, write_module):
    for folder in "a", "b":
        Path(folder).mkdir()
        write_module(ITEM_MEANS, f"{folder}/mine.py")
    command = f"evaluate --dataset {SMALL} --model a/mine.py:Means --model b/mine.py:Means"
    assert "Rename the file" in run(command, code=2).stderr


def test_a_class_is_never_saved(run, write_module):
    write_module(ITEM_MEANS)
    assert "never names code" in run(f"train --dataset {SMALL} --model mine:Means", code=2).stderr


@pytest.fixture
def predictions(run):
    """Half a star too high, shuffled, for each of two splits."""
    run(f"split --dataset {SMALL} --repeats 2 --out s")
    for split in "repeat-01", "repeat-02":
        test = pd.read_csv(f"s/{split}/test.csv").sample(frac=1, random_state=0)
        test.assign(prediction=test.rating + 0.5)[["user", "item", "prediction"]].to_csv(
            f"s/{split}.csv", index=False
        )
    return test


def test_a_file_of_predictions_joins_the_comparison(run, predictions):
    printed = run("evaluate s/split.yaml --model pop --predictions Mine=s --json")
    assert printed["results"][1]["mae_splits"][1] == pytest.approx(0.5 * (predictions.rating < 5).mean())
    assert [printed["comparisons"][0][key] for key in ("better", "worse")] == ["Mine", "pop"]
    assert printed["comparisons"][0]["corrected_p_value"] < 0.001
    assert run("evaluate s/rerun.yaml --json")["results"][1] == printed["results"][1]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:-1], "1 test pairs have no prediction"),
        (lambda rows: [*rows, "1,other,3"], "1 rows are not in the test set"),
        (lambda rows: [*rows, rows[1]], "1 pairs appear more than once"),
        (lambda rows: Path("s/repeat-01.csv").read_text().splitlines(), "rows are not in the test set"),
    ],
)
def test_wrong_rows_are_an_error(run, predictions, spoil, cause):
    Path("s/repeat-02.csv").write_text("\n".join(spoil(Path("s/repeat-02.csv").read_text().splitlines())))
    assert "repeat-02.csv: " in (message := run("evaluate s/split.yaml --predictions s", code=2).stderr)
    assert cause in message


@pytest.mark.parametrize(
    ("column", "header", "cause"),
    [
        ("predictions", True, None),
        ("yhat", True, None),
        ("mine", True, "could be column 'rating' or column 'mine'"),
        ("prediction", False, "could be column 3 or column 4 or column 5"),
        (None, True, "holds the true ratings"),
    ],
)
def test_the_true_ratings_are_never_scored_as_predictions(run, column, header, cause):
    run(f"split --dataset {SMALL} --out s")
    test = pd.read_csv("s/repeat-01/test.csv")
    test.assign(**{column: 3.0} if column else {}).to_csv("p.csv", index=False, header=header)
    command = "evaluate s/split.yaml --model pop --predictions p.csv --json"
    if cause:
        assert cause in run(command, code=2).stderr
        test.assign(prediction=3.0).to_csv("p.csv", index=False)
    assert run(command)["results"][1]["mae"] == pytest.approx((test.rating - 3).abs().mean())


def test_predictions_on_another_scale_are_refused(run):
    run(f"split --dataset {SMALL} --out s")
    pd.read_csv("s/repeat-01/test.csv").assign(prediction=0.6).to_csv("p.csv", index=False)
    assert "outside the ratings' scale" in run("evaluate s/split.yaml --predictions p.csv", code=2).stderr
