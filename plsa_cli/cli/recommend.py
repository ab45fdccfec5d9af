from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output
from plsa_cli.progress import log


@click.command("recommend")
@click.argument("model", type=click.Path())
@click.option("--user", "users", multiple=True, metavar="ID", help="Whom to serve.  [default: every user]")
@click.option(
    "--ratings", type=click.Path(), help="A newcomer's item,rating rows, or more rows of known users."
)
@options.listing
@click.option("--keep-rated", is_flag=True, help="List items that the user has rated too.")
@click.option("--explain", is_flag=True, help="Name the items of the history that count most for each entry.")
@options.reading
@options.items
@options.rows_out
@options.jobs
@options.as_json
def command(
    model: str,
    users: tuple[str, ...],
    ratings: str | None,
    items: str | None,
    out: Path | None,
    jobs: int | None,
    as_json: bool,
    encoding: str | None,
    **asked: Any,
) -> None:
    """List the best items that a user has not rated.

    --exclude and --candidates take an item's id, and may be repeated; or a file with a column of items
    for all users, or with user,item rows.

    Under the default model, a score only ranks: it is no rating. `plsa predict` gives those.

    \b
    Example:
      plsa recommend model.plsa --user 42 --top 5 --explain
      plsa recommend model.plsa --ratings newcomer.csv --candidates in-stock.csv
    """
    reading = {key: asked.pop(key) for key in ("columns", "scale", "missing", "layout")}
    if not ratings and any(reading.values()):
        log.warning(
            "--columns, --scale, --missing and --layout are for the file of --ratings, and there is none."
        )
    recommender = api.load(model, items=items, encoding=encoding, jobs=jobs)
    if ratings:
        if len(users) == 1:
            reading["user"] = users[0]
        recommender = recommender.for_newcomers(ratings, encoding=encoding, **reading)
    lists = recommender.recommend(users or None, encoding=encoding, **asked)
    inputs = [model, ratings, items, asked["exclude"], asked["candidates"]]
    output.print_rows(lists, "recommendations", as_json, out, inputs)
