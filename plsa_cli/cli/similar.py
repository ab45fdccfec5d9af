from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("similar")
@click.argument("model", type=click.Path())
@click.option("--item", "wanted", multiple=True, metavar="ID", help="More like which.  [default: every item]")
@options.listing
@options.items
@options.encoding
@options.rows_out
@options.jobs
@options.as_json
def command(
    model: str,
    wanted: tuple[str, ...],
    items: str | None,
    out: Path | None,
    jobs: int | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """List the items that are most like an item.

    \b
    Example:
      plsa similar model.plsa --item 50 --top 5
    """
    lists = api.load(model, items=items, encoding=asked["encoding"], jobs=jobs).similar(
        wanted or None, **asked
    )
    output.print_rows(lists, "similar", as_json, out, [model, items, asked["exclude"], asked["candidates"]])
