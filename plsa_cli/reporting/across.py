"""Tables of models by data sets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from plsa_cli.experiment.results import DataSummary, Evaluation, Result
from plsa_cli.experiment.several import Evaluations
from plsa_cli.reporting import captions
from plsa_cli.reporting.formats import ResultTable
from plsa_cli.reporting.tables import figure, with_reach, with_times

_MOST_WITH_INTERVALS = 3
"""More data sets than these leave no room on a page for the intervals."""
_LEVEL = 0.05


class Metric(NamedTuple):
    name: str
    keys: dict[str, str]
    """By the label of each data set that has it."""
    is_of_lists: bool


def metrics_of(evaluations: Evaluations) -> list[Metric]:
    parts = evaluations.by_dataset
    # `most-rated` joins every ranking, and is no reason for a table of errors.
    predicted = [
        label for label, part in parts.items() if {own.model for own in part.having("rmse")} - {"most-rated"}
    ]
    metrics = [Metric("RMSE", dict.fromkeys(predicted, "rmse"), False)] if predicted else []
    rankings = {label: ranking for label, part in parts.items() if (ranking := part.ranking)}
    for k in dict.fromkeys(k for ranking in rankings.values() for k in ranking.lengths):
        keys = {label: ranking.key("ndcg", k) for label, ranking in rankings.items() if k in ranking.lengths}
        metrics.append(Metric(f"nDCG@{k}", keys, True))
    return metrics


def _by_statement(parts: Mapping[str, Evaluation], statement: Callable[[Evaluation], str]) -> list[str]:
    """Said once for all the data sets of which it holds."""
    labels: dict[str, list[str]] = {}
    for label, part in parts.items():
        labels.setdefault(statement(part), []).append(label)
    return [
        text if len(labels) == 1 else f"{text.removesuffix('.')} ({', '.join(own)})."
        for text, own in labels.items()
        if text
    ]


def _caption(parts: Mapping[str, Evaluation], metric: Metric, results: list[Result]) -> list[str]:
    statements = [*captions.PROTOCOL, lambda part: f"{captions.scope(part.data)}."]
    if metric.is_of_lists:
        statements += [lambda _: "All items that a user does not have are ranked.", captions.relevance]
    return [note for statement in statements for note in _by_statement(parts, statement)] + captions.tuning(
        results, [part.data.name for part in parts.values()]
    )


def _size(label: str, data: DataSummary, metric: Metric) -> str:
    users = f", {captions.count_of(data, 'relevant_users')} users scored" if metric.is_of_lists else ""
    others = f" (not scored: {', '.join(others)})" if (others := captions.left_out(data)) else ""
    return f"{label}: {captions.test_size(data)}{others}{users}. {captions.fallback(data)}".strip()


def _table(evaluations: Evaluations, metric: Metric) -> ResultTable:
    parts = {label: evaluations.by_dataset[label] for label in metric.keys}
    results = [result for label, part in parts.items() for result in part.having(metric.keys[label])]
    names, has_room = (
        list(dict.fromkeys(result.name for result in results)),
        len(parts) <= _MOST_WITH_INTERVALS,
    )
    rows, bold = [[name, *["–"] * len(parts)] for name in names], set()
    for column, (label, part) in enumerate(parts.items(), 1):
        key = metric.keys[label]
        scores = {result.name: result.scores[key] for result in part.having(key)}
        best = (max if metric.is_of_lists else min)((score.mean for score in scores.values()), default=None)
        leaders = [name for name, score in scores.items() if score.mean == best]
        pairs = (pair for pair in part.comparisons if pair.metric == key and pair.better in leaders)
        tied = {pair.worse for pair in pairs if pair.corrected_p_value >= _LEVEL} - set(leaders)
        for name, score in scores.items():
            cell = with_reach(score.mean, score.interval) if has_room else figure(score.mean)
            rows[names.index(name)][column] = "†" * (name in tied) + cell
        bold |= {(names.index(name), column) for name in leaders}

    notes = _caption(parts, metric, results)
    notes += _by_statement(parts, lambda part: part.data.caveat and f"{part.data.caveat.capitalize()}.")
    notes.append(
        "The best is bold, and † marks those that a paired test cannot tell from it (5%, Holm's correction)."
    )
    in_caption = len(notes)
    notes += [_size(label, part.data, metric) for label, part in parts.items()]
    notes += _by_statement(parts, lambda part: " ".join(captions.remarks(part.results)))
    notes += ["– means not run."] * any("–" in row[1:] for row in rows)
    for name in names:
        if len(models := dict.fromkeys(result.model for result in results if result.name == name)) > 1:
            notes.append(f"{name} is not one model: it stands for {' and '.join(models)}.")
    notes += _by_statement(parts, lambda part: captions.luck_of_fits(part.data))
    notes.append(
        "± spans a 95% interval over users." if has_room else "Each data set's own table has the intervals."
    )
    title = f"{evaluations.own_title}: {metric.name}" if evaluations.own_title else metric.name
    return with_times(
        ResultTable(title, ["Model", *parts], rows, notes, bold=frozenset(bold), in_caption=in_caption),
        results,
    )


def tables_across(evaluations: Evaluations) -> list[ResultTable]:
    return [_table(evaluations, metric) for metric in metrics_of(evaluations)]
