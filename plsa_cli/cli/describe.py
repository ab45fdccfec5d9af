from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("describe")
@click.argument("subject", metavar="DATASET_OR_MODEL", type=click.Path())
@options.reading
@options.items
@click.option(
    "--top",
    default=5,
    show_default=True,
    type=click.IntRange(1),
    metavar="N",
    help="Titles for each community.",
)
@options.as_json
def command(subject: str, as_json: bool, **asked: Any) -> None:
    """Show a data set's size and scale, or a model's settings and communities.

    \b
    Example:
      plsa describe ratings.csv
      plsa describe model.plsa
    """
    from plsa_cli.reporting.summaries import as_text

    facts = api.describe(subject, **asked)
    if as_json:
        output.print_json(facts)
    else:
        click.echo(as_text(facts))
