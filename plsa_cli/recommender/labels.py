"""From the ids that a program gives to indices, and back."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.ids import Finder, as_they_came, positions
from plsa_cli.data.io.frames import as_text
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.reading.values import Precedent
from plsa_cli.data.sources import Source, is_known_set, load_item_sets
from plsa_cli.errors import PlsaError
from plsa_cli.files import exists
from plsa_cli.kernels.layout import Rows, group
from plsa_cli.progress import log

Id = str | int
Ids = Id | Iterable[Id]


def is_one(ids: object) -> bool:
    return isinstance(ids, str | bytes) or not isinstance(ids, Iterable)


def texts_of(ids: Any) -> Array:
    if isinstance(ids, pd.DataFrame):
        raise PlsaError("This takes ids, not a frame. Give one of its columns.")
    return np.array([as_text(one).strip() for one in ([ids] if is_one(ids) else ids)], object)


def as_column(values: Array) -> Any:
    """Text gets pandas' own type for it, which refuses a merge with numbers."""
    return pd.Series(values, dtype=str).array if values.dtype == object else values


class Labels:
    """A model's users, or its items."""

    def __init__(self, texts: Array, are_text: bool) -> None:
        self.texts, self._are_text = texts, are_text

    @cached_property
    def ids(self) -> Array:
        return as_they_came(self.texts, self._are_text)

    @cached_property
    def column(self) -> Any:
        return as_column(self.ids)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.texts)

    def places_of(self, texts: Array) -> Array:
        return np.fromiter(map(self.finder.place_of, texts), np.int32, len(texts))

    def hint_for(self, unknown: str) -> str:
        twin = self.finder.lookalike_of(unknown)
        return f" Did you mean '{twin}'?" if twin else ""

    def echo(self, texts: Array, places: Array) -> Any:
        """A column of ids that were asked for: in the model's type and spelling, if unknown ones allow."""
        if (known := places < len(self.texts)).all():
            return self.column.take(places)
        texts = np.where(known, self.texts[places * known], texts)
        return as_column(as_they_came(texts, self.ids.dtype == object))


def basket_of(user: Id, items: Iterable[Id]) -> Ratings:
    """One user's events. There may be none."""
    item_ids, counts = np.unique(texts_of(items), return_counts=True)
    return Ratings(
        name="the list of items",
        user_ids=texts_of([user]),
        item_ids=item_ids,
        users=np.zeros(len(counts), np.int32),
        items=np.arange(len(counts), dtype=np.int32),
        values=counts.astype(float),
        events=True,
    )


def _is_table(source: Source) -> bool:
    is_arrow = hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")
    return is_arrow or isinstance(source, str | os.PathLike | pd.DataFrame)


def item_sets(
    source: Source,
    name: str,
    items: Labels,
    users: Labels,
    asked: Array | None,
    encoding: str | None,
    precedent: Precedent,
) -> Rows | None:
    """The known items of a collection or a table: in one row or, if it has users, in a row for each of `asked`."""
    if source is None:
        return None
    if isinstance(source, str) and not exists(source):
        if items.finder.place_of(source) < len(items.texts):
            source = [source]
        elif not is_known_set(source):
            raise PlsaError(
                f"{name}: '{source}' is no file, and no item of the model.{items.hint_for(source)}"
            )
    pairs = load_item_sets(source, encoding, precedent) if _is_table(source) else None
    texts = pairs.item_ids if pairs else texts_of([] if _is_table(source) else source)
    places = items.places_of(texts)
    if len(unknown := texts[places == len(items.texts)]):
        log.warning(
            f"{name}: the model does not know {len(unknown):,} of the {len(texts):,} items, such as '{unknown[0]}'. "
            f"Its own ids look like '{items.texts[0]}'.{items.hint_for(unknown[0])}"
        )
    if not pairs or list(pairs.user_ids) == [""]:
        return Rows(np.array([0, len(places)]), places, places)
    if asked is None:
        raise PlsaError(f"{name}: {pairs.name} has a column of users. Give items alone.")
    owners, (starts, order) = positions(asked, pairs.user_ids), group(pairs.users, len(pairs.user_ids) + 1)
    if (owners == len(pairs.user_ids)).all() and (users.places_of(pairs.user_ids) == len(users.texts)).all():
        log.warning(
            f"{name}: the model knows none of the users in {pairs.name}, such as '{pairs.user_ids[0]}'. "
            f"Its own ids look like '{users.texts[0]}'."
        )
    listed = places[pairs.items[order]]
    return Rows(starts, listed, listed).of(owners)
