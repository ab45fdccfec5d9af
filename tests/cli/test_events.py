"""Purchases and plays: rows with no rating."""

from pathlib import Path

import pandas as pd
import pytest

from plsa_cli.data.sources import load_ratings
from tests.samples import SMALL, planted_events

LOG = planted_events()


@pytest.fixture(autouse=True)
def log(run):
    LOG.to_csv("log.csv", index=False)


def lists_from(run, frame, flags="", **saving):
    frame.to_csv("other.csv", index=False, **saving)
    run(f"train --dataset other.csv --model ials {flags}")
    return run("recommend model.plsa").stdout


@pytest.mark.parametrize(
    ("frame", "flags", "saving"),
    [
        (LOG[["user", "item"]], "", {}),
        (LOG, "", {"header": False, "sep": "\t"}),
        (LOG.assign(rating=1), "", {}),
        (LOG.assign(quantity=1, price=LOG.item * 1.5), "", {}),
        (LOG.assign(rating=LOG.item % 4), "--columns rating=none", {}),
    ],
)
def test_every_spelling_of_a_log_gives_the_same_lists(run, frame, flags, saving):
    assert lists_from(run, frame, flags, **saving) == lists_from(run, LOG)


def test_a_column_that_might_be_the_rating_is_a_question(run):
    LOG.assign(q7=LOG.item % 5 + 1).to_csv("log.csv", index=False)
    message = run("train --dataset log.csv", code=2).stderr
    assert all(flag in message for flag in ("rating=q7", "count=q7", "rating=none"))


def test_a_long_tail_with_no_header_is_a_question(run):
    LOG[["user", "item"]].assign(plays=1 + 100 // (1 + LOG.index % 90)).to_csv(
        "log.csv", index=False, header=False
    )
    assert "user,item,count" in run("describe log.csv", code=2).stderr


def test_a_matrix_may_hold_events():
    events = load_ratings(pd.crosstab(LOG.user, LOG.item) * 3, layout="matrix", columns="rating=none")
    assert (events.events, events.values.sum()) == (True, 3 * len(LOG))


def test_repeats_add_up_and_returns_and_guests_are_no_events(run):
    Path("plays.csv").write_text("user,item,plays\na,x,2\na,x,3\nb,x,\nb,y,-1\n,y,4\n")
    events = load_ratings("plays.csv")
    assert (events.events, events.values.tolist(), list(events.item_ids)) == (True, [5, 1], ["x"])


def test_evaluate_shows_list_metrics_and_no_rmse(run):
    results = {
        result["name"]: result for result in run("evaluate --dataset log.csv --out e --json")["results"]
    }
    assert not any("rmse" in result for result in results.values())
    assert results["list-blend"]["ndcg"] > 3 * results["most-rated"]["ndcg"]
    assert "RMSE" not in Path("e/table.md").read_text() + Path("e/table.tex").read_text()


def test_the_aspect_model_takes_events(run):
    aspect, popular = run("evaluate --dataset log.csv --model prior-plsa --set prediction=free --json")[
        "results"
    ]
    assert aspect["ndcg"] > 2 * popular["ndcg"]


@pytest.mark.parametrize("command", ["train", "evaluate", "tune"])
def test_a_rating_model_names_those_that_fit(run, command):
    assert (
        "ease, ials, rp3beta, list-blend"
        in run(f"{command} --dataset log.csv --model prior-plsa", code=2).stderr
    )


def test_a_model_of_events_predicts_no_ratings(run):
    run("train --dataset log.csv")
    assert "Use recommend" in run("predict model.plsa log.csv", code=2).stderr


def test_splits_of_events_are_events_again(run):
    run("split --dataset log.csv --protocol last-n --out s")
    assert sum(len(pd.read_csv(path)) for path in Path("s").glob("repeat-01/*.csv")) == len(LOG)
    run("train --dataset s/repeat-01/train.csv")
    assert run("evaluate --trained model.plsa --test s/repeat-01/test.csv --json")["results"][0]["ndcg"] > 0.2


@pytest.mark.parametrize(
    ("flags", "metric"),
    [("", "rmse"), ("--set ranking.k=5", "ndcg"), ("--set tune.metric=recall@3", "recall")],
)
def test_the_tuner_follows_the_ranking(run, flags, metric):
    result = run(f"tune --dataset {SMALL} --model baseline {flags} --json")["results"][0]
    assert f"validation_{metric}" in result


def test_a_tuned_config_scores_the_length_that_it_was_tuned_for(run):
    run("tune --dataset log.csv --model ease --set tune.metric=recall@20 --out t")
    assert "recall@20" in run("evaluate t/tuned.yaml --no-page --json")["results"][0]


def test_the_former_defaults_settings_get_the_upgrade_step(run):
    assert "--model prior-plsa" in run(f"train --dataset {SMALL} --set states=8", code=2).stderr


def test_a_class_may_rank_and_not_predict(run):
    Path("grouped.py").write_text(
        "class Grouped:\n"
        "    def fit(self, events): pass\n"
        "    def rank(self, users, items):\n"
        "        return [[1e10 + (int(user or 0) % 5 == int(i) % 5) for i in items] for user in users]\n"
    )
    theirs, popular = run("evaluate --dataset log.csv --model grouped:Grouped --json")["results"]
    assert theirs["ndcg"] > 3 * popular["ndcg"]


def test_gowalla_comes_with_its_standard_split(run, monkeypatch):
    monkeypatch.setenv("PLSA_DATA_DIR", "store")
    Path("copy").mkdir()
    Path("copy/train.txt").write_text("0 0 1 2\n1 1 2 3\n2 0 3\n")
    Path("copy/test.txt").write_text("0 3\n1 0 \n2 1 2\n")
    run("download --dataset gowalla --from copy")
    run("split --dataset gowalla --out s")
    assert pd.read_csv("s/repeat-01/test.csv")[["user", "item"]].to_numpy().tolist() == [
        [0, 3],
        [1, 0],
        [2, 1],
        [2, 2],
    ]
