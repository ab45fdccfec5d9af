from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("recommend")
@click.argument("model", type=click.Path())
@click.option("--user", "users", multiple=True, metavar="ID", help="Whom to serve.  [default: every user]")
@click.option(
    "--ratings", type=click.Path(), help="The item,rating rows of a user whom the model has not seen."
)
@click.option(
    "--top", default=10, show_default=True, type=click.IntRange(1), metavar="N", help="Items for each user."
)
@click.option(
    "--min-ratings",
    default=1,
    type=click.IntRange(1),
    metavar="N",
    help="Leave out items with fewer ratings.",
)
@options.reading
@options.items
@click.option("--out", type=options.OUT, help="Write the CSV to this file.")
@options.jobs
@options.as_json
def command(
    model: str,
    users: tuple[str, ...],
    ratings: str | None,
    top: int,
    min_ratings: int,
    items: str | None,
    out: Path | None,
    jobs: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """List the best items that a user has not rated.

    \b
    Example:
      plsa recommend model.plsa --user 42 --top 5
      plsa recommend model.plsa --ratings newcomer.csv
    """
    recommender = api.load(model, items=items, encoding=reading["encoding"], jobs=jobs)
    if ratings:
        recommender = recommender.for_newcomers(ratings, **reading)
    lists = recommender.recommend(users or None, top=top, min_ratings=min_ratings)
    output.print_rows(lists, "recommendations", as_json, out, [model, ratings, items])
