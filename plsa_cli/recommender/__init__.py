"""A fitted model, as programs use it: frames in, frames out."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.data.ids import as_they_came
from plsa_cli.data.io.frames import as_text
from plsa_cli.data.reading.options import Reading, ReadingOptions
from plsa_cli.data.sources import Source, load_pairs, load_ratings, titles_for
from plsa_cli.errors import NoRowsError, PlsaError
from plsa_cli.models import storage
from plsa_cli.models.contract import HasVectors
from plsa_cli.models.index import Query
from plsa_cli.models.model import Model
from plsa_cli.models.serving.explanations import Explainer, explainer_of
from plsa_cli.models.serving.lists import NO_FILTERS, Filters, in_batches
from plsa_cli.models.serving.similar import similar_items
from plsa_cli.progress import log
from plsa_cli.recommender import notes
from plsa_cli.recommender.labels import Id, Ids, Labels, as_column, basket_of, is_one, item_sets, texts_of
from plsa_cli.reporting import summaries
from plsa_cli.reporting.formats import as_html

NEWCOMER = "newcomer"
_NEIGHBOURS_NAMED, _REASONS_NAMED = 5, 3


def _check_counts(*counts: object) -> None:
    for count in counts:
        if not (isinstance(count, int | np.integer) and count >= 1):
            raise PlsaError("top and min_ratings must be whole numbers from 1 up.")


class Recommender:
    """Made by `fit` or `load`. It never changes, so threads may share it. Ids come back as integers or as text."""

    def __init__(self, model: Model, jobs: int | None = None) -> None:
        self.model, self.jobs, index = model, jobs, model.index
        self._users = Labels(index.user_ids, "user" in index.training.text_ids)
        self._items = Labels(index.item_ids, "item" in index.training.text_ids)

    def __repr__(self) -> str:
        return f"<Recommender: {self.model.name} on {self.model.index.training.dataset}>"

    def __reduce__(self) -> tuple:
        """For other processes: without what was prepared."""
        return Recommender, (Model(self.model.parameters), self.jobs)

    def _repr_html_(self) -> str:
        return as_html(summaries.as_table(summaries.of_model(self.model, 0)))

    def save(self, path: str | Path) -> None:
        storage.save(self.model, Path(path))

    # More ratings.

    def for_newcomers(
        self, ratings: Source, *, user: Id = NEWCOMER, **reading: Unpack[ReadingOptions]
    ) -> "Recommender":
        """A recommender for the users in `ratings`, without retraining. Those that it knows keep their histories.

        With no user column, the rows are those of `user`. For a model of events, a list of items will do.
        """
        if is_basket := isinstance(ratings, list | tuple | set):
            ratings = basket_of(user, ratings)
        (owner,) = texts_of([user])
        with cores.capped(self.jobs):
            newcomers = load_ratings(ratings, precedent=self.model.precedent, default_user=owner, **reading)
            notes.on_newcomers(self.model, self._users, self._items, newcomers, is_basket)
            return Recommender(self.model.for_newcomers(newcomers, with_histories=True), self.jobs)

    def update(
        self, ratings: Source, *, items: Source = None, **reading: Unpack[ReadingOptions]
    ) -> "Recommender":
        """A recommender that has taken in these ratings too, without a full fit. `items` holds more titles."""
        with cores.capped(self.jobs):
            try:
                new = load_ratings(ratings, precedent=self.model.precedent, is_update=True, **reading)
            except NoRowsError:
                log.warning("There are no rows to take in, so the model stays as it was.")
                return self
            notes.check_new_ids(self._users, self._items, new)
            if items is not None:
                ids, encoding = np.append(self._items.texts, new.item_ids), Reading.of(reading).encoding
                new = replace(new, titles=titles_for(ids, items, new.name, encoding))
            successor = Recommender(self.model.updated(new), self.jobs)
        notes.on_update(self.model, successor.model, new)
        notes.on_id_type("user", self._users, successor._users)
        notes.on_id_type("item", self._items, successor._items)
        return successor

    # Predictions.

    def predict(
        self,
        pairs: Source,
        *,
        uncertainty: bool = False,
        at_least: float | None = None,
        explain: bool = False,
        **reading: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """The columns user, item and prediction, a row for each pair, in their order.

        `uncertainty` adds the column deviation, `at_least` the probability of that rating or more, and `explain` the
        column neighbours.
        """
        with cores.capped(self.jobs):
            asked = load_pairs(pairs, self.model.precedent, **reading)
            query = self.model.locate(asked)
            predictions = self.model.predict(query)
            notes.on_pairs(self.model, query)
            sides = {"user": (asked.user_ids, asked.users), "item": (asked.item_ids, asked.items)}
            columns = {
                side: as_column(as_they_came(ids, side in asked.text_ids)).take(rows)
                for side, (ids, rows) in sides.items()
            }
            frame = pd.DataFrame(columns | {"prediction": predictions}, copy=False)
            if uncertainty:
                frame["deviation"] = self.model.deviation(query)
            if at_least is not None:
                frame["probability"] = self.model.chances_at_least(query, predictions, at_least)
            if explain:
                frame["neighbours"] = self._neighbours(query)
        is_aligned = isinstance(pairs, pd.DataFrame) and len(pairs) == len(frame)
        return frame.set_axis(pairs.index) if is_aligned else frame

    def _neighbours(self, query: Query) -> list[str]:
        ids, neighbours, terms = self.model.neighbours(query, _NEIGHBOURS_NAMED)
        names = self._item_names if ids is self.model.index.item_ids else ids
        return [_in_words(names, *row) for row in zip(neighbours.tolist(), terms.tolist(), strict=True)]

    # Lists.

    def _filters(
        self, users: Array | None, min_ratings: int, keep_rated: bool, encoding: str | None, **sets: Source
    ) -> Filters:
        if min_ratings == 1 and not keep_rated and all(source is None for source in sets.values()):
            return NO_FILTERS
        read = {
            name: item_sets(source, name, self._items, self._users, users, encoding, self.model.precedent)
            for name, source in sets.items()
        }
        return Filters(min_ratings, keep_rated, **read)

    def top_items(
        self,
        user: Id,
        top: int = 10,
        *,
        min_ratings: int = 1,
        exclude: Source = None,
        candidates: Source = None,
        keep_rated: bool = False,
    ) -> tuple[Array, Array]:
        """One user's best items and their scores, for a server. An unknown user gets a typical user's."""
        _check_counts(top, min_ratings)
        if type(user) not in (int, str) and not is_one(user):
            raise PlsaError("top_items takes one user. recommend takes several.")
        text, filters = str(user) if type(user) is int else as_text(user).strip(), NO_FILTERS
        if exclude is not None or candidates is not None or keep_rated or min_ratings > 1:
            sets = {"exclude": exclude, "candidates": candidates}
            filters = self._filters(np.array([text], object), min_ratings, keep_rated, None, **sets)
        if (place := self._users.finder.place_of(text)) == len(self._users.texts):
            notes.refuse_left_behind(self.model, np.array([text], object))
        items, scores = self.model.lister.of_one(place, top, filters, self.jobs)
        return self._items.ids.take(items), scores

    def recommend(
        self,
        users: Ids | None = None,
        *,
        top: int = 10,
        min_ratings: int = 1,
        exclude: Source = None,
        candidates: Source = None,
        keep_rated: bool = False,
        explain: bool = False,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """The columns user, rank, item, score and, if known, title: for some users, or else for all.

        `exclude` and `candidates` are item ids, or a file or frame of items and perhaps users. `explain` adds the
        column because.
        """
        _check_counts(top, min_ratings)
        explainer = self._explainer if explain else None
        texts = self._users.texts if users is None else texts_of(users)
        places = self._users.places_of(texts)
        notes.on_users(self.model, self._users, texts[places == len(self._users.texts)])
        filters = self._filters(
            texts, min_ratings, keep_rated, encoding, exclude=exclude, candidates=candidates
        )
        if users is not None and is_one(users):
            lists, scores = (
                row[None] for row in self.model.lister.of_one(places[0], top, filters, self.jobs)
            )
        else:
            with cores.capped(self.jobs):
                lists, scores = self.model.top_items(places, top, filters)
        frame = self._frame(("user", "item"), self._users.echo(texts, places), lists, scores)
        if len(texts) and not len(frame):
            log.warning("There is nothing to list: every item is already rated, or is filtered out.")
        if explainer:
            frame["because"] = as_column(self._reasons(explainer, places, lists))
        return frame

    def similar(
        self,
        items: Ids | None = None,
        *,
        top: int = 10,
        min_ratings: int = 1,
        exclude: Source = None,
        candidates: Source = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """The columns item, rank, similar, score and, if known, the title of that: for some items, or else for all."""
        _check_counts(top, min_ratings)
        texts = self._items.texts if items is None else texts_of(items)
        places = self._known_items(texts)
        filters = self._filters(None, min_ratings, False, encoding, exclude=exclude, candidates=candidates)
        with cores.capped(self.jobs):
            lists, scores = similar_items(self.model, places, top, filters)
        if len(lonely := texts[lists[:, 0] < 0]):
            log.warning(f"Items with nothing like them: {len(lonely):,}, such as '{lonely[0]}'.")
        return self._frame(("item", "similar"), self._items.column.take(places), lists, scores.astype(float))

    def _known_items(self, texts: Array) -> Array:
        places = self._items.places_of(texts)
        for unknown in texts[places == len(self._items.texts)][:1]:
            raise PlsaError(
                f"The model knows no item '{unknown}'. Its ids look like '{self._items.texts[0]}'."
                f"{self._items.hint_for(unknown)}"
            )
        return places

    def _frame(self, names: tuple[str, str], owners: Any, lists: Array, scores: Array) -> pd.DataFrame:
        rows, ranks = np.nonzero(lists >= 0)
        items = lists[rows, ranks]
        columns = {names[0]: owners.take(rows), "rank": ranks + 1, names[1]: self._items.column.take(items)}
        columns["score"] = scores[rows, ranks]
        if self.model.index.titles:
            columns["title"] = self._titles.take(items)
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def _titles(self) -> Any:
        return as_column(
            np.array([self.model.index.titles.get(item, "") for item in self._items.texts], object)
        )

    # Reasons.

    @cached_property
    def _explainer(self) -> Explainer:
        return explainer_of(self.model)

    @cached_property
    def _item_names(self) -> list[str]:
        return [
            f"{item} {title}".rstrip() for item, title in zip(self._items.texts, self._titles, strict=True)
        ]

    def _reasons(self, explainer: Explainer, users: Array, lists: Array) -> Array:
        def of_users(places: Array) -> list[str]:
            reasons = []
            for user, items in zip(users[places], lists[places], strict=True):
                history, items = self.model.index.history_of(user), items[items >= 0]
                for terms in (
                    explainer(user, items) if len(history) and len(items) else np.zeros((len(items), 0))
                ):
                    largest = np.argsort(-terms, kind="stable")[: min(_REASONS_NAMED, (terms > 0).sum())]
                    reasons.append(_in_words(self._item_names, history[largest], terms[largest]))
            return reasons

        with cores.capped(self.jobs):
            return np.array(
                [reason for part in in_batches(of_users, len(users), 16) for reason in part], object
            )

    def explain(self, user: Id, item: Id) -> pd.DataFrame:
        """What each item of the user's history adds to this item's score, largest first.

        `attrs["score"]` is the score, and `attrs["rest"]` the part of it that no item accounts for.
        """
        (texts, items), index = (texts_of([user]), self._known_items(texts_of([item]))), self.model.index
        (place,) = places = self._users.places_of(texts)
        notes.on_users(self.model, self._users, texts[places == len(self._users.texts)])
        explainer, history = self._explainer, index.history_of(place)
        with cores.capped(self.jobs), cores.occupied():
            terms = explainer(place, items)[0] if len(history) else np.zeros(0)
            score = float(self.model.lister.on_scale(self.model.ranker.scores(places)[0, items])[0])
        order = np.argsort(-terms, kind="stable")
        frame = pd.DataFrame({"item": self._items.column.take(history[order]), "term": terms[order]})
        if index.titles:
            frame["title"] = self._titles.take(history[order])
        frame.attrs = {"score": score, "rest": score - float(terms.sum())}
        return frame

    # Vectors.

    def _vectors(self, side: int, labels: Labels, name: str) -> pd.DataFrame:
        parameters = self.model.able_to(HasVectors, "has no vectors")
        vectors = (self.model.ranker.sides or parameters.vectors())[side]
        return pd.DataFrame(vectors[:-1], pd.Index(labels.column, name=name), copy=True)

    def user_vectors(self) -> pd.DataFrame:
        """A row per user. Its inner products with the item vectors rank the items."""
        return self._vectors(0, self._users, "user")

    def item_vectors(self) -> pd.DataFrame:
        return self._vectors(1, self._items, "item")


def _in_words(names: Any, places: Iterable[int], terms: Iterable[float]) -> str:
    return "; ".join(f"{names[at]}: {term:+.3g}" for at, term in zip(places, terms, strict=True) if at >= 0)
