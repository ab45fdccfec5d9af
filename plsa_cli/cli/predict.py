from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("predict")
@click.argument("model", type=click.Path())
@click.argument("pairs", type=click.Path())
@click.option("--explain", is_flag=True, help="Name the neighbours that move each prediction most.")
@click.option("--uncertainty", is_flag=True, help="Add each prediction's standard deviation.")
@click.option("--at-least", type=float, metavar="RATING", help="Add the probability of this rating or more.")
@options.columns
@options.encoding
@options.rows_out
@options.jobs
@options.as_json
def command(model: str, pairs: str, out: Path | None, jobs: int | None, as_json: bool, **asked: Any) -> None:
    """Predict a rating for each user,item[,time] in a file.

    \b
    Example:
      plsa predict model.plsa pairs.csv > predictions.csv
    """
    predictions = api.load(model, jobs=jobs).predict(pairs, **asked)
    output.print_rows(predictions, "predictions", as_json, out, [model, pairs])
