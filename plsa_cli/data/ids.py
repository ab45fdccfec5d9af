"""Ids are text. This is their order, and how one is found under another program's spelling."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,19}")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+|[0-9]\.[0-9]+[eE]\+[0-9]{2}")


def in_id_order(ids: Iterable[str]) -> list[str]:
    """The distinct ids by length and then text, which puts plain numbers in their own order."""
    return sorted(sorted(dict.fromkeys(ids)), key=len)


def _plain_spelling(text: str) -> str:
    """`7` for the `7.0` of an export or a full-width `７`; and accents composed, where macOS leaves them apart."""
    if _FLOAT.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return unicodedata.normalize("NFKC" if text.isdecimal() else "NFC", text)


def _may_be_respelt(ids: Iterable[str]) -> bool:
    text = "".join(ids)
    return "." in text or not unicodedata.is_normalized("NFKC", text)


def in_one_spelling(ids: list[str]) -> list[str]:
    """The ids as written, unless some appear in two spellings. Beside `1.5`, `1.0` is a name and no export."""
    if not _may_be_respelt(ids):
        return ids
    plain = list(map(_plain_spelling, ids))
    return ids if len(set(plain)) == len(set(ids)) or any(map(_FLOAT.fullmatch, plain)) else plain


def in_two_cases(ids: Array) -> tuple[str, str] | None:
    """Two ids that differ only in letter case, if there are any."""
    if (text := "".join(ids)) == text.lower():
        return None
    firsts: dict[str, str] = {}
    for one in ids:
        if (first := firsts.setdefault(one.lower(), one)) != one:
            return first, one
    return None


def _loosely(text: str) -> str:
    return text.lstrip("0") if text.isdecimal() else text.lower()


def positions(ids: Array, known: Array) -> Array:
    """The place of each id in `known`, as written or else in its plain spelling; len(known) if it has none."""
    found = pd.Index(known, dtype=object).get_indexer(pd.Index(ids, dtype=object))
    absent = np.flatnonzero(found < 0)
    found[absent] = len(known)
    if len(absent) and (_may_be_respelt(ids[absent]) or _may_be_respelt(known)):
        found[absent] = list(map(Finder(known).place_of, ids[absent]))
    return found.astype(np.int32)


class Finder:
    """`positions` for one id at a time."""

    def __init__(self, known: Array) -> None:
        self._known, self._absent = known, len(known)
        self._places = self._plain = {text: place for place, text in enumerate(known)}
        if _may_be_respelt(known):
            self._plain = {_plain_spelling(text): place for place, text in enumerate(known)}

    def place_of(self, text: str) -> int:
        place = self._places.get(text)
        return self._plain.get(_plain_spelling(text), self._absent) if place is None else place

    @cached_property
    def _by_look(self) -> dict[str, str]:
        return {_loosely(text): text for text in self._known}

    def lookalike_of(self, text: str) -> str | None:
        """A known id that differs from it only in letter case or leading zeros."""
        return self._by_look.get(_loosely(text))


def as_they_came(ids: Array, are_text: bool) -> Array:
    """Integers if every id is a plain whole number and the source did not say that they are text."""
    if are_text or not all(map(_WHOLE.fullmatch, ids)):
        return ids
    numbers = list(map(int, ids))
    for kind in np.int64, np.uint64:
        with suppress(OverflowError):
            return np.array(numbers, kind)
    return ids


def unknown_among(ids: Array, known: Array) -> Array:
    return ids[positions(ids, known) == len(known)]


def extended(known: Array, ids: Array) -> Array:
    """`known`, followed by those of `ids` that it lacks."""
    return np.append(known, unknown_among(ids, known))


def labelled(indices: Array, distinct_labels: Any) -> "pd.Categorical[Any]":
    categories = pd.Index(distinct_labels, dtype=object)
    return pd.Categorical.from_codes(indices, dtype=pd.CategoricalDtype(categories))
