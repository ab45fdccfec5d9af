from pathlib import Path
from typing import Any

import click

import plsa_cli as api
from plsa_cli.cli import options, output


@click.command("update")
@click.argument("model", type=click.Path())
@click.argument("ratings", type=click.Path())
@click.option("--out", required=True, type=options.OUT, help="The new model file. It may be MODEL itself.")
@options.reading
@options.items
@options.jobs
@options.as_json
def command(model: str, ratings: str, out: Path, jobs: int | None, as_json: bool, **reading: Any) -> None:
    """Take new ratings or events into a model, without a full fit.

    \b
    Example:
      plsa update model.plsa today.csv --out next.plsa
    """
    earlier = api.load(model, jobs=jobs)
    updated = earlier.update(ratings, **reading)
    updated.save(out)
    before, facts = api.describe(earlier), api.describe(updated)
    gains = {f"new_{key}": facts[key] - before[key] for key in ("ratings", "users", "items")}
    gains["changed"] = facts.get("updated", 0) - before.get("updated", 0) - gains["new_ratings"]
    facts.pop("communities", None)
    if as_json:
        output.print_json({"fit_due": False} | facts | gains | {"path": str(out)})
    else:
        click.echo(
            "Wrote {out}. New {kind}: {new_ratings:,}; changed: {changed:,}; new users: {new_users:,}; "
            "new items: {new_items:,}.".format(out=out, **facts, **gains)
        )
