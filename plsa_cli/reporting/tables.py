"""Results laid out as tables. They hold no timings, so that one seed gives one table."""

from plsa_cli.experiment.results import DataSummary, Evaluation
from plsa_cli.experiment.tuning import Tuning
from plsa_cli.reporting.formats import Table

METRIC_NAMES = {"rmse": "RMSE", "mae": "MAE"}


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def span(ends: tuple[float, float] | None) -> str:
    return "" if ends is None else f"{figure(ends[0])} to {figure(ends[1])}"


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


def scores_table(evaluation: Evaluation, metrics: tuple[str, ...] = ("rmse", "mae")) -> Table:
    columns = {}
    for metric in metrics:
        scores = [result.scores[metric] for result in evaluation.results]
        columns[metric, METRIC_NAMES[metric]] = [figure(score.mean) for score in scores]
        columns[metric, "95% interval"] = [span(score.interval) for score in scores]
        columns[metric, "Single splits"] = [
            span(score.range) if len(score.splits) > 1 else "" for score in scores
        ]
        columns[metric, "Published"] = [figure(score.published) for score in scores]
    columns = {key: cells for key, cells in columns.items() if any(cells)}
    rows = [
        [result.name, *cells] for result, *cells in zip(evaluation.results, *columns.values(), strict=True)
    ]
    return Table(evaluation.title, ["Model", *(name for _, name in columns)], rows, _method(evaluation.data))


def evaluation_tables(evaluation: Evaluation) -> list[Table]:
    return [scores_table(evaluation)]


def tuning_table(tuning: Tuning) -> Table:
    rows = [
        [
            name,
            ", ".join(f"{key}={value}" for key, value in search.best.point.items()) or "nothing to tune",
            str(len({str(step.point) for step in search.steps})),
            figure(search.steps[0].score),
            figure(search.best.score),
        ]
        for name, search in tuning.searches.items()
    ]
    caveat = f" ({tuning.ratings.caveat})" if tuning.ratings.caveat else ""
    header = ["Model", "Best settings", "Tried", "RMSE before", "RMSE after"]
    notes = [
        "RMSE on the validation ratings. It flatters the best settings: `evaluate` gives the honest figure."
    ]
    return Table(f"Tuning on {tuning.ratings.name}{caveat}", header, rows, notes, text_columns=2)
