"""EachMovie's three layouts, all read onto the scale of 1 to 6."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from plsa_cli.data.io.numbers import is_number, to_float
from plsa_cli.data.io.opening import open_table
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.reading.options import Reading
from plsa_cli.data.reading.tables import read_ratings
from plsa_cli.errors import PlsaError

SCALE = (1.0, 6.0)


def read_eachmovie(path: Path, timeless: bool = False, cutoff: str | None = None) -> Ratings:
    """Read the owner's votes, scored 0 to 1, or triples of movie, user and rating."""

    def whole_numbers(ids: list[str]) -> list[str]:
        for text in ids:
            if text and not (is_number(text) and to_float(text).is_integer()):
                raise PlsaError(
                    f"{path}: the id '{text}' is not a whole number. Is this a copy of EachMovie?"
                )
        return [text and str(int(to_float(text))) for text in ids]

    triples = Reading(columns="item,user,rating", scale=SCALE)
    with open_table(path, triples.expected(3)) as table:
        if table.width < 5:
            return read_ratings(table, triples, spell=whole_numbers)
        reading = Reading(columns="user,item,rating" + ",-,time,dates=mdy" * (not timeless), scale=(0, 1))
        votes = read_ratings(table, reading, spell=whole_numbers, cutoff=cutoff)
    # Rounding mends scores stored as single floats, such as 0.60000002.
    return replace(votes, values=np.round(1 + 5 * votes.values, 4), scale=SCALE)
