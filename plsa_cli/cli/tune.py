from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output
from plsa_cli.progress import log


@click.command("tune")
@options.config
@options.model
@options.splitting
@options.running
@options.results_folder
def command(config: str | None, out: Path | None, as_json: bool, **overrides: Any) -> None:
    """Search for the best settings, and write a config with them.

    \b
    Example:
      plsa tune --dataset movielens      (the paper's own search)
      plsa tune --dataset ratings.csv --model baseline --set tune.method=optuna
    """
    from plsa_cli.reporting.folders import default_folder
    from plsa_cli.reporting.formats import as_text
    from plsa_cli.reporting.tables import tuning_table

    out = out or default_folder("tune", config, **overrides)
    tuning = api.tune(config, out=out, **overrides)
    if as_json:
        output.print_json(tuning.to_dict() | {"config": str(out / "tuned.yaml")})
    else:
        parts = tuning.by_dataset.values() if isinstance(tuning, api.Tunings) else [tuning]
        click.echo("\n\n".join(as_text(tuning_table(part)) for part in parts))
    log.info(f"Wrote {out / 'tuned.yaml'}, which `plsa evaluate` and `plsa train` take.")
