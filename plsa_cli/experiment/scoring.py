"""From outcomes to results: metrics with intervals, paired comparisons, and error by support."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.splits import TEST, VALIDATION
from plsa_cli.errors import PlsaError
from plsa_cli.evaluation.accuracy import error_totals, mae, rmse, spread_terms, support_bands
from plsa_cli.evaluation.ranking import coverage, hits_in, list_metrics, novelty
from plsa_cli.evaluation.resampling import Estimate, UserTotals, holm, resample
from plsa_cli.experiment.config.schema import Entry, Published, RankingSettings
from plsa_cli.experiment.results import Band, Comparison, DataSummary, Evaluation, Result, Score
from plsa_cli.experiment.run.trials import Outcome
from plsa_cli.kernels.layout import counts_of

_COMPARED = {"rmse": 1, "mae": 1, "ndcg": -1}
"""The sign that makes lower better."""


class Tested(NamedTuple):
    """A split's test ratings, and how many training ratings their users and items had."""

    ratings: Ratings
    user_support: Array
    item_support: Array
    item_shares: Array
    """For each item that a list can hold, the share of the training users who have it."""

    @classmethod
    def of(cls, ratings: Ratings, roles: Array) -> "Tested":
        test, fitted_on = ratings.take(roles == TEST), roles <= VALIDATION
        user_counts = counts_of(ratings.users[fitted_on], len(ratings.user_ids))
        item_counts = counts_of(ratings.items[fitted_on], len(ratings.item_ids))
        return cls(
            test,
            user_counts[test.users],
            item_counts[test.items],
            item_counts / np.count_nonzero(user_counts),
        )


class _Metric(NamedTuple):
    splits: list[float]
    totals: UserTotals | None = None


def _error_metrics(errors: Sequence[Array], tests: Sequence[Tested]) -> dict[str, _Metric]:
    users = np.concatenate([test.ratings.users for test in tests])
    totals = error_totals(users, np.concatenate(errors), len(tests[0].ratings.user_ids))
    return {
        metric.__name__: _Metric(list(map(metric, errors)), totals[metric.__name__]) for metric in (rmse, mae)
    }


def _spread_metrics(
    outcomes: Sequence[Outcome], errors: Sequence[Array], tests: Sequence[Tested]
) -> dict[str, _Metric]:
    terms = [
        spread_terms(own, outcome.deviations, outcome.crps)
        for own, outcome in zip(errors, outcomes, strict=True)
    ]
    return _means_of([test.ratings.users for test in tests], terms, len(tests[0].ratings.user_ids))


def _means_of(users: Sequence[Array], terms: Sequence[dict[str, Array]], n_users: int) -> dict[str, _Metric]:
    """For each split, the users and each metric's terms. A metric that is one number has no totals."""
    metrics = {}
    for name in terms[0]:
        values = [split[name] for split in terms]
        totals = (
            UserTotals.of(np.concatenate(users), np.concatenate(values), n_users) if values[0].ndim else None
        )
        metrics[name] = _Metric([float(split.mean()) for split in values], totals)
    return metrics


def list_scores(outcome: Outcome, test: Tested, ranking: RankingSettings) -> tuple[Array, dict[str, Array]]:
    """The users with a relevant test rating, and each metric for each of them. Coverage is one number."""
    liked = (
        test.ratings
        if ranking.threshold is None
        else test.ratings.take(test.ratings.values >= ranking.threshold)
    )
    if not len(liked):
        raise PlsaError(
            f"No test rating reaches {ranking.threshold:g}, so nothing is relevant. Lower ranking.threshold."
        )
    liked_counts = np.bincount(liked.users)
    users = np.flatnonzero(liked_counts)
    lists = outcome.lists[np.searchsorted(np.flatnonzero(np.bincount(test.ratings.users)), users)]
    hits = hits_in(users, lists, liked.users, liked.items)
    scores: dict[str, Array] = {}
    for k in ranking.lengths:
        at_k = list_metrics(hits, liked_counts[users], k)
        at_k["coverage"] = np.array(coverage(lists[:, :k], int(np.count_nonzero(test.item_shares))))
        at_k["novelty"] = novelty(lists[:, :k], test.item_shares)
        scores |= {ranking.key(metric, k): values for metric, values in at_k.items()}
    return users, scores


def _ranking_metrics(
    outcomes: Sequence[Outcome], tests: Sequence[Tested], ranking: RankingSettings
) -> dict[str, _Metric]:
    users, scores = zip(*map(partial(list_scores, ranking=ranking), outcomes, tests), strict=True)
    return _means_of(users, scores, len(tests[0].ratings.user_ids))


def _comparisons(estimates: Mapping[tuple[str, str], Estimate]) -> list[Comparison]:
    """Every pair of models, the better first. The p-values of one metric are corrected together."""
    comparisons = []
    for metric in dict.fromkeys(key for _, key in estimates if key.partition("@")[0] in _COMPARED):
        sign = _COMPARED[metric.partition("@")[0]]
        names = sorted(
            (name for name, of in estimates if of == metric),
            key=lambda name: sign * estimates[name, metric].value,
        )
        gaps = {(a, b): estimates[a, metric] - estimates[b, metric] for a, b in combinations(names, 2)}
        corrected = holm([gap.p_value for gap in gaps.values()])
        comparisons += [
            Comparison(metric, *pair, gap.value, gap.interval, gap.p_value, p_value)
            for (pair, gap), p_value in zip(gaps.items(), corrected, strict=True)
        ]
    return comparisons


def score(
    config: dict[str, Any],
    data: DataSummary,
    entries: Sequence[Entry],
    outcomes: Mapping[str, Sequence[Outcome]],
    tests: Sequence[Tested],
    ranking: RankingSettings | None,
    published: Mapping[str, Published],
) -> Evaluation:
    errors = {
        name: [outcome.predictions - test.ratings.values for outcome, test in zip(splits, tests, strict=True)]
        for name, splits in outcomes.items()
        if splits[0].predictions.size
    }
    metrics = {name: _error_metrics(errors[name], tests) if name in errors else {} for name in outcomes}
    for name, splits in outcomes.items():
        if splits[0].deviations.size:
            metrics[name] |= _spread_metrics(splits, errors[name], tests)
        if ranking and splits[0].lists.size:
            metrics[name] |= _ranking_metrics(splits, tests, ranking)
    resampled = {
        (name, key): (float(np.mean(metric.splits)), metric.totals)
        for name in metrics
        for key, metric in metrics[name].items()
        if metric.totals
    }
    values, totals = zip(*resampled.values(), strict=True)
    estimates = dict(zip(resampled, resample(values, totals, data.seeds[0]), strict=True))
    bands = {
        side: support_bands(np.concatenate([getattr(test, f"{side}_support") for test in tests]))
        for side in ("user", "item")
    }

    def result(name: str, model: str, settings: dict[str, Any]) -> Result:
        scores = {
            key: Score(
                mean=float(np.mean(metric.splits)),
                interval=estimates[name, key].interval if metric.totals else None,
                splits=metric.splits,
                published=getattr(published.get(name), key, None),
            )
            for key, metric in metrics[name].items()
        }
        pooled = np.concatenate(errors.get(name, [[]]))
        support = {
            side: [Band(label, len(rows), rmse(pooled[rows])) for label, rows in bands[side].items()]
            for side in bands
            if name in errors
        }
        seconds = np.mean([outcome.seconds for outcome in outcomes[name]], axis=0).tolist()
        fit_seconds, predict_seconds = (None if np.isnan(value) else value for value in seconds)
        return Result(
            name,
            model,
            settings,
            scores,
            support,
            fit_seconds,
            predict_seconds,
            [outcome.convergence for outcome in outcomes[name]],
        )

    return Evaluation(config, data, [result(*entry) for entry in entries], _comparisons(estimates))
