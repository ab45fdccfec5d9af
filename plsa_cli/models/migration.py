"""Model files of format version 1, and configs from the same release, in today's terms."""

from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows, offsets
from plsa_cli.models.distribution import Histogram

_BIASES = {"user_shrinkage": None, "item_shrinkage": None, "popularity_prior": True}
_BIAS_PENALTIES = {"user_bias_penalty": 0.0, "item_bias_penalty": 0.0}
_KNN = _BIASES | {"neighbours": 20, "shrinkage": 400.0, "similarity": "pearson-baseline", "damping": 0.1}
_LEARNED = {"neighbours": 400, "shrinkage": 1e3, "learning_rate": 0.22, "penalty": 0.002, "damping": 30.0}
_START = {
    "start": "random",
    "start_deviation": 0.01,
    "method": "sgd",
    "learning_rate": 0.032,
    "tolerance": 0.0,
}
_FACTORS = _START | {
    "factors": 96,
    "item_penalty": 0.05,
    "user_penalty": 0.04,
    "factor_shrinkage": 2.0,
    "max_iterations": 30,
}
_BIASED = _FACTORS | _BIASES | _BIAS_PENALTIES
_IMPLICIT = _BIASED | {"factor_shrinkage": 3.5, "implicit_penalty": 30.0}
_TIME = {"day_shrinkage": 20.0, "bin_shrinkage": 100.0, "drift_shrinkage": 20.0, "moving_shrinkage": 150.0}
_DEFAULT_MEMBERS = [
    {"model": "baseline", **_BIASES, "popularity_prior": False, "max_iterations": 10, "tolerance": 1e-4},
    {"model": "knn-baseline", **_KNN, "over": "items"},
    {"model": "knn-baseline", **_KNN, "over": "users"},
    {"model": "learned-knn", **_BIASES, **_LEARNED, "max_iterations": 10, "tolerance": 0.0},
    {"model": "factors", **_FACTORS},
    {"model": "biased-factors", **_BIASED},
    {"model": "implicit-factors", **_IMPLICIT},
    {"model": "time-factors", **_IMPLICIT, **_TIME, "moving_factors": True}
    | {"factors": 128, "learning_rate": 0.026, "max_iterations": 40},
]
"""What `members: null` meant."""


def drop_idle_settings(model: str, settings: dict[str, Any]) -> None:
    """`factors` took five settings for the biases that it does not have."""
    for key in (*_BIASES, *_BIAS_PENALTIES) if model.lower() == "factors" else ():
        settings.pop(key, None)


def _describe_the_users(arrays: dict[str, Array], prefix: str) -> None:
    """`bayes-factors` sampled its newcomers from a last draw. Their prior now comes from the trained users."""
    from plsa_cli.models.bayes.newcomers import NewcomerPrior

    biases, noise = arrays[prefix + "user_biases"], arrays[prefix + "noise_variance"]
    factors = arrays[prefix + "user_factors"], arrays[prefix + "item_factors"]
    counts, items = arrays["user_counts"], arrays["rated_items"]
    # The file has not been checked yet, and kernels check no bounds.
    if (
        counts.min() < 0
        or counts.sum() != len(items)
        or not 0 <= items.min() <= items.max() < len(factors[1])
    ):
        raise ValueError("it is unclear who rated what")
    arrays |= NewcomerPrior.of(biases, factors, Rows(offsets(counts), items, items), noise).by_key(prefix)


def _by_chain(history: list[float], chains: int) -> list[list[float]]:
    """The chains' histories were joined. Under a tolerance their lengths may differ, and they stay joined."""
    if not history:
        return []
    return [history] if len(history) % chains else np.reshape(history, (chains, -1)).tolist()


def from_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    settings = header["settings"]
    for own in settings, *(settings.get("members") or []):
        drop_idle_settings(own.get("model", header["model"]), own)
    header["convergence"] = {"histories": _by_chain(header.pop("history"), settings.get("chains", 1))}
    # Only the neighbour models held the ratings, and each member of a blend had its own copy.
    values = next((array for key, array in arrays.items() if key.endswith("rated_values")), None)
    header["holds"] = [] if values is None else ["values"]
    if values is not None:
        arrays["rated_values"] = values
    for key in [key for key in arrays if key.endswith("last_item_vectors")]:
        _describe_the_users(arrays, prefix := key.removesuffix("last_item_vectors"))
        arrays[prefix + "variance_scales"] = np.ones(2, np.float32)
    for key in [key for key in arrays if key.endswith("variance_weights")]:
        arrays[key] = np.append(arrays[key], np.zeros(3, np.float32))  # Three terms have been added.
    for key in [key for key in arrays if key.endswith(("variance_weights", "variance_scales"))]:
        arrays |= Histogram.empty().by_key(key.rpartition("variance_")[0])
    if header["model"] == "blend":
        settings["members"] = settings["members"] or _DEFAULT_MEMBERS
        arrays["user_support_edges"] = np.array([10, 40, 160])
        arrays["item_support_edges"] = np.array([10, 100])
    for name, own in [
        (header["model"], settings),
        *((own["model"], own) for own in settings.get("members", [])),
    ]:
        if name == "bayes-factors":
            own["residual_neighbours"] = False
        if name == "prior-plsa":
            own["momentum"] = 0.0
