"""The results of a config with `datasets`."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from plsa_cli.experiment.config.datasets import Configs, together
from plsa_cli.experiment.results import Evaluation
from plsa_cli.experiment.tune.tuning import Tuning
from plsa_cli.experiment.versions import versions


def _as_dict(by_dataset: dict[str, Any]) -> dict[str, Any]:
    parts = {label: part.to_dict() for label, part in by_dataset.items()}
    results = [{"dataset": label} | result for label, part in parts.items() for result in part["results"]]
    return {"format_version": 1, "results": results, "datasets": parts, "versions": versions()}


def _as_html(by_dataset: dict[str, Any]) -> str:
    return "\n".join(
        f"<h4>{html.escape(label)}</h4>\n{part._repr_html_()}" for label, part in by_dataset.items()
    )


@dataclass(frozen=True)
class Evaluations:
    own_title: str | None
    by_dataset: dict[str, Evaluation]

    @property
    def title(self) -> str:
        return self.own_title or "Models by data sets"

    @property
    def config(self) -> dict[str, Any]:
        return together(self.own_title, {label: part.config for label, part in self.by_dataset.items()})

    def _repr_html_(self) -> str:
        return _as_html(self.by_dataset)

    def to_dict(self) -> dict[str, Any]:
        return {"title": self.title, **_as_dict(self.by_dataset), "config": self.config}

    def stacked(self, frame_of: Callable[[Evaluation], pd.DataFrame]) -> pd.DataFrame:
        """Each data set's frame, with the column dataset in front."""
        frames = {label: frame_of(part) for label, part in self.by_dataset.items()}
        return pd.concat(frames, names=["dataset"]).reset_index(0).reset_index(drop=True)

    def to_frame(self) -> pd.DataFrame:
        return self.stacked(Evaluation.to_frame)

    def user_scores(self) -> pd.DataFrame:
        return self.stacked(Evaluation.user_scores)

    def test_predictions(self) -> pd.DataFrame:
        return self.stacked(Evaluation.test_predictions)


@dataclass(frozen=True)
class Tunings:
    title: str | None
    by_dataset: dict[str, Tuning]

    @property
    def config(self) -> Configs:
        """The tuned config, which `evaluate` takes as it is."""
        return Configs(self.title, {label: part.config for label, part in self.by_dataset.items()})

    def _repr_html_(self) -> str:
        return _as_html(self.by_dataset)

    def to_dict(self) -> dict[str, Any]:
        return _as_dict(self.by_dataset)
