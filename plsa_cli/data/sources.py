"""Loading ratings, pairs and predictions from whatever a user names."""

import math
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data import times
from plsa_cli.data.catalogue import MissingDataError, download
from plsa_cli.data.columns import Columns
from plsa_cli.data.eachmovie import read_eachmovie
from plsa_cli.data.known import CATALOGUE, DataSet
from plsa_cli.data.numbers import BadCellError
from plsa_cli.data.opening import open_table
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.reading import Scale, read_pairs, read_predictions, read_ratings
from plsa_cli.data.simulation import Simulation, simulate
from plsa_cli.data.titles import read_titles
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.progress import log

Source = str | Path | pd.DataFrame | Ratings

_EACHMOVIE = CATALOGUE["eachmovie"]
_FULL_ENOUGH = 0.9999  # Full copies differ in a few repeated pairs.


def load_ratings(
    source: Source,
    *,
    columns: str | None = None,
    scale: Scale | None = None,
    items: str | Path | None = None,
    default_user: str | None = None,
    cutoff: float = math.inf,
) -> Ratings:
    """Read a known set, a simulated one, a file or a frame.

    `columns` says which column holds what, `scale` declares the lowest and highest possible rating,
    `items` is a file of titles, and `default_user` owns the ratings of a table with no user column.
    A repeated pair keeps its latest rating before `cutoff`, if it has one.
    """
    layout = Columns.parse(columns)
    if scale is not None:
        scale = float(scale[0]), float(scale[1])
        if not -math.inf < scale[0] < scale[1] < math.inf:
            raise PlsaError(
                f"The scale {scale[0]:g} to {scale[1]:g} is impossible. Give the lowest rating first."
            )
    if isinstance(source, Ratings):
        ratings = source
    elif isinstance(source, str) and _is_simulated(source):
        ratings = _simulated(source)
    elif isinstance(source, str) and (data_set := _known(source)):
        ratings = _known_ratings(data_set, source, layout.timeless, cutoff)
    elif _is_eachmovie_file(source) and not (layout.positions or layout.names):
        ratings = _labelled(
            read_eachmovie(Path(str(source)).expanduser(), layout.timeless, cutoff), _EACHMOVIE
        )
    else:
        with open_table(_located(source), layout) as table:
            ratings = read_ratings(table, layout, scale, default_user, cutoff=cutoff)
    if layout.timeless:
        ratings = replace(ratings, times=None)
    if scale is not None and scale != ratings.scale:
        ratings = _on_scale(ratings, scale)
    return ratings if items is None else _titled(ratings, Path(items).expanduser())


def load_pairs(source: Source, *, columns: str | None = None) -> Pairs:
    """Read users, items and perhaps times: every row, in order."""
    whole_set = isinstance(source, str) and (_is_simulated(source) or source in CATALOGUE)
    if isinstance(source, Ratings) or whole_set or _is_eachmovie_file(source):
        return load_ratings(source, columns=columns)
    layout = Columns.parse(columns)
    with open_table(_located(source), layout) as table:
        return read_pairs(table, layout)


def load_predictions(source: str | Path | pd.DataFrame) -> tuple[Pairs, Array]:
    """Read user, item and prediction: every row, in order."""
    with open_table(_located(source), Columns()) as table:
        return read_predictions(table)


def parse_time(text: str) -> float:
    """Seconds since 1970, by the rules for a time column."""
    try:
        seconds = float(times.DateReader()([str(text)])[0])
    except BadCellError:
        seconds = math.nan
    if not times.FIRST <= seconds < times.END:
        raise PlsaError(
            f"'{text}' is not a clear time in the years 1 to 9999. "
            "Write it as 2005-09-06, 2005-09-06 18:30:00 or seconds since 1970."
        )
    return seconds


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


def _located(source: str | Path | pd.DataFrame) -> Path | pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | Path):
        raise PlsaError(f"Cannot read a {type(source).__name__}. Give a name, a path or a pandas frame.")
    if isinstance(source, str) and (data_set := _known(source)):
        return _known_file(data_set, source)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own raises on an unknown user)
    if not os.path.exists(path):  # noqa: PTH110 (Path's own raises on a name that is too long)
        hint = (
            "Check the path."
            if path.suffix or "/" in str(source)
            else suggest(str(source), [*CATALOGUE, "simulated"])
        )
        raise PlsaError(f"There is no file or known data set '{source}'. {hint}")
    return path


def _known_file(data_set: DataSet, source: str) -> Path:
    member = source.partition("/")[2]
    if member and member not in data_set.members:
        raise PlsaError(f"{data_set.name} has no member '{member}'. {suggest(member, data_set.members)}")
    path = download(data_set.name)
    if member and not (path := _beside(path, member)).exists():
        raise MissingDataError(
            f"This copy of {data_set.name} lacks {member}. "
            f"Run `plsa download --dataset {data_set.name} --from PATH` with the whole archive."
        )
    return path


def _beside(ratings: Path, file: str) -> Path:
    return (ratings if ratings.is_dir() else ratings.parent) / file


def _known_ratings(data_set: DataSet, source: str, timeless: bool, cutoff: float) -> Ratings:
    path = _known_file(data_set, source)
    if data_set is _EACHMOVIE:
        ratings = read_eachmovie(path, timeless, cutoff)
    else:
        with open_table(path, Columns()) as table:
            ratings = read_ratings(table, Columns(), data_set.scale, cutoff=cutoff)
    if data_set.titles and (titles := _beside(path, data_set.titles)).exists():
        ratings = _titled(ratings, titles)
    return _labelled(replace(ratings, name=source), data_set)


def _labelled(ratings: Ratings, data_set: DataSet) -> Ratings:
    if data_set.size is None or len(ratings) >= _FULL_ENOUGH * data_set.size:
        return ratings
    return replace(ratings, caveat=f"partial copy: {len(ratings):,} of {data_set.size:,} ratings")


def _on_scale(ratings: Ratings, scale: Scale) -> Ratings:
    outside = (ratings.values < scale[0]) | (ratings.values > scale[1])
    if outside.any():
        raise PlsaError(
            f"{ratings.name} has the rating {ratings.values[outside.argmax()]:g}, "
            f"outside the scale {scale[0]:g} to {scale[1]:g}. Widen the scale."
        )
    return replace(ratings, scale=scale)


def titles_for(item_ids: Array, path: Path, owner: str) -> dict[str, str]:
    every = read_titles(path)
    titles = {item: every[item] for item in item_ids if item in every}
    if not titles:
        log.warning(f"{path} has a title for none of the items in {owner}. Do their ids match?")
    return titles


def _titled(ratings: Ratings, path: Path) -> Ratings:
    return replace(ratings, titles={**ratings.titles, **titles_for(ratings.item_ids, path, ratings.name)})
