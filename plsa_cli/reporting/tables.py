"""Results laid out as tables. Timings stand apart, so that one seed gives one table."""

from plsa_cli.evaluation.ranking import NAMES
from plsa_cli.experiment.results import DataSummary, Evaluation, Result
from plsa_cli.experiment.tune.tuning import Tuning, value_of
from plsa_cli.reporting.formats import ResultTable

_MOST_PAIRS_SHOWN = 6


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}" if abs(value) >= 1e-4 or not value else f"{value:.1e}"


def span(ends: tuple[float, float] | None) -> str:
    return "" if ends is None else f"{figure(ends[0])} to {figure(ends[1])}"


def with_reach(value: float, ends: tuple[float, float] | None) -> str:
    return figure(value) + (f" ± {figure(ends[1] - value)}" if ends else "")


def _method(data: DataSummary) -> list[str]:
    splits, first, last = len(data.seeds), data.seeds[0], data.seeds[-1]
    seeds = f"seed {first}" if first == last else f"seeds {first} to {last}"
    scope = f"Means over {splits} {data.protocol} splits" if splits > 1 else f"One {data.protocol} split"
    notes = [
        f"{scope} of {data.name} ({seeds}), {data.test_ratings:,} test ratings. Intervals resample users."
    ]
    if data.unknown_users or data.unknown_items:
        notes.append(
            f"Scored by fallback: {data.unknown_users:,} test ratings of users and {data.unknown_items:,} of items "
            "with no training rating."
        )
    return notes


def _metric_table(
    title: str, results: list[Result], names: dict[str, str], notes: list[str], compact: bool
) -> ResultTable:
    """`compact` puts each interval beside its mean, to fit a page."""
    columns = {}
    for metric, name in names.items():
        scores = [result.scores[metric] for result in results]
        if compact:
            columns[metric, name] = [with_reach(score.mean, score.interval) for score in scores]
        else:
            columns[metric, name] = [figure(score.mean) for score in scores]
            columns[metric, "95% interval"] = [span(score.interval) for score in scores]
            columns[metric, "Single splits"] = [
                span(score.range) if len(score.splits) > 1 else "" for score in scores
            ]
        columns[metric, "Published"] = [figure(score.published) for score in scores]
    columns = {key: cells for key, cells in columns.items() if any(cells)}
    rows = [[result.name, *cells] for result, *cells in zip(results, *columns.values(), strict=True)]
    return ResultTable(
        title, ["Model", *(name for _, name in columns)], rows, notes + ["± spans a 95% interval."] * compact
    )


def score_tables(evaluation: Evaluation, compact: bool = False) -> list[ResultTable]:
    predicting, names = evaluation.having("rmse"), {"rmse": "RMSE", "mae": "MAE"}
    return (
        [_metric_table(evaluation.title, predicting, names, _method(evaluation.data), compact)]
        if predicting
        else []
    )


def uncertainty_tables(evaluation: Evaluation) -> list[ResultTable]:
    names = {
        "interval_coverage": "Coverage of 90% intervals",
        "squared_z": "(Error / deviation)²",
        "crps": "CRPS",
    }
    results = evaluation.having("interval_coverage")
    names = {
        metric: name for metric, name in names.items() if all(metric in result.scores for result in results)
    }
    note = "Honest deviations give 0.9 and 1." + " CRPS is a proper score, and lower is better." * (
        "crps" in names
    )
    return [_metric_table("Uncertainty", results, names, [note], compact=True)] if results else []


def ranking_tables(evaluation: Evaluation, compact: bool = False) -> list[ResultTable]:
    """A table for each length. Only nDCG and recall show their intervals, and a page has no room for all."""
    if not (ranking := evaluation.ranking):
        return []
    relevant = (
        "Every test event is"
        if ranking.threshold is None
        else f"Test ratings from {ranking.threshold:g} up are"
    )
    notes = [] if evaluation.having("rmse") else _method(evaluation.data)
    notes += [
        f"All items that a user does not have are ranked. {relevant} relevant.",
        "± spans a 95% interval.",
    ]
    metrics = ["ndcg", "precision", "recall", "coverage"] if compact else list(NAMES)
    tables = []
    for k in ranking.lengths:
        rows = []
        for result in evaluation.having(ranking.key("ndcg", k)):
            scores = {metric: result.scores[ranking.key(metric, k)] for metric in metrics}
            cells = (
                with_reach(own.mean, own.interval if metric in ("ndcg", "recall") else None)
                for metric, own in scores.items()
            )
            rows.append([result.name, *cells])
        title = f"Top-{k} lists" if evaluation.having("rmse") else f"{evaluation.title}, top {k}"
        tables.append(
            ResultTable(title, ["Model", *(f"{NAMES[metric]}@{k}" for metric in metrics)], rows, notes)
        )
    return tables


def comparison_tables(evaluation: Evaluation, every_pair: bool = False) -> list[ResultTable]:
    """With many models, only the best is set against the others, unless `every_pair`."""
    tables = []
    for metric in dict.fromkeys(pair.metric for pair in evaluation.comparisons if pair.metric != "mae"):
        name = metric.replace("rmse", "RMSE").replace("ndcg", "nDCG")
        pairs = [pair for pair in evaluation.comparisons if pair.metric == metric]
        rows = [
            [
                pair.better,
                pair.worse,
                figure(pair.difference),
                span(pair.interval),
                _p_value(pair.corrected_p_value),
            ]
            for pair in pairs
            if every_pair or len(pairs) <= _MOST_PAIRS_SHOWN or pair.better == pairs[0].better
        ]
        notes = [f"Paired by user. The p-values have Holm's correction for all {len(pairs)} pairs."] * (
            len(pairs) > 1
        )
        header = ["Model", "Against", "Difference", "95% interval", "p"]
        tables.append(ResultTable(f"Differences in {name}", header, rows, notes, text_columns=2))
    return [table for table in tables if table.rows]


def _p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def summary_tables(evaluation: Evaluation, compact: bool = False) -> list[ResultTable]:
    return [
        *score_tables(evaluation, compact),
        *ranking_tables(evaluation, compact),
        *uncertainty_tables(evaluation),
        *comparison_tables(evaluation),
    ]


def support_tables(evaluation: Evaluation) -> list[ResultTable]:
    return [
        ResultTable(
            f"RMSE by the {side}'s number of training ratings",
            ["Model", *(band.support for band in bands)],
            [
                *(
                    [result.name, *(figure(band.rmse) for band in result.support[side])]
                    for result in evaluation.having("rmse")
                ),
                ["(test ratings)", *(f"{band.ratings:,}" for band in bands)],
            ],
        )
        for first in evaluation.having("rmse")[:1]
        for side, bands in first.support.items()
    ]


def time_table(evaluation: Evaluation) -> ResultTable:
    rows = [
        [
            result.name,
            *(
                "" if value is None else f"{value:.2f}"
                for value in (result.fit_seconds, result.predict_seconds)
            ),
        ]
        for result in evaluation.results
    ]
    note = "Seconds per split. Trials share the cores, and a first run includes compiling."
    return ResultTable("Time", ["Model", "Fit", "Predict"], rows, [note])


def tuning_table(tuning: Tuning) -> ResultTable:
    rows = [
        [
            name,
            ", ".join(f"{key}={value}" for key, value in search.best.point.items()) or "nothing to tune",
            str(len({str(step.point) for step in search.steps})),
            figure(value_of(search.steps[0])),
            figure(value_of(search.best)),
        ]
        for name, search in tuning.searches.items()
    ]
    metric = tuning.target.label
    caveat = f" ({tuning.ratings.caveat})" if tuning.ratings.caveat else ""
    header = ["Model", "Best settings", "Tried", f"{metric} before", f"{metric} after"]
    notes = [
        f"{metric} on the validation ratings. It flatters the best settings: `evaluate` gives the honest figure."
    ]
    return ResultTable(f"Tuning on {tuning.ratings.name}{caveat}", header, rows, notes, text_columns=2)
