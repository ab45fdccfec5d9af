import numpy as np
import pytest
from sklearn.metrics import ndcg_score, precision_score, recall_score

import plsa_cli as plsa
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles
from plsa_cli.evaluation.ranking import coverage, hits_in, list_metrics, novelty
from tests.samples import development_split, ratings_of, simulated


def test_by_hand():
    lists = np.array([[7, 1, 2], [0, 3, -1]])
    found = list_metrics(
        hits_in(np.array([2, 5]), lists, np.array([2, 2, 2, 2, 5]), np.array([7, 2, 8, 9, 3])),
        np.array([4, 1]),
        3,
    )
    second = 1 / np.log2(3)
    assert found["ndcg"] == pytest.approx([1.5 / (1.5 + second), second])
    assert found["precision"] == pytest.approx([2 / 3, 1 / 3])
    assert found["recall"] == pytest.approx([0.5, 1])
    assert found["hit_rate"].tolist() == [1, 1]
    assert found["mrr"] == pytest.approx([1, 1 / 2])
    assert found["map"] == pytest.approx([(1 + 2 / 3) / 3, 1 / 2])
    assert coverage(lists, 10) == 0.5
    assert novelty(lists, 0.5 ** np.arange(8)) == pytest.approx([10 / 3, 3 / 2])


def test_several_lengths_score_as_each_does_alone():
    def scores(top):
        return plsa.evaluate(dataset=simulated(), models=["rp3beta"], top=top).to_frame().iloc[0]

    both = scores([3, 7])
    assert (both["ndcg@3"], both["map@7"]) == (scores(3)["ndcg"], scores(7)["map"])


def test_tied_scores_rank_at_chance():
    """Everyone's favourites have the first ids, so a list in the order of the ids would find them."""
    rng = np.random.default_rng(0)
    rows = [
        (user, item, 5 if item < 10 else 1)
        for user in range(1000)
        for item in {*range(10), *rng.integers(10, 500, 10)}
    ]
    result = plsa.evaluate(dataset=ratings_of(rows), models=["global-mean"], top=10).to_frame().iloc[0]
    assert result.recall == pytest.approx(10 / 482, abs=0.012)


@pytest.mark.parametrize("trained", [False, True])
def test_an_evaluation_agrees_with_scikit_learn(trained):
    ratings = simulated(100, 80, 900)  # Sparse enough that no list runs out.
    is_test = draw_roles(ratings, SplitSettings(), 0) == TEST
    training, test = (ratings.take(is_test == part) for part in (False, True))
    model = plsa.fit(training, "biased-factors")
    scores = np.full((100, 80), -99.0)
    lists = model.recommend(range(1, 101), top=80)
    scores[lists.user.astype(int) - 1, lists.item.astype(int) - 1] = lists.score
    liked = np.zeros((100, 80), bool)
    rows = test.to_frame().astype(float).query("rating >= 4").astype(int)
    liked[rows.user - 1, rows.item - 1] = True
    liked, scores = liked[liked.any(1)], scores[liked.any(1)]
    listed = scores >= np.sort(scores)[:, [-5]]

    ours = (
        plsa.score(model, test.compact(), top=5)
        if trained
        else plsa.evaluate(dataset=ratings, models=["biased-factors"], top=5)
    )
    ours = ours.to_frame().iloc[0]
    assert ours.ndcg == pytest.approx(ndcg_score(liked, scores, k=5))
    assert ours.precision == pytest.approx(precision_score(liked, listed, average="samples"))
    assert ours.recall == pytest.approx(recall_score(liked, listed, average="samples"))
    assert ours.coverage == listed.any(0).sum() / len(model.model.index.item_ids)


def test_the_recipe_for_top_n_lists_beats_most_rated(real_data):
    training, test = development_split(real_data("movielens"))
    ndcg = (
        plsa.evaluate("top-n", models=["free-plsa"], dataset=training, test=test)
        .to_frame()
        .set_index("name")
        .ndcg
    )
    assert ndcg["free-plsa"] >= 1.3 * ndcg["most-rated"]
