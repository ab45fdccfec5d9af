"""The table of models. The command line, configs, tuning, saving and the contract tests follow from it."""

from importlib import import_module
from typing import TYPE_CHECKING

from plsa_cli.errors import PlsaError, suggest

if TYPE_CHECKING:
    from plsa_cli.models.contract import Parameters

DEFAULT_MODEL = "auto"

# A family's module is imported when it is first needed, which keeps every command quick to start.
MODELS = {
    "auto": "auto:Auto",
    "global-mean": "means:GlobalMean",
    "user-mean": "means:UserMean",
    "pop": "means:Pop",
    "most-rated": "means:MostRated",
    "baseline": "baseline:Baseline",
    "knn": "neighbours.knn:Knn",
    "knn-baseline": "neighbours.knn:KnnBaseline",
    "learned-knn": "neighbours.learned:LearnedKnn",
    "factors": "factors.model:Factors",
    "biased-factors": "factors.model:BiasedFactors",
    "implicit-factors": "factors.model:ImplicitFactors",
    "time-factors": "factors.model:TimeFactors",
    "blend": "blend:Blend",
    "bayes-factors": "bayes.model:BayesFactors",
    "plsa": "plsa.model:Plsa",
    "prior-plsa": "plsa.model:PriorPlsa",
    "ease": "lists.ease:Ease",
    "ials": "lists.ials:Ials",
    "rp3beta": "lists.rp3beta:Rp3beta",
    "list-blend": "lists.blend:ListBlend",
}


def kind_of(name: str, where: str = "model") -> type["Parameters"]:
    if name.lower() not in MODELS:
        raise PlsaError(f"{where}: there is no model '{name}'. {suggest(name, MODELS)}")
    module, _, kind = MODELS[name.lower()].partition(":")
    return getattr(import_module(f"{__package__}.{module}"), kind)


def names_with(capability: type) -> list[str]:
    return [name for name in MODELS if issubclass(kind_of(name), capability)]


def former_default(setting: str) -> str | None:
    """The upgrade step, for a setting that the default model had in version 0.1."""
    if setting not in kind_of("prior-plsa").settings_type().model_fields:
        return None
    return "The default model is now auto. Name the one that it was: --model prior-plsa, or in Python 'prior-plsa'."
