"""What an evaluation found."""

import html
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from plsa_cli.experiment.config.schema import RankingSettings, TuningRecord
from plsa_cli.experiment.details import Details
from plsa_cli.experiment.versions import versions
from plsa_cli.models.convergence import Convergence


@dataclass(frozen=True)
class Score:
    """One metric of one model."""

    mean: float
    interval: tuple[float, float] | None
    splits: list[float]
    published: float | None = None

    @property
    def range(self) -> tuple[float, float]:
        return min(self.splits), max(self.splits)


class Band(NamedTuple):
    """The test ratings whose user, or item, had so many training ratings."""

    support: str
    ratings: int
    rmse: float


@dataclass(frozen=True)
class Comparison:
    """The better model's metric less the worse one's."""

    metric: str
    better: str
    worse: str
    difference: float
    interval: tuple[float, float] | None
    p_value: float
    corrected_p_value: float


@dataclass(frozen=True)
class Result:
    name: str
    model: str
    settings: dict[str, Any]
    scores: dict[str, Score]
    support: dict[str, list[Band]] = field(repr=False)
    fit_seconds: float | None
    predict_seconds: float | None
    convergence: list[Convergence] = field(repr=False)
    """On each split."""
    uses_times: bool | None = False
    """None if it was offered them, and is not ours."""
    tuning: TuningRecord | None = field(default=None, repr=False)
    is_refitted: bool = False
    """Whether it was fitted again with the new users' given ratings, for want of a way to fold them in."""

    @property
    def has_published(self) -> bool:
        return any(score.published is not None for score in self.scores.values())

    @property
    def remarks(self) -> list[str]:
        refitted = "It cannot fold in users, so it was fitted again with their given ratings."
        return [self.warning] * bool(self.warning) + [refitted] * self.is_refitted

    @property
    def warning(self) -> str:
        return next((split.shortfall for split in self.convergence if split.shortfall), "")

    def to_dict(self) -> dict[str, Any]:
        flat: dict[str, Any] = {"name": self.name, "model": self.model}
        flat |= {metric: score.mean for metric, score in self.scores.items()}
        # With several lengths of list, the plain name is the first's.
        for metric, score in self.scores.items():
            flat.setdefault(metric.partition("@")[0], score.mean)
        flat |= {"fit_seconds": self.fit_seconds, "predict_seconds": self.predict_seconds}
        for metric, score in self.scores.items():
            flat |= {f"{metric}_{part}": getattr(score, part) for part in ("interval", "range", "splits")}
        published = {
            metric: score.published for metric, score in self.scores.items() if score.published is not None
        }
        flat |= {
            f"by_{side}_support": [band._asdict() for band in bands] for side, bands in self.support.items()
        }
        r_hats = [split.r_hat for split in self.convergence if split.r_hat is not None]
        flat |= {"r_hat": max(r_hats, default=None), "warning": self.warning or None}
        flat |= {"uses_times": self.uses_times, "tuning": self.tuning and self.tuning.model_dump(mode="json")}
        return flat | {"published": published, "settings": self.settings}


@dataclass(frozen=True)
class Curve:
    """On the first split: a fit to its training ratings, scored on its validation ratings."""

    name: str
    metric: str
    iterations: list[int]
    training: list[float] | None
    held_out: list[float]


@dataclass(frozen=True, kw_only=True)
class SplitCounts:
    name: str
    test_ratings: int
    unknown_users: int
    unknown_items: int
    """These two count test ratings."""
    relevant_users: int | None
    """Those over whom list metrics are taken."""
    tuned_on: int = 0
    set_aside: int = 0
    trained_on: int = 0
    """These three are not scored: the tuner scored them, the protocol leaves them out, or a saved model saw them."""


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    """The ratings, and the splits that were made of them. Totals are over the splits, unless all test one set."""

    name: str
    caveat: str
    checksum: str
    kind: str
    ratings: int
    filter: dict[str, Any]
    protocol: str
    seeds: list[int]
    test_ratings: int
    unknown_users: int
    unknown_items: int
    tests_one_set: bool
    splits: list[SplitCounts]


@dataclass(frozen=True)
class Evaluation:
    config: dict[str, Any]
    data: DataSummary
    results: list[Result]
    comparisons: list[Comparison] = field(repr=False)
    details: Details = field(repr=False)
    curves: list[Curve] = field(default_factory=list, repr=False)

    @property
    def title(self) -> str:
        job = "Rating prediction" if len(self.having("rmse")) == len(self.results) else "Top-N lists"
        title = self.config.get("title") or f"{job} on {self.data.name}"
        return f"{title} ({self.data.caveat})" if self.data.caveat else title

    @property
    def ranking(self) -> RankingSettings | None:
        return RankingSettings(**self.config["ranking"]) if "ranking" in self.config else None

    def _repr_html_(self) -> str:
        """For a notebook."""
        rows = {
            result.name: {
                metric: f"{score.mean:.4f}"
                + (f" ± {score.interval[1] - score.mean:.4f}" if score.interval else "")
                for metric, score in result.scores.items()
            }
            for result in self.results
        }
        table = pd.DataFrame.from_dict(rows, orient="index").to_html(na_rep="")
        return f"<p><b>{html.escape(self.title)}</b>, with 95% intervals</p>\n{table}"

    def having(self, metric: str) -> list[Result]:
        return [result for result in self.results if metric in result.scores]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": 1,
            "title": self.title,
            "results": [result.to_dict() for result in self.results],
            "comparisons": [vars(comparison).copy() for comparison in self.comparisons],
            "curves": list(map(asdict, self.curves)),
            "data": asdict(self.data),
            "config": self.config,
            "versions": versions(),
        }

    def user_scores(self) -> pd.DataFrame:
        """A row for each model, split and tested user."""
        return self.details.user_scores()

    def test_predictions(self) -> pd.DataFrame:
        """A row for each test rating of each split, for each model that predicts ratings."""
        return self.details.test_predictions()

    def to_frame(self) -> pd.DataFrame:
        """A row for each model: each metric's mean, interval, range over the splits and published value."""
        rows = []
        for result in self.results:
            row: dict[str, Any] = {"name": result.name, "model": result.model}
            for metric, score in result.scores.items():
                figures = score.mean, *(score.interval or (None, None)), *score.range, score.published
                suffixes = "", "_low", "_high", "_min", "_max", "_published"
                row |= {metric + suffix: figure for suffix, figure in zip(suffixes, figures, strict=True)}
            rows.append(row)
        return pd.DataFrame(rows)
