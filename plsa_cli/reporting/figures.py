"""Results drawn as figures."""

import io
import warnings
from itertools import cycle
from typing import cast

import numpy as np
import pandas as pd

from plsa_cli.experiment.results import Evaluation
from plsa_cli.experiment.tune.search import Search, Step
from plsa_cli.models.registry import kind_of
from plsa_cli.progress import printable
from plsa_cli.reporting.drawing import Axes, Figure, own_style
from plsa_cli.reporting.formats import Picture

INK, ACCENT = "#27548a", "#c8552d"
_MOST_PANELS, _MOST_LINES = 12, 16
_SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "nu": "ν"}


def plain(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return printable(text).replace("$", r"\$")


def new_axes(title: str, x_label: str, y_label: str, height: float = 3.6) -> Axes:
    axes = Figure(figsize=(7, height), layout="constrained").subplots()
    axes.set(xlabel=plain(x_label), ylabel=plain(y_label))
    axes.set_title(plain(title), fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def as_picture(axes: Axes, description: str) -> Picture:
    """The PDF has no date, so that one result gives one file, and embeds its fonts as publishers ask."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Glyphs that the font lacks.
        figure = cast(Figure, axes.figure)
        figure.savefig(png, format="png", dpi=130)
        figure.set_layout_engine("none")  # It is laid out already.
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(description, png.getvalue(), pdf.getvalue())


@own_style
def ladder(evaluation: Evaluation) -> Picture:
    """Each model's RMSE with its interval, the worst at the top."""
    metric, name, sign = "rmse", "RMSE", 1
    if (ranking := evaluation.ranking) and len(evaluation.having("rmse")) < len(
        evaluation.having(ranking.key("ndcg", ranking.lengths[0]))
    ):
        metric, name, sign = ranking.key("ndcg", ranking.lengths[0]), f"nDCG@{ranking.lengths[0]}", -1
    results = sorted(evaluation.having(metric), key=lambda result: sign * result.scores[metric].mean)
    axes = new_axes(evaluation.title, f"{name}, with its 95% interval", "", height=1.3 + 0.3 * len(results))
    for row, score in enumerate(result.scores[metric] for result in results):
        ends = score.interval or (score.mean, score.mean)
        axes.plot(ends, [row, row], color=INK, linewidth=2)
        axes.plot(score.mean, row, "o", color=INK, markersize=5)
        axes.annotate(
            f"{score.mean:.4f}",
            (max(ends[1], score.published or 0), row),
            (7, -3),
            textcoords="offset points",
            fontsize=9,
        )
        if score.published is not None:
            axes.plot(score.published, row, "x", color=ACCENT, label="Published")
    axes.set_yticks(range(len(results)), [plain(result.name)[:40] for result in results])
    axes.margins(x=0.12, y=0.7 / len(results))
    axes.grid(axis="y", color="0.92")
    if marks := axes.get_legend_handles_labels()[0]:
        legend = [axes.lines[1], marks[0]], ["Ours", "Published"]
        axes.figure.legend(*legend, loc="outside lower center", ncols=2, edgecolor="0.8")
    return as_picture(axes, f"each model's {name}")


@own_style
def error_by_support(evaluation: Evaluation) -> list[Picture]:
    results = evaluation.having("rmse")
    if len(results) > _MOST_LINES:
        results = sorted(results, key=lambda result: result.scores["rmse"].mean)[:_MOST_LINES]
    if not results:
        return []
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, side in zip(figure.subplots(1, 2), ("user", "item"), strict=True):
        for number, result in enumerate(results):
            labels, _, errors = zip(*result.support[side], strict=True)
            axes.plot(labels, errors, "os^"[number // 10 % 3] + "-", markersize=4)
        axes.set(xlabel=f"The {side}'s training ratings", ylabel="RMSE")
        axes.tick_params(axis="x", labelrotation=45)
        axes.spines[["top", "right"]].set_visible(False)
    names = [plain(result.name)[:30] for result in results]
    figure.legend(axes.lines, names, loc="outside right center", frameon=False, fontsize=9)
    return [as_picture(axes, "RMSE by the number of training ratings")]


@own_style
def learning_curves(evaluation: Evaluation) -> list[Picture]:
    """Training and held-out error by iteration. Models that only rank have a panel of their own."""
    metrics = list(dict.fromkeys(curve.metric for curve in evaluation.curves))
    if not metrics:
        return []
    figure = Figure(figsize=(7, 0.6 + 3.4 * len(metrics)), layout="constrained")
    for axes, metric in zip(figure.subplots(len(metrics), squeeze=False)[:, 0], metrics, strict=True):
        curves = [curve for curve in evaluation.curves if curve.metric == metric]
        for curve, colour in zip(curves, cycle([INK, ACCENT, *(f"C{number}" for number in range(2, 10))])):
            name = plain(curve.name)[:40]
            axes.plot(curve.iterations, curve.held_out, color=colour, linewidth=2, label=f" {name}: held out")
            if curve.training:
                axes.plot(curve.iterations, curve.training, "--", color=colour, label=f" {name}: training")
        axes.set(xlabel="Iteration", ylabel=metric, xscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=9, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
    caveat = f" ({evaluation.data.caveat})" if evaluation.data.caveat else ""
    figure.suptitle(plain(f"Learning curves on {evaluation.data.name}{caveat}"), fontsize=11)
    return [as_picture(axes, "training and held-out error by iteration")]


@own_style
def objectives(evaluation: Evaluation) -> list[Picture]:
    """A panel for each model, with a line for each chain or restart. No two objectives are on one scale."""
    results = [result for result in evaluation.results if result.convergence[0].histories][:_MOST_PANELS]
    if not results:
        return []
    rows = -(-len(results) // 3)
    figure = Figure(figsize=(9, 2.6 * rows), layout="constrained")
    for number, result in enumerate(results, 1):
        axes = figure.add_subplot(rows, min(len(results), 3), number)
        for history in result.convergence[0].histories:
            axes.plot(range(1, len(history) + 1), history, ".-", color=INK, linewidth=1, markersize=2)
        axes.set_title(plain(result.name)[:30], fontsize=10)
        axes.set_ylabel(getattr(kind_of(result.model), "objective", ""), fontsize=9)
        axes.set_xlabel("Iteration", fontsize=9)
        axes.locator_params(axis="x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
    return [as_picture(axes, "each fit's own objective by iteration")]


def _line_search(name: str, key: str, steps: list[Step], metric: str) -> Axes:
    """The paper's Figure 1."""
    symbol = _SYMBOLS.get(key, key)
    axes = new_axes(f"{name}: line search on {symbol}", symbol, metric)
    values = [
        value if isinstance(value := step.point[key], int | float) else plain(str(value)) for step in steps
    ]
    axes.plot(values, [abs(step.score) for step in steps], "o-", color=INK)
    return axes


def _plane(name: str, steps: list[Step], metric: str) -> Axes | None:
    """The paper's Figure 2."""
    points = pd.DataFrame([step.point for step in steps])
    varied = [key for key in points if len(set(map(str, points[key]))) > 1]
    if len(varied) != 2:
        return None
    fixed = "".join(
        f", {_SYMBOLS.get(str(key), key)} = {points[key][0]}" for key in points if key not in varied
    )
    across, up = (_SYMBOLS.get(str(key), str(key)) for key in varied)
    axes = new_axes(f"{name}: the final grid{fixed}", across, up, height=4.4)
    scores = points.assign(value=[abs(step.score) for step in steps]).pivot_table(
        "value", varied[1], varied[0]
    )
    filled = axes.contourf(
        scores.columns, scores.index, np.ma.masked_invalid(scores.to_numpy()), 12, cmap="Blues"
    )
    axes.figure.colorbar(filled, label=metric, format="%.4f")
    best = min(steps, key=lambda step: step.score).point
    axes.plot(points[varied[0]], points[varied[1]], ".", color="0.4", clip_on=False)
    axes.plot(best[str(varied[0])], best[str(varied[1])], "*", color=ACCENT, markersize=14, clip_on=False)
    return axes


def _progress(name: str, steps: list[Step], metric: str) -> Axes:
    axes = new_axes(f"{name}: the search", "Trial", metric)
    scores = [step.score for step in steps]
    axes.locator_params(axis="x", integer=True)
    axes.plot(np.abs(scores), ".", color=INK)
    axes.plot(np.abs(np.minimum.accumulate(scores)), color=ACCENT, drawstyle="steps-post")
    return axes


@own_style
def tuning_figures(name: str, search: Search, metric: str) -> list[Picture | None]:
    """The line search, the final grid and the progress of drawn trials, where the search had them."""
    is_drawn = any(step.stage in ("random", "optuna") for step in search.steps)
    line, plane = ([step for step in search.steps if step.stage == stage] for stage in ("line", "plane"))
    drawn = [
        _line_search(name, next(iter(search.space)), line, metric) if line else None,
        _plane(name, plane, metric),
        _progress(name, search.steps, metric) if is_drawn else None,
    ]
    return [as_picture(axes, f"the tuning of {name}") if axes else None for axes in drawn]
