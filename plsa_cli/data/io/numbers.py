"""Numbers as people type them."""

import re
from collections.abc import Container, Sequence

import numpy as np

from plsa_cli.arrays import Array

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")
_ROUNDED = re.compile(r"[0-9](?:[.,]([0-9]+))?E\+([0-9]{2})")
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


class BadCellError(Exception):
    """One of several texts cannot be read. Whoever catches this knows where it is in the file."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_value(text: str) -> bool:
    """Whether it could be a rating: a number, or true or false."""
    return is_number(text) or text.casefold() in _TRUTHS


def to_float(value: str) -> float:
    if value.casefold() in _TRUTHS:
        return _TRUTHS[value.casefold()]
    return float(value.replace(",", ".").replace("−", "-"))


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def has_lost_digits(text: str) -> bool:
    """As a spreadsheet saves a long number: 9.78044E+12."""
    rounded = _ROUNDED.fullmatch(text)
    return rounded is not None and int(rounded[2]) > max(len(rounded[1] or ""), 7)


def parse_numbers(texts: Sequence[str], decimal_commas: bool, missing: Container[str] = ()) -> Array:
    """NaN for a missing number. `1,234` is refused unless commas are known to be decimal."""
    commas = [index for index, text in enumerate(texts) if "," in text]
    if commas and not decimal_commas and all(_THOUSANDS.fullmatch(texts[i].strip()) for i in commas):
        raise BadCellError(commas[0], "may have a decimal or a thousands comma. Write it without a comma.")
    numbers = np.full(len(texts), np.nan)
    for index, text in enumerate(map(str.strip, texts)):
        if is_missing(text) or text.casefold() in missing:
            continue
        if not is_value(text):
            raise BadCellError(
                index,
                "is not a number. Correct it, name it with --missing if it means 'not rated', or pick the columns with "
                "--columns (rating=none reads events).",
            )
        numbers[index] = to_float(text)
    return numbers
