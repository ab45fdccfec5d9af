import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("download")
@click.option("--dataset", required=True, metavar="NAME", help="Such as movielens, ml-100k or eachmovie.")
@click.option(
    "--from", "source", metavar="PATH|URL", help="A copy to take it from, in place of its publisher."
)
@options.as_json
def command(dataset: str, source: str | None, as_json: bool) -> None:
    """Fetch a known data set and check it.

    \b
    Example:
      plsa download --dataset movielens
      plsa download --dataset eachmovie --from eachmoviedata.tar.gz
    """
    path = api.download(dataset, source)
    if as_json:
        output.print_json({"dataset": dataset, "path": str(path)})
    else:
        click.echo(path)
