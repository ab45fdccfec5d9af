"""A researcher's own model: a class with `fit`, and `predict` or `rank`, named as `module:Class`."""

import importlib
import inspect
import random
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Pairs
from plsa_cli.errors import PlsaError
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.index import Query
from plsa_cli.models.model import Recipe
from plsa_cli.models.settings import Settings
from plsa_cli.models.table import Table

ONE_AT_A_TIME = threading.RLock()
"""Their code may use the global random generators, or not be safe in threads."""


def is_outside(model: str) -> bool:
    return ":" in model


def kind_of(name: str) -> type["Outside"]:
    theirs = getattr(module_of(name), name.rpartition(":")[2], object)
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
        return Recipe.of(model, settings, where)
    kind, parsed = kind_of(model), _AnySettings.parse(settings, model)
    with _their_code(model):
        inspect.signature(kind.theirs).bind(**kind.arguments(parsed, 0))
    return Recipe(kind, parsed)


@contextmanager
def _their_code(name: str) -> Iterator[None]:
    try:
        with ONE_AT_A_TIME:
            yield
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__)[2:] if _is_own(frame.filename)]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise PlsaError(f"{name} failed{place}: {type(error).__name__}: {error}") from error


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

    @classmethod
    def arguments(cls, settings: Settings, seed: int) -> dict[str, Any]:
        return ({"seed": seed} if "seed" in inspect.signature(cls.theirs).parameters else {}) | dict(settings)

    @classmethod
    def takes_events(cls, settings: Settings) -> bool:
        return hasattr(cls.theirs, "rank")

    @classmethod
    def fit(cls, settings: Settings, table: Table, rng: np.random.Generator) -> Self:
        assert table.source is not None
        seed = table.index.training.seed
        with _their_code(cls.name):
            states = random.getstate(), np.random.get_state()
            random.seed(seed)
            np.random.seed(seed)
            try:
                fitted = cls.theirs(**cls.arguments(settings, seed))
                fitted.fit(_frame(table.source))
            finally:
                random.setstate(states[0])
                np.random.set_state(states[1])
        return cls(settings=settings, index=table.index, fitted=fitted)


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
