"""A researcher's own model: a class with `fit`, and `predict` or `rank`, named as `module:Class`."""

import copy
import importlib
import inspect
import random
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Pairs
from plsa_cli.errors import PlsaError
from plsa_cli.models.blend import Blend, BlendSettings
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.index import Query
from plsa_cli.models.model import Recipe
from plsa_cli.models.settings import Settings
from plsa_cli.models.table import Table

ONE_AT_A_TIME = threading.RLock()
"""Their code may use the global random generators, or not be safe in threads."""
DEFAULT = "(default)"
"""Stands in a search for leaving a setting to the class."""
_GIVEN: dict[str, type] = {}


def is_outside(model: str) -> bool:
    return ":" in model


def name_of(model: Any) -> Any:
    """A class is known by its name from here on. Anything else stays as it is."""
    if not isinstance(model, type):
        return model
    name = f"{model.__module__}:{model.__qualname__}"
    _GIVEN[name] = model
    return name


def specs_in(spec: dict[str, Any]) -> list[dict[str, Any]]:
    """A model's settings and those of a blend's members, with short forms written out in place."""
    spec["model"] = name_of(spec["model"])
    if str(spec["model"]).lower() != Blend.name or not isinstance(spec.get("members"), list | tuple):
        return [spec]
    spec["members"] = [dict(own) if isinstance(own, Mapping) else {"model": own} for own in spec["members"]]
    for member in spec["members"]:
        member["model"] = name_of(member.get("model", ""))
    return [spec, *spec["members"]]


def named_in(model: str, settings: dict[str, Any]) -> list[str]:
    """The users' classes that a model is, or holds."""
    return [name for spec in specs_in({"model": model, **settings}) if is_outside(name := str(spec["model"]))]


def defaults_of(model: str) -> dict[str, Any]:
    """Of the constructor's parameters. A default that a config cannot hold is DEFAULT."""
    parameters = inspect.signature(kind_of(model).theirs).parameters.values()
    return {
        each.name: each.default if type(each.default) in (int, float, str, bool, type(None)) else DEFAULT
        for each in parameters
        if each.name != "seed" and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }


def kind_of(name: str) -> type["Outside"]:
    theirs = _GIVEN.get(name) or getattr(module_of(name), name.rpartition(":")[2], object)
    bases = tuple(
        base for method, base in (("predict", Predicting), ("rank", Ranking)) if hasattr(theirs, method)
    )
    if not (bases and hasattr(theirs, "fit")):
        raise PlsaError(
            f"{name} should name a class with the methods fit(ratings), and predict(pairs) or rank(users, items)."
        )
    return type("Theirs", bases, {"name": name, "theirs": theirs})


def recipe_of(model: str, settings: dict[str, Any], where: str | None = None) -> Recipe:
    if not is_outside(model):
        if not named_in(model, settings):
            return Recipe.of(model, settings, where)
        spec, *_ = specs_in({"model": model, **settings})
        return Recipe(
            Blend, _OpenBlendSettings.parse(settings | {"members": spec["members"]}, where or model)
        )
    kind, parsed = kind_of(model), _AnySettings.parse(settings, model)
    with _their_code(model):
        inspect.signature(kind.theirs).bind(**kind.arguments(parsed, 0))
    return Recipe(kind, parsed)


class _OpenBlendSettings(BlendSettings):
    @staticmethod
    def member_recipe(name: str, settings: dict[str, Any]) -> Recipe:
        return recipe_of(name, settings)


@contextmanager
def _their_code(name: str) -> Iterator[None]:
    try:
        with ONE_AT_A_TIME:
            yield
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__)[2:] if _is_own(frame.filename)]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise PlsaError(f"{name} failed{place}: {type(error).__name__}: {error}") from error


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _is_own(file: str) -> bool:
    """Whether a source file is the user's, and not Python's, a library's or ours."""
    others = (
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
        str(Path(__file__).parents[2]),
    )
    return file.endswith(".py") and not file.startswith(others)


def module_of(name: str) -> ModuleType:
    """`name` is `module:Class`, looked for in the current folder too, or `path/to/module.py:Class`."""
    place = name.rpartition(":")[0]
    folder, module = (Path(place).parent, Path(place).stem) if place.endswith(".py") else (Path(), place)
    with _their_code(name):
        if str(folder.resolve()) not in sys.path:
            sys.path.append(str(folder.resolve()))
        importlib.invalidate_caches()
        found = importlib.import_module(module)
    if (
        place.endswith(".py")
        and Path(getattr(found, "__file__", None) or "").resolve() != Path(place).resolve()
    ):
        raise PlsaError(f"{name}: another module is already called '{module}'. Rename the file.")
    return found


class _AnySettings(Settings):
    model_config = ConfigDict(extra="allow")

    @property
    def uses_times(self) -> bool:
        return True


def _frame(pairs: Pairs) -> pd.DataFrame:
    return pairs.to_frame().astype({"user": str, "item": str})


class Outside(Parameters):
    """It gets the frames, the clipping and the top-N lists that our own models get."""

    theirs: ClassVar[Any]
    fitted: Any
    ratings: pd.DataFrame

    @classmethod
    def arguments(cls, settings: Settings, seed: int) -> dict[str, Any]:
        return ({"seed": seed} if "seed" in inspect.signature(cls.theirs).parameters else {}) | dict(settings)

    @classmethod
    def takes_events(cls, settings: Settings) -> bool:
        return hasattr(cls.theirs, "rank")

    @classmethod
    def _fitted_to(cls, settings: Settings, ratings: pd.DataFrame, seed: int) -> Any:
        with _their_code(cls.name), _seeded(seed):
            fitted = cls.theirs(**cls.arguments(settings, seed))
            fitted.fit(ratings.copy())
        return fitted

    @classmethod
    def fit(cls, settings: Settings, table: Table, rng: np.random.Generator) -> Self:
        ratings = _frame(table.as_ratings())
        fitted = cls._fitted_to(settings, ratings, table.index.training.seed)
        return cls(settings=settings, index=table.index, fitted=fitted, ratings=ratings)

    def fold_in(self, table: Table, rng: np.random.Generator) -> Self:
        """By the class's own `fold_in`, on a copy. A class without one is fitted again, with the newcomers."""
        theirs, seed = _frame(table.as_ratings()), table.index.training.seed
        if "count" in self.ratings and "count" not in theirs:
            theirs.insert(2, "count", 1.0)
        if not hasattr(self.theirs, "fold_in"):
            others = self.ratings[~self.ratings.user.isin(theirs.user)]
            both = pd.concat([others, theirs.reindex(columns=others.columns)], ignore_index=True)
            return replace(self, index=table.index, fitted=self._fitted_to(self.settings, both, seed))
        with _their_code(self.name), _seeded(seed):
            fitted = copy.deepcopy(self.fitted)
            fitted.fold_in(theirs)
        return replace(self, index=table.index, fitted=fitted)


class Predicting(Outside):
    def score(self, query: Query) -> Array:
        pairs, training = self.index.pairs_of(query), self.index.training
        with _their_code(self.name):
            answer = self.fitted.predict(_frame(pairs))
            if (
                isinstance(answer, pd.Series)
                and answer.index.is_unique
                and answer.index.isin(range(len(pairs))).all()
            ):
                answer = answer.sort_index()  # Sorting and grouping reorder the rows, and keep their index.
            predictions = np.asarray(answer, float)
        if predictions.shape != (len(pairs),) or not np.isfinite(predictions).all():
            raise PlsaError(
                f"{self.name}.predict must return one finite number for each of the {len(pairs):,} pairs, "
                "also those with an unknown user or item."
            )
        return (predictions - training.mean) / (training.spread or 1)


class Ranking(Outside):
    def ranker(self) -> Ranker:
        from scipy.stats import rankdata

        user_ids, items = np.append(self.index.user_ids, ""), pd.Index(self.index.item_ids, dtype=str)

        def scores(users: Array) -> Array:
            with _their_code(self.name):
                answer = self.fitted.rank(pd.Index(user_ids[users], dtype=str), items)
                if isinstance(answer, pd.DataFrame) and answer.columns.isin(items).all():
                    answer = answer.reindex(columns=items)
                answer = np.asarray(answer, float)
            if answer.shape != (len(users), len(items)) or np.isnan(answer).any():
                raise PlsaError(
                    f"{self.name}.rank must return a number, not NaN, for each of {len(users):,} users (the rows) and "
                    f"{len(items):,} items (the columns). An unknown user has the id ''."
                )
            # Lists are made in float32, which would merge scores such as timestamps. Their ranks stay apart.
            return np.pad(rankdata(answer, "dense", axis=1), ((0, 0), (0, 1)))

        return Ranker(scores, are_ratings=False)
