"""A fitted model, as programs use it: frames in, frames out."""

from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.data.ids import labelled, positions
from plsa_cli.data.io.frames import as_text
from plsa_cli.data.reading.options import ReadingOptions
from plsa_cli.data.sources import Source, load_pairs, load_ratings
from plsa_cli.errors import PlsaError
from plsa_cli.models import storage
from plsa_cli.models.index import Query
from plsa_cli.models.model import Model
from plsa_cli.progress import log

NEWCOMER = "newcomer"
_NEIGHBOURS_NAMED = 5


def _labels(indices: Array, labels: Any) -> pd.Categorical:
    codes, distinct = pd.factorize(np.asarray(labels, object))
    return labelled(codes[indices], distinct)


class Recommender:
    """Made by `fit` or `load`. Ids come back as text, in categorical columns."""

    def __init__(self, model: Model, jobs: int | None = None) -> None:
        self.model, self.jobs = model, jobs

    def __repr__(self) -> str:
        return f"<Recommender: {self.model.name} on {self.model.index.training.dataset}>"

    def save(self, path: str | Path) -> None:
        storage.save(self.model, Path(path))

    def predict(
        self,
        pairs: Source,
        *,
        uncertainty: bool = False,
        explain: bool = False,
        **reading: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """The columns user, item and prediction, a row for each pair, in their order.

        `uncertainty` adds the column deviation, and `explain` the column neighbours.
        """
        with cores.capped(self.jobs):
            asked = load_pairs(pairs, self.model.precedent, **reading)
            query = self.model.locate(asked)
            self._note_unknown(query)
            frame = asked.to_frame()[["user", "item"]].assign(prediction=self.model.predict(query))
            if uncertainty:
                frame["deviation"] = self.model.deviation(query)
            if explain:
                frame["neighbours"] = self._explanations(query)
        return (
            frame.set_axis(pairs.index)
            if isinstance(pairs, pd.DataFrame) and len(pairs) == len(frame)
            else frame
        )

    def _explanations(self, query: Query) -> list[str]:
        ids, neighbours, terms = self.model.neighbours(query, _NEIGHBOURS_NAMED)
        titles = self.model.index.titles if ids is self.model.index.item_ids else {}
        names = [f"{id} {titles.get(id, '')}".rstrip() for id in ids]
        return [
            "; ".join(f"{names[at]}: {term:+.3g}" for at, term in zip(*row, strict=True) if at >= 0)
            for row in zip(neighbours.tolist(), terms.tolist(), strict=True)
        ]

    def _note_unknown(self, query: Query) -> None:
        users, items = self.model.index.count_unknown(query)
        if users or items:
            log.warning(
                f"Scored by fallback: {users:,} with an unknown user and {items:,} with an unknown item."
            )

    def for_newcomers(self, ratings: Source, **reading: Unpack[ReadingOptions]) -> "Recommender":
        """A recommender for the users in `ratings`, without retraining. One user needs no user column."""
        with cores.capped(self.jobs):
            newcomers = load_ratings(
                ratings, precedent=self.model.precedent, default_user=NEWCOMER, **reading
            )
            _, unknown = self.model.index.count_unknown(self.model.locate(newcomers))
            if unknown == len(newcomers):
                raise PlsaError(
                    f"The model knows none of the items in {newcomers.name}, such as '{newcomers.item_ids[0]}'. "
                    f"Its own ids look like '{self.model.index.item_ids[0]}'."
                )
            if unknown:
                log.warning(f"{newcomers.name}: left out the ratings of unknown items ({unknown:,}).")
            return Recommender(self.model.for_newcomers(newcomers), self.jobs)

    def recommend(
        self, users: str | int | Iterable[str | int] | None = None, *, top: int = 10, min_ratings: int = 1
    ) -> pd.DataFrame:
        """The columns user, rank, item, score and, if known, title: for some users, or else for all."""
        if not all(isinstance(count, Integral) and count >= 1 for count in (top, min_ratings)):
            raise PlsaError("top and min_ratings must be whole numbers from 1 up.")
        if isinstance(users, pd.DataFrame):
            raise PlsaError("recommend takes user ids, not a frame. Give its user column.")
        model, index = self.model, self.model.index
        if users is None:
            ids = index.user_ids
        else:
            several = users if isinstance(users, Iterable) and not isinstance(users, str) else [users]
            ids = np.array([as_text(user).strip() for user in several], object)
        indices = positions(ids, index.user_ids)
        if len(unknown := ids[indices == len(index.user_ids)]):
            log.warning(
                f"Unknown users: {len(unknown):,}, such as '{unknown[0]}'. They get a typical user's list."
            )
        with cores.capped(self.jobs):
            items, scores = model.top_items(indices, top, min_ratings)
        rows, ranks = np.nonzero(items >= 0)
        if len(ids) and not len(rows):
            log.warning("There is nothing to list: every item is already rated, or has too few ratings.")
        items = items[rows, ranks]
        frame = pd.DataFrame(
            {
                "user": _labels(rows, ids),
                "rank": ranks + 1,
                "item": _labels(items, index.item_ids),
                "score": scores[rows, ranks],
            }
        )
        if index.titles:
            frame["title"] = _labels(items, [index.titles.get(item, "") for item in index.item_ids])
        return frame
