"""Printing results."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plsa_cli.files import check_not_input

if TYPE_CHECKING:
    import pandas as pd


def print_json(values: dict[str, Any]) -> None:
    click.echo(json.dumps(values, indent=2, allow_nan=False))


def print_rows(
    frame: "pd.DataFrame", key: str, as_json: bool, out: Path | None, inputs: list[str | None]
) -> None:
    """As CSV, to a file or to standard output; or as a JSON object with the rows under `key`."""
    from plsa_cli.data.writing import write_csv
    from plsa_cli.reporting.formats import spreadsheet_text

    if out:
        check_not_input(out, inputs)
    if as_json:
        click.echo(json.dumps({key: frame.to_dict("records")}))
    if "score" in frame:
        frame = frame.astype({"score": "float32"})  # The digits that mean something.
    for prose in {"title", "neighbours"} & set(frame):
        frame = frame.assign(**{prose: frame[prose].map(spreadsheet_text)})
    if out or not as_json:
        write_csv(frame, out or sys.stdout.buffer)
