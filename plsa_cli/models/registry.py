"""The table of models. The command line, configs, tuning, saving and the contract tests follow from it."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from plsa_cli.errors import PlsaError, suggest

if TYPE_CHECKING:
    from plsa_cli.models.base import Model

DEFAULT_MODEL = "prior-plsa"

# A family's module is imported when it is first needed, which keeps every command quick to start.
MODELS = {
    "global-mean": "means:GlobalMean",
    "user-mean": "means:UserMean",
    "pop": "means:Pop",
    "most-rated": "means:MostRated",
    "baseline": "baseline:Baseline",
    "knn": "neighbours:Knn",
    "knn-baseline": "neighbours:KnnBaseline",
    "learned-knn": "neighbours:LearnedKnn",
    "factors": "factors:Factors",
    "biased-factors": "factors:BiasedFactors",
    "implicit-factors": "factors:ImplicitFactors",
    "time-factors": "factors:TimeFactors",
    "blend": "blend:Blend",
    "bayes-factors": "bayes:BayesFactors",
    "plsa": "plsa:Plsa",
    "prior-plsa": "plsa:PriorPlsa",
}


def model_type(name: str, where: str = "model") -> type["Model"]:
    if name.lower() not in MODELS:
        raise PlsaError(f"{where}: there is no model '{name}'. {suggest(name, MODELS)}")
    module, _, kind = MODELS[name.lower()].partition(":")
    return getattr(import_module(f"{__package__}.{module}"), kind)


def create(name: str, settings: Mapping[str, Any] | None = None, where: str | None = None) -> "Model":
    """An unfitted model. `where` says, in a message, whose settings these are."""
    kind = model_type(name, where or "model")
    return kind(kind.settings_type.parse(dict(settings or {}), where or name))
