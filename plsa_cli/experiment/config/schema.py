"""What a run is: the data, the split and the models."""

import copy
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast

from pydantic import AfterValidator, Field, field_validator, model_validator

from plsa_cli.data.filters import Filter
from plsa_cli.data.reading.options import Reading, ReadingOptions
from plsa_cli.data.splits import SplitSettings
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.evaluation.ranking import BY_USER
from plsa_cli.experiment.external import classes
from plsa_cli.models import registry
from plsa_cli.models.contract import Iterative
from plsa_cli.schema import Schema

PREDICTIONS = "predictions"
"""The model of an entry that is a file of predictions, and the key that names the file."""
SOURCE_KEYS = "dataset", "test", "probe", "items", "tuned_on"


def _source(source: Any) -> Any:
    if isinstance(source, int | float | bytes | list | date):
        raise ValueError("should be the name of a known set or a path")
    return str(source) if isinstance(source, Path) else source


Source = Annotated[Any, AfterValidator(_source)]


class Entry(NamedTuple):
    """A row of the table: its label, its model, and every setting."""

    name: str
    model: str
    settings: dict[str, Any]


class Published(Schema):
    rmse: float | None = None
    mae: float | None = None


class TuneSettings(Schema):
    method: Literal["grid", "random", "optuna"] = "grid"
    metric: str | None = Field(None, description="None is nDCG if the config has a ranking, and else RMSE.")
    trials: int = Field(40, ge=1, le=10_000, description="For random and optuna.")
    search: dict[str, dict[str, Annotated[list[Any], Field(min_length=1, max_length=100)]]] = {}

    @field_validator("metric")
    @classmethod
    def _known(cls, metric: str | None) -> str | None:
        name, at, k = (metric or "rmse").lower().partition("@")
        if name not in (choices := ["rmse", "mae", *BY_USER]):
            raise ValueError(f"there is no metric '{name}' to tune for. {suggest(name, choices)[:-1]}")
        if at and not (name in BY_USER and k.isdecimal() and 1 <= int(k) <= 1000):
            raise ValueError("only a list metric takes a length, from 1 to 1000, as in ndcg@10")
        return metric and metric.lower()


class TuningRecord(Schema):
    """How a model's settings were chosen."""

    dataset: str
    metric: str
    method: str
    budget: int | None = None
    """The trials that it was allowed beside its own settings. A grid has no such bound."""
    tried: int
    space: dict[str, list[Any]] = {}
    choice: dict[str, Any] = {}
    edges: list[str] = []
    """The settings whose best value is the lowest or the highest that was tried."""

    def holds_for(self, entry: Entry) -> bool:
        return all(entry.settings.get(key, classes.DEFAULT) == value for key, value in self.choice.items())


Length = Annotated[int, Field(ge=1, le=1000)]


class RankingSettings(Schema):
    k: Length | Annotated[list[Length], Field(min_length=1, max_length=10)] = 10
    threshold: float | None = None
    """The lowest relevant rating. None is three quarters up the scale: 4 of 5 stars. Every event is relevant."""

    @field_validator("k", mode="before")
    @classmethod
    def _listed(cls, k: Any) -> Any:
        lengths = k.replace(",", " ").split() if isinstance(k, str) else k
        for length in lengths if isinstance(lengths, list | tuple) else [lengths]:
            if not (str(length).isdecimal() and 1 <= int(length) <= 1000):
                raise ValueError("give lengths from 1 to 1000, as in --top 10,20")
        return lengths[0] if isinstance(lengths, list | tuple) and len(lengths) == 1 else lengths

    @property
    def lengths(self) -> list[int]:
        return [self.k] if isinstance(self.k, int) else list(dict.fromkeys(self.k))

    def key(self, metric: str, k: int) -> str:
        """A metric's name in results."""
        return metric if len(self.lengths) == 1 else f"{metric}@{k}"

    def on_scale(self, low: float, high: float, events: bool) -> "RankingSettings":
        threshold = low + 0.75 * (high - low) if self.threshold is None else self.threshold
        return self.model_copy(update={"threshold": None if events else threshold})


class Config(Reading):
    title: str | None = None
    dataset: Source = None
    test: Source = None
    probe: Source = None
    items: Source = None
    filter: Filter | None = None
    split: SplitSettings = SplitSettings()
    models: dict[str, dict[str, Any]] = Field({}, max_length=200)
    published: dict[str, Published] = {}
    ranking: RankingSettings | None = None
    tune: TuneSettings = TuneSettings()
    curves: bool | dict[str, dict[str, Any]] = False
    """Draw learning curves: of the iterative models above, or of these."""
    tuned: dict[str, TuningRecord] = {}
    tuned_on: Source = Field(None, description="A file of the pairs that the tuner scored.")

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        if self.dataset is None:
            raise ValueError("no ratings are named. Give --dataset, or a config with the key dataset")
        if isinstance(self.dataset, dict):
            raise ValueError("dataset: should be the name of a known set, a path or a data frame")
        if self.test is not None and self.probe is not None:
            raise ValueError("give test or probe, not both")
        for key, names in ("published", self.published), ("tune.search", self.tune.search):
            for name in names.keys() - self.models.keys():
                raise ValueError(f"{key}: no model is labelled '{name}'. {suggest(name, self.models)[:-1]}")
        return self

    def entries(self) -> list[Entry]:
        """The models, with their settings checked and completed."""
        return [_entry(name, dict(spec)) for name, spec in self.models.items()]

    def curve_entries(self) -> list[Entry]:
        def is_iterative(entry: Entry) -> bool:
            return entry.model in registry.MODELS and issubclass(registry.kind_of(entry.model), Iterative)

        if isinstance(self.curves, bool):
            entries = list(filter(is_iterative, self.entries())) if self.curves else []
        else:
            entries = [_entry(name, dict(spec)) for name, spec in self.curves.items()]
        if self.curves and not (entries and all(map(is_iterative, entries))):
            wrong = "".join(f" {entry.name} is not one." for entry in entries if not is_iterative(entry))
            raise PlsaError(
                f"curves takes iterative models: {', '.join(registry.names_with(Iterative))}.{wrong}"
            )
        return entries

    @property
    def reading(self) -> ReadingOptions:
        return cast(ReadingOptions, {key: getattr(self, key) for key in Reading.model_fields})

    def inputs(self) -> list[Any]:
        return [getattr(self, key) for key in SOURCE_KEYS] + [
            spec.get(PREDICTIONS) for spec in self.models.values()
        ]

    def recorded(self) -> dict[str, Any]:
        """As plain data with nothing left to defaults, to stand beside results and to be run again."""
        plain = self.model_dump(mode="json", exclude_none=True, exclude={*SOURCE_KEYS, "tune", "models"})
        sources = {key: getattr(self, key) for key in SOURCE_KEYS if getattr(self, key) is not None}
        plain |= {
            key: source if isinstance(source, str) else "(in memory)" for key, source in sources.items()
        }
        if not isinstance(self.dataset, str):
            del plain["dataset"]  # Whoever runs it again is then asked for --dataset.
        entries = self.entries()
        plain["models"] = {name: {"model": model, **settings} for name, model, settings in entries}
        plain["tuned"] = {
            entry.name: self.tuned[entry.name].model_dump(mode="json")
            for entry in entries
            if entry.name in self.tuned and self.tuned[entry.name].holds_for(entry)
        }
        plain["split"] = self.split.in_use()
        return {key: plain[key] for key in ("title", "dataset", *Config.model_fields) if plain.get(key)}


def copied(values: Mapping[str, Any]) -> dict[str, Any]:
    """A config's keys, with nothing shared but the data."""
    return {
        key: value if key in (*SOURCE_KEYS, "datasets") else copy.deepcopy(value)
        for key, value in values.items()
    }


def labelled_models(models: Any, where: str) -> dict[str, dict[str, Any]]:
    """Write out the short forms: a list of names, `label: name`, and a label that is the model's name."""
    if isinstance(models, list) and all(isinstance(name, str | type) for name in models):
        models = {getattr(name, "__name__", name): name for name in models}
    if not isinstance(models, Mapping):
        raise PlsaError(f"{where}: models should be a list of names, or labels with settings.")
    written_out = {}
    for label, spec in models.items():
        if not isinstance(spec, Mapping | str | type | None):
            raise PlsaError(f"{where}: models.{label} should be settings, such as {{model: pop}}.")
        settings = {"model": spec} if isinstance(spec, str | type) else copy.deepcopy(dict(spec or {}))
        written_out[str(label)] = {"model": PREDICTIONS if PREDICTIONS in settings else str(label)} | settings
        classes.specs_in(written_out[str(label)])
    return written_out


def _entry(name: str, spec: dict[str, Any]) -> Entry:
    where = name if spec["model"] == name else f"models.{name}"
    kind = str(spec.pop("model"))
    if kind == PREDICTIONS:
        if spec.keys() != {PREDICTIONS} or not isinstance(spec[PREDICTIONS], str):
            raise PlsaError(
                f"{where}: a file of predictions is given as {{predictions: PATH}}, with no settings."
            )
        return Entry(name, kind, spec)
    recipe = classes.recipe_of(kind, spec, where)
    return Entry(name, recipe.kind.name, recipe.settings.model_dump(mode="json"))
