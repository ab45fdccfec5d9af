"""Numbers as people type them."""

import re
from collections.abc import Sequence

import numpy as np

from plsa_cli.arrays import Array

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}


class BadCellError(Exception):
    """One of several texts cannot be read. Whoever catches this knows where it stands in the file."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def to_float(number: str) -> float:
    return float(number.replace(",", ".").replace("−", "-"))


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def parse_numbers(texts: Sequence[str], decimal_commas: bool) -> Array:
    """NaN for a missing number. `1,234` is refused unless commas are known to be decimal."""
    commas = [index for index, text in enumerate(texts) if "," in text]
    if commas and not decimal_commas and all(_THOUSANDS.fullmatch(texts[i].strip()) for i in commas):
        raise BadCellError(commas[0], "may have a decimal or a thousands comma. Write it without a comma.")
    numbers = np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        if is_number(text.strip()):
            numbers[index] = to_float(text.strip())
        elif not is_missing(text):
            raise BadCellError(index, "is not a number. Correct it, or pick another column with --columns.")
    return numbers
