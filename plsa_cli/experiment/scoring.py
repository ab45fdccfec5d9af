"""From outcomes to results: metrics with intervals, paired comparisons, and error by support."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.evaluation.accuracy import error_totals, mae, rmse, spread_terms, support_bands
from plsa_cli.evaluation.resampling import Estimate, UserTotals, differences, holm, resample
from plsa_cli.experiment.config.schema import Entry, Published, RankingSettings
from plsa_cli.experiment.details import Details, Tested, list_scores
from plsa_cli.experiment.results import Band, Comparison, DataSummary, Evaluation, Result, Score
from plsa_cli.experiment.run.trials import Outcome
from plsa_cli.models import registry

_COMPARED = {"rmse": 1, "mae": 1, "ndcg": -1}
"""The sign that makes lower better."""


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


def _ranking_metrics(
    outcomes: Sequence[Outcome], tests: Sequence[Tested], ranking: RankingSettings
) -> dict[str, _Metric]:
    users, scores = zip(*map(partial(list_scores, ranking=ranking), outcomes, tests), strict=True)
    return _means_of(users, scores, len(tests[0].ratings.user_ids))


def _from_zero(interval: tuple[float, float] | None) -> tuple[float, float] | None:
    """No metric is negative."""
    return interval and (max(interval[0], 0), interval[1])


def _by_repeat(values: Array, seeds: Sequence[int]) -> list[float]:
    """The folds of one repeat share a seed, and so some of their luck."""
    return [float(values[np.equal(seeds, seed)].mean()) for seed in dict.fromkeys(seeds)]


def _comparisons(
    estimates: Mapping[tuple[str, str], Estimate],
    metrics: Mapping[str, Mapping[str, _Metric]],
    seeds: Sequence[int],
    has_luck: Mapping[str, bool],
) -> list[Comparison]:
    """Every pair of models, the better first. The p-values of one metric are corrected together."""
    comparisons = []
    for metric in dict.fromkeys(key for _, key in estimates if key.partition("@")[0] in _COMPARED):
        sign = _COMPARED[metric.partition("@")[0]]
        names = sorted(
            (name for name, of in estimates if of == metric),
            key=lambda name: sign * estimates[name, metric].value,
        )
        if len(names) < 2:  # Spares the import of SciPy.
            continue
        repeats = np.array([_by_repeat(np.array(metrics[name][metric].splits), seeds) for name in names])
        gaps = differences(
            [estimates[name, metric] for name in names], repeats, np.array([has_luck[name] for name in names])
        )
        columns = combinations(names, 2), *(column.tolist() for column in gaps), holm(gaps.p_values)
        comparisons += [
            Comparison(
                metric,
                better,
                worse,
                gap,
                None if isnan(reach) else (gap - reach, gap + reach),
                p_value,
                corrected,
            )
            for (better, worse), gap, reach, p_value, corrected in zip(*columns, strict=True)
        ]
    return comparisons


def score(
    config: dict[str, Any],
    data: DataSummary,
    entries: Sequence[Entry],
    details: Details,
    published: Mapping[str, Published],
) -> Evaluation:
    outcomes, tests, ranking = details.outcomes, details.tests, details.ranking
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

    has_luck = {
        name: model not in registry.MODELS or registry.kind_of(model).has_luck for name, model, _ in entries
    }
    copies = len(tests) if data.tests_one_set else 1

    def result(name: str, model: str, settings: dict[str, Any]) -> Result:
        scores = {
            key: Score(
                mean=float(np.mean(metric.splits)),
                interval=_from_zero(estimates[name, key].interval) if metric.totals else None,
                splits=metric.splits,
                published=getattr(published.get(name), key, None),
            )
            for key, metric in metrics[name].items()
        }
        pooled = np.concatenate(errors.get(name, [[]]))
        support = {
            side: [
                Band(label, len(rows) // copies, rmse(pooled[rows])) for label, rows in bands[side].items()
            ]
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

    return Evaluation(
        config,
        data,
        [result(*entry) for entry in entries],
        _comparisons(estimates, metrics, data.seeds, has_luck),
        details,
    )
