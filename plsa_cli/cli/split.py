from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("split")
@options.config
@options.splitting
@click.option("--out", required=True, type=options.OUT, help="The folder for the splits.")
def command(config: str | None, out: Path, as_json: bool, **overrides: Any) -> None:
    """Write train, validation and test files, in a folder for each repeat.

    \b
    Example:
      plsa split --dataset ratings.csv --protocol last-n --out splits
    """
    folders = [str(folder) for folder in api.split(config, out=out, **overrides)]
    if as_json:
        output.print_json({"folders": folders, "config": str(out / "split.yaml")})
    else:
        click.echo("\n".join(folders))
