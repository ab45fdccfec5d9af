"""Rating prediction: fit, compare and use models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plsa_cli.errors import PlsaError

if TYPE_CHECKING:
    from plsa_cli.api import (
        Evaluation,
        Evaluations,
        Recommender,
        Tuning,
        Tunings,
        describe,
        download,
        evaluate,
        fit,
        load,
        score,
        split,
        train,
        tune,
    )

__version__ = "0.2.0"

__all__ = [
    "Evaluation",
    "Evaluations",
    "PlsaError",
    "Recommender",
    "Tuning",
    "Tunings",
    "describe",
    "download",
    "evaluate",
    "fit",
    "load",
    "score",
    "split",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `plsa --help` needs no numerical library."""
    if name in __all__:
        return getattr(import_module("plsa_cli.api"), name)
    raise AttributeError(f"module 'plsa_cli' has no attribute '{name}'")
