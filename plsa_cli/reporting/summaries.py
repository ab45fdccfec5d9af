"""The facts that `describe` gives."""

from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.reading.times import as_day
from plsa_cli.models.contract import HasCommunities
from plsa_cli.models.model import Model
from plsa_cli.progress import printable
from plsa_cli.reporting.formats import ResultTable

_MOST_LEVELS_SHOWN = 21


def _spread(indices: Array) -> dict[str, float]:
    counts = np.bincount(indices)
    counts = counts[counts > 0]
    return {"least": int(counts.min()), "median": float(np.median(counts)), "most": int(counts.max())}


def of_ratings(ratings: Ratings) -> dict[str, Any]:
    ratings = ratings.compact()
    density = len(ratings) / len(ratings.user_ids) / len(ratings.item_ids)
    facts: dict[str, Any] = {
        "dataset": ratings.name,
        "caveat": ratings.caveat,
        "kind": "events" if ratings.events else "ratings",
        "ratings": len(ratings),
        "users": len(ratings.user_ids),
        "items": len(ratings.item_ids),
        "scale": list(ratings.bounds),
        "mean": float(ratings.values.mean()),
        "deviation": float(ratings.values.std()),
        "density": density,
        "sparsity": 1 - density,
        "ratings_per_user": _spread(ratings.users),
        "ratings_per_item": _spread(ratings.items),
    }
    levels, counts = np.unique(ratings.values, return_counts=True)
    if ratings.events:
        facts = {key: value for key, value in facts.items() if key not in ("scale", "mean", "deviation")}
        facts["events"] = float(ratings.values.sum())
    elif len(levels) <= _MOST_LEVELS_SHOWN:
        facts["ratings_by_value"] = {
            f"{level:.15g}": int(count) for level, count in zip(levels, counts, strict=True)
        }
    if ratings.times is not None and not np.isnan(ratings.times).all():
        ends = [float(np.nanmin(ratings.times)), float(np.nanmax(ratings.times))]
        facts |= {"seconds": ends} if ratings.counts_from_zero else {"dates": list(map(as_day, ends))}
    return facts | {"checksum": ratings.checksum}


def of_model(model: Model, top: int) -> dict[str, Any]:
    index, parameters = model.index, model.parameters
    facts: dict[str, Any] = {
        "model": model.name,
        "dataset": index.training.dataset,
        "caveat": index.training.caveat,
        "kind": "events" if index.training.events else "ratings",
        "ratings": len(index.rated_items),
        "users": len(index.user_ids),
        "items": len(index.item_ids),
        "scale": [index.training.low, index.training.high],
        "seed": index.training.seed,
        "settings": model.settings.model_dump(mode="json"),
    }
    if index.training.events:
        del facts["scale"]
        if model.name == "auto":  # Its settings are those of the rating model, which it lacks here.
            facts["settings"] = {}
    if index.training.updated:
        facts |= {"updated": index.training.updated, "fit_due": model.is_due_for_a_fit}
    if parameters.members:
        facts["members"] = ", ".join(member.name for member in parameters.members)
    if histories := parameters.convergence.histories:
        facts |= {"iterations": max(map(len, histories)), "histories": histories}
    if parameters.convergence.r_hat is not None:
        facts["r_hat"] = parameters.convergence.r_hat
    if parameters.convergence.shortfall:
        facts["warning"] = parameters.convergence.shortfall
    if isinstance(parameters, HasCommunities):
        facts["communities"] = [
            {
                "users": round(float(size), 1),
                "share": float(size / len(index.user_ids)),
                "items": [index.titles.get(item, item) for item in index.item_ids[items]],
            }
            for size, items in parameters.communities(top)
        ]
    return facts


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_spelt(each)}" for key, each in value.items())
    if isinstance(value, list):
        return " to ".join(map(_spelt, value))
    if isinstance(value, float):
        return f"{value:,.6g}"
    return f"{value:,}" if type(value) is int else printable(str(value))


def as_table(facts: dict[str, Any]) -> ResultTable:
    shown = {
        key: value
        for key, value in facts.items()
        if key not in ("model", "communities", "histories") and value not in ("", {})
    }
    return ResultTable(
        facts["model"], ["", ""], [[key, _spelt(value)] for key, value in shown.items()], text_columns=2
    )


def as_text(facts: dict[str, Any]) -> str:
    lines = []
    for key, value in facts.items():
        if key == "communities":
            for number, community in enumerate(value, 1):
                lines += [
                    "",
                    f"Community {number}: {community['users']:,.0f} users ({community['share']:.1%})",
                ]
                lines += [f"  {printable(title)}" for title in community["items"]]
        elif key == "settings":
            lines += ["settings"] * bool(value) + [
                f"  {name}: {printable(str(setting))}" for name, setting in value.items()
            ]
        elif value != "" and key != "histories":
            lines.append(f"{key.replace('_', ' '):18}{_spelt(value)}")
    return "\n".join(lines)
