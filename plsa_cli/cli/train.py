from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("train")
@options.config
@options.model
@options.items
@click.option("--out", default="model.plsa", show_default=True, type=options.OUT, help="The model file.")
def command(config: str | None, out: Path, as_json: bool, **overrides: Any) -> None:
    """Fit one model to all the ratings, and save it.

    \b
    Example:
      plsa train --dataset purchases.csv --out model.plsa
      plsa train --dataset ratings.csv --model prior-plsa --set states=8
    """
    if len(overrides["models"]) > 1:
        raise click.UsageError("train fits one model. Give --model once.")
    facts = api.describe(api.train(config, out=out, **overrides))
    facts.pop("communities", None)
    if as_json:
        output.print_json(facts | {"path": str(out)})
    else:
        click.echo(
            "Wrote {out}: {model} on {ratings:,} {kind}, {users:,} users, {items:,} items.".format(
                out=out, **facts
            )
        )
