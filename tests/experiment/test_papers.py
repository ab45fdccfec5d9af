"""Several data sets, filters, protocols and captions, against counts made here from the files."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plsa_cli as plsa
from benchmarks.claims import false_alarms
from plsa_cli.data.filters import Filter
from plsa_cli.data.sources import load_ratings
from plsa_cli.errors import PlsaError
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.reporting.across import tables_across
from plsa_cli.reporting.tables import summary_tables
from tests.samples import SMALL, development_split, ratings_of, simulated

SPARSE = "simulated:users=400,items=400,ratings=2500"
CUTOFF = str(int(np.quantile(load_ratings(SPARSE).times, 0.7)))
SPLITS = [
    {"protocol": "random"},
    {"protocol": "leave-one-out"},
    {"protocol": "k-fold", "folds": 2},
    {"protocol": "last-n", "n": 2},
    {"protocol": "date", "cutoff": CUTOFF},
    {"protocol": "date", "cutoff": CUTOFF, "known_users_only": True},
    {"protocol": "new-users"},
    {"protocol": "new-users", "given": 2},
]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1), st.integers(1, 4))
def test_a_core_is_what_repeated_pruning_leaves(pairs, core):
    rows = pd.DataFrame(sorted(pairs), columns=["user", "item"])
    ratings = load_ratings(rows)
    for _ in pairs:
        rows = rows[
            (rows.user.map(rows.user.value_counts()) >= core)
            & (rows.item.map(rows.item.value_counts()) >= core)
        ]
    if len(rows):
        assert np.flatnonzero(Filter(core=core).kept(ratings)).tolist() == list(rows.index)
    else:
        with pytest.raises(PlsaError, match=f"no {core}-core"):
            Filter(core=core).kept(ratings)


def test_high_ratings_become_events_before_the_core_is_cut():
    ratings = ratings_of([(1, 1, 5), (1, 2, 4), (2, 1, 4), (2, 2, 5), (3, 1, 5), (3, 2, 3)])
    left = Filter(min_rating=4, core=2).apply(ratings)
    assert (left.events, list(left.user_ids), list(left.values)) == (True, ["1", "2"], [1, 1, 1, 1])
    assert plsa.describe(plsa.fit(ratings, "ease", filter={"min_rating": 4}))["ratings"] == 5


def test_a_model_keeps_its_threshold_for_later_ratings(tmp_path):
    training, test = development_split(simulated())
    plsa.fit(training, "ease", filter={"min_rating": 4}).save(tmp_path / "model.plsa")
    model, frame = plsa.load(tmp_path / "model.plsa"), test.to_frame()
    liked = plsa.score(model, frame[frame.rating >= 4].drop(columns="rating")).to_frame()
    for ratings in test, frame:
        pd.testing.assert_frame_equal(plsa.score(model, ratings).to_frame(), liked)
    assert (
        plsa.describe(model.update(frame))["ratings"]
        == (training.values >= 4).sum() + (test.values >= 4).sum()
    )
    with pytest.raises(PlsaError, match="only ratings from 4 up"):
        model.for_newcomers(pd.DataFrame({"item": [1, 2], "rating": [1, 1]}))


def spelt(counts):
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


@pytest.mark.parametrize("split", SPLITS, ids=str)
def test_a_captions_counts_are_those_of_the_split_files(split, tmp_path):
    options = {"dataset": SPARSE, "split": split | {"repeats": 3}}
    counts = []
    for folder in plsa.split(out=tmp_path, **options):
        files = {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}
        test, fitted_on = files.pop("test"), pd.concat([files["train"], files["validation"]])
        unknown = (~test.user.isin(pd.concat(files).user)).sum(), (~test.item.isin(fitted_on.item)).sum()
        counts.append(
            [
                len(test),
                *unknown,
                test[test.rating >= 4].user.nunique(),
                2500 - len(test) - len(pd.concat(files)),
            ]
        )
        assert split["protocol"] != "new-users" or not test.user.isin(fitted_on.user).any()
    tests, users, items, listed, left_out = map(spelt, np.transpose(counts))
    evaluation = plsa.evaluate(models=["pop"], top=5, **options)
    caption = " ".join(summary_tables(evaluation)[1].notes)
    assert f", {tests} test ratings" in caption
    assert f"Means over the {listed} users" in caption
    assert (f"{users} test ratings of users and {items} of items" in caption) == (
        (users, items) != ("0", "0")
    )
    assert (f": {left_out} more of" in caption) == (left_out != "0")
    if split["protocol"] == "date":
        assert (
            evaluation.data.test_ratings
            == sum(band.ratings for band in evaluation.results[0].support["user"])
            == counts[0][0]
        )


def test_new_users_are_folded_in_and_their_given_items_are_not_listed(tmp_path):
    options = {"dataset": SMALL, "split": {"protocol": "new-users", "fraction": 0.3, "given": 5}}
    (folder,) = plsa.split(out=tmp_path, **options)
    train, validation, known, test = (
        pd.read_csv(folder / f"{name}.csv") for name in ("train", "validation", "given", "test")
    )
    assert set(known.groupby("user").size()) == {5}
    model = plsa.fit(pd.concat([train, validation]), "baseline").for_newcomers(known)
    (result, _) = plsa.evaluate(models=["baseline"], top=3, **options).results
    assert result.scores["rmse"].mean == pytest.approx(
        rmse(model.predict(test).prediction - test.rating), abs=1e-5
    )
    liked = test[test.rating >= 4]
    hits = len(model.recommend(top=3).merge(liked, on=["user", "item"]))
    assert result.scores["precision"].mean == pytest.approx(hits / 3 / liked.user.nunique())
    tuned = plsa.tune(models=["baseline"], **options)
    assert not tuned.config.tuned_on.user.astype(int).isin(test.user).any()


def test_a_table_says_what_the_tuner_took_and_other_data_stays_whole():
    tuned, ratings = plsa.tune(dataset=simulated(), models=["pop"]).config, simulated()
    is_test = np.arange(len(ratings)) % 5 == 0
    test = ratings.take(is_test)
    taken = len(test.to_frame().astype(str).merge(tuned.tuned_on.astype(str)))
    notes = " ".join(summary_tables(plsa.evaluate(tuned, dataset=ratings.take(~is_test), test=test))[0].notes)
    assert f"{len(test) - taken:,} test ratings" in notes
    assert f"Not scored: {taken} more that the tuner scored" in notes
    (split,) = plsa.evaluate(tuned, dataset=simulated(seed=1)).data.splits
    assert split.tuned_on == 0
    assert plsa.evaluate(tuned, dataset=ratings.take(~is_test)).data.splits[0].tuned_on > 0


def test_copies_that_differ_only_in_seed_are_seldom_called_different():
    by_date = {"protocol": "date", "cutoff": str(int(np.quantile(simulated().times, 0.5)))}
    assert false_alarms(simulated(), by_date | {"repeats": 3}, studies=12) < 0.1


def test_the_files_of_rows_give_the_figures(tmp_path):
    models = {"=mine": "prior-plsa", "ease": None}
    evaluation = plsa.evaluate(dataset=SMALL, models=models, repeats=2, out=tmp_path, page=False)
    rows, users = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("test-predictions", "user-scores"))
    assert (len(rows), len(users)) == (len(evaluation.test_predictions()), len(evaluation.user_scores()))
    rows, users, scores = (
        rows[rows.model == "'=mine"],
        users[users.model == "'=mine"],
        evaluation.results[0].scores,
    )
    squares = (rows.prediction - rows.rating) ** 2
    assert list(squares.groupby(rows.split).mean() ** 0.5) == pytest.approx(scores["rmse"].splits)
    assert list(squares.groupby([rows.split, rows.user]).mean() ** 0.5) == pytest.approx(list(users.rmse))
    assert list(users.groupby("split").ndcg.mean()) == pytest.approx(scores["ndcg"].splits)


def test_without_a_prior_the_curves_part(tmp_path):
    long = {"preset": "paper", "max_iterations": 80, "tolerance": 0}
    curves = {"prior-plsa": long, "plsa": long | {"early_stopping": False}, "ials": None}
    prior, plain, ials = plsa.evaluate(
        dataset=simulated(), models=["pop"], set={"curves": curves}, out=tmp_path
    ).curves
    assert plain.training[-1] < prior.training[-1] < prior.held_out[-1] < plain.held_out[-1]
    assert (plain.iterations[-1], ials.metric, ials.training) == (80, "nDCG@10", None)
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(PlsaError, match="curves takes iterative models: factors"):
        plsa.evaluate(dataset=SMALL, models=["pop"], curves=True)


def test_a_table_shows_which_models_use_times():
    models = ["baseline", "time-factors"]
    assert [row[-1] for row in summary_tables(plsa.evaluate(dataset=SMALL, models=models))[0].rows] == [
        "no",
        "yes",
    ]
    timeless = plsa.evaluate(dataset=replace(simulated(), times=None), models=["bayes-factors"])
    assert "Times" not in summary_tables(timeless)[0].header


@pytest.fixture
def paper(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own").mkdir()
    simulated().to_frame().rename(columns={"rating": "a"}).assign(b=1).to_csv("own/shop.csv", index=False)
    (tmp_path / "own/paper.yaml").write_text(f"""
        title: Mine
        datasets:
          A & B: "{SMALL}"
          a/b: {{dataset: shop.csv, columns: "rating=a", filter: {{core: 12}}, split: {{protocol: last-n}}}}
        split: {{repeats: 3, fraction: 0.2}}
        models: {{mean: global-mean, biases: baseline, near: {{model: baseline, popularity_prior: true}}}}
        tune: {{method: random, trials: 5, search: {{biases: {{user_shrinkage: [100, 200]}}}}}}
    """)
    return "own/paper.yaml"


def test_several_data_sets_are_tuned_apart_and_meet_in_one_table(paper, tmp_path):
    tunings = plsa.tune(paper, out="out")
    together = plsa.evaluate("out/tuned.yaml", out="out")
    for label, folder in ("A & B", "a-b"), ("a/b", "a-b-2"):
        alone = plsa.evaluate(plsa.tune(paper, dataset=label).config).to_frame()
        pd.testing.assert_frame_equal(together.by_dataset[label].to_frame(), alone)
        record = json.loads((tmp_path / "out" / folder / "results.json").read_text())["results"][1]["tuning"]
        assert (record["space"], record["budget"], record["tried"]) == ({"user_shrinkage": [100, 200]}, 5, 6)
    for again in plsa.evaluate(tunings.config), plsa.evaluate("out/rerun.yaml"):
        pd.testing.assert_frame_equal(again.to_frame(), together.to_frame())

    (table,), latex = tables_across(together), (tmp_path / "out/table.tex").read_text()
    for column, part in enumerate(together.by_dataset.values(), 1):
        best = part.to_frame().rmse.idxmin()
        assert [row for row, its in table.bold if its == column] == [best]
        assert not table.rows[0][column].startswith("†")
        (pair,) = (
            pair
            for pair in part.comparisons
            if pair.metric == "rmse" and "mean" not in (pair.better, pair.worse)
        )
        assert table.rows[3 - best][column].startswith("†") == (pair.corrected_p_value >= 0.05)
    assert (latex.count(r"\begin{table}"), latex.count(r"\bfseries")) == (1, 2)
    for stated in (
        r"\label{tab:mine-rmse}",
        "12-core",
        "last 5 ratings",
        r"random 20\%",
        "budget of 5",
        r"A \& B",
    ):
        assert stated in latex
    assert re.search(r"<b>[01]\.\d{4}", (tmp_path / "out/report.html").read_text())


def test_several_data_sets_are_split_and_take_predictions(paper):
    folders = plsa.split(paper, out="splits")
    assert len(folders) == 6
    for folder in folders:
        pd.read_csv(folder / "test.csv").assign(prediction=3).to_csv(folder / "predictions.csv", index=False)
    frame = plsa.evaluate("splits/split.yaml", models=["mean"], predictions={"three": "splits"}).to_frame()
    assert frame[["dataset", "name"]].to_numpy().tolist() == [
        [a, b] for a in ("A & B", "a/b") for b in ("mean", "three")
    ]
    with pytest.raises(PlsaError, match="Pick it with --dataset: A & B, a/b"):
        plsa.train(paper)


def test_a_data_sets_folder_does_not_hide_the_known_set(tmp_path):
    plsa.split(datasets=["simulated"], out=tmp_path)
    assert list(plsa.evaluate(tmp_path / "split.yaml", models=["pop"]).by_dataset) == ["simulated"]


def test_a_split_keyword_adds_to_the_configs_and_another_test_set_drops_published_figures(tmp_path):
    (path := tmp_path / "own.yaml").write_text(
        f'{{dataset: "{SMALL}", split: {{repeats: 2, seed: 7}}, models: [pop], published: {{pop: {{rmse: 1}}}}}}'
    )
    assert plsa.evaluate(path, split={"fraction": 0.3}).data.seeds == [7, 8]
    assert plsa.evaluate(path).results[0].has_published
    assert not plsa.evaluate(path, test=development_split(load_ratings(SMALL))[1]).results[0].has_published


def test_a_best_value_on_an_edge_gets_a_warning(caplog):
    search = {"baseline": {"user_shrinkage": [50, 100]}, "prior-plsa": {"gamma": [1]}}
    models = {"baseline": {"user_shrinkage": 100}, "prior-plsa": {"gamma": 1, "restarts": 1}}
    tuned = plsa.tune(dataset=SMALL, models=models, tune={"search": search}).config
    assert [record.edges for record in tuned.tuned.values()] == [["user_shrinkage"], []]
    assert "user_shrinkage=50.0 lies on an edge" in caplog.text
    assert plsa.evaluate(tuned, set={"baseline.user_shrinkage": 3}).results[0].tuning is None
