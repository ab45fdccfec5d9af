from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output
from plsa_cli.progress import log


@click.command("evaluate")
@options.config
@options.model
@options.splitting
@click.option("--trained", type=click.Path(), help="Score this model file on --test, and fit nothing.")
@options.results_folder
def command(
    config: str | None, trained: str | None, out: Path | None, as_json: bool, **overrides: Any
) -> None:
    """Compare models on held-out ratings, with error bars.

    \b
    Example:
      plsa evaluate configs/movielens.yaml      (the paper's Table 2)
      plsa evaluate --dataset ratings.csv --model baseline --model prior-plsa
      plsa evaluate --trained model.plsa --test test.csv
    """
    from plsa_cli.reporting.formats import as_text
    from plsa_cli.reporting.tables import evaluation_tables

    if trained:
        given = {key: value for key, value in overrides.items() if value not in (None, (), {}, False)}
        if config or "test" not in given or given.keys() - {"test", "columns", "seed", "jobs"}:
            raise click.UsageError("--trained needs --test, and takes no config, data set, model or setting.")
        evaluation = api.score(trained, out=out, **given)
    else:
        out = out or options.default_folder("evaluate", config, overrides)
        evaluation = api.evaluate(config, out=out, **overrides)
    if as_json:
        output.print_json(evaluation.to_dict())
    else:
        click.echo("\n\n".join(map(as_text, evaluation_tables(evaluation))))
    if out:
        log.info(f"Wrote the results to {out}.")
