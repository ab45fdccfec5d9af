"""Results laid out as tables. Timings stand apart, so that one seed gives one table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from plsa_cli.evaluation.ranking import NAMES
from plsa_cli.experiment.config.schema import TuningRecord
from plsa_cli.experiment.results import Evaluation, Result
from plsa_cli.experiment.tune.tuning import Tuning, value_of
from plsa_cli.reporting import captions
from plsa_cli.reporting.formats import ResultTable

_MOST_PAIRS_SHOWN, _MOST_SIDE_BY_SIDE = 6, 5
_ERRORS = {"rmse": "RMSE", "mae": "MAE"}


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}" if abs(value) >= 1e-4 or not value else f"{value:.1e}"


def span(ends: tuple[float, float] | None) -> str:
    return "" if ends is None else f"{figure(ends[0])} to {figure(ends[1])}"


def with_reach(value: float, ends: tuple[float, float] | None) -> str:
    return figure(value) + (f" ± {figure(ends[1] - value)}" if ends else "")


def with_times(table: ResultTable, results: Sequence[Result]) -> ResultTable:
    """With a column that says which models use times, if any may."""
    uses: dict[str, set[bool | None]] = {}
    for result in results:
        uses.setdefault(result.name, set()).add(result.uses_times)
    cells = ["yes" if True in uses[row[0]] else "?" if None in uses[row[0]] else "no" for row in table.rows]
    if set(cells) <= {"no"}:
        return table
    rows = [[*row, cell] for row, cell in zip(table.rows, cells, strict=True)]
    note = "Times: whether the model uses times" + ", or ? if it is not ours and was offered them" * (
        "?" in cells
    )
    return replace(table, header=[*table.header, "Times"], rows=rows, notes=[*table.notes, f"{note}."])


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


def published_tables(evaluation: Evaluation) -> list[ResultTable]:
    """In the paper's own shape, with a column per model, and ours beside theirs."""
    results = [result for result in evaluation.having("rmse") if result.has_published]
    if not 0 < len(results) <= _MOST_SIDE_BY_SIDE:
        return []
    rows = []
    for metric, name in _ERRORS.items():
        scores = [result.scores[metric] for result in results]
        rows.append([name, "published", *(figure(score.published) for score in scores)])
        rows.append(["", "ours", *(figure(score.mean) for score in scores)])
    header, notes = ["", "", *(result.name for result in results)], captions.method(evaluation)[:1]
    notes[0] = notes[0].removesuffix(" Intervals resample users.")
    return [ResultTable(evaluation.title, header, rows, notes, text_columns=2)]


def score_tables(evaluation: Evaluation, compact: bool = False) -> list[ResultTable]:
    """Published figures make a table too wide for both metrics."""
    if not (results := evaluation.having("rmse")):
        return []
    notes = [
        *captions.method(evaluation),
        *captions.tuning(results, [evaluation.data.name]),
        *captions.remarks(results),
    ]
    leading = published_tables(evaluation)
    if not any(result.has_published for result in results):
        return [with_times(_metric_table(evaluation.title, results, _ERRORS, notes, compact), results)]
    first, second = (
        _metric_table(
            name if leading else f"{evaluation.title}: {name}", results, {metric: name}, own, compact
        )
        for (metric, name), own in zip(_ERRORS.items(), (notes, []), strict=True)
    )
    return [*leading, with_times(first, results), second]


def uncertainty_tables(evaluation: Evaluation) -> list[ResultTable]:
    names = {
        "interval_coverage": "90% coverage",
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
    results, data = evaluation.having(ranking.key("ndcg", ranking.lengths[0])), evaluation.data
    notes = [
        *captions.method(evaluation),
        f"All items that a user does not have are ranked. {captions.relevance(evaluation)}",
        f"Means over the {captions.count_of(data, 'relevant_users')} users{captions.per_split(data)} with any.",
        *captions.tuning(results, [data.name]),
        *captions.remarks(results),
        "± spans a 95% interval.",
    ]
    metrics = ["ndcg", "precision", "recall"] if compact else list(NAMES)
    tables = []
    for k in ranking.lengths:
        rows = []
        for result in results:
            scores = {metric: result.scores[ranking.key(metric, k)] for metric in metrics}
            cells = (
                with_reach(own.mean, own.interval if metric in ("ndcg", "recall") else None)
                for metric, own in scores.items()
            )
            rows.append([result.name, *cells])
        title = f"Top-{k} lists" if evaluation.having("rmse") else f"{evaluation.title}, top {k}"
        header = ["Model", *(f"{NAMES[metric]}@{k}" for metric in metrics)]
        tables.append(with_times(ResultTable(title, header, rows, notes), results))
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
        notes = ["Paired by user.", captions.luck_of_fits(evaluation.data)]
        notes += [f"The p-values have Holm's correction for all {len(pairs)} pairs."] * (len(pairs) > 1)
        if close := [
            pair.worse for pair in pairs if pair.better == pairs[0].better and pair.corrected_p_value >= 0.05
        ]:
            notes.append(
                f"{pairs[0].better} leads, but cannot be told from {len(close)} of the others. More test data may help."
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


def _choice(record: TuningRecord) -> str:
    return ", ".join(
        f"{key}={value}" + " (edge)" * (key in record.edges) for key, value in record.choice.items()
    )


def _space(record: TuningRecord) -> str:
    def spelt(values: list[Any]) -> str:
        is_range = len(values) > 1 and all(type(value) in (int, float) for value in values)
        return f"{min(values):g} to {max(values):g}" if is_range else " or ".join(map(str, values))

    return ", ".join(f"{key}: {spelt(values)}" for key, values in record.space.items())


def tuning_records(evaluation: Evaluation) -> list[ResultTable]:
    records = {
        result.name: result.tuning for result in evaluation.results if result.tuning and result.tuning.space
    }
    rows = [
        [name, _space(record), _choice(record), record.method, str(record.budget or "–"), str(record.tried)]
        for name, record in records.items()
    ]
    targets = dict.fromkeys(
        f"{record.metric} on the validation data of {record.dataset}" for record in records.values()
    )
    notes = [f"Tuned for {' or '.join(targets)}. The model's own settings are tried beside the budget."]
    notes += ["An edge is the lowest or highest value tried: a better one may lie beyond."] * any(
        record.edges for record in records.values()
    )
    header = ["Model", "Space", "Choice", "Method", "Budget", "Tried"]
    return [ResultTable("Tuning", header, rows, notes, text_columns=4)] if rows else []


def tuning_table(tuning: Tuning) -> ResultTable:
    rows = [
        [
            name,
            _choice(tuning.config.tuned[name]) or "nothing to tune",
            str(search.tried),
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
