"""Gowalla's standard split, from the copy in LightGCN's repository or from rows of user and item."""

from pathlib import Path

from plsa_cli.errors import PlsaError

WHOLE, TRAIN, TEST = "gowalla.csv", "train.csv", "test.csv"
_HEADER = "user,item\n"


def _rows(path: Path) -> str:
    """A line is a user and then one or all of their items."""
    lines = (
        path.read_text(encoding="utf-8-sig", errors="replace")
        .removeprefix(_HEADER)
        .replace(",", " ")
        .splitlines()
    )
    histories = list(filter(None, map(str.split, lines)))
    if not histories or not all(map(str.isdecimal, map("".join, histories))):
        raise PlsaError("This is no copy of gowalla: its train.txt and test.txt hold nothing but numbers.")
    return "".join(f"{user},{item}\n" for user, *items in histories for item in items)


def tidy(folder: Path) -> None:
    """Write both parts, and the whole, as rows."""
    if not ((folder / TRAIN).exists() and (folder / TEST).exists()):
        raise PlsaError("This copy of gowalla lacks train.txt or test.txt. Give the folder that holds both.")
    training, test = _rows(folder / TRAIN), _rows(folder / TEST)
    for name, rows in (TRAIN, training), (TEST, test), (WHOLE, training + test):
        (folder / name).write_text(_HEADER + rows, encoding="utf-8")
