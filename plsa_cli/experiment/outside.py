"""A researcher's own model: a class with `fit` and `predict`, named as `module:Class`."""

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
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.errors import PlsaError
from plsa_cli.models import registry
from plsa_cli.models.base import Model, Query
from plsa_cli.models.settings import Settings
from plsa_cli.models.table import Table

ONE_AT_A_TIME = threading.RLock()
"""Their code may use the global random generators, or not be safe in threads."""


def is_outside(model: str) -> bool:
    return ":" in model


def create(model: str, settings: dict[str, Any], where: str | None = None) -> Model:
    return OutsideModel(model, settings) if is_outside(model) else registry.create(model, settings, where)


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
        str(Path(__file__).parents[1]),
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


class OutsideModel(Model[_AnySettings]):
    """It gets the frames, the clipping and the top-N lists that our own models get."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        super().__init__(_AnySettings.parse(settings, name))
        vars(self)["name"] = name
        self.kind: Any = getattr(module_of(name), name.rpartition(":")[2], object)
        if not all(callable(getattr(self.kind, method, None)) for method in ("fit", "predict")):
            raise PlsaError(f"{name} should name a class with the methods fit(ratings) and predict(pairs).")
        with _their_code(name):
            inspect.signature(self.kind).bind(**self._arguments(0))

    def _arguments(self, seed: int) -> dict[str, Any]:
        return ({"seed": seed} if "seed" in inspect.signature(self.kind).parameters else {}) | dict(
            self.settings
        )

    @staticmethod
    def _frame(pairs: Pairs) -> Any:
        return pairs.to_frame().astype({"user": str, "item": str})

    def fit(self, ratings: Ratings, seed: int = 0, validation: Array | None = None) -> Self:
        super().fit(ratings, seed)
        with _their_code(self.name):
            states = random.getstate(), np.random.get_state()
            random.seed(seed)
            np.random.seed(seed)
            try:
                self.theirs = self.kind(**self._arguments(seed))
                self.theirs.fit(self._frame(ratings))
            finally:
                random.setstate(states[0])
                np.random.set_state(states[1])
        return self

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        """The class is fitted on the ratings as they were read, not on indices."""

    def _ask(self, pairs: Pairs) -> Array:
        with _their_code(self.name):
            answer = self.theirs.predict(self._frame(pairs))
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
        return predictions

    def predict(self, pairs: Pairs | Query) -> Array:
        assert isinstance(pairs, Pairs)
        return self._ask(pairs).clip(self.training.low, self.training.high)

    def _score(self, query: Query) -> Array:
        user_ids, item_ids = (np.append(ids, "") for ids in (self.user_ids, self.item_ids))
        times = query.times if len(query.times) else None
        pairs = Pairs(
            name="", user_ids=user_ids, item_ids=item_ids, users=query.users, items=query.items, times=times
        )
        return self.training.standardised(self._ask(pairs))
