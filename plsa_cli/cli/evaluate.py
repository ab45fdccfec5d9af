from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output
from plsa_cli.progress import log


def _labelled(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [
        text.split("=", 1) if "=" in text and not Path(text).exists() else [text, text] for text in given
    ]
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("a label appears twice. Give each file its own.")
    return dict(pairs)


@click.command("evaluate")
@options.config
@options.model
@options.splitting
@click.option("--trained", type=click.Path(), help="Score this model file on --test, and fit nothing.")
@click.option(
    "--predictions",
    multiple=True,
    metavar="[LABEL=]PATH",
    callback=_labelled,
    help="Add another program's predictions on the output of `plsa split`.",
)
@click.option("--top", metavar="K[,K]", help="Also score top-K lists, beside `most-rated`.")
@click.option("--curves", is_flag=True, default=None, help="Draw training and held-out error by iteration.")
@options.running
@options.results_folder
@click.option(
    "--page/--no-page",
    default=None,
    help="Draw report.html.  [default: unless one --model runs without --out]",
)
def command(
    config: str | None,
    trained: str | None,
    out: Path | None,
    page: bool | None,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Compare models on held-out ratings, with error bars.

    \b
    Example:
      plsa evaluate configs/movielens.yaml      (the paper's Table 2)
      plsa evaluate --dataset ratings.csv --model baseline --model prior-plsa
      plsa evaluate --trained model.plsa --test test.csv
    """
    from plsa_cli.reporting.across import tables_across
    from plsa_cli.reporting.folders import default_folder
    from plsa_cli.reporting.formats import as_text
    from plsa_cli.reporting.tables import summary_tables

    is_quick = len(overrides["models"]) == 1 and not (out or config or overrides["curves"])
    page = not is_quick if page is None else page
    evaluation: api.Evaluation | api.Evaluations
    if trained:
        given = {key: value for key, value in overrides.items() if value not in (None, (), {}, False)}
        taken = {"test", "top", "seed", "jobs", "columns", "scale", "missing", "layout", "encoding"}
        if config or "test" not in given or given.keys() - taken:
            raise click.UsageError("--trained needs --test, and takes no config, data set, model or setting.")
        evaluation = api.score(trained, out=out, page=page, **given)
    else:
        out = out or default_folder("evaluate", config, **overrides)
        evaluation = api.evaluate(config, out=out, page=page, details=not is_quick, **overrides)
    if as_json:
        output.print_json(evaluation.to_dict())
    else:
        tables = (
            tables_across(evaluation)
            if isinstance(evaluation, api.Evaluations)
            else summary_tables(evaluation)
        )
        click.echo("\n\n".join(map(as_text, tables)))
    if out:
        log.info(f"Wrote the results to {out}.")
