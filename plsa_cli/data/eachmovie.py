"""EachMovie's three layouts, all read onto the scale of 1 to 6."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from plsa_cli.data.columns import Columns
from plsa_cli.data.numbers import is_number, to_float
from plsa_cli.data.opening import open_table
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.reading import read_ratings
from plsa_cli.errors import PlsaError

SCALE = (1.0, 6.0)
_VOTES = Columns.parse("user,item,rating,-,time,dates=mdy")
_TRIPLES = Columns.parse("item,user,rating")


def read_eachmovie(path: Path, timeless: bool = False, cutoff: float = np.inf) -> Ratings:
    """Read the owner's votes, scored 0 to 1, or triples of movie, user and rating."""

    def whole_number(text: str) -> str:
        text = text.strip()
        if text and not (is_number(text) and to_float(text).is_integer()):
            raise PlsaError(f"{path}: the id '{text}' is not a whole number. Is this a copy of EachMovie?")
        return text and str(int(to_float(text)))

    with open_table(path, _TRIPLES) as table:
        if table.width < 5:
            return read_ratings(table, _TRIPLES, SCALE, spell=whole_number)
        votes = read_ratings(
            table, replace(_VOTES, timeless=timeless), (0, 1), spell=whole_number, cutoff=cutoff
        )
    # Rounding mends scores stored as single floats, such as 0.60000002.
    return replace(votes, values=np.round(1 + 5 * votes.values, 4), scale=SCALE)
