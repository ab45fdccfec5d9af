"""Loading ratings, pairs, titles and predictions from whatever a user names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.catalogue.eachmovie import read_eachmovie
from plsa_cli.data.catalogue.known import CATALOGUE, DataSet
from plsa_cli.data.catalogue.store import beside, file_of
from plsa_cli.data.filters import Filter
from plsa_cli.data.ids import positions
from plsa_cli.data.io.opening import open_table
from plsa_cli.data.io.table import RawTable
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.reading import values
from plsa_cli.data.reading.options import Reading, ReadingOptions, Scale
from plsa_cli.data.reading.tables import read_item_sets, read_pairs, read_predictions, read_ratings
from plsa_cli.data.reading.titles import read_titles
from plsa_cli.data.reading.values import Precedent
from plsa_cli.data.simulation import Simulation, simulate
from plsa_cli.errors import NoRowsError, PlsaError, suggest
from plsa_cli.files import exists
from plsa_cli.progress import log

Source = Any
"""The name of a known set, a path, a pandas, Polars or Arrow frame, a sparse matrix, or `Ratings`."""

_EACHMOVIE = CATALOGUE["eachmovie"]
_FULL_ENOUGH = 0.9999  # Full copies differ in a few repeated pairs.


def load_ratings(
    source: Source,
    *,
    items: Source = None,
    precedent: Precedent | None = None,
    default_user: str | None = None,
    cutoff: str | None = None,
    is_update: bool = False,
    **options: Unpack[ReadingOptions],
) -> Ratings:
    """Read a known set, a simulated one, a file or a frame.

    `items` holds titles, and `default_user` owns the ratings of a table with no user column.
    A repeated pair keeps its latest rating before `cutoff`, if it has one. An update's repeated events stay
    apart, since the model may hold some of them.
    """
    if _is_part_of_split(source) and not options.get("columns"):
        options["columns"] = "unit=seconds"
    reading = Reading.of(options)
    columns = reading.roles
    width = 3 - bool(default_user) - bool("rating" in columns.absent or (precedent and precedent.events))
    if isinstance(source, Ratings):
        ratings = _adjusted(source, reading, precedent)
    elif isinstance(source, str) and _is_simulated(source):
        ratings = _adjusted(_simulated(source), reading, precedent)
    elif isinstance(source, str) and (data_set := _known(source)):
        ratings = _adjusted(_known_ratings(data_set, source, columns.timeless, cutoff), reading, precedent)
    elif _is_eachmovie_file(source) and not (columns.positions or columns.names):
        ratings = read_eachmovie(Path(source).expanduser(), columns.timeless, cutoff)
        ratings = _adjusted(_with_caveat(ratings, _EACHMOVIE), reading, precedent)
    else:
        with _opened(source, reading, width, precedent) as (table, reading):
            ratings = read_ratings(
                table,
                reading,
                precedent=precedent,
                default_user=default_user,
                cutoff=cutoff,
                is_update=is_update,
            )
    return ratings if items is None else _titled(ratings, items, reading.encoding)


def load_test(source: Source, precedent: Precedent, **options: Unpack[ReadingOptions]) -> Ratings:
    """Ratings that must be on the scale of those that were trained on."""
    test = load_ratings(source, precedent=precedent, **options)
    if options.get("scale") is None:
        values.refuse_shorter_scale(test.values, test.name, precedent)
    return test


def load_pairs(
    source: Source, precedent: Precedent | None = None, **options: Unpack[ReadingOptions]
) -> Pairs:
    """Read users, items and perhaps times: every row, in order."""
    whole_set = isinstance(source, str) and (_is_simulated(source) or source in CATALOGUE)
    if isinstance(source, Ratings) or whole_set or _is_eachmovie_file(source):
        return load_ratings(source, **options)
    reading = Reading.of(options)
    with _opened(source, reading, 2, precedent) as (table, reading):
        return read_pairs(table, reading, precedent)


def load_item_sets(
    source: Source, encoding: str | None = None, precedent: Precedent | None = None
) -> Pairs | None:
    """Read items, and perhaps users. None if there are no rows."""
    reading = Reading.of({"encoding": encoding})
    with suppress(NoRowsError), _opened(source, reading, 1, precedent) as (table, reading):
        return read_item_sets(table, reading) if table.sample else None
    return None


def load_predictions(source: Source, encoding: str | None = None) -> tuple[Pairs, Array, bool]:
    """Read user, item and prediction: every row, in order. Also whether the header calls them predictions."""
    reading = Reading.of({"encoding": encoding})
    with open_table(_located(source), reading.expected(3)) as table:
        return read_predictions(table, reading)


@contextmanager
def _opened(
    source: Source, reading: Reading, width: int, precedent: Precedent | None
) -> Iterator[tuple[RawTable, Reading]]:
    """A second file may call its columns what the training file did."""
    earlier = precedent.column_names if precedent else {}
    with open_table(_located(source), reading.expected(width, earlier.values())) as table:
        yield table, reading.recalling(earlier, table.header or [])


def is_known_set(source: str) -> bool:
    return _known(source) is not None


def _is_simulated(source: str) -> bool:
    return source.partition(":")[0] == "simulated"


def _simulated(source: str) -> Ratings:
    settings = [part.partition("=") for part in source.partition(":")[2].split(",") if part.strip()]
    spec = Simulation.parse({key.strip(): value.strip() for key, _, value in settings}, source)
    return replace(simulate(spec).ratings, name=source)


def _known(source: str) -> DataSet | None:
    name, _, member = source.partition("/")
    return None if source != name and (not member or Path(source).exists()) else CATALOGUE.get(name)


def _is_eachmovie_file(source: Source) -> bool:
    """Its triples put the movie first, which nothing but their file's name gives away."""
    return isinstance(source, str | Path) and Path(source).name.lower() in _EACHMOVIE.ratings[1:]


def _is_part_of_split(source: Source) -> bool:
    """Version 0.1 wrote a split's times as seconds, however few."""
    path = Path(source) if isinstance(source, str | Path) else Path()
    return path.name in ("train.csv", "validation.csv", "test.csv") and exists(
        path.absolute().parent.parent / "split.yaml"
    )


def _located(source: Source) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    if isinstance(source, str) and (data_set := _known(source)):
        return file_of(data_set, source.partition("/")[2])
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own raises on an unknown user)
    if not exists(path):
        is_a_name = not path.suffix and "/" not in str(source)
        hint = suggest(str(source), [*CATALOGUE, "simulated"]) if is_a_name else "Check the path."
        raise PlsaError(f"There is no file or known data set '{source}'. {hint}")
    return path


def _known_ratings(data_set: DataSet, source: str, timeless: bool, cutoff: str | None) -> Ratings:
    path = _located(source)
    if data_set is _EACHMOVIE:
        ratings = read_eachmovie(path, timeless, cutoff)
    else:
        reading = Reading.of({"scale": data_set.scale})
        with open_table(path, reading.expected(3)) as table:
            table.name = source
            ratings = read_ratings(table, reading, cutoff=cutoff)
    if data_set.titles and (titles := beside(path, data_set.titles)).exists():
        ratings = _titled(ratings, titles, None, announce=False)
    return _with_caveat(replace(ratings, name=source), data_set)


def _with_caveat(ratings: Ratings, data_set: DataSet) -> Ratings:
    is_member = ratings.name.partition("/")[2] in data_set.members
    if data_set.size is None or is_member or len(ratings) >= _FULL_ENOUGH * data_set.size:
        return ratings
    return replace(ratings, caveat=f"partial copy: {len(ratings):,} of {data_set.size:,} ratings")


def _adjusted(ratings: Ratings, reading: Reading, precedent: Precedent | None) -> Ratings:
    """The options, for ratings whose form needs none."""
    if reading.roles.timeless:
        ratings = replace(ratings, times=None)
    if precedent and ratings.events and not precedent.events:
        raise PlsaError(f"{ratings.name} holds events, and {precedent.name} is of ratings. Give ratings.")
    if not ratings.events and precedent and precedent.min_rating is not None:
        ratings = Filter(min_rating=precedent.min_rating).apply(ratings)
    if not ratings.events and ("rating" in reading.roles.absent or (precedent and precedent.events)):
        ratings = replace(ratings, values=np.ones(len(ratings)), events=True, scale=None)
    if ratings.events:
        return ratings
    if reading.missing:
        ratings = ratings.take(~np.isin(ratings.values, reading.missing_numbers)).compact()
        if not len(ratings):
            raise PlsaError(f"--missing leaves no ratings in {ratings.name}. Name fewer values.")
    if precedent and precedent.high > precedent.low:
        _refuse_outside(
            ratings, precedent.plausible(), f"the scale of {precedent.name}. Give the ratings on it"
        )
    if reading.scale not in (None, ratings.scale):
        _refuse_outside(
            ratings, reading.scale, "the scale {:g} to {:g}. Widen the scale".format(*reading.scale)
        )
        return replace(ratings, scale=reading.scale)
    return ratings


def _refuse_outside(ratings: Ratings, scale: Scale, what: str) -> None:
    for value in ratings.values.min(initial=scale[0]), ratings.values.max(initial=scale[1]):
        if not scale[0] <= value <= scale[1]:
            raise PlsaError(f"{ratings.name} has the rating {value:g}, outside {what}.")


def titles_for(
    item_ids: Array, source: Source, owner: str, encoding: str | None, announce: bool = True
) -> dict[str, str]:
    every = read_titles(_located(source), encoding, announce)
    texts, places = list(every.values()), positions(item_ids, np.array(list(every), object))
    titles = {item: texts[place] for item, place in zip(item_ids, places, strict=True) if place < len(texts)}
    if 2 * len(titles) < min(len(item_ids), len(every)):
        log.warning(
            f"Only {len(titles):,} of the {len(item_ids):,} items in {owner} got a title. Their ids look like "
            f"'{item_ids[0]}', and those of the titles like '{next(iter(every))}'."
        )
    return titles


def _titled(ratings: Ratings, source: Source, encoding: str | None, announce: bool = True) -> Ratings:
    titles = titles_for(ratings.item_ids, source, ratings.name, encoding, announce)
    return replace(ratings, titles={**ratings.titles, **titles})
