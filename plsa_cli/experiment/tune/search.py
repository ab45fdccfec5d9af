"""Searching a space of settings for the lowest score."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.errors import PlsaError
from plsa_cli.models.settings import SearchSpace

Point = dict[str, Any]
Scorer = Callable[[Sequence[Point], str], Sequence[float]]

FINAL, _FINALISTS = "final", 4
_MOST_POINTS = 10_000
_OPTUNA_BATCH = 4
"""Fixed, so that the search does not depend on the number of cores."""


class Step(NamedTuple):
    stage: str
    point: Point
    score: float


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _halve(values: Sequence[Any], whole: bool) -> list[Any]:
    """The values, and the points halfway between them: geometrically, where they are positive."""
    middles = [math.sqrt(a * b) if a > 0 else (a + b) / 2 for a, b in pairwise(values)]
    return sorted({*values, *(round(middle) if whole else float(f"{middle:.4g}") for middle in middles)})


def _around(value: Any, values: Sequence[Any], reach: int) -> list[Any]:
    if not _is_number(value):  # A setting that is left to the model has no neighbours.
        return [value]
    ordered = sorted({value, *filter(_is_number, values)})
    at = ordered.index(value)
    return ordered[max(at - reach, 0) : at + reach + 1]


class Search:
    """Starts from the model's own settings, so that it never ends with worse ones."""

    def __init__(self, start: Point, space: SearchSpace, scorer: Scorer) -> None:
        if math.prod(map(len, space.values())) > _MOST_POINTS:
            raise PlsaError(f"tune.search: a grid may have {_MOST_POINTS:,} points. List fewer values.")
        self.space, self._scorer = space, scorer
        self.steps: list[Step] = []
        self._scores: dict[str, float] = {}
        self._numeric = [key for key in space if all(map(_is_number, space[key]))]
        self._whole = {
            key: type(start[key]) in (int, str) and all(isinstance(value, int) for value in space[key])
            for key in space
        }
        self._try("start", [{key: start[key] for key in space}])

    @property
    def best(self) -> Step:
        finalists = [step for step in self.steps if step.stage == FINAL]
        return min(finalists or self.steps, key=lambda step: step.score)

    def _try(self, stage: str, points: Sequence[Point]) -> list[float]:
        names = [
            repr([float(value) if _is_number(value) else value for value in point.values()])
            for point in points
        ]
        fresh = {name: point for name, point in zip(names, points, strict=True) if name not in self._scores}
        if fresh:
            self._scores |= zip(fresh, self._scorer(list(fresh.values()), stage), strict=True)
        scores = [self._scores[name] for name in names]
        self.steps += [Step(stage, *step) for step in zip(points, scores, strict=True)]
        return scores

    def _try_grid(self, stage: str, axes: SearchSpace) -> None:
        best = self.best.point
        self._try(stage, [best | dict(zip(axes, values, strict=True)) for values in product(*axes.values())])

    def _finer(self, key: str, reach: int) -> list[Any]:
        best = self.best.point[key]
        tried = _around(best, [step.point[key] for step in self.steps], 1)
        return _around(best, _halve(tried, self._whole[key]), reach)

    def grid_and_zoom(self) -> None:
        """The paper's search: along the first setting, then a coarse grid, then finer ones around the best."""
        if not self.space:
            return
        first = next(iter(self.space))
        self._try_grid("line", {first: self.space[first]})
        near = (
            {first: _around(self.best.point[first], self.space[first], 1)} if first in self._numeric else {}
        )
        self._try_grid("grid", {**self.space, **near})
        self._try_grid("zoom", {key: self._finer(key, 1) for key in self._numeric[:4]})
        if len(self._numeric) > 1:
            # The best point's neighbours on the zoom's grid are the edges of this plane.
            self._try_grid("plane", {key: self._finer(key, 2) for key in self._numeric[:2]})

    def random(self, trials: int, seed: int) -> None:
        """A Latin hypercube, between the lowest and the highest value listed for a setting."""
        rng = np.random.default_rng(seed)
        shares = {key: (rng.permutation(trials) + rng.random(trials)) / trials for key in self.space}
        points = [{key: self._at(key, float(shares[key][at])) for key in self.space} for at in range(trials)]
        self._try("random", points if self.space else [])

    def decide_among_best(self) -> None:
        """Score the best few again, for a scorer that takes short cuts in all other stages."""
        ranked = {repr(step.point): step.point for step in sorted(self.steps, key=lambda step: step.score)}
        points = list(ranked.values())[:_FINALISTS]
        self.steps += [Step(FINAL, *step) for step in zip(points, self._scorer(points, FINAL), strict=True)]

    def _at(self, key: str, share: float) -> Any:
        """The value that lies this share of the way through a setting's range: geometrically, if that is positive."""
        values = self.space[key]
        if key not in self._numeric:
            return values[int(share * len(values))]
        low, high = min(values), max(values)
        value = low * (high / low) ** share if low > 0 else low + share * (high - low)
        return round(value) if self._whole[key] else min(max(float(f"{value:.4g}"), low), high)

    @property
    def tried(self) -> int:
        return len(self._scores)

    def edges(self) -> dict[str, float]:
        """The settings whose best value is the last tried, near an end of their range. Each has a value beyond it."""
        beyond = {}
        for key in self._numeric:
            best, tried = (
                self.best.point[key],
                [step.point[key] for step in self.steps if _is_number(step.point[key])],
            )
            if not (_is_number(best) and best and min(tried) < max(tried)):
                continue
            step = 1 if self._whole[key] else abs(best) / 1000
            if best == max(tried) >= self._at(key, 0.9):
                beyond[key] = best + step
            elif best == min(tried) <= self._at(key, 0.1):
                beyond[key] = best - step
        return beyond

    def optuna(self, trials: int, seed: int) -> None:
        """Tree-structured Parzen search, between the lowest and the highest value listed for a setting."""
        try:
            import optuna
        except ImportError:
            raise PlsaError(
                "The method optuna needs a package that is not installed: pip install optuna"
            ) from None

        def draw(trial: optuna.Trial, key: str) -> Any:
            values = self.space[key]
            if key not in self._numeric:
                return values[trial.suggest_categorical(key, range(len(values)))]
            low, high = min(values), max(values)
            if self._whole[key]:
                return trial.suggest_int(key, int(low), int(high), log=low > 0)
            return float(f"{trial.suggest_float(key, low, high, log=low > 0):.4g}")

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        for done in range(0, trials if self.space else 0, _OPTUNA_BATCH):
            batch = [study.ask() for _ in range(min(_OPTUNA_BATCH, trials - done))]
            scores = self._try("optuna", [{key: draw(trial, key) for key in self.space} for trial in batch])
            for trial, score in zip(batch, scores, strict=True):
                study.tell(trial, score)
