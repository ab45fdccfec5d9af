"""Printing results."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plsa_cli.errors import PlsaError
from plsa_cli.files import check_not_input
from plsa_cli.progress import printable

if TYPE_CHECKING:
    import pandas as pd

_OTHER_COLUMNS = {"score", "title", "deviation", "probability", "neighbours", "because"}
_IDS, _PROSE = {"user", "item", "similar"}, {"title", "neighbours", "because"}


def print_json(values: dict[str, Any]) -> None:
    click.echo(json.dumps(values, indent=2, allow_nan=False))


def _check_csv_target(out: Path, start: list[str]) -> None:
    """Only an earlier output of the same kind is written over, never ratings or a model."""
    if out.suffix.lower() in (".gz", ".parquet", ".xlsx", ".plsa"):
        raise PlsaError(f"--out {out}: the output is plain CSV. Give it a name that ends in .csv.")
    if out.is_file() and out.stat().st_size:
        with out.open("rb") as file:
            header = file.readline(1000).decode(errors="replace").strip().split(",")
            if header[:3] != start or not set(header[3:]) <= _OTHER_COLUMNS:
                raise PlsaError(f"{out} exists and holds something else. Choose another --out.")


def print_rows(
    frame: "pd.DataFrame", key: str, as_json: bool, out: Path | None, inputs: list[str | None]
) -> None:
    """As CSV, to a file or to standard output; or as a JSON object with the rows under `key`."""
    from plsa_cli.data.io.writing import write_csv
    from plsa_cli.reporting.formats import spreadsheet_text

    if out:
        check_not_input(out, inputs)
        _check_csv_target(out, list(frame.columns[:3]))
    if as_json:
        with_text_ids = frame.astype(dict.fromkeys(_IDS & set(frame), str))
        click.echo(json.dumps({key: with_text_ids.to_dict("records")}))
    texts = [name for name, kind in frame.dtypes.items() if kind.kind == "O"]
    frame = frame.astype(dict.fromkeys(texts, "category"))  # Each distinct text is then handled once.
    if "score" in frame:
        frame = frame.astype({"score": "float32"})  # The digits that mean something.
    for prose in _PROSE & set(frame):
        frame = frame.assign(**{prose: frame[prose].map(lambda text: spreadsheet_text(printable(text)))})
    if not out and sys.stdout.isatty():  # Elsewhere ids stay exact, for programs to match.
        frame = frame.assign(**{ids: frame[ids].map(printable) for ids in _IDS & set(texts)})
    if out or not as_json:
        write_csv(frame, out or sys.stdout.buffer)
