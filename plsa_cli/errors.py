"""The errors that stand for a user's mistake."""

import difflib
from collections.abc import Iterable

from plsa_cli.progress import printable


class PlsaError(ValueError):
    """Bad input. The message names the file, line or key, and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__("\n".join(map(printable, message.split("\n"))))


class NoRowsError(PlsaError):
    """A table is empty, which some readers can accept."""


class FitError(PlsaError):
    """These settings cannot be fitted to these ratings. The tuner passes over them."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice to a misspelt word, or else lists them all."""
    choices = list(choices)
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(choices) or 'none'}."
